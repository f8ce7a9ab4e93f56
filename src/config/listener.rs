//! What one of the broker's listeners sets for those who connect to it.

use std::fmt;
use std::sync::Arc;

use super::{ServerTls, Threshold};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// As `Config::listen` has it.
    pub address: String,
    /// In the order of `Protocol::ALL`, and never empty.
    pub protocols: Vec<Protocol>,
    /// With it, the listener takes nothing but TLS.
    pub tls: Option<Arc<ServerTls>>,
    /// The web pages that may open a WebSocket: each is an origin as browsers send it, or `*`.
    /// `None` lets in any page, but on this machine only those that this machine has served.
    pub origins: Option<Vec<String>>,
    /// What a client may write before a name, to say that it is a queue's or a topic's.
    pub queue_prefixes: Vec<String>,
    pub topic_prefixes: Vec<String>,
    /// For a link that has none of its own.
    pub threshold: Threshold,
    /// Whether ordinary consumers get it too. Only with a fixed threshold.
    pub is_for_consumers: bool,
    pub connections_max: Option<usize>,
}

impl Listener {
    pub fn at(address: String) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self {
            address: String::new(),
            protocols: Protocol::ALL.into(),
            tls: None,
            origins: None,
            queue_prefixes: Vec::new(),
            topic_prefixes: Vec::new(),
            threshold: Threshold::NONE,
            is_for_consumers: false,
            connections_max: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Amqp,
    OpenWire,
    Stomp,
    AmqpWebSocket,
    StompWebSocket,
}

impl Protocol {
    pub const ALL: [Self; 5] = [
        Self::Amqp,
        Self::OpenWire,
        Self::Stomp,
        Self::AmqpWebSocket,
        Self::StompWebSocket,
    ];

    /// As the config and the admin API spell them.
    pub const NAMED: &[(&str, Self)] = &[
        ("amqp", Self::Amqp),
        ("openwire", Self::OpenWire),
        ("stomp", Self::Stomp),
        ("amqp-websocket", Self::AmqpWebSocket),
        ("stomp-websocket", Self::StompWebSocket),
    ];

    pub fn word(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn over_websocket(self) -> Option<Self> {
        match self {
            Self::Amqp | Self::AmqpWebSocket => Some(Self::AmqpWebSocket),
            Self::Stomp | Self::StompWebSocket => Some(Self::StompWebSocket),
            Self::OpenWire => None,
        }
    }

    /// For a sentence.
    pub fn list(protocols: &[Self]) -> String {
        let names: Vec<_> = protocols.iter().map(Self::to_string).collect();
        match names.split_last() {
            Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
            _ => names.concat(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Amqp => "AMQP 1.0",
            Self::OpenWire => "OpenWire",
            Self::Stomp => "STOMP",
            Self::AmqpWebSocket => "AMQP over WebSocket",
            Self::StompWebSocket => "STOMP over WebSocket",
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
