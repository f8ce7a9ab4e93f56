//! Destinations' names, and the wildcard patterns that match them.
//!
//! A name is words joined by dots. In a pattern, the word `*` stands for one word, and a last
//! word `>` or `#` for zero or more. Inside a longer word these characters are ordinary text.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::entity;

/// The longest name or pattern, but for the suffix that names an entity's dead letters.
pub const NAME_BYTES_MAX: usize = 1024;

/// Starts the name of every temporary destination.
pub const TEMPORARY_PREFIX: &str = "$temp.";

/// Names that start so are the broker's own, for what its links need.
pub const LINK_PREFIX: &str = "$link.";

/// Queues and topics have separate names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Queue,
    Topic,
}

impl Kind {
    /// Takes `queue://` or `topic://` off an address.
    pub fn split(address: &str) -> (Option<Self>, &str) {
        match address.split_once("://") {
            Some(("queue", name)) => (Some(Self::Queue), name),
            Some(("topic", name)) => (Some(Self::Topic), name),
            _ => (None, address),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
        })
    }
}

/// Why a text is not a name or pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("the name is empty")]
    Empty,
    #[error("the name is longer than {NAME_BYTES_MAX} bytes")]
    TooLong,
    #[error("`>` and `#` can only be the last word of a pattern; `*` stands for one word")]
    RestNotLast,
    #[error("only a subscription to topics can have the wildcard `*`, `>` or `#`")]
    Wildcard,
}

/// The name of one queue or topic. A short one is inline, so a delivery can carry it without a count of
/// references that would move between cores.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Pattern);

impl Name {
    /// Stands for a name that a damaged store has lost.
    pub const SALVAGED: Self = Self(Pattern(SmolStr::new_static("salvaged")));

    pub fn new(text: &str) -> Result<Self, NameError> {
        Pattern::new(text)?.exact().ok_or(NameError::Wildcard)
    }

    pub fn is_temporary(&self) -> bool {
        self.as_str().starts_with(TEMPORARY_PREFIX)
    }
}

/// A name is the pattern that matches it alone.
impl Deref for Name {
    type Target = Pattern;

    fn deref(&self) -> &Pattern {
        &self.0
    }
}

/// A name that may have wildcards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(SmolStr);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, NameError> {
        if text.is_empty() {
            Err(NameError::Empty)
        } else if entity::without_dead_letters(text).len() > NAME_BYTES_MAX {
            Err(NameError::TooLong)
        } else if text.rsplit('.').skip(1).any(is_rest) {
            Err(NameError::RestNotLast)
        } else {
            Ok(Self(entity::spell(text)))
        }
    }

    /// As a config names all temporary destinations.
    pub fn temporaries() -> Self {
        Self(format!("{TEMPORARY_PREFIX}>").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The one destination this names, if it has no wildcard.
    pub fn exact(&self) -> Option<Name> {
        let wild = self.0.split('.').any(|word| word == "*" || is_rest(word));
        (!wild).then(|| Name(self.clone()))
    }

    /// A temporary topic is private, so no wildcard matches it.
    pub fn matches(&self, topic: &Name) -> bool {
        self == &topic.0 || (self.covers(topic) && !topic.is_temporary())
    }

    /// Whether some name is matched by both.
    pub fn overlaps(&self, other: &Pattern) -> bool {
        let (mut own, mut other) = (self.0.split('.'), other.0.split('.'));
        loop {
            match (own.next(), other.next()) {
                (Some(word), _) | (_, Some(word)) if is_rest(word) => return true,
                (Some(one), Some(other)) if one == other || one == "*" || other == "*" => {}
                (one, other) => return one.is_none() && other.is_none(),
            }
        }
    }

    /// Whether every name that `other` matches is matched by this pattern too.
    pub fn covers(&self, other: &Pattern) -> bool {
        covers(&self.0, &other.0)
    }
}

impl TryFrom<String> for Pattern {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        Self::new(&text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.into()
    }
}

fn is_rest(word: &str) -> bool {
    word == ">" || word == "#"
}

fn covers(wide: &str, narrow: &str) -> bool {
    let mut narrow = narrow.split('.');
    for word in wide.split('.') {
        if is_rest(word) {
            return true;
        }
        match narrow.next() {
            Some(other) if !is_rest(other) && (word == "*" || word == other) => {}
            _ => return false,
        }
    }
    narrow.next().is_none()
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, topic: &str) -> bool {
        Pattern::new(pattern)
            .unwrap()
            .matches(&Name::new(topic).unwrap())
    }

    #[test]
    fn a_star_is_exactly_one_word() {
        assert!(matches("A.*.C", "A.B.C"));
        assert!(!matches("A.*", "A"));
        assert!(!matches("A.*", "A.B.C"));
        assert!(!matches("A.B*", "A.BC"));
    }

    #[test]
    fn a_last_angle_or_hash_is_zero_or_more_words() {
        for pattern in ["A.>", "A.#"] {
            assert!(matches(pattern, "A"));
            assert!(matches(pattern, "A.B.C"));
            assert!(!matches(pattern, "AB"));
        }
    }

    #[test]
    fn a_pattern_covers_only_narrower_ones() {
        let covers = |a, b| Pattern::new(a).unwrap().covers(&Pattern::new(b).unwrap());
        assert!(covers("A.>", "A.B.#"));
        assert!(covers("A.>", "A.*"));
        assert!(!covers("A.*", "A.>"));
        assert!(!covers("A.B", "A.*"));
    }

    #[test]
    fn bad_names_are_refused_with_their_cause() {
        assert_eq!(Pattern::new(""), Err(NameError::Empty));
        assert_eq!(Pattern::new("A.>.B"), Err(NameError::RestNotLast));
        assert_eq!(Pattern::new(&"x".repeat(1025)), Err(NameError::TooLong));
        assert_eq!(Name::new("A.*"), Err(NameError::Wildcard));
    }
}
