//! The queues and named subscriptions whose home is this shard: finds them, runs those that
//! something has happened to, and ends them.

use std::collections::HashMap;
use std::time::Duration;

use slotmap::SlotMap;

use super::creation::Cause;
use crate::engine::context::{Alarm, Context};
use crate::engine::queue::{Next, Queue, Rules};
use crate::engine::{
    Counters, Origin, QueueId, Refusal, Selection, SubscriptionName, Tally, Tick, Timer, Totals,
};
use crate::message::{Kind, Message, Name};

struct Hosted {
    queue: Queue,
    role: Role,
    timer: Timer,
    is_stirred: bool,
}

enum Role {
    Queue(Named),
    Subscription {
        name: SubscriptionName,
        selection: Selection,
        /// Why it has stopped taking messages. It stays only to tell its next consumer.
        failure: Option<Refusal>,
    },
}

struct Named {
    name: Name,
    producers: u32,
    refused: u64,
    idle_delete: Option<Duration>,
    idle_since: Option<Tick>,
}

#[derive(Default)]
pub struct Queues {
    hosted: SlotMap<QueueId, Hosted>,
    by_name: HashMap<Name, QueueId>,
    by_subscription: HashMap<SubscriptionName, QueueId>,
    /// To be run in this turn, or else the next.
    stirred: Vec<QueueId>,
    ended: Totals,
}

impl Queues {
    pub fn find(&self, name: &Name) -> Option<QueueId> {
        self.by_name.get(name).copied()
    }

    pub fn contains(&self, id: QueueId) -> bool {
        self.hosted.contains_key(id)
    }

    pub fn find_or_create(
        &mut self,
        cx: &Context,
        name: &Name,
        cause: Cause,
    ) -> Result<QueueId, Refusal> {
        if let Some(id) = self.find(name) {
            return Ok(id);
        }
        let policy = cx.config.queues.lookup(name);
        cause.allows(
            (Kind::Queue, name),
            &policy.handling,
            &cx.config.limits,
            self.hosted.len(),
        )?;
        let role = Role::Queue(Named {
            name: name.clone(),
            producers: 0,
            refused: 0,
            idle_delete: cause.idle_delete(&policy.handling),
            idle_since: None,
        });
        let id = self.host(Queue::new(Rules::of_queue(policy), None), role);
        self.by_name.insert(name.clone(), id);
        Ok(id)
    }

    /// An error is why the subscription cannot go on.
    pub fn find_subscription(&self, name: &SubscriptionName) -> Option<Result<QueueId, Refusal>> {
        let id = *self.by_subscription.get(name)?;
        Some(match self.hosted[id].role {
            Role::Subscription {
                failure: Some(reason),
                ..
            } => Err(reason),
            _ => Ok(id),
        })
    }

    pub fn create_subscription(
        &mut self,
        cx: &Context,
        name: &SubscriptionName,
        selection: &Selection,
    ) -> Result<QueueId, Refusal> {
        let queues_max = cx.config.limits.queues_max;
        if self.hosted.len() >= queues_max {
            return Err(Refusal::QueuesMax(queues_max));
        }
        let role = Role::Subscription {
            name: name.clone(),
            selection: selection.clone(),
            failure: None,
        };
        let id = self.host(subscription_queue(cx, name, selection), role);
        self.by_subscription.insert(name.clone(), id);
        Ok(id)
    }

    fn host(&mut self, queue: Queue, role: Role) -> QueueId {
        let id = self.hosted.insert(Hosted {
            queue,
            role,
            timer: Timer::default(),
            is_stirred: false,
        });
        self.wake(id);
        id
    }

    /// Has a queue run, without counting that as a use.
    pub fn wake(&mut self, id: QueueId) {
        if !std::mem::replace(&mut self.hosted[id].is_stirred, true) {
            self.stirred.push(id);
        }
    }

    #[inline]
    fn stir(&mut self, id: QueueId) -> Option<&mut Hosted> {
        let hosted = self.hosted.get_mut(id)?;
        if !std::mem::replace(&mut hosted.is_stirred, true) {
            self.stirred.push(id);
        }
        if let Role::Queue(named) = &mut hosted.role {
            named.idle_since = None;
        }
        Some(hosted)
    }

    /// The queue, which will run once the caller has changed it.
    pub fn get_mut(&mut self, id: QueueId) -> Option<&mut Queue> {
        Some(&mut self.stir(id)?.queue)
    }

    pub fn count_producer(&mut self, id: QueueId, change: i32) {
        if let Some(Hosted {
            role: Role::Queue(named),
            ..
        }) = self.stir(id)
        {
            named.producers = named.producers.strict_add_signed(change);
        }
    }

    #[inline]
    pub fn check_room(&mut self, id: QueueId) -> Result<(), Refusal> {
        let Hosted { queue, role, .. } = &mut self.hosted[id];
        let bytes_max = queue.rules().handling.size_bytes_max;
        match role {
            Role::Queue(named) if queue.bytes() >= bytes_max => {
                named.refused += 1;
                Err(Refusal::Full(bytes_max))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn publish(&mut self, cx: &mut Context, id: QueueId, message: Message) {
        if let Some(Hosted {
            queue,
            role: Role::Queue(named),
            ..
        }) = self.stir(id)
        {
            queue.enter(cx, &named.name, message);
        }
    }

    /// Offers a topic's message to a subscription.
    pub fn feed(
        &mut self,
        cx: &mut Context,
        id: QueueId,
        topic: &Name,
        origin: Origin,
        message: &Message,
    ) {
        if let Some(hosted) = self.hosted.get_mut(id)
            && let Role::Subscription {
                selection,
                failure: None,
                ..
            } = &hosted.role
            && selection.filter.admits(message, origin)
        {
            hosted.queue.enter(cx, topic, message.clone());
            self.wake(id);
        }
    }

    pub fn has_work(&self) -> bool {
        !self.stirred.is_empty()
    }

    pub fn run(&mut self, cx: &mut Context) {
        let count = self.stirred.len();
        for place in 0..count {
            self.run_one(cx, self.stirred[place]);
        }
        self.stirred.drain(..count);
    }

    fn run_one(&mut self, cx: &mut Context, id: QueueId) {
        let Some(hosted) = self.hosted.get_mut(id) else {
            return;
        };
        hosted.is_stirred = false;
        let mut deadline = match hosted.queue.run(cx) {
            Ok(Next::At(deadline)) => deadline,
            Ok(Next::Turn) => return self.wake(id),
            Err(reason) => return self.fail(cx, id, reason),
        };
        if let Role::Queue(named) = &mut hosted.role
            && let Some(idle_delete) = named.idle_delete
            && named.producers == 0
            && hosted.queue.is_unused()
        {
            let end = *named.idle_since.get_or_insert(cx.now.tick) + idle_delete;
            if end <= cx.now.tick {
                return self.delete(cx, id);
            }
            deadline = Some(end);
        }
        if let Some(deadline) = deadline {
            (cx.timers).arm(&mut hosted.timer, deadline, Alarm::Queue(id));
        }
    }

    /// Empties a subscription for good, and tells its consumers why.
    pub fn fail(&mut self, cx: &mut Context, id: QueueId, reason: Refusal) {
        if let Some(Hosted { queue, role, .. }) = self.hosted.get_mut(id)
            && let Role::Subscription {
                name,
                selection,
                failure,
            } = role
        {
            failure.get_or_insert(reason);
            queue.dismiss_all(cx, reason);
            self.ended.subscriptions += queue.counters().ended();
            *queue = subscription_queue(cx, name, selection);
        }
    }

    /// Returns what the subscription was, and its id, if there was one.
    pub fn delete_subscription(
        &mut self,
        cx: &mut Context,
        name: &SubscriptionName,
    ) -> Option<(QueueId, Selection)> {
        let id = self.by_subscription.remove(name)?;
        let Role::Subscription { selection, .. } = self.end(cx, id) else {
            unreachable!("it was found by a subscription's name");
        };
        Some((id, selection))
    }

    pub fn delete(&mut self, cx: &mut Context, id: QueueId) {
        if let Role::Queue(named) = self.end(cx, id) {
            self.by_name.remove(&named.name);
        }
    }

    fn end(&mut self, cx: &mut Context, id: QueueId) -> Role {
        let mut hosted = self.hosted.remove(id).expect("the caller found it");
        cx.timers.cancel(&hosted.timer);
        hosted.queue.dismiss_all(cx, Refusal::Deleted);
        *hosted.role.total_in(&mut self.ended) += hosted.queue.counters().ended();
        hosted.role
    }

    pub fn add_to(&self, totals: &mut Totals) {
        *totals += self.ended;
        for hosted in self.hosted.values() {
            *hosted.role.total_in(totals) += hosted.queue.counters();
            totals.held_bytes += hosted.queue.bytes();
        }
    }

    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.hosted.values().map(|Hosted { queue, role, .. }| {
            let (consumers, counters) = (queue.consumers(), queue.counters());
            match role {
                Role::Queue(named) => Tally::Queue {
                    name: named.name.clone(),
                    consumers,
                    refused: named.refused,
                    counters,
                },
                Role::Subscription {
                    name, selection, ..
                } => Tally::Subscription {
                    topics: selection.route.name.clone(),
                    name: Some(name.clone()),
                    consumers,
                    counters,
                },
            }
        })
    }
}

impl Role {
    fn total_in<'a>(&self, totals: &'a mut Totals) -> &'a mut Counters {
        match self {
            Self::Queue(_) => &mut totals.queues,
            Self::Subscription { .. } => &mut totals.subscriptions,
        }
    }
}

fn subscription_queue(cx: &Context, name: &SubscriptionName, selection: &Selection) -> Queue {
    let policy = cx.config.topics.lookup(&selection.route.name);
    Queue::new(
        Rules::of_subscription(policy, name.is_durable),
        Some(name.clone()),
    )
}
