//! Consuming from a queue or a named subscription, on any thread.

use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::handle::{Handle, check_ring, wait};
use super::return_path::ReturnPath;
use super::{ConsumeOptions, Error, ErrorKind, Unsettled};
use crate::engine::{Answer, Errand, Leaving, Outcome, Shown, Source, Standing};
use crate::ring::{Closed, Inbox};
use crate::runtime::{Desk, is_shard_thread};
use crate::shard::{Consume, Ended, Flow, Handed, Word};

/// Receives messages that stay the broker's until they are settled. It can move to any thread.
///
/// Dropping it, by a panic or otherwise, fails the deliveries that were received and not settled,
/// and releases those still in its ring. That blocks until the broker has them, so a subscription's
/// name can be opened again at once. On a shard's own thread it does not wait.
///
/// ```
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// broker.publisher("queue://ORDERS")?.publish(Message::text("buy ACME"))?;
/// let mut consumer = broker.consumer("queue://ORDERS")?;
/// let order = consumer.recv()?;
/// assert_eq!(order.as_text(), Some("buy ACME"));
/// order.accept()?;
/// # Ok::<(), freshmq::Error>(())
/// ```
pub struct Consumer {
    ring: Inbox<Handed>,
    handle: Handle,
    path: Arc<ReturnPath>,
    address: String,
    /// Slots emptied since the shard was last told, and how many are worth telling it of.
    taken: usize,
    batch: usize,
    last_token: Option<u64>,
    is_at_end: bool,
}

impl Consumer {
    pub(super) fn open(
        desk: &Arc<Desk>,
        source: Option<Source>,
        options: &ConsumeOptions,
    ) -> Result<Self, Error> {
        let (ring, far) = Inbox::new(check_ring("credit", options.credit)?, desk.ringer());
        let line = Arc::new(OnceLock::new());
        let consume = Consume {
            source,
            terms: options.terms,
            freshness: options.feed.freshness()?,
            ring: far,
            line: line.clone(),
        };
        let handle = Handle::open(desk, Flow::Consume(consume))?;
        let path = ReturnPath {
            desk: desk.clone(),
            line: line.get().expect("the shard has answered").clone(),
            ended: handle.ended.clone(),
            has_left: AtomicBool::new(false),
            browses: options.terms.browses,
            is_pinned: options.shard.is_some(),
        };
        Ok(Self {
            address: match &path.line.temporary {
                Some(name) => format!("queue://{name}"),
                None => options.address.clone().unwrap_or_default(),
            },
            path: Arc::new(path),
            taken: 0,
            batch: ring.batch(),
            last_token: None,
            is_at_end: false,
            ring,
            handle,
        })
    }

    /// The address that it was opened with, or that of its temporary queue.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Takes a message if there is one.
    pub fn try_recv(&mut self) -> Result<Option<Unsettled>, Error> {
        if self.is_at_end {
            return Err(Error::of(ErrorKind::EndOfBrowse));
        }
        let slot = self.ring.try_pop().map_err(|Closed| self.handle.error())?;
        if slot.is_none() && self.taken > 0 {
            self.tell_of_room();
        }
        slot.map(|slot| self.open_slot(slot)).transpose()
    }

    /// Blocks until there is a message.
    pub fn recv(&mut self) -> Result<Unsettled, Error> {
        let delivery = self.recv_timeout(Duration::MAX)?;
        Ok(delivery.expect("that time never comes"))
    }

    /// Blocks until there is a message, for at most `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Unsettled>, Error> {
        match self.try_recv()? {
            None => wait(timeout, |task| self.poll_recv(task))?.transpose(),
            delivery => Ok(delivery),
        }
    }

    /// Waits for a message on any executor. Dropping the future loses none.
    pub async fn recv_async(&mut self) -> Result<Unsettled, Error> {
        poll_fn(|task| self.poll_recv(task)).await
    }

    /// [`recv_async`](Self::recv_async), for a hand-written future or stream.
    pub fn poll_recv(&mut self, task: &mut Context<'_>) -> Poll<Result<Unsettled, Error>> {
        if let Some(delivery) = self.try_recv()? {
            return Poll::Ready(Ok(delivery));
        }
        let slot = ready!(self.ring.poll_pop(task)).map_err(|Closed| self.handle.error())?;
        Poll::Ready(self.open_slot(slot))
    }

    /// Takes the message that was [deferred](Unsettled::defer) under this
    /// [sequence number](Unsettled::sequence), and blocks until its queue has answered.
    ///
    /// It is locked, for a minute if the queue has no `lock-duration`. Given back in any way, it is
    /// deferred again.
    pub fn recv_deferred(&self, sequence: u64) -> Result<Unsettled, Error> {
        let (sequences, locks) = (vec![sequence], true);
        match self.path.ask(Errand::Fetch { sequences, locks })? {
            Answer::Messages(mut all) => Ok(Unsettled::new(all.remove(0), self.path.clone(), None)),
            other => unreachable!("{other:?} answers no fetch"),
        }
    }

    fn open_slot(&mut self, slot: Handed) -> Result<Unsettled, Error> {
        let Handed::Message {
            message,
            destination,
            failures,
            token,
            sequence,
            lock,
        } = slot
        else {
            self.is_at_end = true;
            return Err(Error::of(ErrorKind::EndOfBrowse));
        };
        self.last_token = Some(token);
        self.taken += 1;
        if self.taken >= self.batch {
            self.tell_of_room();
        }
        let shown = Shown {
            message,
            destination,
            sequence,
            failures,
            standing: Standing::Active,
            lock,
        };
        Ok(Unsettled::new(shown, self.path.clone(), Some(token)))
    }

    /// A queue shares out its messages by credit, so it must hear of room before the ring is full.
    fn tell_of_room(&mut self) {
        self.taken = 0;
        // An end shows at the ring.
        let _ = self.path.say(Word::Room);
    }

    /// Returns once every home knows.
    pub(super) fn leave(&mut self, leaving: Leaving) -> Result<(), Error> {
        self.path.say(Word::Leave(leaving))?;
        if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        match self.handle.await_answer() {
            Err(_) if matches!(self.handle.ended.get(), Some(Ended::Finished)) => Ok(()),
            answer => answer,
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // The engine's rule for a lost consumer has to guess which message was seen. Here that is
        // known, and a guess would blame the next one whenever a panic drops the delivery first.
        if let Some(last) = self.last_token {
            let _ = self.path.say(Word::Settle(0..=last, Outcome::Failed));
        }
        // It fails only if the consumer has already ended.
        let _ = self.leave(Leaving::Closed);
    }
}

impl std::fmt::Debug for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Consumer")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
