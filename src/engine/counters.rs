//! What became of every message.

use std::ops::AddAssign;

/// At a topic's home. Each published message is expired, unrouted or sent on to subscribers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TopicCounters {
    pub published: u64,
    /// Already expired when they arrived.
    pub expired: u64,
    /// Published while nobody was subscribed.
    pub unrouted: u64,
}

/// Of a subscription. `entered` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub entered: u64,
    pub settled: u64,
    pub in_flight: u64,
    pub pending: u64,
    pub evicted: u64,
    pub expired: u64,
    /// Rejected by the consumer, or still unsettled when the subscription ended.
    pub discarded: u64,
}

/// Of a shard or a whole broker, since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub topics: TopicCounters,
    /// Messages for which there was no topic and could be none.
    pub refused: u64,
    pub subscriptions: Counters,
    /// Memory held now for pending and unsettled messages and their keys.
    pub held_bytes: usize,
}

impl AddAssign for TopicCounters {
    fn add_assign(&mut self, other: Self) {
        self.published += other.published;
        self.expired += other.expired;
        self.unrouted += other.unrouted;
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.entered += other.entered;
        self.settled += other.settled;
        self.in_flight += other.in_flight;
        self.pending += other.pending;
        self.evicted += other.evicted;
        self.expired += other.expired;
        self.discarded += other.discarded;
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.topics += other.topics;
        self.refused += other.refused;
        self.subscriptions += other.subscriptions;
        self.held_bytes += other.held_bytes;
    }
}
