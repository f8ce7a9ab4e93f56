//! Drops what a client sends again after it has reconnected, not knowing that it had arrived.
//!
//! The destination's home remembers, since it alone knows what has entered, and the client may come
//! back on any shard. For a durable message the note is journalled in the batch that has the message.
//! A send that was refused, or still waits, is never taken for a repeat.

use std::collections::{BTreeMap, HashMap, VecDeque};

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::admission::Deferred;
use super::{Home, Target};
use crate::engine::context::Context;
use crate::engine::envelope::Stamped;
use crate::engine::network::names::Internal;
use crate::engine::{Refusal, Route, ShardId, Stamp};
use crate::message::{Kind, Message, Name};
use crate::store::{Held, Holder, Item, Key};

/// Pairs of a sender and a destination that one home remembers. The longest unused gives way.
const MARKS_MAX: usize = 1 << 16;

type Destination = (Kind, Name);

/// A message's place among those of one sender to one destination.
#[derive(Clone, Copy)]
pub struct Numbered {
    mark: u64,
    sequence: u64,
}

/// What one sender has got into one destination.
#[derive(Default)]
struct Mark {
    highest: u64,
    /// Bit n says whether `highest - n` has entered.
    recent: u128,
    /// Of what is older than those, only this range is taken to have entered: what earlier
    /// connections sent after the last refusal.
    sure_from: u64,
    sure_below: u64,
    connection: Option<u64>,
    /// Whether it has been used again since it was made, or last came up for eviction.
    is_used: bool,
    /// Where the journal has it.
    kept: Option<(Destination, u64)>,
}

/// One destination's marks in the store.
struct Ledger {
    key: Key,
    last_sequence: u64,
    marks: usize,
}

#[derive(Default)]
pub struct Repeats {
    marks: HashMap<u64, Mark>,
    order: VecDeque<u64>,
    ledgers: BTreeMap<Destination, Ledger>,
}

impl Home {
    /// A repeat is confirmed like any message, however full its destination is.
    pub fn publish_once(
        &mut self,
        cx: &mut Context,
        from: ShardId,
        stamped: Stamped,
    ) -> Result<(), Refusal> {
        let Stamped {
            producer,
            number,
            stamp,
            message,
        } = stamped;
        let route = &self.bindings[from.index()][producer].route;
        let Some(numbered) = self.repeats.arrive(cx, route, stamp) else {
            return Ok(());
        };
        let result = self.publish(cx, (from, producer), (number, Some(numbered)), message);
        result.inspect_err(|_| self.repeats.refused(numbered))
    }

    /// The message is about to enter.
    pub(super) fn note_entry(
        &mut self,
        cx: &mut Context,
        numbered: Numbered,
        target: Target,
        message: &Message,
    ) {
        let kept = (message.is_durable() && cx.keeping.is_some())
            .then(|| self.destination_of(target, message))
            .and_then(|(name, is_kept)| is_kept.then_some((target.kind(), name)));
        self.repeats.enter(cx, numbered, kept);
    }

    /// The message has waited for room. Returns false if its repeat has overtaken it.
    pub(super) fn note_late_entry(
        &mut self,
        cx: &mut Context,
        numbered: Numbered,
        deferred: &Deferred,
    ) -> bool {
        let mark = self.repeats.marks.get(&numbered.mark);
        if mark.is_some_and(|mark| mark.has_recently(numbered.sequence) == Some(true)) {
            return false;
        }
        match self.still_there(Some(deferred.target)) {
            Some(target) => self.note_entry(cx, numbered, target, &deferred.message),
            None => self.repeats.enter(cx, numbered, None),
        }
        true
    }
}

impl Repeats {
    /// `None` for a repeat.
    fn arrive(&mut self, cx: &mut Context, route: &Route<Name>, stamp: Stamp) -> Option<Numbered> {
        let seed = stamp.sender ^ u64::from(route.kind == Some(Kind::Topic));
        let id = xxh3_64_with_seed(route.name.as_str().as_bytes(), seed);
        let (mark, sequence) = (self.mark(cx, id), stamp.sequence);
        mark.is_used = mark.connection.is_some();
        if mark.connection.replace(stamp.connection) != Some(stamp.connection) {
            mark.sure_below = mark.highest;
        }
        let is_old_repeat = (mark.sure_from..mark.sure_below).contains(&sequence);
        let is_repeat = mark.has_recently(sequence).unwrap_or(is_old_repeat);
        (!is_repeat).then_some(Numbered { mark: id, sequence })
    }

    fn mark(&mut self, cx: &mut Context, id: u64) -> &mut Mark {
        if self.marks.len() >= MARKS_MAX && !self.marks.contains_key(&id) {
            self.evict(cx);
        }
        self.marks.entry(id).or_insert_with(|| {
            self.order.push_back(id);
            Mark::default()
        })
    }

    fn evict(&mut self, cx: &mut Context) {
        while let Some(id) = self.order.pop_front() {
            let mark = self.marks.get_mut(&id).expect("each is in line once");
            if !std::mem::take(&mut mark.is_used) {
                let kept = self.marks.remove(&id).and_then(|mark| mark.kept);
                return self.strike_out(cx, kept);
            }
            self.order.push_back(id);
        }
    }

    pub(super) fn refused(&mut self, Numbered { mark, sequence }: Numbered) {
        if let Some(mark) = self.marks.get_mut(&mark) {
            mark.sure_from = mark.sure_from.max(sequence.saturating_add(1));
        }
    }

    fn enter(&mut self, cx: &mut Context, numbered: Numbered, kept: Option<Destination>) {
        let mark = self.mark(cx, numbered.mark);
        mark.insert(numbered.sequence);
        let Some(destination) = kept else {
            return;
        };
        let item = Item::of_bytes(mark.encode(numbered.mark));
        let Some(ledger) = self.ledger(cx, &destination) else {
            return;
        };
        (ledger.last_sequence, ledger.marks) = (ledger.last_sequence + 1, ledger.marks + 1);
        let sequence = ledger.last_sequence;
        (cx.log().expect("it is kept")).put(ledger.key, sequence, &item);
        let earlier = (self.mark(cx, numbered.mark).kept).replace((destination, sequence));
        self.strike_out(cx, earlier);
    }

    /// `None` if the destination's name leaves no room for the ledger's.
    fn ledger(&mut self, cx: &mut Context, destination: &Destination) -> Option<&mut Ledger> {
        if !self.ledgers.contains_key(destination) {
            let name = Internal::Senders(destination.0, destination.1.clone()).name()?;
            let ledger = Ledger::new(cx.new_key());
            (cx.log().expect("it is kept")).declare(ledger.key, &Holder::Queue(name));
            self.ledgers.insert(destination.clone(), ledger);
        }
        self.ledgers.get_mut(destination)
    }

    fn strike_out(&mut self, cx: &mut Context, kept: Option<(Destination, u64)>) {
        let (Some((destination, sequence)), Some(log)) = (kept, cx.log()) else {
            return;
        };
        let ledger = (self.ledgers.get_mut(&destination)).expect("it has a mark");
        ledger.marks -= 1;
        log.settle(ledger.key, sequence);
        if ledger.marks == 0 {
            log.delete(ledger.key);
            self.ledgers.remove(&destination);
        }
    }

    pub fn restore(&mut self, cx: &mut Context, destination: Destination, held: Held) {
        let mut ledger = Ledger::new(held.key);
        let mut marks = Vec::new();
        for (sequence, item) in held.items {
            (ledger.last_sequence, ledger.marks) = (sequence, ledger.marks + 1);
            let (id, mut mark) = Mark::decode(item.message.payload()).unwrap_or_default();
            mark.kept = Some((destination.clone(), sequence));
            marks.push((id, mark));
        }
        self.ledgers.insert(destination, ledger);
        for (id, mark) in marks {
            let earlier = std::mem::replace(self.mark(cx, id), mark);
            self.strike_out(cx, earlier.kept);
        }
    }
}

impl Ledger {
    fn new(key: Key) -> Self {
        Self {
            key,
            last_sequence: 0,
            marks: 0,
        }
    }
}

impl Mark {
    /// `None` if it is too old to tell.
    fn has_recently(&self, sequence: u64) -> Option<bool> {
        match self.highest.checked_sub(sequence) {
            Some(age) => bit(age).map(|bit| self.recent & bit != 0),
            None => Some(false),
        }
    }

    fn insert(&mut self, sequence: u64) {
        if let Some(ahead) = sequence.checked_sub(self.highest) {
            self.recent = bit(ahead).map_or(0, |_| self.recent << ahead);
            self.highest = sequence;
        }
        self.recent |= bit(self.highest - sequence).unwrap_or(0);
    }

    fn encode(&self, id: u64) -> Vec<u8> {
        let mut body = Vec::with_capacity(40);
        for number in [id, self.highest, self.sure_from] {
            body.put_u64_le(number);
        }
        body.put_u128_le(self.recent);
        body
    }

    fn decode(mut body: &[u8]) -> Option<(u64, Self)> {
        let id = body.try_get_u64_le().ok()?;
        let mark = Self {
            highest: body.try_get_u64_le().ok()?,
            sure_from: body.try_get_u64_le().ok()?,
            recent: body.try_get_u128_le().ok()?,
            ..Self::default()
        };
        Some((id, mark))
    }
}

fn bit(place: u64) -> Option<u128> {
    1u128.checked_shl(place.try_into().ok()?)
}
