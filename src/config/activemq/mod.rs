//! Reads ActiveMQ Classic's `activemq.xml`, whole or as a fragment.

mod attribute;
mod connector;
mod dead_letters;
mod destinations;
mod document;
mod eviction;
mod overlay;
mod placeholder;
mod plugins;
mod policy;
mod security;
#[cfg(test)]
mod tests;
mod unread;

use roxmltree::Node;

use self::document::Reader;
use self::plugins::Plugins;
use super::source::Source;
use super::{Config, ConfigError, Loaded};
use crate::message::Kind;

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

const ROOTS: &[&str] = &[
    "beans",
    "broker",
    "destinationPolicy",
    "policyMap",
    "policyEntries",
    "policyEntry",
];

const ARTEMIS_ROOTS: &[&str] = &[
    "configuration",
    "core",
    "address-settings",
    "address-setting",
];

pub(super) fn read(source: &Source) -> Result<Loaded, ConfigError> {
    let document = document::parse(source)?;
    let root = document.root_element();
    let mut reader = Reader::new(source);
    check_root(&reader, root)?;
    security::refuse_access_control(&reader, root)?;

    let (mut config, mut plugins) = (policy::defaults(), Plugins::default());
    walk(&mut reader, root, &mut config, &mut plugins)?;
    unread::note_all(&mut reader, root);
    let mut loaded = reader.entries.finish(config);
    plugins.apply(&mut loaded.config);
    Ok(loaded)
}

fn check_root(reader: &Reader, root: Node) -> Result<(), ConfigError> {
    let found = name(root);
    let text = if ARTEMIS_ROOTS.contains(&found) {
        "this is an ActiveMQ Artemis broker.xml, a dialect that freshmq does not read; \
         write its settings as TOML (see docs/configuration.md)"
            .to_owned()
    } else if !ROOTS.contains(&found) {
        format!(
            "a config cannot start with <{found}>; start with one of <{}>",
            ROOTS.join(">, <")
        )
    } else if found == "beans" && !root.children().any(|child| name(child) == "broker") {
        "<beans> holds no <broker>; give the file that does, as imports are not followed".to_owned()
    } else {
        return Ok(());
    };
    Err(reader.mistake(root, text))
}

fn walk(
    reader: &mut Reader,
    element: Node,
    config: &mut Config,
    plugins: &mut Plugins,
) -> Result<(), ConfigError> {
    reader.enter(element);
    match name(element) {
        "transportConnector" => return connector::read(reader, element),
        "policyEntry" if is_default_entry(element) => {
            reader.refuse_second(element)?;
            config.queues.default = policy::read_queue(reader, element)?;
            config.topics.default = policy::read_topic(reader, element)?;
            return Ok(());
        }
        "policyEntry" => return policy::read_entry(reader, element),
        "queue" => return destinations::read(reader, element, Kind::Queue),
        "topic" => return destinations::read(reader, element, Kind::Topic),
        "redeliveryPlugin" => {
            reader.refuse_second(element)?;
            return plugins.read_redelivery(reader, element);
        }
        "timeStampingBrokerPlugin" => {
            reader.refuse_second(element)?;
            return plugins.read_time_stamping(reader, element);
        }
        "broker" | "destinationPolicy" | "policyMap" | "defaultEntry" => {
            reader.refuse_second(element)?;
        }
        _ => {}
    }
    for child in element.children() {
        if PARENTS.contains(&(name(child), name(element))) {
            walk(reader, child, config, plugins)?;
        }
    }
    if name(element) == "broker" && !reader.entries.has_listener() {
        let default = Config::SERVE_ADDRESS;
        let text = format!("no connector serves AMQP, so `serve` listens on {default} by default");
        reader.note(element, text);
    }
    Ok(())
}

fn is_default_entry(entry: Node) -> bool {
    entry.parent_element().map(name) == Some("defaultEntry")
}

/// Without its namespace prefix. Empty for text and comments.
fn name<'input>(node: Node<'_, 'input>) -> &'input str {
    node.tag_name().name()
}
