//! Destinations, written so that every broker understands them.
//!
//! Brokers disagree on how to tell a topic from a queue. Artemis reads the terminus capability.
//! ActiveMQ Classic reads a prefix, which it announces when it opens. So we send both.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Topic(String),
    Queue(String),
}

/// What the peer wants before a name.
#[derive(Debug, Default)]
pub(super) struct Prefixes {
    pub topic: String,
    pub queue: String,
}

impl Address {
    /// `queue://X` is a queue. `topic://X` and a bare `X` are topics.
    pub fn new(text: &str) -> Self {
        match text.strip_prefix("queue://") {
            Some(name) => Self::Queue(name.to_owned()),
            None => Self::Topic(text.strip_prefix("topic://").unwrap_or(text).to_owned()),
        }
    }

    pub(super) fn capability(&self) -> &'static str {
        match self {
            Self::Topic(_) => "topic",
            Self::Queue(_) => "queue",
        }
    }

    pub(super) fn on_wire(&self, prefixes: &Prefixes) -> String {
        match self {
            Self::Topic(name) => format!("{}{name}", prefixes.topic),
            Self::Queue(name) => format!("{}{name}", prefixes.queue),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Topic(name) | Self::Queue(name)) = self;
        write!(f, "{}://{name}", self.capability())
    }
}
