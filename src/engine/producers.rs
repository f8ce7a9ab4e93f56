//! The publisher's end of the path: sends messages to their homes, and learns when every
//! subscriber's shard has taken them. That, and never a subscriber, is what holds a producer back.

use slotmap::SlotMap;

use super::context::Context;
use super::round::Rounds;
use super::{Envelope, Event, Owner, ProducerId, Route, ShardId};
use crate::message::Name;

/// Messages that a producer may have on their way to subscribers' shards.
pub const PRODUCER_WINDOW: u32 = 16_384;

/// The same in bytes, for all of a shard's producers together. It bounds every outbox: a home
/// holds at most this much from each shard, plus the one read that overshoots it.
const WINDOW_BYTES: usize = 2 << 20;

struct Producer {
    owner: Owner,
    bound: Option<(Route<Name>, ShardId)>,
    /// Counts messages, wrapping.
    next_number: u32,
    /// Messages below this are covered by a round that has been opened.
    asked_below: u32,
    waits_for_next_round: bool,
}

pub struct Producers {
    producers: SlotMap<ProducerId, Producer>,
    /// Each waiter is a producer, and the number below which its round covers it.
    rounds: Rounds<(ProducerId, u32)>,
    bytes_in_open_round: usize,
    bytes_in_next_round: usize,
}

impl Producers {
    pub fn new(shards: usize) -> Self {
        Self {
            producers: SlotMap::default(),
            rounds: Rounds::new(shards),
            bytes_in_open_round: 0,
            bytes_in_next_round: 0,
        }
    }

    pub fn open(
        &mut self,
        cx: &mut Context,
        owner: Owner,
        route: Option<Route<Name>>,
    ) -> ProducerId {
        let id = self.producers.insert(Producer {
            owner,
            bound: None,
            next_number: 0,
            asked_below: 0,
            waits_for_next_round: false,
        });
        match route {
            Some(route) => self.bind(cx, id, route, true),
            None => cx.tell(owner, Event::Opened),
        }
        id
    }

    pub fn close(&mut self, id: ProducerId) {
        self.producers.remove(id);
    }

    pub fn redirect(&mut self, cx: &mut Context, id: ProducerId, route: Route<Name>) {
        // A route of unstated kind is asked again, since its topic may have appeared meanwhile.
        let known = self.producers[id].bound.as_ref();
        if route.kind == super::Kind::Unstated || known.is_none_or(|(known, _)| *known != route) {
            self.bind(cx, id, route, false);
        }
    }

    fn bind(&mut self, cx: &mut Context, id: ProducerId, route: Route<Name>, answer: bool) {
        let home = cx.home_of(&route.name);
        self.bytes_in_next_round += size_of::<Envelope>() + route.name.as_str().len();
        self.producers[id].bound = Some((route.clone(), home));
        let producer = id;
        let bind = Envelope::Bind {
            producer,
            route,
            answer,
        };
        cx.post.send(home, bind);
        self.rounds.touch(home);
        self.limit_bytes(id);
    }

    /// Counts a message against the windows. Returns its home and its number.
    #[inline(always)]
    pub fn count(&mut self, id: ProducerId, message_bytes: usize, confirm: bool) -> (ShardId, u32) {
        let producer = &mut self.producers[id];
        let &(_, home) = producer.bound.as_ref().expect("the producer has a route");
        let number = producer.next_number;
        producer.next_number = number.wrapping_add(1);
        // Rounds wake other shards, so one is asked for only when somebody needs its answer.
        let unasked = producer.next_number.wrapping_sub(producer.asked_below);
        if confirm || unasked >= PRODUCER_WINDOW / 4 {
            self.join_next_round(id);
        }
        self.bytes_in_next_round += size_of::<Envelope>() + message_bytes;
        self.limit_bytes(id);
        self.rounds.touch(home);
        (home, number)
    }

    pub fn confirm(&mut self, id: ProducerId) -> u32 {
        self.join_next_round(id);
        self.producers[id].next_number
    }

    #[inline]
    fn limit_bytes(&mut self, id: ProducerId) {
        if self.bytes_in_next_round >= WINDOW_BYTES / 4 {
            self.join_next_round(id);
        }
    }

    fn join_next_round(&mut self, id: ProducerId) {
        if !std::mem::replace(&mut self.producers[id].waits_for_next_round, true) {
            self.rounds.join((id, 0));
        }
    }

    pub fn window_is_open(&self) -> bool {
        self.bytes_in_open_round + self.bytes_in_next_round < WINDOW_BYTES
    }

    pub fn tell(&self, cx: &mut Context, id: ProducerId, event: Event) {
        if let Some(producer) = self.producers.get(id) {
            cx.tell(producer.owner, event);
        }
    }

    pub fn confirmed(&mut self) {
        self.rounds.answered();
    }

    /// Reports a finished round and opens the next.
    pub fn advance(&mut self, cx: &mut Context) {
        loop {
            for (id, below) in self.rounds.finished() {
                self.bytes_in_open_round = 0;
                if let Some(producer) = self.producers.get(id) {
                    cx.tell(producer.owner, Event::Taken { below });
                }
            }
            let ask = |home| cx.post.send(home, Envelope::Confirm);
            let Some(waiters) = self.rounds.open(ask) else {
                return;
            };
            self.bytes_in_open_round = std::mem::take(&mut self.bytes_in_next_round);
            for (id, below) in waiters {
                if let Some(producer) = self.producers.get_mut(*id) {
                    producer.waits_for_next_round = false;
                    producer.asked_below = producer.next_number;
                    *below = producer.next_number;
                }
            }
        }
    }
}
