//! Threads, sockets and real time: a pinned thread for each shard, and one that accepts.

mod acceptor;
mod clock;
mod epoll;
#[cfg(feature = "uring")]
mod uring;
mod worker;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use acceptor::{Acceptor, Order};
use clock::Clock;
use rustix::thread::{CpuSet, sched_getaffinity};
use worker::Setup;

use crate::config::{Config, Io};
use crate::engine::Totals;
use crate::ring::{Doorbell, Ringer, Sender, channel};
use crate::shard::Mesh;

/// Connections that can wait for one shard to pick them up. More stay with the kernel.
const ORDERS_MAX: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: String, cause: io::Error },
    #[error("cannot use io_uring: {0}; allow it, or choose --io auto or --io epoll")]
    Uring(io::Error),
    #[error(
        "topics that match {pattern:?} are pinned to shard {shard}, but shards count from 0 and \
         there are {shards}; lower `shard` or raise --shards"
    )]
    Pinned {
        pattern: String,
        shard: usize,
        shards: usize,
    },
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
    acceptor: Acceptor,
    shards: Vec<JoinHandle<Totals>>,
}

impl Runtime {
    /// Returns once every shard runs and every listener accepts.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let cpus = choose_cpus(config.shards)?;
        for (pattern, policy) in &config.topics.entries {
            if let Some(shard) = policy.shard.filter(|&shard| shard >= cpus.len()) {
                let (pattern, shards) = (pattern.to_string(), cpus.len());
                return Err(StartError::Pinned {
                    pattern,
                    shard,
                    shards,
                });
            }
        }
        let listeners = acceptor::listen(&config.listen)?;
        let addresses = listeners.iter().map(|listener| listener.local_addr());
        let addresses = addresses.collect::<io::Result<_>>()?;

        let config = Arc::new(config);
        let doorbell = Doorbell::default();
        let launch = |driver| Shards::launch(driver, &config, &cpus, &doorbell.ringer());
        let shards = match config.io {
            Io::Epoll => launch(Driver::Epoll)?,
            Io::Uring => launch(Driver::Uring).map_err(StartError::Uring)?,
            Io::Auto => launch(Driver::Uring).or_else(|cause| {
                tracing::info!("using epoll, since io_uring is not available: {cause}");
                launch(Driver::Epoll)
            })?,
        };
        Ok(Self {
            addresses,
            driver: shards.driver,
            cpus,
            acceptor: Acceptor::spawn(listeners, doorbell, shards.orders)?,
            shards: shards.threads,
        })
    }

    /// Closes every connection with a reason, and waits for the threads.
    pub fn stop(self) -> Totals {
        self.acceptor.stop();
        join(self.shards)
    }
}

/// Takes the CPUs that the process may use in order, and goes round again if there are too few.
fn choose_cpus(shards: Option<usize>) -> io::Result<Vec<usize>> {
    let allowed = sched_getaffinity(None)?;
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    // This also heeds a container's CPU quota.
    let usable = thread::available_parallelism()?.get();
    let shards = shards.unwrap_or(usable.min(Config::SHARDS_MAX));
    if shards > usable {
        tracing::warn!("{shards} shards will share {usable} CPUs, which costs latency");
    }
    Ok(allowed.cycle().take(shards).collect())
}

struct Shards {
    driver: Driver,
    orders: Vec<Sender<Order>>,
    threads: Vec<JoinHandle<Totals>>,
}

impl Shards {
    /// Starts all shards or, if one cannot set up its driver, none.
    fn launch(
        driver: Driver,
        config: &Arc<Config>,
        cpus: &[usize],
        acceptor: &Ringer,
    ) -> io::Result<Self> {
        let run = match driver {
            Driver::Epoll => epoll::run,
            #[cfg(feature = "uring")]
            Driver::Uring => uring::probe().map(|()| uring::run)?,
            #[cfg(not(feature = "uring"))]
            Driver::Uring => return Err(io::Error::other("this build lacks the `uring` feature")),
        };
        let doorbells: Vec<_> = cpus.iter().map(|_| Doorbell::default()).collect();
        let ringers: Vec<_> = doorbells.iter().map(Doorbell::ringer).collect();
        let meshes = Mesh::connect(&ringers, Mesh::capacity_for(cpus.len()));
        let clock = Clock::start();
        let mut shards = Self {
            driver,
            orders: Vec::new(),
            threads: Vec::new(),
        };
        for (index, (doorbell, mesh)) in doorbells.into_iter().zip(meshes).enumerate() {
            let (sender, orders) = channel(ORDERS_MAX, acceptor.clone(), doorbell.ringer());
            let (started, has_started) = mpsc::channel();
            let setup = Setup {
                cpu: cpus[index],
                config: config.clone(),
                clock,
                doorbell,
                mesh,
                orders,
                started: started.clone(),
            };
            let spawned = thread::Builder::new().name(format!("shard-{index}"));
            let spawned = spawned.spawn(move || {
                run(setup).unwrap_or_else(|error| {
                    // Nobody listens once the broker runs, and it must not go on without a shard.
                    started.send(Err(error)).expect("the shard's driver failed");
                    Totals::default()
                })
            });
            let result = spawned.and_then(|thread| {
                shards.orders.push(sender);
                shards.threads.push(thread);
                has_started.recv().map_err(io::Error::other)?
            });
            if let Err(error) = result {
                for sender in &mut shards.orders {
                    assert!(sender.push(Order::Stop).is_ok(), "nothing else was sent");
                    sender.flush();
                }
                shards.threads.into_iter().for_each(|one| drop(one.join()));
                return Err(error);
            }
        }
        Ok(shards)
    }
}

fn join(shards: Vec<JoinHandle<Totals>>) -> Totals {
    let mut totals = Totals::default();
    for shard in shards {
        totals += shard.join().expect("a shard has panicked");
    }
    totals
}
