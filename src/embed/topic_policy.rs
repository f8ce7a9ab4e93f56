//! A `[[topic]]` entry, written in code.

use std::time::Duration;

use crate::config::{Eviction, PendingLimit, TopicPolicy};

/// What a topic does about a subscriber that falls behind. A message is *pending* when it cannot
/// be delivered now. Up to the pending limit none is dropped, and the publisher is never slowed.
///
/// [`Builder::policies`](super::Builder::policies) has a topic's other settings, and those of queues.
#[derive(Clone, Debug)]
#[must_use]
pub struct Policy(pub(super) TopicPolicy);

impl Policy {
    /// Past the limit, keeps only the newest message for each value of a property. The subscriber
    /// then ends up with the newest of every key, however slow it is. The default limit is 1,000.
    /// A key of several properties is written `"TICKER,side"`.
    pub fn by_key(property: &str) -> Self {
        Self(TopicPolicy::by_key(property))
    }

    /// Past the limit, drops the oldest. The default limit is 100,000. A topic without a policy
    /// has this one.
    pub fn oldest() -> Self {
        Self(TopicPolicy::default())
    }

    /// Past the limit, drops the oldest of the lowest priority. The default limit is 100,000.
    pub fn oldest_lowest_priority() -> Self {
        Self(TopicPolicy {
            eviction: Eviction::OldestLowestPriority,
            ..TopicPolicy::default()
        })
    }

    /// Messages of one topic that may be pending for one subscriber before eviction starts.
    pub fn pending_limit(mut self, messages: usize) -> Self {
        self.0.pending_limit = PendingLimit::Constant(messages);
        self
    }

    /// Bytes that may be pending for one subscriber before eviction starts, whatever the count or
    /// the grace. The default is 64 MiB.
    pub fn pending_bytes_max(mut self, bytes: usize) -> Self {
        self.0.pending_bytes_max = bytes;
        self
    }

    /// How long a backlog may stay over the limit before eviction starts. The default is zero.
    pub fn eviction_grace(mut self, time: Duration) -> Self {
        self.0.eviction_grace = time;
        self
    }

    /// Keeps the last message of each key, or without a key the last one, as a
    /// [snapshot](super::SubscribeOptions::snapshot) that each new subscriber starts with.
    pub fn retain(mut self) -> Self {
        self.0.feed.retains = true;
        self
    }

    /// Pins the topics' home to a shard, counting from 0. The default is a hash of the name.
    pub fn shard(mut self, shard: usize) -> Self {
        self.0.handling.shard = Some(shard);
        self
    }
}
