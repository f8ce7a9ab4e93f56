//! The broker's rules, for one shard. No sockets, threads or clocks: time is an argument, other
//! shards are outboxes, and clients are told things through events.
//!
//! A message passes `producers` on its publisher's shard and `home` on its destination's. From a
//! topic it goes on to the `fanout` of each subscriber's shard; in a `queue` it stays, and
//! `consumers` are handed copies. A turn goes:
//!
//! 1. `begin_turn`;
//! 2. clients' commands, and `receive` for each envelope from another shard;
//! 3. `dispatch`, then `next_event` until it is empty;
//! 4. `drain` for each consumer that is ready and whose socket has room;
//! 5. `end_turn`, where what could not be sent becomes a backlog, and timers fire.

mod commands;
mod consumers;
mod context;
mod counters;
mod envelope;
mod event;
mod fanout;
mod fate;
mod home;
mod letters;
mod lifetime;
mod placement;
mod producers;
mod queue;
mod receive;
mod refusal;
mod request;
mod round;
mod time;
mod transactions;
mod unsettled;
mod wheel;

use std::collections::VecDeque;
use std::sync::Arc;

use consumers::Consumers;
use context::{Alarm, Context, Waiter};
pub use counters::{Counters, Tally, Totals};
pub use envelope::{Envelope, ShardId};
pub use event::*;
pub use fate::Outcome;
use home::Home;
use placement::by_hash;
pub use placement::home_of;
pub use producers::PRODUCER_WINDOW;
use producers::Producers;
pub use refusal::Refusal;
pub use request::*;
pub use time::{Now, Tick};
use transactions::Transactions;
pub use wheel::Timer;

use crate::config::Config;

/// Timers fired in one turn. The rest are still due in the next.
const TIMER_BATCH_MAX: usize = 64;

/// Envelopes waiting for rings, beyond which no client's commands are taken. The producers' byte
/// window is reached long before, which keeps the rest as room for control.
const ENVELOPES_WAITING_MAX: usize = 1 << 18;

pub struct Engine {
    cx: Context,
    producers: Producers,
    home: Home,
    consumers: Consumers,
    transactions: Transactions,
}

impl Engine {
    pub fn new(shard: ShardId, shards: usize, config: Arc<Config>, now: Now) -> Self {
        let mut cx = Context::new(shard, shards, config, now);
        Self {
            producers: Producers::default(),
            home: Home::new(&mut cx),
            consumers: Consumers::new(shards),
            transactions: Transactions::default(),
            cx,
        }
    }

    pub fn begin_turn(&mut self, now: Now) {
        self.cx.now = now;
    }

    /// Handles what this shard has sent to itself, runs the queues, and finds who can be sent to.
    pub fn dispatch(&mut self) {
        self.settle_down();
        if self.home.queues.has_work() {
            self.home.queues.run(&mut self.cx);
            self.settle_down();
        }
        self.consumers.fanout.announce(&mut self.cx);
    }

    fn settle_down(&mut self) {
        let shard = self.cx.shard;
        loop {
            while self.advance_asked() {}
            while self.advance_passed_on() {}
            if self.outbox(shard).is_empty() {
                return;
            }
            while let Some(envelope) = self.outbox(shard).pop_front() {
                self.receive(shard, envelope);
            }
        }
    }

    /// Lets the waiters of a finished round go on. Returns whether another round has opened.
    fn advance_asked(&mut self) -> bool {
        let cx = &mut self.cx;
        while let Some(waiter) = cx.asked.next_finished() {
            self.producers.round_finished();
            match waiter {
                Waiter::Producer(id, below) => self.producers.tell(cx, id, Event::Taken { below }),
                Waiter::Owner(owner) => cx.tell(owner, Event::Synced),
                Waiter::Transaction(id) => {
                    (self.transactions).proceed(cx, &mut self.consumers.fanout, id)
                }
                Waiter::ClientId(owner, id) => {
                    cx.ask(
                        by_hash(&id, cx.shards),
                        Envelope::ReleaseClientId(owner, id),
                    );
                    cx.asked.join(Waiter::Owner(owner));
                }
                Waiter::Seat(address, source) => self.home.welcome(cx, address, source),
            }
        }
        let waiters = cx.asked.open(|home| cx.post.send(home, Envelope::Confirm));
        (waiters.map(|waiters| self.producers.round_opened(waiters.iter_mut()))).is_some()
    }

    fn advance_passed_on(&mut self) -> bool {
        let Context {
            passed_on, post, ..
        } = &mut self.cx;
        while let Some(shard) = passed_on.next_finished() {
            post.send(shard, Envelope::Confirmed);
        }
        (passed_on.open(|shard| post.send(shard, Envelope::Ping))).is_some()
    }

    pub fn next_event(&mut self) -> Option<(Owner, Event)> {
        self.cx.events.pop_front()
    }

    pub fn end_turn(&mut self) {
        let (cx, home, fanout) = (&mut self.cx, &mut self.home, &mut self.consumers.fanout);
        fanout.end_turn(cx);
        for _ in 0..TIMER_BATCH_MAX {
            match cx.timers.pop(cx.now.tick) {
                Some(Alarm::Owner(owner)) => cx.tell(owner, Event::Timeout),
                Some(Alarm::Backlog(tap)) => fanout.review(cx, tap),
                Some(Alarm::Report(subscription)) => fanout.report(cx, subscription),
                Some(Alarm::Redelivery(subscription)) => fanout.end_delays(cx, subscription),
                Some(Alarm::Queue(id)) => home.queues.wake(id),
                Some(Alarm::Topic(id)) => home.topics.review(cx, &mut home.queues, id),
                None => break,
            }
        }
    }

    /// What waits for room in the ring to another shard.
    pub fn outbox(&mut self, to: ShardId) -> &mut VecDeque<Envelope> {
        self.cx.post.outbox(to)
    }

    /// Whether another turn has work even if nothing arrives.
    pub fn has_work(&mut self) -> bool {
        !self.cx.events.is_empty()
            || !self.outbox(self.cx.shard).is_empty()
            || self.home.queues.has_work()
            || self.cx.asked.can_open()
    }

    /// When a turn is next needed for timers.
    pub fn next_due(&self) -> Option<Tick> {
        self.cx.timers.next_due()
    }

    /// Whether to read from clients that publish. It turns true again when other shards answer.
    pub fn takes_messages(&self) -> bool {
        self.producers.window_is_open()
    }

    /// Whether to read from any client. It turns true again as the rings empty.
    pub fn takes_commands(&self) -> bool {
        self.cx.post.waiting() < ENVELOPES_WAITING_MAX
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.home.add_to(&mut totals);
        self.consumers.fanout.add_to(&mut totals);
        totals
    }

    /// For the destinations whose home is this shard, and the plain subscriptions on it.
    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.home.tallies().chain(self.consumers.tallies())
    }
}
