//! What shards say to each other, and the outboxes where it waits for a ring.
//!
//! Data and control share one queue per pair, so their order is never in doubt.

use std::collections::VecDeque;

use super::{ProducerId, Refusal, Route, SubscriptionId, TopicId};
use crate::message::{Message, Name, Pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId(pub u16);

impl ShardId {
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn all(count: usize) -> impl Iterator<Item = ShardId> {
        (0..count as u16).map(ShardId)
    }
}

#[derive(Debug)]
pub enum Envelope {
    // From a client's shard to a home.
    /// Points the producer's later messages at a topic, so that they need not carry its name.
    Bind {
        producer: ProducerId,
        route: Route<Name>,
        answer: bool,
    },
    Publish {
        producer: ProducerId,
        number: u32,
        message: Message,
    },
    /// Asks for `Confirmed` once subscribers' shards have taken everything published so far.
    Confirm,
    Subscribe {
        subscription: SubscriptionId,
        route: Route<Pattern>,
    },
    Unsubscribe {
        subscription: SubscriptionId,
    },
    Pong,

    // From a home to a client's shard.
    Bound {
        producer: ProducerId,
        result: Result<(), Refusal>,
    },
    Refused {
        producer: ProducerId,
        number: u32,
        reason: Refusal,
    },
    Confirmed,
    /// The subscription gets this topic's messages from `sequence` on.
    Start {
        subscription: SubscriptionId,
        topic: TopicId,
        name: Name,
        sequence: u64,
    },
    /// One answer from each home. A refusal can also come later.
    Subscribed {
        subscription: SubscriptionId,
        result: Result<(), Refusal>,
    },
    /// Sent once per shard, however many of its subscriptions want the message. It has the next
    /// sequence number, counting from `Start`.
    Deliver {
        topic: TopicId,
        message: Message,
    },
    /// Its `Pong` shows that everything sent before it has been taken.
    Ping,
}

// Every message is moved in one of these, twice.
const _: () = assert!(size_of::<Envelope>() <= 72);

/// An outbox for every shard, this one included.
pub struct Post {
    outboxes: Box<[VecDeque<Envelope>]>,
}

impl Post {
    pub fn new(shards: usize) -> Self {
        Self {
            outboxes: (0..shards).map(|_| VecDeque::new()).collect(),
        }
    }

    #[inline(always)]
    pub fn send(&mut self, to: ShardId, envelope: Envelope) {
        self.outbox(to).push_back(envelope);
    }

    pub fn outbox(&mut self, to: ShardId) -> &mut VecDeque<Envelope> {
        &mut self.outboxes[to.index()]
    }

    pub fn waiting(&self) -> usize {
        self.outboxes.iter().map(VecDeque::len).sum()
    }
}
