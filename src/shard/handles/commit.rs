//! A program's transaction. It arrives whole, so nothing of it can still be in some other ring
//! when it is decided.

use std::collections::VecDeque;

use super::consumers::{Consumers, Receipt};
use super::{Ended, inflow::BATCH_MAX};
use crate::engine::{Engine, Event, Origin, Outcome, Owner, ProducerId, Route, TransactionId};
use crate::message::{Message, Name};

#[derive(Default)]
pub struct Work {
    pub sends: VecDeque<(Route<Name>, Message)>,
    /// Of consumers on the shard that commits.
    pub accepts: Vec<Receipt>,
}

pub struct Commit {
    transaction: TransactionId,
    producer: ProducerId,
    /// `None` once the engine has been asked to discharge it.
    sends: Option<VecDeque<(Route<Name>, Message)>>,
    /// Whether one of its deliveries had already gone back, so that it is rolled back.
    is_stale: bool,
    room: Room,
}

/// Whether the destinations have had the chance to hold its producer back.
#[derive(PartialEq)]
enum Room {
    Unasked,
    Asked(u32),
    Known,
}

impl Commit {
    pub fn open(engine: &mut Engine, owner: Owner, consumers: &Consumers, mut work: Work) -> Self {
        let transaction = engine.declare(owner);
        let mut is_stale = false;
        for receipt in work.accepts {
            is_stale |= !consumers.settle(engine, receipt, &Outcome::Accepted, Some(transaction));
        }
        if is_stale {
            work.sends.clear();
        }
        Self {
            transaction,
            producer: engine.open_producer(owner, Origin::BROKER, None),
            room: if work.sends.is_empty() {
                Room::Known
            } else {
                Room::Unasked
            },
            sends: Some(work.sends),
            is_stale,
        }
    }

    pub fn has_work(&self, engine: &Engine) -> bool {
        self.sends.is_some()
            && !matches!(self.room, Room::Asked(_))
            && engine.window(self.producer) > 0
    }

    /// However large it is, it enters under the same window as any publisher's messages.
    pub fn advance(&mut self, engine: &mut Engine) {
        for _ in 0..BATCH_MAX {
            let goes_on = self.has_work(engine) && engine.takes_messages();
            let Some(sends) = self.sends.as_mut().filter(|_| goes_on) else {
                return;
            };
            if let Some((route, message)) = sends.pop_front() {
                engine.redirect(self.producer, route);
                engine.publish_in(self.transaction, self.producer, message, false);
            } else if self.room == Room::Unasked {
                self.room = Room::Asked(engine.confirm(self.producer));
            } else {
                self.sends = None;
                engine.discharge(self.transaction, !self.is_stale);
            }
        }
    }

    /// Returns how it has ended, if it has.
    pub fn handle(&mut self, event: Event) -> Option<Ended> {
        match event {
            Event::Taken { below } if self.room == Room::Asked(below) => {
                self.room = Room::Known;
                None
            }
            Event::Discharged(..) if self.is_stale => Some(Ended::Stale),
            Event::Discharged(_, Ok(())) => Some(Ended::Finished),
            Event::Discharged(_, Err(reason)) => Some(Ended::Refused(reason)),
            _ => None,
        }
    }

    pub fn close(self, engine: &mut Engine) {
        if self.sends.is_some() {
            engine.discharge(self.transaction, false);
        }
        engine.close_producer(self.producer);
    }
}
