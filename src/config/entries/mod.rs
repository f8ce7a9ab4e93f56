//! Gathers a file's listeners and destinations, with the checks that every format needs.

mod access;
mod locks;
mod network;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "cli")]
pub use self::network::listen_address;
pub(super) use self::network::{peer_address, web_origin, web_origins};
use super::{
    Config, ConfigError, EntryOrigins, Format, Forward, Loaded, Note, Origin, Origins, QueuePolicy,
    Template, TopicPolicy, Verdict, VirtualTopic,
};
use crate::message::{Kind, LINK_PREFIX, Name, NameError, Pattern, TEMPORARY_PREFIX};

/// Small enough that a sum of counts fits 32 bits, and a count times a message's size fits 64.
pub(super) const COUNT_MAX: usize = 1_000_000_000;
pub(super) const PREFETCH_MULTIPLES: RangeInclusive<f64> = 0.0..=1e6;
pub(super) const DELAY_MULTIPLIERS: RangeInclusive<f64> = 1.0..=1000.0;
/// Ten years of 365.25 days, which leaves a clock of 64-bit nanoseconds ample room.
pub(super) const TIME_MAX: Duration = Duration::from_hours(87_660);
pub(super) const LOCK_LIMITS_MS: RangeInclusive<u64> = 1..=TIME_MAX.as_millis() as u64;

/// A list in which a pattern may occur once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Map {
    Policies,
    /// ActiveMQ's redelivery plugin has patterns of its own.
    Redeliveries,
}

/// What fails a check is left out, with a note that refuses the file.
#[derive(Default)]
pub(super) struct Entries {
    pub config: Config,
    pub origins: Origins,
    pub notes: Vec<Note>,
    /// Where each pattern is written, with a last `#` spelt `>`.
    claims: HashMap<(Map, Kind, String), Origin>,
}

impl Entries {
    pub fn note(&mut self, at: &Origin, verdict: Verdict, text: impl AsRef<str>) {
        self.notes.push(at.note(verdict, text));
    }

    /// What another file has given, or else notes that refuse it. `at` is what names that file.
    pub fn accept<T>(&mut self, at: &Origin, read: Result<T, ConfigError>) -> Option<T> {
        let refuse = |error| match error {
            ConfigError::Mistake(note) => self.notes.push(note),
            ConfigError::Refused(notes) => self.notes.extend(notes),
            other => self.note(at, Verdict::Refused, other.to_string()),
        };
        read.map_err(refuse).ok()
    }

    fn refuse<T>(&mut self, at: &Origin, text: String) -> Option<T> {
        self.note(at, Verdict::Refused, text);
        None
    }

    /// `at` is where the pattern is written.
    pub fn add_topic(
        &mut self,
        at: &Origin,
        written: &str,
        policy: &Arc<TopicPolicy>,
        origins: &Arc<EntryOrigins>,
    ) -> Option<Pattern> {
        let pattern = self.claim(Map::Policies, Kind::Topic, at, written)?;
        (self.config.topics.entries).push((pattern.clone(), policy.clone()));
        (self.origins.topics.entries).push((pattern.clone(), origins.clone()));
        Some(pattern)
    }

    pub fn add_queue(
        &mut self,
        at: &Origin,
        written: &str,
        policy: &Arc<QueuePolicy>,
        origins: &Arc<EntryOrigins>,
    ) -> Option<Pattern> {
        let pattern = self.claim(Map::Policies, Kind::Queue, at, written)?;
        (self.config.queues.entries).push((pattern.clone(), policy.clone()));
        (self.origins.queues.entries).push((pattern.clone(), origins.clone()));
        Some(pattern)
    }

    pub fn add_forward(&mut self, at: Option<Origin>, forward: Forward) {
        self.config.forwards.push(forward);
        self.origins.forwards.push(at);
    }

    pub fn add_virtual_topic(&mut self, at: Option<Origin>, topic: VirtualTopic) {
        self.config.virtual_topics.push(topic);
        self.origins.virtual_topics.push(at);
    }

    pub fn declare(&mut self, kind: Kind, at: &Origin, name: Name) {
        if name.is_temporary() {
            let text = format!(
                "`{name}` cannot be declared, since only clients create names that start \
                 `{TEMPORARY_PREFIX}`; rename it, or match them all with `{TEMPORARY_PREFIX}>`"
            );
            return self.note(at, Verdict::Refused, text);
        }
        if name.as_str().starts_with(LINK_PREFIX) {
            let text = format!("`{name}` cannot be declared: {}", AddressError::Reserved);
            return self.note(at, Verdict::Refused, text);
        }
        let origin = self.origins.declared.entry((kind, name.clone()));
        origin.or_insert(at.clone());
        self.config.declared.push((kind, name));
    }

    pub fn pattern(&mut self, kind: Kind, at: &Origin, written: &str) -> Option<Pattern> {
        let written = written.trim();
        let (stated, name) = Kind::split(written);
        if let Some(other) = stated.filter(|&stated| stated != kind) {
            let text = format!(
                "`{written}` names a {other}, but this entry is for {kind}s; \
                 move it to a {other} entry, or remove `{other}://`"
            );
            return self.refuse(at, text);
        }
        match Pattern::new(name) {
            Ok(pattern) => Some(pattern),
            Err(cause) => {
                let text = format!("`{name}` is not a {kind} name or pattern: {cause}");
                self.refuse(at, text)
            }
        }
    }

    /// Takes a pattern for one entry, and refuses it to any later one.
    pub fn claim(&mut self, map: Map, kind: Kind, at: &Origin, written: &str) -> Option<Pattern> {
        let pattern = self.pattern(kind, at, written)?;
        let name = pattern.as_str();
        let key = (map, kind, spelling(&pattern));
        if let Some(first) = self.claims.get(&key) {
            let text = format!(
                "`{name}` already has an entry, on {}; \
                 only one entry applies to a {kind}, so merge the two",
                first.seen_from(at)
            );
            return self.refuse(at, text);
        }
        self.claims.insert(key, at.clone());

        let is_literal = |word: &&str| word.len() > 1 && word.contains(['*', '>', '#']);
        if let Some(word) = name.split('.').find(is_literal) {
            let text = format!(
                "`{word}` matches only that very text; a wildcard is a whole word, as in `PRICES.>`"
            );
            self.note(at, Verdict::Adjusted, text);
        }
        Some(pattern)
    }

    pub fn finish(mut self, format: Format) -> Loaded {
        self.check_locks(format);
        self.note_entities(format);
        let mut seen = HashSet::new();
        self.config.declared.retain(|one| seen.insert(one.clone()));
        Loaded {
            config: self.config,
            notes: self.notes,
            origins: self.origins,
            format,
        }
    }
}

/// The same for patterns that differ only in a last `#` or `>`.
pub(super) fn spelling(pattern: &Pattern) -> String {
    let words = pattern.as_str().split('.');
    let words = words.map(|word| if word == "#" { ">" } else { word });
    words.collect::<Vec<_>>().join(".")
}

/// Why a text is no address for dead or expired messages.
#[derive(Debug, thiserror::Error)]
pub(super) enum AddressError {
    #[error("{0}")]
    Name(NameError),
    #[error("messages cannot be sent to a wildcard; `{{name}}` stands for where they come from")]
    Wildcard,
    #[error("the only placeholder is `{{name}}`")]
    Placeholder,
    #[error("the only prefixes are `queue://` and `topic://`")]
    Scheme,
    #[error("only clients create names that start `{TEMPORARY_PREFIX}`, so choose another")]
    Temporary,
    #[error("names that start `{LINK_PREFIX}` are the broker's own, so choose another")]
    Reserved,
}

pub(super) fn template(address: &str) -> Result<Template, AddressError> {
    let (_, name) = Kind::split(address);
    if name.replace(Template::PLACEHOLDER, "").contains(['{', '}']) || name.contains("${") {
        Err(AddressError::Placeholder)
    } else if name.contains("://") {
        Err(AddressError::Scheme)
    } else if name.starts_with(TEMPORARY_PREFIX) {
        Err(AddressError::Temporary)
    } else if name.starts_with(LINK_PREFIX) {
        Err(AddressError::Reserved)
    } else {
        Template::new(address).map_err(|cause| match cause {
            NameError::Wildcard | NameError::RestNotLast => AddressError::Wildcard,
            other => AddressError::Name(other),
        })
    }
}
