//! Outcomes that wait at a queue for their transaction to be discharged. Their locks run on.

use std::ops::RangeInclusive;

use super::Queue;
use super::backlog::Entry;
use super::locks::Holder;
use crate::engine::context::Context;
use crate::engine::envelope::TransactionAddress;
use crate::engine::{Outcome, SeatId, Tick};
use crate::store::Intent;

#[derive(Default)]
pub struct Enlisted {
    outcomes: Vec<(Entry, Outcome, SeatId)>,
    /// Of the first of their locks.
    lock_end: Option<Tick>,
}

impl Enlisted {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.outcomes.iter().map(|(entry, ..)| entry)
    }
}

impl Queue {
    pub(super) fn enlist(
        &mut self,
        transaction: TransactionAddress,
        (id, tickets): (SeatId, RangeInclusive<u64>),
        outcome: &Outcome,
        now: Tick,
    ) {
        let seat = self.seats.get_mut(id).expect("the caller found it");
        let enlisted = self.enlisted.entry(transaction).or_default();
        // A lock that has no end has run out while this was on its way.
        let end = (seat.leases.as_ref()).map(|own| own.end_of(*tickets.start()).unwrap_or(now));
        seat.is_transacted = true;
        seat.take_back(tickets, |_, mut entry| {
            entry.message.detach();
            enlisted.outcomes.push((entry, outcome.clone(), id))
        });
        if let Some(end) = end.filter(|&end| enlisted.lock_end.is_none_or(|first| end < first)) {
            let holder = Holder::Transaction(transaction);
            let before = enlisted.lock_end.replace(end);
            before.map(|before| self.seats.lock_ends.remove(&(before, holder)));
            self.seats.lock_ends.insert((end, holder));
        }
    }

    pub fn discharge(&mut self, cx: &mut Context, transaction: TransactionAddress, commits: bool) {
        let Enlisted { outcomes, lock_end } =
            self.enlisted.remove(&transaction).unwrap_or_default();
        let holder = Holder::Transaction(transaction);
        let has_lapsed = lock_end.is_some_and(|end| !self.seats.lock_ends.remove(&(end, holder)));
        for (entry, outcome, seat) in outcomes {
            if has_lapsed && !commits {
                self.stock.lapse(cx, entry, seat);
            } else {
                let outcome = if commits { &outcome } else { &Outcome::Failed };
                self.stock.count_client(outcome, 1);
                self.stock.settle(cx, entry, outcome, seat);
            }
        }
    }

    /// What recovery must do here if the transaction commits.
    pub fn intents(&self, transaction: TransactionAddress) -> impl Iterator<Item = Intent> {
        let (shelf, enlisted) = (self.stock.shelf, self.enlisted.get(&transaction));
        let outcomes = enlisted.into_iter().flat_map(|own| &own.outcomes);
        outcomes.filter_map(move |(entry, outcome, _)| {
            let rejects = outcome.rejects();
            let is_final = rejects || *outcome == Outcome::Accepted;
            let (key, sequence) = (shelf.key, entry.place.sequence());
            (is_final && shelf.keeps(&entry.message)).then_some(Intent::Settle {
                key,
                sequence,
                rejects,
            })
        })
    }
}
