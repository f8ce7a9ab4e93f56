//! A consumer's arrival at a queue or a named subscription.

use super::Home;
use super::creation::Cause;
use crate::engine::access::Permit;
use crate::engine::context::{Context, Waiter};
use crate::engine::definition::Definition;
use crate::engine::envelope::{Joining, Notice, SeatAddress, Seating};
use crate::engine::network::names::is_reserved;
use crate::engine::queue::tell_left;
use crate::engine::round::Lane;
use crate::engine::{Envelope, QueueId, Refusal, ShardId, Snapshot, Source};
use crate::message::Kind;

impl Home {
    pub fn join(&mut self, cx: &mut Context, mut joining: Box<Joining>) {
        let is_named = !matches!(joining.source, Source::Plain(_));
        let selection = match &mut joining.source {
            Source::Plain(selection) | Source::Named { selection, .. }
                if selection.route.kind != Some(Kind::Topic) =>
            {
                selection
            }
            _ => return self.directory.join(cx, joining),
        };
        let name = selection
            .route
            .name
            .exact()
            .expect("a wildcard has no home");
        let means_topic = selection.route.kind.is_none()
            && self.queues.find(&name).is_none()
            && (is_named || self.topics.find(&name).is_some());
        if means_topic {
            selection.route.kind = Some(Kind::Topic);
            let (shard, consumer) = (joining.shard, joining.consumer);
            return (cx.post).send(
                shard,
                Envelope::Consumer(consumer, Notice::NoQueue(joining)),
            );
        }
        selection.route.kind = Some(Kind::Queue);
        joining.source = Source::Plain(selection.clone());
        if is_reserved(&name) && joining.terms.carrier.is_none() {
            return joining.refuse(cx, Refusal::Reserved);
        }
        match self.queue(cx, &name, Cause::Use(joining.permit)) {
            Ok(id) => {
                let address = self.seat(id, &joining);
                self.welcome(cx, address, joining.source);
            }
            Err(reason) => joining.refuse(cx, reason),
        }
    }

    /// The directory has let this consumer in.
    pub fn admit(&mut self, cx: &mut Context, joining: Joining) {
        let Source::Named {
            name,
            selection,
            is_shared,
        } = &joining.source
        else {
            unreachable!("the directory says what the subscription is");
        };
        let found = self.queues.find_subscription(name);
        let definition = || Definition {
            name: name.clone(),
            selection: selection.clone(),
            is_shared: *is_shared,
        };
        match found.unwrap_or_else(|| {
            self.create_subscription(cx, definition(), (joining.terms.snapshot, joining.permit))
        }) {
            Ok(id) => {
                let lane = if name.is_durable {
                    cx.kept_lane()
                } else {
                    Lane::Taken
                };
                let address = self.seat(id, &joining);
                if lane == Lane::Taken && selection.route.name.exact().is_some() {
                    return self.welcome(cx, address, joining.source);
                }
                cx.asked.touch(cx.shard);
                (cx.asked).join(lane, Waiter::Seat(address, Box::new(joining.source)));
            }
            Err(reason) => {
                tell_left(cx, name, true);
                joining.refuse(cx, reason);
            }
        }
    }

    fn seat(&mut self, id: QueueId, joining: &Joining) -> SeatAddress {
        let queue = self.queues.get_mut(id).expect("it was just found");
        (id, queue.seat(joining))
    }

    pub fn welcome(&mut self, cx: &mut Context, address: SeatAddress, source: Source) {
        if let Some(queue) = self.queues.get_mut(address.0) {
            let seating = Seating {
                source,
                stream: cx.stream(Kind::Queue, address.0),
                locking: queue.lock_seat(cx, address.1),
            };
            queue.notify(cx, address.1, Notice::Seated(address, Box::new(seating)));
        }
    }

    fn create_subscription(
        &mut self,
        cx: &mut Context,
        definition: Definition,
        (snapshot, permit): (Snapshot, Permit),
    ) -> Result<QueueId, Refusal> {
        let (id, sink) = self.queues.create_subscription(cx, &definition)?;
        let (pattern, not_from) = (
            definition.selection.route.name,
            definition.selection.filter.not_from,
        );
        if pattern.exact().is_none() {
            for home in ShardId::all(cx.shards) {
                let pattern = pattern.clone();
                cx.ask(
                    home,
                    Envelope::Subscribe {
                        sink,
                        pattern,
                        not_from,
                        permit,
                    },
                );
                cx.ask(home, Envelope::Seed(sink, snapshot));
            }
        } else if let Err(reason) =
            (self.topics).subscribe(cx, (cx.shard, sink), pattern, not_from, Cause::Use(permit))
        {
            self.queues.delete_subscription(cx, &definition.name);
            return Err(reason);
        } else {
            self.topics.seed(cx, (cx.shard, sink), snapshot);
        }
        self.link_new_topics(cx);
        Ok(id)
    }
}
