//! Receiving on any thread.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::delivery::Burst;
use super::handle::{Handle, check_ring, wait};
use super::{Delivery, Error, SubscribeOptions};
use crate::config::Config;
use crate::engine::Selection;
use crate::message::Pattern;
use crate::ring::{Closed, Inbox};
use crate::runtime::Desk;
use crate::shard::{Delivered, Flow, Target};

/// Receives through a ring of its own. It can move to any thread, and dropping it unsubscribes.
///
/// What does not fit in the ring is pending in the broker, under the topic's
/// [policy](super::TopicPolicy). Once the subscription has ended, every call gives the reason, even if
/// messages were left. A message is settled as it enters the ring, and cannot be given back.
///
/// ```
/// use std::thread;
///
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let mut subscriber = broker.subscriber("PRICES.>")?;
/// assert!(subscriber.try_recv()?.is_none());
/// let reader = thread::spawn(move || subscriber.recv());
///
/// broker.publisher("PRICES.FX")?.publish(Message::text("1.0842"))?;
/// assert_eq!(reader.join().unwrap()?.as_text(), Some("1.0842"));
/// # Ok::<(), freshmq::Error>(())
/// ```
pub struct Subscriber {
    ring: Inbox<Delivered>,
    handle: Handle,
    /// What is left of a run that came in one slot. It is never empty.
    run: Option<(Burst, Range<usize>)>,
}

impl Subscriber {
    pub(super) fn open(
        desk: &Desk,
        selection: Selection,
        options: &SubscribeOptions,
        config: &Config,
    ) -> Result<Self, Error> {
        let freshness = options.feed.freshness()?;
        let (mut ring, far) = Inbox::new(check_ring("credit", options.credit)?, desk.ringer());
        // Its pace is judged from the room that it frees.
        if freshness.staleness.is_some() || may_bound_staleness(config, &selection.route.name) {
            ring.free_singly();
        }
        Ok(Self {
            run: None,
            handle: Handle::open(desk, Flow::Out(selection, freshness, Target::Ring(far)))?,
            ring,
        })
    }

    /// Takes a message if there is one. It makes no system call unless the shard has to be woken.
    #[inline(always)]
    pub fn try_recv(&mut self) -> Result<Option<Delivery>, Error> {
        if self.run.is_some() {
            self.ring
                .unreserve()
                .map_err(|Closed| self.handle.error())?;
            return Ok(Some(self.next_of_run()));
        }
        let slot = self.ring.try_pop().map_err(|Closed| self.handle.error())?;
        Ok(slot.map(|slot| self.open_slot(slot)))
    }

    #[inline(always)]
    fn open_slot(&mut self, slot: Delivered) -> Delivery {
        match slot {
            Delivered::One(message, topic) => Delivery::own(message.into(), topic),
            Delivered::Run(batch, places) => {
                self.run = Some((Arc::new(batch), places));
                self.next_of_run()
            }
        }
    }

    #[inline(always)]
    fn next_of_run(&mut self) -> Delivery {
        let (burst, places) = self.run.as_mut().expect("a run is under way");
        let (burst, place) = (burst.clone(), places.start);
        places.start += 1;
        if places.start == places.end {
            self.run = None;
        }
        Delivery::shared(burst, place)
    }

    /// Blocks until there is a message.
    pub fn recv(&mut self) -> Result<Delivery, Error> {
        let delivery = self.recv_timeout(Duration::MAX)?;
        Ok(delivery.expect("that time never comes"))
    }

    /// Blocks until there is a message, for at most `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Delivery>, Error> {
        match self.try_recv()? {
            None => wait(timeout, |task| self.poll_recv(task))?.transpose(),
            delivery => Ok(delivery),
        }
    }

    /// Waits for a message on any executor. Dropping the future loses none.
    pub async fn recv_async(&mut self) -> Result<Delivery, Error> {
        poll_fn(|task| self.poll_recv(task)).await
    }

    /// [`recv_async`](Self::recv_async), for a hand-written future or stream.
    pub fn poll_recv(&mut self, task: &mut Context<'_>) -> Poll<Result<Delivery, Error>> {
        if let Some(delivery) = self.try_recv()? {
            return Poll::Ready(Ok(delivery));
        }
        let slot = ready!(self.ring.poll_pop(task)).map_err(|Closed| self.handle.error())?;
        Poll::Ready(Ok(self.open_slot(slot)))
    }
}

fn may_bound_staleness(config: &Config, topics: &Pattern) -> bool {
    (config.topics.entries.iter())
        .any(|(own, policy)| policy.feed.staleness_max.is_some() && own.overlaps(topics))
}

impl std::fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscriber").finish_non_exhaustive()
    }
}
