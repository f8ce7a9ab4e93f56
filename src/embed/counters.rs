//! What has become of the messages of each destination and subscription.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::engine::{self, Tally};

/// The counters of all that exists now, from [`Broker::counters`](super::Broker::counters).
///
/// Each destination's are of one instant, so they add up. Messages and outcomes that are still on
/// their way to it are not in them: a flush, a commit and dropping a consumer wait for those.
///
/// ```
/// use freshmq::{Message, SubscribeOptions};
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let _stalled = broker.subscriber(SubscribeOptions::new("PRICES").credit(1))?;
/// let mut publisher = broker.publisher("PRICES")?;
/// for price in ["1", "2", "3"] {
///     publisher.publish(Message::text(price))?;
/// }
/// publisher.flush()?;
///
/// let counters = broker.counters()?;
/// assert_eq!(counters.topics["PRICES"].published, 3);
/// assert_eq!(counters.subscriptions[0].messages.entered, 3);
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// By name.
    pub topics: BTreeMap<String, TopicCounters>,
    /// By name, without `queue://`.
    pub queues: BTreeMap<String, QueueCounters>,
    /// In the order of their topics, and then of their names.
    pub subscriptions: Vec<SubscriptionCounters>,
}

/// A topic's messages. Those published and not otherwise counted here went to its subscriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicCounters {
    /// All that it let in.
    pub published: u64,
    /// Already expired when they arrived, or fell due.
    pub expired: u64,
    /// Published while nobody was subscribed, or scheduled and then cancelled.
    pub unrouted: u64,
    /// Not yet due.
    pub scheduled: u64,
    /// Not let in, and so not among the published.
    pub refused: u64,
    /// Kept for snapshots now, whatever else became of them.
    pub retained: u64,
}

/// The messages of a queue or a subscription. `entered` is the sum of the seven after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueCounters {
    /// All that it let in.
    pub entered: u64,
    /// Accepted, or taken by a subscriber that does not settle.
    pub settled: u64,
    /// With a consumer or in its ring, or accepted in a transaction that is still open.
    pub in_flight: u64,
    /// Waiting, with those that are scheduled, delayed or deferred.
    pub pending: u64,
    /// Dropped for newer ones.
    pub evicted: u64,
    /// Expired, wherever they then went.
    pub expired: u64,
    /// Failed, and sent to the dead-letter address.
    pub dead_lettered: u64,
    /// Failed with nowhere to go, dropped for want of room, cancelled or purged.
    pub discarded: u64,
    /// Not let in, since the queue was full. A subscription refuses none.
    pub refused: u64,
    /// How many consumers and browsers it has now.
    pub consumers: usize,
    /// Those of the pending that are deferred.
    pub deferred: u64,
    /// How often a message has been deferred.
    pub defers: u64,
    /// Deliveries that their consumer failed, or rolled back. This and the next three are not
    /// counted for a subscription that is neither durable nor shared.
    pub abandons_by_client: u64,
    /// Deliveries that were unsettled when their consumer was lost.
    pub abandons_by_disconnect: u64,
    /// Deliveries whose lock ran out.
    pub abandons_by_lock: u64,
    /// Settlements and renewals that came after that.
    pub lost_locks: u64,
}

/// One subscription, of a remote client or of this program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubscriptionCounters {
    /// Its topic or pattern.
    pub topics: String,
    /// Of a durable or shared one: `NAME`, or `CLIENT-ID:NAME` if it belongs to a client id.
    pub name: Option<String>,
    /// Whether it outlives its consumers.
    pub is_durable: bool,
    /// What has become of its messages.
    pub messages: QueueCounters,
    /// Of one without a name: its client's id or, in this program, `embedded`.
    pub client: Option<String>,
    /// How long its oldest pending message has waited, if it has any.
    pub oldest_pending: Option<Duration>,
}

impl Counters {
    pub(crate) fn new(tallies: impl IntoIterator<Item = Tally>) -> Self {
        let mut all = Self::default();
        tallies.into_iter().for_each(|tally| all.add(tally));
        (all.subscriptions).sort_by(|a, b| (&a.topics, &a.name).cmp(&(&b.topics, &b.name)));
        all
    }

    fn add(&mut self, tally: Tally) {
        match tally {
            Tally::Topic {
                name,
                refused,
                counters,
            } => {
                let topic = TopicCounters {
                    published: counters.published,
                    expired: counters.expired,
                    unrouted: counters.unrouted,
                    scheduled: counters.scheduled,
                    refused,
                    retained: counters.retained,
                };
                self.topics.insert(name.to_string(), topic);
            }
            Tally::Queue {
                name,
                consumers,
                refused,
                counters,
                returns,
            } => {
                let queue = QueueCounters::new(counters, returns, refused, consumers);
                self.queues.insert(name.to_string(), queue);
            }
            Tally::Subscription {
                topics,
                name,
                consumers,
                counters,
                returns,
                client,
                oldest_pending,
            } => self.subscriptions.push(SubscriptionCounters {
                topics: topics.to_string(),
                is_durable: name.as_ref().is_some_and(|name| name.is_durable),
                name: name.map(|name| name.to_string()),
                messages: QueueCounters::new(counters, returns, 0, consumers),
                client: client.map(String::from),
                oldest_pending,
            }),
        }
    }
}

impl QueueCounters {
    fn new(
        counters: engine::Counters,
        returns: engine::Returns,
        refused: u64,
        consumers: usize,
    ) -> Self {
        Self {
            entered: counters.entered,
            settled: counters.settled,
            in_flight: counters.in_flight,
            pending: counters.pending,
            evicted: counters.evicted,
            expired: counters.expired,
            dead_lettered: counters.dead_lettered,
            discarded: counters.discarded,
            refused,
            consumers,
            deferred: returns.deferred,
            defers: returns.defers,
            abandons_by_client: returns.abandoned_by_client,
            abandons_by_disconnect: returns.abandoned_by_disconnect,
            abandons_by_lock: returns.abandoned_by_lock,
            lost_locks: returns.lost_locks,
        }
    }
}
