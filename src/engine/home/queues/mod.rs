//! The queues and named subscriptions whose home is this shard: finds them, runs those that
//! something has happened to, and ends them.

mod subscriptions;

use std::collections::HashMap;
use std::time::Duration;

use slotmap::SlotMap;
use subscriptions::Subscription;
pub use subscriptions::homes;

use super::creation::Cause;
use crate::engine::context::{Alarm, Context};
use crate::engine::queue::{Next, Queue, Rules, Shelf};
use crate::engine::{Counters, QueueId, Refusal, SubscriptionName, Tally, Tick, Timer, Totals};
use crate::message::{Kind, Message, Name};
use crate::store::{Held, Holder, Key};

struct Hosted {
    queue: Queue,
    role: Role,
    timer: Timer,
    is_stirred: bool,
}

enum Role {
    Queue(Named),
    Subscription(Box<Subscription>),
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
    by_key: foldhash::HashMap<Key, QueueId>,
    /// To be run in this turn, or else the next.
    stirred: Vec<QueueId>,
    ended: Totals,
}

impl Queues {
    pub fn find(&self, name: &Name) -> Option<QueueId> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub fn get(&self, id: QueueId) -> Option<&Queue> {
        Some(&self.hosted.get(id)?.queue)
    }

    pub fn find_or_create(
        &mut self,
        cx: &mut Context,
        name: &Name,
        cause: Cause,
    ) -> Result<QueueId, Refusal> {
        if let Some(id) = self.find(name) {
            return Ok(id);
        }
        let handling = &cx.config.queues.lookup(name).handling;
        cause.allows(
            (Kind::Queue, name),
            handling,
            &cx.config.limits,
            self.hosted.len(),
        )?;
        let key = cx.new_key();
        if let Some(log) = cx.log().filter(|_| cause != Cause::Temporary) {
            log.declare(key, &Holder::Queue(name.clone()));
        }
        Ok(self.host_queue(cx, key, name, cause))
    }

    pub fn host_queue(&mut self, cx: &Context, key: Key, name: &Name, cause: Cause) -> QueueId {
        let (policy, has_store) = (cx.config.queues.lookup(name), cx.keeping.is_some());
        let role = Role::Queue(Named {
            name: name.clone(),
            producers: 0,
            refused: 0,
            idle_delete: cause.idle_delete(&policy.handling),
            idle_since: None,
        });
        let shelf = Shelf {
            key,
            is_kept: has_store && cause != Cause::Temporary,
            has_sources: false,
        };
        let id = self.host(
            Queue::new(Rules::of_queue(policy, has_store), shelf, Some(name), None),
            role,
        );
        self.by_name.insert(name.clone(), id);
        id
    }

    fn host(&mut self, queue: Queue, role: Role) -> QueueId {
        let key = queue.shelf().key;
        let id = self.hosted.insert(Hosted {
            queue,
            role,
            timer: Timer::default(),
            is_stirred: false,
        });
        self.by_key.insert(key, id);
        self.wake(id);
        id
    }

    pub fn restore(&mut self, cx: &mut Context, held: Held) {
        let queue = self.by_key(held.key).expect("it has just been hosted");
        queue.restore(cx, held);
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

    /// The same.
    pub fn by_key(&mut self, key: Key) -> Option<&mut Queue> {
        self.get_mut(*self.by_key.get(&key)?)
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

    pub fn count_refusal(&mut self, id: QueueId) {
        if let Role::Queue(named) = &mut self.hosted[id].role {
            named.refused += 1;
        }
    }

    #[inline(always)]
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
        let key = hosted.queue.shelf().key;
        let mut deadline = match hosted.queue.run(cx) {
            Ok(Next::At(deadline)) => deadline,
            Ok(Next::Turn) => {
                hosted.is_stirred = true;
                self.stirred.push(id);
                None
            }
            Err(reason) => return self.fail(cx, key, reason),
        };
        if let Role::Subscription(subscription) = &mut hosted.role {
            let review = subscription.report_room(cx, &hosted.queue);
            deadline = deadline.into_iter().chain(review).min();
        }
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

    pub fn delete(&mut self, cx: &mut Context, id: QueueId) {
        if let Role::Queue(named) = self.end(cx, id) {
            self.by_name.remove(&named.name);
        }
    }

    fn end(&mut self, cx: &mut Context, id: QueueId) -> Role {
        let mut hosted = self.hosted.remove(id).expect("the caller found it");
        cx.timers.cancel(&hosted.timer);
        self.by_key.remove(&hosted.queue.shelf().key);
        *hosted.role.total_in(&mut self.ended) += hosted.queue.end(cx, Refusal::Deleted);
        hosted.role
    }

    pub fn add_to(&self, totals: &mut Totals) {
        *totals += self.ended;
        for hosted in self.hosted.values() {
            *hosted.role.total_in(totals) += hosted.queue.counters();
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
                Role::Subscription(subscription) => Tally::Subscription {
                    topics: subscription.definition.selection.route.name.clone(),
                    name: Some(subscription.definition.name.clone()),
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
            Self::Subscription(_) => &mut totals.subscriptions,
        }
    }
}
