//! Publishing from any thread.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::handle::{Handle, check_ring, wait};
use super::{Error, ErrorKind, Message, PublishError, PublishOptions};
use crate::engine::Route;
use crate::message::Name;
use crate::ring::{Closed, Outbox};
use crate::runtime::{Desk, is_shard_thread};
use crate::shard::{Flow, Item, Origin, Refusals};

/// Publishes to one topic or queue through a ring of its own. It can move to any thread.
///
/// The ring is full only while the shards are behind, or the destination holds its publishers back,
/// as under `when-full = "block"`. Otherwise a slow subscriber never fills it. What was published is
/// still delivered after the publisher is dropped.
///
/// Publishing does not wait for the destination, which may refuse a message, as a full queue does.
/// The next call after that is known gives [`ErrorKind::Refused`], and [`flush`](Self::flush) waits
/// to know. Refusals that come after the last call are logged.
///
/// ```
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let mut publisher = broker.publisher("queue://ORDERS")?;
/// publisher.publish(Message::text("buy ACME"))?;
/// publisher.flush()?;
/// assert_eq!(broker.counters()?.queues["ORDERS"].pending, 1);
/// # Ok::<(), freshmq::Error>(())
/// ```
pub struct Publisher {
    ring: Outbox<Item>,
    handle: Handle,
    refusals: Arc<Refusals>,
    message_bytes_max: usize,
}

impl Publisher {
    pub(super) fn open(
        desk: &Desk,
        route: Route<Name>,
        options: &PublishOptions,
        message_bytes_max: usize,
    ) -> Result<Self, Error> {
        let (ring, far) = Outbox::new(check_ring("capacity", options.capacity)?, desk.ringer());
        let refusals = Arc::<Refusals>::default();
        Ok(Self {
            handle: Handle::open(desk, Flow::In(route, Origin::Ring(far), refusals.clone()))?,
            refusals,
            ring,
            message_bytes_max,
        })
    }

    /// Publishes if there is room, and otherwise gives the message back at once, as [`ErrorKind::Full`].
    #[inline]
    pub fn try_publish(&mut self, message: Message) -> Result<(), PublishError> {
        match self.ring.has_room() {
            Ok(true) => {
                if let Err(error) = Error::check(&self.refusals) {
                    return Err(PublishError::new(message, error));
                }
                let message = message.seal(self.message_bytes_max)?;
                self.ring.send(Item::Message(message));
                Ok(())
            }
            Ok(false) => Err(PublishError::full(message)),
            Err(Closed) => Err(PublishError::new(message, self.handle.error())),
        }
    }

    /// Publishes, blocking for as long as the ring is full.
    #[inline]
    pub fn publish(&mut self, message: Message) -> Result<(), PublishError> {
        self.publish_timeout(message, Duration::MAX)
    }

    /// Publishes, blocking for at most `timeout` while the ring is full.
    #[inline]
    pub fn publish_timeout(
        &mut self,
        message: Message,
        timeout: Duration,
    ) -> Result<(), PublishError> {
        match self.await_room(timeout) {
            Ok(()) => self.try_publish(message),
            Err(error) => Err(PublishError::new(message, error)),
        }
    }

    /// Publishes, waiting on any executor for as long as the ring is full. If the future is dropped
    /// before it is done, the message has not been published.
    pub async fn publish_async(&mut self, message: Message) -> Result<(), PublishError> {
        // A closed ring shows again below.
        let _ = poll_fn(|task| self.ring.poll_room(task)).await;
        self.try_publish(message)
    }

    /// Blocks until every shard that has subscribers has taken all that was published. It is then
    /// in each subscriber's ring, socket or backlog, or gets there in that same turn. For a queue
    /// it blocks until the messages are in it, and for durable messages until they are on disk.
    /// Those that were not let in give [`ErrorKind::Refused`].
    ///
    /// A later [`shutdown`](super::Broker::shutdown) still discards rings and backlogs, so an
    /// embedded subscriber must have received its messages before that.
    pub fn flush(&mut self) -> Result<(), Error> {
        if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        self.await_room(Duration::MAX)?;
        self.ring.has_room().map_err(|Closed| self.handle.error())?;
        self.ring.send(Item::Flush);
        self.handle.await_answer()?;
        Error::check(&self.refusals)
    }

    /// Returns when there is room, the ring has closed or the time is up.
    #[inline]
    fn await_room(&mut self, timeout: Duration) -> Result<(), Error> {
        if self.ring.has_room() == Ok(false) {
            wait(timeout, |task| self.ring.poll_room(task))?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Publisher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Publisher").finish_non_exhaustive()
    }
}
