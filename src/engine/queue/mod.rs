//! A queue at its home. A durable or shared subscription is one too, fed by a topic.
//!
//! The `Stock` has the messages and the `Seats` have the consumers. Whatever happens to either is
//! only noted; `run` then does all that follows from it, once a turn.

mod aside;
mod backlog;
mod browsing;
mod carriers;
mod cursor;
mod doubts;
mod enlisted;
mod errands;
mod groups;
mod jobs;
mod keys;
mod leases;
mod locks;
mod orders;
mod pressure;
mod renumbering;
mod rest;
mod rules;
mod seat;
mod seats;
mod shelf;
mod stock;
mod waits;

use std::collections::BTreeMap;
use std::time::Duration;

use backlog::{Backlog, Entry, Place, RANKS};
pub use carriers::PULLED_MAX;
use enlisted::Enlisted;
pub use jobs::{Allowance, Bookmark, Waiting};
use pressure::Pressure;
pub use rules::Rules;
use seats::Seats;
pub use shelf::Shelf;
use slotmap::KeyData;
use stock::Stock;
use waits::Waits;

use super::context::Context;
use super::envelope::{Notice, TransactionAddress};
use super::memory::REVIEW_INTERVAL;
use super::{
    Counters, Envelope, Footprint, LinkKey, LockToken, Outcome, Owner, Refusal, Returns, Room,
    SeatId, ShardId, SubscriptionName, Tick,
};
use crate::message::{Message, Name};
use crate::store::{Held, Items, Position};

/// Messages that one queue may look at for its consumers in a turn.
const DISPATCH_WORK_MAX: usize = 16_384;

/// Messages that may expire or fall due in one queue in a turn.
const TIMED_WORK_MAX: usize = 1024;

pub struct Queue {
    stock: Stock,
    seats: Seats,
    pressure: Pressure,
    /// Since when every dispatch has left messages waiting.
    backed_up_since: Option<Tick>,
    /// How many the last one left.
    left_waiting: usize,
    waits: Waits,
    /// Whether it left a link with room, so that none of those is for that link.
    has_idle_carrier: bool,
    outflow: Option<Box<rest::Outflow>>,
    /// Where an operator last looked in its pages.
    bookmark: Option<Box<Bookmark>>,
    /// The links that carry its messages or have been asked to, each with the connection that was.
    called: BTreeMap<LinkKey, Option<(ShardId, Owner)>>,
    enlisted: BTreeMap<TransactionAddress, Enlisted>,
    /// Deferred messages that a client has, each with the end of its lock.
    fetched: BTreeMap<LockToken, (Entry, Tick)>,
}

/// When a queue must run again, even if nothing happens to it.
pub enum Next {
    Turn,
    At(Option<Tick>),
}

impl Queue {
    /// `source` is where its messages come from, unless that is a wildcard.
    pub fn new(
        rules: Rules,
        shelf: Shelf,
        source: Option<&Name>,
        subscription: Option<SubscriptionName>,
    ) -> Self {
        let mut stock = Stock::new(rules, shelf, subscription);
        source.map(|name| stock.source_number(name));
        Self {
            stock,
            seats: Seats::default(),
            pressure: Pressure::default(),
            backed_up_since: None,
            left_waiting: 0,
            waits: Waits::default(),
            has_idle_carrier: false,
            outflow: None,
            bookmark: None,
            called: BTreeMap::new(),
            enlisted: BTreeMap::new(),
            fetched: BTreeMap::new(),
        }
    }

    pub fn rules(&self) -> &Rules {
        &self.stock.rules
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.stock.set_rules(rules);
    }

    pub fn counters(&self) -> Counters {
        self.stock.counters()
    }

    /// Since when the oldest message in its backlog or its pages has waited there.
    pub fn oldest_pending(&self) -> Option<Tick> {
        let in_memory = self.stock.backlog.oldest().map(Place::sequence);
        (self.waits).since(in_memory.unwrap_or(self.stock.next_sequence + 1))
    }

    pub fn dead_letters(&self) -> u64 {
        self.stock.dead_letters + self.stock.paged_dead_letters.min(self.stock.spool.len())
    }

    pub fn footprint(&self) -> Footprint {
        Footprint {
            memory_bytes: self.stock.bytes,
            paged: self.stock.spool.len(),
            paged_bytes: self.stock.spool.bytes(),
        }
    }

    pub fn returns(&self) -> Returns {
        Returns {
            deferred: self.stock.deferred.len() as u64,
            ..self.stock.returns
        }
    }

    /// Where its messages were sent, unless that is a wildcard.
    pub fn source(&self) -> &Name {
        self.stock.source(0)
    }

    pub fn shelf(&self) -> Shelf {
        self.stock.shelf
    }

    #[inline]
    pub fn room(&self, cx: &Context, is_durable: bool) -> Room {
        self.stock.room(cx, is_durable)
    }

    pub fn consumers(&self) -> usize {
        self.seats.len()
    }

    pub fn is_unused(&self) -> bool {
        let Counters {
            pending, in_flight, ..
        } = self.counters();
        let pending_max = match self.seats.have_ever_been_taken() {
            true => self.rules().handling.idle_delete_messages_max,
            false => 0,
        };
        self.seats.len() == 0 && in_flight == 0 && pending <= pending_max as u64
    }

    pub fn has_consumer_for(&self, message: &Message) -> bool {
        self.seats.any_selects(message)
    }

    #[inline(always)]
    pub fn enter(&mut self, cx: &mut Context, source: &Name, message: Message) {
        let source = match self.stock.shelf.has_sources {
            true => self.stock.source_number(source),
            false => 0,
        };
        self.stock.enter(cx, source, message);
    }

    /// Closes every consumer, and lets go of every message. Returns what became of them.
    pub fn end(&mut self, cx: &mut Context, reason: Refusal) -> Counters {
        cx.memory.release(self.stock.bytes);
        if let Some(keeping) = &mut cx.keeping {
            keeping.log.delete(self.stock.shelf.key);
            // A subscription that came back would fill up unseen.
            if self.stock.shelf.is_kept && self.stock.subscription.is_some() {
                keeping.note_unsubscribed();
            }
        }
        let ids = self.seats.ids();
        for mut seat in ids.iter().filter_map(|&id| self.seats.remove(id)) {
            seat.notify(cx, Notice::Ended(reason));
            if let Some(name) = &self.stock.subscription {
                tell_left(cx, name, true);
            }
        }
        self.counters().ended()
    }

    pub fn restore(&mut self, cx: &mut Context, held: Held) {
        self.stock.restore(cx, held);
    }

    pub fn settle_restored(&mut self, cx: &mut Context, sequence: u64, rejects: bool) {
        let mut places = (0..RANKS as u8).map(|priority| Place::new(priority, sequence));
        if let Some(entry) = places.find_map(|place| self.stock.backlog.remove(place)) {
            let outcome = if rejects {
                Outcome::Rejected(None)
            } else {
                Outcome::Accepted
            };
            self.stock.settle(cx, entry, &outcome, SeatId::default());
        }
    }

    pub fn paged_in(&mut self, cx: &mut Context, items: Items, end: Position) {
        let first = self.stock.next_sequence + 1;
        self.stock.paged_in(cx, items, end);
        (self.seats).note_paged_in(first..self.stock.next_sequence + 1);
    }

    pub fn peeked(&mut self, token: u64, items: Items, end: Position) {
        let seat = self.seats.get_mut(KeyData::from_ffi(token).into());
        if let Some(browsing) = seat.and_then(|seat| seat.browsing.as_mut()) {
            browsing.receive(items, end);
        }
    }

    /// An error means that a subscription has passed a hard limit, and cannot go on.
    pub fn run(&mut self, cx: &mut Context) -> Result<Next, Refusal> {
        self.end_locks(cx);
        let (now, stock) = (cx.now.tick, &mut self.stock);
        let mut not_before = now;
        if stock.next_due(cx).is_some_and(|due| due <= now) {
            match cx.has_room_for_background() {
                true => stock.catch_up_with_time(cx, TIMED_WORK_MAX),
                false => not_before = now + Duration::from_millis(1),
            }
        }
        stock.spool.note_synced(cx);
        let awaits_numbers = !self.called.is_empty() && stock.renumbering.sync(cx);
        let dispatched = self.seats.dispatch(cx, stock, DISPATCH_WORK_MAX);
        stock.end_dispatch(self.seats.len() > 0);
        self.left_waiting = stock.backlog.len() + stock.spool.len() as usize;
        self.backed_up_since = (self.left_waiting > 0).then(|| self.backed_up_since.unwrap_or(now));
        if let (count @ 1.., last) = std::mem::take(&mut stock.handed) {
            stock.crossed_through = stock.crossed_through.max(last);
            let age = self.waits.since(last).map(|since| now.since(since));
            cx.meter.note_handed(count, age);
        }
        match self.left_waiting > 0 {
            // Those in pages will get the next sequences, unless a scheduled message falls due first.
            true => (self.waits).note(now, stock.next_sequence + stock.spool.len()),
            false => self.waits.clear(),
        }
        stock.take_up_next_rules();
        let grace_ends = (self.pressure).trim(cx, stock, &self.seats, dispatched.is_cut);
        self.pressure.bound(cx, stock)?;
        stock.end_run();
        let due = stock.next_due(cx).map(|due| due.max(not_before));
        // Conflating can put a newer message where a consumer has already looked.
        if dispatched.is_cut || due == Some(now) || !stock.refilled.is_empty() {
            return Ok(Next::Turn);
        }
        // Memory that other queues free wakes nobody.
        let waits_for_memory =
            !stock.spool.is_empty() && self.seats.len() > 0 && cx.memory.is_full();
        let retry = waits_for_memory.then(|| now + 10 * REVIEW_INTERVAL);
        let synced = (stock.spool.awaits_sync() || awaits_numbers).then(|| now + REVIEW_INTERVAL);
        let times = [
            due,
            grace_ends,
            dispatched.resumes_at,
            retry,
            synced,
            self.next_lock_end(),
        ];
        Ok(Next::At(times.into_iter().flatten().min()))
    }
}

/// Tells the home of a subscription's name that a consumer which it admitted is gone.
pub fn tell_left(cx: &mut Context, name: &SubscriptionName, unsubscribes: bool) {
    let (home, name) = (cx.home_of_subscription(name), Box::new(name.clone()));
    cx.pass_on(home, Envelope::Left { name, unsubscribes });
}
