//! The words that the engine and the protocols have in common.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use slotmap::new_key_type;

use super::{Lock, Refusal};
use crate::message::{Forms, Message, Name, Serial, SharedBatch, View};

new_key_type! {
    /// A connection on this shard.
    pub struct ClientId;
    /// A link of that connection.
    pub struct LinkId;
    /// An embedding program's publisher or subscriber on this shard.
    pub struct HandleId;
    pub struct ProducerId;
    pub struct ConsumerId;
    pub struct TransactionId;
    pub struct ErrandId;
    /// A subscription that ends with its consumer, on that consumer's shard.
    pub struct SubscriptionId;
    /// A topic at its home.
    pub struct TopicId;
    /// A queue, or a durable or shared subscription, at its home.
    pub struct QueueId;
    /// A consumer as that queue knows it.
    pub struct SeatId;
}

/// Who is told about a producer, a consumer or a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// What concerns a whole connection names the default link.
    Link(ClientId, LinkId),
    Handle(HandleId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The producer, consumer or client id is in force at every home concerned.
    Opened,
    /// A step of the connection's login that was pending is over, so it should ask again.
    LoginMoved,
    /// The engine has refused or ended it. Its owner should close it.
    Closed(Refusal),
    /// The same, and the owner's connection should be closed with it.
    Expelled(Refusal),
    /// The producer's messages numbered below this have been taken by their queues or subscribers'
    /// shards, and durable ones are on disk. Its `window` may have changed.
    Taken {
        below: u32,
    },
    /// The producer's message of this number went nowhere. `Taken` passes over it later.
    Refused {
        number: u32,
        reason: Refusal,
    },
    /// The consumer has messages and credit: call `drain` in this turn, if the socket allows.
    Ready,
    /// The same for a queue's messages or those of earlier turns. It should come after those that keep up.
    Behind,
    /// The subscription has lost more messages to eviction.
    Evicted {
        total: u64,
    },
    /// The consumer has been passed over for so many more messages, by its threshold.
    Skipped(u64),
    Rest(Rest),
    /// A watcher of temporary destinations has news: call `next_turnover` until it has none.
    Turnover,
    /// The owner's own timer has fired.
    Timeout,
    /// Every home has dealt with what the owner did before it called `sync`.
    Synced,
    /// The same for `await_disk`.
    Kept,
    /// `take_answer` has it.
    Answered(ErrandId),
    /// The transaction is over at every home. A commit that was rolled back has the reason.
    Discharged(TransactionId, Result<(), Refusal>),
}

/// The way from a producer's destination to its nearest consumer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rest {
    /// What a message needs of its time to live.
    pub time: Duration,
    /// Messages a second beyond which they would wait too long.
    pub rate_max: Option<u32>,
}

/// Where a consumer's messages are written, one at a time and only while there is room.
pub trait Outlet {
    /// Whether it keeps what it is sent, rather than copying the bytes out.
    const KEEPS_MESSAGES: bool = false;

    fn has_room(&self) -> bool;

    /// Returns the token by which the delivery will be settled. Tokens must increase.
    /// `None` says that this consumer cannot take the message, and is about to leave.
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64>;

    /// Appends the frame for a first, settled delivery, or returns false. Any outlet that does so
    /// is given the frames of the others, so only one protocol can.
    fn encode(&self, _message: &Message, _out: &mut Vec<u8>) -> bool {
        false
    }

    /// Sends as many of the first as it can, and returns how many. `frames` is `None` if they are
    /// not worth having.
    fn send_frames<'a>(&mut self, _frames: impl FnOnce(&Self) -> Option<Frames<'a>>) -> usize {
        0
    }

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

/// What `Outlet::encode` has made of consecutive messages.
pub struct Frames<'a> {
    /// While nobody else has them, an outlet may write over the few that differ between its frames
    /// and another's. It may then keep them until it has written its socket.
    pub bytes: &'a mut Rc<Vec<u8>>,
    /// Where in those each frame starts, and then where the last ends.
    pub bounds: &'a [u32],
    pub frame_bytes_most: usize,
}

#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub message: &'a Message,
    pub destination: &'a Name,
    /// Earlier deliveries that failed, or may have.
    pub failures: u32,
    /// Its number in its queue or named subscription. A plain subscription's have none, and say 0.
    pub sequence: u64,
    pub lock: Option<Lock>,
    pub serial: Serial,
    pub forms: &'a dyn Fn() -> Rc<Forms>,
}

impl<'a> Outgoing<'a> {
    #[inline]
    pub fn view(&self) -> View<'a> {
        View {
            message: self.message,
            destination: self.destination,
            failures: self.failures,
            serial: self.serial,
            forms: self.forms,
        }
    }
}

/// Why `drain` stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drained {
    /// Nothing more can be sent until the engine says `Ready` or `Behind`.
    Done,
    /// The outlet ran out of room. Call again when it has some.
    OutletFull,
    /// There may be more, and `Behind` will say so: the consumer has had its share of this turn,
    /// or its queue has yet to answer `ask_if_dry`.
    Paused,
}
