//! Which of a queue's messages is the newest of its key.

use std::collections::{HashMap, hash_map};
use std::sync::Arc;

use super::backlog::{Entry, Place};
use crate::message::Key;

struct Known {
    newest: Place,
    /// The queue's messages with this key, waiting or not.
    holders: u32,
}

pub struct Keys {
    property: Arc<str>,
    /// Publishers choose the keys, so the hash is one that they cannot make collide.
    known: HashMap<(u32, Key), Known>,
}

impl Keys {
    pub fn new(property: Arc<str>) -> Self {
        let known = HashMap::new();
        Self { property, known }
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    fn key_of(&self, entry: &Entry) -> Option<(u32, Key)> {
        Some((entry.source, entry.message.key(&self.property)?))
    }

    /// Notes a new message, which takes the place of its key's last one if `replaces` says so.
    pub fn enter(&mut self, entry: &mut Entry, replaces: impl FnOnce(Place) -> bool) {
        let Some(key) = self.key_of(entry) else {
            return;
        };
        let known = self.known.entry(key).and_modify(|known| {
            known.holders += 1;
            if replaces(known.newest) {
                entry.place = known.newest;
            }
            known.newest = entry.place;
        });
        known.or_insert(Known {
            newest: entry.place,
            holders: 1,
        });
    }

    pub fn leave(&mut self, entry: &Entry) {
        let found = self.key_of(entry).map(|key| self.known.entry(key));
        if let Some(hash_map::Entry::Occupied(mut known)) = found {
            known.get_mut().holders -= 1;
            if known.get().holders == 0 {
                known.remove();
            }
        }
        // A table that a flood of keys has grown goes back to the allocator once it has passed.
        if self.known.is_empty() {
            self.known.shrink_to(256);
        }
    }

    pub fn is_superseded(&self, entry: &Entry) -> bool {
        (self.key_of(entry)).is_some_and(|key| self.known[&key].newest != entry.place)
    }

    /// Moves each message to the place of the first of its key. Of those that then share a place,
    /// the last is the newest.
    pub fn conflate(&mut self, entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
        let mut firsts = HashMap::new();
        let moved = entries.map(|mut entry| {
            if let Some(key) = self.key_of(&entry) {
                let known = self.known.get_mut(&key).expect("it has entered");
                let first = *firsts.entry(key).or_insert(entry.place);
                if known.newest == entry.place {
                    known.newest = first;
                }
                entry.place = first;
            }
            entry
        });
        moved.collect()
    }
}
