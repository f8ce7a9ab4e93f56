//! What `freshmq serve` logs about its messages: each subscription's when asked, and all at the end.

use std::cmp::Reverse;

use tracing::info;

use crate::Counters;
use crate::engine::Totals;

/// Well within what the log holds while standard error is slow.
const SUBSCRIPTIONS_MAX: usize = 1000;

/// Those that are furthest behind come first.
pub fn log_subscriptions(counters: Counters) {
    let mut all = counters.subscriptions;
    all.sort_by_key(|own| {
        Reverse((
            own.oldest_pending,
            own.messages.pending,
            own.messages.evicted,
        ))
    });
    for own in all.iter().take(SUBSCRIPTIONS_MAX) {
        info!(
            topics = own.topics,
            name = own.name,
            client = own.client,
            received = own.messages.settled + own.messages.in_flight,
            evicted = own.messages.evicted,
            pending = own.messages.pending,
            oldest_pending_ms = own.oldest_pending.map(|age| age.as_millis()),
            "subscription",
        );
    }
    info!(
        subscriptions = all.len(),
        unlogged = all.len().saturating_sub(SUBSCRIPTIONS_MAX),
        retained = (counters.topics.values().map(|own| own.retained)).sum::<u64>(),
        "counted",
    );
}

pub fn log_totals(totals: Totals) {
    let (topics, mut all) = (totals.topics, totals.subscriptions);
    all += totals.queues;
    info!(
        published = topics.published,
        refused = totals.refused,
        unrouted = topics.unrouted,
        settled = all.settled,
        evicted = all.evicted,
        expired = topics.expired + all.expired,
        queued = totals.queues.entered,
        pending = all.pending,
        dead_lettered = all.dead_lettered,
        discarded = all.discarded,
        memory_bytes = totals.held_bytes,
        "stopped",
    );
}
