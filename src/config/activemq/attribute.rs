//! Reads the attributes that several of ActiveMQ's elements share the form of.

use std::time::Duration;

use super::destinations::named_by;
use crate::config::xml::Node;
use crate::config::{ValueOrigins, Verdict};
use crate::message::{Kind, TEMPORARY_PREFIX};

/// The destinations that an element is for.
pub(super) struct Target<'a> {
    pub kind: Kind,
    pub attribute: Node<'a>,
    pub patterns: Vec<String>,
}

pub(super) fn target(element: Node<'_>) -> Option<Target<'_>> {
    let mut found = Vec::new();
    for (kind, names) in named_by(element) {
        let Some(list) = names.text() else {
            element.dismiss(
                Verdict::Refused,
                format!("{element} is left out, as {names} has no value"),
            );
            return None;
        };
        found.push((kind, names, list));
    }
    for (kind, temporary) in [(Kind::Queue, "tempQueue"), (Kind::Topic, "tempTopic")] {
        if let Some(attribute) = element.attribute(temporary)
            && attribute.flag() == Some(true)
        {
            found.push((kind, attribute, format!("{TEMPORARY_PREFIX}>")));
        }
    }
    let text = match &found[..] {
        [(kind, attribute, list)] => {
            return Some(Target {
                kind: *kind,
                attribute: *attribute,
                patterns: list.split(',').map(str::to_owned).collect(),
            });
        }
        [(_, first, _), (_, second, _), ..] => {
            format!("{element} has both {first} and {second}; write an entry for each")
        }
        [] => match ["queue", "topic"]
            .into_iter()
            .find_map(|own| Some((own, element.slip_for(own)?)))
        {
            Some((meant, slip)) => {
                format!("{element} needs `{meant}`; write that instead of {slip}")
            }
            None => format!(
                "{element} names no destination; add queue=\"ORDERS.>\" or topic=\"PRICES.>\""
            ),
        },
    };
    element.dismiss(Verdict::Refused, text);
    None
}

pub(super) fn flag(element: Node, attribute: &str) -> Option<bool> {
    element.attribute(attribute)?.flag()
}

/// The attribute, as the origin of the setting that has this TOML key.
pub(super) fn setting<'a>(
    element: Node<'a>,
    attribute: &str,
    origins: &mut ValueOrigins,
    key: &'static str,
) -> Option<Node<'a>> {
    Some(element.attribute(attribute)?.sets(origins, key))
}

/// For a time that is off unless it is positive.
pub(super) fn millis_if_on(attribute: Node) -> Option<Duration> {
    attribute.millis().filter(|time| !time.is_zero())
}

/// Notes that each of `attributes` that the element has can have no effect.
pub(super) fn note_idle(element: Node, attributes: &[&str], cause: &str) {
    for attribute in attributes.iter().filter_map(|own| element.attribute(own)) {
        attribute.note(
            Verdict::Adjusted,
            format!("{attribute} has no effect {cause}"),
        );
    }
}

/// ActiveMQ wraps a value in a property of the same name. Published examples leave one out.
pub(super) fn value_of<'a>(parent: Node<'a>, name: &str) -> Option<Node<'a>> {
    let property = parent.child(name)?;
    property.child(name).or_else(|| {
        let text = format!("{property} is applied, but ActiveMQ wants a second <{name}> inside it");
        property.note(Verdict::Adjusted, text);
        Some(property)
    })
}
