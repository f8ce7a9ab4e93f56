//! A queue's messages, from when they enter until they are accounted for. Those in flight are lent
//! to the consumers' seats, and come back through `settle`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use smallvec::SmallVec;

use super::backlog::{Backlog, Entry, Place};
use super::keys::Keys;
use super::rules::Rules;
use crate::config::Eviction;
use crate::engine::context::Context;
use crate::engine::fate::{Fate, Tries};
use crate::engine::letters::{Reason, Scene};
use crate::engine::{Counters, Outcome, SeatId, SubscriptionName, Tick, lifetime};
use crate::message::{Kind, Message, Name};

pub struct Stock {
    pub rules: Rules,
    /// `None` for a queue that producers send to.
    pub subscription: Option<SubscriptionName>,
    /// The queue itself, or each topic that has fed the subscription.
    sources: Vec<Name>,
    source_numbers: HashMap<Name, u32>,
    pub backlog: Backlog,
    /// Scheduled messages, and those that wait out a redelivery delay. By time and sequence.
    later: BTreeMap<(Tick, u64), Entry>,
    next_sequence: u64,
    keys: Option<Keys>,
    /// While this is set, no key has two messages in the backlog.
    pub is_conflating: bool,
    /// The consumers that must not get a message again.
    refusers: HashMap<Place, SmallVec<[SeatId; 1]>>,
    /// Places in the middle of the line that have had a message put in since the last dispatch.
    pub refilled: Vec<Place>,
    /// Of all its messages, those in flight too.
    pub bytes: usize,
    /// Without the two that `counters` works out.
    counters: Counters,
    held: usize,
}

impl Stock {
    pub fn new(rules: Rules, subscription: Option<SubscriptionName>) -> Self {
        let keys = match rules.trim.as_ref().map(|trim| &trim.eviction) {
            Some(Eviction::ByKey(property)) => Some(Keys::new(property.clone())),
            _ => None,
        };
        Self {
            rules,
            subscription,
            sources: Vec::new(),
            source_numbers: HashMap::new(),
            backlog: Backlog::default(),
            later: BTreeMap::new(),
            next_sequence: 0,
            keys,
            is_conflating: false,
            refusers: HashMap::new(),
            refilled: Vec::new(),
            bytes: 0,
            counters: Counters::default(),
            held: 0,
        }
    }

    pub fn counters(&self) -> Counters {
        let pending = self.backlog.len() + self.later.len();
        Counters {
            pending: pending as u64,
            in_flight: (self.held - pending) as u64,
            ..self.counters
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held == 0
    }

    pub fn key_count(&self) -> Option<usize> {
        self.keys.as_ref().map(Keys::len)
    }

    pub fn source(&self, number: u32) -> &Name {
        &self.sources[number as usize]
    }

    pub fn source_number(&mut self, name: &Name) -> u32 {
        if self.sources.first() == Some(name) {
            return 0;
        }
        let number = self.source_numbers.entry(name.clone());
        *number.or_insert_with(|| {
            self.sources.push(name.clone());
            self.sources.len() as u32 - 1
        })
    }

    /// A topic has applied its own times to a subscription's messages.
    #[inline]
    pub fn enter(&mut self, cx: &mut Context, source: u32, mut message: Message) {
        if self.subscription.is_none() {
            message = lifetime::limit(&self.rules.handling.expiry, message, cx.now.wall);
        }
        let entry = Entry {
            message: message.into_detached(),
            place: self.next_place(0),
            source,
            tries: Tries::default(),
        };
        self.counters.entered += 1;
        self.held += 1;
        self.bytes += entry.bytes();
        if entry.message.is_scheduled() {
            let due_at = entry.message.due_at(cx.now.wall).unwrap_or(cx.now.wall);
            self.put_off(cx, cx.now.tick_at(due_at), entry);
        } else {
            self.line_up(entry);
        }
    }

    fn next_place(&mut self, priority: u8) -> Place {
        self.next_sequence += 1;
        Place::new(priority, self.next_sequence)
    }

    /// Puts a message at the back of its rank, or in the place of its key.
    #[inline]
    fn line_up(&mut self, mut entry: Entry) {
        if self.rules.orders_by_priority {
            entry.place = Place::new(entry.message.priority(), entry.place.sequence());
        }
        let Some(keys) = &mut self.keys else {
            return self.backlog.insert(entry);
        };
        keys.enter(&mut entry, |newest| {
            self.is_conflating && self.backlog.get(newest).is_some()
        });
        self.replace(entry);
    }

    /// Puts a message at its place, and evicts whatever is there.
    fn replace(&mut self, entry: Entry) {
        if self.evict(entry.place) {
            self.refilled.push(entry.place);
        }
        self.backlog.insert(entry);
    }

    /// One that expires sooner is looked at then.
    fn put_off(&mut self, cx: &Context, until: Tick, entry: Entry) {
        let expiry = entry.message.expires_at().map(|time| cx.now.tick_at(time));
        let until = until.min(expiry.unwrap_or(until));
        self.later.insert((until, entry.place.sequence()), entry);
    }

    /// Deals with a message that comes back from a seat.
    #[inline]
    pub fn settle(&mut self, cx: &mut Context, mut entry: Entry, outcome: &Outcome, seat: SeatId) {
        let is_superseded = self.is_superseded(&entry, outcome);
        let (handling, message) = (&self.rules.handling, &entry.message);
        match (entry.tries).decide(cx, handling, message, outcome, || is_superseded) {
            Fate::Settled => self.counters.settled += 1,
            Fate::Evicted => self.counters.evicted += 1,
            Fate::Expired => return self.expire(cx, entry),
            Fate::Dead(reason) => match self.scene(&entry).send_letter(cx, message, &reason) {
                true => self.counters.dead_lettered += 1,
                false => self.counters.discarded += 1,
            },
            Fate::Again(delay) => {
                if *outcome == Outcome::Undeliverable {
                    self.refusers.entry(entry.place).or_default().push(seat);
                }
                return self.take_back(cx, entry, delay);
            }
        }
        self.retire(entry);
    }

    fn is_superseded(&self, entry: &Entry, outcome: &Outcome) -> bool {
        *outcome != Outcome::Accepted
            && (self.keys.as_ref()).is_some_and(|keys| keys.is_superseded(entry))
    }

    fn take_back(&mut self, cx: &Context, entry: Entry, delay: Duration) {
        if delay.is_zero() {
            self.refilled.push(entry.place);
            self.backlog.insert(entry);
        } else {
            self.put_off(cx, cx.now.tick + delay, entry);
        }
    }

    pub fn is_refused_by(&self, place: Place, seat: SeatId) -> bool {
        !self.refusers.is_empty()
            && (self.refusers.get(&place)).is_some_and(|seats| seats.contains(&seat))
    }

    fn scene(&self, entry: &Entry) -> Scene<'_> {
        Scene {
            handling: &self.rules.handling,
            kind: match self.subscription {
                Some(_) => Kind::Topic,
                None => Kind::Queue,
            },
            name: self.source(entry.source),
            subscription: self.subscription.as_ref(),
        }
    }

    pub fn expire(&mut self, cx: &mut Context, entry: Entry) {
        (self.scene(&entry)).send_letter(cx, &entry.message, &Reason::Expired);
        self.counters.expired += 1;
        self.retire(entry);
    }

    /// Returns whether a message was waiting there.
    pub fn evict(&mut self, place: Place) -> bool {
        let evicted = self.backlog.remove(place).map(|entry| self.retire(entry));
        self.counters.evicted += u64::from(evicted.is_some());
        evicted.is_some()
    }

    #[inline]
    fn retire(&mut self, entry: Entry) {
        self.held -= 1;
        self.bytes -= entry.bytes();
        if !self.refusers.is_empty() {
            self.refusers.remove(&entry.place);
        }
        // A scheduled message has no say about its key until it is due.
        if let Some(keys) = self.keys.as_mut().filter(|_| !entry.message.is_scheduled()) {
            keys.leave(&entry);
        }
    }

    /// Leaves the newest of each key, and keeps it so until `is_conflating` is cleared.
    pub fn conflate(&mut self) {
        let Some(keys) = self.keys.as_mut().filter(|_| !self.is_conflating) else {
            return;
        };
        self.is_conflating = true;
        for entry in keys.conflate(std::mem::take(&mut self.backlog).into_entries()) {
            self.replace(entry);
        }
    }

    /// Does what has fallen due, for up to about `count_max` messages.
    pub fn catch_up_with_time(&mut self, cx: &mut Context, count_max: usize) {
        let mut count = 0;
        while count < count_max
            && let Some(first) = self.later.first_entry()
            && first.key().0 <= cx.now.tick
        {
            count += 1;
            let mut entry = first.remove();
            if entry.message.is_expired(cx.now.wall) {
                self.expire(cx, entry);
            } else if entry.message.is_scheduled() {
                (entry.message, entry.place) = (entry.message.into_due(), self.next_place(0));
                self.line_up(entry);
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
        let later = self.later.first_key_value().map(|(&(tick, _), _)| tick);
        let expiry = self.backlog.next_expiry().map(|time| cx.now.tick_at(time));
        later.into_iter().chain(expiry).min()
    }
}
