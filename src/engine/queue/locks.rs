//! A queue's timekeeping for locks: those of its seats, of outcomes that wait in a transaction, and
//! of deferred messages that have been fetched.

use super::leases::Leases;
use super::seats::Seats;
use super::{Queue, TIMED_WORK_MAX};
use crate::engine::context::Context;
use crate::engine::envelope::{Notice, TransactionAddress};
use crate::engine::lock::Locking;
use crate::engine::{Envelope, LockToken, Outcome, SeatId, Settlement, Tick};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Seat(SeatId),
    Transaction(TransactionAddress),
    Fetch(LockToken),
}

impl Seats {
    /// Notes when a seat's first lock ends.
    pub(super) fn arm(&mut self, id: SeatId) {
        if let Some(leases) = &mut self.seats[id].leases
            && leases.armed != leases.next_end()
        {
            let before = leases.armed;
            leases.armed = leases.next_end();
            before.map(|end| self.lock_ends.remove(&(end, Holder::Seat(id))));
            (self.lock_ends).extend(leases.armed.map(|end| (end, Holder::Seat(id))));
        }
    }

    pub(super) fn disarm(&mut self, id: SeatId, leases: Option<&Leases>) {
        if let Some(end) = leases.and_then(|own| own.armed) {
            self.lock_ends.remove(&(end, Holder::Seat(id)));
        }
    }
}

impl Queue {
    /// Gives a seat the queue's present lock. A message that has a lock already keeps that.
    pub fn lock_seat(&mut self, cx: &mut Context, id: SeatId) -> Option<Locking> {
        let (handling, seat) = (&self.stock.rules.handling, self.seats.get_mut(id)?);
        let holds = seat.terms.settlement == Settlement::OnOutcome
            && seat.terms.carrier.is_none()
            && !seat.terms.browses;
        let Some(duration) = handling.lock().filter(|_| holds) else {
            let leases = seat.leases.take();
            self.seats.disarm(id, leases.as_deref());
            return None;
        };
        let locking = Locking {
            holder: (seat.leases.as_ref())
                .map_or_else(|| cx.random.u64(..), |own| own.locking.holder),
            duration: duration.min(cx.config.limits.lock_duration_max),
            has_window: handling.lock_window,
        };
        match &mut seat.leases {
            Some(leases) => leases.locking = locking,
            None => {
                let mut leases = Leases::new(locking);
                if let Some((last, _)) = seat.in_flight.iter_from(0).last() {
                    leases.add(cx.now.tick, 0..last + 1);
                }
                seat.leases = Some(Box::new(leases));
                self.seats.arm(id);
            }
        }
        Some(locking)
    }

    /// Comes after a change of rules.
    pub fn relock(&mut self, cx: &mut Context) {
        for id in self.seats.ids() {
            let locking = self.lock_seat(cx, id);
            self.notify(cx, id, Notice::Locking(locking));
        }
    }

    #[inline]
    pub(super) fn next_lock_end(&self) -> Option<Tick> {
        self.seats.lock_ends.first().map(|&(end, _)| end)
    }

    pub(super) fn end_locks(&mut self, cx: &mut Context) {
        for _ in 0..TIMED_WORK_MAX {
            if self.next_lock_end().is_none_or(|end| end > cx.now.tick) {
                return;
            }
            match self.seats.lock_ends.pop_first().expect("it has an end").1 {
                Holder::Seat(id) => {
                    let seat = self.seats.get_mut(id).expect("leaving disarms it");
                    let leases = seat.leases.as_mut().expect("so does losing these");
                    leases.armed = None;
                    let lapsed = leases.lapse(cx.now.tick, &seat.in_flight);
                    if !lapsed.is_empty() {
                        seat.notify(cx, Notice::Lapse(lapsed));
                    }
                    self.seats.arm(id);
                }
                Holder::Transaction((shard, id)) => cx.post.send(shard, Envelope::Lapse(id)),
                Holder::Fetch(token) => {
                    let (entry, _) = self.fetched.remove(&token).expect("settling disarms it");
                    self.stock.returns.abandoned_by_lock += 1;
                    self.stock.settle_fetched(cx, entry, &Outcome::Failed);
                }
            }
        }
    }
}
