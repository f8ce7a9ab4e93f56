//! The words that the engine and the protocols have in common.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use slotmap::new_key_type;

use crate::message::{Message, Name, SharedBatch};

new_key_type! {
    /// A connection on this shard.
    pub struct ClientId;
    /// A link of that connection.
    pub struct LinkId;
    /// An embedding program's publisher or subscriber on this shard.
    pub struct HandleId;
    pub struct ProducerId;
    pub struct SubscriptionId;
    /// A topic at its home.
    pub struct TopicId;
}

/// Who is told about a producer or a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A connection's own timer has no link, and names the default one.
    Link(ClientId, LinkId),
    Handle(HandleId),
}

/// Where a client wants to send or subscribe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route<N> {
    pub name: N,
    pub kind: Kind,
}

/// What the client said the destination is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Topic,
    /// An existing topic of that name, and otherwise a queue.
    Unstated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The producer or subscription is in force at every home concerned.
    Opened,
    /// The engine has ended the producer or subscription. Its owner should close it.
    Closed(Refusal),
    /// Subscribers' shards have taken the producer's messages numbered below this.
    Taken { below: u32 },
    /// The producer's message of this number went nowhere. `Taken` passes over it later.
    Refused { number: u32, reason: Refusal },
    /// The subscription has messages and credit: call `drain` in this turn, if the socket allows.
    Ready,
    /// The same for messages of earlier turns. It should come after those that keep up.
    Behind,
    /// The subscription has lost more messages to eviction.
    Evicted { total: u64 },
    /// The owner's own timer has fired.
    Timeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Queue,
    TopicsMax(usize),
    MatchesMax(usize),
    KeysMax(usize),
    KeyBytesMax(usize),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue => f.write_str(
                "this names a queue, and freshmq serves only topics; \
                 write the address as topic://NAME or send the `topic` capability",
            ),
            Self::TopicsMax(max) => write!(
                f,
                "its shard already has {max} topics, which last until a restart; \
                 use fewer or raise `topics-max`"
            ),
            Self::MatchesMax(max) => write!(
                f,
                "the wildcard subscriptions match more than {max} topics of one shard in all; \
                 use narrower patterns or raise `matches-max`"
            ),
            Self::KeysMax(max) => write!(
                f,
                "more than {max} different keys are waiting for this subscriber; \
                 read faster, publish fewer keys or raise `keys-max`"
            ),
            Self::KeyBytesMax(max) => write!(
                f,
                "the newest messages of the keys that are waiting take more than {max} bytes; \
                 read faster, publish fewer keys or raise `key-bytes-max`"
            ),
        }
    }
}

/// When a delivery stops being the broker's concern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    OnSend,
    OnOutcome,
}

/// What a consumer made of a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// Never to be sent to this consumer again.
    Rejected,
    /// Given back unseen.
    Released,
    /// Given back after an attempt, which its next delivery shows.
    Failed,
}

/// Where a subscription's messages are written, one at a time and only while there is room.
pub trait Outlet {
    /// Whether it keeps what it is sent, rather than copying the bytes out.
    const KEEPS_MESSAGES: bool = false;

    fn has_room(&self) -> bool;

    /// Returns the token by which the delivery will be settled. Tokens must increase.
    /// `None` says that this consumer cannot take the message, which is then discarded.
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64>;

    /// Takes some of a turn's messages in one step, settled, or returns false to get them one at
    /// a time. `batch` is `None` if it is not worth having. One that is got must be taken.
    fn send_run(
        &mut self,
        _batch: impl FnOnce() -> Option<Arc<SharedBatch>>,
        _places: Range<usize>,
    ) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub message: &'a Message,
    pub topic: &'a Name,
    /// Earlier deliveries to this consumer that it reported as failed.
    pub failures: u32,
}

/// Why `drain` stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drained {
    /// Nothing more can be sent until the engine says `Ready` or `Behind`.
    Done,
    /// The outlet ran out of room. Call again when it has some.
    OutletFull,
    /// The subscription has had its share of this turn, and is told `Behind` in the next.
    Paused,
}
