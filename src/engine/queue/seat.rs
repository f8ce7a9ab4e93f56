//! One consumer, as its queue knows it: what it may be handed, and what it has.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;

use super::backlog::Entry;
use super::browsing::Browsing;
use super::cursor::Cursor;
use super::leases::Leases;
use super::stock::Stock;
use crate::engine::context::Context;
use crate::engine::envelope::{Credit, Lent, Notice, WINDOW, WINDOW_BYTES};
use crate::engine::unsettled::Unsettled;
use crate::engine::{ConsumerId, Envelope, LockToken, ShardId, Terms, Tick};
use crate::message::Message;
use crate::selector::Selector;

/// How late a timer may be and still have its messages made up for.
const PACE_SLACK: Duration = Duration::from_millis(10);

/// The copies that a queue keeps of a burst in flight share allocations of up to this size. One that
/// outlasts its neighbours is then given its own.
const PACK_BYTES_MAX: usize = 16 << 10;
const PACK_COUNT_MIN: usize = 8;

pub struct Seat {
    shard: ShardId,
    consumer: ConsumerId,
    pub terms: Terms,
    pub selector: Option<Arc<Selector>>,
    /// Counts the queue's consumers as they come.
    pub arrival: u64,
    pub credit: Credit,
    next_ticket: u64,
    handed_bytes: u64,
    /// Handed over in this dispatch. They cross to the consumer's shard in one envelope.
    outgoing: VecDeque<Lent>,
    /// How many the last dispatch handed over.
    usual_count: usize,
    pack: BytesMut,
    /// By ticket.
    pub in_flight: Unsettled<Entry>,
    /// Present while its deliveries are locked.
    pub leases: Option<Box<Leases>>,
    pub cursor: Option<Box<Cursor>>,
    /// Present while a browser is in the pages.
    pub browsing: Option<Box<Browsing>>,
    last_source: Option<u32>,
    /// Under a rate cap, when it may next be handed a message.
    pub rests_until: Tick,
    pub is_listed: bool,
    pub listed_at: Tick,
    /// The last time that it had room and had to wait for messages.
    pub starved_until: Tick,
    /// Passed over for its threshold, and not yet reported.
    pub skipped: u64,
    pub has_groups: bool,
    /// Whether it has ever settled in a transaction.
    pub is_transacted: bool,
}

impl Seat {
    pub fn new(
        (shard, consumer): (ShardId, ConsumerId),
        terms: Terms,
        selector: Option<Arc<Selector>>,
    ) -> Self {
        Self {
            shard,
            consumer,
            terms,
            selector,
            arrival: 0,
            credit: Credit::default(),
            next_ticket: 0,
            handed_bytes: 0,
            outgoing: VecDeque::new(),
            usual_count: 0,
            pack: BytesMut::new(),
            in_flight: Unsettled::default(),
            leases: None,
            cursor: None,
            browsing: None,
            last_source: None,
            rests_until: Tick::ZERO,
            is_listed: false,
            listed_at: Tick::ZERO,
            starved_until: Tick::ZERO,
            skipped: 0,
            has_groups: false,
            is_transacted: false,
        }
    }

    pub fn notify(&mut self, cx: &mut Context, notice: Notice) {
        self.flush(cx);
        (cx.post).send(self.shard, Envelope::Consumer(self.consumer, notice));
    }

    pub fn needs_flush(&self) -> bool {
        !self.outgoing.is_empty()
    }

    pub fn flush(&mut self, cx: &mut Context) {
        if self.skipped > 0 {
            let skipped = Notice::Skipped(std::mem::take(&mut self.skipped));
            (cx.post).send(self.shard, Envelope::Consumer(self.consumer, skipped));
        }
        if self.needs_flush() {
            if let Some(leases) = &mut self.leases {
                leases.add(
                    cx.now.tick,
                    self.next_ticket - self.outgoing.len() as u64..self.next_ticket,
                );
                let until = Notice::LockedUntil(cx.now.wall + leases.locking.duration);
                (cx.post).send(self.shard, Envelope::Consumer(self.consumer, until));
            }
            (self.usual_count, self.pack) = (self.outgoing.len(), BytesMut::new());
            let handed = Notice::Handed(std::mem::take(&mut self.outgoing));
            (cx.post).send(self.shard, Envelope::Consumer(self.consumer, handed));
        }
    }

    /// Whether that is the lock on one of its messages, and has not run out.
    pub fn holds(&self, LockToken { holder, ticket }: LockToken) -> bool {
        let leases = self
            .leases
            .as_ref()
            .filter(|own| own.locking.holder == holder);
        leases.is_some_and(|own| own.end_of(ticket).is_some())
            && self
                .in_flight
                .iter_from(ticket)
                .next()
                .is_some_and(|(own, _)| own == ticket)
    }

    /// Messages that it has credit for.
    pub fn credit_left(&self) -> u64 {
        self.credit.limit.saturating_sub(self.next_ticket)
    }

    pub fn void_credit(&mut self) {
        (self.credit.limit, self.credit.question) = (self.next_ticket, None);
    }

    /// Says that there is nothing more, if it has asked. One without room will ask again.
    pub fn answer_dry(&mut self, cx: &mut Context) {
        if let Some(question) = self.credit.question.filter(|_| self.has_room()) {
            self.notify(cx, Notice::Dry(question));
            self.void_credit();
        }
    }

    /// However much credit it has, only a window of messages waits for its socket. The rest stay
    /// in the queue, for other consumers and for eviction.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.next_ticket < self.credit.limit.min(self.credit.taken + WINDOW)
            && self.handed_bytes < self.credit.taken_bytes + WINDOW_BYTES
    }

    /// Hands a message over, and keeps a copy until it is settled.
    #[inline(always)]
    pub fn lend(&mut self, cx: &mut Context, stock: &Stock, mut entry: Entry) {
        let bytes = entry.message.bytes();
        let pack_bytes = PACK_BYTES_MAX.min(self.usual_count * bytes);
        let kept = if entry.message.is_in_read_buffer() && pack_bytes >= PACK_COUNT_MIN * bytes {
            if self.pack.capacity() < bytes {
                self.pack = BytesMut::with_capacity(pack_bytes);
            }
            entry.message.packed(&mut self.pack)
        } else {
            entry.message.detached()
        };
        let lent = std::mem::replace(&mut entry.message, kept);
        let ticket = self.hand(cx, stock, entry.source, entry.lent_as(lent));
        self.in_flight.push(ticket, entry);
    }

    /// The same, where the consumer is to get `lent` in its stead.
    #[inline(never)]
    pub fn lend_as(&mut self, cx: &mut Context, stock: &Stock, mut entry: Entry, lent: Message) {
        entry.message.detach();
        let ticket = self.hand(cx, stock, entry.source, entry.lent_as(lent));
        self.in_flight.push(ticket, entry);
    }

    /// Takes back the messages of these tickets, and returns how many there were.
    #[inline]
    pub fn take_back(
        &mut self,
        tickets: RangeInclusive<u64>,
        visit: impl FnMut(u64, Entry),
    ) -> usize {
        let count = self.in_flight.take(tickets, visit);
        (self.in_flight.stragglers()).for_each(|entry| entry.message.detach());
        count
    }

    /// Returns the message's ticket. It leaves with the next `flush`.
    #[inline(always)]
    pub fn hand(&mut self, cx: &mut Context, stock: &Stock, source: u32, lent: Lent) -> u64 {
        if self.last_source.replace(source) != Some(source) {
            self.notify(cx, Notice::From(stock.source(source).clone()));
        }
        self.handed_bytes += lent.message.bytes() as u64;
        if self.outgoing.is_empty() {
            self.outgoing.reserve(self.usual_count);
        }
        self.outgoing.push_back(lent);
        self.next_ticket += 1;
        self.next_ticket - 1
    }

    pub fn pace(&mut self, now: Tick, per_second: u32) {
        let is_on_time = now.since(self.rests_until) <= PACE_SLACK;
        let from = if is_on_time { self.rests_until } else { now };
        self.rests_until = from + Duration::from_secs(1) / per_second;
    }
}
