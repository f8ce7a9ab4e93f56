//! Reads a `redeliveryPolicy`.

use std::time::Duration;

use super::attribute::{millis_if_on, note_idle, setting};
use crate::config::entries::{DELAY_MULTIPLIERS, TIME_MAX};
use crate::config::xml::Node;
use crate::config::{Redelivery, ValueOrigins, Verdict};

/// The default of ActiveMQ's own client, which is the first delivery and six more. Its broker sets
/// no limit, so that an AMQP consumer could fail the same message for ever.
const ATTEMPTS_DEFAULT: u16 = 7;
// ActiveMQ's own defaults.
const DELAY_DEFAULT: Duration = Duration::from_secs(1);
const MULTIPLIER_DEFAULT: f64 = 5.0;
const JITTER_PERCENT_DEFAULT: f64 = 15.0;

const ATTRIBUTES: [&str; 8] = [
    "maximumRedeliveries",
    "initialRedeliveryDelay",
    "redeliveryDelay",
    "useExponentialBackOff",
    "backOffMultiplier",
    "maximumRedeliveryDelay",
    "useCollisionAvoidance",
    "collisionAvoidancePercent",
];

pub(super) fn defaults() -> Redelivery {
    Redelivery {
        attempts_max: Some(ATTEMPTS_DEFAULT),
        ..Redelivery::default()
    }
}

/// ActiveMQ has no redelivery on a `policyEntry`, but published examples put it there.
pub(super) fn read_on_entry(entry: Node, origins: &mut ValueOrigins) -> Option<Redelivery> {
    let attributes = || {
        entry
            .attributes()
            .filter(|own| ATTRIBUTES.contains(&own.name()))
    };
    let children = entry
        .children()
        .filter(|own| own.name() == "redeliveryPolicy");
    let first = Node::only(attributes().take(1).chain(children))?;
    for part in attributes().chain([first]) {
        let text = format!(
            "{part} is applied unless a policy of <redeliveryPlugin> matches, \
             but ActiveMQ takes it only there or from the client"
        );
        part.note(Verdict::Adjusted, text);
    }
    let policy = match first.is_attribute() {
        true => entry,
        false => first.child("redeliveryPolicy").unwrap_or(first),
    };
    Some(read(policy, origins))
}

/// Whether this is the TOML key of a value that a redelivery policy gives.
pub(super) fn has_key(key: &str) -> bool {
    key == "attempts-max" || key.starts_with("redelivery-")
}

pub(super) fn read(policy: Node, origins: &mut ValueOrigins) -> Redelivery {
    let mut set = |attribute, key| setting(policy, attribute, origins, key);
    let initial = set("initialRedeliveryDelay", "redelivery-initial-delay");
    let initial = initial.and_then(Node::millis).unwrap_or(DELAY_DEFAULT);
    let delay = set("redeliveryDelay", "redelivery-delay");
    let delay = delay.and_then(Node::millis).unwrap_or(DELAY_DEFAULT);
    let attempts = set("maximumRedeliveries", "attempts-max");
    let mut redelivery = Redelivery {
        attempts_max: attempts.map_or(Some(ATTEMPTS_DEFAULT), read_attempts),
        initial_delay: Some(initial),
        delay,
        multiplier: 1.0,
        jitter: 0.0,
        delay_max: TIME_MAX,
    };

    if set("useExponentialBackOff", "redelivery-multiplier").and_then(Node::flag) == Some(true) {
        let multiplier = set("backOffMultiplier", "redelivery-multiplier")
            .and_then(|own| own.number(0.0..=*DELAY_MULTIPLIERS.end()))
            .unwrap_or(MULTIPLIER_DEFAULT);
        let max = set("maximumRedeliveryDelay", "redelivery-delay-max").and_then(millis_if_on);
        // ActiveMQ does not back off by a multiplier of 1 or less.
        if multiplier > 1.0 {
            // It multiplies the previous delay, so the series grows from the initial one. If that
            // is zero, the second delay is `redeliveryDelay` itself.
            redelivery.delay = if initial.is_zero() {
                delay.div_f64(multiplier)
            } else {
                set("initialRedeliveryDelay", "redelivery-delay");
                initial
            };
            redelivery.multiplier = multiplier;
            redelivery.delay_max = max.unwrap_or(TIME_MAX);
        }
    } else {
        let cause = "without useExponentialBackOff=\"true\"";
        note_idle(
            policy,
            &["backOffMultiplier", "maximumRedeliveryDelay"],
            cause,
        );
    }

    if set("useCollisionAvoidance", "redelivery-jitter").and_then(Node::flag) == Some(true) {
        let percent = set("collisionAvoidancePercent", "redelivery-jitter");
        let percent = percent.and_then(|own| own.number(0.0..=100.0));
        redelivery.jitter = percent.unwrap_or(JITTER_PERCENT_DEFAULT) / 100.0;
    } else {
        let cause = "without useCollisionAvoidance=\"true\"";
        note_idle(policy, &["collisionAvoidancePercent"], cause);
    }
    redelivery
}

/// `None` is no limit.
fn read_attempts(attribute: Node) -> Option<u16> {
    let redeliveries = u32::try_from(attribute.number(-1..=i32::MAX)?).ok()?;
    let attempts = u16::try_from(redeliveries + 1).ok();
    if attempts.is_none() {
        let text = format!(
            "{attribute} is above {}, so there is no limit",
            u16::MAX - 1
        );
        attribute.note(Verdict::Adjusted, text);
    }
    attempts
}
