//! The thread that accepts connections and deals them to the shards in turn.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::SockRef;

use super::{StartError, epoll};
use crate::ring::{Doorbell, Sender};

/// Stale prices in the kernel's send queue cannot be evicted, so it takes no more while this much
/// is unsent. Shrinking the whole send buffer would do that too, but ruins throughput.
const UNSENT_BYTES_MAX: u32 = 16 << 10;

/// The wait after a failed accept, most likely for want of descriptors.
const RETRY: Duration = Duration::from_millis(100);

pub enum Order {
    Adopt(TcpStream, SocketAddr),
    Stop,
}

/// The standard library binds with `SO_REUSEADDR`, so a restart need not wait, and without
/// `SO_REUSEPORT`, so a second broker on the port is an error.
pub fn listen(addresses: &[String]) -> Result<Vec<TcpListener>, StartError> {
    let listen = |address: &String| {
        let listener = TcpListener::bind(address)?;
        // The kernel cuts this to its own limit. The library's 128 drops a reconnect storm.
        SockRef::from(&listener).listen(i32::MAX)?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    };
    let named = |address: &String| {
        listen(address).map_err(|cause| StartError::Listen {
            address: address.clone(),
            cause,
        })
    };
    addresses.iter().map(named).collect()
}

pub struct Acceptor {
    thread: JoinHandle<io::Result<()>>,
    stopping: Arc<AtomicBool>,
    waker: Waker,
}

impl Acceptor {
    pub fn spawn(
        listeners: Vec<TcpListener>,
        doorbell: Doorbell,
        shards: Vec<Sender<Order>>,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        for listener in &listeners {
            let source = &mut SourceFd(&listener.as_raw_fd());
            (poll.registry()).register(source, Token(0), Interest::READABLE)?;
        }
        let waker = epoll::waker(&poll)?;
        let stopping = Arc::new(AtomicBool::new(false));
        let dealer = Dealer {
            poll,
            events: Events::with_capacity(16),
            waker: waker.clone(),
            doorbell,
            shards,
            stopping: stopping.clone(),
        };
        let thread = thread::Builder::new().name("acceptor".into());
        Ok(Self {
            thread: thread.spawn(move || dealer.run(listeners))?,
            stopping,
            waker,
        })
    }

    /// Closes the listeners and tells the shards to stop.
    pub fn stop(self) {
        self.stopping.store(true, Relaxed);
        self.waker.wake();
        let result = self.thread.join().expect("the acceptor has panicked");
        result.expect("a valid epoll descriptor can be polled");
    }
}

struct Dealer {
    poll: Poll,
    events: Events,
    waker: Waker,
    doorbell: Doorbell,
    shards: Vec<Sender<Order>>,
    stopping: Arc<AtomicBool>,
}

impl Dealer {
    fn run(mut self, listeners: Vec<TcpListener>) -> io::Result<()> {
        let mut next_shard = (0..self.shards.len()).cycle();
        let mut was_failing = false;
        while !self.stopping.load(Relaxed) {
            let (mut accepted, mut failing) = (false, false);
            for listener in &listeners {
                match accept(listener) {
                    Ok(order) => {
                        accepted = true;
                        self.send(next_shard.next().expect("there is a shard"), order)?;
                    }
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(error) => {
                        failing = true;
                        if !was_failing {
                            tracing::warn!("cannot accept connections for now: {error}");
                        }
                    }
                }
            }
            was_failing = failing;
            if !accepted {
                epoll::wait(&mut self.poll, &mut self.events, failing.then_some(RETRY))?;
            }
        }
        drop(listeners);
        (0..self.shards.len()).try_for_each(|shard| self.send(shard, Order::Stop))
    }

    fn send(&mut self, shard: usize, mut order: Order) -> io::Result<()> {
        let sender = &mut self.shards[shard];
        while let Err(refused) = sender.push(order) {
            order = refused;
            if self.doorbell.park(&self.waker, || sender.poll_room()) {
                epoll::wait(&mut self.poll, &mut self.events, None)?;
            }
        }
        sender.flush();
        Ok(())
    }
}

fn accept(listener: &TcpListener) -> io::Result<Order> {
    let (stream, peer) = listener.accept()?;
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_notsent_lowat(UNSENT_BYTES_MAX)?;
    Ok(Order::Adopt(stream, peer))
}
