//! A running broker, and the opening of its handles.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::consume_options::subscription_name;
use super::handle::Handle;
use super::threads::Threads;
use super::{
    Builder, ConsumeOptions, Consumer, Counters, Delivery, Error, ErrorKind, PublishOptions,
    Publisher, ShardHandle, ShardPublisher, SubscribeOptions, Subscriber, Transaction, address,
};
use crate::config::Config;
use crate::engine::{Leaving, Route, Selection, Source, home_of};
use crate::message::{Name, Parts, Pattern};
use crate::runtime::{Certificates, Desk, Failure, is_shard_thread, tallies};
use crate::shard::{Delivered, Flow, Next, Origin, Target};

/// A broker in this process, with a pinned thread for each shard. Dropping it shuts it down.
///
/// It installs no signal handler, logger, panic hook or allocator, so several can live in one
/// process. It logs through `tracing`. Threads can share it by reference, or in an [`Arc`].
///
/// ```
/// use freshmq::{Broker, ErrorKind, Message};
///
/// let broker = Broker::builder().shards(1).start()?;
/// let mut subscriber = broker.subscriber("NEWS")?;
/// broker.publisher("NEWS")?.publish(Message::text("hello"))?;
/// assert_eq!(subscriber.recv()?.as_text(), Some("hello"));
///
/// broker.shutdown();
/// assert_eq!(subscriber.recv().unwrap_err().kind(), ErrorKind::Shutdown);
/// # Ok::<(), freshmq::Error>(())
/// ```
pub struct Broker {
    pub(super) config: Arc<Config>,
    desks: Vec<Arc<Desk>>,
    addresses: Vec<SocketAddr>,
    certificates: Certificates,
    /// Counts the handles that have no home, which are dealt to the shards in turn.
    homeless: AtomicUsize,
    threads: Arc<Threads>,
    failure: Arc<Failure>,
}

impl Broker {
    /// Starts from the defaults: a shard on every CPU, no listener, and everything in memory.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn start(config: Config) -> Result<Self, Error> {
        Threads::start(config, |runtime, threads, failure| Self {
            config: runtime.config.clone(),
            desks: runtime.desks.clone(),
            addresses: runtime.addresses.clone(),
            certificates: runtime.certificates.clone(),
            homeless: AtomicUsize::new(0),
            threads,
            failure,
        })
    }

    /// An error if it has [stopped by itself](ErrorKind::Failed). Every handle then gives the same.
    pub fn health(&self) -> Result<(), Error> {
        Error::of_failure(&self.failure).map_or(Ok(()), Err)
    }

    /// Where it [listens](Builder::listen) for clients, with the real number for a port given as 0.
    pub fn listen_addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where it serves the [admin API](Builder::admin), if it was asked to and has not shut down.
    #[cfg(feature = "admin")]
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.threads.admin_address()
    }

    /// Opens a publisher to a topic or to `queue://NAME`, and creates that if need be. This blocks
    /// until its home has answered.
    pub fn publisher(&self, address: impl Into<PublishOptions>) -> Result<Publisher, Error> {
        let options = address.into();
        let (desk, route) = self.place_publisher(&options)?;
        Publisher::open(desk, route, &options, self.config.limits.message_bytes_max)
    }

    /// Subscribes to a topic or a wildcard pattern. This blocks until the subscription is in
    /// force, so it gets whatever is published afterwards.
    pub fn subscriber(&self, pattern: impl Into<SubscribeOptions>) -> Result<Subscriber, Error> {
        let options = pattern.into();
        let (desk, selection) = self.place_subscriber(&options)?;
        Subscriber::open(desk, selection, &options, &self.config)
    }

    /// Opens a consumer of `queue://NAME`, or of a durable or shared subscription, and creates that
    /// if need be. This blocks until it is in force.
    pub fn consumer(&self, address: impl Into<ConsumeOptions>) -> Result<Consumer, Error> {
        let options = address.into();
        let source = options.source()?;
        let route = match &source {
            Some(Source::Plain(selection) | Source::Named { selection, .. }) => {
                Some(&selection.route)
            }
            Some(Source::Existing(_)) | None => None,
        };
        Consumer::open(self.place_reader(options.shard, route)?, source, &options)
    }

    /// Deletes a durable subscription, shared or not, with its messages. It must have no consumer.
    /// This blocks until it is gone.
    pub fn unsubscribe(&self, name: &str) -> Result<(), Error> {
        let source = Source::Existing(subscription_name(name, true));
        // Only its terms count.
        let options = ConsumeOptions::temporary_queue().credit(1);
        let desk = self.place_reader(None, None)?;
        Consumer::open(desk, Some(source), &options)?.leave(Leaving::Unsubscribed)
    }

    /// Begins a transaction.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction::new(self)
    }

    /// Asks every shard for its counters, and blocks until all have answered. A shard counts a few
    /// in each turn, so its feeds go on meanwhile.
    pub fn counters(&self) -> Result<Counters, Error> {
        if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        (tallies(&self.desks).map(Counters::new)).ok_or_else(|| Error::of_end(None, &self.failure))
    }

    /// Runs `publish` on a shard's thread, first at once and then whenever it says. Its messages
    /// cross no ring on their way in, so the options' capacity plays no part.
    ///
    /// The shard serves nobody else meanwhile: the function must be quick and must not block. If it
    /// panics it is dropped, and nothing else is lost.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use freshmq::{Message, Next};
    /// # let broker = freshmq::Broker::builder().shards(1).start()?;
    ///
    /// let mut subscriber = broker.subscriber("HEARTBEAT")?;
    /// let _heart = broker.publish_on_shard("HEARTBEAT", |shard| {
    ///     shard.try_publish(Message::text("alive")).expect("the first always fits");
    ///     Next::After(Duration::from_secs(1))
    /// })?;
    /// assert_eq!(subscriber.recv()?.as_text(), Some("alive"));
    /// # Ok::<(), freshmq::Error>(())
    /// ```
    pub fn publish_on_shard(
        &self,
        address: impl Into<PublishOptions>,
        mut publish: impl FnMut(&mut ShardPublisher<'_, '_>) -> Next + Send + 'static,
    ) -> Result<ShardHandle, Error> {
        let (desk, route) = self.place_publisher(&address.into())?;
        let message_bytes_max = self.config.limits.message_bytes_max;
        let source = Origin::Source(Box::new(move |batch| {
            publish(&mut ShardPublisher {
                batch,
                message_bytes_max,
            })
        }));
        Handle::open(desk, Flow::In(route, source, Arc::default())).map(ShardHandle)
    }

    /// Runs `receive` on a shard's thread for every message. They cross no ring on their way out,
    /// so the options' credit plays no part, and none is pending unless it has asked for a limit.
    ///
    /// The shard serves nobody else meanwhile: the function must be quick and must not block. It
    /// may use a [`Publisher`]. If it panics its subscription ends, and nothing else is lost.
    ///
    /// ```
    /// use freshmq::Message;
    /// # let broker = freshmq::Broker::builder().shards(1).start()?;
    ///
    /// let mut alerts = broker.subscriber("ALERTS")?;
    /// let mut alerter = broker.publisher("ALERTS")?;
    /// let _watch = broker.subscribe_on_shard("PRICES", move |price| {
    ///     if price.as_text() == Some("0") {
    ///         alerter.try_publish(price.into_message()).expect("alerts are rare");
    ///     }
    /// })?;
    /// broker.publisher("PRICES")?.publish(Message::text("0"))?;
    /// assert_eq!(alerts.recv()?.as_text(), Some("0"));
    /// # Ok::<(), freshmq::Error>(())
    /// ```
    pub fn subscribe_on_shard(
        &self,
        pattern: impl Into<SubscribeOptions>,
        mut receive: impl FnMut(Delivery) + Send + 'static,
    ) -> Result<ShardHandle, Error> {
        let options = pattern.into();
        let (desk, selection) = self.place_subscriber(&options)?;
        let callback = Box::new(move |delivered| match delivered {
            Delivered::One(message, topic) => receive(Delivery::own(Parts::from(message), topic)),
            Delivered::Run(batch, places) => {
                let burst = Arc::new(batch);
                places.for_each(|place| receive(Delivery::shared(burst.clone(), place)));
            }
        });
        let flow = Flow::Out(
            selection,
            options.feed.freshness()?,
            Target::Callback(callback),
        );
        Handle::open(desk, flow).map(ShardHandle)
    }

    /// Reads the files of every TLS listener and link again, for the connections that follow. One
    /// that has a bad file keeps what it had, and the log says why.
    pub fn reload_certificates(&self) {
        self.certificates.reload();
    }

    /// Closes remote clients with a reason, ends every handle, and waits for the threads. Messages
    /// that are still in a ring, a backlog or a queue are discarded, but for the durable ones that
    /// a queue or a durable subscription has. Calling it again does nothing.
    ///
    /// On a shard's own thread it only sets this going.
    pub fn shutdown(&self) {
        match is_shard_thread() {
            true => self.threads.stop_soon(),
            false => self.threads.stop(),
        }
    }

    fn place_publisher(&self, options: &PublishOptions) -> Result<(&Desk, Route<Name>), Error> {
        let route = address::target(&options.address)?;
        let desk = match options.shard {
            Some(shard) => self.desk(shard)?,
            None => self.home_desk(&route),
        };
        Ok((desk, route))
    }

    fn place_subscriber(&self, options: &SubscribeOptions) -> Result<(&Desk, Selection), Error> {
        let selection = options.selection()?;
        let desk = self.place_reader(options.shard, Some(&selection.route))?;
        Ok((desk, selection))
    }

    fn place_reader(
        &self,
        shard: Option<usize>,
        route: Option<&Route<Pattern>>,
    ) -> Result<&Arc<Desk>, Error> {
        let exact = route.and_then(|route| Some((route.name.exact()?, route.kind)));
        match (shard, exact) {
            (Some(shard), _) => self.desk(shard),
            (None, Some((name, kind))) => Ok(self.home_desk(&Route { name, kind })),
            (None, None) => self.desk(self.homeless.fetch_add(1, Relaxed) % self.desks.len()),
        }
    }

    pub(super) fn home_desk(&self, route: &Route<Name>) -> &Arc<Desk> {
        &self.desks[home_of(route.kind, &route.name, &self.config, self.desks.len()).index()]
    }

    pub(super) fn has_desk(&self, desk: &Arc<Desk>) -> bool {
        self.desks.iter().any(|own| Arc::ptr_eq(own, desk))
    }

    fn desk(&self, shard: usize) -> Result<&Arc<Desk>, Error> {
        let count = self.desks.len();
        let text =
            || format!("there is no shard {shard}: they count from 0, and there are {count}");
        self.desks.get(shard).ok_or_else(|| Error::invalid(text()))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Broker")
            .field("shards", &self.desks.len())
            .field("listen_addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}
