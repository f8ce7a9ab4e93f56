//! A running broker, and the opening of its handles.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use super::consume_options::subscription_name;
use super::handle::Handle;
use super::threads::{Threads, locked};
use super::{
    Builder, ConsumeOptions, Consumer, Counters, Delivery, Error, PublishOptions, Publisher,
    ShardHandle, ShardPublisher, SubscribeOptions, Subscriber, Transaction, address,
};
#[cfg(feature = "admin")]
use crate::admin::Server;
use crate::config::{AccessError, AdminAddress, Config};
use crate::engine::{Leaving, Route, Selection, Source, home_of};
use crate::message::{Name, Parts, Pattern};
use crate::runtime::{Certificates, Desk, Failure, Runtime, StartError, is_shard_thread, tallies};
use crate::shard::{Delivered, Flow, Next, Origin, Target};

/// A broker in this process, with a pinned thread for each shard. Dropping it shuts it down.
///
/// It installs no signal handler, logger, panic hook or allocator, so several can live in one
/// process. It logs through [`tracing`].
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
    /// Starts from the defaults: a shard on every CPU, no spinning, and no listener.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn start(config: Config) -> Result<Self, Error> {
        #[cfg(feature = "admin")]
        let admin = match &config.admin.address {
            AdminAddress::At(address) => {
                Some(Server::start(address, &config).map_err(|own| Error::Start(own.to_string()))?)
            }
            AdminAddress::Unstated | AdminAddress::Off => None,
        };
        #[cfg(not(feature = "admin"))]
        if let AdminAddress::At(_) = config.admin.address {
            let text = "the config has `admin`, and this build lacks the `admin` feature";
            return Err(Error::Invalid(text.to_owned()));
        }
        let threads = Arc::new(Threads {
            runtime: Mutex::new(None),
            #[cfg(feature = "admin")]
            admin: Mutex::new(None),
            stopping: Once::new(),
        });
        let weak = Arc::downgrade(&threads);
        let failure = Failure::new(move || weak.upgrade().iter().for_each(Threads::stop_soon));
        // An early failure waits for this, and then finds everything in its place.
        let mut place = locked(&threads.runtime);
        let runtime = Runtime::start(config, &failure).map_err(|error| match error {
            StartError::Pinned { .. } | StartError::Cpu(_) => Error::Invalid(error.to_string()),
            StartError::Access(AccessError::Exposed(address)) => Error::Invalid(format!(
                "whoever can reach {address} could publish and subscribe; \
                     give the builder `users_file`, or `allow_anonymous`"
            )),
            StartError::Access(AccessError::NoUsers) => Error::Invalid(
                "nobody could log in, since the config asks for logins and has no users; \
                     give the builder `users_file`"
                    .to_owned(),
            ),
            _ => Error::Start(error.to_string()),
        })?;
        #[cfg(feature = "admin")]
        if let Some(admin) = admin {
            admin.attach(&runtime);
            *locked(&threads.admin) = Some(admin);
        }
        let runtime = place.insert(runtime);
        Ok(Self {
            config: runtime.config.clone(),
            desks: runtime.desks.clone(),
            addresses: runtime.addresses.clone(),
            certificates: runtime.certificates.clone(),
            homeless: AtomicUsize::new(0),
            threads: threads.clone(),
            failure,
        })
    }

    /// An [`Error::Failed`] if it has stopped by itself. Every handle then gives the same.
    pub fn health(&self) -> Result<(), Error> {
        (self.failure.get()).map_or(Ok(()), |reason| Err(Error::Failed(reason.to_owned())))
    }

    /// Where it listens for AMQP clients, with the real number for a port given as 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where it serves the admin API, if it was asked to and has not shut down.
    #[cfg(feature = "admin")]
    pub fn admin_address(&self) -> Option<SocketAddr> {
        locked(&self.threads.admin).as_ref().map(|own| own.address)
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
    pub fn subscribe(&self, pattern: impl Into<SubscribeOptions>) -> Result<Subscriber, Error> {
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
        let options = ConsumeOptions::new(name).credit(1);
        let desk = self.place_reader(None, None)?;
        Consumer::open(desk, Some(source), &options)?.leave(Leaving::Unsubscribed)
    }

    /// Begins a transaction.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction::new(self)
    }

    /// Asks every shard for its counters, and blocks until all have answered. Each destination's
    /// are of one instant, but messages and outcomes that are on their way to it are not in them.
    /// A shard counts a few in each turn, so its feeds go on meanwhile.
    pub fn counters(&self) -> Result<Counters, Error> {
        if is_shard_thread() {
            return Err(Error::OnShard);
        }
        (tallies(&self.desks).map(Counters::new)).ok_or_else(|| Error::of_end(None, &self.failure))
    }

    /// Runs `publish` on a shard's thread, first at once and then whenever it says. Its messages
    /// cross no ring on their way in, so the options' capacity plays no part.
    ///
    /// The shard serves nobody else meanwhile: the function must be quick and must not block. If it
    /// panics it is dropped, and nothing else is lost.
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
    /// that are still in a ring, a backlog or a queue are discarded. Calling it again does nothing.
    ///
    /// On a shard's own thread it only sets this going.
    pub fn shutdown(&self) {
        match is_shard_thread() {
            true => self.threads.stop_soon(),
            false => self.threads.stop(),
        }
    }

    fn place_publisher(&self, options: &PublishOptions) -> Result<(&Desk, Route<Name>), Error> {
        let route = address::route(&options.address, Name::new)?;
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
        let desk = self
            .desks
            .get(shard)
            .ok_or_else(|| Error::Invalid(text()))?;
        Ok(desk)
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
            .field("addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}
