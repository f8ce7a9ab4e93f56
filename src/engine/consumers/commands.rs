//! What a consumer asks of the engine, whatever its protocol. Every message leaves by `drain`.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use crate::engine::{
    Client, ConsumerId, Counters, Drained, Engine, Freshness, Leaving, Outcome, Outlet, Owner,
    Refusal, Source, Terms, TransactionId, freshness,
};
use crate::message::{Amendment, Pattern};

impl Engine {
    /// Answered by `Opened` or `Closed`. It starts without credit.
    pub fn open_consumer(
        &mut self,
        owner: Owner,
        client: Rc<Client>,
        source: Source,
        terms: Terms,
        freshness: Freshness,
    ) -> ConsumerId {
        (self.consumers).open(&mut self.cx, (owner, client), source, terms, freshness)
    }

    /// Whether a snapshot of these topics could have anything in it.
    pub fn retains(&self, topics: &Pattern) -> bool {
        freshness::retains(&self.cx.config, topics)
    }

    /// Once it has opened, this says what was found: it is not `Existing`, and has a kind.
    pub fn source_of(&self, consumer: ConsumerId) -> &Source {
        self.consumers.source(consumer)
    }

    /// Sets how many more messages the consumer may be sent.
    pub fn set_credit(&mut self, consumer: ConsumerId, credit: u32) {
        self.consumers.set_credit(&mut self.cx, consumer, credit);
    }

    /// Until the next `set_credit`, `drain` says `Done` only if the credit is used up or the
    /// consumer's queue has nothing more for it.
    pub fn ask_if_dry(&mut self, consumer: ConsumerId) {
        self.consumers.ask_if_dry(&mut self.cx, consumer);
    }

    /// Unless this is so, its credit covers all that `drain` could send in this turn.
    pub fn may_lack_credit(&self, consumer: ConsumerId) -> bool {
        self.consumers.may_lack_credit(consumer)
    }

    pub fn has_credit(&self, consumer: ConsumerId) -> bool {
        self.consumers.has_credit(consumer)
    }

    /// Sends what the consumer has credit for, while the outlet has room.
    pub fn drain(&mut self, consumer: ConsumerId, outlet: &mut impl Outlet) -> Drained {
        self.consumers.drain(&mut self.cx, consumer, outlet)
    }

    /// Settles the deliveries that are still open among `tokens`, and returns how many those were.
    /// In a transaction, the outcome takes effect if that commits.
    pub fn settle(
        &mut self,
        consumer: ConsumerId,
        tokens: RangeInclusive<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) -> usize {
        if let Some(id) = transaction {
            self.spoil_if_lost(id, consumer, &tokens);
        }
        let settled = (self.consumers).settle(&mut self.cx, consumer, tokens, outcome, transaction);
        match (settled, transaction) {
            (Some((_, party)), Some(id)) => {
                (self.transactions).enlist_settlement(&self.cx, id, party)
            }
            (None, Some(id)) => self.note_late_outcome(id),
            (_, None) => {}
        }
        settled.map_or(0, |(count, _)| count)
    }

    /// The open deliveries among `tokens` whose locks have run out. Settling one has no effect on
    /// its message, and spoils a transaction.
    pub fn lost_locks(
        &self,
        consumer: ConsumerId,
        tokens: RangeInclusive<u64>,
    ) -> impl Iterator<Item = u64> {
        let taker = self.consumers.taker(consumer).into_iter();
        taker.flat_map(move |taker| taker.lost_locks(tokens.clone()))
    }

    pub(in crate::engine) fn spoil_if_lost(
        &mut self,
        id: TransactionId,
        consumer: ConsumerId,
        tokens: &RangeInclusive<u64>,
    ) {
        if self.lost_locks(consumer, tokens.clone()).next().is_some() {
            self.transactions.spoil(id, Refusal::LockLost);
        }
    }

    /// Changes the messages of open deliveries from a queue or a named subscription.
    pub fn amend(
        &mut self,
        consumer: ConsumerId,
        tokens: RangeInclusive<u64>,
        amendment: &Arc<Amendment>,
    ) {
        if let Some(taker) = self.consumers.taker(consumer) {
            taker.amend(&mut self.cx, tokens, amendment);
        }
    }

    /// For a plain subscription, which ends with it, returns what became of its messages. Any other
    /// consumer's go back to a home, which `sync` waits for.
    pub fn close_consumer(&mut self, consumer: ConsumerId, leaving: Leaving) -> Option<Counters> {
        self.hand_over_pledges(consumer);
        self.consumers.leave(&mut self.cx, consumer, leaving)
    }
}
