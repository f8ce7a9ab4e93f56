//! Reads the queues and topics that `destinations` declares.

use crate::config::Verdict;
use crate::config::entries::Entries;
use crate::config::xml::Node;
use crate::message::Kind;

pub(super) fn read(destinations: Node, entries: &mut Entries) {
    for kind in [Kind::Queue, Kind::Topic] {
        for element in destinations.children_named(&kind.to_string()) {
            let Some(names) = element.required("physicalName", "ORDERS") else {
                continue;
            };
            for written in names.text().iter().flat_map(|list| list.split(',')) {
                let Some(pattern) = entries.pattern(kind, names.origin(), written) else {
                    continue;
                };
                match pattern.exact() {
                    Some(name) => entries.declare(kind, names.origin(), name),
                    None => {
                        let text = format!("`{pattern}` has a wildcard, so it declares no {kind}");
                        names.note(Verdict::Adjusted, text);
                    }
                }
            }
        }
    }
}
