//! What a subscriber reads, and on which terms.

use std::time::Duration;

use super::feed_options::FeedOptions;
use super::{Error, address};
use crate::config::FeedOption;
use crate::engine::Selection;
use crate::message::{Kind, Pattern};

/// A topic or a wildcard pattern to subscribe to, and how. A name converts to this with the
/// defaults.
#[derive(Clone, Debug)]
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
        let (pattern, feed) = FeedOptions::split(&pattern.into());
        Self {
            pattern,
            feed,
            selector: String::new(),
            shard: None,
            credit: 1024,
        }
    }

    /// Takes only the messages that match a JMS selector.
    #[must_use]
    pub fn selector(mut self, selector: impl Into<String>) -> Self {
        self.selector = selector.into();
        self
    }

    /// How many messages may wait in the subscriber's ring, where they cannot be conflated. The
    /// default is 1,024. Give a subscriber that must miss nothing enough for a burst, and a slow
    /// one that wants fresh prices very little.
    #[must_use]
    pub fn credit(mut self, messages: usize) -> Self {
        self.credit = messages;
        self
    }

    /// Conflates by these properties, such as `"TICKER,side"`, in place of the topic's key.
    #[must_use]
    pub fn key(mut self, properties: &str) -> Self {
        self.feed.set(FeedOption::Key, properties);
        self
    }

    /// Whether to start with what the topics have [retained](super::Policy::retain). By default
    /// their policy decides. It is an error to ask where nothing is retained.
    #[must_use]
    pub fn snapshot(mut self, is_wanted: bool) -> Self {
        self.feed.set(FeedOption::Snapshot, is_wanted);
        self
    }

    /// Gets at most one update of each key in this time, from 1 ms to an hour. The first after a
    /// quiet spell comes at once, and the last always comes.
    #[must_use]
    pub fn interval(mut self, time: Duration) -> Self {
        self.feed.set_time(FeedOption::Interval, time);
        self
    }

    /// Gets at most so many messages a second.
    #[must_use]
    pub fn rate(mut self, messages: u32) -> Self {
        self.feed.set(FeedOption::Rate, messages);
        self
    }

    /// Keeps only about as many messages in the ring as the subscriber has lately taken in this
    /// time, from 1 ms to an hour. The rest wait in the broker, where they are conflated.
    #[must_use]
    pub fn max_staleness(mut self, time: Duration) -> Self {
        self.feed.set_time(FeedOption::Staleness, time);
        self
    }

    /// Has each delivery say how many updates it [replaced](super::Message::skipped). That costs a
    /// copy of each message.
    #[must_use]
    pub fn skips(mut self) -> Self {
        self.feed.set(FeedOption::Skips, true);
        self
    }

    /// The shard that serves the subscriber, counting from 0. The default is the topic's home,
    /// which saves the messages a ring, and for a wildcard each shard in turn.
    #[must_use]
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }

    pub(super) fn selection(&self) -> Result<Selection, Error> {
        let route = address::route(&self.pattern, Pattern::new)?;
        if route.kind == Some(Kind::Queue) {
            let text = format!("{:?} is a queue; read it with `consumer`", self.pattern);
            return Err(Error::Invalid(text));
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
