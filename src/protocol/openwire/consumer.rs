//! One consumer: its prefetch or its pulls as credit, and its acknowledgements as outcomes.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::advisor::Advisor;
use super::alias::{self, Aliasing};
use super::fault::{Fault, Reply};
use super::tokens::{Named, Recognised, Tokens};
use crate::codec::openwire::{
    self as wire, AckKind, ConsumerControl, ConsumerInfo, Destination, DestinationKind, Frame,
    MessageAck, MessageDispatch,
};
use crate::engine::{
    ConsumerId, Drained, Engine, Leaving, Outcome, Outgoing, Outlet, Tick, TransactionId,
};
use crate::message::openwire::Dispatcher;
use crate::protocol::evictions;
use crate::protocol::prefetch::Prefetch;

/// What it reads of one destination. A composite has several, which share its prefetch.
pub struct Leg {
    pub id: ConsumerId,
    pub dispatcher: Dispatcher,
}

pub enum Phase {
    Opening {
        answers_due: usize,
        reply: Reply,
    },
    Open,
    /// A browser that has seen all there was.
    Browsed,
    /// Closed by the broker, and kept until its client removes it.
    Ended(Fault),
}

/// A consumer without a prefetch asks for each message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pull {
    None,
    Waiting,
    /// It takes what there is now, and else is told that there is nothing.
    Last,
}

/// Why the messages in an acknowledgement's range may not be those that its application has had.
pub enum Doubt {
    /// It starts before a failover.
    Stale,
    /// The client has handed them out in another order than they came in.
    Unmatched,
}

pub struct Consumer {
    connection: SmolStr,
    /// Its session and its number there.
    pub key: (i64, i64),
    destination: (DestinationKind, SmolStr),
    pub legs: SmallVec<[Leg; 1]>,
    /// How many it opened with, beyond the first.
    pub further_legs: usize,
    pub advisor: Option<Box<Advisor>>,
    pub phase: Phase,
    pub prefetch: u32,
    pub pull: Pull,
    unread: Prefetch,
    /// The highest token that the application is known to have had.
    last_read: u64,
    /// The end of the latest range whose count did not match.
    last_unmatched: Option<u64>,
    /// Present after a failover.
    pub recognised: Option<Box<Recognised>>,
    pub browses: bool,
    pub is_durable: bool,
    /// Whether a home keeps its messages.
    pub has_home: bool,
    /// When its pull's wait ends, or its application is told that it has been closed.
    pub deadline: Option<Tick>,
    /// Whether its application has yet to be told so.
    pub is_unheard: bool,
    /// Whether it is among those that have something to send, and those that need new credit.
    pub is_listed: bool,
    pub is_stale: bool,
}

impl Consumer {
    pub fn new(info: &ConsumerInfo<'_>) -> Self {
        let (id, destination) = (info.consumer_id, info.destination);
        Self {
            connection: id.connection.to_str().into(),
            key: (id.session, id.value),
            destination: (destination.kind, destination.name.to_str().into()),
            legs: SmallVec::new(),
            further_legs: 0,
            advisor: None,
            phase: Phase::Open,
            prefetch: info.prefetch.try_into().unwrap_or(0),
            pull: Pull::None,
            unread: Prefetch::default(),
            last_read: 0,
            last_unmatched: None,
            recognised: None,
            browses: info.is_browser,
            is_durable: info.subscription_name.is_some() && destination.kind.is_topic(),
            has_home: false,
            deadline: None,
            is_unheard: false,
            is_listed: false,
            is_stale: false,
        }
    }

    pub fn wire_id(&self) -> wire::ConsumerId<'_> {
        wire::ConsumerId {
            connection: self.connection.as_str().into(),
            session: self.key.0,
            value: self.key.1,
        }
    }

    pub fn address(&self) -> &str {
        &self.destination.1
    }

    fn wire_destination(&self) -> Option<Destination<'_>> {
        Some(Destination::new(self.destination.0, self.address()))
    }

    /// One of the things that it waited for is in force. Returns whether that was the last.
    pub fn note_opened(&mut self, out: &mut Vec<u8>) -> bool {
        let Phase::Opening { answers_due, reply } = &mut self.phase else {
            return false;
        };
        *answers_due -= 1;
        let is_last = *answers_due == 0;
        if is_last {
            reply.confirm(out);
            self.phase = Phase::Open;
        }
        is_last
    }

    #[inline]
    fn credit(&self, engine: &Engine) -> u32 {
        match (&self.phase, self.prefetch) {
            (Phase::Opening { .. }, _) => 0,
            (_, 0) => u32::from(self.pull != Pull::None),
            (_, asked) => {
                let narrow = |size, leg: &Leg| engine.prefetch(leg.id, size);
                self.unread.credit(self.legs.iter().fold(asked, narrow))
            }
        }
    }

    /// Whether its client waits to hear that there is nothing more.
    #[inline]
    fn asks_if_dry(&self) -> bool {
        self.pull == Pull::Last
            || (self.browses && self.prefetch > 0 && matches!(self.phase, Phase::Open))
    }

    /// Gives the engine its credit. Returns whether `transmit` is due even if no event comes.
    #[inline]
    pub fn renew(&mut self, engine: &mut Engine) -> bool {
        let credit = self.credit(engine);
        let asks = credit > 0 && self.asks_if_dry();
        for leg in &self.legs {
            engine.set_credit(leg.id, credit);
            if asks {
                engine.ask_if_dry(leg.id);
            }
        }
        asks
    }

    /// Writes dispatches. Returns whether it stopped for want of room.
    pub fn transmit(
        &mut self,
        engine: &mut Engine,
        (tokens, aliasing): (&mut Tokens, Aliasing),
        (out, room): (&mut Vec<u8>, usize),
    ) -> bool {
        let credit = self.credit(engine);
        let (mut left, mut is_full, mut is_dry) = (credit, false, true);
        for Leg { id, dispatcher } in &mut self.legs {
            let mut dispatches = Dispatches {
                out,
                room,
                left: &mut left,
                dispatcher,
                tokens,
                aliasing,
                recognised: self.recognised.as_deref_mut().filter(|own| own.has_room()),
            };
            let drained = engine.drain(*id, &mut dispatches);
            is_full |= drained == Drained::OutletFull;
            is_dry &= drained == Drained::Done;
        }
        self.unread.sent(tokens.last(credit - left));
        let has_sent = left < credit;
        if has_sent && self.prefetch == 0 {
            self.pull = Pull::None;
        } else if is_dry && left > 0 && self.asks_if_dry() {
            self.say_dry(engine, out);
        }
        // What one leg has used, or a policy has taken away, the engine still counts as credit.
        if (has_sent && self.legs.len() > 1) || (is_full && left == 0) {
            self.legs.rotate_left(1);
            self.renew(engine);
        }
        is_full && left > 0
    }

    fn say_dry(&mut self, engine: &mut Engine, out: &mut Vec<u8>) {
        let nothing = MessageDispatch {
            consumer_id: self.wire_id(),
            destination: self.wire_destination(),
            ..MessageDispatch::default()
        };
        Frame::of(nothing).write(out);
        self.pull = Pull::None;
        if self.browses && matches!(self.phase, Phase::Open) {
            self.close(engine, Leaving::Closed);
            self.phase = Phase::Browsed;
        }
        self.renew(engine);
    }

    /// An acknowledgement that is in doubt only makes room, and its messages stay open.
    #[inline]
    pub fn acknowledge(
        &mut self,
        engine: &mut Engine,
        ack: &MessageAck<'_>,
        named: Named,
        transaction: Option<TransactionId>,
    ) -> Result<(), Doubt> {
        // A plain subscription's message is not sent again, so none is lost by settling it early.
        let removes = self.has_home && !only_reads(ack);
        // In a transaction, a client that may change the order acknowledges each message by itself.
        let is_counted = removes && transaction.is_none();
        let (tokens, doubt) = match named {
            Named::Range(tokens) if is_counted && !self.has_count(engine, &tokens, ack.count) => {
                self.last_unmatched = self.last_unmatched.max(Some(*tokens.end()));
                (tokens, Some(Doubt::Unmatched))
            }
            Named::Range(tokens) => (tokens, None),
            Named::Reversed(end) => (0..=end, removes.then_some(Doubt::Unmatched)),
            Named::Until(end) => {
                let matters = removes || transaction.is_some();
                (0..=end, matters.then_some(Doubt::Stale))
            }
        };
        self.unread.free(tokens.clone());
        // A client drops an expired message as it arrives, ahead of those that it has yet to read.
        if ack.kind != AckKind::Expired {
            self.last_read = self.last_read.max(*tokens.end());
        }
        let outcome = match ack.kind {
            _ if doubt.is_some() => None,
            AckKind::Delivered | AckKind::Redelivered => None,
            AckKind::Standard | AckKind::Individual => Some(Outcome::Accepted),
            AckKind::Poison => Some(poisoned(ack)),
            // The engine finds that it has expired, unless the client's clock is ahead.
            AckKind::Expired | AckKind::Unmatched => Some(Outcome::Undeliverable),
        };
        for leg in self.legs.iter().filter(|_| !self.browses) {
            match (&outcome, transaction) {
                (None, _) => engine.note_reading(leg.id),
                (Some(Outcome::Accepted), Some(transaction)) => {
                    engine.note_reading(leg.id);
                    engine.pledge(leg.id, tokens.clone(), transaction);
                }
                (Some(outcome), _) => drop(engine.settle(leg.id, tokens.clone(), outcome, None)),
            }
        }
        doubt.map_or(Ok(()), Err)
    }

    /// Whether a range has as many open deliveries as the client has counted in it, or else none.
    /// What has once failed to match is not counted again: it could match only by chance.
    #[inline]
    fn has_count(&self, engine: &Engine, tokens: &RangeInclusive<u64>, count: i32) -> bool {
        let count = usize::try_from(count).unwrap_or(0);
        let open = (self.legs.iter()).map(|leg| engine.count_open(leg.id, tokens, count + 1));
        tokens.start() == tokens.end()
            || (self.last_unmatched < Some(*tokens.start())
                && [0, count].contains(&open.sum::<usize>()))
    }

    /// Java closes it when it hears this, and says so. NMS takes no notice.
    pub fn write_closing(&self, out: &mut Vec<u8>) {
        let control = ConsumerControl {
            destination: self.wire_destination(),
            close: true,
            consumer_id: self.wire_id(),
            ..ConsumerControl::default()
        };
        Frame::of(control).write(out);
    }

    /// A session or a connection names only the last that any of its consumers had.
    pub fn note_last_delivered(&mut self, token: u64) {
        if self.unread.contains(token) {
            self.last_read = self.last_read.max(token);
        }
    }

    pub fn close(&mut self, engine: &mut Engine, leaving: Leaving) {
        if let Some(advisor) = self.advisor.take() {
            engine.unwatch_temporaries(advisor.watcher);
        }
        for leg in std::mem::take(&mut self.legs) {
            let last = match leaving {
                Leaving::Closed => engine.close_reader(leg.id, self.last_read),
                _ => engine.close_consumer(leg.id, leaving),
            };
            evictions::log_last(self.address(), last);
        }
    }
}

/// Whether it says only that the application has had the messages.
#[inline]
pub fn only_reads(ack: &MessageAck<'_>) -> bool {
    matches!(ack.kind, AckKind::Delivered | AckKind::Redelivered)
}

/// Only the exception's message is kept, as text.
#[cold]
fn poisoned(ack: &MessageAck<'_>) -> Outcome {
    let text = ack.poison_cause.and_then(|cause| cause.message);
    Outcome::rejected(text.map(wire::Text::to_str).as_deref())
}

struct Dispatches<'a> {
    out: &'a mut Vec<u8>,
    room: usize,
    left: &'a mut u32,
    dispatcher: &'a mut Dispatcher,
    tokens: &'a mut Tokens,
    aliasing: Aliasing,
    recognised: Option<&'a mut Recognised>,
}

impl Outlet for Dispatches<'_> {
    #[inline(always)]
    fn has_room(&self) -> bool {
        self.out.len() < self.room && *self.left > 0
    }

    #[inline(always)]
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        let (token, start) = (self.tokens.next(), self.out.len());
        (self.dispatcher).write(self.out, outgoing.view(), token.cast_signed());
        if outgoing.failures > 0 && self.aliasing.applies(outgoing.lock.is_some()) {
            alias::rewrite(self.out, start);
        }
        *self.left -= 1;
        if let Some(recognised) = self.recognised.as_mut().filter(|own| own.has_room()) {
            recognised.insert(outgoing.view().openwire_identity(), token);
        }
        Some(token)
    }
}
