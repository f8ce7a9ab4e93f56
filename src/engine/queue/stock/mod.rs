//! A queue's messages, from when they enter until they are accounted for. Those in flight are lent
//! to the consumers' seats, and come back through `settle`.

mod crossing;
mod intake;
mod returning;

use std::collections::HashMap;

use smallvec::SmallVec;

use super::aside::Aside;
use super::backlog::{Backlog, Entry, Place};
use super::doubts::Doubts;
use super::keys::Keys;
use super::renumbering::Renumbering;
use super::rules::Rules;
use super::shelf::Shelf;
use crate::engine::context::Context;
use crate::engine::letters::{Reason, Scene};
use crate::engine::spool::Spool;
use crate::engine::{Counters, Outcome, Refusal, Returns, SeatId, SubscriptionName, Tick};
use crate::message::Name;

pub struct Stock {
    pub rules: Rules,
    /// Those of a reload that cannot be applied to the messages that are here.
    next_rules: Option<Box<Rules>>,
    pub shelf: Shelf,
    pub spool: Spool,
    /// `None` for a queue that producers send to.
    pub subscription: Option<SubscriptionName>,
    /// The queue itself, or each topic that has fed the subscription.
    sources: Vec<Name>,
    source_numbers: HashMap<Name, u32>,
    pub backlog: Backlog,
    /// Whether the last dispatch left nothing. The next messages then stay in their read buffers
    /// until they are handed over, which saves each a shared count of its own.
    is_flowing: bool,
    /// Scheduled messages, and those that wait out a redelivery delay.
    pub later: Aside,
    pub deferred: Aside,
    /// Whether the last dispatch left a consumer that could take more.
    pub is_awaited: bool,
    /// The last that was given out.
    pub next_sequence: u64,
    keys: Option<Keys>,
    /// Up to this sequence, no key has two messages in the backlog. Those after it have not had
    /// their chance of a consumer yet.
    pub conflated_through: u64,
    /// The last sequence when it last ran. Those up to it may be in an earlier batch of the journal.
    run_through: u64,
    /// Those up to this sequence may have crossed a link, in this run of the broker or another.
    pub crossed_through: u64,
    /// The consumers that must not get a message again.
    refusers: HashMap<Place, SmallVec<[SeatId; 1]>>,
    pub doubts: Doubts,
    pub renumbering: Renumbering,
    /// Places in the middle of the line that have had a message put in since the last dispatch.
    pub refilled: Vec<Place>,
    /// Of its messages in memory, those in flight too.
    pub bytes: usize,
    /// Without the two that `counters` works out.
    counters: Counters,
    pub returns: Returns,
    pub held: usize,
    /// In memory, and in pages. A restart can only guess the second.
    pub dead_letters: u64,
    pub paged_dead_letters: u64,
    /// How many this dispatch has handed over, and the sequence of the last.
    pub handed: (u64, u64),
}

impl Stock {
    pub fn new(rules: Rules, shelf: Shelf, subscription: Option<SubscriptionName>) -> Self {
        let keys = rules.key().cloned().map(Keys::new);
        Self {
            rules,
            next_rules: None,
            shelf,
            spool: Spool::new(shelf.key, 0, 0),
            subscription,
            sources: Vec::new(),
            source_numbers: HashMap::new(),
            backlog: Backlog::default(),
            is_flowing: false,
            later: Aside::default(),
            deferred: Aside::default(),
            is_awaited: false,
            next_sequence: 0,
            keys,
            conflated_through: 0,
            run_through: 0,
            crossed_through: 0,
            refusers: HashMap::new(),
            doubts: Doubts::default(),
            renumbering: Renumbering::default(),
            refilled: Vec::new(),
            bytes: 0,
            counters: Counters::default(),
            returns: Returns::default(),
            held: 0,
            dead_letters: 0,
            paged_dead_letters: 0,
            handed: (0, 0),
        }
    }

    /// Each message has a place and a key, so a new order or key must wait until none is left.
    pub fn set_rules(&mut self, rules: Rules) {
        let old = &mut self.rules;
        if (old.key(), old.orders_by_priority) == (rules.key(), rules.orders_by_priority) {
            (*old, self.next_rules) = (rules, None);
            return;
        }
        (old.handling, old.all_exclusive) = (rules.handling.clone(), rules.all_exclusive);
        old.overflow = rules.overflow;
        self.next_rules = Some(Box::new(rules));
        self.take_up_next_rules();
    }

    #[inline]
    pub fn take_up_next_rules(&mut self) {
        if self.is_empty()
            && let Some(rules) = self.next_rules.take()
        {
            (self.keys, self.rules) = (rules.key().cloned().map(Keys::new), *rules);
        }
    }

    pub fn counters(&self) -> Counters {
        let pending = self.backlog.len() + self.later.len() + self.deferred.len();
        Counters {
            pending: pending as u64 + self.spool.len(),
            in_flight: (self.held - pending) as u64,
            ..self.counters
        }
    }

    fn is_empty(&self) -> bool {
        self.held == 0 && self.spool.is_empty()
    }

    pub fn key_count(&self) -> Option<usize> {
        self.keys.as_ref().map(Keys::len)
    }

    /// A store can give a wildcard's subscription a message that names no topic.
    pub fn source(&self, number: u32) -> &Name {
        static UNNAMED: Name = Name::SALVAGED;
        (self.sources.get(number as usize)).unwrap_or(&UNNAMED)
    }

    fn next_place(&mut self) -> Place {
        self.next_sequence += 1;
        Place::new(0, self.next_sequence)
    }

    #[inline]
    fn bytes_of(&self, entry: &Entry) -> usize {
        entry.bytes() + self.keys.as_ref().map_or(0, |_| Keys::ENTRY_BYTES)
    }

    #[inline]
    fn charge(&mut self, cx: &Context, entry: &Entry) {
        self.held += 1;
        self.dead_letters += u64::from(entry.message.is_dead_letter());
        self.bytes += self.bytes_of(entry);
        cx.memory.charge(self.bytes_of(entry));
    }

    #[inline]
    fn uncharge(&mut self, cx: &Context, entry: &Entry) {
        self.held -= 1;
        self.dead_letters -= u64::from(entry.message.is_dead_letter());
        self.bytes -= self.bytes_of(entry);
        cx.memory.release(self.bytes_of(entry));
    }

    /// Gives a message a place at the back of its rank, or clears that of its key for it. Returns
    /// whether the queue had one of that key.
    #[inline]
    fn find_place(&mut self, cx: &mut Context, entry: &mut Entry, may_be_paged: bool) -> bool {
        if self.rules.orders_by_priority {
            entry.place = Place::new(entry.message.priority(), entry.place.sequence());
        }
        if let Some(keys) = &mut self.keys {
            let last = keys.enter(entry, may_be_paged, |newest| {
                newest.sequence() <= self.conflated_through && self.backlog.get(newest).is_some()
            });
            if let Some(last) = last.filter(|&last| self.backlog.get(last).is_none()) {
                match self.deferred.remove(last.sequence()) {
                    Some(deferred) => {
                        self.counters.evicted += 1;
                        self.retire(cx, deferred);
                    }
                    None => self.shelf.superseded(cx, last),
                }
            }
            self.clear(cx, entry.place);
            return last.is_some();
        }
        false
    }

    #[inline]
    pub fn note_handed(&mut self, cx: &mut Context, entry: &Entry) {
        self.handed = (self.handed.0 + 1, entry.place.sequence());
        if self.shelf.keeps(&entry.message) {
            match self.is_superseded(entry) {
                true => self.shelf.superseded(cx, entry.place),
                false => self.shelf.handed(cx, entry),
            }
        }
    }

    /// Whether its key has had a newer message.
    #[inline]
    fn is_superseded(&self, entry: &Entry) -> bool {
        (self.keys.as_ref()).is_some_and(|keys| keys.is_superseded(entry))
    }

    fn clear(&mut self, cx: &mut Context, place: Place) {
        if self.evict(cx, place) {
            self.refilled.push(place);
        }
    }

    /// One that expires sooner is looked at then.
    fn put_off(&mut self, cx: &Context, until: Tick, entry: Entry) {
        let expiry = entry.message.expires_at().map(|time| cx.now.tick_at(time));
        let until = until.min(expiry.unwrap_or(until));
        self.later.insert(entry, Some(until));
    }

    pub fn cancel(&mut self, cx: &mut Context, sequences: &[u64]) -> Result<(), Refusal> {
        for &sequence in sequences {
            let found = self
                .later
                .get(sequence)
                .filter(|own| own.message.is_scheduled());
            found.ok_or(Refusal::NotScheduled(sequence))?;
        }
        for &sequence in sequences {
            if let Some(entry) = self.later.remove(sequence) {
                self.counters.discarded += 1;
                self.retire(cx, entry);
            }
        }
        Ok(())
    }

    /// Removes a waiting message for an operator: as settled if it lives on elsewhere.
    pub fn withdraw(&mut self, cx: &mut Context, place: Place, is_moved: bool) {
        let entry = (self.backlog.remove(place))
            .or_else(|| self.later.remove(place.sequence()))
            .or_else(|| self.deferred.remove(place.sequence()));
        self.counters.settled += u64::from(is_moved);
        self.counters.discarded += u64::from(!is_moved);
        self.retire(cx, entry.expect("the caller found it"));
    }

    /// Whether any message is kept from some consumer by its past.
    #[inline]
    pub fn has_refusers(&self) -> bool {
        !self.refusers.is_empty() || !self.doubts.is_empty()
    }

    #[inline]
    pub fn is_free_for(&self, place: Place, seat: SeatId) -> bool {
        let is_refused = || (self.refusers.get(&place)).is_some_and(|seats| seats.contains(&seat));
        !self.has_refusers() || (self.doubts.link_of(place).is_none() && !is_refused())
    }

    pub fn end_run(&mut self) {
        self.run_through = self.next_sequence;
    }

    fn scene(&self, entry: &Entry) -> Scene<'_> {
        Scene {
            handling: &self.rules.handling,
            kind: self.rules.kind,
            name: self.source(entry.source),
            subscription: self.subscription.as_ref(),
            is_kept: self.shelf.keeps(&entry.message),
        }
    }

    pub fn expire(&mut self, cx: &mut Context, entry: Entry) {
        (self.scene(&entry)).send_letter(cx, &entry.message, &Reason::Expired);
        self.counters.expired += 1;
        self.retire(cx, entry);
    }

    /// Returns whether a message was waiting there.
    pub fn evict(&mut self, cx: &mut Context, place: Place) -> bool {
        let evicted = self
            .backlog
            .remove(place)
            .map(|entry| self.retire(cx, entry));
        self.counters.evicted += u64::from(evicted.is_some());
        evicted.is_some()
    }

    #[inline]
    fn retire(&mut self, cx: &mut Context, entry: Entry) {
        self.uncharge(cx, &entry);
        self.shelf.removed(cx, &entry);
        if self.has_refusers() {
            self.refusers.remove(&entry.place);
            self.doubts.remove(entry.place);
        }
        // A scheduled message has no say about its key until it is due.
        if let Some(keys) = self.keys.as_mut().filter(|_| !entry.message.is_scheduled()) {
            keys.leave(&entry);
        }
    }

    /// Leaves the newest of each key. A later message takes its place as it enters.
    pub fn conflate(&mut self, cx: &mut Context) {
        self.conflate_crossed(cx);
        let Some(keys) = &mut self.keys else {
            return;
        };
        let from = Place::new(0, self.conflated_through).next();
        self.conflated_through = self.next_sequence;
        let rest = std::iter::from_fn(|| self.backlog.remove(self.backlog.first_from(from)?.place));
        for (before, entry) in keys.conflate(rest) {
            if entry.place != before && entry.place.sequence() <= self.run_through {
                // A restart could bring back the one that it replaces, to cross a link after it.
                self.renumbering.note_all(self.next_sequence);
            }
            self.clear(cx, entry.place);
            self.shelf.moved(cx, &entry, before.sequence());
            self.backlog.insert(entry);
        }
    }

    /// Does what has fallen due, for up to about `count_max` messages.
    pub fn catch_up_with_time(&mut self, cx: &mut Context, count_max: usize) {
        let mut count = 0;
        while count < count_max
            && let Some(entry) = self.deferred.pop_due(cx.now.tick)
        {
            count += 1;
            self.expire(cx, entry);
        }
        while count < count_max
            && let Some(mut entry) = self.later.pop_due(cx.now.tick)
        {
            count += 1;
            if entry.message.is_expired(cx.now.wall) {
                self.expire(cx, entry);
            } else if entry.message.is_scheduled() {
                let before = entry.place;
                (entry.message, entry.place) = (entry.message.into_due(), self.next_place());
                self.find_place(cx, &mut entry, true);
                self.shelf.moved(cx, &entry, before.sequence());
                if self.shelf.keeps(&entry.message) {
                    self.note_replayable();
                }
                self.backlog.insert(entry);
            } else {
                self.settle(cx, entry, &Outcome::Released, SeatId::default());
            }
        }
        while count < count_max
            && let Some(places) = self.backlog.next_expired(cx.now.wall)
        {
            count += 1 + places.len();
            for place in places {
                let entry = self.backlog.remove(place).expect("it was just found");
                self.expire(cx, entry);
            }
        }
    }

    /// When `catch_up_with_time` next has something to do.
    pub fn next_due(&self, cx: &Context) -> Option<Tick> {
        let expiry = self.backlog.next_expiry().map(|time| cx.now.tick_at(time));
        [self.later.next_due(), self.deferred.next_due(), expiry]
            .into_iter()
            .flatten()
            .min()
    }
}
