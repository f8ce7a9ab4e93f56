//! What a shard's thread does whichever driver waits for its sockets: turn, spin, park.

use std::io;
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::time::Duration;

use super::acceptor::Order;
use super::clock::Clock;
use crate::config::Config;
use crate::engine::{ClientId, Tick};
use crate::ring::{Doorbell, Receiver};
use crate::shard::{Mesh, Shard, Socket};

/// What a shard's thread is given. The shard itself never leaves the thread that makes it.
pub struct Setup {
    pub cpu: usize,
    pub config: Arc<Config>,
    pub clock: Clock,
    pub doorbell: Doorbell,
    pub mesh: Mesh,
    pub orders: Receiver<Order>,
    pub started: mpsc::Sender<io::Result<()>>,
}

pub struct Worker<S> {
    pub shard: Shard<S>,
    clock: Clock,
    doorbell: Doorbell,
    orders: Receiver<Order>,
    spin: Duration,
    /// When the shard ran out of work, if it has had none since.
    idle_since: Option<Tick>,
    stopping: bool,
}

impl<S: Socket> Worker<S> {
    /// Tells the starting thread that this one is ready, so the driver must be.
    pub fn new(setup: Setup) -> Self {
        let worker = Self {
            spin: setup.config.spin,
            shard: Shard::new(setup.mesh, setup.config, setup.clock.now()),
            clock: setup.clock,
            doorbell: setup.doorbell,
            orders: setup.orders,
            idle_since: None,
            stopping: false,
        };
        (setup.started.send(Ok(()))).expect("the starting thread waits");
        worker
    }

    pub fn is_done(&self) -> bool {
        self.stopping && self.shard.is_empty()
    }

    /// `adopt` puts a new connection under the driver's watch.
    pub fn turn(&mut self, mut adopt: impl FnMut(TcpStream, ClientId) -> io::Result<S>) {
        self.doorbell.unpark();
        let now = self.clock.now();
        while let Some(order) = self.orders.pop() {
            match order {
                Order::Adopt(stream, peer) => {
                    if let Err(error) = self.shard.accept(now, peer, |id| adopt(stream, id)) {
                        tracing::warn!(%peer, "cannot take a connection: {error}");
                    }
                }
                Order::Stop => {
                    self.stopping = true;
                    self.shard.stop(now);
                }
            }
        }
        self.orders.release();
        if self.shard.has_work() {
            self.idle_since = None;
        }
        self.shard.turn(now);
    }

    /// How long the driver may wait for sockets or `waker` before the next turn. `None` is for
    /// ever, and zero asks it only to look.
    pub fn pause(&mut self, waker: &Waker) -> Option<Duration> {
        let now = self.clock.tick();
        let mut has_work = || self.shard.has_work() || self.orders.has_items();
        let spins = now < *self.idle_since.get_or_insert(now) + self.spin;
        if spins || has_work() || !self.doorbell.park(waker, has_work) {
            return Some(Duration::ZERO);
        }
        self.shard.next_due().map(|due| due.since(now))
    }
}
