//! Whether a producer's message enters its destination now, later, or not at all.
//!
//! A producer that is held back still has some credit. What it sends with that is let into memory,
//! but not onto a disk that is full or behind, where it would take the room that settlements need.
//! Such messages are left to `parking`. So is the very first message of an anonymous producer
//! that is held, or a client could get round the hold with a new producer for each.

use super::creation::Cause;
use super::queues::Queues;
use super::repeats::Numbered;
use super::topics::Topics;
use super::{Home, Target};
use crate::engine::context::Context;
use crate::engine::envelope::ProducerAddress;
use crate::engine::queue::PULLED_MAX;
use crate::engine::transactions::STAGED_BYTES;
use crate::engine::{Origin, Refusal, Room, Route};
use crate::message::{Message, Name};
use crate::store::Key;

/// What may be parked at a home before the first messages of further producers are refused.
const PARKED_BYTES_MAX: usize = 64 << 20;

/// A message's number at its producer, and its place among its sender's if it may be repeated.
pub type Numbers = (u32, Option<Numbered>);

/// A message that enters later than it came. Its destination may be gone by then.
pub struct Deferred {
    pub target: Target,
    pub name: Name,
    pub origin: Origin,
    pub message: Message,
}

#[derive(PartialEq)]
pub enum Admission {
    Now,
    Later,
}

/// What about a message decides whether there is room for it.
#[derive(Clone, Copy, Default)]
pub struct Load {
    is_durable: bool,
    is_scheduled: bool,
    /// Its own broker can keep it, so it is held back and never refused.
    is_by_link: bool,
    is_by_demand: bool,
    /// A full outbox that a link's message goes on to. No other outbox holds that back, or two
    /// brokers whose outboxes for each other are full would wait for ever.
    outbox: Option<Key>,
}

impl Load {
    #[inline]
    fn of(message: &Message) -> Self {
        Self {
            is_durable: message.is_durable(),
            is_scheduled: message.is_scheduled(),
            is_by_link: message.has_journey(),
            is_by_demand: message.has_journey() && message.journey().is_by_demand,
            outbox: None,
        }
    }

    /// Makes it stand for a further message of the same producer too.
    pub fn include(&mut self, other: Self) {
        self.is_durable |= other.is_durable;
        self.is_scheduled |= other.is_scheduled;
        self.outbox = other.outbox.or(self.outbox);
    }
}

impl Home {
    #[inline(never)]
    pub fn publish(
        &mut self,
        cx: &mut Context,
        producer: ProducerAddress,
        (number, numbered): Numbers,
        message: Message,
    ) -> Result<(), Refusal> {
        self.check_inlet(producer, &message)?;
        let target = self.target_of(cx, producer)?;
        if self.parked.contains_key(&producer)
            || self.admit_message(cx, (producer, number), target, &message)? != Admission::Now
        {
            if number == 0 && self.parked_bytes >= PARKED_BYTES_MAX {
                self.count_refusal(target);
                return Err(Refusal::TooManyHeld);
            }
            self.park(cx, producer, (number, numbered), target, message);
        } else {
            if let Some(numbered) = numbered {
                self.note_entry(cx, numbered, target, &message);
                self.queues.have_replayable = true;
            }
            let origin = self.bindings[producer.0.index()][producer.1].origin;
            self.put(cx, target, origin, message);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_inlet(
        &mut self,
        producer: ProducerAddress,
        message: &Message,
    ) -> Result<(), Refusal> {
        match message.has_journey() {
            true => self.inlets.admit(producer),
            false => Ok(()),
        }
    }

    #[inline]
    pub(super) fn target_of(
        &mut self,
        cx: &mut Context,
        (from, id): ProducerAddress,
    ) -> Result<Target, Refusal> {
        if let Some(target) = self.still_there(self.bindings[from.index()][id].target) {
            return Ok(target);
        }
        let binding = &self.bindings[from.index()][id];
        let (Route { kind, name }, permit) = (binding.route.clone(), binding.permit);
        let resolved = self.resolve(cx, kind, &name, Cause::Use(permit));
        self.bindings[from.index()][id].target = resolved.ok();
        resolved.inspect_err(|_| self.refused += 1)
    }

    /// Also holds the producer back, if it should send no more.
    #[inline]
    pub(super) fn admit_message(
        &mut self,
        cx: &mut Context,
        (producer, number): (ProducerAddress, u32),
        target: Target,
        message: &Message,
    ) -> Result<Admission, Refusal> {
        let mut load = Load::of(message);
        if let (true, Target::Topic(id)) = (load.is_by_link, target)
            && let Some(topic) = self.topics.get_mut(id)
        {
            load.outbox =
                (topic.full_queues()).find(|&key| self.queues.is_outbox_for(key, message));
        }
        let schedule = match target {
            Target::Topic(id) if message.is_scheduled() => {
                (self.topics.get_mut(id)).and_then(|topic| topic.schedule_room(cx, load.is_durable))
            }
            _ => None,
        };
        let result = match schedule
            .unwrap_or_else(|| room(&mut self.topics, &self.queues, cx, target, load))
        {
            Room::Enough => return Ok(Admission::Now),
            Room::Hold(reason) => {
                (self.hold(cx, (producer, target), load, reason)).map(|()| match reason {
                    Refusal::Disk => Admission::Later,
                    _ if number == 0 && !self.attached.contains_key(&producer) => Admission::Later,
                    _ => Admission::Now,
                })
            }
            Room::Refuse(reason) => Err(reason),
        };
        result.inspect_err(|_| self.count_refusal(target))
    }

    pub(super) fn room(&mut self, cx: &Context, target: Target) -> Room {
        room(&mut self.topics, &self.queues, cx, target, Load::default())
    }

    /// Or a producer could get round a hold by attaching again.
    pub(super) fn hold_if_full(
        &mut self,
        cx: &mut Context,
        producer: ProducerAddress,
        target: Target,
    ) -> Result<(), Refusal> {
        let load = Load {
            is_by_link: self.bindings[producer.0.index()][producer.1].origin == Origin::LINK,
            ..Load::default()
        };
        match room(&mut self.topics, &self.queues, cx, target, load) {
            Room::Hold(reason) => self.hold(cx, (producer, target), load, reason),
            Room::Enough | Room::Refuse(_) => Ok(()),
        }
    }

    fn hold(
        &mut self,
        cx: &mut Context,
        held: (ProducerAddress, Target),
        load: Load,
        reason: Refusal,
    ) -> Result<(), Refusal> {
        let handling = match held.1 {
            Target::Queue(id) => self.queues.get(id).map(|queue| &queue.rules().handling),
            Target::Topic(id) => self.topics.get_mut(id).map(|topic| &topic.policy.handling),
        };
        let timeout = handling.and_then(|handling| handling.block_timeout);
        let timeout = timeout.filter(|_| !load.is_by_link);
        self.holds.hold(cx, held, load, (reason, timeout))
    }

    pub(super) fn count_refusal(&mut self, target: Target) {
        self.refused += 1;
        match target {
            Target::Queue(id) => self.queues.count_refusal(id),
            Target::Topic(id) => self.topics.get_mut(id).expect("it refused").refused += 1,
        }
    }

    pub(super) fn defer(
        &self,
        cx: &Context,
        (from, id): ProducerAddress,
        target: Target,
        message: Message,
    ) -> Deferred {
        cx.memory.charge(STAGED_BYTES + message.bytes());
        let binding = &self.bindings[from.index()][id];
        Deferred {
            target,
            name: binding.route.name.clone(),
            origin: binding.origin,
            message: message.into_detached(),
        }
    }

    pub(super) fn put_deferred(&mut self, cx: &mut Context, deferred: Deferred) {
        let Deferred {
            target,
            name,
            origin,
            message,
        } = deferred;
        self.queues.have_replayable = true;
        match self.still_there(Some(target)) {
            Some(target) => self.put(cx, target, origin, message),
            None if name.is_temporary() => self.refused += 1,
            // It was deleted for being idle.
            None => self.put_promised(cx, (target.kind(), &name), origin, message),
        }
    }

    pub fn review_holds(&mut self, cx: &mut Context) {
        for (producer, parked) in std::mem::take(&mut self.parked) {
            self.unpark(cx, producer, parked);
        }
        let has_parked = !self.parked.is_empty();
        (self.holds).review(cx, has_parked, |cx, target, load| {
            room(&mut self.topics, &self.queues, cx, target, load)
        });
    }
}

/// A destination that is gone holds nobody back.
#[inline]
fn room(topics: &mut Topics, queues: &Queues, cx: &Context, target: Target, load: Load) -> Room {
    let room = match target {
        Target::Queue(id) => queues
            .get(id)
            .map(|queue| match queue.room(cx, load.is_durable) {
                Room::Enough if load.is_by_demand && queue.has_pulled_enough(cx) => {
                    Room::Hold(Refusal::TooMany(PULLED_MAX))
                }
                Room::Hold(_) | Room::Refuse(_) if load.is_by_link && queue.has_only_doubts() => {
                    cx.disk_strain().map_or(Room::Enough, Room::Hold)
                }
                room => room,
            }),
        Target::Topic(id) => topics.get_mut(id).map(|topic| {
            let is_spared =
                |key| load.is_by_link && load.outbox != Some(key) && queues.outbox(key).is_some();
            // A hold that ended while its message still waits would begin again in every turn.
            (load
                .is_scheduled
                .then(|| topic.schedule_room(cx, load.is_durable))
                .flatten())
            .filter(|room| matches!(room, Room::Hold(_)))
            .unwrap_or_else(|| topic.room(cx, load.is_durable, is_spared))
        }),
    };
    match room.unwrap_or(Room::Enough) {
        Room::Refuse(reason) if load.is_by_link => Room::Hold(reason),
        room => room,
    }
}
