//! The broker's rules, for one shard. No sockets, threads or clocks: time is an argument, other
//! shards are outboxes, and clients are told things through events.
//!
//! A message passes `producers` on its publisher's shard and `home` on its destination's. From a
//! topic it goes on to the `fanout` of each subscriber's shard; in a `queue` it stays, and
//! `consumers` are handed copies. A turn goes:
//!
//! 1. `begin_turn`;
//! 2. clients' commands, and `receive` for each envelope from another shard;
//! 3. `dispatch`, then `take_batch` for the disk, then `next_event` until it is empty;
//! 4. `drain` for each consumer that is ready and whose socket has room;
//! 5. `end_turn`, where what could not be sent becomes a backlog, and timers fire.

mod access;
mod advisory;
mod census;
mod complaints;
mod connections;
mod consumers;
mod context;
mod counters;
mod definition;
mod envelope;
mod errand;
mod event;
mod fanout;
mod fate;
mod forwarding;
mod freshness;
mod home;
mod jobs;
mod keeping;
mod letters;
mod lifetime;
mod lock;
mod memory;
mod meter;
mod network;
mod placement;
mod pledges;
mod producers;
mod queue;
mod receive;
mod refusal;
mod request;
mod restore;
mod roster;
mod round;
mod spool;
mod temporaries;
mod time;
mod transactions;
mod unsettled;
mod waiters;
mod wheel;

use std::collections::VecDeque;
use std::sync::Arc;

use access::Headcount;
pub use access::{Attempt, Quota, Verified};
pub use census::*;
use consumers::Consumers;
pub use consumers::{Hindrance, Slowness};
use context::{Alarm, Context};
pub use counters::{Counters, Returns, Tally, TopicCounters, Totals};
pub use envelope::{Envelope, ShardId};
use errand::Errands;
pub use errand::{Answer, Answered, Errand, Shown, Standing};
pub use event::*;
pub use fate::Outcome;
pub use freshness::{DELETE_PROPERTY, Freshness, SKIPPED_PROPERTY, SNAPSHOT_PROPERTY, Snapshot};
use home::Home;
use jobs::Jobs;
pub use jobs::{Choice, JobError, JobId, Peeked, Progress, Reply, Subject, Task, Whereabouts};
use keeping::Keeping;
pub use letters::LETTER_STAMPS;
pub use lock::{Lock, LockToken};
pub use memory::MemoryPool;
pub use meter::Readings;
use network::Router;
pub use network::names::can_cross;
pub use network::{
    Advert, Inlet, InletNews, Joined, LinkKey, LinkNews, ORIGINS_MAX, Report, Scope, is_in_range,
};
pub use placement::home_of;
use pledges::Pledges;
pub use producers::Manner;
#[cfg(feature = "internals")]
pub use producers::PRODUCER_WINDOW;
use producers::Producers;
pub use refusal::{Refusal, Room, TooManyHandles};
pub use request::*;
pub use restore::{Restored, open_store};
pub use roster::Roster;
use round::Lane;
pub use temporaries::{Turnover, WatcherId};
pub use time::{Now, Tick};
use transactions::Transactions;
pub use wheel::Timer;
#[cfg(feature = "internals")]
pub use wheel::Wheel;

use crate::config::Config;
use crate::store::Batch;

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
    pledges: Pledges,
    errands: Errands,
    jobs: Jobs,
    /// These two are in use only on the first shard.
    router: Router,
    headcount: Headcount,
}

impl Engine {
    /// `place` is this shard, and how many there are.
    pub fn new(
        place: (ShardId, usize),
        pool: MemoryPool,
        config: Arc<Config>,
        now: Now,
        restored: Option<Restored>,
    ) -> Self {
        let mut cx = Context::new(place, pool, config, now);
        let mut home = Home::new(cx.shards);
        let mut router = Router::default();
        match restored {
            Some(mut restored) => {
                cx.keeping = Some(Keeping::new(restored.log));
                cx.random.seed(restored.seed);
                restored
                    .network
                    .iter()
                    .for_each(|own| cx.network.apply(own));
                router.restore(&mut cx, &mut restored.recovered);
                home.restore(&mut cx, restored.recovered, &restored.subscriptions);
                cx.report(Report::Restored);
            }
            None => home.declare(&mut cx),
        }
        Self {
            producers: Producers::default(),
            home,
            consumers: Consumers::new(&cx),
            transactions: Transactions::default(),
            pledges: Pledges::default(),
            errands: Errands::default(),
            jobs: Jobs::default(),
            router,
            headcount: Headcount::default(),
            cx,
        }
    }

    /// Comes between turns. Homes stay where they are, so the new config's pins and virtual topics
    /// have no effect.
    pub fn reload(&mut self, config: Arc<Config>) {
        self.cx.config = config;
        self.cx.renew_passes();
        self.consumers.review_rights(&mut self.cx);
        self.producers.reload(&mut self.cx);
        self.home.reload(&mut self.cx);
        self.consumers.reload(&mut self.cx);
    }

    pub fn begin_turn(&mut self, now: Now) {
        self.cx.now = now;
        self.consumers.fanout.begin_turn(now.tick);
        self.cx.memory.look_at_others();
    }

    /// Handles what this shard has sent to itself, runs the queues, and finds who can be sent to.
    pub fn dispatch(&mut self) {
        self.settle_down();
        if self.home.queues.has_work() {
            self.home.queues.run(&mut self.cx);
            self.settle_down();
        }
        if self.home.holds.are_few() {
            self.home.review_holds(&mut self.cx);
            self.settle_down();
        }
        self.consumers.fanout.announce(&mut self.cx);
        let cx = &mut self.cx;
        (cx.meter).stamp(&mut cx.post, (cx.shard, cx.shards), cx.now.tick);
    }

    pub fn has_batch(&self) -> bool {
        (self.cx.keeping.as_ref()).is_some_and(|keeping| keeping.log.has_batch())
    }

    /// What is to be written. A crash keeps a batch whole or not at all, so this must come right
    /// after `dispatch`, when nothing is half way between two of this shard's queues.
    pub fn take_batch(&mut self) -> Option<Batch> {
        self.cx.log()?.take_batch()
    }

    pub fn next_event(&mut self) -> Option<(Owner, Event)> {
        self.cx.events.pop_front()
    }

    pub fn end_turn(&mut self) {
        let (cx, home, consumers) = (&mut self.cx, &mut self.home, &mut self.consumers);
        if consumers.fanout.has_arrivals() {
            consumers.patrol.stir(cx);
        }
        consumers.fanout.end_turn(cx);
        for _ in 0..TIMER_BATCH_MAX {
            let fanout = &mut consumers.fanout;
            match cx.timers.pop(cx.now.tick) {
                Some(Alarm::Owner(owner)) => cx.tell(owner, Event::Timeout),
                Some(Alarm::Backlog(tap)) => fanout.review(cx, tap),
                Some(Alarm::Report(subscription)) => fanout.report(cx, subscription),
                Some(Alarm::Redelivery(subscription)) => fanout.end_delays(cx, subscription),
                Some(Alarm::Throttle(feed)) => fanout.note_due(feed),
                Some(Alarm::Batches) => fanout.batches.let_go(),
                Some(Alarm::Governor(id)) => consumers.govern(cx, id),
                Some(Alarm::Discards(tap)) => consumers.advise_discards(cx, tap),
                Some(Alarm::Watch(id)) => consumers.review(cx, id),
                Some(Alarm::Window(id)) => consumers.review_window(cx, id),
                Some(Alarm::Queue(id)) => home.queues.wake(id),
                Some(Alarm::Topic(id)) => home.topics.review(cx, &mut home.queues, id),
                Some(Alarm::Router) => self.router.review(cx),
                Some(Alarm::Arrivals) => home.arrivals.review(cx),
                Some(Alarm::Holds) => home.review_holds(cx),
                Some(Alarm::Patrol) => consumers.patrol(cx),
                Some(Alarm::Jobs) => self.jobs.stir(),
                None => break,
            }
        }
        if self.jobs.has_work() {
            self.jobs.step(cx, home);
        }
        cx.conversions.end_turn();
        cx.memory.tell_others();
    }

    /// How often this shard has converted a message for another protocol.
    #[cfg(feature = "internals")]
    pub fn conversions(&self) -> u64 {
        self.cx.conversions.count()
    }

    /// What waits for room in the ring to another shard.
    pub fn outbox(&mut self, to: ShardId) -> &mut VecDeque<Envelope> {
        self.cx.post.outbox(to)
    }

    /// Whether another turn has work even if nothing arrives.
    pub fn has_work(&mut self) -> bool {
        !self.cx.events.is_empty()
            || !self.cx.link_news.is_empty()
            || !self.outbox(self.cx.shard).is_empty()
            || self.home.queues.has_work()
            || self.consumers.fanout.has_work()
            || self.jobs.has_work()
            || self.cx.asked.can_open(Lane::Taken)
            || self.cx.asked.can_open(Lane::Kept)
    }

    /// When a turn is next needed for timers.
    pub fn next_due(&self) -> Option<Tick> {
        self.cx.timers.next_due()
    }

    /// Whether to read from clients that publish. It turns true again when other shards answer.
    pub fn takes_messages(&self) -> bool {
        self.producers.window_is_open()
    }

    /// Says that some sockets have been left unread since then, which no consumer is to blame for.
    pub fn note_unread(&mut self, since: Tick) {
        self.consumers.note_deafness(since, self.cx.now.tick);
    }

    /// Whether to read from any client. It turns true again as the rings empty.
    pub fn takes_commands(&self) -> bool {
        self.cx.post.waiting() < ENVELOPES_WAITING_MAX
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals {
            held_bytes: self.cx.memory.held.get(),
            ..Totals::default()
        };
        self.producers.add_to(&mut totals);
        self.home.add_to(&mut totals);
        self.consumers.fanout.add_to(&mut totals);
        totals
    }
}
