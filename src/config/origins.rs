//! The file and line behind each value of a `Config`.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Note, Policies, Verdict, without_controls};
use crate::message::{Kind, Name};

/// A value that has no origin is a default, either the dialect's or freshmq's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origins {
    /// The broker-wide settings and the limits.
    pub broker: ValueOrigins,
    /// These two have the same patterns as the config's, so the same `lookup` finds an entry's.
    pub queues: Policies<EntryOrigins>,
    pub topics: Policies<EntryOrigins>,
    pub declared: HashMap<(Kind, Name), Origin>,
    /// One for each of `Config::forwards`. `None` is a default of the dialect.
    pub forwards: Vec<Option<Origin>>,
    /// The same for `Config::virtual_topics`.
    pub virtual_topics: Vec<Option<Origin>>,
    /// The same for the grants.
    pub grants: Vec<Option<Origin>>,
    /// By name.
    pub links: HashMap<String, EntryOrigins>,
    /// By address.
    pub listeners: HashMap<String, EntryOrigins>,
}

impl Origins {
    pub fn policies(&self, kind: Kind) -> &Policies<EntryOrigins> {
        match kind {
            Kind::Queue => &self.queues,
            Kind::Topic => &self.topics,
        }
    }
}

/// By the setting's TOML key, such as `attempts-max`.
pub type ValueOrigins = BTreeMap<&'static str, Origin>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntryOrigins {
    /// The entry as written, or each of those that it was merged from. None for a built-in default.
    pub places: Vec<Origin>,
    pub values: ValueOrigins,
}

impl EntryOrigins {
    pub fn at(place: Origin) -> Self {
        Self {
            places: vec![place],
            values: ValueOrigins::new(),
        }
    }

    /// Where a key is written, or else the entry, which must not be a built-in default.
    pub(super) fn of(&self, key: &str) -> &Origin {
        self.values.get(key).unwrap_or_else(|| &self.places[0])
    }

    /// Adds the parts of an entry that overrides this one.
    pub fn overlay(&mut self, other: &Self) {
        self.places.extend_from_slice(&other.places);
        self.values.extend(other.values.clone());
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<Path>,
    /// Counts from 1.
    pub line: usize,
    /// Of the key, element or attribute, as written.
    pub name: String,
}

impl Origin {
    /// A whole line.
    pub(super) fn line_of(file: &Path, line: usize) -> Self {
        Self {
            file: file.into(),
            line,
            name: String::new(),
        }
    }

    pub fn note(&self, verdict: Verdict, text: impl AsRef<str>) -> Note {
        Note {
            file: self.file.to_path_buf(),
            line: self.line,
            text: without_controls(text.as_ref()).into(),
            verdict,
        }
    }

    /// `line 7`, and the file too if a note at `reader` would be about another.
    pub fn seen_from(&self, reader: &Self) -> String {
        if self.file == reader.file {
            format!("line {}", self.line)
        } else {
            format!("line {} of {}", self.line, self.file.display())
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.to_string_lossy();
        write!(f, "{}:{}", without_controls(&file), self.line)
    }
}
