//! What a subscriber reads, and on which terms.

use std::time::Duration;

use super::feed_options::FeedOptions;
use super::{Error, address};
use crate::config::FeedOption;
use crate::engine::Selection;
use crate::message::{Kind, Pattern};

/// A topic or a wildcard pattern to subscribe to, and how. A name converts to this with the
/// defaults. An option must be within the limits of the topic's policy, as a remote client's must.
///
/// ```
/// use std::time::Duration;
///
/// use freshmq::{Broker, Message, SubscribeOptions, TopicPolicy};
///
/// let policy = TopicPolicy::new().key("TICKER").retain(true);
/// let broker = Broker::builder().shards(1).topic("PRICES", policy).start()?;
/// let mut publisher = broker.publisher("PRICES")?;
/// publisher.publish(Message::text("1.0842").with_property("TICKER", "EURUSD"))?;
/// publisher.flush()?;
///
/// let screen = SubscribeOptions::new("PRICES")
///     .selector("TICKER LIKE 'EUR%'")
///     .interval(Duration::from_millis(100))
///     .skips(true);
/// let price = broker.subscriber(screen)?.recv()?;
/// assert_eq!((price.is_snapshot(), price.skipped()), (true, Some(0)));
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SubscribeOptions {
    pattern: String,
    selector: String,
    pub(super) shard: Option<usize>,
    pub(super) credit: usize,
    pub(super) feed: FeedOptions,
}

impl SubscribeOptions {
    /// The defaults, for this topic or pattern. Options can follow it as they do for a remote
    /// client: `PRICES?interval=100ms&skips=true`.
    pub fn new(pattern: impl Into<String>) -> Self {
        let written = pattern.into();
        let (pattern, feed) = FeedOptions::split(&written);
        Self {
            pattern: pattern.to_owned(),
            feed,
            selector: String::new(),
            shard: None,
            credit: 1024,
        }
    }

    /// Takes only the messages that match a JMS selector.
    pub fn selector(mut self, selector: impl Into<String>) -> Self {
        self.selector = selector.into();
        self
    }

    /// How many messages may wait in the subscriber's ring, where they cannot be conflated. The
    /// default is 1,024. Give a subscriber that must miss nothing enough for a burst, and a slow
    /// one that wants fresh prices very little.
    pub fn credit(mut self, messages: usize) -> Self {
        self.credit = messages;
        self
    }

    /// Conflates by these properties, such as `"TICKER,side"`, in place of the topic's key.
    pub fn key(mut self, properties: impl Into<String>) -> Self {
        self.feed.set(FeedOption::Key, properties.into());
        self
    }

    /// Whether to start with what the topics have [retained](super::TopicPolicy::retain). By default
    /// their policy decides. It is an error to ask where nothing is retained.
    pub fn snapshot(mut self, is_wanted: bool) -> Self {
        self.feed.set(FeedOption::Snapshot, is_wanted);
        self
    }

    /// Gets at most one update of each key in this time, from 1 ms to an hour. The first after a
    /// quiet spell comes at once, and the last always comes.
    pub fn interval(mut self, time: Duration) -> Self {
        self.feed.set_time(FeedOption::Interval, time);
        self
    }

    /// Gets at most so many messages a second.
    pub fn rate(mut self, messages: u32) -> Self {
        self.feed.set(FeedOption::Rate, messages);
        self
    }

    /// Keeps only about as many messages in the ring as the subscriber has lately taken in this
    /// time, from 1 ms to an hour. The rest wait in the broker, where they are conflated.
    /// A message counts as done once it is taken, so this does not bound a queue of your own.
    pub fn max_staleness(mut self, time: Duration) -> Self {
        self.feed.set_time(FeedOption::Staleness, time);
        self
    }

    /// Whether each delivery says how many updates it [replaced](super::Message::skipped). That
    /// costs a copy of each message.
    pub fn skips(mut self, is_wanted: bool) -> Self {
        self.feed.set(FeedOption::Skips, is_wanted);
        self
    }

    /// The shard that serves the subscriber, counting from 0. The default is the topic's home,
    /// which saves the messages a ring, and for a wildcard each shard in turn.
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }

    pub(super) fn selection(&self) -> Result<Selection, Error> {
        let route = address::route(&self.pattern, Pattern::new)?;
        if route.kind == Some(Kind::Queue) {
            let text = format!("{:?} is a queue; read it with `consumer`", self.pattern);
            return Err(Error::invalid(text));
        }
        let filter = address::filter(&self.selector)?;
        Ok(Selection { route, filter })
    }
}

impl<T: Into<String>> From<T> for SubscribeOptions {
    fn from(pattern: T) -> Self {
        Self::new(pattern)
    }
}
