//! Why the engine will not do something, in the words that the client is told.

use super::{Quota, Slowness};
use crate::config::{FeedOption, Right};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such destination, and `auto-create` is off for its name")]
    NotDeclared,
    #[error("there is no such temporary destination; it may have been deleted")]
    NoTemporary,
    #[error("names that start `$link.` are the broker's own; choose another")]
    Reserved,
    #[error("there is no such subscription")]
    NoSubscription,
    #[error("the destination has been deleted")]
    Deleted,
    #[error(
        "a wildcard cannot name queues; for topics, write the address as topic://PATTERN \
         or send the `topic` capability"
    )]
    QueueWildcard,
    #[error("a temporary topic cannot have a durable or shared subscription")]
    NamedOnTemporary,
    #[error("another connection has this client id")]
    ClientIdInUse,
    #[error("the client has connected again")]
    Reconnected,
    #[error("an operator has closed the connection")]
    Dismissed,
    #[error("there is already a temporary destination of this name")]
    TemporaryInUse,
    #[error("the subscription has a consumer; close that first")]
    SubscriptionInUse,
    #[error(
        "only one of this consumer and the subscription of its name is shared; \
         unsubscribe first, or choose another name"
    )]
    SharingDiffers,
    #[error("its shard already has {0} topics; set `idle-delete` or raise `topics-max`")]
    TopicsMax(usize),
    #[error(
        "its shard already has {0} queues and named subscriptions; \
         set `idle-delete` or raise `queues-max`"
    )]
    QueuesMax(usize),
    #[error(
        "the wildcard subscriptions match more than {0} topics of one shard in all; \
         use narrower patterns or raise `matches-max`"
    )]
    MatchesMax(usize),
    #[error(
        "more than {0} different keys are waiting for this subscriber; \
         read faster, publish fewer keys or raise `keys-max`"
    )]
    KeysMax(usize),
    #[error(
        "the newest messages of the keys that are waiting take more than {0} bytes; \
         read faster, publish fewer keys or raise `key-bytes-max`"
    )]
    KeyBytesMax(usize),
    #[error("the messages that are waiting take {0} bytes; consume them or raise `max-size-bytes`")]
    Full(usize),
    #[error("{0} messages are waiting; consume them or raise `max-size-messages`")]
    TooMany(usize),
    #[error(
        "the broker's messages take {0} bytes in all; consume some or raise `memory-bytes-max`"
    )]
    BrokerFull(usize),
    #[error("a subscriber of the topic is too far behind, and its `when-full` forbids dropping")]
    SlowSubscriber,
    #[error("the consumer is too slow for its destination's policy: {0}")]
    Slow(Slowness),
    #[error(
        "the broker's disk is full, or cannot keep up; see `disk-usage-max` and `disk-bytes-max`"
    )]
    Disk,
    #[error("the destination is full, and too much already waits for room; keep one producer open")]
    TooManyHeld,
    #[error(
        "the messages that are arriving take more than {0} bytes on its shard; \
         send fewer large ones at once or raise `buffer-bytes-max`"
    )]
    Unfinished(usize),
    #[error(
        "what clients have left unread takes more than {0} bytes on its shard; \
         read faster or raise `buffer-bytes-max`"
    )]
    Unread(usize),
    #[error(
        "the transaction's messages take more than {0} bytes; \
         commit sooner or raise `transaction-bytes-max`"
    )]
    TransactionBytesMax(usize),
    #[error("one of the transaction's messages was refused")]
    BadSend,
    #[error("it acknowledges a message of a consumer that the broker had closed")]
    LateOutcome,
    #[error("it acknowledges the same messages again and again")]
    Repetitive,
    #[error("the user name or password is wrong")]
    WrongLogin,
    #[error("this broker lets no anonymous client in; log in with a user name and password")]
    NoLogin,
    #[error("the broker's users have changed, and this login is no longer good")]
    Revoked,
    #[error("the connection has put a token of another access key; use one connection for each")]
    SecondKey,
    #[error("{}", denial(*.0))]
    Denied(Right),
    #[error("too many logins are waiting to be checked; try again shortly")]
    LoginsMax,
    #[error("{} already has {} connections; close some or raise {}", .0, .1, .0.setting())]
    ConnectionsMax(Quota, usize),
    #[error(
        "the option `{0}` is not for this consumer: a queue's can have `max-staleness`, \
         and a durable or shared subscription's `snapshot` too"
    )]
    OptionMisplaced(FeedOption),
    #[error("the topic's `subscriber-options` do not allow the option `{0}`")]
    OptionForbidden(FeedOption),
    #[error("the option `{0}` asks for more than the topic's policy allows")]
    OptionBeyondLimit(FeedOption),
    #[error("the option `snapshot` needs `retain = true` in the topic's policy")]
    NothingRetained,
    #[error(
        "the message's lock has run out, or is unknown; \
         settle sooner, renew the lock or raise `lock-duration`"
    )]
    LockLost,
    #[error("no deferred message that is not locked has the sequence number {0}")]
    NotDeferred(u64),
    #[error("no scheduled message has the sequence number {0}")]
    NotScheduled(u64),
    #[error("those messages take more than {0} bytes; ask for fewer at a time")]
    AnswerBytesMax(usize),
    #[error("the rest of the queue is in pages, where only a consumer or a JMS browser can see it")]
    Paged,
    #[error(
        "a forward rule takes this destination's messages, so they cannot be scheduled by number; \
         send them with a scheduled time instead"
    )]
    Forwarded,
    #[error("that is a topic; receive from one of its subscriptions")]
    TopicNotQueue,
    #[error(
        "a queue has the name of the subscription's topic; \
         declare the subscription, or open it before the first sender"
    )]
    QueueNotTopic,
    #[error(
        "its dead letters go elsewhere, since it is no Service Bus entity; \
         add `service-bus = true` to its `[[queue]]`"
    )]
    NoEntity,
}

impl Refusal {
    /// Whether it is about who the client is, or what that user may do.
    pub fn is_unauthorized(self) -> bool {
        use Refusal::*;
        matches!(self, WrongLogin | NoLogin | Revoked | SecondKey | Denied(_))
    }
}

fn denial(right: Right) -> &'static str {
    match right {
        Right::Send => "the user lacks the right `send` on this destination",
        Right::Consume => {
            "the user lacks the right `consume` on this destination, or on a part of this wildcard"
        }
        Right::Create => "the destination does not exist, and the user lacks the right `create`",
        Right::Manage => "the user lacks the right `manage` on this destination",
    }
}

/// It is no `Refusal`, since it is known at once and would make every event larger.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a connection may have {max} {what}; close some or raise `handles-max`")]
pub struct TooManyHandles {
    pub(super) max: usize,
    pub(super) what: &'static str,
}

/// Whether a destination can take more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// It takes the message, but its producer should get no more credit.
    Hold(Refusal),
    Refuse(Refusal),
}
