//! A queue's consumer, on its own shard. It holds copies of the messages that the queue has handed
//! over until the socket takes them, and turns credit and outcomes into orders for the queue.

mod locking;

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::Vitals;
use super::locks::Locks;
use crate::engine::context::Context;
use crate::engine::envelope::{Credit, Lent, Order, SeatAddress, WINDOW, WINDOW_BYTES};
use crate::engine::unsettled::Unsettled;
use crate::engine::{
    Drained, Envelope, Event, Leaving, Outcome, Outgoing, Outlet, Owner, Settlement, ShardId,
    Terms, Tick, TransactionId,
};
use crate::message::{Amendment, Name, Serial};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    Flowing,
    /// The queue has been asked whether it has more, under this number.
    Asked(u32),
    Dry,
}

pub struct Taker {
    owner: Owner,
    pub home: ShardId,
    /// Of its messages' serials.
    pub stream: u64,
    pub seat: SeatAddress,
    terms: Terms,
    credit: u32,
    /// The most credit it has had at once.
    pub prefetch: u32,
    /// Of the deliveries that it holds, and of those with the ones that it has lost.
    unsettled_max: usize,
    tokens_max: usize,
    /// What a bound on staleness allows.
    held_max: usize,
    locks: Option<Box<Locks>>,
    threshold_ms: u32,
    /// The first has the ticket `taken`.
    waiting: VecDeque<Lent>,
    waiting_since: Tick,
    taken: u64,
    taken_bytes: u64,
    /// Where messages come from, each from a ticket on.
    sources: VecDeque<(u64, Name)>,
    /// Tickets, by the token that they were sent with.
    unsettled: Unsettled<u64>,
    told: Credit,
    supply: Supply,
    questions: u32,
    /// Until the queue answers a recall, whatever arrives is already its own again.
    is_recalling: bool,
}

impl Taker {
    pub fn new(
        cx: &Context,
        owner: Owner,
        (home, seat): (ShardId, SeatAddress),
        terms: Terms,
    ) -> Self {
        Self {
            owner,
            home,
            stream: 0,
            seat,
            terms,
            credit: 0,
            prefetch: 0,
            threshold_ms: 0,
            unsettled_max: cx.config.limits.unsettled_max,
            tokens_max: cx.config.limits.unsettled_max,
            held_max: usize::MAX,
            locks: None,
            waiting: VecDeque::new(),
            waiting_since: cx.now.tick,
            taken: 0,
            taken_bytes: 0,
            sources: VecDeque::new(),
            unsettled: Unsettled::default(),
            told: Credit::default(),
            supply: Supply::Flowing,
            questions: 0,
            is_recalling: false,
        }
    }

    #[inline]
    pub fn usable_credit(&self) -> usize {
        let unsettled = self.unsettled.len();
        let unsettled_max = self.unsettled_max.min(self.held_max);
        let room = match &self.locks {
            None => unsettled_max.saturating_sub(unsettled),
            Some(locks) => {
                let max = self.tokens_max.min(unsettled_max + locks.lost_count());
                locks.room(unsettled).min(max.saturating_sub(unsettled))
            }
        };
        room.min(self.credit as usize)
    }

    pub fn limit_unsettled(&mut self, cx: &mut Context, max: Option<usize>) {
        let max = (cx.config.limits.unsettled_max).min(max.unwrap_or(usize::MAX));
        if std::mem::replace(&mut self.unsettled_max, max) != max {
            self.tell_progress(cx);
            self.offer_or_recall(cx);
        }
    }

    pub fn limit_held(&mut self, cx: &mut Context, max: usize) {
        if std::mem::replace(&mut self.held_max, max) != max {
            self.tell_progress(cx);
            self.offer_or_recall(cx);
        }
    }

    pub fn set_threshold(&mut self, cx: &mut Context, ms: u32) {
        if std::mem::replace(&mut self.threshold_ms, ms) != ms {
            self.tell_credit(cx);
        }
    }

    pub fn count_among(&self, tokens: &RangeInclusive<u64>, max: usize) -> usize {
        self.unsettled.count_among(tokens, max)
    }

    pub fn window(&self) -> (u32, usize) {
        (self.credit, self.unsettled.len())
    }

    pub fn vitals(&self) -> Vitals {
        let handed = (self.waiting.len() as u64, self.waiting_since);
        Vitals {
            unacknowledged: self.unsettled.len() as u64,
            prefetch: (self.prefetch as usize).min(self.unsettled_max) as u32,
            has_credit: self.usable_credit() > 0,
            handed: (!self.waiting.is_empty()).then_some(handed),
            ..Vitals::default()
        }
    }

    pub fn ask_for_backlog(&self, cx: &mut Context) {
        (cx.post).send(self.home, Envelope::Seat(self.seat, Order::Probe));
    }

    pub fn ask_if_awaited(&self, cx: &mut Context) {
        (cx.post).send(self.home, Envelope::Seat(self.seat, Order::Inquire));
    }

    pub fn set_credit(&mut self, cx: &mut Context, credit: u32) {
        if self.credit == 0 && credit > 0 {
            self.note_asking(cx);
        }
        (self.credit, self.supply) = (credit, Supply::Flowing);
        self.prefetch = self.prefetch.max(credit);
        self.tell_credit(cx);
        self.offer_or_recall(cx);
    }

    pub fn ask_if_dry(&mut self, cx: &mut Context) {
        self.note_starving();
        self.questions = self.questions.wrapping_add(1);
        self.supply = Supply::Asked(self.questions);
        self.tell_credit(cx);
    }

    fn current_credit(&self) -> Credit {
        Credit {
            limit: self.taken + self.usable_credit() as u64,
            taken: self.taken,
            taken_bytes: self.taken_bytes,
            threshold_ms: self.threshold_ms,
            question: match self.supply {
                Supply::Asked(question) => Some(question),
                Supply::Flowing | Supply::Dry => None,
            },
        }
    }

    fn tell_credit(&mut self, cx: &mut Context) {
        if self.is_recalling || self.supply == Supply::Dry {
            return;
        }
        self.told = self.current_credit();
        match self.last_order(cx) {
            Some(Order::Credit(earlier)) => *earlier = self.told,
            _ => cx.post.send(
                self.home,
                Envelope::Seat(self.seat, Order::Credit(self.told)),
            ),
        }
    }

    /// Each word wakes the queue's shard, so it is told only of what could let it send more.
    fn tell_progress(&mut self, cx: &mut Context) {
        let now = self.current_credit();
        if now.limit != self.told.limit
            || now.taken - self.told.taken >= WINDOW / 4
            || now.taken_bytes - self.told.taken_bytes >= WINDOW_BYTES / 4
        {
            self.tell_credit(cx);
        }
    }

    /// Its own order, if that is the last thing waiting for the ring and so can still be changed.
    fn last_order<'a>(&self, cx: &'a mut Context) -> Option<&'a mut Order> {
        match cx.post.outbox(self.home).back_mut()? {
            Envelope::Seat(seat, order) if *seat == self.seat => Some(order),
            _ => None,
        }
    }

    fn order(&self, cx: &mut Context, order: Order) {
        cx.ask(self.home, Envelope::Seat(self.seat, order));
    }

    /// Messages that have lost their credit go back, for other consumers. A browser's are copies.
    fn offer_or_recall(&mut self, cx: &mut Context) {
        if self.waiting.is_empty() {
        } else if self.usable_credit() > 0 {
            cx.tell(self.owner, Event::Behind);
        } else if !self.terms.browses {
            self.order(cx, Order::Recall(self.taken));
            self.is_recalling = true;
            self.drop_waiting();
        }
    }

    #[inline]
    fn pop(&mut self) -> u64 {
        let lent = self.waiting.pop_front().expect("the caller looked");
        self.taken_bytes += lent.message.bytes() as u64;
        self.taken += 1;
        self.taken - 1
    }

    pub fn note_source(&mut self, name: Name) {
        (self.sources).push_back((self.taken + self.waiting.len() as u64, name));
    }

    pub fn arrive(&mut self, cx: &mut Context, mut messages: VecDeque<Lent>) {
        if self.waiting.is_empty() {
            (self.waiting, self.waiting_since) = (messages, cx.now.tick);
            match self.is_recalling {
                true => self.drop_waiting(),
                false => self.offer_or_recall(cx),
            }
        } else {
            // Behind a socket that has stalled, they must not keep read buffers alive.
            messages.iter_mut().for_each(|lent| lent.message.detach());
            self.waiting.extend(messages);
        }
    }

    fn drop_waiting(&mut self) {
        while !self.waiting.is_empty() {
            self.pop();
        }
    }

    pub fn dry(&mut self, cx: &mut Context, question: u32) {
        if self.supply == Supply::Asked(question) {
            self.supply = Supply::Dry;
            cx.tell(self.owner, Event::Behind);
        }
    }

    pub fn recalled(&mut self, cx: &mut Context) {
        self.is_recalling = false;
        self.tell_credit(cx);
    }

    pub fn drain<O: Outlet>(&mut self, cx: &mut Context, outlet: &mut O) -> Drained {
        if O::KEEPS_MESSAGES {
            (self.waiting.iter_mut()).for_each(|lent| lent.message.detach());
        }
        if let Some(locks) = &mut self.locks
            && locks.held(self.unsettled.len()) == 0
        {
            locks.window.note_busy(cx.now.tick);
        }
        while let Some(lent) = self.waiting.front()
            && self.usable_credit() > 0
            && outlet.has_room()
        {
            while self
                .sources
                .get(1)
                .is_some_and(|&(from, _)| from <= self.taken)
            {
                self.sources.pop_front();
            }
            if lent
                .message
                .is_expired(cx.now.wall.after_ms(self.threshold_ms))
            {
                // One that is only within the threshold is kept for another consumer.
                let outcome = match lent.message.is_expired(cx.now.wall) {
                    true => Outcome::Expired,
                    false => Outcome::Released,
                };
                let ticket = self.pop();
                self.report(cx, ticket..ticket + 1, &outcome, None);
                continue;
            }
            let outgoing = Outgoing {
                message: &lent.message,
                destination: &self.sources[0].1,
                failures: lent.failures,
                sequence: lent.sequence,
                serial: Serial {
                    stream: self.stream,
                    sequence: lent.sequence,
                },
                forms: &|| cx.conversions.of(&lent.message),
                lock: self.locks.as_mut().and_then(|locks| locks.lock(self.taken)),
            };
            let Some(token) = outlet.send(outgoing) else {
                return Drained::OutletFull;
            };
            self.credit -= 1;
            let ticket = self.pop();
            match self.terms.settlement {
                Settlement::OnOutcome => self.unsettled.push(token, ticket),
                Settlement::OnSend => self.report(cx, ticket..ticket + 1, &Outcome::Accepted, None),
            }
        }
        if self.waiting.is_empty() {
            self.waiting = VecDeque::new();
        }
        self.tell_progress(cx);
        if self.usable_credit() == 0 {
            self.offer_or_recall(cx);
            Drained::Done
        } else if !self.waiting.is_empty() {
            Drained::OutletFull
        } else if let Supply::Asked(_) = self.supply {
            Drained::Paused
        } else {
            Drained::Done
        }
    }

    pub fn settle(
        &mut self,
        cx: &mut Context,
        tokens: RangeInclusive<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) -> usize {
        let was_held_back = self.usable_credit() == 0;
        let mut unsettled = std::mem::take(&mut self.unsettled);
        let mut late = 0;
        let count = unsettled.take(tokens, |_, ticket| {
            match self
                .locks
                .as_mut()
                .is_some_and(|locks| locks.settle(ticket))
            {
                true => late += 1,
                false => self.report(cx, ticket..ticket + 1, outcome, transaction),
            }
        });
        self.unsettled = unsettled;
        // Giving back a message unseen is no work, and loses nothing.
        if let Some(locks) = &mut self.locks
            && count > 0
            && *outcome != Outcome::Released
        {
            locks.window.note_finished(cx.now.tick, count);
            locks.late_count += late;
            if late > 0 {
                self.order(cx, Order::Late(late));
            }
        }
        self.tell_progress(cx);
        if was_held_back {
            self.offer_or_recall(cx);
        }
        count
    }

    pub fn amend(&self, cx: &mut Context, tokens: RangeInclusive<u64>, amendment: &Arc<Amendment>) {
        let open = self.unsettled.iter_from(*tokens.start());
        for (_, &ticket) in open.take_while(|(token, _)| token <= tokens.end()) {
            self.order(cx, Order::Amend(ticket, amendment.clone()));
        }
    }

    /// A run of outcomes that are alike takes one envelope.
    #[inline]
    fn report(
        &self,
        cx: &mut Context,
        tickets: Range<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) {
        match self.last_order(cx) {
            Some(Order::Settle {
                tickets: earlier,
                outcome: same,
                transaction: within,
            }) if earlier.end == tickets.start && same == outcome && *within == transaction => {
                earlier.end = tickets.end;
            }
            _ if self.terms.browses => {}
            _ => {
                let outcome = outcome.clone();
                let order = Order::Settle {
                    tickets,
                    outcome,
                    transaction,
                };
                self.order(cx, order);
            }
        }
    }

    pub fn leave(mut self, cx: &mut Context, leaving: Leaving) {
        self.end_locking(cx);
        let unsent_from = self.taken;
        self.order(
            cx,
            Order::Leave {
                unsent_from,
                leaving,
            },
        );
    }
}
