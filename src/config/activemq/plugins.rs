//! Reads the plugins that change policies, and applies them to every one.

use std::sync::Arc;

use super::attribute::{flag, millis_if_on, setting, target};
use super::overlay::overlay;
use super::redelivery;
use crate::config::entries::{Entries, Map};
use crate::config::xml::Node;
use crate::config::{EntryOrigins, Expiry, Handling, Policies, Redelivery, ValueOrigins, Verdict};
use crate::message::Kind;

#[derive(Default)]
pub(super) struct Plugins {
    expiry: Expiry,
    discards_all: bool,
    /// Of those two.
    origins: ValueOrigins,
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
        retry.redelivery = Some(redelivery::read(policy, &mut retry.origins.values));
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
        if let Some(plugin) = list.and_then(|list| list.child("discardingDLQBrokerPlugin")) {
            plugins.discards_all = flag(plugin, "dropAll") != Some(false);
            if plugins.discards_all {
                plugin.sets(&mut plugins.origins, "dead-letter");
            } else {
                let text = format!("{plugin} drops no dead letters with dropAll=\"false\"");
                plugin.note(Verdict::Unsupported, text);
            }
        }
        plugins
    }

    fn read_time_stamping(&mut self, plugin: Node) {
        let origins = &mut self.origins;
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

        let lists = map
            .children_named("redeliveryPolicyEntries")
            .chain(map.children_named("entries"));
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
            if let Some(redelivery) = retry.redelivery {
                handling.redelivery = redelivery;
                origins.values.retain(|key, _| !redelivery::has_key(key));
            }
            if retry.discards || self.discards_all {
                handling.dead_letters.address = None;
            }
            origins.values.extend(self.origins.clone());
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
