//! Reads ActiveMQ Classic's `activemq.xml`, whole or as a fragment.

mod attribute;
mod connector;
mod dead_letters;
mod destinations;
mod eviction;
mod overlay;
mod plugins;
mod policy;
mod routing;
mod security;
#[cfg(test)]
mod tests;
mod unread;

use self::plugins::Plugins;
use super::entries::Entries;
use super::xml::Node;
use super::{Config, Verdict};

/// Each element that is read, and the one it belongs in.
const PARENTS: &[(&str, &str)] = &[
    ("broker", "beans"),
    ("transportConnectors", "broker"),
    ("transportConnector", "transportConnectors"),
    ("destinationPolicy", "broker"),
    ("policyMap", "destinationPolicy"),
    ("defaultEntry", "policyMap"),
    ("policyEntries", "policyMap"),
    ("policyEntry", "policyEntries"),
    ("policyEntry", "defaultEntry"),
    ("pendingMessageLimitStrategy", "policyEntry"),
    ("messageEvictionStrategy", "policyEntry"),
    ("slowConsumerStrategy", "policyEntry"),
    (eviction::CONSTANT_LIMIT, "pendingMessageLimitStrategy"),
    (eviction::PREFETCH_LIMIT, "pendingMessageLimitStrategy"),
    (eviction::OLDEST, "messageEvictionStrategy"),
    (eviction::LOWEST_PRIORITY, "messageEvictionStrategy"),
    (eviction::UNIQUE_PROPERTY, "messageEvictionStrategy"),
    ("deadLetterStrategy", "policyEntry"),
    (dead_letters::SHARED, "deadLetterStrategy"),
    (dead_letters::INDIVIDUAL, "deadLetterStrategy"),
    (dead_letters::DISCARDING, "deadLetterStrategy"),
    ("deadLetterQueue", dead_letters::SHARED),
    ("destinations", "broker"),
    ("queue", "destinations"),
    ("topic", "destinations"),
    ("plugins", "broker"),
    ("timeStampingBrokerPlugin", "plugins"),
    ("redeliveryPlugin", "plugins"),
    ("redeliveryPolicyMap", "redeliveryPlugin"),
    ("redeliveryPolicyEntries", "redeliveryPolicyMap"),
    ("redeliveryPolicy", "redeliveryPolicyEntries"),
];

pub(super) const ROOTS: &[&str] = &[
    "beans",
    "broker",
    "destinationPolicy",
    "policyMap",
    "policyEntries",
    "policyEntry",
];

pub(super) fn read(root: Node, entries: &mut Entries) {
    security::refuse_access_control(root);
    // A fragment starts anywhere on the way down.
    let step = |outer: Option<_>, name| match outer {
        Some(outer) => Node::child(outer, name),
        None => (root.name() == name).then_some(root),
    };
    let beans = step(None, "beans");
    let broker = step(beans, "broker");
    let map = step(step(broker, "destinationPolicy"), "policyMap");
    let list = step(map, "policyEntries");
    if beans.is_some() && broker.is_none() {
        root.note(
            Verdict::Refused,
            "<beans> holds no <broker>; give the file that does",
        );
    }

    let policies = policy::Reader::new(broker);
    policies.read_default(
        step(step(map, "defaultEntry"), "policyEntry").filter(|_| map.is_some()),
        entries,
    );
    let listed = list
        .into_iter()
        .flat_map(|list| list.children_named("policyEntry"));
    for entry in listed.chain(step(None, "policyEntry")) {
        policies.read_entry(entry, entries);
    }
    if let Some(broker) = broker {
        read_broker(broker, entries);
    }
    Plugins::read(step(broker, "plugins"), entries).apply(root, entries);
    root.judge_unread(&mut unread::judge);
}

fn read_broker(broker: Node, entries: &mut Entries) {
    for list in broker.children_named("destinations") {
        destinations::read(list, entries);
    }
    for list in broker.children_named("transportConnectors") {
        for connector in list.children_named("transportConnector") {
            connector::read(connector, entries);
        }
    }
    routing::read(broker, entries);
    if !entries.has_listener() {
        let default = Config::SERVE_ADDRESS;
        let text = format!("no connector serves AMQP, so `serve` listens on {default} by default");
        broker.note(Verdict::Adjusted, text);
    }
}

fn is_default_entry(entry: Node) -> bool {
    entry.parent().map(Node::name) == Some("defaultEntry")
}
