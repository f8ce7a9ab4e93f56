//! Reads the redelivery and time-stamping plugins, and applies them to every policy.

use std::sync::Arc;
use std::time::Duration;

use super::attribute::{flag, millis_if_on, note_idle, setting, target};
use super::overlay::overlay;
use super::policy::ATTEMPTS_DEFAULT;
use crate::config::entries::{DELAY_MULTIPLIERS, Entries, Map, TIME_MAX};
use crate::config::xml::Node;
use crate::config::{EntryOrigins, Expiry, Handling, Policies, Redelivery, ValueOrigins, Verdict};
use crate::message::Kind;

// ActiveMQ's own defaults.
const DELAY_DEFAULT: Duration = Duration::from_secs(1);
const MULTIPLIER_DEFAULT: f64 = 5.0;
const JITTER_PERCENT_DEFAULT: f64 = 15.0;

#[derive(Default)]
pub(super) struct Plugins {
    expiry: Expiry,
    expiry_origins: ValueOrigins,
    queues: Policies<Retry>,
    topics: Policies<Retry>,
}

/// What the redelivery plugin says about one destination.
#[derive(Clone, Default)]
struct Retry {
    redelivery: Option<Redelivery>,
    /// Whether a message that has used its attempts is discarded, whatever the entry's strategy.
    discards: bool,
    origins: EntryOrigins,
}

impl Retry {
    /// Without a policy. `switch` is the plugin's attribute that turns dead letters off.
    fn new(plugin: Node, switch: &str) -> Self {
        let mut retry = Self::default();
        if flag(plugin, switch) == Some(false) {
            retry.discards = true;
            setting(plugin, switch, &mut retry.origins.values, "dead-letter");
        }
        retry
    }

    fn with(&self, policy: Node) -> Arc<Self> {
        let mut retry = self.clone();
        retry.origins.places.push(policy.origin().clone());
        retry.redelivery = Some(read_policy(policy, &mut retry.origins.values));
        Arc::new(retry)
    }
}

impl Plugins {
    pub fn read(list: Option<Node>, entries: &mut Entries) -> Self {
        let mut plugins = Self::default();
        if let Some(plugin) = list.and_then(|list| list.child("timeStampingBrokerPlugin")) {
            plugins.read_time_stamping(plugin);
        }
        if let Some(plugin) = list.and_then(|list| list.child("redeliveryPlugin")) {
            plugins.read_redelivery(plugin, entries);
        }
        plugins
    }

    fn read_time_stamping(&mut self, plugin: Node) {
        let origins = &mut self.expiry_origins;
        plugin.sets(origins, "ttl-clock");
        let ceiling = setting(plugin, "ttlCeiling", origins, "ttl-max");
        let ttl_max = ceiling.and_then(millis_if_on);
        let supplied = setting(plugin, "zeroExpirationOverride", origins, "ttl-default");
        let supplied = supplied.and_then(millis_if_on);
        if let (Some(ceiling), Some(_), None) = (ceiling, ttl_max, supplied) {
            let text = "unlike in ActiveMQ, messages without a time to live get `ttlCeiling` too; \
                        remove it if they must never expire";
            ceiling.note(Verdict::Adjusted, text);
        }
        self.expiry = Expiry {
            ttl_default: supplied.map(|ttl| ttl.min(ttl_max.unwrap_or(ttl))),
            ttl_max,
            on_broker_clock: true,
            ..Expiry::default()
        };
    }

    fn read_redelivery(&mut self, plugin: Node, entries: &mut Entries) {
        let exhausted = Retry::new(plugin, "sendToDlqIfMaxRetriesExceeded");
        let unmatched = Retry::new(plugin, "fallbackToDeadLetter");

        // The property and its value are both called `redeliveryPolicyMap`.
        let mut map = plugin;
        while let Some(inner) = map.child("redeliveryPolicyMap") {
            map = inner;
        }
        let default = (map.child("defaultEntry"))
            .and_then(|wrapper| wrapper.child("redeliveryPolicy"))
            .map_or(Arc::new(unmatched), |policy| exhausted.with(policy));
        self.queues.default = default.clone();
        self.topics.default = default;

        let lists = map.children_named("redeliveryPolicyEntries");
        for policy in lists.flat_map(|list| list.children_named("redeliveryPolicy")) {
            let Some(target) = target(policy) else {
                continue;
            };
            let retry = exhausted.with(policy);
            let retries = match target.kind {
                Kind::Queue => &mut self.queues,
                Kind::Topic => &mut self.topics,
            };
            for written in &target.patterns {
                let at = target.attribute.origin();
                let pattern = entries.claim(Map::Redeliveries, target.kind, at, written);
                retries
                    .entries
                    .extend(pattern.map(|own| (own, retry.clone())));
            }
        }
    }

    pub fn apply(self, root: Node, entries: &mut Entries) {
        let change = |handling: &mut Handling, origins: &mut EntryOrigins, retry: &Retry| {
            handling.expiry = self.expiry.clone();
            handling.redelivery = retry.redelivery.unwrap_or(handling.redelivery);
            if retry.discards {
                handling.dead_letters.address = None;
            }
            origins.values.extend(self.expiry_origins.clone());
            origins.overlay(&retry.origins);
        };
        let (config, origins) = (&mut entries.config, &mut entries.origins);
        let queues = overlay(
            &mut config.queues,
            &mut origins.queues,
            self.queues,
            |policy, origins, retry| change(&mut policy.handling, origins, retry),
        );
        let topics = overlay(
            &mut config.topics,
            &mut origins.topics,
            self.topics,
            |policy, origins, retry| change(&mut policy.handling, origins, retry),
        );
        if let Err(cause) = queues.and(topics) {
            root.note(Verdict::Refused, cause.to_string());
        }
    }
}

fn read_policy(policy: Node, origins: &mut ValueOrigins) -> Redelivery {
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
