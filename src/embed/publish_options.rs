//! Where a publisher publishes, and on which terms.

/// Where to publish, and how: a topic's name, or `queue://NAME`. An address converts to this with
/// the defaults.
#[derive(Clone, Debug)]
pub struct PublishOptions {
    pub(super) address: String,
    pub(super) shard: Option<usize>,
    pub(super) capacity: usize,
}

impl PublishOptions {
    /// The defaults, for this address.
    pub fn new(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            shard: None,
            capacity: 1024,
        }
    }

    /// How many messages the publisher's ring holds. The default is 1,024.
    #[must_use]
    pub fn capacity(mut self, messages: usize) -> Self {
        self.capacity = messages;
        self
    }

    /// The shard that takes the messages, counting from 0. The default is the destination's home,
    /// which saves them a ring.
    #[must_use]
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
