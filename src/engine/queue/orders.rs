//! What a consumer's shard tells its queue: that it has come, its credit, its outcomes, that it has left.

use super::seat::Seat;
use super::{Queue, tell_left};
use crate::engine::context::Context;
use crate::engine::envelope::{Joining, Notice, Order};
use crate::engine::{Leaving, Outcome, SeatId, ShardId, Source, Terms, consumers};
use crate::message::Kind;

impl Queue {
    /// The consumer hears nothing until `notify`. A subscription's selector is its own, and has
    /// been applied to every message that is here.
    pub fn seat(&mut self, joining: &Joining) -> SeatId {
        let selector = match &joining.source {
            Source::Plain(selection) => selection.filter.selector.clone(),
            Source::Named { .. } | Source::Existing(_) => None,
        };
        let Terms {
            browses,
            is_exclusive,
            priority,
            ..
        } = joining.terms;
        let terms = Terms {
            is_exclusive: !browses && (is_exclusive || self.rules().all_exclusive),
            priority: if joining.terms.carrier.is_some() {
                i32::MIN
            } else if self.rules().handling.consumer_priority {
                priority
            } else {
                0
            },
            ..joining.terms
        };
        if let Some(carrier) = terms.carrier {
            self.called.entry(carrier.link).or_default();
        }
        let address = (joining.shard, joining.consumer);
        self.seats.add(Seat::new(address, terms, selector))
    }

    pub fn notify(&mut self, cx: &mut Context, id: SeatId, notice: Notice) {
        if let Some(seat) = self.seats.get_mut(id) {
            seat.notify(cx, notice);
        }
    }

    /// A seat that has been closed meanwhile is ignored.
    pub fn obey(&mut self, cx: &mut Context, from: ShardId, id: SeatId, order: Order) {
        let (Some(seat), stock) = (self.seats.get_mut(id), &mut self.stock) else {
            return;
        };
        match order {
            Order::Credit(credit) => self.seats.set_credit(id, credit, cx.now.tick),
            Order::Settle {
                tickets,
                outcome,
                transaction: None,
            } => {
                let tickets = tickets.start..=tickets.end - 1;
                let count =
                    seat.take_back(tickets, |_, entry| stock.settle(cx, entry, &outcome, id));
                stock.count_client(&outcome, count);
            }
            Order::Settle {
                tickets,
                outcome,
                transaction: Some(transaction),
            } => {
                let tickets = tickets.start..=tickets.end - 1;
                self.enlist((from, transaction), (id, tickets), &outcome, cx.now.tick);
            }
            Order::Amend(ticket, amendment) => {
                if let Some(entry) = seat.in_flight.get_mut(ticket) {
                    stock.amend(cx, entry, &amendment);
                }
            }
            Order::Lapse(tickets) => {
                for ticket in tickets {
                    seat.take_back(ticket..=ticket, |_, entry| stock.lapse(cx, entry, id));
                }
            }
            Order::Late(count) => stock.returns.lost_locks += count,
            Order::Recall(unsent_from) => {
                let release = |_, entry| stock.settle(cx, entry, &Outcome::Released, id);
                seat.take_back(unsent_from..=u64::MAX, release);
                seat.void_credit();
                seat.notify(cx, Notice::Recalled);
            }
            Order::Probe => {
                let since = (self.backed_up_since).map(|since| since.max(seat.starved_until));
                let messages = self.seats.waiting_for(stock, id);
                let since = since.filter(|_| messages > 0);
                let backlog = since.map(|since| consumers::Backlog { messages, since });
                self.notify(cx, id, Notice::Backlog(backlog));
            }
            Order::Inquire => {
                let is_awaited = self.seats.waiting_for(stock, id) > 0;
                self.notify(cx, id, Notice::Awaited(is_awaited));
            }
            Order::Leave {
                unsent_from,
                leaving,
            } => self.unseat(cx, id, unsent_from, leaving),
        }
    }

    /// A consumer that is lost may have seen any of its messages, so each is shown as redelivered.
    /// But it works on one at a time, and only the oldest is blamed: the rest were prefetched. One
    /// that uses transactions has said which it saw, and their rollback blames those.
    fn unseat(&mut self, cx: &mut Context, id: SeatId, unsent_from: u64, leaving: Leaving) {
        let mut seat = self.seats.remove(id).expect("the caller found it");
        if let Some(carrier) = seat.terms.carrier {
            self.called.remove(&carrier.link);
            // Nobody else reads an outbox.
            let doubts = carrier.drops_repeats && self.rules().kind == Kind::Queue;
            seat.take_back(0..=u64::MAX, |ticket, entry| {
                if doubts && ticket < unsent_from {
                    self.stock.doubts.insert(entry.place, carrier.link);
                }
                self.stock.settle(cx, entry, &Outcome::Released, id);
            });
            return;
        }
        let mut blames = leaving == Leaving::Lost && !seat.is_transacted;
        seat.take_back(0..=u64::MAX, |ticket, mut entry| {
            let mut outcome = Outcome::Released;
            if matches!(leaving, Leaving::Lost | Leaving::Interrupted) && ticket < unsent_from {
                self.stock.returns.abandoned_by_disconnect += 1;
                match std::mem::take(&mut blames) {
                    true => outcome = Outcome::Failed,
                    false => entry.tries.deliveries = entry.tries.deliveries.saturating_add(1),
                }
            }
            self.stock.settle(cx, entry, &outcome, id);
        });
        if let Some(name) = &self.stock.subscription {
            tell_left(cx, name, leaving == Leaving::Unsubscribed);
        }
    }
}
