//! What the admin API is asked and what it answers. `docs/admin-api.md` has the routes.
//!
//! Ids and cursors are strings, since they can be beyond what JavaScript counts exactly. Any text
//! here may have come from a client, and is not escaped.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The body of every answer that is not a success.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is recovering its store, or starting its shards.
    Starting,
    Standby,
    Ready,
    Stopping,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// `None` where no login is needed.
    pub user: Option<String>,
    /// Only in the answer to a login.
    pub token: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    /// When the shards were asked, in ms since 1970.
    pub at_ms: u64,
    pub uptime_ms: u64,
    /// The time that rates, loads and `recent` latencies cover.
    pub recent_ms: u64,
    pub shards: u64,
    pub connections: u64,
    pub consumers: u64,
    pub slow_consumers: u64,
    pub queues: u64,
    pub topics: u64,
    pub subscriptions: u64,
    pub links: u64,
    pub links_down: u64,
    /// Those that queues hold now.
    pub dead_letters: u64,
    /// Of all topics since the start.
    pub topic: TopicCounts,
    /// Of all queues since the start.
    pub queue_messages: Counts,
    /// Of all subscriptions since the start, named or not.
    pub subscription_messages: Counts,
    pub refused: u64,
    pub abandons: Abandons,
    pub rates: Rates,
    /// The sum of the destinations' times.
    pub blocked_ms: u64,
    pub blocked_producers: u64,
    pub memory_bytes: u64,
    pub memory_bytes_max: Option<u64>,
    /// `None` without a data directory.
    pub disk: Option<Disk>,
    /// Time in the broker, of deliveries to plain subscribers.
    pub topic_time_in_broker: Latency,
    /// The same for queues and named subscriptions.
    pub queue_time_in_broker: Latency,
}

/// `entered` is the sum of the others. `in_flight` and `pending` are levels, and the rest only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub entered: u64,
    pub settled: u64,
    pub in_flight: u64,
    pub pending: u64,
    pub evicted: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub discarded: u64,
}

/// `scheduled` and `retained` are levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicCounts {
    pub published: u64,
    pub expired: u64,
    pub unrouted: u64,
    pub scheduled: u64,
    pub retained: u64,
}

/// Deliveries that came back, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abandons {
    pub by_client: u64,
    pub by_disconnect: u64,
    pub by_lock: u64,
    /// Settlements and renewals that came after their lock had run out.
    pub lost_locks: u64,
}

/// Messages a second, over `Overview::recent_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// Published to a topic, or entered in a queue or subscription.
    pub incoming: f64,
    /// Settled.
    pub outgoing: f64,
    /// Evicted, expired, dead-lettered or discarded.
    pub dropped: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    /// What the store's files take.
    pub bytes: u64,
    pub bytes_max: Option<u64>,
    /// Of the file system.
    pub free_bytes: u64,
    pub size_bytes: u64,
    /// Whether producers are held back for it.
    pub is_full: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// Since the start, as are `sum_us` and `buckets`.
    pub all: Percentiles,
    pub recent: Percentiles,
    pub sum_us: f64,
    pub buckets: Vec<Bucket>,
}

/// All zero while `count` is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub count: u64,
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

/// How many took at most so long, those of the buckets before it included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub le_us: u64,
    pub count: u64,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Queue,
    Topic,
    /// A durable or shared one, named `NAME` or `CLIENT-ID:NAME`.
    Subscription,
    /// The plain subscribers of one pattern, whose messages are not counted by topic.
    Wildcard,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::Subscription => "subscription",
            Self::Wildcard => "wildcard",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub kind: Kind,
    pub name: String,
    /// A subscription's topic or pattern.
    pub topics: Option<String>,
    /// Its home. A wildcard has none.
    pub shard: Option<u64>,
    /// Whether it ends with its client, or with its last consumer.
    pub is_temporary: bool,
    pub producers: u64,
    pub consumers: u64,
    /// For a topic or a wildcard, the sum over its plain subscribers, past and present.
    pub messages: Counts,
    /// Only of a topic.
    pub topic: Option<TopicCounts>,
    pub refused: u64,
    pub abandons: Abandons,
    pub rates: Rates,
    /// Those of the pending messages that are deferred, that are in pages, and that are dead letters.
    pub deferred: u64,
    pub paged: u64,
    pub dead_letters: u64,
    pub memory_bytes: u64,
    /// Of the messages in pages.
    pub disk_bytes: u64,
    /// For how long in all it has held back some producer, and how many it holds back now.
    pub blocked_ms: u64,
    pub blocked_producers: u64,
    pub oldest_pending_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consumer {
    pub id: String,
    /// `None` for one in the program that embeds the broker.
    pub connection: Option<String>,
    pub client: String,
    pub user: Option<String>,
    pub address: Option<String>,
    /// With `name`, the destination that it reads.
    pub kind: Kind,
    pub name: String,
    /// A subscription's topic or pattern.
    #[serde(default)]
    pub topics: Option<String>,
    pub selector: Option<String>,
    pub shard: u64,
    pub credit: u64,
    /// Deliveries since it began, and those of them that have no outcome yet.
    pub delivered: u64,
    pub unsettled: u64,
    /// Messages that wait for it. The consumers of a queue share that queue's.
    pub pending: u64,
    /// Messages that it will never get: they gave way to newer ones, or expired.
    pub skipped: u64,
    /// How long the oldest message that waits for it has done so or, if that is longer, how long
    /// it has been behind and been sent nothing. Conflation keeps what waits young.
    pub price_age_ms: Option<u64>,
    pub slow: Option<Slow>,
    /// Only of one that was slow and has left. The rest is as it was then.
    pub gone_ms: Option<u64>,
}

impl Consumer {
    /// Or was, when it left. One that is behind only by a rate limit is not.
    pub fn is_slow(&self) -> bool {
        self.slow.is_some_and(|own| own.cause != Cause::RateLimit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slow {
    pub cause: Cause,
    pub for_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoCredit,
    SocketFull,
    NotAcknowledging,
    RateLimit,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoCredit => "no credit",
            Self::SocketFull => "socket full",
            Self::NotAcknowledging => "not acknowledging",
            Self::RateLimit => "rate limit",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    pub id: String,
    /// `None` until it has logged in.
    pub client: Option<String>,
    pub user: Option<String>,
    pub address: String,
    /// As a listener's `protocols` has it, or else `link` or `unknown`.
    pub protocol: String,
    pub is_tls: bool,
    pub shard: u64,
    pub age_ms: u64,
    pub consumers: u64,
    pub slow_consumers: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub is_socket_full: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub state: LinkState,
    /// Whether this broker makes the connection.
    pub is_dialled: bool,
    pub address: String,
    pub connection: Option<String>,
    /// Why it last failed, while it is not up.
    pub error: Option<String>,
    pub sent: u64,
    pub received: u64,
    /// Not sent, for being too near their expiry.
    pub skipped: u64,
    /// How long a message that is sent now takes to cross.
    pub delay_ms: Option<f64>,
    /// Messages within this of their expiry are skipped.
    pub expiry_threshold_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    #[default]
    Down,
    Connecting,
    Up,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub shard: u64,
    pub cpu: u64,
    /// The part of `Overview::recent_ms` that it spent in turns, from 0 to 1.
    pub load: f64,
    /// Since the start.
    pub busy_us: u64,
    pub turns: u64,
    pub connections: u64,
    pub destinations: u64,
    pub consumers: u64,
    pub memory_bytes: u64,
    /// Those that wait for room in a ring to another shard.
    pub outbox_envelopes: u64,
}

/// The parameters of every listing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    /// Text that one of a row's names must contain, in any case.
    pub search: Option<String>,
    pub kind: Option<Kind>,
    /// Exactly.
    pub name: Option<String>,
    /// Only consumers that are or were slow, or connections that have one.
    pub slow: bool,
    /// A key, with `-` before it for the greatest first.
    pub sort: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page<T> {
    /// Of the rows that match, before `offset` and `limit`.
    pub total: usize,
    pub items: Vec<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastValues {
    /// Without `retain = true` in its policy, a topic keeps none.
    pub retains: bool,
    /// The properties that make its key.
    pub key: Option<String>,
    pub total: usize,
    pub items: Vec<LastValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastValue {
    pub key: Option<String>,
    pub age_ms: u64,
    pub content: Content,
}

/// The parameters of `/api/messages` and `/api/dead-letters`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Browse {
    pub kind: Kind,
    /// Without it, `/api/dead-letters` goes through every queue that has any.
    pub name: Option<String>,
    pub selector: Option<String>,
    /// The `next` of an earlier answer.
    pub after: Option<String>,
    pub limit: Option<usize>,
    /// How much of each body is shown.
    pub body_bytes_max: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages {
    pub items: Vec<Message>,
    /// `None` at the end. An answer can be short, or empty, and still have one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Names it in an action on its destination. One that is in pages has none yet.
    pub id: Option<String>,
    /// The queue that has it or, in a subscription, its topic.
    pub destination: String,
    pub state: MessageState,
    /// Earlier deliveries that failed, or may have.
    pub failures: u64,
    pub dead_letter: Option<DeadLetter>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    #[default]
    Waiting,
    /// Or it waits out a redelivery delay.
    Scheduled,
    Deferred,
    Paged,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub reason: String,
    pub description: String,
    /// `queue://NAME` or `topic://NAME`.
    pub origin: String,
    pub subscription: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub subject: Option<String>,
    pub reply_to: Option<String>,
    pub group: Option<String>,
    pub priority: u8,
    pub is_persistent: bool,
    /// In ms since 1970. The first is its producer's word.
    pub timestamp_ms: Option<i64>,
    pub expires_at_ms: Option<u64>,
    pub properties: BTreeMap<String, serde_json::Value>,
    pub body_kind: BodyKind,
    pub body: String,
    /// Of the whole body, and whether `body` shows less than that.
    pub body_bytes: u64,
    pub is_body_cut: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyKind {
    #[default]
    None,
    /// Also bytes that are UTF-8.
    Text,
    Base64,
    /// A map or a list.
    Json,
}

/// The body of purge, move and retry. With none of `ids`, `selector` and `limit`, it is for every
/// message that waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
    /// The queue to move to. The other two take none.
    pub to: Option<String>,
    pub ids: Option<Vec<String>>,
    pub selector: Option<String>,
    pub limit: Option<u64>,
}

/// The body of create and delete.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
    /// Deletes it even if it has messages or, if it is a queue, consumers.
    #[serde(default)]
    pub force: bool,
}

/// One connection, or all that have a client id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Close {
    pub connection: Option<String>,
    pub client: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closed {
    pub connections: Vec<Connection>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub action: Action,
    pub kind: Kind,
    pub name: String,
    pub to: Option<String>,
    pub user: Option<String>,
    pub state: JobState,
    /// The messages that waited when it began, and how many of them it has looked at.
    pub total: u64,
    pub examined: u64,
    /// Purged, moved or retried.
    pub done: u64,
    /// Chosen, and left where they are. `error` says why for the first.
    pub skipped: u64,
    pub error: Option<String>,
    pub elapsed_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Purge,
    Move,
    Retry,
    Create,
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Purge => "purge",
            Self::Move => "move",
            Self::Retry => "retry",
            Self::Create => "create",
            Self::Delete => "delete",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Done,
    Failed,
    Cancelled,
}

/// The parameters of `/api/history`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub days: usize,
    /// The oldest first. One in which nothing happened and nothing waited is left out.
    pub hours: std::collections::VecDeque<Hour>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hour {
    /// In ms since 1970.
    pub start_ms: u64,
    /// For a topic, published.
    pub entered: u64,
    pub settled: u64,
    pub evicted: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub discarded: u64,
    pub refused: u64,
    /// The most that a sample has seen.
    pub pending_max: u64,
}

impl Destination {
    /// Published to a topic, or entered in anything else.
    pub fn incoming(&self) -> u64 {
        (self.topic).map_or(self.messages.entered, |topic| topic.published)
    }
}
