//! A `[[topic]]` entry, written in code. It is kept as TOML, so that a config file's rules check it.

use std::time::Duration;

use toml::{Table, Value};

/// What topics do about a subscriber that falls behind, for [`Builder::topic`](super::Builder::topic).
///
/// A message is *pending* when it cannot be delivered now. Up to the pending limit none is dropped.
/// Past it some are evicted, and the publisher is not slowed.
///
/// Each method sets the key of that name in a `[[topic]]` entry, with the same range and default.
/// [`Builder::policies`](super::Builder::policies) takes the other keys.
///
/// ```
/// use freshmq::{Broker, Message, SubscribeOptions, TopicPolicy};
///
/// let newest = TopicPolicy::new().key("TICKER").pending_limit(0);
/// let broker = Broker::builder().shards(1).topic("PRICES", newest).start()?;
/// let mut slow = broker.subscriber(SubscribeOptions::new("PRICES").credit(1))?;
///
/// let mut publisher = broker.publisher("PRICES")?;
/// for price in ["1", "2", "3", "4"] {
///     publisher.publish(Message::text(price).with_property("TICKER", "ACME"))?;
///     publisher.flush()?;
/// }
/// assert_eq!(broker.counters()?.subscriptions[0].messages.evicted, 2);
///
/// // The one that its credit let through, and then the newest.
/// assert_eq!(slow.recv()?.as_text(), Some("1"));
/// assert_eq!(slow.recv()?.as_text(), Some("4"));
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TopicPolicy(Table);

/// Which message goes at the pending limit, on a topic that has no [key](TopicPolicy::key).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Eviction {
    /// The oldest.
    #[default]
    Oldest,
    /// The oldest of those with the lowest priority.
    OldestLowestPriority,
}

impl TopicPolicy {
    /// The policy of a topic that has none: past 100,000 pending messages, the oldest is dropped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Evicts by key: keeps the newest message for each value of a property, or of several, as in
    /// `"TICKER,side"`. A subscriber then ends up with the newest of every key, however slow it is.
    pub fn key(self, properties: impl Into<String>) -> Self {
        self.set("key", properties.into())
    }

    /// Which message goes. It is a mistake to set both this and a [`key`](Self::key).
    pub fn eviction(self, eviction: Eviction) -> Self {
        let name = match eviction {
            Eviction::Oldest => "oldest",
            Eviction::OldestLowestPriority => "oldest-lowest-priority",
        };
        self.set("eviction", name)
    }

    /// Messages of one topic that may be pending for one subscriber before eviction starts. The
    /// default is 1,000 with a key, and 100,000 without. [`usize::MAX`] is `"unlimited"`.
    pub fn pending_limit(self, messages: usize) -> Self {
        let limit = match messages {
            usize::MAX => "unlimited".into(),
            _ => whole(messages),
        };
        self.set("pending-limit", limit)
    }

    /// Bytes that may be pending for one subscriber before eviction starts, whatever the count or
    /// the grace. The default is 64 MiB.
    pub fn pending_bytes_max(self, bytes: usize) -> Self {
        self.set("pending-bytes-max", whole(bytes))
    }

    /// How long a backlog may stay over the limit before eviction starts. The default is zero.
    pub fn eviction_grace(self, time: Duration) -> Self {
        let time = humantime::format_duration(time);
        self.set("eviction-grace", time.to_string())
    }

    /// Whether to keep the last message of each key, or without a key the last one, as a
    /// [snapshot](super::SubscribeOptions::snapshot) that each new subscriber starts with.
    pub fn retain(self, retains: bool) -> Self {
        self.set("retain", retains)
    }

    /// Pins the topics' home to a shard, counting from 0. The default is a hash of the name.
    pub fn shard(self, shard: usize) -> Self {
        self.set("shard", whole(shard))
    }

    fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    pub(super) fn into_entry(self, pattern: &str) -> String {
        format!("[[topic]]\n{}", self.set("match", pattern).0)
    }
}

/// One that TOML cannot hold is beyond every key's range anyway.
fn whole(number: usize) -> Value {
    i64::try_from(number).unwrap_or(i64::MAX).into()
}
