//! The things that the store keeps.

use std::fmt;

use rkyv::{Archive, Deserialize, Serialize};
use smol_str::SmolStr;

use super::header::Le;
use crate::message::{Kind, Message, Name, Parts, Pattern, UnixMillis};

/// A message, with what its holder knows about it.
#[derive(Clone, Debug)]
pub struct Item {
    pub message: Message,
    /// The topic that fed it to a subscription.
    pub source: Option<Name>,
    pub origin: u64,
    pub due_at: Option<UnixMillis>,
    pub deliveries: u16,
    pub attempts: u16,
}

impl Item {
    /// The `due_at` of a message that waits to be asked for.
    pub const DEFERRED: UnixMillis = UnixMillis(u64::MAX);

    pub fn new(message: Message) -> Self {
        Self {
            message,
            source: None,
            origin: 0,
            due_at: None,
            deliveries: 0,
            attempts: 0,
        }
    }

    /// Something that the broker keeps for itself, as the body of a durable message.
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        let mut parts = Parts::of_body(bytes.into());
        parts.is_persistent = true;
        Self::new(parts.into())
    }
}

/// A queue, subscription, topic or spool. No two shards use the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

/// What a key stands for, if it is to be there after a restart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    Queue(Name),
    /// A queue that a Service Bus client created.
    Entity(Name),
    Topic(Name),
    Subscription {
        client_id: Option<SmolStr>,
        name: SmolStr,
        pattern: Pattern,
        selector: Option<String>,
        not_from: Option<u64>,
        is_shared: bool,
        created: UnixMillis,
    },
}

impl Holder {
    /// For the messages of a key whose own holder is lost, or of no use.
    pub(super) fn salvaged(key: Key) -> Self {
        let name = format!("{}.{:016x}", Name::SALVAGED, key.0);
        Self::Queue(Name::new(&name).expect("it is a plain name"))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) | Self::Entity(name) => write!(f, "queue {name}"),
            Self::Topic(name) => write!(f, "topic {name}"),
            Self::Subscription {
                client_id,
                name,
                pattern,
                ..
            } => match client_id {
                Some(client) => write!(f, "subscription {name} of {client} to {pattern}"),
                None => write!(f, "subscription {name} to {pattern}"),
            },
        }
    }
}

/// One thing that a shard has promised to have another do.
#[derive(Clone, Debug)]
pub enum Intent {
    Send {
        kind: Kind,
        name: Name,
        origin: u64,
        message: Message,
    },
    Feed {
        key: Key,
        topic: Name,
        message: Message,
    },
    Settle {
        key: Key,
        sequence: u64,
        rejects: bool,
    },
}

/// A place between two items in a key's pages. Later places are greater, and the default is before
/// them all.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Archive, Serialize, Deserialize,
)]
pub struct Position {
    #[rkyv(with = Le)]
    pub(super) page: u64,
    #[rkyv(with = Le)]
    pub(super) offset: u64,
    /// Of the kept items before it, so that recovery can count a backlog without reading it.
    #[rkyv(with = Le)]
    pub(super) kept_count: u64,
    #[rkyv(with = Le)]
    pub(super) kept_bytes: u64,
}

/// The part of a key's pages from its first kept item that is still wanted to its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub fn kept_count(&self) -> u64 {
        self.end.kept_count.saturating_sub(self.start.kept_count)
    }

    pub fn kept_bytes(&self) -> u64 {
        self.end.kept_bytes.saturating_sub(self.start.kept_bytes)
    }
}
