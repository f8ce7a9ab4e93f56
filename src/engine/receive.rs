//! Gives each envelope to the part of the engine that it is for.

use super::envelope::Sink;
use super::{Engine, Envelope, Event, ProducerId, Refusal, ShardId, TransactionId};
use crate::message::Message;

impl Engine {
    #[inline]
    pub fn receive(&mut self, from: ShardId, envelope: Envelope) {
        match envelope {
            Envelope::Publish {
                producer,
                number,
                message,
            } => self.publish_at_home(from, producer, number, message),
            Envelope::Deliver { topic, message } => {
                self.consumers.fanout.arrive(from, topic, message)
            }
            Envelope::Hand {
                consumer,
                failures,
                message,
            } => (self.consumers).arrive(&mut self.cx, consumer, message, failures),
            _ => self.receive_rest(from, envelope),
        }
    }

    /// A message for this shard's own subscribers needs no envelope, unless it would overtake one.
    /// Inlined, it is written once, to where it is sent from.
    #[inline(always)]
    pub(super) fn publish_at_home(
        &mut self,
        from: ShardId,
        producer: ProducerId,
        number: u32,
        message: Message,
    ) {
        if let Some(topic) = self.home.plain_topic(from, producer, &message) {
            topic.publish_plain(
                &mut self.cx,
                message,
                #[inline(always)]
                |cx, to, topic, message| {
                    if to == cx.shard && cx.post.outbox(to).is_empty() {
                        self.consumers.fanout.arrive(to, topic, message);
                    } else {
                        cx.post.send(to, Envelope::Deliver { topic, message });
                    }
                },
            );
        } else if let Err(reason) = self.home.publish(&mut self.cx, from, producer, message) {
            self.refuse(from, (producer, number), None, reason);
        }
    }

    #[cold]
    fn refuse(
        &mut self,
        to: ShardId,
        (producer, number): (ProducerId, u32),
        transaction: Option<TransactionId>,
        reason: Refusal,
    ) {
        (self.cx.post).send(
            to,
            Envelope::Refused {
                producer,
                number,
                transaction,
                reason,
            },
        );
    }

    #[inline(never)]
    fn receive_rest(&mut self, from: ShardId, envelope: Envelope) {
        let (cx, home, fanout) = (&mut self.cx, &mut self.home, &mut self.consumers.fanout);
        match envelope {
            Envelope::Publish { .. } | Envelope::Deliver { .. } | Envelope::Hand { .. } => {
                unreachable!("`receive` takes these")
            }

            Envelope::Bind {
                producer,
                route,
                origin,
                attaches,
            } => {
                let result = home.bind(cx, (from, producer), route, origin, attaches);
                if attaches {
                    cx.post.send(from, Envelope::Bound { producer, result });
                }
            }
            Envelope::Unbind { producer } => home.unbind(cx, (from, producer)),
            Envelope::Stage {
                producer,
                number,
                transaction,
                message,
            } => {
                if let Err(reason) = home.stage(cx, (from, transaction), producer, *message) {
                    self.refuse(from, (producer, number), Some(transaction), reason);
                }
            }
            Envelope::Discharge {
                transaction,
                commits,
            } => home.discharge(cx, (from, transaction), commits),
            Envelope::CreateTemporary { owner, kind, name } => {
                if let Err(reason) = home.create_temporary(cx, kind, &name) {
                    (cx.post).send(from, Envelope::Tell(owner, Event::Closed(reason)));
                }
            }
            Envelope::DeleteTemporary { kind, name } => home.delete_temporary(cx, kind, &name),
            Envelope::Confirm => cx.passed_on.join(from),

            Envelope::Bound { producer, result } => {
                let event = result.map_or_else(Event::Closed, |()| Event::Opened);
                self.producers.tell(cx, producer, event);
            }
            Envelope::Refused {
                producer,
                number,
                transaction,
                reason,
            } => {
                if let Some(transaction) = transaction {
                    self.transactions.spoil(transaction, reason);
                }
                (self.producers).tell(cx, producer, Event::Refused { number, reason });
            }
            Envelope::Confirmed => cx.asked.answered(),
            Envelope::Tell(owner, event) => cx.tell(owner, event),

            Envelope::Subscribe {
                sink,
                pattern,
                not_from,
            } => {
                let result = home.topics.subscribe(cx, (from, sink), pattern, not_from);
                cx.post.send(from, Envelope::Subscribed { sink, result });
            }
            Envelope::Unsubscribe { sink } => home.topics.unsubscribe(cx, (from, sink)),
            Envelope::Pong => cx.passed_on.answered(),

            Envelope::Start {
                subscription,
                topic,
                name,
                sequence,
            } => fanout.start(cx, subscription, (from, topic), &name, sequence),
            Envelope::Subscribed { sink, result } => match (sink, result) {
                (Sink::Plain(subscription), _) => fanout.subscribed(cx, subscription, result),
                (Sink::Named(queue), Err(reason)) => home.queues.fail(cx, queue, reason),
                (Sink::Named(_), Ok(())) => {}
            },
            Envelope::Published { topic, origin } => fanout.note_origin(from, topic, origin),
            Envelope::Feed(queue, fed) => home.queues.feed(cx, queue, &fed.0, fed.1, &fed.2),
            Envelope::Ping => cx.post.send(from, Envelope::Pong),

            Envelope::Join(joining) => home.join(cx, joining),
            Envelope::Seat(seat, order) => home.obey(cx, from, seat, order),
            Envelope::Consumer(id, notice) => self.consumers.notice(cx, from, id, notice),

            Envelope::ClaimClientId(owner, id) => {
                home.directory.claim_client_id(cx, (from, owner), id)
            }
            Envelope::ReleaseClientId(owner, id) => {
                home.directory.release_client_id((from, owner), &id)
            }
            Envelope::Admit(joining) => home.admit(cx, *joining),
            Envelope::Left { name, unsubscribes } => home.directory.left(cx, &name, unsubscribes),
            Envelope::Abolish(name) => home.abolish(cx, &name),
            Envelope::Letter(letter) => home.put_letter(cx, *letter),
        }
    }
}
