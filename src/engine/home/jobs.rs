//! Which destinations an operator may create, delete and move messages to.

use super::creation::Cause;
use super::{Home, Target};
use crate::engine::access::Permit;
use crate::engine::context::Context;
use crate::engine::forwarding::is_topic_only;
use crate::engine::jobs::{Clearance, Goal};
use crate::engine::network::names::is_reserved;
use crate::engine::{Holder, JobError, QueueId, Refusal, Subject, SubscriptionName};
use crate::message::{Kind, Message, Name};

impl Home {
    pub fn queue_of(&self, subject: &Subject) -> Result<QueueId, JobError> {
        let found = match subject {
            Subject::Queue(name) => self.queues.find(name),
            Subject::Subscription(name) => self.queues.subscription_named(name),
            Subject::Topic(_) => return Err(JobError::IsTopic),
        };
        found.ok_or(JobError::Unknown)
    }

    pub fn create(&mut self, cx: &mut Context, subject: &Subject) -> Result<(), JobError> {
        let (kind, name) = public_destination(subject)?.ok_or(JobError::IsSubscription)?;
        if self.exists(kind, name) {
            return Err(JobError::Exists);
        } else if kind == Kind::Queue && is_topic_only(&cx.placement, name) {
            return Err(JobError::TopicOnly);
        }
        self.resolve(cx, Some(kind), name, Cause::Ordered)?;
        Ok(())
    }

    pub fn check_deletion(
        &self,
        cx: &Context,
        subject: &Subject,
        force: bool,
    ) -> Result<(), JobError> {
        if let Some((kind, name)) = public_destination(subject)?
            && cx.config.declared.contains(&(kind, name.clone()))
        {
            return Err(JobError::Declared);
        }
        let (consumers, messages) = match subject {
            Subject::Topic(name) => {
                let topic = self.topics.find(name).and_then(|id| self.topics.get(id));
                let topic = topic.ok_or(JobError::Unknown)?;
                // Even an outbox for a link must not outlive its topic, nor lose its messages.
                if topic.has_subscribers() || !topic.outboxes.is_empty() {
                    return Err(JobError::HasSubscribers);
                }
                (0, topic.counters().scheduled + topic.counters().retained)
            }
            Subject::Queue(_) | Subject::Subscription(_) => {
                let queue = self.queues.get(self.queue_of(subject)?);
                let queue = queue.expect("it was just found");
                let counters = queue.counters();
                (queue.consumers(), counters.pending + counters.in_flight)
            }
        };
        match (consumers, messages) {
            (1.., _) if matches!(subject, Subject::Subscription(_)) => {
                Err(Refusal::SubscriptionInUse.into())
            }
            _ if force => Ok(()),
            (1.., _) => Err(JobError::HasConsumers(consumers)),
            (0, 1..) => Err(JobError::HasMessages(messages)),
            (0, 0) => Ok(()),
        }
    }

    pub fn delete_topic(&mut self, cx: &mut Context, name: &Name) {
        let id = self.topics.find(name).expect("the caller found it");
        self.topics.delete(cx, &mut self.queues, id);
    }

    /// A queue that a dead letter came from may have been deleted for being idle, so a retry
    /// creates it as a producer would.
    pub fn clearance(
        &mut self,
        cx: &mut Context,
        goal: &Goal,
        is_retry: bool,
    ) -> Result<Clearance, JobError> {
        let found = match goal {
            Goal::Queue(name) if name.is_temporary() || is_reserved(name) => None,
            Goal::Queue(name) if is_retry => {
                match self.resolve(cx, Some(Kind::Queue), name, Cause::Use(Permit::ALL)) {
                    Ok(Target::Queue(id)) => Some(id),
                    Ok(Target::Topic(_)) | Err(_) => None,
                }
            }
            Goal::Queue(name) => self.queues.find(name),
            Goal::Subscription(name, topic) => [true, false].into_iter().find_map(|is_durable| {
                let name = SubscriptionName {
                    is_durable,
                    ..SubscriptionName::clone(name)
                };
                let id = self.queues.find_subscription(&name)?.ok()?;
                let holder = self.queues.row(id, cx.now.tick).holder;
                matches!(holder, Holder::Subscription(_, own) if own.matches(topic)).then_some(id)
            }),
        };
        let queue = found.and_then(|id| self.queues.get(id));
        let queue = queue.ok_or_else(|| JobError::NoGoal(goal.clone()))?;
        if is_retry && queue.rules().key().is_some() {
            return Err(JobError::Keyed(goal.clone()));
        }
        Ok(Clearance {
            home: cx.shard,
            key: queue.shelf().key,
            is_kept: queue.shelf().is_kept,
            allowance: (queue.allowance(cx)).map_err(|why| JobError::NoRoom(goal.clone(), why))?,
        })
    }

    /// If the queue has been deleted since it promised room, it is made again.
    pub fn take_moved(&mut self, cx: &mut Context, name: &Name, message: Message) {
        let id = self.queue(cx, name, Cause::Promised);
        let queue = id.ok().and_then(|id| self.queues.get_mut(id));
        (queue.expect("no limit holds for what was promised")).take_in(cx, name, message);
    }
}

/// `None` for a subscription.
fn public_destination(subject: &Subject) -> Result<Option<(Kind, &Name)>, JobError> {
    match subject {
        Subject::Queue(name) | Subject::Topic(name) if name.is_temporary() || is_reserved(name) => {
            Err(JobError::Private)
        }
        Subject::Queue(name) => Ok(Some((Kind::Queue, name))),
        Subject::Topic(name) => Ok(Some((Kind::Topic, name))),
        Subject::Subscription(_) => Ok(None),
    }
}
