//! Eviction by key: the newest message of each key of one topic, shared by every subscription on
//! the shard that is conflating it.
//!
//! A member queues only key ids. An update replaces the table's message and so takes the place in
//! line of the key's oldest one, for every member at once: one that already has the key queued
//! is not even visited.

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;

use super::TapId;
use super::held::Held;
use super::keys::KeyId;
use super::line::Line;
use crate::config::TopicPolicy;
use crate::engine::memory::Memory;
use crate::engine::{Refusal, Tick};

/// Stands in a member's queue for the oldest of its messages without a key.
const KEYLESS: KeyId = KeyId(u32::MAX);

#[derive(Clone, Copy, Debug)]
pub struct MemberId(usize);

/// A bit for each member.
#[derive(Default)]
struct Members(SmallVec<[u64; 2]>);

impl Members {
    /// Returns whether the member was missing.
    fn insert(&mut self, MemberId(member): MemberId) -> bool {
        let (word, bit) = (member / 64, 1 << (member % 64));
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        let missing = self.0[word] & bit == 0;
        self.0[word] |= bit;
        missing
    }

    fn remove(&mut self, MemberId(member): MemberId) {
        self.0[member / 64] &= !(1 << (member % 64));
    }

    /// Adds everyone in `all`, and visits those who were missing.
    fn fill(&mut self, all: &Members, mut visit: impl FnMut(MemberId)) {
        self.0.resize(all.0.len(), 0);
        for (word, (own, all)) in self.0.iter_mut().zip(&all.0).enumerate() {
            let mut missing = all & !*own;
            *own |= missing;
            while missing != 0 {
                visit(MemberId(word * 64 + missing.trailing_zeros() as usize));
                missing &= missing - 1;
            }
        }
    }
}

#[derive(Default)]
struct Slot {
    /// Present while anyone has the key queued.
    newest: Option<Rc<Held>>,
    queued_by: Members,
    queued_count: usize,
}

struct Member {
    tap: TapId,
    queue: VecDeque<KeyId>,
    keyless: Line,
    /// Their allowance, in messages and in bytes.
    keyless_max: (usize, usize),
    /// How often `KEYLESS` is in the queue. One large message can push out several small ones,
    /// which leaves places to spare.
    keyless_places: usize,
    /// Added to the table's `updates`, the messages that came its way and have not been popped.
    unpopped_offset: u64,
}

impl Member {
    fn keys(&self) -> usize {
        self.queue.len() - self.keyless_places
    }

    /// The oldest make room, and the rest move up into their places. Returns whether any had to.
    fn push_keyless(&mut self, held: Rc<Held>) -> bool {
        let ((count_max, bytes_max), before) = (self.keyless_max, self.keyless.len());
        self.keyless.push(held);
        while self.keyless.len() > count_max
            || (self.keyless.len() > 1 && self.keyless.bytes() > bytes_max)
        {
            self.keyless.evict();
        }
        if self.keyless_places < self.keyless.len() {
            self.keyless_places += 1;
            self.queue.push_back(KEYLESS);
        }
        self.skip_spare_places();
        self.keyless.len() <= before
    }

    /// Keeps the front of the queue a real message.
    fn skip_spare_places(&mut self) {
        while self.keyless_places > self.keyless.len() && self.queue.front() == Some(&KEYLESS) {
            self.queue.pop_front();
            self.keyless_places -= 1;
        }
    }

    fn pop(&mut self) -> Option<Popped> {
        let popped = match self.queue.pop_front()? {
            KEYLESS => {
                self.keyless_places -= 1;
                Popped::Keyless(self.keyless.pop()?)
            }
            key => Popped::Key(key),
        };
        self.unpopped_offset = self.unpopped_offset.wrapping_sub(1);
        self.skip_spare_places();
        Some(popped)
    }
}

enum Popped {
    Key(KeyId),
    Keyless(Rc<Held>),
}

#[derive(Default)]
pub struct LastValues {
    slots: Vec<Slot>,
    members: Vec<Option<Member>>,
    free: Vec<MemberId>,
    all: Members,
    updates: u64,
    bytes: usize,
    /// No member has more keys queued than this.
    keys_most: usize,
    /// Whether a message has been evicted for want of a key. Its feed takes this.
    pub has_lost_keyless: bool,
}

impl LastValues {
    pub fn member_count(&self) -> usize {
        self.members.len() - self.free.len()
    }

    fn member(&self, id: MemberId) -> &Member {
        self.members[id.0].as_ref().expect("it has not left")
    }

    /// Conflates a backlog, which must run up to the last message that the table was given.
    pub fn join(
        &mut self,
        tap: TapId,
        backlog: &mut Line,
        keyless_max: (usize, usize),
    ) -> MemberId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.members.push(None);
            MemberId(self.members.len() - 1)
        });
        let mut member = Member {
            tap,
            queue: VecDeque::new(),
            keyless: Line::new(1),
            keyless_max,
            keyless_places: 0,
            unpopped_offset: (backlog.len() as u64).wrapping_sub(self.updates),
        };
        while let Some(held) = backlog.pop() {
            let Some(key) = held.key else {
                self.has_lost_keyless |= member.push_keyless(held);
                continue;
            };
            let slot = Self::store(&mut self.slots, &mut self.bytes, key, held);
            if slot.queued_by.insert(id) {
                slot.queued_count += 1;
                member.queue.push_back(key);
            }
        }
        self.keys_most = self.keys_most.max(member.keys());
        self.members[id.0] = Some(member);
        self.all.insert(id);
        id
    }

    fn store<'a>(
        slots: &'a mut Vec<Slot>,
        bytes: &mut usize,
        key: KeyId,
        held: Rc<Held>,
    ) -> &'a mut Slot {
        if slots.len() <= key.index() {
            slots.resize_with(key.index() + 1, Slot::default);
        }
        let slot = &mut slots[key.index()];
        if (slot.newest.as_ref()).is_none_or(|known| known.sequence < held.sequence) {
            *bytes += held.bytes;
            if let Some(old) = &slot.newest {
                *bytes -= old.bytes;
                held.replaces(old);
            }
            slot.newest = Some(held);
        }
        slot
    }

    /// Gives every member the topic's next message.
    pub fn update(&mut self, held: &Rc<Held>) {
        self.updates += 1;
        let Some(key) = held.key else {
            for member in self.members.iter_mut().flatten() {
                self.has_lost_keyless |= member.push_keyless(held.clone());
            }
            return;
        };
        let member_count = self.member_count();
        let slot = Self::store(&mut self.slots, &mut self.bytes, key, held.clone());
        if slot.queued_count < member_count {
            slot.queued_count = member_count;
            slot.queued_by.fill(&self.all, |id| {
                let member = self.members[id.0].as_mut().expect("it is in `all`");
                member.queue.push_back(key);
                self.keys_most = self.keys_most.max(member.keys());
            });
        }
    }

    pub fn front(&self, id: MemberId) -> Option<&Held> {
        let member = self.member(id);
        match *member.queue.front()? {
            KEYLESS => member.keyless.front(),
            key => self.slots[key.index()].newest.as_deref(),
        }
    }

    /// When the oldest came, of the first so many that it has queued.
    pub fn oldest(&self, id: MemberId, count: usize) -> Option<Tick> {
        let member = self.member(id);
        let keys = member
            .queue
            .iter()
            .take(count)
            .filter(|&&key| key != KEYLESS);
        let newest = keys.filter_map(|key| self.slots[key.index()].newest.as_deref());
        newest
            .chain(member.keyless.front())
            .map(|held| held.since)
            .min()
    }

    pub fn pop(&mut self, id: MemberId) -> Option<Rc<Held>> {
        let member = self.members[id.0].as_mut().expect("it has not left");
        let slot = match member.pop()? {
            Popped::Key(key) => &mut self.slots[key.index()],
            Popped::Keyless(held) => return Some(held),
        };
        slot.queued_by.remove(id);
        slot.queued_count -= 1;
        if slot.queued_count > 0 {
            return slot.newest.clone();
        }
        slot.newest.take().inspect(|held| self.bytes -= held.bytes)
    }

    pub fn pending(&self, id: MemberId) -> usize {
        let member = self.member(id);
        member.keys() + member.keyless.len()
    }

    /// Messages that were replaced, or pushed out of the keyless allowance, since it joined.
    pub fn evicted(&self, id: MemberId) -> u64 {
        self.updates.wrapping_add(self.member(id).unpopped_offset) - self.pending(id) as u64
    }

    /// Drops whatever the member still has queued.
    pub fn leave(&mut self, id: MemberId) {
        while self.pop(id).is_some() {}
        self.members[id.0] = None;
        self.all.remove(id);
        self.free.push(id);
    }

    /// If the table is past a hard limit, the member with the most keys, which must leave.
    pub fn overflow(&mut self, memory: &Memory, policy: &TopicPolicy) -> Option<(TapId, Refusal)> {
        let is_hoard = memory.is_hoard(self.bytes);
        if self.keys_most <= policy.keys_max && self.bytes <= policy.key_bytes_max && !is_hoard {
            return None;
        }
        let members = self.members.iter().flatten();
        let largest = members.max_by_key(|member| member.keys())?;
        self.keys_most = largest.keys();
        if largest.keys() > policy.keys_max {
            Some((largest.tap, Refusal::KeysMax(policy.keys_max)))
        } else if self.bytes > policy.key_bytes_max {
            Some((largest.tap, Refusal::KeyBytesMax(policy.key_bytes_max)))
        } else {
            is_hoard.then(|| (largest.tap, memory.refusal()))
        }
    }
}
