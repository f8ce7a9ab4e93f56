//! The temporary destinations whose home is this shard.

use super::Home;
use super::creation::Cause;
use crate::engine::context::Context;
use crate::engine::{Owner, Refusal, ShardId};
use crate::message::{Kind, Name};

impl Home {
    pub fn create_temporary(
        &mut self,
        cx: &mut Context,
        kind: Kind,
        name: &Name,
    ) -> Result<(), Refusal> {
        self.resolve(cx, Some(kind), name, Cause::Temporary)?;
        cx.announce(kind, name, true);
        Ok(())
    }

    pub fn delete_temporary(&mut self, cx: &mut Context, kind: Kind, name: &Name) {
        self.arrivals.forget_all(cx, (kind, name.clone()));
        match (kind, self.queues.find(name), self.topics.find(name)) {
            (Kind::Queue, Some(id), _) => self.queues.delete(cx, id),
            (Kind::Topic, _, Some(id)) => self.topics.delete(cx, &mut self.queues, id),
            _ => return,
        }
        cx.announce(kind, name, false);
    }

    /// A stand-in gives way, since its client may have come over from the broker beyond.
    pub fn claim_temporary(
        &mut self,
        cx: &mut Context,
        claimant: (ShardId, Owner),
        key: (Kind, Name),
    ) -> Result<(), Refusal> {
        if self.exists(key.0, &key.1) && !self.stand_ins.remove(&key) {
            return Err(Refusal::TemporaryInUse);
        }
        self.create_temporary(cx, key.0, &key.1)?;
        self.claimants.insert(key, claimant);
        Ok(())
    }

    pub fn release_temporary(
        &mut self,
        cx: &mut Context,
        claimant: (ShardId, Owner),
        key: (Kind, Name),
    ) {
        if self.claimants.get(&key) == Some(&claimant) {
            self.claimants.remove(&key);
            self.delete_temporary(cx, key.0, &key.1);
        }
    }
}
