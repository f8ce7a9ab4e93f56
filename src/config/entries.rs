//! Gathers a file's listeners and destinations, with the checks that every format needs.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::source::Source;
use super::{Config, ConfigError, Loaded, Note, QueuePolicy, Template, TopicPolicy};
use crate::message::{Kind, Name, NameError, Pattern, TEMPORARY_PREFIX};

pub(super) const PREFETCH_MULTIPLES: RangeInclusive<f64> = 0.0..=1e6;
pub(super) const DELAY_MULTIPLIERS: RangeInclusive<f64> = 1.0..=1000.0;
/// Ten years of 365.25 days, which leaves a clock of 64-bit nanoseconds ample room.
pub(super) const TIME_MAX: Duration = Duration::from_hours(87_660);

/// A list in which a pattern may occur once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Map {
    Policies,
    /// ActiveMQ's redelivery plugin has patterns of its own.
    Redeliveries,
}

pub(super) struct Entries<'a> {
    source: &'a Source<'a>,
    listen: Vec<String>,
    topics: Vec<(Pattern, Arc<TopicPolicy>)>,
    queues: Vec<(Pattern, Arc<QueuePolicy>)>,
    declared: Vec<(Kind, Name)>,
    /// The line of each pattern, with a last `#` spelt `>`.
    pattern_lines: HashMap<(Map, Kind, String), usize>,
    notes: Vec<Note>,
}

impl<'a> Entries<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        Self {
            source,
            listen: Vec::new(),
            topics: Vec::new(),
            queues: Vec::new(),
            declared: Vec::new(),
            pattern_lines: HashMap::new(),
            notes: Vec::new(),
        }
    }

    pub fn note(&mut self, offset: usize, text: impl Into<String>) {
        self.notes.push(self.source.note(offset, text));
    }

    pub fn has_listener(&self) -> bool {
        !self.listen.is_empty()
    }

    pub fn add_listener(&mut self, offset: usize, address: &str) -> Result<(), ConfigError> {
        let parsed = Url::parse(&format!("amqp://{address}"))
            .ok()
            .filter(|url| url.path().is_empty() && !address.contains(['@', '?', '#']));
        let Some((host, port)) = parsed
            .as_ref()
            .and_then(|url| url.host_str().zip(url.port()))
        else {
            return Err(self.source.mistake(
                offset,
                format!(
                    "cannot listen on `{address}`; write HOST:PORT with a port up to 65535, \
                     such as 127.0.0.1:5672, 0.0.0.0:5672 or [::1]:5672"
                ),
            ));
        };
        let address = format!("{host}:{port}");
        // Port 0 asks for any free port, so two such listeners do not clash.
        if port != 0 && self.listen.contains(&address) {
            let text = format!("`{address}` is listed twice; remove one or change its port");
            return Err(self.source.mistake(offset, text));
        }
        self.listen.push(address);
        Ok(())
    }

    pub fn add_topic(
        &mut self,
        offset: usize,
        written: &str,
        policy: &Arc<TopicPolicy>,
    ) -> Result<Pattern, ConfigError> {
        let pattern = self.claim(Map::Policies, Kind::Topic, offset, written)?;
        self.topics.push((pattern.clone(), policy.clone()));
        Ok(pattern)
    }

    pub fn add_queue(
        &mut self,
        offset: usize,
        written: &str,
        policy: &Arc<QueuePolicy>,
    ) -> Result<Pattern, ConfigError> {
        let pattern = self.claim(Map::Policies, Kind::Queue, offset, written)?;
        self.queues.push((pattern.clone(), policy.clone()));
        Ok(pattern)
    }

    pub fn declare(&mut self, kind: Kind, offset: usize, name: Name) -> Result<(), ConfigError> {
        if name.is_temporary() {
            let text = format!(
                "`{name}` cannot be declared, since only clients create names that start \
                 `{TEMPORARY_PREFIX}`; rename it, or match them all with `{TEMPORARY_PREFIX}>`"
            );
            return Err(self.source.mistake(offset, text));
        }
        self.declared.push((kind, name));
        Ok(())
    }

    pub fn pattern(
        &self,
        kind: Kind,
        offset: usize,
        written: &str,
    ) -> Result<Pattern, ConfigError> {
        let written = written.trim();
        let (stated, name) = Kind::split(written);
        if let Some(other) = stated.filter(|&stated| stated != kind) {
            let text = format!(
                "`{written}` names a {other}, but this entry is for {kind}s; \
                 move it to a {other} entry, or remove `{other}://`"
            );
            return Err(self.source.mistake(offset, text));
        }
        Pattern::new(name).map_err(|cause| {
            let text = format!("`{name}` is not a {kind} name or pattern: {cause}");
            self.source.mistake(offset, text)
        })
    }

    /// Takes a pattern for one entry, and refuses it to any other.
    pub fn claim(
        &mut self,
        map: Map,
        kind: Kind,
        offset: usize,
        written: &str,
    ) -> Result<Pattern, ConfigError> {
        let pattern = self.pattern(kind, offset, written)?;
        let name = pattern.as_str();
        let words = name
            .split('.')
            .map(|word| if word == "#" { ">" } else { word });
        let spelling = words.collect::<Vec<_>>().join(".");
        if let Some(first) = self
            .pattern_lines
            .insert((map, kind, spelling), self.source.line(offset))
        {
            let text = format!(
                "`{name}` already has an entry, on line {first}; \
                 only one entry applies to a {kind}, so merge the two"
            );
            return Err(self.source.mistake(offset, text));
        }

        let is_literal = |word: &&str| word.len() > 1 && word.contains(['*', '>', '#']);
        if let Some(word) = name.split('.').find(is_literal) {
            let text = format!(
                "`{word}` matches only that very text; a wildcard is a whole word, as in `PRICES.>`"
            );
            self.note(offset, text);
        }
        Ok(pattern)
    }

    pub fn finish(self, mut config: Config) -> Loaded {
        if self.has_listener() {
            config.listen = self.listen;
        }
        config.topics.entries = self.topics;
        config.queues.entries = self.queues;
        let mut seen = HashSet::new();
        config.declared = self.declared;
        config.declared.retain(|one| seen.insert(one.clone()));
        // An entry that serves both queues and topics is read once for each.
        let mut seen = HashSet::new();
        let mut notes = self.notes;
        notes.retain(|note| seen.insert((note.line, note.text.clone())));
        Loaded { config, notes }
    }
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
}

pub(super) fn template(address: &str) -> Result<Template, AddressError> {
    let (_, name) = Kind::split(address);
    if name.replace(Template::PLACEHOLDER, "").contains(['{', '}']) || name.contains("${") {
        Err(AddressError::Placeholder)
    } else if name.contains("://") {
        Err(AddressError::Scheme)
    } else if name.starts_with(TEMPORARY_PREFIX) {
        Err(AddressError::Temporary)
    } else {
        Template::new(address).map_err(|cause| match cause {
            NameError::Wildcard | NameError::RestNotLast => AddressError::Wildcard,
            other => AddressError::Name(other),
        })
    }
}
