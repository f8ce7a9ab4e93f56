//! Reads a `[[queue]]` or `[[topic]]` entry, and checks its keys against each other.

use std::sync::Arc;

use super::Table;
use super::keys::{QUEUE, TOPIC};
use super::value::Value;
use crate::config::entries::Entries;
use crate::config::{
    ConfigError, Eviction, Handling, PendingLimit, QueuePolicy, SlowTest, TopicPolicy, Verdict,
    WhenFull,
};
use crate::message::Kind;

pub(super) fn read_queue(
    table: Table,
    shards: Option<usize>,
    entries: &mut Entries,
) -> Result<(), ConfigError> {
    let mut policy = QueuePolicy::default();
    table.apply(&QUEUE, &mut policy)?;

    if policy.last_value_key.is_some() {
        if let Some(ring) = table.get("ring-size") {
            return Err(ring.mistake("contradicts `last-value-key`, which keeps a message for every key; remove one of them"));
        }
        note_idle(
            table,
            entries,
            &["priority-order"],
            "with `last-value-key`, which ignores priority",
        );
    }
    if policy.exclusive {
        note_idle(
            table,
            entries,
            &["groups-max"],
            "with `exclusive`, since one consumer gets every group",
        );
    }
    check_handling(table, &policy.handling, shards)?;
    note_handling(table, &policy.handling, entries);

    let policy = Arc::new(policy);
    for written in patterns(table, Kind::Queue)? {
        let pattern =
            entries.add_queue(&written.origin(), written.text()?, &policy, &Arc::default());
        if let (Some(name), None) = (
            pattern.and_then(|own| own.exact()),
            policy.handling.idle_delete,
        ) {
            entries.declare(Kind::Queue, &written.origin(), name);
        }
    }
    Ok(())
}

pub(super) fn read_topic(
    table: Table,
    shards: Option<usize>,
    entries: &mut Entries,
) -> Result<(), ConfigError> {
    let mut policy = match table.get("key") {
        Some(key) => TopicPolicy::by_key(key.text()?),
        None if table.get("when-full").is_some() => TopicPolicy {
            eviction: Eviction::None,
            ..TopicPolicy::default()
        },
        None => TopicPolicy::default(),
    };
    table.apply(&TOPIC, &mut policy)?;

    if let (Some(_), Some(eviction)) = (table.get("key"), table.get("eviction")) {
        return Err(eviction.mistake("contradicts `key`, which evicts by key; remove one of them"));
    }
    if !matches!(policy.eviction, Eviction::ByKey(_))
        && let Some(limit) = table.get("keys-max").or(table.get("key-bytes-max"))
    {
        return Err(limit.mistake("needs a key; add `key = \"PROPERTY\"` to this entry"));
    }
    if policy.eviction == Eviction::None {
        let graces = ["eviction-grace", "socket-grace"];
        note_idle(table, entries, &graces, "with `eviction = \"none\"`");
    } else if policy.pending_limit == PendingLimit::Unlimited {
        note_idle(
            table,
            entries,
            &["eviction-grace", "socket-grace"],
            "while `pending-limit` is unlimited",
        );
    }
    if matches!(policy.eviction, Eviction::ByKey(_)) {
        note_idle(
            table,
            entries,
            &["priority-order"],
            "with `key`, which ignores priority",
        );
    }
    check_handling(table, &policy.handling, shards)?;
    note_handling(table, &policy.handling, entries);

    let policy = Arc::new(policy);
    for written in patterns(table, Kind::Topic)? {
        let pattern =
            entries.add_topic(&written.origin(), written.text()?, &policy, &Arc::default());
        if let (Some(name), None) = (
            pattern.and_then(|own| own.exact()),
            policy.handling.idle_delete,
        ) {
            entries.declare(Kind::Topic, &written.origin(), name);
        }
    }
    Ok(())
}

fn patterns(table: Table<'_>, kind: Kind) -> Result<Vec<Value<'_>>, ConfigError> {
    let patterns = table.get("match").ok_or_else(|| {
        let example = match kind {
            Kind::Queue => "ORDERS.>",
            Kind::Topic => "PRICES.>",
        };
        let text =
            format!("this entry names no {kind}; add `match = \"{example}\"`, or \">\" for all");
        table.source.mistake(table.offset, text)
    })?;
    patterns.one_or_more()
}

fn check_handling(
    table: Table,
    handling: &Handling,
    shards: Option<usize>,
) -> Result<(), ConfigError> {
    if let (Some(pin), Some(shards)) = (table.get("shard"), shards)
        && handling.shard >= Some(shards)
    {
        let last = shards - 1;
        return Err(pin.must_be(format!("from 0 to {last}, since `shards` is {shards}")));
    }
    if let (Some(idle), false) = (table.get("idle-delete"), handling.auto_create) {
        return Err(idle.mistake(
            "contradicts `auto-create = false`, since nothing could create what it deletes; \
             remove one of them",
        ));
    }
    if let (Some(test), None) = (table.get("slow-consumer"), table.get("slow-rate-min"))
        && test.text()? == "rate"
    {
        return Err(test.mistake("needs a rate; add `slow-rate-min = \"10/s\"` to this entry"));
    }
    let min = ("ttl-min", handling.expiry.ttl_min);
    let default = ("ttl-default", handling.expiry.ttl_default);
    let max = ("ttl-max", handling.expiry.ttl_max);
    for ((low_key, low), (high_key, high)) in [(min, max), (min, default), (default, max)] {
        if let Some(value) = table.get(low_key)
            && high.is_some()
            && low > high
        {
            return Err(value.mistake(format!(
                "is longer than `{high_key}`; shorten it, or lengthen that"
            )));
        }
    }
    Ok(())
}

fn note_handling(table: Table, handling: &Handling, entries: &mut Entries) {
    let mut idle = |keys: &[&str], cause: &str| note_idle(table, entries, keys, cause);

    if handling.when_full != WhenFull::Page {
        idle(&["page-size-bytes"], "unless `when-full` is \"page\"");
    }

    if handling.idle_delete.is_none() {
        idle(&["idle-delete-messages-max"], "without `idle-delete`");
    }

    let limits = ["slow-duration-max", "slow-count-max"];
    let test = handling.slow.map(|slow| slow.test);
    if !matches!(test, Some(SlowTest::Silence { .. })) {
        idle(
            &["slow-silence", "slow-spares-idle"],
            "unless `slow-consumer` is \"silence\"",
        );
    }
    if matches!(test, Some(SlowTest::Rate { .. })) {
        idle(
            &limits,
            "with `slow-consumer = \"rate\"`, which acts on its first finding",
        );
    } else {
        idle(&["slow-rate-min"], "unless `slow-consumer` is \"rate\"");
    }
    if test.is_none() {
        let others = [
            "slow-check-period",
            "slow-action",
            "slow-notice",
            "slow-spares-brokers",
        ];
        idle(&limits, "without `slow-consumer`");
        idle(&others, "without `slow-consumer`");
    }

    let redelivery = &handling.redelivery;
    let first_delay = redelivery.initial_delay.unwrap_or(redelivery.delay);
    let delays = ["redelivery-initial-delay", "redelivery-delay"];
    let shaping = [
        "redelivery-multiplier",
        "redelivery-jitter",
        "redelivery-delay-max",
    ];
    if redelivery.attempts_max == Some(1) {
        let cause = "with `attempts-max = 1`, since the first failure is the last";
        idle(&delays, cause);
        idle(&shaping, cause);
    } else if redelivery.delay.is_zero() {
        // An initial delay is jittered and cut, but never multiplied.
        let unused = if first_delay.is_zero() {
            &shaping[..]
        } else {
            &shaping[..1]
        };
        idle(unused, "without a `redelivery-delay`");
    }
    for (key, delay) in delays.into_iter().zip([first_delay, redelivery.delay]) {
        if delay > redelivery.delay_max {
            let max = humantime::format_duration(redelivery.delay_max);
            idle(
                &[key],
                &format!("beyond {max}, which is `redelivery-delay-max`"),
            );
        }
    }

    let has_expiry_address = handling.expiry.address.is_some();
    if handling.dead_letters.address.is_none() {
        let cause = "with `dead-letter = false`";
        idle(
            &["dead-letter-non-persistent", "dead-letter-expired"],
            cause,
        );
        if !has_expiry_address {
            idle(&["dead-letter-ttl"], cause);
        }
    } else if has_expiry_address {
        idle(
            &["dead-letter-expired"],
            "with `expiry-address`, where expired messages go instead",
        );
    }
}

/// Notes that each of `keys` that the entry has can have no effect.
fn note_idle(table: Table, entries: &mut Entries, keys: &[&str], cause: &str) {
    for value in keys.iter().filter_map(|key| table.get(key)) {
        entries.note(
            &value.origin(),
            Verdict::Adjusted,
            format!("`{}` has no effect {cause}", value.key),
        );
    }
}
