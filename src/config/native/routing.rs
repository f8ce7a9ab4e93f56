//! Reads a `[[forward]]` or a `[[virtual-topic]]`.

use super::Table;
use super::keys::{FORWARD, VIRTUAL_TOPIC};
use crate::config::{ConfigError, Forward, VirtualTopic};
use crate::message::Pattern;

fn pattern(text: &str) -> Pattern {
    Pattern::new(text).expect("it is a pattern")
}

pub(super) fn read_forward(table: Table) -> Result<Forward, ConfigError> {
    let mut forward = Forward {
        kind: None,
        from: pattern(">"),
        selector: None,
        to: Vec::new(),
        is_exclusive: false,
    };
    table.apply(&FORWARD, &mut forward)?;
    let lack = if table.get("from").is_none() {
        "has no source; add `from = \"ORDERS\"`"
    } else if forward.to.is_empty() && !forward.is_exclusive {
        "has no target; add `to = \"AUDIT\"`, or `exclusive = true` to discard what it takes"
    } else {
        return Ok(forward);
    };
    Err(table
        .source
        .mistake(table.offset, format!("this forward {lack}")))
}

pub(super) fn read_virtual_topic(table: Table) -> Result<VirtualTopic, ConfigError> {
    let mut rule = VirtualTopic {
        topics: pattern("VirtualTopic.>"),
        prefix: pattern("Consumer.*"),
        suffix: None,
        is_selector_aware: false,
    };
    table.apply(&VIRTUAL_TOPIC, &mut rule)?;
    Ok(rule)
}
