//! Reads the redelivery and time-stamping plugins, and applies them to every policy.

use std::sync::Arc;
use std::time::Duration;

use roxmltree::Node;

use super::document::{Reader, attribute_offset};
use super::name;
use super::overlay::overlay;
use super::policy::ATTEMPTS_DEFAULT;
use crate::config::entries::{DELAY_MULTIPLIERS, Map, TIME_MAX};
use crate::config::{Config, ConfigError, Expiry, Handling, Policies, Redelivery};
use crate::message::Kind;

// ActiveMQ's own defaults.
const DELAY_DEFAULT: Duration = Duration::from_secs(1);
const MULTIPLIER_DEFAULT: f64 = 5.0;
const JITTER_PERCENT_DEFAULT: f64 = 15.0;

#[derive(Default)]
pub(super) struct Plugins {
    expiry: Expiry,
    queues: Policies<Retry>,
    topics: Policies<Retry>,
}

/// What the redelivery plugin says about one destination.
#[derive(Clone, Copy, Default)]
struct Retry {
    redelivery: Option<Redelivery>,
    /// Whether a message that has used its attempts is discarded, whatever the entry's strategy.
    discards: bool,
}

impl Plugins {
    pub fn read_time_stamping(
        &mut self,
        reader: &mut Reader,
        plugin: Node,
    ) -> Result<(), ConfigError> {
        let ttl_max = reader.millis_if_on(plugin, "ttlCeiling")?;
        let supplied = reader.millis_if_on(plugin, "zeroExpirationOverride")?;
        if ttl_max.is_some() && supplied.is_none() {
            let text = "unlike in ActiveMQ, messages without a time to live get `ttlCeiling` too; \
                        remove it if they must never expire";
            reader
                .entries
                .note(attribute_offset(plugin, "ttlCeiling"), text);
        }
        self.expiry = Expiry {
            ttl_default: supplied.map(|ttl| ttl.min(ttl_max.unwrap_or(ttl))),
            ttl_max,
            on_broker_clock: true,
            ..Expiry::default()
        };
        Ok(())
    }

    pub fn read_redelivery(
        &mut self,
        reader: &mut Reader,
        plugin: Node,
    ) -> Result<(), ConfigError> {
        let discards = reader.flag(plugin, "sendToDlqIfMaxRetriesExceeded")? == Some(false);
        let retry = |redelivery| {
            Arc::new(Retry {
                redelivery: Some(redelivery),
                discards,
            })
        };
        let mut default = Arc::new(Retry {
            redelivery: None,
            discards: reader.flag(plugin, "fallbackToDeadLetter")? == Some(false),
        });

        // The property and its value are both called `redeliveryPolicyMap`.
        let mut map = plugin;
        while let Some(inner) = reader.only_child(map, &["redeliveryPolicyMap"])? {
            map = inner;
        }
        if let Some(wrapper) = reader.only_child(map, &["defaultEntry"])?
            && let Some(policy) = reader.only_child(wrapper, &["redeliveryPolicy"])?
        {
            default = retry(read_policy(reader, policy)?);
        }
        self.queues.default = default.clone();
        self.topics.default = default;

        let list = reader.only_child(map, &["redeliveryPolicyEntries"])?;
        let policies = list.iter().flat_map(Node::children);
        for policy in policies.filter(|&child| name(child) == "redeliveryPolicy") {
            reader.enter(policy);
            let target = reader.target(policy)?;
            let retry = retry(read_policy(reader, policy)?);
            let retries = match target.kind {
                Kind::Queue => &mut self.queues,
                Kind::Topic => &mut self.topics,
            };
            for written in &target.patterns {
                let pattern = (reader.entries).claim(
                    Map::Redeliveries,
                    target.kind,
                    target.offset,
                    written,
                )?;
                retries.entries.push((pattern, retry.clone()));
            }
        }
        Ok(())
    }

    pub fn apply(self, config: &mut Config) {
        let change = |handling: &mut Handling, retry: &Retry| {
            handling.expiry = self.expiry.clone();
            handling.redelivery = retry.redelivery.unwrap_or(handling.redelivery);
            if retry.discards {
                handling.dead_letters.address = None;
            }
        };
        overlay(&mut config.queues, self.queues, |policy, retry| {
            change(&mut policy.handling, retry)
        });
        overlay(&mut config.topics, self.topics, |policy, retry| {
            change(&mut policy.handling, retry)
        });
    }
}

fn read_policy(reader: &mut Reader, policy: Node) -> Result<Redelivery, ConfigError> {
    let initial = reader
        .millis(policy, "initialRedeliveryDelay")?
        .unwrap_or(DELAY_DEFAULT);
    let delay = reader
        .millis(policy, "redeliveryDelay")?
        .unwrap_or(DELAY_DEFAULT);
    let mut redelivery = Redelivery {
        attempts_max: read_attempts(reader, policy)?,
        initial_delay: Some(initial),
        delay,
        multiplier: 1.0,
        jitter: 0.0,
        delay_max: TIME_MAX,
    };

    if reader.flag(policy, "useExponentialBackOff")? == Some(true) {
        let multiplier =
            reader.number(policy, "backOffMultiplier", 0.0..=*DELAY_MULTIPLIERS.end())?;
        let multiplier = multiplier.unwrap_or(MULTIPLIER_DEFAULT);
        let max = reader.millis_if_on(policy, "maximumRedeliveryDelay")?;
        // ActiveMQ does not back off by a multiplier of 1 or less.
        if multiplier > 1.0 {
            // It multiplies the previous delay, so the series grows from the initial one. If that
            // is zero, the second delay is `redeliveryDelay` itself.
            redelivery.delay = if initial.is_zero() {
                delay.div_f64(multiplier)
            } else {
                initial
            };
            redelivery.multiplier = multiplier;
            redelivery.delay_max = max.unwrap_or(TIME_MAX);
        }
    } else {
        let cause = "without useExponentialBackOff=\"true\"";
        reader.note_idle(
            policy,
            &["backOffMultiplier", "maximumRedeliveryDelay"],
            cause,
        );
    }

    if reader.flag(policy, "useCollisionAvoidance")? == Some(true) {
        let percent = reader.number(policy, "collisionAvoidancePercent", 0.0..=100.0)?;
        redelivery.jitter = percent.unwrap_or(JITTER_PERCENT_DEFAULT) / 100.0;
    } else {
        reader.note_idle(
            policy,
            &["collisionAvoidancePercent"],
            "without useCollisionAvoidance=\"true\"",
        );
    }
    Ok(redelivery)
}

fn read_attempts(reader: &mut Reader, policy: Node) -> Result<Option<u16>, ConfigError> {
    const ATTRIBUTE: &str = "maximumRedeliveries";
    match reader.number(policy, ATTRIBUTE, -1..=i32::MAX)? {
        None => Ok(Some(ATTEMPTS_DEFAULT)),
        Some(-1) => Ok(None),
        Some(redeliveries) => {
            let attempts = u16::try_from(i64::from(redeliveries) + 1).ok();
            if attempts.is_none() {
                let cause = format!("above {}, so there is no limit", u16::MAX - 1);
                reader.note_idle(policy, &[ATTRIBUTE], &cause);
            }
            Ok(attempts)
        }
    }
}
