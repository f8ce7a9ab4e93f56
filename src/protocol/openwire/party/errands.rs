//! The commands that create and delete things. Nothing is read while one is under way, so that
//! whatever the client does next, on this connection or another, finds it in force.

use super::{Party, Pause};
use crate::codec::openwire::{DestinationInfo, DestinationOperation, RemoveSubscriptionInfo};
use crate::engine::{
    ConsumerId, Engine, Event, Freshness, Leaving, ProducerId, Refusal, Route, Source, Terms,
};
use crate::message::{Kind, Name};
use crate::protocol::openwire::destination;
use crate::protocol::openwire::fault::{Fault, Reply, class};

pub enum Errand {
    Claim(Kind, Name),
    /// A lasting destination is created as by its first use.
    Create(ProducerId),
    /// A subscription is deleted by its last consumer, as that leaves.
    Unsubscribe(ConsumerId),
    Sync,
}

/// Those that return a reply have no errand to run, and it is due now.
impl Party {
    pub(super) fn change_destination(
        &mut self,
        engine: &mut Engine,
        reply: Reply,
        info: &DestinationInfo<'_>,
    ) -> Result<Option<Reply>, Fault> {
        let (key, owner) = (
            destination::single(info.destination)?,
            self.owner(self.errands),
        );
        let (kind, name) = key.clone();
        let errand = match (info.operation, info.destination.kind.is_temporary()) {
            (DestinationOperation::Add, true) if self.temporaries.contains(&key) => {
                return Ok(Some(reply));
            }
            (DestinationOperation::Add, true) => {
                self.check_count(engine, 1)?;
                engine.claim_temporary(owner, kind, name.clone());
                self.temporaries.insert(key);
                Errand::Claim(kind, name)
            }
            (DestinationOperation::Add, false) => {
                let kind = Some(kind);
                Errand::Create(engine.open_producer(owner, self.origin, Some(Route { name, kind })))
            }
            (DestinationOperation::Remove, true) if self.temporaries.remove(&key) => {
                engine.release_temporary(owner, kind, name);
                engine.sync(owner);
                Errand::Sync
            }
            (DestinationOperation::Remove, true) => {
                let text = "this connection has no such temporary destination";
                return Err(Fault::new(class::DESTINATION, text));
            }
            (DestinationOperation::Remove, false) => {
                let what = "deleting a lasting destination from a client; see `idle-delete`";
                return Err(Fault::unsupported(what));
            }
        };
        self.pause = Some(Pause::Errand(errand, reply));
        Ok(None)
    }

    pub(super) fn unsubscribe(
        &mut self,
        engine: &mut Engine,
        reply: Reply,
        info: &RemoveSubscriptionInfo<'_>,
    ) -> Result<Option<Reply>, Fault> {
        if (info.client_id).is_some_and(|id| id.to_str() != self.client_id.as_str()) {
            return Err(Fault::unsupported("deleting another client's subscription"));
        }
        let source = Source::Existing(self.subscription_name(&info.name.to_str()));
        let (owner, client) = (self.owner(self.errands), self.client.clone());
        let consumer = engine.open_consumer(
            owner,
            client,
            source,
            Terms::default(),
            Freshness::default(),
        );
        self.pause = Some(Pause::Errand(Errand::Unsubscribe(consumer), reply));
        Ok(None)
    }

    /// Answers once every home has dealt with what came before.
    pub(super) fn sync(&mut self, engine: &mut Engine, reply: Reply) {
        engine.sync(self.owner(self.errands));
        self.pause = Some(Pause::Errand(Errand::Sync, reply));
    }

    pub(super) fn errand_event(&mut self, engine: &mut Engine, out: &mut Vec<u8>, event: Event) {
        let result: Result<(), Refusal> = match (&self.pause, event) {
            (Some(Pause::Errand(Errand::Sync, _)), Event::Synced) => Ok(()),
            (Some(Pause::Errand(Errand::Sync, _)), _) => return,
            (_, Event::Opened) => Ok(()),
            (_, Event::Closed(reason)) => Err(reason),
            _ => return,
        };
        let Some(Pause::Errand(errand, reply)) = self.pause.take() else {
            return;
        };
        let what = match (errand, result) {
            (Errand::Unsubscribe(consumer), Ok(())) => {
                engine.close_consumer(consumer, Leaving::Unsubscribed);
                return self.sync(engine, reply);
            }
            (Errand::Unsubscribe(consumer), Err(_)) => {
                engine.close_consumer(consumer, Leaving::Closed);
                "RemoveSubscriptionInfo"
            }
            (Errand::Create(producer), _) => {
                engine.close_producer(producer);
                "DestinationInfo"
            }
            (Errand::Claim(kind, name), Err(_)) => {
                self.temporaries.remove(&(kind, name));
                "DestinationInfo"
            }
            (Errand::Claim(..) | Errand::Sync, _) => return reply.confirm(out),
        };
        match result {
            Ok(()) => reply.confirm(out),
            Err(reason) => super::refuse(engine, (out, reply), what, &reason.into()),
        }
    }

    pub(super) fn abandon_errand(&mut self, engine: &mut Engine) {
        match self.pause.take() {
            Some(Pause::Errand(Errand::Create(producer), _)) => engine.close_producer(producer),
            Some(Pause::Errand(Errand::Unsubscribe(consumer), _)) => {
                engine.close_consumer(consumer, Leaving::Unsubscribed);
            }
            _ => {}
        }
    }
}
