//! Reads ActiveMQ Classic's `activemq.xml`, whole or as a fragment.

mod connector;
mod document;
mod placeholder;
mod policy;
mod security;
#[cfg(test)]
mod tests;
mod unread;

use roxmltree::Node;

use self::document::Reader;
use super::source::Source;
use super::{Config, ConfigError, Loaded};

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
    (policy::CONSTANT_LIMIT, "pendingMessageLimitStrategy"),
    (policy::PREFETCH_LIMIT, "pendingMessageLimitStrategy"),
    (policy::OLDEST, "messageEvictionStrategy"),
    (policy::LOWEST_PRIORITY, "messageEvictionStrategy"),
    (policy::UNIQUE_PROPERTY, "messageEvictionStrategy"),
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

    let mut config = Config::default();
    walk(&mut reader, root, &mut config)?;
    unread::note_all(&mut reader, root);
    Ok(reader.entries.finish(config))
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

fn walk(reader: &mut Reader, element: Node, config: &mut Config) -> Result<(), ConfigError> {
    reader.enter(element);
    match name(element) {
        "transportConnector" => return connector::read(reader, element),
        "policyEntry" if element.parent_element().map(name) == Some("defaultEntry") => {
            reader.refuse_second(element)?;
            config.topics.default = policy::read(reader, element)?;
            return Ok(());
        }
        "policyEntry" => return policy::read_entry(reader, element),
        "broker" | "destinationPolicy" | "policyMap" | "defaultEntry" => {
            reader.refuse_second(element)?;
        }
        _ => {}
    }
    for child in element.children() {
        if PARENTS.contains(&(name(child), name(element))) {
            walk(reader, child, config)?;
        }
    }
    if name(element) == "broker" && !reader.entries.has_listener() {
        let default = Config::SERVE_ADDRESS;
        let text = format!("no connector serves AMQP, so `serve` listens on {default} by default");
        reader.note(element, text);
    }
    Ok(())
}

/// Without its namespace prefix. Empty for text and comments.
fn name<'input>(node: Node<'_, 'input>) -> &'input str {
    node.tag_name().name()
}
