//! Reads the `address-setting`s, and merges those that match an address.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::settings::{Change, Settings, change};
use super::syntax::{Match, Rank, Syntax};
use super::vocabulary::ALIASES;
use crate::config::xml::Node;
use crate::config::{Origin, Verdict};
use crate::message::{Kind, Pattern};

#[derive(Default)]
pub struct Layers<'a> {
    /// In the file's order.
    all: Vec<Layer<'a>>,
    /// Indices into `all`, so that thousands of exact matches cost a look-up nothing.
    exact: HashMap<Pattern, Vec<usize>>,
    wild: Vec<usize>,
}

struct Layer<'a> {
    entry: Node<'a>,
    matching: Match,
    changes: Vec<Change<'a>>,
}

impl<'a> Layers<'a> {
    pub fn read(entries: impl IntoIterator<Item = Node<'a>>, syntax: &Syntax) -> Self {
        let mut layers = Self::default();
        let mut firsts = HashMap::new();
        for entry in entries {
            let Some(node) = match_of(entry) else {
                continue;
            };
            let Some(matching) = syntax.matching(node) else {
                let text = format!("{entry} has no effect, since its match cannot be used");
                entry.dismiss(Verdict::Unsupported, text);
                continue;
            };
            match firsts.entry(node.text()) {
                Entry::Occupied(first) => dismiss_repeat(entry, *first.get()),
                Entry::Vacant(first) => {
                    first.insert(entry);
                    layers.add(Layer {
                        entry,
                        matching,
                        changes: changes(entry, syntax),
                    });
                }
            }
        }
        layers
    }

    fn add(&mut self, layer: Layer<'a>) {
        let indices = match layer.matching.rank {
            Rank::Exact => (self.exact.entry(layer.matching.pattern.clone())).or_default(),
            _ => &mut self.wild,
        };
        indices.push(self.all.len());
        self.all.push(layer);
    }

    pub fn patterns(&self, kind: Kind) -> impl Iterator<Item = &Pattern> {
        let layers = self.all.iter().filter(move |layer| layer.is_for(kind));
        layers.map(|layer| &layer.matching.pattern)
    }

    /// The settings of the addresses that `pattern` stands for, and the entries that gave them.
    pub fn merge(&self, kind: Kind, pattern: &Pattern) -> (Settings<'a>, Vec<Origin>) {
        let candidates = self
            .exact
            .get(pattern)
            .into_iter()
            .flatten()
            .chain(&self.wild);
        let mut layers: Vec<_> = (candidates.map(|&index| &self.all[index]))
            .filter(|layer| layer.is_for(kind) && layer.matching.pattern.covers(pattern))
            .collect();
        layers.sort_by_key(|layer| &layer.matching.rank);
        let mut settings = Settings::default();
        for change in layers.iter().rev().flat_map(|layer| &layer.changes) {
            change(&mut settings);
        }
        let places = layers
            .iter()
            .rev()
            .map(|layer| layer.entry.origin().clone());
        (settings, places.collect())
    }
}

impl Layer<'_> {
    fn is_for(&self, kind: Kind) -> bool {
        self.matching.kind.is_none_or(|own| own == kind)
    }
}

/// WildFly names an entry by its match, and has attributes for elements.
pub fn is_wildfly(entry: Node) -> bool {
    entry.attributes().any(|own| own.name() == "name")
}

fn real_name<'a>(part: Node<'a>) -> &'a str {
    let alias = ALIASES.iter().find(|(alias, _)| *alias == part.name());
    alias.map_or(part.name(), |(_, real)| real)
}

fn value(part: Node) -> Option<String> {
    part.try_resolve(part.raw()).ok()
}

fn match_of(entry: Node) -> Option<Node> {
    let written = Node::only(entry.attributes().filter(|&own| real_name(own) == "match"));
    let node = written.or_else(|| entry.required("match", "orders.#"))?;
    if node.name() != "match" {
        let text = format!("{node} is WildFly's spelling, and is taken as `match`");
        node.note(Verdict::Adjusted, text);
    }
    Some(node)
}

fn changes<'a>(entry: Node<'a>, syntax: &Syntax) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    let mut firsts = HashMap::new();
    for part in entry.parts() {
        let name = real_name(part);
        if let Some(&first) = firsts.get(name) {
            if value(first) == value(part) {
                part.dismiss(Verdict::NotNeeded, format!("{part} repeats {first}"));
            } else {
                Node::only([first, part]);
            }
        } else if let Some(change) = change(name, part, syntax) {
            firsts.insert(name, part);
            changes.push(change);
            let remark = if name == "producer-window-size" {
                "is a client's option in Artemis, and is applied to the address".to_owned()
            } else if name != part.name() {
                format!("is taken as <{name}>")
            } else if part.is_attribute() {
                format!("is WildFly's form, and is taken as <{name}>")
            } else {
                continue;
            };
            part.note(Verdict::Adjusted, format!("{part} {remark}"));
        } else if name == "message-expiry-scan-period" {
            let text = format!(
                "{part} belongs in <core>; whatever it says, a timer removes each message as it expires"
            );
            part.dismiss(Verdict::Adjusted, text);
        }
    }
    changes
}

/// Artemis keeps the first of two entries that have the same match, and drops the other whole.
fn dismiss_repeat(entry: Node, first: Node) {
    let place = first.origin().seen_from(entry.origin());
    let contradicts = |part: &Node| {
        (first.parts()).any(|own| real_name(own) == real_name(*part) && value(own) != value(*part))
    };
    match entry.parts().find(contradicts) {
        Some(part) => {
            let text = format!(
                "the entry on {place} has the same match and another {part}; merge the two"
            );
            entry.dismiss(Verdict::Refused, text);
        }
        None => {
            let text = format!(
                "{entry} has no effect, as in Artemis: the one on {place} has the same match; \
                 merge the two"
            );
            entry.dismiss(Verdict::Unsupported, text);
        }
    }
}
