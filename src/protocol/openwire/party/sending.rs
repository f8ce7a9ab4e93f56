//! A connection's messages on their way in, and what the engine says of its producers.

use std::ops::RangeInclusive;

use bytes::Bytes;

use super::{End, Key, Party, Pause, Progress};
use crate::codec::openwire::{self as wire, Destination};
use crate::engine::{Engine, Event, LinkId, Manner, Owner, Stamp};
use crate::message::{Message, Name, NameError, Storage};
use crate::protocol::EXCESS_BYTES_MAX;
use crate::protocol::openwire::destination::Routes;
use crate::protocol::openwire::fault::{Fault, Reply, class};
use crate::protocol::openwire::producer::{Answer, Producer};
use crate::protocol::openwire::tokens::fingerprint;

impl Party {
    #[inline]
    fn producer(&mut self, link: LinkId) -> &mut Producer {
        match &mut self.ends[link] {
            End::Producer(producer) => producer,
            End::Consumer(_) | End::Errands => unreachable!("it is a producer's link"),
        }
    }

    #[inline]
    pub fn send(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        reply: Reply,
        (encoded, decoded): (Bytes, &wire::Message<'_>),
    ) -> Progress {
        let id = (decoded.producer_id).unwrap_or(decoded.message_id.producer_id);
        let (key, destination) = ((id.session, id.value), decoded.destination);
        let (link, has_window) = self.producer_for(engine, key, destination);
        let answer = match (reply.is_wanted(), has_window) {
            (true, _) => Answer::Response(reply),
            (false, true) => {
                Answer::Window(key, decoded.window_bytes().try_into().unwrap_or(i32::MAX))
            }
            (false, false) => Answer::None,
        };
        if !self.producer(link).has_room(engine) && !self.makes_room(engine, link, answer, decoded)
        {
            self.pause = Some(Pause::Congestion);
            return Progress::Waits;
        }
        if let Err(fault) = self.publish(engine, link, answer, (encoded, decoded)) {
            engine.complain(format_args!("refusing a message: {fault}"));
            let is_spoiled = (decoded.transaction_id)
                .is_some_and(|id| self.transactions.spoil(engine, id, &fault));
            if reply.is_wanted() || !is_spoiled {
                reply.refuse(out, &fault);
            }
            if !reply.is_wanted() {
                answer.write(out, &self.connection_id);
            }
        }
        Progress::Taken
    }

    /// Also says whether the client counts a window. One whose producer is unknown may.
    #[inline]
    fn producer_for(
        &mut self,
        engine: &mut Engine,
        key: Key,
        destination: Option<Destination<'_>>,
    ) -> (LinkId, bool) {
        let mut has_window = true;
        if let Some(&link) = self.producers.get(&key) {
            let producer = self.producer(link);
            has_window = producer.has_window;
            if destination.is_none_or(|own| producer.can_reach(own)) {
                return (link, has_window);
            }
        }
        let relay = *self.relay.get_or_insert_with(|| {
            self.ends.insert_with_key(|link| {
                let owner = (Owner::Link(self.id, link), self.origin);
                End::Producer(Box::new(Producer::open(engine, owner, Routes::new(), None)))
            })
        });
        (relay, has_window)
    }

    /// Whether a producer without room may send even so, since it will wait for the answer.
    #[cold]
    fn makes_room(
        &mut self,
        engine: &mut Engine,
        link: LinkId,
        answer: Answer,
        decoded: &wire::Message<'_>,
    ) -> bool {
        let (owner, has_share) = (
            (self.owner(link), self.origin),
            self.excess_bytes < EXCESS_BYTES_MAX,
        );
        let producer = self.producer(link);
        if !producer.is_held(engine) || !answer.is_owed() || !has_share {
            return false;
        }
        producer.detach_if_new(engine, owner);
        producer.excess_bytes += decoded.window_bytes();
        self.excess_bytes += decoded.window_bytes();
        true
    }

    #[inline]
    fn publish(
        &mut self,
        engine: &mut Engine,
        link: LinkId,
        answer: Answer,
        (encoded, decoded): (Bytes, &wire::Message<'_>),
    ) -> Result<(), Fault> {
        let id = decoded.message_id;
        let manner = match (decoded.transaction_id, self.instance) {
            // A failover rolls a transaction back, so what is repeated of one has never entered.
            (Some(transaction), _) => Manner::Staged(self.transactions.find(transaction)?),
            (None, Some(connection)) => Manner::Once(Stamp {
                sender: fingerprint(id.producer_id, 0),
                sequence: id.producer_sequence.cast_unsigned(),
                connection,
            }),
            (None, None) => Manner::Plain,
        };
        let (bytes, bytes_max) = (encoded.len(), engine.limits().message_bytes_max);
        if bytes > bytes_max {
            let text = format_args!(
                "a message of {bytes} bytes exceeds the limit of {bytes_max}; \
                 send smaller ones or raise `message-bytes-max`"
            );
            return Err(Fault::new(class::RESOURCES, text));
        }
        let destination = decoded.destination.ok_or(NameError::Empty)?;
        if self.producer(link).must_turn_to(destination) {
            let (routes, _) = self.routes(engine, destination, Name::new)?;
            self.producer(link).turn_to(destination, routes);
        }
        let now = engine.now().wall;
        let message =
            Message::from_openwire(encoded, decoded, Storage::ReadBuffer, now, bytes_max)?;
        self.producer(link).publish(engine, message, manner, answer);
        Ok(())
    }

    pub(super) fn producer_event(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        link: LinkId,
        event: Event,
    ) {
        let End::Producer(producer) = &mut self.ends[link] else {
            unreachable!("the caller looked");
        };
        match event {
            Event::Opened => producer.opening.take().unwrap_or_default().confirm(out),
            Event::Taken { below } => {
                self.excess_bytes -= producer.excess_bytes;
                producer.taken(engine, (out, &self.connection_id), below);
                self.excess_bytes += producer.excess_bytes;
            }
            Event::Refused { number, reason } => {
                let fault = Fault::from(reason);
                producer.refused(out, number, &fault);
                engine.complain(format_args!("refusing a message: {fault}"));
            }
            // A failover client goes on as if it had opened, and its messages are then relayed.
            Event::Closed(reason) => {
                let reply = producer.opening.take().unwrap_or_default();
                producer.is_closing = true;
                self.producers.retain(|_, own| *own != link);
                super::refuse(engine, (out, reply), "ProducerInfo", &reason.into());
            }
            _ => {}
        }
        self.close_if_done(engine, link);
    }

    pub(super) fn remove_producers(&mut self, engine: &mut Engine, keys: RangeInclusive<Key>) {
        let removed: Vec<_> = self.producers.extract_if(keys, |_, _| true).collect();
        for (_, link) in removed {
            self.producer(link).is_closing = true;
            self.close_if_done(engine, link);
        }
    }

    #[inline]
    fn close_if_done(&mut self, engine: &mut Engine, link: LinkId) {
        let producer = self.producer(link);
        if producer.is_closing
            && producer.opening.is_none()
            && producer.is_done(engine)
            && let Some(End::Producer(producer)) = self.ends.remove(link)
        {
            self.excess_bytes -= producer.excess_bytes;
            producer.close(engine);
        }
    }
}
