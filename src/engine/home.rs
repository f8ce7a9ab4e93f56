//! The topics whose home is this shard. The home numbers each message and sends it once to every
//! shard that has subscribers; it holds no message and knows nothing of how fast anyone reads.

use std::collections::{BTreeMap, HashMap};

use slotmap::{SecondaryMap, SlotMap};
use smallvec::SmallVec;

use super::context::Context;
use super::counters::{TopicCounters, Totals};
use super::round::Rounds;
use super::{Envelope, Kind, ProducerId, Refusal, Route, ShardId, SubscriptionId, TopicId};
use crate::message::{Message, Name, Pattern, UnixMillis};

type Subscriber = (ShardId, SubscriptionId);

struct Topic {
    name: Name,
    next_sequence: u64,
    /// The shards that have subscriptions, and how many each has.
    audience: SmallVec<[(ShardId, u32); 2]>,
    counters: TopicCounters,
}

pub struct Home {
    topics: SlotMap<TopicId, Topic>,
    by_name: HashMap<Name, TopicId>,
    /// Per shard, where each producer's messages go. A new producer overwrites its slot's entry.
    routes: Box<[SecondaryMap<ProducerId, Result<TopicId, Refusal>>]>,
    subscribed: BTreeMap<Subscriber, Vec<TopicId>>,
    wildcards: BTreeMap<Subscriber, Pattern>,
    /// Pairs of a wildcard and a topic that it matches. Each takes memory on the subscriber's shard.
    matches: usize,
    /// Each waiter is a shard that asked for `Confirmed`.
    rounds: Rounds<ShardId>,
    refused: u64,
}

impl Home {
    pub fn new(shards: usize) -> Self {
        Self {
            topics: SlotMap::default(),
            by_name: HashMap::new(),
            routes: (0..shards).map(|_| SecondaryMap::new()).collect(),
            subscribed: BTreeMap::new(),
            wildcards: BTreeMap::new(),
            matches: 0,
            rounds: Rounds::new(shards),
            refused: 0,
        }
    }

    fn find_or_create(
        &mut self,
        cx: &mut Context,
        name: Name,
        kind: Kind,
    ) -> Result<TopicId, Refusal> {
        if let Some(&id) = self.by_name.get(&name) {
            return Ok(id);
        }
        if kind == Kind::Unstated {
            return Err(Refusal::Queue);
        }
        let topics_max = cx.config.limits.topics_max;
        if self.topics.len() >= topics_max {
            return Err(Refusal::TopicsMax(topics_max));
        }
        let id = self.topics.insert(Topic {
            name: name.clone(),
            next_sequence: 0,
            audience: SmallVec::new(),
            counters: TopicCounters::default(),
        });
        let matching = self
            .wildcards
            .iter()
            .filter(|(_, pattern)| pattern.matches(&name));
        for subscriber in matching
            .map(|(&subscriber, _)| subscriber)
            .collect::<Vec<_>>()
        {
            let result = self.count_matches(cx, 1);
            if result.is_ok() {
                self.topics[id].start(cx, id, subscriber);
                self.subscribed.entry(subscriber).or_default().push(id);
            } else {
                // It must not go on without the topic and not know.
                self.unsubscribe(subscriber);
                let (shard, subscription) = subscriber;
                cx.post.send(
                    shard,
                    Envelope::Subscribed {
                        subscription,
                        result,
                    },
                );
            }
        }
        self.by_name.insert(name, id);
        Ok(id)
    }

    fn count_matches(&mut self, cx: &Context, more: usize) -> Result<(), Refusal> {
        let matches_max = cx.config.limits.matches_max;
        if self.matches + more > matches_max {
            return Err(Refusal::MatchesMax(matches_max));
        }
        self.matches += more;
        Ok(())
    }

    pub fn bind(
        &mut self,
        cx: &mut Context,
        from: ShardId,
        producer: ProducerId,
        route: Route<Name>,
    ) -> Result<(), Refusal> {
        let found = self.find_or_create(cx, route.name, route.kind);
        self.routes[from.index()].insert(producer, found);
        found.map(drop)
    }

    /// Calls `deliver` for each shard that wants the message.
    #[inline(always)]
    pub fn publish(
        &mut self,
        now: UnixMillis,
        from: ShardId,
        producer: ProducerId,
        message: Message,
        mut deliver: impl FnMut(ShardId, TopicId, Message),
    ) -> Result<(), Refusal> {
        let id = self.routes[from.index()][producer].inspect_err(|_| self.refused += 1)?;
        let topic = &mut self.topics[id];
        topic.counters.published += 1;
        if message.is_expired(now) {
            topic.counters.expired += 1;
            return Ok(());
        }
        topic.next_sequence += 1;
        let Some((&(last, _), others)) = topic.audience.split_last() else {
            topic.counters.unrouted += 1;
            return Ok(());
        };
        for &(shard, _) in others {
            self.rounds.touch(shard);
            deliver(shard, id, message.clone());
        }
        self.rounds.touch(last);
        deliver(last, id, message);
        Ok(())
    }

    pub fn subscribe(
        &mut self,
        cx: &mut Context,
        subscriber: Subscriber,
        route: Route<Pattern>,
    ) -> Result<(), Refusal> {
        let matching = match route.name.exact() {
            Some(name) => vec![self.find_or_create(cx, name, route.kind)?],
            None if route.kind == Kind::Unstated => return Err(Refusal::Queue),
            None => {
                let topics = self.topics.iter();
                let matching = topics.filter(|(_, topic)| route.name.matches(&topic.name));
                let matching: Vec<_> = matching.map(|(id, _)| id).collect();
                self.count_matches(cx, matching.len())?;
                self.wildcards.insert(subscriber, route.name);
                matching
            }
        };
        for &id in &matching {
            self.topics[id].start(cx, id, subscriber);
        }
        self.subscribed.insert(subscriber, matching);
        Ok(())
    }

    pub fn unsubscribe(&mut self, subscriber: Subscriber) {
        let topics = self.subscribed.remove(&subscriber).unwrap_or_default();
        if self.wildcards.remove(&subscriber).is_some() {
            self.matches -= topics.len();
        }
        for id in topics {
            self.topics[id].audience.retain(|(shard, count)| {
                *count -= u32::from(*shard == subscriber.0);
                *count > 0
            });
        }
    }

    pub fn confirm(&mut self, from: ShardId) {
        self.rounds.join(from);
    }

    pub fn pong(&mut self) {
        self.rounds.answered();
    }

    /// Reports a finished round and opens the next.
    pub fn advance(&mut self, cx: &mut Context) {
        loop {
            for shard in self.rounds.finished() {
                cx.post.send(shard, Envelope::Confirmed);
            }
            let ask = |shard| cx.post.send(shard, Envelope::Ping);
            if self.rounds.open(ask).is_none() {
                return;
            }
        }
    }

    pub fn add_to(&self, totals: &mut Totals) {
        totals.refused += self.refused;
        for topic in self.topics.values() {
            totals.topics += topic.counters;
        }
    }
}

impl Topic {
    fn start(&mut self, cx: &mut Context, id: TopicId, (shard, subscription): Subscriber) {
        match self.audience.iter_mut().find(|(known, _)| *known == shard) {
            Some((_, count)) => *count += 1,
            None => self.audience.push((shard, 1)),
        }
        let start = Envelope::Start {
            subscription,
            topic: id,
            name: self.name.clone(),
            sequence: self.next_sequence,
        };
        cx.post.send(shard, start);
    }
}
