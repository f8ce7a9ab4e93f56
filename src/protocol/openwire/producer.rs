//! One producer: where its messages go, and the answers that it is owed.
//!
//! OpenWire has no credit. A sender that waits for its answer, or counts a window, is held back by
//! getting no answer. Any other is held by leaving its connection unread.

use std::collections::VecDeque;
use std::iter::repeat_n;
use std::ops::Range;

use super::destination::Routes;
use super::fault::{Fault, Reply};
use crate::codec::openwire::{self as wire, Destination, DestinationKind, Frame, ProducerAck};
use crate::engine::{Engine, Manner, Origin, Owner, ProducerId};
use crate::message::{Message, Name};

#[derive(Clone, Copy)]
pub enum Answer {
    None,
    Response(Reply),
    /// Gives so many bytes back to the window of the producer with this session and number.
    Window((i64, i64), i32),
}

impl Answer {
    pub fn is_owed(self) -> bool {
        !matches!(self, Self::None)
    }

    pub fn write(self, out: &mut Vec<u8>, connection: &str) {
        match self {
            Self::None => {}
            Self::Response(reply) => reply.confirm(out),
            Self::Window((session, value), bytes) => {
                let producer_id = wire::ProducerId {
                    connection: connection.into(),
                    value,
                    session,
                };
                Frame::of(ProducerAck { producer_id, bytes }).write(out);
            }
        }
    }
}

pub struct Producer {
    id: ProducerId,
    /// The destination as it was last named, and what that came to.
    named: Option<(DestinationKind, Box<[u8]>)>,
    routes: Routes<Name>,
    /// Whether the engine knows it by its one route.
    is_attached: bool,
    pub has_window: bool,
    /// Whether its last message was in a transaction, whose commit will report a refusal.
    pub is_transacted: bool,
    /// Until it has opened.
    pub opening: Option<Reply>,
    /// Its client has removed it, and it stays until its last messages are answered.
    pub is_closing: bool,
    /// The engine's numbers for the next message, and for the first that is not yet taken.
    next_number: u32,
    taken_below: u32,
    /// With the numbers of each message's copies.
    owed: VecDeque<(Range<u32>, Answer)>,
    /// What it has sent since it was held back.
    pub excess_bytes: usize,
}

impl Producer {
    pub fn open(
        engine: &mut Engine,
        (owner, origin): (Owner, Origin),
        routes: Routes<Name>,
        destination: Option<Destination<'_>>,
    ) -> Self {
        let route = routes.first().filter(|_| routes.len() == 1).cloned();
        Self {
            is_attached: route.is_some(),
            id: engine.open_producer(owner, origin, route),
            named: destination.map(|own| (own.kind, own.name.encoded().into())),
            routes,
            has_window: false,
            is_transacted: false,
            opening: None,
            is_closing: false,
            next_number: 0,
            taken_below: 0,
            owed: VecDeque::new(),
            excess_bytes: 0,
        }
    }

    #[inline]
    fn is_aimed_at(&self, destination: Destination<'_>) -> bool {
        (self.named.as_ref()).is_some_and(|(kind, name)| {
            *kind == destination.kind && **name == *destination.name.encoded()
        })
    }

    #[inline]
    pub fn can_reach(&self, destination: Destination<'_>) -> bool {
        !self.is_attached || self.is_aimed_at(destination)
    }

    /// Whether it must be given the routes of a destination that it can reach.
    #[inline]
    pub fn must_turn_to(&self, destination: Destination<'_>) -> bool {
        !self.is_attached && !self.is_aimed_at(destination)
    }

    pub fn turn_to(&mut self, destination: Destination<'_>, routes: Routes<Name>) {
        self.named = Some((destination.kind, destination.name.encoded().into()));
        self.routes = routes;
    }

    #[inline]
    pub fn is_held(&self, engine: &Engine) -> bool {
        engine.window(self.id) == 0
    }

    /// If not, `Taken` will come.
    #[inline]
    pub fn has_room(&self, engine: &mut Engine) -> bool {
        let has_room = self.next_number.wrapping_sub(self.taken_below) < engine.window(self.id);
        if !has_room && self.next_number != self.taken_below {
            engine.confirm(self.id);
        }
        has_room
    }

    /// The first message of an anonymous producer waits outside a full destination. So one that is
    /// held from the start becomes that, or each new connection could get one more message in.
    pub fn detach_if_new(&mut self, engine: &mut Engine, (owner, origin): (Owner, Origin)) {
        if self.is_attached && self.next_number == 0 {
            engine.close_producer(self.id);
            (self.id, self.is_attached) = (engine.open_producer(owner, origin, None), false);
        }
    }

    #[inline]
    pub fn publish(
        &mut self,
        engine: &mut Engine,
        message: Message,
        manner: Manner,
        answer: Answer,
    ) {
        let (id, first) = (self.id, self.next_number);
        for (route, message) in self.routes.iter().zip(repeat_n(message, self.routes.len())) {
            if !self.is_attached {
                engine.redirect(id, route.clone());
            }
            let number = engine.publish_as(manner, id, message, answer.is_owed());
            self.next_number = number.wrapping_add(1);
        }
        self.is_transacted = matches!(manner, Manner::Staged(_));
        if answer.is_owed() {
            self.owed.push_back((first..self.next_number, answer));
        }
    }

    pub fn refused(&mut self, out: &mut Vec<u8>, number: u32, fault: &Fault) {
        let oldest = self.owed.front().map_or(0, |(numbers, _)| numbers.start);
        let age = |number: u32| number.wrapping_sub(oldest);
        let place = (self.owed).partition_point(|(numbers, _)| age(numbers.end) <= age(number));
        let owed = self.owed.get_mut(place);
        match owed.filter(|(numbers, _)| age(numbers.start) <= age(number)) {
            Some((_, answer @ Answer::Response(_))) => {
                if let Answer::Response(reply) = std::mem::replace(answer, Answer::None) {
                    reply.refuse(out, fault);
                }
            }
            // Another of its copies has been refused.
            Some((_, Answer::None)) => {}
            _ if self.is_transacted => {}
            _ => fault.announce(out),
        }
    }

    /// Answers for the messages below a number, unless it is held back.
    pub fn taken(&mut self, engine: &Engine, (out, connection): (&mut Vec<u8>, &str), below: u32) {
        self.taken_below = below;
        if self.is_held(engine) {
            return;
        }
        self.excess_bytes = 0;
        let is_taken = |numbers: &Range<u32>| below.wrapping_sub(numbers.end).cast_signed() >= 0;
        let mut last = Answer::None;
        while let Some((_, answer)) = self.owed.pop_front_if(|(numbers, _)| is_taken(numbers)) {
            match (&mut last, answer) {
                (Answer::Window(key, sum), Answer::Window(same, bytes))
                    if *key == same && sum.checked_add(bytes).is_some() =>
                {
                    *sum += bytes
                }
                _ => std::mem::replace(&mut last, answer).write(out, connection),
            }
        }
        last.write(out, connection);
    }

    /// Whether nothing more can be said of its messages. If not, `Taken` will come.
    pub fn is_done(&self, engine: &mut Engine) -> bool {
        if self.next_number != self.taken_below {
            engine.confirm(self.id);
        }
        self.next_number == self.taken_below && self.owed.is_empty()
    }

    pub fn close(self, engine: &mut Engine) {
        engine.close_producer(self.id);
    }
}
