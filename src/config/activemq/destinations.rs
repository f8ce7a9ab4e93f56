//! Reads the queues and topics that `destinations` declares.

use roxmltree::Node;

use super::document::{Reader, attribute_offset};
use crate::config::ConfigError;
use crate::message::Kind;

pub(super) fn read(reader: &mut Reader, element: Node, kind: Kind) -> Result<(), ConfigError> {
    let Some(list) = reader.value(element, "physicalName")? else {
        return Err(reader.missing(element, "physicalName", "ORDERS"));
    };
    let offset = attribute_offset(element, "physicalName");
    for written in list.split(',') {
        let pattern = reader.entries.pattern(kind, offset, written)?;
        match pattern.exact() {
            Some(name) => reader.entries.declare(kind, offset, name)?,
            None => {
                let text = format!("`{pattern}` has a wildcard, so it declares no {kind}");
                reader.entries.note(offset, text);
            }
        }
    }
    Ok(())
}
