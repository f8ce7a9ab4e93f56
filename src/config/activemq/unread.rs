//! Reports every part of the file that no reader took, so that nothing is ignored silently.

use roxmltree::Node;

use super::document::Reader;
use super::{PARENTS, name};
use crate::config::spelling::nearest;

/// Its attributes say how to validate the file, and are not settings.
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub(super) fn note_all(reader: &mut Reader, element: Node) {
    if reader.has_dismissed(element) {
        return;
    }
    if !reader.has_entered(element) {
        return reader.note(element, element_text(element));
    }
    note_attributes(reader, element);
    for child in element.children() {
        if child.is_element() {
            note_all(reader, child);
        } else if child.is_text() && child.text().is_some_and(|text| !text.trim().is_empty()) {
            let text = format!("the text inside <{}> has no effect", name(element));
            reader.note(element, text);
        }
    }
}

fn element_text(element: Node) -> String {
    let own = name(element);
    let home = PARENTS
        .iter()
        .find(|(known, _)| *known == own)
        .map(|&(_, home)| home);
    let advice = match home {
        Some(home) if element.parent_element().map(name) == Some(home) => {
            // Only a queue's entry leaves a wrapper unread that has something in it.
            let advice = element
                .first_element_child()
                .map_or("it is empty", |_| "it is not read for queues");
            advice.to_owned()
        }
        Some(home) => format!("it belongs in <{home}>"),
        None => match nearest(own, PARENTS.iter().map(|&(known, _)| known)) {
            Some(meant) => format!("did you mean <{meant}>?"),
            None => match consequence(own) {
                Some(consequence) => consequence.to_owned(),
                None => return format!("<{own}> has no effect"),
            },
        },
    };
    format!("<{own}> has no effect; {advice}")
}

/// What an operator loses, for the elements whose absence changes what clients see.
fn consequence(element: &str) -> Option<&'static str> {
    Some(match element {
        "import" => "the file it names is not read",
        "persistenceAdapter" => "messages are held in memory only",
        "systemUsage" => "memory is bounded per queue and per subscriber",
        "networkConnectors" => "no messages pass to or from other brokers",
        "destinationInterceptors" => "a message reaches only the destination it is sent to",
        "subscriptionRecoveryPolicy" => "a subscriber gets nothing sent before it subscribed",
        "abortSlowConsumerStrategy" | "abortSlowAckConsumerStrategy" => {
            "a slow subscriber stays connected"
        }
        _ => return None,
    })
}

fn note_attributes(reader: &mut Reader, element: Node) {
    let asked = reader.asked(element).to_vec();
    let own = name(element);
    let mut unread = Vec::new();
    for attribute in element.attributes() {
        let written = attribute.name();
        let is_read = attribute.namespace().is_none() && asked.contains(&written);
        if is_read || attribute.namespace() == Some(SCHEMA_INSTANCE) {
            continue;
        }
        match nearest(written, asked.iter().copied()) {
            Some(meant) => reader.entries.note(
                attribute.range().start,
                format!("`{written}` on <{own}> has no effect; did you mean `{meant}`?"),
            ),
            None => unread.push(written),
        }
    }
    if !unread.is_empty() {
        let verb = if unread.len() == 1 { "has" } else { "have" };
        let text = format!("`{}` on <{own}> {verb} no effect", unread.join("`, `"));
        reader.note(element, text);
    }
}
