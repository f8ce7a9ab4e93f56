//! What transactions have left at this home, until they are discharged.

use std::collections::BTreeSet;

use super::admission::Deferred;
use super::{Home, Target};
use crate::engine::context::Context;
use crate::engine::envelope::{Order, SeatAddress, TransactionAddress};
use crate::engine::memory::SQUEEZED_BYTES_MAX;
use crate::engine::transactions::STAGED_BYTES;
use crate::engine::{ProducerId, QueueId, Refusal, ShardId};
use crate::message::Message;
use crate::store::Intent;

/// In a full broker, once a home's open transactions have this much, each is held to an equal share
/// of it. A small one then still gets through, and n of them add at most 1 + ln n times as much.
const SHARED_BYTES: usize = 8 * SQUEEZED_BYTES_MAX;

#[derive(Default)]
pub struct Staged {
    sends: Vec<Deferred>,
    bytes: usize,
    /// Those that hold its acknowledgements.
    queues: BTreeSet<QueueId>,
}

impl Home {
    pub fn stage(
        &mut self,
        cx: &mut Context,
        transaction: TransactionAddress,
        (producer, number): (ProducerId, u32),
        message: Message,
    ) -> Result<(), Refusal> {
        let producer = (transaction.0, producer);
        let target = self.target_of(cx, producer)?;
        self.admit_message(cx, (producer, number), target, &message)?;
        let (bytes, others) = (STAGED_BYTES + message.bytes(), self.staged.len());
        let staged = self.staged.entry(transaction).or_default();
        // What is kept aside cannot page.
        if cx.memory.is_full()
            && (staged.bytes > SQUEEZED_BYTES_MAX
                || (self.staged_bytes > SHARED_BYTES
                    && staged.bytes + bytes > SHARED_BYTES / (others + 1)))
        {
            self.count_refusal(target);
            return Err(cx.memory.refusal());
        }
        staged.bytes += bytes;
        self.staged_bytes += bytes;
        let deferred = self.defer(cx, producer, target, message);
        self.staged
            .entry(transaction)
            .or_default()
            .sends
            .push(deferred);
        Ok(())
    }

    pub fn obey(&mut self, cx: &mut Context, from: ShardId, (id, seat): SeatAddress, order: Order) {
        let Some(queue) = self.queues.get_mut(id) else {
            return;
        };
        if let Order::Settle {
            transaction: Some(transaction),
            ..
        } = order
        {
            let staged = self.staged.entry((from, transaction)).or_default();
            staged.queues.insert(id);
        }
        queue.obey(cx, from, seat, order);
    }

    /// What recovery must do here if the transaction commits and this home's journal misses it.
    pub fn intents(&mut self, transaction: TransactionAddress) -> Vec<Intent> {
        let Some(staged) = self.staged.get(&transaction) else {
            return Vec::new();
        };
        let mut intents = Vec::new();
        for &id in &staged.queues {
            if let Some(queue) = self.queues.get_mut(id) {
                intents.extend(queue.intents(transaction));
            }
        }
        for Deferred {
            target,
            name,
            origin,
            message,
        } in &staged.sends
        {
            let is_kept = match *target {
                Target::Topic(id) => {
                    (self.topics.get_mut(id)).is_some_and(|topic| topic.may_keep(message))
                }
                Target::Queue(_) => message.is_durable(),
            };
            if is_kept && !name.is_temporary() {
                intents.push(Intent::Send {
                    kind: target.kind(),
                    name: name.clone(),
                    origin: origin.0,
                    message: message.clone(),
                });
            }
        }
        intents
    }

    pub fn discharge(&mut self, cx: &mut Context, transaction: TransactionAddress, commits: bool) {
        let staged = self.staged.remove(&transaction).unwrap_or_default();
        cx.memory.release(staged.bytes);
        self.staged_bytes -= staged.bytes;
        for id in staged.queues {
            if let Some(queue) = self.queues.get_mut(id) {
                queue.discharge(cx, transaction, commits);
            }
        }
        for deferred in staged.sends.into_iter().filter(|_| commits) {
            self.put_deferred(cx, deferred);
        }
    }
}
