//! The publisher's end of the path: sends messages to their homes, and learns when every
//! subscriber's shard has taken them. That, and never a subscriber, is what holds a producer back.

mod commands;
mod copies;
mod window;

use std::collections::BTreeSet;

pub use commands::Manner;
use slotmap::SlotMap;
use window::{window, window_max_for};

use super::access::Permit;
use super::context::{Context, Waiter};
use super::round::Lane;
use super::{
    Envelope, Event, Origin, Owner, ProducerId, Refusal, Route, ShardId, Totals, forwarding,
};
use crate::message::{Message, Name};

/// The most messages that a producer may have on their way.
pub const PRODUCER_WINDOW: u32 = 16_384;

/// A producer that may have to be held back has a window in bytes too. Until the size of its
/// messages is known, they are taken to be this large.
const HELD_WINDOW_BYTES: usize = 4 << 20;
const ASSUMED_BYTES: usize = 16 << 10;

/// What all of a shard's producers together may have on the way. It bounds every outbox: a home
/// holds at most this much from each shard, plus the one read that overshoots it.
const WINDOW_BYTES: usize = 2 << 20;

struct Producer {
    owner: Owner,
    origin: Origin,
    bound: Option<(Route<Name>, ShardId)>,
    permit: Permit,
    /// Whether it was opened with a route, and so keeps that destination in use.
    is_attached: bool,
    /// Whether a forward rule may take its messages.
    is_forwarded: bool,
    /// Messages that have been refused, until `Taken` has passed over them.
    refused: BTreeSet<u32>,
    /// Counts messages, wrapping.
    next_number: u32,
    /// Messages below this are covered by a round that has been opened.
    asked_below: u32,
    taken_below: u32,
    /// From its first durable message on, it waits for the disk.
    lane: Lane,
    waits_for_next_round: bool,
    window: u32,
    /// In messages and in bytes.
    window_max: (u32, usize),
    /// Of the messages from `asked_below` on.
    unasked_bytes: usize,
    holds: u32,
    /// The homes at which some of its messages wait for room, and how often that has ended.
    parkings: u32,
    epoch: u32,
}

/// A round confirms the messages below a number, unless any were parked while it was open.
pub struct Cover {
    below: u32,
    epoch: u32,
}

#[derive(Default)]
pub struct Producers {
    producers: SlotMap<ProducerId, Producer>,
    bytes_in_open_round: usize,
    bytes_in_next_round: usize,
    waits_for_next_round: bool,
    /// Messages that an exclusive forward took nowhere.
    unrouted: u64,
}

impl Producers {
    pub fn open(
        &mut self,
        cx: &mut Context,
        owner: Owner,
        origin: Origin,
        route: Option<Route<Name>>,
    ) -> ProducerId {
        let id = self.add(cx, owner, origin, route.as_ref());
        match route {
            Some(route) => self.redirect(cx, id, route),
            None => cx.tell(owner, Event::Opened),
        }
        id
    }

    /// Its home hears of it from `redirect`.
    pub fn add(
        &mut self,
        cx: &Context,
        owner: Owner,
        origin: Origin,
        route: Option<&Route<Name>>,
    ) -> ProducerId {
        let window_max = match route {
            Some(route) => window_max_for(cx, route),
            None if cx.keeping.is_some() || cx.config.blocks_anywhere() => {
                (PRODUCER_WINDOW, HELD_WINDOW_BYTES)
            }
            None => (PRODUCER_WINDOW, usize::MAX),
        };
        self.producers.insert(Producer {
            owner,
            origin,
            bound: None,
            permit: Permit::ALL,
            is_attached: route.is_some(),
            is_forwarded: false,
            refused: BTreeSet::new(),
            next_number: 0,
            asked_below: 0,
            taken_below: 0,
            lane: Lane::Taken,
            waits_for_next_round: false,
            window: window(window_max, ASSUMED_BYTES),
            window_max,
            unasked_bytes: 0,
            holds: 0,
            parkings: 0,
            epoch: 0,
        })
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
        producer.consult_config(cx, &route);
        let bind = Envelope::Bind {
            producer: id,
            route,
            origin: producer.origin,
            permit: producer.permit,
            attaches: producer.is_attached,
        };
        cx.ask(home, bind);
        self.limit_bytes(cx);
    }

    pub fn reload(&mut self, cx: &mut Context) {
        for id in self.producers.keys().collect::<Vec<_>>() {
            let producer = &mut self.producers[id];
            let Some((route, _)) = producer.bound.clone() else {
                continue;
            };
            let (was_forwarded, permit) = (producer.is_forwarded, producer.permit);
            producer.consult_config(cx, &route);
            if was_forwarded || producer.permit != permit {
                self.point(cx, id, route, 0);
            }
        }
    }

    /// The owner hears of it once, however many copies of the message are refused.
    pub fn refused(&mut self, cx: &mut Context, id: ProducerId, number: u32, reason: Refusal) {
        if let Some(producer) = self.producers.get_mut(id)
            && producer.refused.insert(number)
        {
            cx.tell(producer.owner, Event::Refused { number, reason });
        }
    }

    pub fn ask_for_rest(&self, cx: &mut Context, id: ProducerId) {
        let producer = &self.producers[id];
        let &(_, home) = producer.bound.as_ref().expect("it has a route");
        cx.post.send(home, Envelope::AskRest(id, producer.owner));
    }

    pub fn add_to(&self, totals: &mut Totals) {
        totals.topics.published += self.unrouted;
        totals.topics.unrouted += self.unrouted;
    }

    /// Counts a message against the windows. Returns its home, unless it may be forwarded, and its
    /// number.
    #[inline(always)]
    pub fn count(
        &mut self,
        cx: &mut Context,
        id: ProducerId,
        message: &Message,
        confirm: bool,
    ) -> (Option<ShardId>, u32) {
        let producer = &mut self.producers[id];
        let &(_, home) = producer.bound.as_ref().expect("the producer has a route");
        let (number, bytes) = (
            producer.next_number,
            size_of::<Envelope>() + message.bytes(),
        );
        producer.next_number = number.wrapping_add(1);
        producer.unasked_bytes += bytes;
        // Rounds wake other shards, so one is asked for only when somebody needs its answer.
        let unasked = producer.next_number.wrapping_sub(producer.asked_below);
        if confirm || unasked >= producer.window / 4 {
            producer.join_next_round(cx, id);
        }
        let own_home = (!producer.is_forwarded).then_some(home);
        self.bytes_in_next_round += bytes;
        self.limit_bytes(cx);
        cx.asked.touch(home);
        (own_home, number)
    }

    /// Has the producer's rounds wait for the disk from now on.
    #[inline(never)]
    pub fn note_durable(&mut self, cx: &mut Context, id: ProducerId) {
        let (producer, lane) = (&mut self.producers[id], cx.kept_lane());
        if std::mem::replace(&mut producer.lane, lane) != lane && producer.waits_for_next_round {
            cx.asked.join(lane, Waiter::Producer(id, None));
        }
    }

    pub fn confirm(&mut self, cx: &mut Context, id: ProducerId) -> u32 {
        self.producers[id].join_next_round(cx, id);
        self.producers[id].next_number
    }

    #[inline]
    fn limit_bytes(&mut self, cx: &mut Context) {
        if self.bytes_in_next_round >= WINDOW_BYTES / 4
            && !std::mem::replace(&mut self.waits_for_next_round, true)
        {
            cx.asked.join(Lane::Taken, Waiter::Window);
        }
    }

    pub fn window_is_open(&self) -> bool {
        self.bytes_in_open_round + self.bytes_in_next_round < WINDOW_BYTES
    }

    pub fn window(&self, id: ProducerId) -> u32 {
        let producer = &self.producers[id];
        if producer.holds == 0 {
            producer.window
        } else {
            0
        }
    }

    pub fn count_hold(&mut self, cx: &mut Context, id: ProducerId, change: i32) {
        if let Some(producer) = self.producers.get_mut(id) {
            producer.holds = producer.holds.strict_add_signed(change);
            if producer.holds == 0 {
                let below = producer.taken_below;
                cx.tell(producer.owner, Event::Taken { below });
            }
        }
    }

    pub fn park(&mut self, id: ProducerId) {
        if let Some(producer) = self.producers.get_mut(id) {
            producer.parkings += 1;
        }
    }

    pub fn unpark(&mut self, cx: &mut Context, id: ProducerId, home: ShardId) {
        if let Some(producer) = self.producers.get_mut(id) {
            producer.parkings -= 1;
            producer.epoch = producer.epoch.wrapping_add(1);
            cx.asked.touch(home);
            producer.join_next_round(cx, id);
        }
    }

    pub fn tell(&self, cx: &mut Context, id: ProducerId, event: Event) {
        if let Some(producer) = self.producers.get(id) {
            cx.tell(producer.owner, event);
        }
    }

    /// A round covers all that was published before it opened.
    pub fn round_opened<'a>(&mut self, lane: Lane, waiters: impl Iterator<Item = &'a mut Waiter>) {
        if lane == Lane::Taken {
            self.bytes_in_open_round = std::mem::take(&mut self.bytes_in_next_round);
            self.waits_for_next_round = false;
        }
        for waiter in waiters {
            if let Waiter::Producer(id, cover) = waiter
                && let Some(producer) = self.producers.get_mut(*id).filter(|own| own.lane == lane)
            {
                let (below, epoch) = (producer.ask(), producer.epoch);
                *cover = Some(Cover { below, epoch });
            }
        }
    }

    pub fn round_finished(&mut self, lane: Lane) {
        if lane == Lane::Taken {
            self.bytes_in_open_round = 0;
        }
    }

    pub fn taken(&mut self, cx: &mut Context, id: ProducerId, Cover { below, epoch }: Cover) {
        // When a producer changes lanes, its first round in the new one can be the quicker.
        let is_news = |own: &&mut Producer| {
            below.wrapping_sub(own.taken_below).cast_signed() >= 0
                && own.parkings == 0
                && own.epoch == epoch
        };
        if let Some(producer) = self.producers.get_mut(id).filter(is_news) {
            producer.taken_below = below;
            if !producer.refused.is_empty() {
                (producer.refused).retain(|number| number.wrapping_sub(below).cast_signed() >= 0);
            }
            cx.tell(producer.owner, Event::Taken { below });
        }
    }
}

impl Producer {
    fn consult_config(&mut self, cx: &mut Context, route: &Route<Name>) {
        self.window_max = window_max_for(cx, route);
        self.permit = cx.permit_to_send(self.owner, route);
        self.is_forwarded = forwarding::has_rules(&cx.config, &route.name);
        // No home judges a forwarded message by the name that it was sent to.
        if self.is_forwarded
            && (self
                .permit
                .to_use(forwarding::likely_kind(&cx.config, route)))
            .is_err()
        {
            (self.permit, self.is_forwarded) = (self.permit.withdrawn(), false);
        }
    }

    #[inline]
    fn join_next_round(&mut self, cx: &mut Context, id: ProducerId) {
        if !std::mem::replace(&mut self.waits_for_next_round, true) {
            cx.asked.join(self.lane, Waiter::Producer(id, None));
        }
    }

    /// Returns the number below which the round that opens covers its messages.
    fn ask(&mut self) -> u32 {
        let count = self.next_number.wrapping_sub(self.asked_below) as usize;
        if let Some(usual_bytes) = std::mem::take(&mut self.unasked_bytes).checked_div(count) {
            self.window = window(self.window_max, usual_bytes);
        }
        (self.waits_for_next_round, self.asked_below) = (false, self.next_number);
        self.next_number
    }
}
