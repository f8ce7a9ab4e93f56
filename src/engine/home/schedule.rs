//! A topic's messages that are not due yet.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::engine::{Origin, Tick};
use crate::message::{Message, UnixMillis};
use crate::store::{Item, Key};

/// What a message takes beside its bytes.
const ENTRY_BYTES: usize = 192;

pub struct Schedule {
    /// Under which durable ones are stored, if they are.
    pub key: Option<Key>,
    /// By time, and then by arrival.
    messages: BTreeMap<(Tick, u64), (Origin, Message)>,
    last_sequence: u64,
    pub bytes: usize,
}

impl Schedule {
    pub fn new(key: Option<Key>) -> Self {
        Self {
            key,
            messages: BTreeMap::new(),
            last_sequence: 0,
            bytes: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn next_due(&self) -> Option<Tick> {
        self.messages.first_key_value().map(|(&(due, _), _)| due)
    }

    pub fn push(&mut self, cx: &mut Context, origin: Origin, message: Message, due_at: UnixMillis) {
        let item = Item {
            origin: origin.0,
            due_at: Some(due_at),
            ..Item::new(message.into_detached())
        };
        let sequence = self.last_sequence + 1;
        if let (Some(key), Some(log), true) = (self.key, cx.log(), item.message.is_durable()) {
            log.put(key, sequence, &item);
        }
        self.restore(cx, sequence, item);
    }

    /// One that expires sooner is looked at then.
    pub fn restore(&mut self, cx: &Context, sequence: u64, item: Item) {
        let due_at = item
            .due_at
            .into_iter()
            .chain(item.message.expires_at())
            .min();
        let due = cx.now.tick_at(due_at.unwrap_or(cx.now.wall));
        self.last_sequence = sequence;
        self.bytes += ENTRY_BYTES + item.message.bytes();
        cx.memory.charge(ENTRY_BYTES + item.message.bytes());
        let message = (Origin(item.origin), item.message.into_due());
        self.messages.insert((due, sequence), message);
    }

    pub fn pop_due(&mut self, cx: &mut Context) -> Option<(Origin, Message)> {
        let first = (self.messages.first_entry()).filter(|first| first.key().0 <= cx.now.tick)?;
        let ((_, sequence), (origin, message)) = first.remove_entry();
        self.bytes -= ENTRY_BYTES + message.bytes();
        cx.memory.release(ENTRY_BYTES + message.bytes());
        if let (Some(key), Some(log), true) = (self.key, cx.log(), message.is_durable()) {
            log.settle(key, sequence);
        }
        Some((origin, message))
    }
}
