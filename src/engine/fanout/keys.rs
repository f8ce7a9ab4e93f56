//! Gives each key of a topic a small integer, for as long as a held message has that key.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use crate::message::Key;

/// Dense, so that it can index a table, and reused once its key is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId(pub u32);

impl KeyId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

struct Entry {
    key: Key,
    hash: u64,
    holders: u32,
    newest_sequence: u64,
}

#[derive(Default)]
pub struct Keys {
    /// Publishers choose the keys, so the hash is one that they cannot make collide.
    hasher: RandomState,
    ids: HashTable<KeyId>,
    entries: Vec<Entry>,
    free: Vec<KeyId>,
}

impl Keys {
    /// What one key takes in the tables, apart from its own bytes.
    pub const ENTRY_BYTES: usize = size_of::<Entry>() + 2 * size_of::<KeyId>();

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// Whether ids have grown high since it was last empty.
    pub fn is_large(&self) -> bool {
        self.entries.len() > 256
    }

    /// Notes a message with this key that nobody holds.
    pub fn observe(&mut self, key: &Key, sequence: u64) {
        self.touch(self.hasher.hash_one(key), key, sequence);
    }

    /// Notes a message that keeps its key known until `release`.
    pub fn hold(&mut self, key: Key, sequence: u64) -> KeyId {
        let hash = self.hasher.hash_one(&key);
        if let Some(id) = self.touch(hash, &key, sequence) {
            self.entries[id.index()].holders += 1;
            return id;
        }
        let entry = Entry {
            key,
            hash,
            holders: 1,
            newest_sequence: sequence,
        };
        let id = self.free.pop().unwrap_or(KeyId(self.entries.len() as u32));
        match self.entries.get_mut(id.index()) {
            Some(free) => *free = entry,
            None => self.entries.push(entry),
        }
        let entries = &self.entries;
        (self.ids).insert_unique(hash, id, |id| entries[id.index()].hash);
        id
    }

    fn touch(&mut self, hash: u64, key: &Key, sequence: u64) -> Option<KeyId> {
        let same = |id: &KeyId| self.entries[id.index()].key == *key;
        let id = *self.ids.find(hash, same)?;
        let newest = &mut self.entries[id.index()].newest_sequence;
        *newest = sequence.max(*newest);
        Some(id)
    }

    pub fn release(&mut self, id: KeyId) {
        let entry = &mut self.entries[id.index()];
        entry.holders -= 1;
        if entry.holders > 0 {
            return;
        }
        entry.key = Key::default();
        let found = self.ids.find_entry(entry.hash, |known| *known == id);
        found.expect("a held key is known").remove();
        self.free.push(id);
        // Tables that a flood of keys has grown go back to the allocator once it has passed.
        if self.is_empty() && self.is_large() {
            *self = Self::default();
        }
    }

    pub fn newest_sequence(&self, id: KeyId) -> u64 {
        self.entries[id.index()].newest_sequence
    }
}
