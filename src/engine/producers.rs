//! The publisher's end of the path: sends messages to their homes, and learns when every
//! subscriber's shard has taken them. That, and never a subscriber, is what holds a producer back.

use slotmap::SlotMap;

use super::context::{Context, Waiter};
use super::{Envelope, Event, Origin, Owner, ProducerId, Route, ShardId};
use crate::message::Name;

/// Messages that a producer may have on their way to subscribers' shards.
pub const PRODUCER_WINDOW: u32 = 16_384;

/// The same in bytes, for all of a shard's producers together. It bounds every outbox: a home
/// holds at most this much from each shard, plus the one read that overshoots it.
const WINDOW_BYTES: usize = 2 << 20;

struct Producer {
    owner: Owner,
    origin: Origin,
    bound: Option<(Route<Name>, ShardId)>,
    /// Whether it was opened with a route, and so keeps that destination in use.
    is_attached: bool,
    /// Counts messages, wrapping.
    next_number: u32,
    /// Messages below this are covered by a round that has been opened.
    asked_below: u32,
    waits_for_next_round: bool,
}

#[derive(Default)]
pub struct Producers {
    producers: SlotMap<ProducerId, Producer>,
    bytes_in_open_round: usize,
    bytes_in_next_round: usize,
}

impl Producers {
    pub fn open(
        &mut self,
        cx: &mut Context,
        owner: Owner,
        origin: Origin,
        route: Option<Route<Name>>,
    ) -> ProducerId {
        let id = self.producers.insert(Producer {
            owner,
            origin,
            bound: None,
            is_attached: route.is_some(),
            next_number: 0,
            asked_below: 0,
            waits_for_next_round: false,
        });
        match route {
            Some(route) => self.redirect(cx, id, route),
            None => cx.tell(owner, Event::Opened),
        }
        id
    }

    pub fn close(&mut self, cx: &mut Context, producer: ProducerId) {
        let closed = self.producers.remove(producer);
        if let Some((_, home)) = closed.and_then(|own| own.bound.filter(|_| own.is_attached)) {
            cx.post.send(home, Envelope::Unbind { producer });
        }
    }

    pub fn redirect(&mut self, cx: &mut Context, id: ProducerId, route: Route<Name>) {
        let producer = &mut self.producers[id];
        if (producer.bound.as_ref()).is_some_and(|(known, _)| *known == route) {
            return;
        }
        let home = cx.home_of(route.kind, &route.name);
        self.bytes_in_next_round += size_of::<Envelope>() + route.name.as_str().len();
        producer.bound = Some((route.clone(), home));
        let bind = Envelope::Bind {
            producer: id,
            route,
            origin: producer.origin,
            attaches: producer.is_attached,
        };
        cx.ask(home, bind);
        self.limit_bytes(cx, id);
    }

    /// Counts a message against the windows. Returns its home and its number.
    #[inline(always)]
    pub fn count(
        &mut self,
        cx: &mut Context,
        id: ProducerId,
        message_bytes: usize,
        confirm: bool,
    ) -> (ShardId, u32) {
        let producer = &mut self.producers[id];
        let &(_, home) = producer.bound.as_ref().expect("the producer has a route");
        let number = producer.next_number;
        producer.next_number = number.wrapping_add(1);
        // Rounds wake other shards, so one is asked for only when somebody needs its answer.
        let unasked = producer.next_number.wrapping_sub(producer.asked_below);
        if confirm || unasked >= PRODUCER_WINDOW / 4 {
            self.join_next_round(cx, id);
        }
        self.bytes_in_next_round += size_of::<Envelope>() + message_bytes;
        self.limit_bytes(cx, id);
        cx.asked.touch(home);
        (home, number)
    }

    pub fn confirm(&mut self, cx: &mut Context, id: ProducerId) -> u32 {
        self.join_next_round(cx, id);
        self.producers[id].next_number
    }

    #[inline]
    fn limit_bytes(&mut self, cx: &mut Context, id: ProducerId) {
        if self.bytes_in_next_round >= WINDOW_BYTES / 4 {
            self.join_next_round(cx, id);
        }
    }

    fn join_next_round(&mut self, cx: &mut Context, id: ProducerId) {
        if !std::mem::replace(&mut self.producers[id].waits_for_next_round, true) {
            cx.asked.join(Waiter::Producer(id, 0));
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

    /// A round covers all that was published before it opened.
    pub fn round_opened<'a>(&mut self, waiters: impl Iterator<Item = &'a mut Waiter>) {
        self.bytes_in_open_round = std::mem::take(&mut self.bytes_in_next_round);
        for waiter in waiters {
            if let Waiter::Producer(id, below) = waiter
                && let Some(producer) = self.producers.get_mut(*id)
            {
                producer.waits_for_next_round = false;
                producer.asked_below = producer.next_number;
                *below = producer.next_number;
            }
        }
    }

    pub fn round_finished(&mut self) {
        self.bytes_in_open_round = 0;
    }
}
