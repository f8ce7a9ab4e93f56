//! What a durable or shared subscription has that a queue does not: topics that feed it, and which
//! it must tell when it is full.

use tracing::warn;

use super::{Hosted, Queues, Role};
use crate::engine::context::Context;
use crate::engine::envelope::Sink;
use crate::engine::home::REVIEW_INTERVAL;
use crate::engine::queue::{Queue, Rules, Shelf};
use crate::engine::restore::Definition;
use crate::engine::{Envelope, QueueId, Refusal, Room, ShardId, SubscriptionName, Tick};
use crate::message::{Message, Name, Pattern};
use crate::store::Key;

pub struct Subscription {
    pub definition: Definition,
    /// What its topics' homes were last told.
    room: Room,
    /// Why it has stopped taking messages. It stays only to tell its next consumer.
    failure: Option<Refusal>,
}

impl Subscription {
    /// Returns when to look again.
    pub fn report_room(&mut self, cx: &mut Context, queue: &Queue) -> Option<Tick> {
        let room = queue.room(cx, false);
        if std::mem::replace(&mut self.room, room) != room {
            let (sink, topic) = (self.definition.sink(queue.shelf().key), None);
            for home in homes(cx, &self.definition.selection.route.name) {
                (cx.post).send(home, Envelope::Congestion { sink, topic, room });
            }
        }
        (room != Room::Enough).then(|| cx.now.tick + REVIEW_INTERVAL)
    }
}

impl Queues {
    /// An error is why the subscription cannot go on.
    pub fn find_subscription(&self, name: &SubscriptionName) -> Option<Result<QueueId, Refusal>> {
        let id = *self.by_subscription.get(name)?;
        Some(match &self.hosted[id].role {
            Role::Subscription(subscription) => subscription.failure.map_or(Ok(id), Err),
            Role::Queue(_) => Ok(id),
        })
    }

    pub fn create_subscription(
        &mut self,
        cx: &mut Context,
        definition: &Definition,
    ) -> Result<(QueueId, Sink), Refusal> {
        let queues_max = cx.config.limits.queues_max;
        if self.hosted.len() >= queues_max {
            return Err(Refusal::QueuesMax(queues_max));
        }
        let (key, now) = (cx.new_key(), cx.now.wall);
        if let Some(log) = cx.log().filter(|_| definition.name.is_durable) {
            log.declare(key, &definition.to_stored(now));
        }
        Ok((
            self.host_subscription(cx, key, definition.clone()),
            definition.sink(key),
        ))
    }

    pub fn host_subscription(&mut self, cx: &Context, key: Key, definition: Definition) -> QueueId {
        let (name, queue) = (
            definition.name.clone(),
            subscription_queue(cx, key, &definition),
        );
        let subscription = Subscription {
            definition,
            room: Room::Enough,
            failure: None,
        };
        let id = self.host(queue, Role::Subscription(Box::new(subscription)));
        self.by_subscription.insert(name, id);
        id
    }

    /// Offers a topic's message to a subscription.
    pub fn feed(&mut self, cx: &mut Context, key: Key, topic: &Name, message: &Message) {
        if let Some(&id) = self.by_key.get(&key)
            && let Hosted {
                queue,
                role: Role::Subscription(subscription),
                ..
            } = &mut self.hosted[id]
            && subscription.failure.is_none()
            && subscription.definition.selection.filter.selects(message)
        {
            queue.enter(cx, topic, message.clone());
            self.wake(id);
        }
    }

    /// Has a subscription take no more, and tells its consumers why.
    pub fn fail(&mut self, cx: &mut Context, key: Key, reason: Refusal) {
        if let Some(&id) = self.by_key.get(&key)
            && let Hosted {
                queue,
                role: Role::Subscription(subscription),
                ..
            } = &mut self.hosted[id]
            && subscription.failure.is_none()
        {
            warn!(
                subscription = subscription.definition.name.to_string(),
                "ending a subscription: {reason}"
            );
            subscription.failure = Some(reason);
            // Left as it is, it fails again after a restart, and so its next consumer is still told.
            if queue.shelf().is_kept && queue.consumers() == 0 {
                return;
            }
            self.ended.subscriptions += queue.end(cx, reason);
            *queue = subscription_queue(cx, key, &subscription.definition);
            self.wake(id);
        }
    }

    /// Returns how its topics know it, and which they are, if there was one.
    pub fn delete_subscription(
        &mut self,
        cx: &mut Context,
        name: &SubscriptionName,
    ) -> Option<(Sink, Pattern)> {
        let id = self.by_subscription.remove(name)?;
        let key = self.hosted[id].queue.shelf().key;
        let Role::Subscription(subscription) = self.end(cx, id) else {
            unreachable!("it was found by a subscription's name");
        };
        let definition = subscription.definition;
        Some((definition.sink(key), definition.selection.route.name))
    }
}

fn subscription_queue(cx: &Context, key: Key, definition: &Definition) -> Queue {
    let (name, pattern) = (&definition.name, &definition.selection.route.name);
    let (topic, has_store) = (pattern.exact(), cx.keeping.is_some());
    let rules =
        Rules::of_subscription(cx.config.topics.lookup(pattern), name.is_durable, has_store);
    let shelf = Shelf {
        key,
        is_kept: has_store && name.is_durable,
        has_sources: topic.is_none(),
    };
    Queue::new(rules, shelf, topic.as_ref(), Some(name.clone()))
}

/// Where a subscription's topics are: here, or for a wildcard anywhere.
pub fn homes(cx: &Context, pattern: &Pattern) -> impl Iterator<Item = ShardId> + use<> {
    let only = pattern.exact().map(|_| cx.shard);
    ShardId::all(cx.shards).filter(move |&shard| only.is_none_or(|only| only == shard))
}
