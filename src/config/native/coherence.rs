//! Checks an entry's keys against each other: a contradiction is refused, and a key that can have
//! no effect gets a note.

use super::table::Table;
use crate::config::{
    Eviction, Handling, PendingLimit, QueuePolicy, Redelivery, SlowPolicy, SlowTest, Template,
    TopicPolicy, WhenFull,
};

pub(super) fn check_queue(table: &mut Table, policy: &QueuePolicy) {
    if policy.is_topic {
        let advice = "contradicts `as-topic`, under which there is no queue; remove one of them";
        for (key, is_set) in [
            ("exclusive", policy.exclusive),
            ("last-value-key", policy.last_value_key.is_some()),
            ("ring-size", policy.ring_size.is_some()),
            ("service-bus", policy.is_entity),
        ] {
            if is_set {
                table.refuse_key(key, advice);
            }
        }
    }
    if policy.last_value_key.is_some() {
        table.refuse_key(
            "ring-size",
            "contradicts `last-value-key`, which keeps a message for every key; remove one of them",
        );
        note_priority(table, &policy.handling, "last-value-key");
    }
    if policy.is_entity && policy.handling.dead_letters.address != Some(Template::of_entity()) {
        let advice = "contradicts `service-bus`, which gives each entity its own \
                      `$DeadLetterQueue`; remove one of them";
        table.refuse_key("dead-letter", advice);
    }
    if policy.exclusive {
        let cause = "with `exclusive`, since one consumer gets every group";
        table.note_idle(&["groups-max"], cause);
    }
}

pub(super) fn check_topic(table: &mut Table, policy: &TopicPolicy) {
    if table.get("key").is_some() {
        let advice = "contradicts `key`, which evicts by key; remove one of them";
        table.refuse_key("eviction", advice);
        note_priority(table, &policy.handling, "key");
    } else {
        for limit in ["keys-max", "key-bytes-max"] {
            table.refuse_key(limit, "needs a key; add `key = \"PROPERTY\"` to this entry");
        }
    }
    if !policy.feed.retains {
        let keys = [
            "retained-max",
            "retained-bytes-max",
            "retained-ttl",
            "snapshot",
        ];
        table.note_idle(&keys, "without `retain = true`");
    }
    let graces = ["eviction-grace", "socket-grace"];
    if policy.eviction == Eviction::None {
        table.note_idle(&graces, "with `eviction = \"none\"`");
    } else if policy.pending_limit == PendingLimit::Unlimited {
        table.note_idle(&graces, "while `pending-limit` is unlimited");
    }
}

/// `priority-order = false` only says what the key does anyway.
fn note_priority(table: &mut Table, handling: &Handling, key: &str) {
    if handling.priority_order {
        table.note_idle(
            &["priority-order"],
            &format!("with `{key}`, which ignores priority"),
        );
    }
}

pub(super) fn check_handling(table: &mut Table, handling: &Handling, shards: Option<usize>) {
    if let (Some(pin), Some(shards)) = (table.get("shard"), shards)
        && handling.shard >= Some(shards)
    {
        let last = shards - 1;
        table.refuse(pin.must_be(format!("from 0 to {last}, since `shards` is {shards}")));
    }
    if !handling.auto_create {
        table.refuse_key(
            "idle-delete",
            "contradicts `auto-create = false`, since nothing could create what it deletes; \
             remove one of them",
        );
    }
    if let Some(SlowTest::Rate { messages: 0, .. }) = handling.slow.map(|slow| slow.test) {
        let advice = "needs a rate; add `slow-rate-min = \"10/s\"` to this entry";
        table.refuse_key("slow-consumer", advice);
    }
    let min = ("ttl-min", handling.expiry.ttl_min);
    let default = ("ttl-default", handling.expiry.ttl_default);
    let max = ("ttl-max", handling.expiry.ttl_max);
    for ((low_key, low), (high_key, high)) in [(min, max), (min, default), (default, max)] {
        if high.is_some() && low > high {
            let advice = format!("is longer than `{high_key}`; shorten it, or lengthen that");
            table.refuse_key(low_key, &advice);
        }
    }
    note_handling(table, handling);
}

fn note_handling(table: &mut Table, handling: &Handling) {
    if handling.when_full != WhenFull::Page {
        table.note_idle(&["page-size-bytes"], "unless `when-full` is \"page\"");
    }

    if handling.idle_delete.is_none() {
        table.note_idle(&["idle-delete-messages-max"], "without `idle-delete`");
    }

    note_slow(table, handling.slow);
    handling.slow.inspect(|slow| note_late_checks(table, slow));
    note_redelivery(table, &handling.redelivery);

    let has_expiry_address = handling.expiry.address.is_some();
    if handling.dead_letters.address.is_none() {
        let cause = "with `dead-letter = false`";
        table.note_idle(
            &["dead-letter-non-persistent", "dead-letter-expired"],
            cause,
        );
        if !has_expiry_address {
            table.note_idle(&["dead-letter-ttl"], cause);
        }
    } else if has_expiry_address {
        table.note_idle(
            &["dead-letter-expired"],
            "with `expiry-address`, where expired messages go instead",
        );
    }
}

fn note_slow(table: &mut Table, slow: Option<SlowPolicy>) {
    let limits = ["slow-duration-max", "slow-count-max"];
    let test = slow.map(|slow| slow.test);
    if !matches!(test, Some(SlowTest::Silence { .. })) {
        table.note_idle(
            &["slow-silence", "slow-spares-idle"],
            "unless `slow-consumer` is \"silence\"",
        );
    }
    if matches!(test, Some(SlowTest::Rate { .. })) {
        table.note_idle(
            &limits,
            "with `slow-consumer = \"rate\"`, which acts on its first finding",
        );
    } else {
        table.note_idle(&["slow-rate-min"], "unless `slow-consumer` is \"rate\"");
    }
    if test.is_none() {
        let others = [
            "slow-check-period",
            "slow-action",
            "slow-notice",
            "slow-spares-brokers",
        ];
        table.note_idle(&limits, "without `slow-consumer`");
        table.note_idle(&others, "without `slow-consumer`");
    }
}

/// Only a check starts the timers that the durations set.
fn note_late_checks(table: &mut Table, slow: &SlowPolicy) {
    let (key, time) = match (slow.test, slow.duration_max) {
        (SlowTest::Silence { after, .. }, _) if !after.is_zero() => ("slow-silence", after),
        (SlowTest::Rate { .. }, _) | (_, None) => return,
        (_, Some(max)) => ("slow-duration-max", max),
    };
    if time < slow.check_period {
        let period = humantime::format_duration(slow.check_period);
        let cause = format!(
            "until the next check, which can be {period} away; shorten `slow-check-period`"
        );
        table.note_idle(&[key], &cause);
    }
}

fn note_redelivery(table: &mut Table, redelivery: &Redelivery) {
    let first_delay = redelivery.initial_delay.unwrap_or(redelivery.delay);
    let delays = ["redelivery-initial-delay", "redelivery-delay"];
    let shaping = [
        "redelivery-multiplier",
        "redelivery-jitter",
        "redelivery-delay-max",
    ];
    if redelivery.attempts_max == Some(1) {
        let cause = "with `attempts-max = 1`, since the first failure is the last";
        table.note_idle(&delays, cause);
        table.note_idle(&shaping, cause);
    } else if redelivery.delay.is_zero() {
        // An initial delay is jittered and cut, but never multiplied.
        let unused = if first_delay.is_zero() {
            &shaping[..]
        } else {
            &shaping[..1]
        };
        table.note_idle(unused, "without a `redelivery-delay`");
    }
    for (key, delay) in delays.into_iter().zip([first_delay, redelivery.delay]) {
        if delay > redelivery.delay_max {
            let max = humantime::format_duration(redelivery.delay_max);
            table.note_idle(
                &[key],
                &format!("beyond {max}, which is `redelivery-delay-max`"),
            );
        }
    }
}
