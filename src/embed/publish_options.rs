//! Where a publisher publishes, and on which terms.

/// Where to publish, and how: a topic's name, or `queue://NAME`. An address converts to this with
/// the defaults.
///
/// ```
/// use freshmq::{Message, PublishOptions};
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let mut publisher = broker.publisher(PublishOptions::new("PRICES").capacity(65_536))?;
/// publisher.publish(Message::text("1.0842"))?;
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PublishOptions {
    pub(super) address: String,
    pub(super) shard: Option<usize>,
    pub(super) capacity: usize,
}

impl PublishOptions {
    /// The defaults, for this address. A subscriber's options may follow it, and play no part.
    pub fn new(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            shard: None,
            capacity: 1024,
        }
    }

    /// How many messages the publisher's ring holds. The default is 1,024.
    pub fn capacity(mut self, messages: usize) -> Self {
        self.capacity = messages;
        self
    }

    /// The shard that takes the messages, counting from 0. The default is the destination's home,
    /// which saves them a ring.
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }
}

impl<T: Into<String>> From<T> for PublishOptions {
    fn from(address: T) -> Self {
        Self::new(address)
    }
}
