//! The messages that a topic keeps for new subscribers: the last of each key, or its last few.
//!
//! They are in the order of their sequence numbers, and a snapshot is whichever of those before the
//! subscription's start are still here when it is read. A key that is updated meanwhile moves past
//! that start, where the subscriber gets it live. So a snapshot needs no copy, and can be read in
//! parts at any pace with no gap, repeat or step back. No turn's work grows with the number of keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use crate::config::TopicPolicy;
use crate::engine::context::Context;
use crate::engine::envelope::Part;
use crate::engine::{DELETE_PROPERTY, Origin, Tick};
use crate::message::{Key, Message, UnixMillis, Version};

/// A part ends at the first of these.
const PART_MESSAGES_MAX: usize = 512;
const PART_BYTES_MAX: usize = 256 << 10;

/// Messages dropped at a time, for their age or for a lowered limit.
const DROP_BATCH_MAX: usize = 1024;

/// What a message takes in the tables, beside its bytes.
const ENTRY_BYTES: usize = 2 * size_of::<(u64, Entry)>() + 2 * size_of::<(Key, u64)>();

struct Entry {
    message: Message,
    origin: Origin,
    version: Version,
    until: Option<UnixMillis>,
}

#[derive(Default)]
pub struct Retained {
    by_sequence: BTreeMap<u64, Entry>,
    /// Publishers choose the keys, so the hash is one that they cannot make collide.
    by_key: HashMap<Key, u64>,
    by_expiry: BTreeSet<(UnixMillis, u64)>,
    bytes: usize,
}

impl Retained {
    pub fn len(&self) -> usize {
        self.by_sequence.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// From a sequence number on, each with its own and its age.
    pub fn aged_from(
        &self,
        sequence: u64,
        now: UnixMillis,
    ) -> impl Iterator<Item = (u64, Duration, &Message)> {
        (self.by_sequence.range(sequence..)).map(move |(&sequence, entry)| {
            let age = Version::time_of(now).saturating_sub(entry.version.time);
            (sequence, Duration::from_nanos(age), &entry.message)
        })
    }

    pub fn version_at(&self, sequence: u64) -> Version {
        self.by_sequence[&sequence].version
    }

    pub fn version_of(&self, key: &Key) -> Option<Version> {
        Some(self.version_at(*self.by_key.get(key)?))
    }

    /// On a keyed topic a message without the key is not kept. Returns whether a limit has cost
    /// another key its message.
    pub fn keep(
        &mut self,
        cx: &Context,
        policy: &TopicPolicy,
        (sequence, origin, version): (u64, Origin, Version),
        message: &Message,
    ) -> bool {
        let bytes_before = self.bytes;
        if let Some(properties) = policy.key() {
            let Some(key) = message.key(properties) else {
                return false;
            };
            let deletes = message.has_flag(DELETE_PROPERTY);
            let replaced = match deletes {
                true => self.by_key.remove(&key),
                false => self.by_key.insert(key, sequence),
            };
            replaced.map(|old| self.take(cx, old));
            if deletes {
                return false;
            }
        }
        let ttl_end = policy.feed.retained_ttl.map(|ttl| cx.now.wall + ttl);
        let until = message.expires_at().into_iter().chain(ttl_end).min();
        let message = message.detached();
        self.bytes += ENTRY_BYTES + message.bytes();
        cx.memory.charge(ENTRY_BYTES + message.bytes());
        self.by_expiry.extend(until.map(|until| (until, sequence)));
        self.by_sequence.insert(
            sequence,
            Entry {
                message,
                origin,
                version,
                until,
            },
        );

        // In a full broker it may not grow.
        let bytes_max = bytes_before.max(cx.memory.backlog_bytes_max());
        let count = self.len();
        self.trim(cx, policy, bytes_max);
        self.len() < count && policy.key().is_some()
    }

    fn take(&mut self, cx: &Context, sequence: u64) -> Message {
        let entry = self.by_sequence.remove(&sequence).expect("it is indexed");
        entry
            .until
            .map(|until| self.by_expiry.remove(&(until, sequence)));
        self.bytes -= ENTRY_BYTES + entry.message.bytes();
        cx.memory.release(ENTRY_BYTES + entry.message.bytes());
        entry.message
    }

    fn forget(&mut self, cx: &Context, policy: &TopicPolicy, sequence: u64) {
        let message = self.take(cx, sequence);
        if let Some(key) = policy.key().and_then(|properties| message.key(properties)) {
            self.by_key.remove(&key);
        }
        if self.by_key.is_empty() {
            self.by_key = HashMap::new();
        }
    }

    fn is_over(&self, policy: &TopicPolicy, bytes_max: usize) -> bool {
        let usual_max = policy.key().map_or(1, |_| policy.keys_max);
        self.len() > policy.feed.retained_max.unwrap_or(usual_max)
            || self.bytes > policy.feed.retained_bytes_max.min(bytes_max)
    }

    /// Drops the oldest beyond the limits.
    fn trim(&mut self, cx: &Context, policy: &TopicPolicy, bytes_max: usize) {
        for _ in 0..DROP_BATCH_MAX {
            match self.by_sequence.first_key_value() {
                Some((&oldest, _)) if self.is_over(policy, bytes_max) => {
                    self.forget(cx, policy, oldest)
                }
                _ => return,
            }
        }
    }

    pub fn review(&mut self, cx: &Context, policy: &TopicPolicy) {
        self.trim(cx, policy, usize::MAX);
        for _ in 0..DROP_BATCH_MAX {
            match self.by_expiry.first() {
                Some(&(until, sequence)) if until <= cx.now.wall => {
                    self.forget(cx, policy, sequence)
                }
                _ => return,
            }
        }
    }

    /// When `review` next has something to do.
    pub fn next_due(&self, cx: &Context, policy: &TopicPolicy) -> Option<Tick> {
        match self.is_over(policy, usize::MAX) {
            true => Some(cx.now.tick),
            false => self
                .by_expiry
                .first()
                .map(|&(until, _)| cx.now.tick_at(until)),
        }
    }

    pub fn clear(&mut self, cx: &Context) {
        cx.memory.release(std::mem::take(self).bytes);
    }

    pub fn part(&self, sequences: Range<u64>) -> Part {
        let (mut part, mut bytes) = (Part::default(), 0);
        for (&sequence, entry) in self.by_sequence.range(sequences) {
            if part.messages.len() == PART_MESSAGES_MAX || bytes >= PART_BYTES_MAX {
                part.next = Some(sequence);
                break;
            }
            bytes += entry.message.bytes();
            part.messages
                .push((sequence, entry.origin, entry.message.clone()));
        }
        part
    }
}
