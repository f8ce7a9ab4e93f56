//! The broker's rules, for one shard. No sockets, threads or clocks: time is an argument, other
//! shards are outboxes, and clients are told things through events.
//!
//! A message passes `producers` on its publisher's shard, `home` on its topic's shard, and
//! `fanout` on each subscriber's shard. A turn goes:
//!
//! 1. `begin_turn`;
//! 2. clients' commands, and `receive` for each envelope from another shard;
//! 3. `dispatch`, then `next_event` until it is empty;
//! 4. `drain` for each subscription that is ready and whose socket has room;
//! 5. `end_turn`, where what could not be sent becomes a backlog, and timers fire.

mod context;
mod counters;
mod envelope;
mod event;
mod fanout;
mod home;
mod placement;
mod producers;
mod round;
mod time;
mod wheel;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use context::{Alarm, Context};
pub use counters::{Counters, Totals};
use envelope::Post;
pub use envelope::{Envelope, ShardId};
pub use event::*;
use fanout::Fanout;
use home::Home;
pub use placement::home_of;
pub use producers::PRODUCER_WINDOW;
use producers::Producers;
pub use time::{Now, Tick};
pub use wheel::Timer;

use crate::config::{Config, Limits};
use crate::message::{Message, Name, Pattern};

/// Timers fired in one turn. The rest are still due in the next.
const TIMER_BATCH_MAX: usize = 64;

/// Envelopes waiting for rings, beyond which no client's commands are taken. The producers' byte
/// window is reached long before, which keeps the rest as room for control.
const ENVELOPES_WAITING_MAX: usize = 1 << 18;

pub struct Engine {
    shard: ShardId,
    cx: Context,
    producers: Producers,
    home: Home,
    fanout: Fanout,
}

/// Turns, and other shards.
impl Engine {
    pub fn new(shard: ShardId, shards: usize, config: Arc<Config>, now: Now) -> Self {
        Self {
            shard,
            cx: Context {
                now,
                config,
                shards,
                post: Post::new(shards),
                timers: wheel::Wheel::default(),
                events: VecDeque::new(),
            },
            producers: Producers::new(shards),
            home: Home::new(shards),
            fanout: Fanout::new(shards),
        }
    }

    pub fn begin_turn(&mut self, now: Now) {
        self.cx.now = now;
    }

    pub fn receive(&mut self, from: ShardId, envelope: Envelope) {
        let cx = &mut self.cx;
        match envelope {
            Envelope::Publish {
                producer,
                number,
                message,
            } => self.publish_at_home(from, producer, number, message),
            Envelope::Deliver { topic, message } => self.fanout.arrive(from, topic, message),
            Envelope::Bind {
                producer,
                route,
                answer,
            } => {
                let result = self.home.bind(cx, from, producer, route);
                if answer {
                    cx.post.send(from, Envelope::Bound { producer, result });
                }
            }
            Envelope::Bound { producer, result } => {
                let event = result.map_or_else(Event::Closed, |()| Event::Opened);
                self.producers.tell(cx, producer, event);
            }
            Envelope::Refused {
                producer,
                number,
                reason,
            } => (self.producers).tell(cx, producer, Event::Refused { number, reason }),
            Envelope::Subscribe {
                subscription,
                route,
            } => {
                let result = self.home.subscribe(cx, (from, subscription), route);
                let subscribed = Envelope::Subscribed {
                    subscription,
                    result,
                };
                cx.post.send(from, subscribed);
            }
            Envelope::Start {
                subscription,
                topic,
                name,
                sequence,
            } => (self.fanout).start(cx, subscription, (from, topic), &name, sequence),
            Envelope::Subscribed {
                subscription,
                result,
            } => self.fanout.subscribed(cx, subscription, result),
            Envelope::Unsubscribe { subscription } => self.home.unsubscribe((from, subscription)),
            Envelope::Confirm => self.home.confirm(from),
            Envelope::Ping => cx.post.send(from, Envelope::Pong),
            Envelope::Pong => self.home.pong(),
            Envelope::Confirmed => self.producers.confirmed(),
        }
    }

    /// A message for this shard's own subscribers needs no envelope, unless it would overtake one.
    /// Inlined, it is written once, to where it is sent from.
    #[inline(always)]
    fn publish_at_home(
        &mut self,
        from: ShardId,
        producer: ProducerId,
        number: u32,
        message: Message,
    ) {
        let (post, now) = (&mut self.cx.post, self.cx.now.wall);
        let result = self.home.publish(
            now,
            from,
            producer,
            message,
            #[inline(always)]
            |to, topic, message| {
                if to == self.shard && post.outbox(to).is_empty() {
                    self.fanout.arrive(to, topic, message);
                } else {
                    post.send(to, Envelope::Deliver { topic, message });
                }
            },
        );
        if let Err(reason) = result {
            let refused = Envelope::Refused {
                producer,
                number,
                reason,
            };
            post.send(from, refused);
        }
    }

    /// Handles what this shard has sent to itself, and finds who can be sent to.
    pub fn dispatch(&mut self) {
        loop {
            self.producers.advance(&mut self.cx);
            self.home.advance(&mut self.cx);
            if self.outbox(self.shard).is_empty() {
                break;
            }
            while let Some(envelope) = self.outbox(self.shard).pop_front() {
                self.receive(self.shard, envelope);
            }
        }
        self.fanout.announce(&mut self.cx);
    }

    pub fn next_event(&mut self) -> Option<(Owner, Event)> {
        self.cx.events.pop_front()
    }

    pub fn end_turn(&mut self) {
        let cx = &mut self.cx;
        self.fanout.end_turn(cx);
        for _ in 0..TIMER_BATCH_MAX {
            match cx.timers.pop(cx.now.tick) {
                Some(Alarm::Owner(owner)) => cx.tell(owner, Event::Timeout),
                Some(Alarm::Backlog(tap)) => self.fanout.review(cx, tap),
                Some(Alarm::Report(subscription)) => self.fanout.report(cx, subscription),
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
        !self.cx.events.is_empty() || !self.outbox(self.shard).is_empty()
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
        self.fanout.add_to(&mut totals);
        totals
    }
}

/// Clients' commands.
impl Engine {
    pub fn now(&self) -> Now {
        self.cx.now
    }

    pub fn limits(&self) -> &Limits {
        &self.cx.config.limits
    }

    /// Tells the owner `Timeout` by `deadline`, or earlier if the timer is already armed so.
    pub fn arm(&mut self, timer: &mut Timer, deadline: Tick, owner: Owner) {
        self.cx.timers.arm(timer, deadline, Alarm::Owner(owner));
    }

    pub fn cancel(&mut self, timer: &Timer) {
        self.cx.timers.cancel(timer);
    }

    /// Answered by `Opened` or `Closed`. Without a route, `redirect` must come before `publish`.
    pub fn open_producer(&mut self, owner: Owner, route: Option<Route<Name>>) -> ProducerId {
        self.producers.open(&mut self.cx, owner, route)
    }

    /// Sends the producer's next messages elsewhere. A bad route shows as their refusal.
    pub fn redirect(&mut self, producer: ProducerId, route: Route<Name>) {
        self.producers.redirect(&mut self.cx, producer, route);
    }

    /// Returns the message's number. `Taken` comes promptly if `confirm` is set, and otherwise
    /// often enough to keep `PRODUCER_WINDOW` open.
    #[inline(always)]
    pub fn publish(&mut self, producer: ProducerId, message: Message, confirm: bool) -> u32 {
        let (home, number) = self.producers.count(producer, message.bytes(), confirm);
        if home == self.shard && self.outbox(home).is_empty() {
            self.publish_at_home(home, producer, number, message);
        } else {
            let publish = Envelope::Publish {
                producer,
                number,
                message,
            };
            self.cx.post.send(home, publish);
        }
        number
    }

    /// Asks for `Taken` promptly, and returns the number that it will reach.
    pub fn confirm(&mut self, producer: ProducerId) -> u32 {
        self.producers.confirm(producer)
    }

    pub fn close_producer(&mut self, producer: ProducerId) {
        self.producers.close(producer);
    }

    /// Answered by `Opened` or `Closed`. It starts without credit.
    pub fn subscribe(
        &mut self,
        owner: Owner,
        route: Route<Pattern>,
        settlement: Settlement,
    ) -> SubscriptionId {
        (self.fanout).subscribe(&mut self.cx, owner, route, settlement)
    }

    /// Sets how many more messages the subscription may be sent.
    pub fn set_credit(&mut self, subscription: SubscriptionId, credit: u32) {
        self.fanout.set_credit(&mut self.cx, subscription, credit);
    }

    /// Unless this is so, its credit covers all that `drain` could send in this turn.
    pub fn may_lack_credit(&self, subscription: SubscriptionId) -> bool {
        self.fanout.may_lack_credit(subscription)
    }

    pub fn has_credit(&self, subscription: SubscriptionId) -> bool {
        self.fanout.has_credit(subscription)
    }

    /// Sends what the subscription has credit for, while the outlet has room.
    pub fn drain(&mut self, subscription: SubscriptionId, outlet: &mut impl Outlet) -> Drained {
        self.fanout.drain(&mut self.cx, subscription, outlet)
    }

    /// Settles the deliveries that are still open among `tokens`, and returns how many those were.
    pub fn settle(
        &mut self,
        subscription: SubscriptionId,
        tokens: RangeInclusive<u64>,
        outcome: Outcome,
    ) -> usize {
        (self.fanout).settle(&mut self.cx, subscription, tokens, outcome)
    }

    /// Ends the subscription, and returns what became of its messages.
    pub fn unsubscribe(&mut self, subscription: SubscriptionId) -> Counters {
        self.fanout.unsubscribe(&mut self.cx, subscription)
    }
}
