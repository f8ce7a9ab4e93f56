//! What a producer asks of the engine, whatever its protocol. Every message enters the broker here.

use crate::engine::envelope::Stamped;
use crate::engine::transactions::Party;
use crate::engine::{
    Engine, Envelope, Origin, Owner, ProducerId, Route, ShardId, Stamp, TransactionId,
};
use crate::message::{Message, Name};

/// How a message is to enter its destination.
#[derive(Clone, Copy)]
pub enum Manner {
    Plain,
    /// A destination that has had a message with this stamp confirms and drops it.
    Once(Stamp),
    /// Only if the transaction commits.
    Staged(TransactionId),
}

impl Engine {
    /// Answered by `Opened` or `Closed`. Without a route, `redirect` must come before `publish`.
    pub fn open_producer(
        &mut self,
        owner: Owner,
        origin: Origin,
        route: Option<Route<Name>>,
    ) -> ProducerId {
        self.producers.open(&mut self.cx, owner, origin, route)
    }

    /// Sends the producer's next messages elsewhere. A bad route shows as their refusal.
    pub fn redirect(&mut self, producer: ProducerId, route: Route<Name>) {
        self.producers.redirect(&mut self.cx, producer, route);
    }

    /// Returns the message's number. `Taken` comes promptly if `confirm` is set, and otherwise
    /// often enough to keep its `window` open.
    #[inline(always)]
    pub fn publish(&mut self, producer: ProducerId, message: Message, confirm: bool) -> u32 {
        if message.is_durable() {
            self.producers.note_durable(&mut self.cx, producer);
        }
        let (home, number) = (self.producers).count(&mut self.cx, producer, &message, confirm);
        let Some(home) = home else {
            self.forward(Manner::Plain, producer, number, message);
            return number;
        };
        if home == self.cx.shard && self.outbox(home).is_empty() {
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

    /// The same, but the message enters its destination only if the transaction commits.
    pub fn publish_in(
        &mut self,
        transaction: TransactionId,
        producer: ProducerId,
        message: Message,
        confirm: bool,
    ) -> u32 {
        self.publish_by_post(Manner::Staged(transaction), producer, message, confirm)
    }

    /// The same, in any manner.
    #[inline]
    pub fn publish_as(
        &mut self,
        manner: Manner,
        producer: ProducerId,
        message: Message,
        confirm: bool,
    ) -> u32 {
        match manner {
            Manner::Plain => return self.publish(producer, message, confirm),
            Manner::Once(_) if message.is_durable() => {
                self.producers.note_durable(&mut self.cx, producer)
            }
            Manner::Once(_) | Manner::Staged(_) => {}
        }
        self.publish_by_post(manner, producer, message, confirm)
    }

    fn publish_by_post(
        &mut self,
        manner: Manner,
        producer: ProducerId,
        message: Message,
        confirm: bool,
    ) -> u32 {
        let (home, number) = (self.producers).count(&mut self.cx, producer, &message, confirm);
        match home {
            Some(home) => self.send(manner, home, (producer, number), message),
            None => self.forward(manner, producer, number, message),
        }
        number
    }

    /// Sends a copy to each destination that the forward rules name.
    #[inline(never)]
    fn forward(&mut self, manner: Manner, producer: ProducerId, number: u32, message: Message) {
        for route in self.producers.destinations(&self.cx, producer, &message) {
            let home = (self.producers).point(&mut self.cx, producer, route, message.bytes());
            self.send(manner, home, (producer, number), message.clone());
        }
    }

    fn send(
        &mut self,
        manner: Manner,
        home: ShardId,
        (producer, number): (ProducerId, u32),
        message: Message,
    ) {
        let envelope = match manner {
            Manner::Staged(id) => return self.stage(id, home, (producer, number), message),
            Manner::Plain => Envelope::Publish {
                producer,
                number,
                message,
            },
            Manner::Once(stamp) => Envelope::PublishOnce(Box::new(Stamped {
                producer,
                number,
                stamp,
                message,
            })),
        };
        self.cx.post.send(home, envelope);
    }

    fn stage(
        &mut self,
        transaction: TransactionId,
        home: ShardId,
        (producer, number): (ProducerId, u32),
        message: Message,
    ) {
        let cx = &mut self.cx;
        if let Err(reason) = (self.transactions).count_send(cx, transaction, message.bytes()) {
            return self.producers.refused(cx, producer, number, reason);
        }
        self.transactions.enlist(transaction, Party::Home(home));
        let stage = Envelope::Stage {
            producer,
            number,
            transaction,
            message: Box::new(message),
        };
        cx.post.send(home, stage);
    }

    /// How many messages the producer may have that are not yet `Taken`. Zero while it is held back.
    pub fn window(&self, producer: ProducerId) -> u32 {
        self.producers.window(producer)
    }

    /// Asks for `Taken` promptly, and returns the number that it will reach.
    pub fn confirm(&mut self, producer: ProducerId) -> u32 {
        self.producers.confirm(&mut self.cx, producer)
    }

    pub fn close_producer(&mut self, producer: ProducerId) {
        self.producers.close(&mut self.cx, producer);
    }
}
