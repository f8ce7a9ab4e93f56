//! This shard as a home: takes producers' messages into its topics and queues.

mod creation;
mod directory;
mod joining;
mod queues;
mod topic;
mod topics;

use std::collections::{BTreeMap, BTreeSet};

use creation::Cause;
use directory::Directory;
use queues::Queues;
use slotmap::SecondaryMap;
use topic::Topic;
use topics::Topics;

use super::context::Context;
use super::envelope::{Order, SeatAddress};
use super::{
    Origin, ProducerId, QueueId, Refusal, Route, ShardId, Tally, TopicId, Totals, TransactionId,
};
use crate::message::{Kind, Message, Name};

#[derive(Clone, Copy)]
enum Target {
    Topic(TopicId),
    Queue(QueueId),
}

/// Where a producer's messages go.
#[derive(Clone)]
struct Binding {
    route: Route<Name>,
    origin: Origin,
    /// What the route last led to. It is followed again if that is gone.
    target: Option<Target>,
}

/// What a transaction has left at this home.
#[derive(Default)]
struct Staged {
    sends: Vec<(Binding, Message)>,
    /// Those that hold its acknowledgements.
    queues: BTreeSet<QueueId>,
}

pub struct Home {
    pub topics: Topics,
    pub queues: Queues,
    pub directory: Directory,
    /// Per shard. A new producer overwrites its slot's entry.
    bindings: Box<[SecondaryMap<ProducerId, Binding>]>,
    /// The destinations that attached producers keep in use.
    attached: BTreeMap<(ShardId, ProducerId), Target>,
    staged: BTreeMap<(ShardId, TransactionId), Staged>,
    refused: u64,
}

impl Home {
    pub fn new(cx: &mut Context) -> Self {
        let mut home = Self {
            topics: Topics::default(),
            queues: Queues::default(),
            directory: Directory::default(),
            bindings: (0..cx.shards).map(|_| SecondaryMap::new()).collect(),
            attached: BTreeMap::new(),
            staged: BTreeMap::new(),
            refused: 0,
        };
        for (kind, name) in &cx.config.clone().declared {
            if cx.home_of(Some(*kind), name) == cx.shard {
                let created = home.resolve(cx, Some(*kind), name, Cause::Declared);
                created.expect("no limit holds for what is declared");
            }
        }
        home
    }

    fn resolve(
        &mut self,
        cx: &mut Context,
        kind: Option<Kind>,
        name: &Name,
        cause: Cause,
    ) -> Result<Target, Refusal> {
        let means_topic = || self.queues.find(name).is_none() && self.topics.find(name).is_some();
        match kind.map_or_else(means_topic, |kind| kind == Kind::Topic) {
            true => (self.topics.find_or_create(cx, name, cause)).map(Target::Topic),
            false => (self.queues.find_or_create(cx, name, cause)).map(Target::Queue),
        }
    }

    pub fn create_temporary(
        &mut self,
        cx: &mut Context,
        kind: Kind,
        name: &Name,
    ) -> Result<(), Refusal> {
        (self.resolve(cx, Some(kind), name, Cause::Temporary)).map(drop)
    }

    pub fn delete_temporary(&mut self, cx: &mut Context, kind: Kind, name: &Name) {
        match (kind, self.queues.find(name), self.topics.find(name)) {
            (Kind::Queue, Some(id), _) => self.queues.delete(cx, id),
            (Kind::Topic, _, Some(id)) => self.topics.delete(cx, id),
            _ => {}
        }
    }

    pub fn bind(
        &mut self,
        cx: &mut Context,
        producer: (ShardId, ProducerId),
        route: Route<Name>,
        origin: Origin,
        attaches: bool,
    ) -> Result<(), Refusal> {
        let found = self.resolve(cx, route.kind, &route.name, Cause::Use);
        let target = found.ok();
        self.bindings[producer.0.index()].insert(
            producer.1,
            Binding {
                route,
                origin,
                target,
            },
        );
        if attaches {
            self.attached.insert(producer, found?);
            self.count_producer(cx, found?, 1);
        }
        Ok(())
    }

    pub fn unbind(&mut self, cx: &mut Context, producer: (ShardId, ProducerId)) {
        if let Some(target) = self.attached.remove(&producer) {
            self.count_producer(cx, target, -1);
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
        (self.topics.get_mut(id)).filter(|topic| topic.is_plain_for(message))
    }

    #[inline(never)]
    pub fn publish(
        &mut self,
        cx: &mut Context,
        from: ShardId,
        producer: ProducerId,
        message: Message,
    ) -> Result<(), Refusal> {
        let target = self.check(cx, from, producer, &message)?;
        let origin = self.bindings[from.index()][producer].origin;
        self.put(cx, target, origin, message);
        Ok(())
    }

    /// Where a producer's message goes, if it is let in.
    #[inline]
    fn check(
        &mut self,
        cx: &mut Context,
        from: ShardId,
        producer: ProducerId,
        message: &Message,
    ) -> Result<Target, Refusal> {
        let mut found = self.still_there(self.bindings[from.index()][producer].target);
        if found.is_none() {
            let Route { kind, name } = self.bindings[from.index()][producer].route.clone();
            let resolved = self.resolve(cx, kind, &name, Cause::Use);
            found = Some(resolved.inspect_err(|_| self.refused += 1)?);
            self.bindings[from.index()][producer].target = found;
        }
        let target = found.expect("it was just resolved");
        let room = match target {
            Target::Queue(id) => self.queues.check_room(id),
            Target::Topic(id) => {
                let topic = self.topics.get_mut(id).expect("it was just found");
                (topic.check_room(message)).inspect_err(|_| topic.refused += 1)
            }
        };
        room.inspect_err(|_| self.refused += 1).map(|()| target)
    }

    #[inline]
    fn still_there(&mut self, target: Option<Target>) -> Option<Target> {
        target.filter(|target| match *target {
            Target::Queue(id) => self.queues.contains(id),
            Target::Topic(id) => self.topics.get_mut(id).is_some(),
        })
    }

    #[inline]
    fn put(&mut self, cx: &mut Context, target: Target, origin: Origin, message: Message) {
        match target {
            Target::Queue(id) => self.queues.publish(cx, id, message),
            Target::Topic(id) => {
                let topic = self.topics.get_mut(id).expect("it was just found");
                topic.publish(cx, &mut self.queues, origin, message);
            }
        }
    }

    pub fn put_letter(&mut self, cx: &mut Context, (kind, name, letter): (Kind, Name, Message)) {
        let target = self.resolve(cx, Some(kind), &name, Cause::Promised);
        self.put(
            cx,
            target.expect("no limit holds for a letter"),
            Origin::BROKER,
            letter,
        );
    }

    pub fn stage(
        &mut self,
        cx: &mut Context,
        (from, transaction): (ShardId, TransactionId),
        producer: ProducerId,
        message: Message,
    ) -> Result<(), Refusal> {
        self.check(cx, from, producer, &message)?;
        let binding = self.bindings[from.index()][producer].clone();
        let staged = self.staged.entry((from, transaction)).or_default();
        staged.sends.push((binding, message.into_detached()));
        Ok(())
    }

    pub fn obey(&mut self, cx: &mut Context, from: ShardId, (id, seat): SeatAddress, order: Order) {
        let Some(queue) = self.queues.get_mut(id) else {
            return;
        };
        if let Order::Settle {
            transaction: Some(transaction),
            ..
        } = order
        {
            let staged = self.staged.entry((from, transaction)).or_default();
            staged.queues.insert(id);
        }
        queue.obey(cx, from, seat, order);
    }

    pub fn discharge(
        &mut self,
        cx: &mut Context,
        transaction: (ShardId, TransactionId),
        commits: bool,
    ) {
        let staged = self.staged.remove(&transaction).unwrap_or_default();
        for id in staged.queues {
            if let Some(queue) = self.queues.get_mut(id) {
                queue.discharge(cx, transaction, commits);
            }
        }
        for (binding, message) in staged.sends.into_iter().filter(|_| commits) {
            // A destination that was deleted for being idle comes back. A temporary one does not.
            let Route { kind, name } = &binding.route;
            let cause = if name.is_temporary() {
                Cause::Use
            } else {
                Cause::Promised
            };
            let found = self.still_there(binding.target).map(Ok);
            match found.unwrap_or_else(|| self.resolve(cx, *kind, name, cause)) {
                Ok(target) => self.put(cx, target, binding.origin, message),
                Err(_) => self.refused += 1,
            }
        }
    }

    pub fn add_to(&self, totals: &mut Totals) {
        totals.refused += self.refused;
        self.topics.add_to(totals);
        self.queues.add_to(totals);
    }

    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.topics.tallies().chain(self.queues.tallies())
    }
}
