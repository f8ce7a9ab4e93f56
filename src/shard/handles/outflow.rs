//! Messages to the program: into a subscriber's ring, or to its function run on the shard.
//!
//! The room in a ring is the subscription's credit. So a full ring is a backlog in the engine,
//! where it is conflated, and the ring hides no more than its owner asked for. Under a bound on
//! staleness the engine uses only part of that room, and learns the subscriber's pace as it is freed.

use std::ops::Range;
use std::sync::Arc;

use tracing::warn;

use super::{Ended, guarded};
use crate::engine::{
    Client, ConsumerId, Engine, Event, Freshness, Leaving, Outgoing, Outlet, Owner, Selection,
    Settlement, Source, Terms,
};
use crate::message::{Message, Name, Pattern, SharedBatch};
use crate::ring::Sender;

pub enum Target {
    Ring(Sender<Delivered>),
    Callback(Callback),
}

pub type Callback = Box<dyn FnMut(Delivered) + Send>;

/// A slot of a subscriber's ring, or what its function is called for.
pub enum Delivered {
    One(Message, Name),
    /// These places of a batch that other subscribers have too. The shard then touches no message
    /// per subscriber. Each but the first has room reserved, so that room is still credit.
    Run(Arc<SharedBatch>, Range<usize>),
}

pub struct Outflow {
    subscription: ConsumerId,
    pattern: Pattern,
    sink: Sink,
    is_ready: bool,
    /// Whether it is ready with a backlog, and so comes after the others.
    pub is_behind: bool,
    is_full: bool,
    /// While it is full: the room that the engine knows of, and does not use.
    unused_room: usize,
}

struct Sink {
    target: Target,
    has_panicked: bool,
}

impl Outflow {
    pub fn open(
        engine: &mut Engine,
        owner: Owner,
        (selection, freshness): (Selection, Freshness),
        target: Target,
    ) -> Self {
        let mut outflow = Self {
            pattern: selection.route.name.clone(),
            sink: Sink {
                target,
                has_panicked: false,
            },
            subscription: engine.open_consumer(
                owner,
                Client::EMBEDDED.into(),
                Source::Plain(selection),
                Terms {
                    settlement: Settlement::OnSend,
                    ..Terms::default()
                },
                freshness,
            ),
            is_ready: false,
            is_behind: false,
            is_full: false,
            unused_room: 0,
        };
        outflow.grant(engine);
        outflow
    }

    fn ring(&mut self) -> Option<&mut Sender<Delivered>> {
        match &mut self.sink.target {
            Target::Ring(ring) => Some(ring),
            Target::Callback(_) => None,
        }
    }

    fn grant(&mut self, engine: &mut Engine) {
        let credit = self.ring().map_or(u32::MAX, |ring| ring.room() as u32);
        engine.set_credit(self.subscription, credit);
    }

    /// Whether it has freed any since it was full. If not, the subscriber will knock when it has.
    pub fn poll_room(&mut self) -> bool {
        let unused = self.unused_room;
        self.ring().is_none_or(|ring| ring.poll_room_beyond(unused))
    }

    /// For a ring that was full. Returns whether it is no longer.
    pub fn refill(&mut self, engine: &mut Engine) -> bool {
        while self.is_full && self.poll_room() {
            self.grant(engine);
            self.note_unused_room();
            self.is_full = self.ring().is_some() && !engine.has_credit(self.subscription);
        }
        !self.is_full
    }

    fn note_unused_room(&mut self) {
        self.unused_room = self.ring().map_or(0, |ring| ring.room_seen());
    }

    /// Returns whether the handle is owed an answer.
    pub fn handle(&mut self, event: Event, list_as_ready: impl FnOnce()) -> bool {
        self.is_behind |= event == Event::Behind;
        match event {
            Event::Ready | Event::Behind if !std::mem::replace(&mut self.is_ready, true) => {
                list_as_ready()
            }
            Event::Evicted { total } => {
                let topic = self.pattern.as_str();
                warn!(
                    topic,
                    evicted = total,
                    "an embedded subscriber is skipping messages"
                );
            }
            _ => {}
        }
        event == Event::Opened
    }

    pub fn deliver(
        &mut self,
        engine: &mut Engine,
        list_as_full: impl FnOnce(),
    ) -> Result<(), Ended> {
        (self.is_ready, self.is_behind) = (false, false);
        // Looking at the ring's room takes a cache line from the subscriber.
        if self.is_full || engine.may_lack_credit(self.subscription) {
            self.grant(engine);
        }
        engine.drain(self.subscription, &mut self.sink);
        if let Some(ring) = self.ring() {
            guarded(|| ring.flush())?;
        }
        self.note_unused_room();
        if !engine.has_credit(self.subscription) && !std::mem::replace(&mut self.is_full, true) {
            list_as_full();
        }
        match self.sink.has_panicked {
            true => Err(Ended::Panicked),
            false => Ok(()),
        }
    }

    pub fn close(self, engine: &mut Engine) {
        engine.close_consumer(self.subscription, Leaving::Closed);
        let _ = guarded(|| drop(self.sink));
    }
}

impl Outlet for Sink {
    const KEEPS_MESSAGES: bool = true;

    #[inline]
    fn has_room(&self) -> bool {
        !self.has_panicked
    }

    #[inline(always)]
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        let (message, topic) = (outgoing.message.clone(), outgoing.destination.clone());
        self.hand_over(Delivered::One(message, topic));
        // It is settled as it is sent, so the token is never used.
        (!self.has_panicked).then_some(0)
    }

    fn send_run(
        &mut self,
        batch: impl FnOnce() -> Option<Arc<SharedBatch>>,
        places: Range<usize>,
    ) -> bool {
        let Some(batch) = self.has_room().then(batch).flatten() else {
            return false;
        };
        self.hand_over(Delivered::Run(batch, places.clone()));
        if let Target::Ring(ring) = &mut self.target {
            ring.reserve(places.len() - 1);
        }
        true
    }
}

impl Sink {
    #[inline(always)]
    fn hand_over(&mut self, slot: Delivered) {
        match &mut self.target {
            Target::Ring(ring) => assert!(ring.push(slot).is_ok(), "credit is room"),
            Target::Callback(call) => self.has_panicked = guarded(|| call(slot)).is_err(),
        }
    }
}
