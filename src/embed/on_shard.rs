//! A program's functions, run on a shard's own thread.

use std::fmt;

use super::handle::Handle;
use super::{Error, Message, PublishError};
use crate::shard::{Batch, Ended};

/// Keeps a function running on its shard. Dropping this ends it, though a call or two may still be
/// on their way.
///
/// [`Broker::publish_on_shard`](super::Broker::publish_on_shard) and
/// [`subscribe_on_shard`](super::Broker::subscribe_on_shard) give one, and have examples.
#[must_use = "dropping the handle ends its function"]
pub struct ShardHandle(pub(super) Handle);

impl ShardHandle {
    /// Whether the function is still being called. It is an error if it has ended for any reason
    /// but returning [`Next::Done`](crate::Next::Done), or if a queue has refused messages that
    /// the function was not told of.
    pub fn is_running(&self) -> Result<bool, Error> {
        match self.0.ending() {
            None => Ok(true),
            Some(Some(Ended::Finished)) => Ok(false),
            Some(_) => Err(self.0.error()),
        }
    }
}

impl fmt::Debug for ShardHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ShardHandle")
            .field(&self.is_running())
            .finish()
    }
}

/// Publishes straight into a shard, from
/// [`Broker::publish_on_shard`](super::Broker::publish_on_shard).
pub struct ShardPublisher<'a, 'shard> {
    pub(super) batch: &'a mut Batch<'shard>,
    pub(super) message_bytes_max: usize,
}

impl ShardPublisher<'_, '_> {
    /// Whether another message can be published in this call. The first always can, and at most
    /// 256 or about 256 KiB, so that the shard gets to deliver them.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.batch.has_room()
    }

    /// Publishes if there is room, and otherwise gives the message back. It also does that to
    /// report that earlier messages were [refused](super::ErrorKind::Refused).
    #[inline(always)]
    pub fn try_publish(&mut self, message: Message) -> Result<(), PublishError> {
        let is_usual = message.is_bare(self.message_bytes_max) && self.batch.refusals.is_empty();
        if is_usual && self.has_room() {
            self.batch.publish(message.into_bare());
            return Ok(());
        }
        self.check_and_publish(message)
    }

    #[inline(never)]
    fn check_and_publish(&mut self, message: Message) -> Result<(), PublishError> {
        if !self.has_room() {
            return Err(PublishError::full(message));
        }
        if let Err(error) = Error::check(self.batch.refusals) {
            return Err(PublishError::new(message, error));
        }
        self.batch.publish(message.seal(self.message_bytes_max)?);
        Ok(())
    }
}

impl fmt::Debug for ShardPublisher<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardPublisher")
            .field("has_room", &self.has_room())
            .finish_non_exhaustive()
    }
}
