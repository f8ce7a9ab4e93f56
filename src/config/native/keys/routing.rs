//! The keys of forwards and virtual topics.

use super::Key;
use crate::config::native::form::{
    Condition, Flag, Form, Optional, Several, Sources, Target, Topics, Words,
};
use crate::config::{Forward, VirtualTopic};
use crate::message::Pattern;

pub const FORWARD: &[Key<Forward>] = &[
    Key {
        read: |forward, value| {
            Sources
                .read(value)
                .map(|from| (forward.kind, forward.from) = from)
        },
        get: |forward| Sources.write(&(forward.kind, forward.from.clone())),
        wanted: || Sources.wanted(),
        default: "required",
        ..Key::new(
            "from",
            "The destinations whose messages it takes. Without `queue://` or `topic://`, those \
             of both kinds.",
        )
    },
    key!(
        "to",
        to,
        Several(Target),
        "Where they go. Without a prefix, that is the queue of that name, or else an existing \
         topic, or else a new queue.",
        default = "required, unless `exclusive`"
    ),
    key!(
        "selector",
        selector,
        Optional(Condition),
        "Takes only the messages that this [selects](selectors.md).",
        default = "every message"
    ),
    key!(
        "exclusive",
        is_exclusive,
        Flag,
        "Whether what it takes is moved, not copied. With no `to`, it is discarded."
    ),
];

pub const VIRTUAL_TOPIC: &[Key<VirtualTopic>] = &[
    key!("match", topics, Topics, "The topics that feed queues."),
    key!(
        "prefix",
        prefix,
        Words,
        "What comes before the topic's name in the name of such a queue."
    ),
    key!("suffix", suffix, Optional(Words), "What comes after it."),
    key!(
        "selector-aware",
        is_selector_aware,
        Flag,
        "Whether a queue gets only what one of its present consumers selects."
    ),
];

pub fn blank_forward() -> Forward {
    Forward {
        kind: None,
        from: pattern(">"),
        selector: None,
        to: Vec::new(),
        is_exclusive: false,
    }
}

pub fn blank_virtual_topic() -> VirtualTopic {
    VirtualTopic {
        topics: pattern("VirtualTopic.>"),
        prefix: pattern("Consumer.*"),
        suffix: None,
        is_selector_aware: false,
    }
}

fn pattern(text: &str) -> Pattern {
    Pattern::new(text).expect("it is a pattern")
}
