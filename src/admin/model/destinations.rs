//! A destination, and what has become of its messages.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub kind: Kind,
    pub name: String,
    /// A subscription's topic or pattern.
    pub topics: Option<String>,
    /// Its home. A wildcard has none.
    pub shard: Option<u64>,
    /// Whether it ends with its client, or with its last consumer.
    pub is_temporary: bool,
    pub producers: u64,
    pub consumers: u64,
    /// For a topic or a wildcard, the sum over its plain subscribers, past and present.
    pub messages: Counts,
    /// Only of a topic.
    pub topic: Option<TopicCounts>,
    pub refused: u64,
    pub abandons: Abandons,
    pub rates: Rates,
    /// Those of the pending messages that are deferred, that are in pages, and that are dead letters.
    pub deferred: u64,
    pub paged: u64,
    pub dead_letters: u64,
    pub memory_bytes: u64,
    /// Of the messages in pages.
    pub disk_bytes: u64,
    /// For how long in all it has held back some producer, and how many it holds back now.
    pub blocked_ms: u64,
    pub blocked_producers: u64,
    pub oldest_pending_ms: Option<u64>,
}

impl Destination {
    /// Published to a topic, or entered in anything else.
    pub fn incoming(&self) -> u64 {
        (self.topic).map_or(self.messages.entered, |topic| topic.published)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Queue,
    Topic,
    /// A durable or shared one, named `NAME` or `CLIENT-ID:NAME`.
    Subscription,
    /// The plain subscribers of one pattern, whose messages are not counted by topic.
    Wildcard,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::Subscription => "subscription",
            Self::Wildcard => "wildcard",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// `entered` is the sum of the others. `in_flight` and `pending` are levels, and the rest only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub entered: u64,
    pub settled: u64,
    pub in_flight: u64,
    pub pending: u64,
    pub evicted: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub discarded: u64,
}

/// `scheduled` and `retained` are levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicCounts {
    pub published: u64,
    pub expired: u64,
    pub unrouted: u64,
    pub scheduled: u64,
    pub retained: u64,
}

/// Deliveries that came back, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abandons {
    pub by_client: u64,
    pub by_disconnect: u64,
    pub by_lock: u64,
    /// Settlements and renewals that came after their lock had run out.
    pub lost_locks: u64,
}

/// Messages a second, over `Overview::recent_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// Published to a topic, or entered in a queue or subscription.
    pub incoming: f64,
    /// Settled.
    pub outgoing: f64,
    /// Evicted, expired, dead-lettered or discarded.
    pub dropped: f64,
}
