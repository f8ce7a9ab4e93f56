//! Local transactions, on the shard of the client that declared them.
//!
//! Sends and acknowledgements go to their homes at once, and are kept aside there. A commit first
//! waits until no send can still be refused, and then tells every home the same decision.
//! If it touches anything durable, the decision is first synced to this shard's journal, as a
//! promise to each of those homes.

use slotmap::SlotMap;
use smallvec::SmallVec;

use super::context::{Context, Waiter};
use super::fanout::Fanout;
use super::keeping::AfterSync;
use super::round::Lane;
use super::{Engine, Envelope, Event, Owner, Refusal, ShardId, SubscriptionId, TransactionId};
use crate::store::Intent;

/// What a message takes at its home, beside its bytes.
pub const STAGED_BYTES: usize = 128;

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
    /// Whether it settles a message whose home is another shard.
    settles_elsewhere: bool,
    /// Why it can no longer commit.
    flaw: Option<Refusal>,
    is_discharging: bool,
    is_decided: bool,
    /// What homes have said that recovery would have to do, and then the promises' numbers.
    intents: Vec<(ShardId, Vec<Intent>)>,
    promises: Vec<(ShardId, u64)>,
}

#[derive(Default)]
pub struct Transactions(SlotMap<TransactionId, Transaction>);

impl Transactions {
    pub fn declare(&mut self, owner: Owner) -> TransactionId {
        self.0.insert(Transaction {
            owner,
            parties: SmallVec::new(),
            settles_elsewhere: false,
            sent_bytes: 0,
            flaw: None,
            is_discharging: false,
            is_decided: false,
            intents: Vec::new(),
            promises: Vec::new(),
        })
    }

    pub fn enlist(&mut self, id: TransactionId, party: Party) {
        let parties = &mut self.0[id].parties;
        if !parties.contains(&party) {
            parties.push(party);
        }
    }

    pub fn enlist_settlement(&mut self, cx: &Context, id: TransactionId, party: Party) {
        self.0[id].settles_elsewhere |= matches!(party, Party::Home(home) if home != cx.shard);
        self.enlist(id, party);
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

    pub fn has_sent(&self, id: TransactionId) -> bool {
        self.0[id].sent_bytes > 0
    }

    pub fn is_spoiled(&self, id: TransactionId) -> bool {
        self.0[id].flaw.is_some()
    }

    /// A commit that has been asked for was in time.
    pub fn lapse(&mut self, cx: &mut Context, home: ShardId, id: TransactionId) {
        if self.0.get(id).is_some_and(|own| !own.is_discharging) {
            self.spoil(id, Refusal::LockLost);
            let (transaction, commits) = (id, false);
            cx.ask(
                home,
                Envelope::Discharge {
                    transaction,
                    commits,
                },
            );
        }
    }

    pub fn discharge(
        &mut self,
        cx: &mut Context,
        fanout: &mut Fanout,
        id: TransactionId,
        commits: bool,
    ) {
        let (transaction, mut lane) = (&mut self.0[id], Lane::Taken);
        transaction.is_discharging = true;
        if !commits {
            transaction.flaw = None;
            transaction.decide(cx, fanout, id, false);
        } else if cx.keeping.is_some() {
            // A promise names a message by its sequence, which must be in its home's journal first.
            if transaction.settles_elsewhere {
                lane = Lane::Kept;
            }
            for &party in &transaction.parties {
                if let Party::Home(home) = party {
                    cx.ask(home, Envelope::Prepare(id));
                }
            }
        } else if transaction.sent_bytes == 0 {
            transaction.decide(cx, fanout, id, transaction.flaw.is_none());
        }
        cx.asked.join(lane, Waiter::Transaction(id));
    }

    pub fn note_intents(&mut self, id: TransactionId, home: ShardId, intents: Vec<Intent>) {
        self.0[id].intents.push((home, intents));
    }

    /// The homes have answered, or the journal has.
    pub fn proceed(&mut self, cx: &mut Context, fanout: &mut Fanout, id: TransactionId) {
        let transaction = &mut self.0[id];
        if transaction.is_decided {
            let result = transaction.flaw.map_or(Ok(()), Err);
            cx.tell(transaction.owner, Event::Discharged(id, result));
            self.0.remove(id);
        } else if let Some(keeping) = &mut cx.keeping
            && transaction.flaw.is_none()
            && !transaction.intents.is_empty()
        {
            for (home, intents) in transaction.intents.drain(..) {
                let number = keeping.log.promise(home.index(), &intents);
                transaction.promises.push((home, number));
            }
            keeping.after_sync(AfterSync::Commit(id));
        } else {
            transaction.decide(cx, fanout, id, transaction.flaw.is_none());
            cx.asked.join(Lane::Taken, Waiter::Transaction(id));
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
        let discharge = || Envelope::Discharge {
            transaction,
            commits,
        };
        for (home, number) in self.promises.drain(..) {
            self.parties.retain(|party| *party != Party::Home(home));
            cx.send_promised(home, number, discharge());
        }
        for party in self.parties.drain(..) {
            match party {
                Party::Home(home) => cx.ask(home, discharge()),
                Party::Subscription(id) => fanout.discharge(cx, id, transaction, commits),
            }
        }
    }
}

/// An id may be used from `declare` until `discharge`, which is in `pledges`.
impl Engine {
    pub fn declare(&mut self, owner: Owner) -> TransactionId {
        self.transactions.declare(owner)
    }

    /// Says that one of its sends never reached the engine, so that it cannot commit.
    pub fn spoil(&mut self, transaction: TransactionId) {
        self.transactions.spoil(transaction, Refusal::BadSend);
    }

    /// Says that it settles a message that may have gone to another consumer, so that it cannot commit.
    pub fn note_late_outcome(&mut self, transaction: TransactionId) {
        self.transactions.spoil(transaction, Refusal::LateOutcome);
    }
}
