//! Local transactions, on the shard of the client that declared them.
//!
//! Sends and acknowledgements go to their homes at once, and are kept aside there. A commit first
//! waits until no send can still be refused, and then tells every home the same decision.

use slotmap::SlotMap;
use smallvec::SmallVec;

use super::context::{Context, Waiter};
use super::fanout::Fanout;
use super::{Envelope, Event, Owner, Refusal, ShardId, SubscriptionId, TransactionId};

/// What a message takes at its home, beside its bytes.
const STAGED_BYTES: usize = 128;

/// Where a transaction has left something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Party {
    Home(ShardId),
    Subscription(SubscriptionId),
}

struct Transaction {
    owner: Owner,
    parties: SmallVec<[Party; 2]>,
    sent_bytes: usize,
    /// Why it can no longer commit.
    flaw: Option<Refusal>,
    is_decided: bool,
}

#[derive(Default)]
pub struct Transactions(SlotMap<TransactionId, Transaction>);

impl Transactions {
    pub fn declare(&mut self, owner: Owner) -> TransactionId {
        self.0.insert(Transaction {
            owner,
            parties: SmallVec::new(),
            sent_bytes: 0,
            flaw: None,
            is_decided: false,
        })
    }

    pub fn enlist(&mut self, id: TransactionId, party: Party) {
        let parties = &mut self.0[id].parties;
        if !parties.contains(&party) {
            parties.push(party);
        }
    }

    pub fn count_send(
        &mut self,
        cx: &Context,
        id: TransactionId,
        bytes: usize,
    ) -> Result<(), Refusal> {
        let bytes_max = cx.config.limits.transaction_bytes_max;
        self.0[id].sent_bytes += STAGED_BYTES + bytes;
        if self.0[id].sent_bytes > bytes_max {
            self.spoil(id, Refusal::TransactionBytesMax(bytes_max));
            return Err(Refusal::TransactionBytesMax(bytes_max));
        }
        Ok(())
    }

    pub fn spoil(&mut self, id: TransactionId, reason: Refusal) {
        if let Some(transaction) = self.0.get_mut(id).filter(|own| !own.is_decided) {
            transaction.flaw.get_or_insert(reason);
        }
    }

    pub fn discharge(
        &mut self,
        cx: &mut Context,
        fanout: &mut Fanout,
        id: TransactionId,
        commits: bool,
    ) {
        let transaction = &mut self.0[id];
        if !commits {
            transaction.flaw = None;
            transaction.decide(cx, fanout, id, false);
        } else if transaction.sent_bytes == 0 {
            transaction.decide(cx, fanout, id, transaction.flaw.is_none());
        }
        cx.asked.join(Waiter::Transaction(id));
    }

    /// The homes have answered.
    pub fn proceed(&mut self, cx: &mut Context, fanout: &mut Fanout, id: TransactionId) {
        let transaction = &mut self.0[id];
        if transaction.is_decided {
            let result = transaction.flaw.map_or(Ok(()), Err);
            cx.tell(transaction.owner, Event::Discharged(id, result));
            self.0.remove(id);
        } else {
            transaction.decide(cx, fanout, id, transaction.flaw.is_none());
            cx.asked.join(Waiter::Transaction(id));
        }
    }
}

impl Transaction {
    fn decide(
        &mut self,
        cx: &mut Context,
        fanout: &mut Fanout,
        transaction: TransactionId,
        commits: bool,
    ) {
        self.is_decided = true;
        for party in self.parties.drain(..) {
            match party {
                Party::Home(home) => cx.ask(
                    home,
                    Envelope::Discharge {
                        transaction,
                        commits,
                    },
                ),
                Party::Subscription(id) => fanout.discharge(cx, id, transaction, commits),
            }
        }
    }
}
