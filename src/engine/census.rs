//! What exists on a shard, and its counters, copied out a few rows in a turn. Nothing is joined or
//! formatted here.
//!
//! A census is no snapshot. What has ended is counted before what exists, and destinations before
//! consumers, so whatever ends meanwhile can be missed but is never counted twice. One subscription
//! is counted in one turn, which for a wildcard takes time in proportion to its topics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use smol_str::SmolStr;

use super::consumers::Hindrance;
use super::counters::TopicCounters;
use super::meter::Readings;
use super::{
    ClientId, ConsumerId, Counters, Engine, QueueId, Returns, ShardId, SubscriptionName, Tally,
    Tick, TopicId, Totals,
};
use crate::message::{Message, Name, Pattern};
use crate::selector::Selector;

/// The plain rows of one turn. A row that is more work counts for more.
pub const SLICE_ROWS: usize = 32;

/// Of one topic's retained messages, those beyond this many are left out.
const LAST_VALUES_MAX: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Queue(Name),
    Topic(Name),
    Subscription(Arc<SubscriptionName>, Pattern),
    /// The plain subscriptions to a pattern.
    Wildcard(Pattern),
}

#[derive(Clone, Debug)]
pub struct DestinationRow {
    pub holder: Holder,
    /// Its home, and a number that no other of its kind there has had. A wildcard has neither.
    pub place: Option<(ShardId, u64)>,
    pub producers: u32,
    pub consumers: usize,
    /// For a topic or a wildcard, of the plain subscriptions that have ended.
    pub counters: Counters,
    pub topic: TopicCounters,
    pub refused: u64,
    pub returns: Returns,
    pub dead_letters: u64,
    pub footprint: Footprint,
    pub blocked: Blocked,
    pub oldest_pending: Option<Duration>,
}

impl DestinationRow {
    pub fn new(holder: Holder, place: Option<(ShardId, u64)>) -> Self {
        Self {
            holder,
            place,
            producers: 0,
            consumers: 0,
            counters: Counters::default(),
            topic: TopicCounters::default(),
            refused: 0,
            returns: Returns::default(),
            dead_letters: 0,
            footprint: Footprint::default(),
            blocked: Blocked::default(),
            oldest_pending: None,
        }
    }

    pub fn tally(&self) -> Option<Tally> {
        let (consumers, refused, counters, returns) =
            (self.consumers, self.refused, self.counters, self.returns);
        Some(match self.holder.clone() {
            Holder::Queue(name) => Tally::Queue {
                name,
                consumers,
                refused,
                counters,
                returns,
            },
            Holder::Topic(name) => Tally::Topic {
                name,
                refused,
                counters: self.topic,
            },
            Holder::Subscription(name, topics) => Tally::Subscription {
                topics,
                name: Some(Arc::unwrap_or_clone(name)),
                client: None,
                oldest_pending: self.oldest_pending,
                consumers,
                counters,
                returns,
            },
            Holder::Wildcard(_) => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub memory_bytes: usize,
    pub paged: u64,
    pub paged_bytes: u64,
}

/// For how long in all some producer has been held back, and how many are now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocked {
    pub time: Duration,
    pub producers: u32,
}

#[derive(Clone, Debug)]
pub struct ConsumerRow {
    pub id: ConsumerId,
    pub connection: Option<ClientId>,
    pub client: SmolStr,
    pub user: Option<SmolStr>,
    pub address: Option<SocketAddr>,
    pub source: Holder,
    pub selector: Option<Arc<Selector>>,
    pub credit: u32,
    pub delivered: u64,
    pub unacknowledged: usize,
    /// What waits on its own shard.
    pub waiting: u64,
    /// Only a plain subscription has these three of its own.
    pub counters: Option<Counters>,
    pub footprint: Footprint,
    pub oldest_pending: Option<Duration>,
    /// For how long it has been behind and been sent nothing.
    pub starved: Option<Duration>,
    /// The least that the age of the oldest can be, if it holds several deliveries.
    pub oldest_unsettled: Option<Duration>,
    pub slow: Option<(Hindrance, Duration)>,
    pub left_at: Option<Tick>,
}

impl ConsumerRow {
    pub fn tally(&self) -> Option<Tally> {
        let topics = match &self.source {
            Holder::Topic(name) => Pattern::clone(name),
            Holder::Wildcard(pattern) => pattern.clone(),
            Holder::Queue(_) | Holder::Subscription(..) => return None,
        };
        Some(Tally::Subscription {
            topics,
            name: None,
            client: Some(self.client.clone()),
            oldest_pending: self.oldest_pending,
            consumers: 1,
            counters: self.counters.filter(|_| self.left_at.is_none())?,
            returns: Returns::default(),
        })
    }
}

/// The destinations whose home is one shard.
pub struct Holdings {
    pub shard: ShardId,
    pub at: Tick,
    /// Of what has ended, except that `refused` and `held_bytes` are of everything.
    pub ended: Totals,
    pub ended_returns: Returns,
    pub blocked: Blocked,
    pub is_disk_full: bool,
    pub envelopes_waiting: usize,
    pub readings: Option<Readings>,
    pub rows: Vec<DestinationRow>,
    last: (Option<QueueId>, Option<TopicId>, Option<Pattern>),
}

/// The consumers on one shard, and then the slow ones that have left it.
pub struct Audience {
    pub rows: Vec<ConsumerRow>,
    last: Option<ConsumerId>,
}

/// What one topic retains, oldest first.
pub struct LastValues {
    pub key: Option<Arc<str>>,
    pub retains: bool,
    /// Each with its age.
    pub messages: Vec<(Duration, Message)>,
    topic: TopicId,
    next: u64,
}

/// Each `go_on_…` does one turn's share, and returns whether that was the last.
impl Engine {
    pub fn begin_holdings(&self) -> Holdings {
        let (cx, home) = (&self.cx, &self.home);
        let mut ended = home.ended();
        ended.subscriptions += self.consumers.fanout.ended();
        ended.held_bytes = cx.memory.held.get();
        self.producers.add_to(&mut ended);
        Holdings {
            shard: cx.shard,
            at: cx.now.tick,
            ended,
            ended_returns: home.queues.ended_returns,
            blocked: home.holds.blocked_in_all(cx.now.tick),
            is_disk_full: (cx.keeping.as_ref()).is_some_and(|own| own.log.is_disk_full()),
            envelopes_waiting: cx.post.waiting(),
            readings: cx.meter.readings().cloned(),
            rows: Vec::with_capacity(home.queues.roster.count() + home.topics.roster.count()),
            last: (None, None, None),
        }
    }

    pub fn go_on_with_holdings(&self, now: Tick, holdings: &mut Holdings) -> bool {
        let (shard, (queue, topic, wildcard)) = (self.cx.shard, &mut holdings.last);
        let queues = std::iter::from_fn(|| self.home.next_queue_row(shard, now, queue));
        let topics = std::iter::from_fn(|| self.home.next_topic_row(shard, now, topic));
        let wildcards = std::iter::from_fn(|| self.home.topics.next_wildcard_row(wildcard));
        let before = holdings.rows.len();
        (holdings.rows).extend(queues.chain(topics).chain(wildcards).take(SLICE_ROWS));
        holdings.rows.len() < before + SLICE_ROWS
    }

    pub fn begin_audience(&self) -> Audience {
        Audience {
            rows: Vec::with_capacity(self.consumers.roster.count()),
            last: None,
        }
    }

    pub fn go_on_with_audience(&self, now: Tick, audience: &mut Audience) -> bool {
        let mut work = 0;
        while work < SLICE_ROWS {
            let Some(id) = self.consumers.roster.next(&mut audience.last) else {
                audience.rows.extend(self.consumers.departed().cloned());
                return true;
            };
            work += self.consumers.work_for_row(id);
            audience.rows.extend(self.consumers.row(id, now));
        }
        false
    }

    /// `None` unless the topic is here.
    pub fn begin_last_values(&self, name: &Name) -> Option<LastValues> {
        let id = self.home.topics.find(name)?;
        let policy = &self.home.topics.get(id)?.policy;
        Some(LastValues {
            key: policy.key().cloned(),
            retains: policy.feed.retains,
            messages: Vec::new(),
            topic: id,
            next: 0,
        })
    }

    /// A key that is updated meanwhile comes twice, the newer last.
    pub fn go_on_with_last_values(&self, values: &mut LastValues) -> bool {
        let Some(topic) = self.home.topics.get(values.topic) else {
            return true;
        };
        let mut rest = topic.retained.aged_from(values.next, self.cx.now.wall);
        for (sequence, age, message) in rest.by_ref().take(4 * SLICE_ROWS) {
            values.messages.push((age, message.clone()));
            values.next = sequence + 1;
        }
        rest.next().is_none() || values.messages.len() >= LAST_VALUES_MAX
    }
}
