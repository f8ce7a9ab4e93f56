//! What a consumer reads, and on which terms.

use std::time::Duration;

use super::feed_options::FeedOptions;
use super::{Error, address};
use crate::config::FeedOption;
use crate::engine::{Selection, Settlement, Source, SubscriptionName, Terms};
use crate::message::{Kind, Pattern};

/// What to consume, and how: `queue://NAME`, or a topic or pattern together with the name of a
/// subscription. An address converts to this with the defaults.
///
/// The program has no client id, so its subscriptions' names are global. It shares them with the
/// remote clients that have none either.
///
/// ```
/// use freshmq::{ConsumeOptions, Message};
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let audit = ConsumeOptions::new("TRADES.>").durable("audit");
/// drop(broker.consumer(audit.clone())?);
/// broker.publisher("TRADES.FX")?.publish(Message::text("sold EURUSD"))?;
///
/// // The subscription has kept what came while it had no consumer.
/// let mut consumer = broker.consumer(audit)?;
/// assert_eq!(consumer.recv()?.destination(), "TRADES.FX");
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ConsumeOptions {
    /// `None` is a new temporary queue.
    pub(super) address: Option<String>,
    /// With whether it is shared.
    subscription: Option<(SubscriptionName, bool)>,
    selector: String,
    pub(super) terms: Terms,
    pub(super) feed: FeedOptions,
    pub(super) credit: usize,
    pub(super) shard: Option<usize>,
}

impl ConsumeOptions {
    /// The defaults, for this address.
    pub fn new(address: impl Into<String>) -> Self {
        let written = address.into();
        let (address, feed) = FeedOptions::split(&written);
        Self {
            address: Some(address.to_owned()),
            feed,
            ..Self::temporary_queue()
        }
    }

    /// A new queue, for replies. [`Consumer::address`](super::Consumer::address) names it, and it
    /// is deleted with its messages when the consumer is dropped. Either side of a request can be
    /// a remote client.
    ///
    /// ```
    /// use freshmq::{ConsumeOptions, Message};
    /// # let broker = freshmq::Broker::builder().shards(1).start()?;
    ///
    /// let mut replies = broker.consumer(ConsumeOptions::temporary_queue())?;
    /// let request = Message::text("ACME?").with_id("q1").with_reply_to(replies.address());
    /// broker.publisher("queue://QUOTES")?.publish(request)?;
    ///
    /// let mut requests = broker.consumer("queue://QUOTES")?;
    /// let request = requests.recv()?;
    /// if let (Some(address), Some(id)) = (request.reply_to(), request.id()) {
    ///     broker.publisher(address)?.publish(Message::text("101.25").with_correlation_id(id))?;
    /// }
    /// request.accept()?;
    ///
    /// assert_eq!(replies.recv()?.correlation_id(), Some("q1".into()));
    /// # Ok::<(), freshmq::Error>(())
    /// ```
    pub fn temporary_queue() -> Self {
        Self {
            address: None,
            subscription: None,
            selector: String::new(),
            terms: Terms::default(),
            feed: FeedOptions::default(),
            credit: 256,
            shard: None,
        }
    }

    /// Reads the topic through a subscription that has one consumer at a time, and keeps messages
    /// until it is [unsubscribed](super::Broker::unsubscribe).
    pub fn durable(self, name: &str) -> Self {
        self.named(subscription_name(name, true), false)
    }

    /// Reads the topic through a subscription whose consumers take turns. It ends with the last.
    pub fn shared(self, name: &str) -> Self {
        self.named(subscription_name(name, false), true)
    }

    /// Reads the topic through a subscription whose consumers take turns, and that keeps messages
    /// until it is [unsubscribed](super::Broker::unsubscribe).
    pub fn shared_durable(self, name: &str) -> Self {
        self.named(subscription_name(name, true), true)
    }

    /// Takes only the messages that match a JMS selector. In a queue the rest wait for other
    /// consumers, and a subscription never gets them.
    pub fn selector(mut self, selector: impl Into<String>) -> Self {
        self.selector = selector.into();
        self
    }

    /// Whether to get copies of a queue's waiting messages, and then the error
    /// [`EndOfBrowse`](super::ErrorKind::EndOfBrowse). Nothing is removed, and the copies are not
    /// settled.
    pub fn browse(mut self, browses: bool) -> Self {
        self.terms.browses = browses;
        self.terms.settlement = match browses {
            true => Settlement::OnSend,
            false => Terms::default().settlement,
        };
        self
    }

    /// Of the consumers that have credit, the one with the highest priority is served first. The
    /// default is 0.
    pub fn consumer_priority(mut self, priority: i32) -> Self {
        self.terms.priority = priority;
        self
    }

    /// Whether to ask for every message, while other consumers stand by. Of several that ask, the
    /// one with the highest priority gets them, and among equals the first.
    pub fn exclusive(mut self, is_exclusive: bool) -> Self {
        self.terms.is_exclusive = is_exclusive;
        self
    }

    /// How many messages may wait in the consumer's ring, where no other consumer can have them.
    /// The default is 256, and slow work is best shared with 1. Those that have been received do
    /// not count, settled or not: the key `unsettled-max` bounds those.
    pub fn credit(mut self, messages: usize) -> Self {
        self.credit = messages;
        self
    }

    /// Whether a subscription that this creates starts with what its topics have
    /// [retained](super::TopicPolicy::retain). By default their policy decides.
    pub fn snapshot(mut self, is_wanted: bool) -> Self {
        self.feed.set(FeedOption::Snapshot, is_wanted);
        self
    }

    /// Holds only about as many unsettled messages, its ring's included, as it has lately settled
    /// in this time, from 1 ms to an hour.
    pub fn max_staleness(mut self, time: Duration) -> Self {
        self.feed.set_time(FeedOption::Staleness, time);
        self
    }

    /// The shard that serves the consumer, counting from 0. The default is the destination's home.
    /// Consumers whose deliveries meet in one [`Transaction`](super::Transaction) must all be
    /// given the same.
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }

    fn named(mut self, name: SubscriptionName, is_shared: bool) -> Self {
        self.subscription = Some((name, is_shared));
        self
    }

    /// `None` is a new temporary queue.
    pub(super) fn source(&self) -> Result<Option<Source>, Error> {
        let invalid = |text: &str| Err(Error::invalid(text));
        let filter = address::filter(&self.selector)?;
        let Some(address) = &self.address else {
            return match self.subscription.is_none() && filter.is_none() && !self.terms.browses {
                true => Ok(None),
                false => invalid(
                    "the consumer that makes a temporary queue takes all its messages; \
                     to select or browse, open another on its `address`",
                ),
            };
        };
        let route = address::route(address, Pattern::new)?;
        let is_queue = route.kind == Some(Kind::Queue);
        if is_queue && route.name.exact().is_none() {
            return invalid("a wildcard cannot name queues; open a consumer for each");
        }
        let selection = Selection { route, filter };
        match (is_queue, self.subscription.clone()) {
            (true, None) => Ok(Some(Source::Plain(selection))),
            (true, Some(_)) => invalid("only a topic has durable or shared subscriptions"),
            (false, _) if self.terms.browses => {
                invalid("only a queue can be browsed; write its address as queue://NAME")
            }
            (false, Some((name, is_shared))) => Ok(Some(Source::Named {
                name,
                selection,
                is_shared,
            })),
            (false, None) => invalid(&format!(
                "{address:?} is a topic; write a queue as queue://NAME, \
                 name a durable or shared subscription, or use `subscriber`"
            )),
        }
    }
}

impl<T: Into<String>> From<T> for ConsumeOptions {
    fn from(address: T) -> Self {
        Self::new(address)
    }
}

/// The program has no client id, so its names are the global ones.
pub fn subscription_name(name: &str, is_durable: bool) -> SubscriptionName {
    SubscriptionName {
        client_id: None,
        name: name.into(),
        is_durable,
    }
}
