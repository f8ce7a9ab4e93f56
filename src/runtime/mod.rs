//! Threads, sockets and real time: a pinned thread for each shard, one for its disk, and one that
//! accepts.

mod acceptor;
mod certificates;
mod channel;
mod clock;
mod cpus;
mod desk;
mod dial;
mod disk;
mod epoll;
mod failure;
mod identity;
mod memory;
mod signals;
#[cfg_attr(not(feature = "tls"), path = "tls/absent.rs")]
pub mod tls;
#[cfg(feature = "uring")]
mod uring;
mod verifier;
mod worker;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::{fmt, io};

use acceptor::Acceptor;
pub use certificates::{Certificates, Renewable, TlsError, TlsUser};
pub use channel::Channel;
use clock::Clock;
pub use clock::wall_time;
pub use cpus::choose_cpus;
use cpus::pin;
pub use desk::{Desk, Order, ask_all, tallies};
pub use failure::Failure;
#[cfg(feature = "cli")]
pub use failure::describe_panic;
use rustix::thread::sched_getaffinity;
pub use signals::block_write_signals;
use verifier::Verifier;
use worker::Setup;
pub use worker::is_shard_thread;

use crate::config::{AccessError, Config, Io};
use crate::engine::{Totals, open_store};
use crate::ring::Doorbell;
use crate::shard::Mesh;
use crate::store::{self, Lock, RealDisk, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address")]
    Listen { address: String, cause: io::Error },
    #[error("cannot set up TLS for {user}: {cause}")]
    Tls { user: TlsUser, cause: TlsError },
    #[error("cannot use io_uring: {0}; allow it, or set `io` to auto or epoll")]
    Uring(io::Error),
    #[error(
        "the entry for {pattern:?} is pinned to shard {shard}, but shards count from 0 and \
         there are {shards}; lower `shard` or raise `shards`"
    )]
    Pinned {
        pattern: String,
        shard: usize,
        shards: usize,
    },
    #[error("this process may not run on CPU {0}; choose other `cpus`")]
    Cpu(usize),
    #[error("cannot keep the broker's identity in its data directory: {0}")]
    Identity(io::Error),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot start the broker's threads: {0}")]
    System(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Uring,
    Epoll,
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        })
    }
}

/// A running broker.
pub struct Runtime {
    pub addresses: Vec<SocketAddr>,
    pub driver: Driver,
    /// The CPU of each shard.
    pub cpus: Vec<usize>,
    pub desks: Vec<Arc<Desk>>,
    pub config: Arc<Config>,
    pub certificates: Certificates,
    acceptor: Option<Acceptor>,
    threads: Vec<JoinHandle<Option<Totals>>>,
    disk_threads: Vec<JoinHandle<Option<()>>>,
    verifier: Option<JoinHandle<Option<()>>>,
    /// Held until every thread has ended.
    lock: Option<Lock>,
}

impl Runtime {
    /// Returns once every shard runs and every listener accepts.
    pub fn start(mut config: Config, failure: &Arc<Failure>) -> Result<Self, StartError> {
        config.check_access()?;
        // First, and before the port, which a standby may share with the broker that it waits for.
        let lock = config.data.as_deref().map(store::lock).transpose()?;
        config.identity = identity::of(config.data.as_deref()).map_err(StartError::Identity)?;
        let cpus = choose_cpus(&config)?;
        memory::fill_in(&mut config.limits, cpus.len());
        let config = Arc::new(config);
        let certificates = Certificates::require(&config)?;
        let listeners = acceptor::listen(&config.listen)?;
        let addresses = listeners.iter().map(|listener| listener.local_addr());
        let addresses = addresses.collect::<io::Result<_>>()?;

        let launch = |driver| Self::launch(driver, &config, &cpus, &certificates, failure);
        let mut runtime = match config.io {
            Io::Uring => launch(Driver::Uring).map_err(|error| match error {
                StartError::System(cause) => StartError::Uring(cause),
                other => other,
            })?,
            Io::Auto if !listeners.is_empty() && config.spin.is_zero() => {
                match launch(Driver::Uring) {
                    Err(StartError::System(cause)) => {
                        tracing::info!("using epoll, since io_uring is not available: {cause}");
                        launch(Driver::Epoll)?
                    }
                    result => result?,
                }
            }
            // Without sockets glommio has nothing to offer, and each time it parks it interrupts
            // the program's other threads. A shard that spins looks at its sockets faster by epoll.
            Io::Auto | Io::Epoll => launch(Driver::Epoll)?,
        };
        (runtime.addresses, runtime.lock) = (addresses, lock);
        if !listeners.is_empty() {
            let settings = config.listener_settings();
            let listeners = listeners.into_iter().zip(settings).collect();
            let (desks, timeout) = (&runtime.desks, config.limits.login_timeout);
            runtime.acceptor = Some(Acceptor::spawn(listeners, desks, &certificates, timeout)?);
        }
        Ok(runtime)
    }

    /// Returns once every shard has taken up another config's policies.
    pub fn reload(&self, next: Config) -> Arc<Config> {
        let config = Arc::new(self.config.with_policies_of(next));
        let (done, are_done) = mpsc::channel();
        for desk in &self.desks {
            desk.send(Order::Reload(config.clone(), done.clone()));
        }
        drop(done);
        are_done.iter().for_each(drop);
        config
    }

    /// Ends every handle, closes every connection with a reason, and waits for the threads.
    /// Dropping the runtime does the same.
    pub fn stop(mut self) -> Totals {
        self.halt()
    }

    fn halt(&mut self) -> Totals {
        self.acceptor = None;
        self.desks.iter().for_each(|desk| desk.send(Order::Stop));
        let mut totals = Totals::default();
        for thread in self.threads.drain(..) {
            // A panic has been reported where it happened.
            totals += thread.join().ok().flatten().unwrap_or_default();
        }
        for thread in self.disk_threads.drain(..).chain(self.verifier.take()) {
            let _ = thread.join();
        }
        totals
    }

    /// Starts all shards or, if one cannot set up its driver, none.
    fn launch(
        driver: Driver,
        config: &Arc<Config>,
        cpus: &[usize],
        certificates: &Certificates,
        failure: &Arc<Failure>,
    ) -> Result<Self, StartError> {
        let run = match driver {
            Driver::Epoll => epoll::run,
            #[cfg(feature = "uring")]
            Driver::Uring => uring::probe().map(|()| uring::run)?,
            #[cfg(not(feature = "uring"))]
            Driver::Uring => {
                return Err(io::Error::other("this build lacks the `uring` feature").into());
            }
        };
        let mut stores = Vec::new().into_iter();
        if let Some(directory) = &config.data {
            let opened = open_store(
                RealDisk::new(directory)?,
                config,
                cpus.len(),
                fastrand::u64(..),
            )?;
            opened
                .notes
                .iter()
                .for_each(|note| tracing::warn!("{note}"));
            stores = opened.shards.into_iter();
        }
        let doorbells: Vec<_> = cpus.iter().map(|_| Doorbell::default()).collect();
        let ringers: Vec<_> = doorbells.iter().map(Doorbell::ringer).collect();
        let meshes = Mesh::connect(&ringers, Mesh::capacity_for(cpus.len()));
        let clock = Clock::start();
        let dialer_cpus = sched_getaffinity(None).map_err(io::Error::from)?;
        let mut runtime = Self {
            addresses: Vec::new(),
            driver,
            cpus: cpus.to_vec(),
            desks: Vec::new(),
            certificates: certificates.clone(),
            acceptor: None,
            threads: Vec::new(),
            disk_threads: Vec::new(),
            verifier: None,
            lock: None,
            config: config.clone(),
        };
        let mut verifier = Verifier::default();
        for (index, (doorbell, mesh)) in doorbells.into_iter().zip(meshes).enumerate() {
            let (desk, orders) = Desk::new(doorbell.ringer(), failure.clone());
            let desk = Arc::new(desk);
            let (started, has_started) = mpsc::channel();
            let spawn = |store| disk::spawn(index, store, doorbell.ringer(), failure);
            let (storage, disk_thread) = stores.next().map(spawn).transpose()?.unzip();
            runtime.disk_threads.extend(disk_thread);
            let setup = Setup {
                storage,
                cpu: cpus[index],
                dialer_cpus,
                config: config.clone(),
                clock,
                doorbell,
                mesh,
                orders,
                desk: desk.clone(),
                certificates: certificates.clone(),
                attempts: verifier.serve(desk.clone()),
                started: started.clone(),
            };
            let name = format!("shard-{index}");
            runtime.threads.push(failure.spawn(name, move || {
                run(setup).unwrap_or_else(|error| {
                    started.send(Err(error)).expect("the starting thread waits");
                    Totals::default()
                })
            })?);
            runtime.desks.push(desk);
            has_started.recv().map_err(io::Error::other)??;
        }
        if !config.listen.is_empty() {
            runtime.verifier = Some(verifier.spawn(failure)?);
        }
        Ok(runtime)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.halt();
    }
}
