//! The whole broker and its shards.

use serde::{Deserialize, Serialize};

use super::{Abandons, Counts, Rates, TopicCounts};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    /// When the shards were asked, in ms since 1970.
    pub at_ms: u64,
    pub uptime_ms: u64,
    /// The time that rates, loads and `recent` latencies cover.
    pub recent_ms: u64,
    pub shards: u64,
    pub connections: u64,
    pub consumers: u64,
    pub slow_consumers: u64,
    pub queues: u64,
    pub topics: u64,
    pub subscriptions: u64,
    pub links: u64,
    pub links_down: u64,
    /// Those that queues hold now.
    pub dead_letters: u64,
    /// Of all topics since the start.
    pub topic: TopicCounts,
    /// Of all queues since the start.
    pub queue_messages: Counts,
    /// Of all subscriptions since the start, named or not.
    pub subscription_messages: Counts,
    pub refused: u64,
    pub abandons: Abandons,
    pub rates: Rates,
    /// The sum of the destinations' times.
    pub blocked_ms: u64,
    pub blocked_producers: u64,
    pub memory_bytes: u64,
    pub memory_bytes_max: Option<u64>,
    /// `None` without a data directory.
    pub disk: Option<Disk>,
    /// Time in the broker, of deliveries to plain subscribers.
    pub topic_time_in_broker: Latency,
    /// The same for queues and named subscriptions.
    pub queue_time_in_broker: Latency,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    /// What the store's files take.
    pub bytes: u64,
    pub bytes_max: Option<u64>,
    /// Of the file system.
    pub free_bytes: u64,
    pub size_bytes: u64,
    /// Whether producers are held back for it.
    pub is_full: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// Since the start, as are `sum_us` and `buckets`.
    pub all: Percentiles,
    pub recent: Percentiles,
    pub sum_us: f64,
    pub buckets: Vec<Bucket>,
}

/// All zero while `count` is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub count: u64,
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

/// How many took at most so long, those of the buckets before it included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub le_us: u64,
    pub count: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub shard: u64,
    pub cpu: u64,
    /// The part of `Overview::recent_ms` that it spent in turns, from 0 to 1.
    pub load: f64,
    /// Since the start.
    pub busy_us: u64,
    pub turns: u64,
    pub connections: u64,
    pub destinations: u64,
    pub consumers: u64,
    pub memory_bytes: u64,
    /// Those that wait for room in a ring to another shard.
    pub outbox_envelopes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is recovering its store, or starting its shards.
    Starting,
    Standby,
    Ready,
    Stopping,
}
