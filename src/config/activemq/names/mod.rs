//! ActiveMQ's elements and attributes, and what becomes of each. A test holds
//! `docs/activemq-xml.md` to these tables.

mod broker;
mod entry;
mod network;
mod plugins;
mod routing;

use crate::config::Verdict;

/// The names that one or more elements may have inside them.
pub struct Section {
    /// The elements, with spaces between. Empty is any.
    pub inside: &'static str,
    pub rows: &'static [Row],
}

pub struct Row {
    /// With spaces between. An element is in angle brackets.
    pub names: &'static str,
    /// For `Applied`, a reader takes the name. Any other is the verdict if none does.
    pub verdict: Verdict,
    pub text: &'static str,
    /// A value that asks for what freshmq does anyway.
    pub harmless: Option<&'static str>,
}

/// A spelling that is applied as another.
pub struct Alias {
    pub inside: &'static str,
    pub written: &'static str,
    pub real: &'static str,
}

pub const ALIASES: &[Alias] = &[
    alias(
        "policyEntry",
        "expiredMessagesPeriod",
        "expireMessagesPeriod",
    ),
    alias(
        "policyEntry",
        "inactiveTimoutBeforeGC",
        "inactiveTimeoutBeforeGC",
    ),
    alias(
        "policyEntry redeliveryPolicy",
        "useExponentialBackoff",
        "useExponentialBackOff",
    ),
    alias(
        "sharedDeadLetterStrategy individualDeadLetterStrategy",
        "processNotPersistent",
        "processNonPersistent",
    ),
    alias(
        "deadLetterStrategy policyEntry",
        "discardingDeadLetterStrategy",
        "discarding",
    ),
];

pub fn sections() -> impl Iterator<Item = &'static Section> {
    [
        broker::SECTIONS,
        network::SECTIONS,
        entry::SECTIONS,
        routing::SECTIONS,
        plugins::SECTIONS,
    ]
    .into_iter()
    .flatten()
}

pub fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|own| own == name)
}

/// Each name that `parent` may have as an attribute, or else as a child, with its row.
pub fn inside(
    parent: &str,
    attributes: bool,
) -> impl Iterator<Item = (&'static str, &'static Row)> {
    sections()
        .filter(move |section| section.inside.is_empty() || lists(section.inside, parent))
        .flat_map(move |section| section.names(attributes))
}

/// An element in which an attribute, or else a child, of this name belongs.
pub fn home(name: &str, is_attribute: bool) -> Option<&'static str> {
    let has_it = |section: &&Section| section.names(is_attribute).any(|(own, _)| own == name);
    sections().find(has_it)?.inside.split(' ').next()
}

impl Section {
    fn names(&self, attributes: bool) -> impl Iterator<Item = (&'static str, &'static Row)> {
        self.rows.iter().flat_map(move |row| {
            let names = row.names.split(' ');
            let names = names.filter(move |name| name.starts_with('<') != attributes);
            names.map(move |name| (name.trim_matches(['<', '>']), row))
        })
    }
}

impl Row {
    const fn unless(self, value: &'static str) -> Self {
        Self {
            harmless: Some(value),
            ..self
        }
    }
}

const fn alias(inside: &'static str, written: &'static str, real: &'static str) -> Alias {
    Alias {
        inside,
        written,
        real,
    }
}

const fn row(verdict: Verdict, names: &'static str, text: &'static str) -> Row {
    Row {
        names,
        verdict,
        text,
        harmless: None,
    }
}

const fn applied(names: &'static str, text: &'static str) -> Row {
    row(Verdict::Applied, names, text)
}

const fn adjusted(names: &'static str, text: &'static str) -> Row {
    row(Verdict::Adjusted, names, text)
}

const fn not_needed(names: &'static str, text: &'static str) -> Row {
    row(Verdict::NotNeeded, names, text)
}

const fn unsupported(names: &'static str, text: &'static str) -> Row {
    row(Verdict::Unsupported, names, text)
}

const fn security(names: &'static str, text: &'static str) -> Row {
    row(Verdict::Security, names, text)
}

const JAVA_CODE: &str = "Java code is not run, so what it does is not done";
const WIRING: &str = "it wires up ActiveMQ's own objects";
