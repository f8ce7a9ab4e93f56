//! The thread that accepts connections and deals them to the shards in turn.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::SockRef;

use super::{Desk, Order, StartError, epoll};
use crate::config::Listener;

type Port = (TcpListener, Option<Listener>);

/// Stale prices in the kernel's send queue cannot be evicted, so it takes no more while this much
/// is unsent. Shrinking the whole send buffer would do that too, but ruins throughput.
const UNSENT_BYTES_MAX: u32 = 16 << 10;

/// The wait after a failed accept, most likely for want of descriptors.
const RETRY: Duration = Duration::from_millis(100);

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
    thread: JoinHandle<()>,
    stopping: Arc<AtomicBool>,
    waker: Waker,
}

impl Acceptor {
    pub fn spawn(listeners: Vec<Port>, desks: Vec<Arc<Desk>>) -> io::Result<Self> {
        let poll = Poll::new()?;
        for (listener, _) in &listeners {
            let source = &mut SourceFd(&listener.as_raw_fd());
            (poll.registry()).register(source, Token(0), Interest::READABLE)?;
        }
        let stopping = Arc::new(AtomicBool::new(false));
        let thread = thread::Builder::new().name("acceptor".into());
        Ok(Self {
            waker: epoll::waker(&poll)?,
            stopping: stopping.clone(),
            thread: thread.spawn(move || run(poll, &listeners, &desks, &stopping))?,
        })
    }

    /// Closes the listeners.
    pub fn stop(self) {
        self.stopping.store(true, Relaxed);
        self.waker.wake_by_ref();
        // A panic has been reported where it happened.
        let _ = self.thread.join();
    }
}

fn run(mut poll: Poll, listeners: &[Port], desks: &[Arc<Desk>], stopping: &AtomicBool) {
    let mut events = Events::with_capacity(16);
    let mut desks = desks.iter().cycle();
    let mut was_failing = false;
    while !stopping.load(Relaxed) {
        let (mut accepted, mut failing) = (false, false);
        for listener in listeners {
            match accept(listener) {
                Ok(order) => {
                    accepted = true;
                    desks.next().expect("there is a shard").send(order);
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
            epoll::wait(&mut poll, &mut events, failing.then_some(RETRY));
        }
    }
}

fn accept((listener, settings): &Port) -> io::Result<Order> {
    let (stream, peer) = listener.accept()?;
    prepare(&stream).map(|()| Order::Adopt(stream, peer, settings.clone()))
}

pub fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_tcp_notsent_lowat(UNSENT_BYTES_MAX)
}
