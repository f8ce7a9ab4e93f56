//! Rules that take a message to destinations other than the one that it was sent to.

use std::sync::Arc;

use super::Template;
use crate::message::{Kind, Name, Pattern};
use crate::selector::Selector;

/// A divert, one part of a composite destination, or a mirror.
///
/// If any exclusive rule takes a message, it goes where all such rules say and nowhere else.
/// Otherwise it enters its own destination, and every rule that takes it sends a copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Forward {
    /// `None` is both.
    pub kind: Option<Kind>,
    pub from: Pattern,
    pub selector: Option<Arc<Selector>>,
    /// An exclusive rule without any discards what it takes.
    pub to: Vec<ForwardTarget>,
    pub is_exclusive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForwardTarget {
    pub address: Template,
    /// If not, it is the queue of that name, or else an existing topic, or else a new queue.
    pub is_kind_stated: bool,
}

/// Topics that feed every queue whose name is a prefix followed by the topic's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualTopic {
    pub topics: Pattern,
    /// Whole words, without the dot after them, such as `Consumer.*`. It has no `>` or `#`.
    pub prefix: Pattern,
    /// The same for words after the topic's name.
    pub suffix: Option<Pattern>,
    /// Whether a queue gets only what one of its present consumers selects.
    pub is_selector_aware: bool,
}

impl VirtualTopic {
    /// The topic that feeds a queue of this name.
    pub fn topic_of(&self, queue: &Name) -> Option<Name> {
        let fits = |wanted: &str, word: &str| wanted == "*" || wanted == word;
        let mut rest = queue.as_str();
        for wanted in self.prefix.as_str().split('.') {
            (_, rest) = (rest.split_once('.')).filter(|(word, _)| fits(wanted, word))?;
        }
        for wanted in self.suffix.iter().flat_map(|own| own.as_str().rsplit('.')) {
            (rest, _) = (rest.rsplit_once('.')).filter(|(_, word)| fits(wanted, word))?;
        }
        let topic = Name::new(rest).ok()?;
        (self.topics.matches(&topic) && !topic.is_temporary()).then_some(topic)
    }
}
