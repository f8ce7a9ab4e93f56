//! Keeps a home's destinations in step with what is wanted beyond the links.
//!
//! A topic's messages wait for a link in an outbox: a queue that the topic feeds as it would a named
//! subscription. So they are evicted, conflated, paged and journalled by the topic's own policy.

use std::collections::BTreeSet;

use super::creation::Cause;
use super::{Home, Target};
use crate::engine::access::Permit;
use crate::engine::context::Context;
use crate::engine::envelope::ProducerAddress;
use crate::engine::forwarding::virtual_topic;
use crate::engine::network::names::Internal;
use crate::engine::network::{Change, Inlet, InletNews, Onward};
use crate::engine::{Rest, ShardId, Tick, TopicId};
use crate::message::{Kind, Message, Name};

impl Home {
    pub fn follow_network(&mut self, cx: &mut Context, changes: &[Change]) {
        let (mut named, mut patterns, mut concerns_all) = (BTreeSet::new(), BTreeSet::new(), false);
        for change in changes {
            cx.network.apply(change);
            match change {
                Change::Way(_, demand, ..) => match demand.interest.pattern.exact() {
                    Some(name) => drop(named.insert((demand.interest.kind, name))),
                    None => drop(patterns.insert(&demand.interest.pattern)),
                },
                Change::Forgotten(link) => {
                    self.queues.give_up_on(*link);
                    concerns_all = true;
                }
                Change::Up(..) | Change::Restored(..) | Change::Down(_) | Change::Known(_) => {
                    concerns_all = true
                }
            }
        }
        for (kind, name) in named {
            if cx.home_of(Some(kind), &name) == cx.shard {
                self.follow_demand(cx, kind, &name);
            }
        }
        if concerns_all {
            self.queues.link_all(cx);
        }
        if concerns_all || !patterns.is_empty() {
            let is_concerned =
                |name: &Name| concerns_all || patterns.iter().any(|own| own.matches(name));
            for id in self.topics.ids_where(is_concerned) {
                self.link_topic(cx, id);
            }
        }
    }

    /// Two kinds of destination must exist before anyone here sends to them: a stand-in for another
    /// broker's temporary one, and a virtual topic's queue.
    fn follow_demand(&mut self, cx: &mut Context, kind: Kind, name: &Name) {
        let (is_wanted, key) = (cx.network.is_wanted(kind, name), (kind, name.clone()));
        if is_wanted && !self.exists(kind, name) && name.is_temporary() {
            if self.create_temporary(cx, kind, name).is_ok() {
                self.stand_ins.insert(key);
            }
        } else if is_wanted && kind == Kind::Queue && virtual_topic(&cx.placement, name).is_some() {
            // If a limit forbids it, the consumer beyond gets nothing from here, as one here would not.
            let _ = self.queue(cx, name, Cause::Use(Permit::ALL));
        } else if !is_wanted && self.stand_ins.remove(&key) {
            self.delete_temporary(cx, kind, name);
        }
        match (kind, self.queues.find(name), self.topics.find(name)) {
            (Kind::Queue, Some(id), _) => self.queues.link(cx, id),
            (Kind::Topic, _, Some(id)) => self.link_topic(cx, id),
            _ => {}
        }
    }

    /// Gives the topics that have just been created their outboxes.
    pub fn link_new_topics(&mut self, cx: &mut Context) {
        while let Some(id) = self.topics.unlinked.pop() {
            self.link_topic(cx, id);
        }
    }

    pub(super) fn link_topic(&mut self, cx: &mut Context, id: TopicId) {
        let Some(topic) = self.topics.get_mut(id) else {
            return;
        };
        let (name, mut outboxes) = (topic.name.clone(), std::mem::take(&mut topic.outboxes));
        let mut all = cx.network.onward(Kind::Topic, &name);
        for onward in all.iter().filter(|own| own.is_used()) {
            let outbox = outboxes.iter().find(|own| own.0 == onward.link);
            let before = outbox.and_then(|own| self.queues.get(own.1)?.onward().first());
            if topic.policy.feed.retains && onward.has_newcomers(before) {
                topic.catch_up(cx, onward.link);
            }
        }
        outboxes.retain(|&(link, queue)| {
            let place = all.iter().position(|own| own.link == link);
            let onward = place.map(|place| all.swap_remove(place));
            match onward.or_else(|| cx.network.is_unknown(link).then(|| Onward::unknown(link))) {
                Some(onward) => self.queues.set_outbox(cx, queue, onward),
                None => self.queues.delete(cx, queue),
            }
            self.queues.get(queue).is_some()
        });
        for onward in all.into_iter().filter(Onward::is_used) {
            let outbox = Internal::Outbox(onward.link, name.clone()).name();
            let queue = self.queue(cx, &outbox.expect("it can cross"), Cause::Declared);
            let queue = queue.expect("no limit holds for what is declared");
            outboxes.push((onward.link, queue));
            self.queues.set_outbox(cx, queue, onward);
        }
        self.topics
            .get_mut(id)
            .expect("it was there above")
            .outboxes = outboxes;
    }

    pub fn follow_inlet(&mut self, cx: &mut Context, from: ShardId, inlet: Inlet, news: InletNews) {
        match news {
            InletNews::Opened(producer) => self.inlets.open(inlet, (from, producer)),
            InletNews::Closed(producer) => {
                self.inlets.close(&inlet, (from, producer));
                self.drop_parked(cx, (from, producer));
            }
            // A connection that has been replaced may still have copies, unread or parked. So these
            // are left to age, like those of a cut.
            InletNews::Settled(_) if self.inlets.has_several(&inlet) => {}
            InletNews::Settled(crossings) => self.arrivals.forget(cx, inlet.to, &crossings),
        }
    }

    /// Whether a link has brought this message before.
    #[inline(never)]
    pub(super) fn is_repeat(
        &mut self,
        cx: &mut Context,
        target: Target,
        message: &Message,
    ) -> bool {
        let (name, is_kept) = self.destination_of(target, message);
        let crossing = message.journey().crossing;
        crossing != 0
            && !self
                .arrivals
                .note(cx, (target.kind(), name), crossing, is_kept)
    }

    /// Its name, and whether the journal may have the message there.
    pub(super) fn destination_of(&mut self, target: Target, message: &Message) -> (Name, bool) {
        match target {
            Target::Queue(id) => {
                let queue = self.queues.get(id).expect("it was just found");
                (queue.source().clone(), queue.shelf().keeps(message))
            }
            Target::Topic(id) => {
                let topic = self.topics.get_mut(id).expect("it was just found");
                let is_stored = topic.schedule.key.is_some();
                (topic.name.clone(), is_stored && topic.may_keep(message))
            }
        }
    }

    pub fn rest_for(&mut self, now: Tick, producer: ProducerAddress) -> Rest {
        let queues = match self.attached.get(&producer) {
            Some(&Target::Queue(id)) => vec![id],
            Some(&Target::Topic(id)) => {
                let topic = self.topics.get_mut(id).filter(|own| !own.has_subscribers());
                (topic.iter().flat_map(|own| &own.outboxes))
                    .map(|&(_, id)| id)
                    .collect()
            }
            None => Vec::new(),
        };
        let rests = queues
            .into_iter()
            .filter_map(|id| self.queues.rest(id, now));
        let easiest = rests.reduce(|one, other| Rest {
            time: one.time.min(other.time),
            rate_max: (one.rate_max.zip(other.rate_max)).map(|(one, other)| one.max(other)),
        });
        easiest.unwrap_or_default()
    }
}
