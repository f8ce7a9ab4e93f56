//! A running broker, and the opening of its handles.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::handle::Handle;
use super::{
    Builder, Delivery, Error, PublishOptions, Publisher, ShardHandle, ShardPublisher,
    SubscribeOptions, Subscriber,
};
use crate::config::Config;
use crate::engine::home_of;
use crate::message::{Kind, Name, NameError, Parts, Pattern};
use crate::runtime::{Desk, Runtime, StartError, is_shard_thread};
use crate::shard::{Flow, Next, Origin, Target};

/// A broker in this process, with a pinned thread for each shard. Dropping it shuts it down.
///
/// It installs no signal handler, logger, panic hook or allocator, so several can live in one
/// process. It logs through [`tracing`].
pub struct Broker {
    config: Arc<Config>,
    desks: Vec<Arc<Desk>>,
    addresses: Vec<SocketAddr>,
    wildcards: AtomicUsize,
    runtime: Mutex<Option<Runtime>>,
}

impl Broker {
    /// Starts from the defaults: a shard on every CPU, no spinning, and no listener.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn start(config: Config) -> Result<Self, Error> {
        let config = Arc::new(config);
        let runtime = Runtime::start(config.clone()).map_err(|error| match error {
            StartError::Pinned { .. } | StartError::Cpu(_) => Error::Invalid(error.to_string()),
            _ => Error::Start(error.to_string()),
        })?;
        Ok(Self {
            config,
            desks: runtime.desks.clone(),
            addresses: runtime.addresses.clone(),
            wildcards: AtomicUsize::new(0),
            runtime: Mutex::new(Some(runtime)),
        })
    }

    /// Where it listens for AMQP clients, with the real number for a port given as 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Opens a publisher, and creates its topic if need be. This blocks until the topic's home
    /// has answered.
    pub fn publisher(&self, topic: impl Into<PublishOptions>) -> Result<Publisher, Error> {
        let options = topic.into();
        let (desk, topic) = self.place_publisher(&options)?;
        Publisher::open(desk, topic, &options, self.config.limits.message_bytes_max)
    }

    /// Subscribes to a topic or a wildcard pattern. This blocks until the subscription is in
    /// force, so it gets whatever is published afterwards.
    pub fn subscribe(&self, pattern: impl Into<SubscribeOptions>) -> Result<Subscriber, Error> {
        let options = pattern.into();
        let (desk, pattern) = self.place_subscriber(&options)?;
        Subscriber::open(desk, pattern, &options)
    }

    /// Runs `publish` on a shard's thread, first at once and then whenever it says. Its messages
    /// cross no ring on their way in, so the options' capacity plays no part.
    ///
    /// The shard serves nobody else meanwhile: the function must be quick and must not block. If it
    /// panics it is dropped, and nothing else is lost.
    pub fn publish_on_shard(
        &self,
        topic: impl Into<PublishOptions>,
        mut publish: impl FnMut(&mut ShardPublisher<'_, '_>) -> Next + Send + 'static,
    ) -> Result<ShardHandle, Error> {
        let (desk, topic) = self.place_publisher(&topic.into())?;
        let message_bytes_max = self.config.limits.message_bytes_max;
        let source = Origin::Source(Box::new(move |batch| {
            publish(&mut ShardPublisher {
                batch,
                message_bytes_max,
            })
        }));
        Handle::open(desk, Flow::In(topic, source)).map(ShardHandle)
    }

    /// Runs `receive` on a shard's thread for every message. They cross no ring on their way out,
    /// so none is ever pending and the options' credit plays no part.
    ///
    /// The shard serves nobody else meanwhile: the function must be quick and must not block. It
    /// may use a [`Publisher`]. If it panics its subscription ends, and nothing else is lost.
    pub fn subscribe_on_shard(
        &self,
        pattern: impl Into<SubscribeOptions>,
        mut receive: impl FnMut(Delivery) + Send + 'static,
    ) -> Result<ShardHandle, Error> {
        let (desk, pattern) = self.place_subscriber(&pattern.into())?;
        let callback =
            Box::new(move |message, topic| receive(Delivery::own(Parts::from(message), topic)));
        Handle::open(desk, Flow::Out(pattern, Target::Callback(callback))).map(ShardHandle)
    }

    /// Closes remote clients with a reason, ends every handle, and waits for the threads. Messages
    /// that are still in a ring or a backlog are discarded. Calling it again does nothing.
    ///
    /// On a shard's own thread it only sets this going.
    pub fn shutdown(&self) {
        if is_shard_thread() {
            // Whoever holds the lock is stopping the broker already, and waits for this thread.
            if let Some(runtime) = self
                .runtime
                .try_lock()
                .ok()
                .and_then(|mut held| held.take())
            {
                std::thread::spawn(|| runtime.stop());
            }
            return;
        }
        // Held until the threads have ended, so that a second caller returns no earlier.
        let mut runtime = self.runtime.lock().unwrap_or_else(PoisonError::into_inner);
        runtime.take().map(Runtime::stop);
    }

    fn place_publisher(&self, options: &PublishOptions) -> Result<(&Desk, Name), Error> {
        let topic = parse(&options.topic, Name::new)?;
        let shard = options.shard.unwrap_or_else(|| self.home_of(&topic));
        Ok((self.desk(shard)?, topic))
    }

    fn place_subscriber(&self, options: &SubscribeOptions) -> Result<(&Desk, Pattern), Error> {
        let pattern = parse(&options.pattern, Pattern::new)?;
        let shard = options.shard.unwrap_or_else(|| match pattern.exact() {
            Some(topic) => self.home_of(&topic),
            None => self.wildcards.fetch_add(1, Relaxed) % self.desks.len(),
        });
        Ok((self.desk(shard)?, pattern))
    }

    fn home_of(&self, topic: &Name) -> usize {
        home_of(Some(Kind::Topic), topic, &self.config, self.desks.len()).index()
    }

    fn desk(&self, shard: usize) -> Result<&Desk, Error> {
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

/// Takes a name as remote clients write it, too.
pub(super) fn parse<T>(name: &str, parse: fn(&str) -> Result<T, NameError>) -> Result<T, Error> {
    parse(name.strip_prefix("topic://").unwrap_or(name))
        .map_err(|error| Error::Invalid(format!("{name:?}: {error}")))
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
