//! What shards say to each other, and the outboxes where it waits for a ring.
//!
//! Data and control share one queue per pair, so their order is never in doubt.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use smol_str::SmolStr;

use super::access::{Caller, Permit, Share};
use super::consumers::Backlog;
use super::context::Context;
use super::errand::{Addressee, Answered, Errand};
use super::jobs::Word;
use super::lock::Locking;
use super::network::{Change, Inlet, InletNews, LinkNews, Report};
use super::round::Lane;
use super::{
    ClientId, ConsumerId, Counters, ErrandId, Event, Leaving, Origin, Outcome, Owner, ProducerId,
    QueueId, Refusal, Room, Route, SeatId, Snapshot, Source, Stamp, SubscriptionId,
    SubscriptionName, Terms, Tick, TopicId, TransactionId, Turnover,
};
use crate::message::{Amendment, Kind, Message, Name, Pattern, UnixMillis};
use crate::store::{Intent, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    // From a producer's shard to a home.
    /// Points the producer's later messages at a destination, so that they need not carry its name.
    Bind {
        producer: ProducerId,
        route: Route<Name>,
        origin: Origin,
        permit: Permit,
        /// It stays until `Unbind`, and is answered by `Bound`.
        attaches: bool,
    },
    Unbind {
        producer: ProducerId,
    },
    Publish {
        producer: ProducerId,
        number: u32,
        message: Message,
    },
    /// The same, unless it has entered before.
    PublishOnce(Box<Stamped>),
    /// A message to be kept aside until its transaction is discharged.
    Stage {
        producer: ProducerId,
        number: u32,
        transaction: TransactionId,
        message: Box<Message>,
    },
    /// Asks for `Intents`, if there are any.
    Prepare(TransactionId),
    Discharge {
        transaction: TransactionId,
        commits: bool,
    },
    /// Only a refusal is answered.
    CreateTemporary {
        owner: Owner,
        kind: Kind,
        name: Name,
    },
    DeleteTemporary {
        kind: Kind,
        name: Name,
    },
    /// For a name that the client has chosen. Either outcome is answered.
    ClaimTemporary(Owner, Kind, Name),
    ReleaseTemporary(Owner, Kind, Name),
    /// Comes before a Service Bus client's `Bind` or `Join`. Only a refusal is answered.
    CreateEntity {
        owner: Owner,
        name: Name,
        may_be_topic: bool,
        permit: Permit,
    },
    Errand(ErrandId, Box<(Addressee, Errand)>),
    /// Asks for `Confirmed` once all that came before it, and all that the home has passed on, has
    /// been dealt with. In the `Kept` lane it must be on disk too.
    Confirm(Lane),

    // And back.
    Bound {
        producer: ProducerId,
        result: Result<(), Refusal>,
    },
    Refused {
        producer: ProducerId,
        number: u32,
        transaction: Option<TransactionId>,
        reason: Refusal,
    },
    Confirmed(Lane),
    Intents(TransactionId, Vec<Intent>),
    /// A lock has run out on a message that the transaction settles. Unless that is being
    /// discharged, this is answered by a `Discharge` that rolls it back here.
    Lapse(TransactionId),
    Answer(ErrandId, Box<Answered>),
    /// The producer gets no more credit until each `Hold` has had its `Resume`.
    Hold(ProducerId),
    Resume(ProducerId),
    /// Between these two, some of its messages have not entered, so no round may confirm them.
    Parked(ProducerId),
    Unparked(ProducerId),
    Tell(Owner, Event),
    /// Grants a `ClaimTemporary`.
    Claimed(Owner, Kind, Name),
    /// To every shard.
    Turnover(Turnover),

    // From a subscriber's shard to a topic's home.
    Subscribe {
        sink: Sink,
        pattern: Pattern,
        not_from: Option<Origin>,
        permit: Permit,
    },
    Unsubscribe {
        sink: Sink,
    },
    /// The last counters of a plain subscription. A wildcard's stay on its own shard.
    Ended(Box<(Pattern, Counters)>),
    /// Follows the `Subscribe` of a named subscription that is new.
    Seed(Sink, Snapshot),
    /// Asks for `Retained`: the next part of what the topic had before a subscription's start.
    Recite {
        subscription: SubscriptionId,
        topic: TopicId,
        sequences: Range<u64>,
    },
    /// Whether the subscriber can take more of one topic, or of all its topics.
    Congestion {
        sink: Sink,
        topic: Option<TopicId>,
        room: Room,
    },
    Pong,

    // And back.
    /// The subscription gets this topic's messages from `sequence` on.
    Start {
        subscription: SubscriptionId,
        topic: TopicId,
        name: Name,
        sequence: u64,
        /// Whether the topic has anything for a snapshot.
        retains: bool,
    },
    Retained(SubscriptionId, Box<Part>),
    /// One answer from each home. A refusal can also come later.
    Subscribed {
        sink: Sink,
        result: Result<(), Refusal>,
    },
    /// Sent once per shard, however many of its subscriptions want the message. It has the next
    /// sequence number, counting from `Start`.
    Deliver {
        topic: TopicId,
        message: Message,
    },
    /// Who published the topic's next `Deliver`. It is said only if a subscriber must not get that.
    Published {
        topic: TopicId,
        origin: Origin,
    },
    /// For a durable or shared subscription to a wildcard, whose home may be another.
    Feed(Key, Box<(Name, Message)>),
    /// Its `Pong` shows that everything sent before it has been taken.
    Ping,

    // From a consumer's shard to a queue's home.
    /// Goes through the home of a subscription's name, which sends it on as `Admit`.
    Join(Box<Joining>),
    Seat(SeatAddress, Order),

    // And back.
    Consumer(ConsumerId, Notice),

    // Between the home of a name and the rest.
    /// With what the client's connections have in common, if it can reconnect.
    ClaimClientId(Owner, SmolStr, Option<u64>),
    ReleaseClientId(Owner, SmolStr),
    /// To the subscription's home, which answers each with one `Left` in the end.
    Admit(Box<Joining>),
    Left {
        name: Box<SubscriptionName>,
        unsubscribes: bool,
    },
    Abolish(Box<SubscriptionName>),

    // To the first shard, which counts connections, and back.
    CountIn(ClientId, Vec<Share>),
    CountOut(ClientId),
    Counted(ClientId, Result<(), Refusal>),

    // About links.
    Report(Box<Report>),
    Network(Arc<[Change]>),
    Link(Owner, Box<LinkNews>),
    /// Asks a link's producer's home for `Event::Rest`.
    AskRest(ProducerId, Owner),
    Inlet(Box<(Inlet, InletNews)>),

    /// A dead letter, to the home of its address.
    Letter(Box<(Kind, Name, Message)>),
    /// For a topic that is created only if somebody would get it.
    Advisory(Box<(Name, Message)>),
    /// Between an operator's job and another home.
    Job(Box<Word>),
    /// When the messages before it were read from their sockets.
    Born(Tick),
    /// The sender's journal has promised this, under that number.
    Promised(u64, Box<Envelope>),
}

impl Envelope {
    /// Whether it takes a producer's message on towards its queue or subscribers.
    pub fn is_message(&self) -> bool {
        matches!(
            self,
            Self::Publish { .. } | Self::PublishOnce(_) | Self::Deliver { .. } | Self::Feed(..)
        )
    }
}

#[derive(Debug)]
pub struct Stamped {
    pub producer: ProducerId,
    pub number: u32,
    pub stamp: Stamp,
    pub message: Message,
}

/// What a topic's messages go into, on the subscriber's shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sink {
    Plain(SubscriptionId),
    Named { key: Key, is_durable: bool },
}

impl Sink {
    pub fn key(self) -> Option<Key> {
        match self {
            Self::Plain(_) => None,
            Self::Named { key, .. } => Some(key),
        }
    }
}

/// Some of a topic's retained messages, oldest first.
#[derive(Debug, Default)]
pub struct Part {
    /// Each with its sequence number, and who published it.
    pub messages: Vec<(u64, Origin, Message)>,
    /// Where the next part starts, unless this is the last.
    pub next: Option<u64>,
}

/// A consumer on its way to a queue.
#[derive(Debug)]
pub struct Joining {
    pub shard: ShardId,
    pub consumer: ConsumerId,
    pub source: Source,
    pub terms: Terms,
    pub permit: Permit,
    /// For the subscription that its name may turn out to have.
    pub caller: Caller,
}

impl Joining {
    pub fn refuse(&self, cx: &mut Context, reason: Refusal) {
        let refusal = Envelope::Consumer(self.consumer, Notice::Ended(reason));
        cx.post.send(self.shard, refusal);
    }
}

/// An id is unique only on its own shard, so a home knows these two by both.
pub type ProducerAddress = (ShardId, ProducerId);
pub type TransactionAddress = (ShardId, TransactionId);
pub type SeatAddress = (QueueId, SeatId);

/// What a consumer's shard tells its queue. Both count the messages handed over: that is a ticket.
#[derive(Debug)]
pub enum Order {
    Credit(Credit),
    Settle {
        tickets: Range<u64>,
        outcome: Outcome,
        transaction: Option<TransactionId>,
    },
    /// Comes before the ticket's `Settle`.
    Amend(u64, Arc<Amendment>),
    /// Answers `Notice::Lapse` with the tickets that it has sent and not settled.
    Lapse(Vec<u64>),
    /// So many were settled after that.
    Late(u64),
    /// The consumer took its credit back, so the tickets from this one on were never sent.
    Recall(u64),
    /// Asks for `Notice::Backlog`.
    Probe,
    /// Asks for `Notice::Awaited`.
    Inquire,
    Leave {
        unsent_from: u64,
        leaving: Leaving,
    },
}

/// What may wait on a consumer's shard for its socket, in messages and in bytes.
pub const WINDOW: u64 = 4096;
pub const WINDOW_BYTES: u64 = 512 << 10;

/// All in running totals, so that one that crosses messages on their way is still right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    /// The first ticket that the consumer has no credit for.
    pub limit: u64,
    /// What has left the consumer's shard, in messages and in bytes.
    pub taken: u64,
    pub taken_bytes: u64,
    /// Asks for `Dry` with this number, as soon as there is nothing more.
    pub question: Option<u32>,
    /// It wants no message that is within this of its expiry.
    pub threshold_ms: u32,
}

/// What a queue tells a consumer's shard.
#[derive(Debug)]
pub enum Notice {
    Seated(SeatAddress, Box<Seating>),
    /// After a reload.
    Locking(Option<Locking>),
    /// The next tickets are locked until then.
    LockedUntil(UnixMillis),
    /// The locks of these tickets have run out. They are in order.
    Lapse(Vec<u64>),
    /// The ticket has been settled by its lock's token.
    Withdrawn(u64),
    /// The name that it gave is a topic's.
    NoQueue(Box<Joining>),
    Ended(Refusal),
    /// The next tickets' messages.
    Handed(VecDeque<Lent>),
    /// Where the messages come from, until further notice.
    From(Name),
    /// There is nothing more, and the credit is void.
    Dry(u32),
    /// Answers `Recall`. The credit is void.
    Recalled,
    /// What waits in the queue that the consumer could have, if it took more.
    Backlog(Option<Backlog>),
    /// Whether there is any such message.
    Awaited(bool),
    /// So many more were too near their expiry for it.
    Skipped(u64),
}

#[derive(Debug)]
pub struct Seating {
    pub source: Source,
    /// Of the queue's serials.
    pub stream: u64,
    pub locking: Option<Locking>,
}

/// A queue's message, on its way to a consumer.
#[derive(Debug)]
pub struct Lent {
    pub message: Message,
    pub sequence: u64,
    pub failures: u32,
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
