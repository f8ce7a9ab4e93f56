//! Messages from a queue or a named subscription, into a consumer's ring. The room in that ring
//! is its credit, however many deliveries the program has taken out and not yet settled.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use std::sync::mpsc::SyncSender;

use super::{Ended, guarded};
use crate::engine::{
    Answered, Client, ConsumerId, Drained, Engine, Errand, ErrandId, Filter, Freshness, HandleId,
    Leaving, Lock, Outcome, Outgoing, Outlet, Owner, Route, Selection, Source, Terms,
    TransactionId,
};
use crate::message::{Kind, Message, Name, Pattern};
use crate::ring::Sender;

/// A slot of a consumer's ring.
pub enum Handed {
    Message {
        message: Message,
        destination: Name,
        failures: u32,
        token: u64,
        sequence: u64,
        lock: Option<Lock>,
    },
    /// A browser has seen all that there is.
    End,
}

pub struct Consumer {
    owner: Owner,
    /// `None` once it has left the engine.
    id: Option<ConsumerId>,
    pub temporary: Option<Name>,
    pub is_ready: bool,
    browses: bool,
    sink: Sink,
    /// Each with whoever waits for its answer.
    errands: BTreeMap<ErrandId, Option<SyncSender<Answered>>>,
}

struct Sink {
    ring: Sender<Handed>,
    next_token: u64,
}

impl Consumer {
    pub fn open(
        engine: &mut Engine,
        handle: HandleId,
        source: Option<Source>,
        (terms, freshness): (Terms, Freshness),
        ring: Sender<Handed>,
    ) -> Self {
        let (owner, mut temporary) = (Owner::Handle(handle), None);
        let source = source.unwrap_or_else(|| {
            let name = temporary.insert(engine.create_temporary(owner, Kind::Queue));
            let route = Route {
                name: Pattern::clone(name),
                kind: Some(Kind::Queue),
            };
            let filter = Filter::default();
            Source::Plain(Selection { route, filter })
        });
        let client = Client::EMBEDDED.into();
        let mut consumer = Self {
            owner,
            id: Some(engine.open_consumer(owner, client, source, terms, freshness)),
            temporary,
            errands: BTreeMap::new(),
            is_ready: false,
            browses: terms.browses,
            sink: Sink {
                ring,
                next_token: 0,
            },
        };
        consumer.grant(engine);
        consumer
    }

    pub fn grant(&mut self, engine: &mut Engine) {
        if let Some(id) = self.id {
            engine.set_credit(id, self.sink.ring.room() as u32);
            if self.browses {
                engine.ask_if_dry(id);
            }
        }
    }

    pub fn deliver(&mut self, engine: &mut Engine) -> Result<(), Ended> {
        self.is_ready = false;
        let Some(id) = self.id else {
            return Ok(());
        };
        let drained = engine.drain(id, &mut self.sink);
        if self.browses && drained == Drained::Done && engine.has_credit(id) {
            self.sink.push(Handed::End);
            self.leave(engine, Leaving::Closed);
        }
        guarded(|| self.sink.ring.flush())
    }

    /// Returns whether any was still open.
    pub fn settle(
        &self,
        engine: &mut Engine,
        tokens: RangeInclusive<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) -> bool {
        (self.id).is_some_and(|id| engine.settle(id, tokens, outcome, transaction) > 0)
    }

    pub fn ask(
        &mut self,
        engine: &mut Engine,
        owner: Owner,
        errand: Errand,
        asker: Option<SyncSender<Answered>>,
    ) {
        if let Some(id) = self.id {
            self.errands
                .insert(engine.ask_source(owner, id, errand), asker);
        }
    }

    pub fn answer(&mut self, engine: &mut Engine, id: ErrandId) {
        if let (Some(answer), Some(Some(asker))) =
            (engine.take_answer(id), self.errands.remove(&id))
        {
            // It has room for the one answer, unless it has stopped waiting.
            let _ = asker.try_send(answer);
        }
    }

    pub fn leave(&mut self, engine: &mut Engine, leaving: Leaving) {
        if let Some(id) = self.id.take() {
            engine.close_consumer(id, leaving);
        }
        if let Some(name) = self.temporary.take() {
            engine.delete_temporary(self.owner, Kind::Queue, name);
        }
    }

    /// One that has not left by now is being ended by the broker.
    pub fn close(mut self, engine: &mut Engine) {
        self.leave(engine, Leaving::Interrupted);
        self.errands
            .keys()
            .for_each(|&id| drop(engine.take_answer(id)));
        let _ = guarded(|| drop(self.sink));
    }
}

impl Sink {
    fn push(&mut self, slot: Handed) {
        assert!(self.ring.push(slot).is_ok(), "credit is room");
    }
}

impl Outlet for Sink {
    const KEEPS_MESSAGES: bool = true;

    fn has_room(&self) -> bool {
        true
    }

    #[inline]
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        let token = self.next_token;
        self.next_token += 1;
        self.push(Handed::Message {
            message: outgoing.message.clone(),
            destination: outgoing.destination.clone(),
            failures: outgoing.failures,
            sequence: outgoing.sequence,
            lock: outgoing.lock,
            token,
        });
        Some(token)
    }
}
