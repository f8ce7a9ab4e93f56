//! Reads the elements that name a queue or a topic, and declares those in `destinations`.

use crate::config::Verdict;
use crate::config::entries::Entries;
use crate::config::xml::Node;
use crate::message::Kind;

pub(super) fn declare(destinations: Node, entries: &mut Entries) {
    for (kind, names) in destinations.children().filter_map(name_of) {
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

/// Takes a `<queue>` or a `<topic>`, and returns the attribute that names it.
pub(super) fn name_of(element: Node<'_>) -> Option<(Kind, Node<'_>)> {
    let kind = kind_of(element)?;
    let label = element.take().attribute("name");
    let names = element.attribute("physicalName").or(label);
    Some((
        kind,
        names.or_else(|| element.required("physicalName", "ORDERS"))?,
    ))
}

/// The attributes `queue` and `topic`, and those that name a child `<destination>`.
pub(super) fn named_by(element: Node<'_>) -> Vec<(Kind, Node<'_>)> {
    let attributes = element
        .attributes()
        .filter_map(|own| Some((kind_of(own)?, own.take())));
    let children = element
        .children_named("destination")
        .flat_map(Node::children);
    attributes.chain(children.filter_map(name_of)).collect()
}

fn kind_of(node: Node) -> Option<Kind> {
    match node.name() {
        "queue" => Some(Kind::Queue),
        "topic" => Some(Kind::Topic),
        _ => None,
    }
}
