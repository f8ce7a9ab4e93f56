//! What a durable or shared subscription has that a queue does not: a definition, and a way to fail.

use tracing::warn;

use super::supply::Supply;
use super::{Hosted, Queues, Role};
use crate::engine::context::Context;
use crate::engine::definition::Definition;
use crate::engine::envelope::Sink;
use crate::engine::network::{Interest, Report};
use crate::engine::queue::{Queue, Rules, Shelf};
use crate::engine::{QueueId, Refusal, SubscriptionName};
use crate::store::Key;

pub struct Subscription {
    pub definition: Definition,
    /// Why it has stopped taking messages. It stays only to tell its next consumer.
    pub failure: Option<Refusal>,
}

impl Subscription {
    pub fn interest(&self) -> Interest {
        Interest::new(&self.definition.selection, self.definition.name.is_durable)
    }
}

impl Queues {
    /// Whether or not it has failed.
    pub fn subscription_named(&self, name: &SubscriptionName) -> Option<QueueId> {
        self.by_subscription.get(name).copied()
    }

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

    pub fn host_subscription(
        &mut self,
        cx: &mut Context,
        key: Key,
        definition: Definition,
    ) -> QueueId {
        let (name, queue) = (
            definition.name.clone(),
            subscription_queue(cx, key, &definition),
        );
        let topics = definition.selection.route.name.clone();
        let supply = Supply::new(definition.sink(key), topics);
        let subscription = Subscription {
            definition,
            failure: None,
        };
        cx.report(Report::Wanted(subscription.interest()));
        let id = self.host(
            queue,
            Role::Subscription(Box::new(subscription)),
            Some(supply),
        );
        self.by_subscription.insert(name, id);
        id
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
            self.ended_returns += queue.returns();
            self.ended.subscriptions += queue.end(cx, reason);
            *queue = subscription_queue(cx, key, &subscription.definition);
            self.wake(id);
        }
    }

    pub fn delete_subscription(&mut self, cx: &mut Context, name: &SubscriptionName) {
        if let Some(id) = self.by_subscription.remove(name) {
            self.end(cx, id);
        }
    }
}

pub fn rules_of(cx: &Context, definition: &Definition) -> Rules {
    let policy = cx.config.topics.lookup(&definition.selection.route.name);
    Rules::of_subscription(policy, definition.name.is_durable, cx.keeping.is_some())
}

fn subscription_queue(cx: &Context, key: Key, definition: &Definition) -> Queue {
    let (name, pattern) = (&definition.name, &definition.selection.route.name);
    let (topic, has_store) = (pattern.exact(), cx.keeping.is_some());
    let rules = rules_of(cx, definition);
    let shelf = Shelf {
        key,
        is_kept: has_store && name.is_durable,
        has_sources: topic.is_none(),
    };
    Queue::new(rules, shelf, topic.as_ref(), Some(name.clone()))
}
