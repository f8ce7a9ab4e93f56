//! The metrics of the whole broker and of its shards. Their labels are fixed.

use std::fmt::Result;

use super::sheet::{Sheet, alone, seconds};
use crate::admin::Census;
use crate::admin::model::{Counts, Overview, Shard};

pub fn write(sheet: &mut Sheet, census: &Census) -> Result {
    population(sheet, &census.overview)?;
    messages(sheet, &census.overview)?;
    resources(sheet, &census.overview)?;
    shards(sheet, &census.shards)
}

fn population(sheet: &mut Sheet, all: &Overview) -> Result {
    sheet.gauge(
        ("build_info", "The broker's version."),
        [([("version", &all.version)], 1)],
    )?;
    sheet.gauge(
        ("uptime_seconds", "Time since the broker started."),
        alone(seconds(all.uptime_ms)),
    )?;
    sheet.gauge(("connections", "Open connections."), alone(all.connections))?;
    sheet.gauge(
        ("consumers", "Consumers and subscribers."),
        alone(all.consumers),
    )?;
    sheet.gauge(
        ("slow_consumers", "Consumers that are slow now."),
        alone(all.slow_consumers),
    )?;
    sheet.gauge(
        ("destinations", "Queues, topics and named subscriptions."),
        labelled(
            "kind",
            [
                ("queue", all.queues),
                ("topic", all.topics),
                ("subscription", all.subscriptions),
            ],
        ),
    )
}

fn messages(sheet: &mut Sheet, all: &Overview) -> Result {
    let kinds = [
        ("queue", all.queue_messages),
        ("subscription", all.subscription_messages),
    ];
    let by_kind =
        |count: fn(Counts) -> u64| labelled("kind", kinds.map(|(kind, own)| (kind, count(own))));
    sheet.counter(
        ("messages_published", "Messages that topics let in."),
        alone(all.topic.published),
    )?;
    sheet.counter(
        (
            "messages_entered",
            "Messages that queues and subscriptions let in.",
        ),
        by_kind(|own| own.entered),
    )?;
    sheet.counter(
        ("messages_settled", "Messages that were consumed."),
        by_kind(|own| own.settled),
    )?;
    sheet.gauge(
        (
            "messages_in_flight",
            "Messages that consumers have and have not settled.",
        ),
        by_kind(|own| own.in_flight),
    )?;
    sheet.gauge(
        (
            "messages_pending",
            "Messages that wait, with the scheduled and deferred.",
        ),
        by_kind(|own| own.pending),
    )?;
    let dropped = kinds.into_iter().flat_map(|(kind, own)| {
        let causes = [
            ("evicted", own.evicted),
            ("expired", own.expired),
            ("dead_lettered", own.dead_lettered),
            ("discarded", own.discarded),
        ];
        causes.map(|(cause, count)| ([("kind", kind), ("cause", cause)], count))
    });
    let at_topics = [
        ("expired_on_arrival", all.topic.expired),
        ("unrouted", all.topic.unrouted),
    ];
    sheet.counter(
        (
            "messages_dropped",
            "Messages that were let in and not consumed.",
        ),
        dropped
            .chain(at_topics.map(|(cause, count)| ([("kind", "topic"), ("cause", cause)], count))),
    )?;
    sheet.counter(
        ("messages_refused", "Messages that were not let in."),
        alone(all.refused),
    )?;
    sheet.gauge(
        (
            "messages_retained",
            "Messages that topics keep for snapshots.",
        ),
        alone(all.topic.retained),
    )?;
    sheet.gauge(
        ("dead_letters", "Dead letters that wait in queues."),
        alone(all.dead_letters),
    )?;
    let abandons = all.abandons;
    sheet.counter(
        ("abandons", "Deliveries that came back."),
        labelled(
            "cause",
            [
                ("client", abandons.by_client),
                ("disconnect", abandons.by_disconnect),
                ("lock", abandons.by_lock),
            ],
        ),
    )?;
    sheet.counter(
        (
            "lost_locks",
            "Settlements and renewals that came after their lock had run out.",
        ),
        alone(abandons.lost_locks),
    )?;
    sheet.histogram(
        (
            "time_in_broker_seconds",
            "Time from a message's arrival to its delivery.",
        ),
        labelled(
            "kind",
            [
                ("topic", &all.topic_time_in_broker),
                ("queue", &all.queue_time_in_broker),
            ],
        ),
    )
}

fn resources(sheet: &mut Sheet, all: &Overview) -> Result {
    sheet.counter(
        (
            "blocked_seconds",
            "Time for which destinations held back a producer, summed.",
        ),
        alone(seconds(all.blocked_ms)),
    )?;
    sheet.gauge(
        ("blocked_producers", "Producers that are held back now."),
        alone(all.blocked_producers),
    )?;
    let disk = all.disk;
    [
        (
            "memory_bytes",
            "Memory that messages take.",
            Some(all.memory_bytes),
        ),
        (
            "memory_max_bytes",
            "The most that they may take.",
            all.memory_bytes_max,
        ),
        (
            "disk_bytes",
            "What the store's files take.",
            disk.map(|own| own.bytes),
        ),
        (
            "disk_max_bytes",
            "The most that they may take.",
            disk.and_then(|own| own.bytes_max),
        ),
        (
            "disk_free_bytes",
            "Room on the store's file system.",
            disk.map(|own| own.free_bytes),
        ),
        (
            "disk_size_bytes",
            "The size of that file system.",
            disk.map(|own| own.size_bytes),
        ),
        (
            "disk_full",
            "1 while producers are held back for the disk.",
            disk.map(|own| own.is_full.into()),
        ),
    ]
    .into_iter()
    .try_for_each(|(name, help, value)| {
        value.map_or(Ok(()), |value| sheet.gauge((name, help), alone(value)))
    })
}

fn shards(sheet: &mut Sheet, shards: &[Shard]) -> Result {
    let each = |value: fn(&Shard) -> u64| {
        (shards.iter()).map(move |own| ([("shard", own.shard)], value(own)))
    };
    sheet.counter(
        (
            "shard_busy_seconds",
            "Time that a shard spent at work. Its rate is the shard's load.",
        ),
        each(|own| own.busy_us).map(|(labels, us)| (labels, us as f64 / 1e6)),
    )?;
    sheet.counter(
        ("shard_turns", "Turns of a shard's loop."),
        each(|own| own.turns),
    )?;
    sheet.gauge(
        ("shard_connections", "A shard's connections."),
        each(|own| own.connections),
    )?;
    sheet.gauge(
        ("shard_memory_bytes", "Memory that a shard's messages take."),
        each(|own| own.memory_bytes),
    )?;
    sheet.gauge(
        (
            "shard_outbox_envelopes",
            "Envelopes that wait for room in a ring to another shard.",
        ),
        each(|own| own.outbox_envelopes),
    )
}

type Label = [(&'static str, &'static str); 1];

fn labelled<V, const N: usize>(
    key: &'static str,
    values: [(&'static str, V); N],
) -> [(Label, V); N] {
    values.map(|(label, value)| ([(key, label)], value))
}
