//! This shard as a home: takes producers' messages into its topics and queues.

mod admission;
mod arrivals;
mod census;
mod creation;
mod directory;
mod entities;
mod holds;
mod inlets;
mod jobs;
mod joining;
mod links;
mod parking;
mod queues;
mod recovery;
mod reload;
mod repeats;
mod retained;
mod schedule;
mod staging;
mod temporaries;
mod topic;
mod topics;

use std::collections::{BTreeMap, BTreeSet};

use arrivals::Arrivals;
pub use creation::Cause;
use directory::Directory;
use holds::Holds;
use inlets::Inlets;
use parking::Parked;
use queues::Queues;
use repeats::Repeats;
use slotmap::SecondaryMap;
use staging::Staged;
use topic::Topic;
use topics::Topics;

use super::access::Permit;
use super::context::Context;
use super::envelope::{ProducerAddress, TransactionAddress};
use super::forwarding::is_topic_only;
use super::network::names::is_reserved;
use super::{Origin, Owner, ProducerId, QueueId, Refusal, Room, Route, ShardId, TopicId, Totals};
use crate::message::{Kind, Message, Name};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Topic(TopicId),
    Queue(QueueId),
}

/// Where a producer's messages go.
struct Binding {
    route: Route<Name>,
    origin: Origin,
    permit: Permit,
    /// What the route last led to. It is followed again if that is gone.
    target: Option<Target>,
}

pub struct Home {
    pub topics: Topics,
    pub queues: Queues,
    pub directory: Directory,
    pub holds: Holds,
    pub arrivals: Arrivals,
    inlets: Inlets,
    repeats: Repeats,
    /// Whose the temporary destinations are that clients have named.
    claimants: BTreeMap<(Kind, Name), (ShardId, Owner)>,
    /// The temporary destinations that are here only for other brokers' consumers.
    stand_ins: BTreeSet<(Kind, Name)>,
    /// Per shard. A new producer overwrites its slot's entry.
    bindings: Box<[SecondaryMap<ProducerId, Binding>]>,
    /// The destinations that attached producers keep in use.
    attached: BTreeMap<ProducerAddress, Target>,
    staged: BTreeMap<TransactionAddress, Staged>,
    staged_bytes: usize,
    parked: BTreeMap<ProducerAddress, Parked>,
    parked_bytes: usize,
    refused: u64,
}

impl Home {
    pub fn new(shards: usize) -> Self {
        Self {
            topics: Topics::default(),
            queues: Queues::default(),
            directory: Directory::default(),
            holds: Holds::default(),
            arrivals: Arrivals::default(),
            inlets: Inlets::default(),
            repeats: Repeats::default(),
            claimants: BTreeMap::new(),
            stand_ins: BTreeSet::new(),
            bindings: (0..shards).map(|_| SecondaryMap::new()).collect(),
            attached: BTreeMap::new(),
            staged: BTreeMap::new(),
            staged_bytes: 0,
            parked: BTreeMap::new(),
            parked_bytes: 0,
            refused: 0,
        }
    }

    fn resolve(
        &mut self,
        cx: &mut Context,
        kind: Option<Kind>,
        name: &Name,
        cause: Cause,
    ) -> Result<Target, Refusal> {
        if cause.is_use() && is_reserved(name) {
            return Err(Refusal::Reserved);
        }
        let means_topic = || self.queues.find(name).is_none() && self.topics.find(name).is_some();
        match kind.map_or_else(means_topic, |kind| kind == Kind::Topic)
            || is_topic_only(&cx.placement, name)
        {
            true => {
                cause.permit().to_use(Kind::Topic)?;
                let id = self.topics.find_or_create(cx, name, cause)?;
                self.link_new_topics(cx);
                Ok(Target::Topic(id))
            }
            false => self.queue(cx, name, cause).map(Target::Queue),
        }
    }

    fn queue(&mut self, cx: &mut Context, name: &Name, cause: Cause) -> Result<QueueId, Refusal> {
        cause.permit().to_use(Kind::Queue)?;
        if let Some(id) = self.queues.find(name) {
            return Ok(id);
        }
        let cause = match cause.is_use() {
            true => self.check_feeder(cx, name, cause)?,
            false => cause,
        };
        let id = self.queues.create(cx, name, cause)?;
        self.feed_from_topic(cx, id);
        self.link_new_topics(cx);
        Ok(id)
    }

    fn feed_from_topic(&mut self, cx: &mut Context, id: QueueId) {
        if let Some((sink, topic)) = self.queues.supply_of(id) {
            let subscribed =
                (self.topics).subscribe(cx, (cx.shard, sink), topic, None, Cause::Promised);
            subscribed.expect("no limit holds for what was promised");
        }
    }

    pub fn advise(&mut self, cx: &mut Context, topic: &Name, message: Message) {
        if self.topics.is_wanted(topic)
            && let Ok(target) = self.resolve(cx, Some(Kind::Topic), topic, Cause::Advisory)
            && self.room(cx, target) == Room::Enough
        {
            self.put(cx, target, Origin::BROKER, message);
        }
    }

    pub fn bind(
        &mut self,
        cx: &mut Context,
        producer: ProducerAddress,
        route: Route<Name>,
        (origin, permit): (Origin, Permit),
        attaches: bool,
    ) -> Result<(), Refusal> {
        let found = self.resolve(cx, route.kind, &route.name, Cause::Use(permit));
        let target = found.ok();
        self.bindings[producer.0.index()].insert(
            producer.1,
            Binding {
                route,
                origin,
                permit,
                target,
            },
        );
        if attaches {
            self.attached.insert(producer, found?);
            self.count_producer(cx, found?, 1);
            self.hold_if_full(cx, producer, found?)?;
        }
        Ok(())
    }

    pub fn unbind(&mut self, cx: &mut Context, producer: ProducerAddress) {
        if let Some(target) = self.attached.remove(&producer) {
            self.count_producer(cx, target, -1);
            self.holds.forget(cx.now.tick, producer, target);
        }
    }

    fn count_producer(&mut self, cx: &mut Context, target: Target, change: i32) {
        match target {
            Target::Queue(id) => self.queues.count_producer(id, change),
            Target::Topic(id) => {
                if let Some(topic) = self.topics.get_mut(id) {
                    topic.count_producer(cx, change);
                }
            }
        }
    }

    /// The producer's topic, if nothing but its plain subscribers is concerned with the message.
    #[inline(always)]
    pub fn plain_topic(
        &mut self,
        from: ShardId,
        producer: ProducerId,
        message: &Message,
    ) -> Option<&mut Topic> {
        let Some(Target::Topic(id)) = self.bindings[from.index()][producer].target else {
            return None;
        };
        (self.topics.get_mut(id)).filter(|topic| {
            topic.is_plain_for(message) && !message.has_journey() && self.parked.is_empty()
        })
    }

    fn exists(&self, kind: Kind, name: &Name) -> bool {
        match kind {
            Kind::Queue => self.queues.find(name).is_some(),
            Kind::Topic => self.topics.find(name).is_some(),
        }
    }

    #[inline]
    fn still_there(&mut self, target: Option<Target>) -> Option<Target> {
        target.filter(|target| match *target {
            Target::Queue(id) => self.queues.get(id).is_some(),
            Target::Topic(id) => self.topics.get_mut(id).is_some(),
        })
    }

    #[inline(always)]
    fn put(&mut self, cx: &mut Context, target: Target, origin: Origin, message: Message) {
        if message.has_journey() && self.is_repeat(cx, target, &message) {
            return;
        }
        match target {
            Target::Queue(id) => self.queues.publish(cx, id, message),
            Target::Topic(id) => {
                let topic = self.topics.get_mut(id).expect("it was just found");
                topic.publish(cx, &mut self.queues, origin, message);
            }
        }
    }

    pub fn put_promised(
        &mut self,
        cx: &mut Context,
        (kind, name): (Kind, &Name),
        origin: Origin,
        message: Message,
    ) {
        self.queues.have_replayable = true;
        let target = self.resolve(cx, Some(kind), name, Cause::Promised);
        self.put(
            cx,
            target.expect("no limit holds for what was promised"),
            origin,
            message,
        );
    }

    pub fn add_to(&self, totals: &mut Totals) {
        totals.refused += self.refused;
        self.topics.add_to(totals);
        self.queues.add_to(totals);
    }
}

impl Target {
    fn kind(self) -> Kind {
        match self {
            Self::Topic(_) => Kind::Topic,
            Self::Queue(_) => Kind::Queue,
        }
    }
}
