//! The glommio driver: one pinned executor, whose one task runs the shard.
//!
//! glommio reads and writes a socket directly, and asks io_uring to say when one that refused is
//! ready. Each socket has wakers of its own, so the task learns which sockets those are without
//! polling them all.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_io::{AsyncRead, AsyncWrite};
use glommio::net::TcpStream;
use glommio::timer::Timer;
use glommio::{LocalExecutorBuilder, Placement};
use io_uring::{IoUring, Probe, opcode};
use rustix::io::ioctl_fionread;
use socket2::SockRef;

use super::worker::{Setup, Worker};
use crate::engine::{ClientId, Totals};
use crate::shard::Socket;

/// Of all shards together. glommio cancels a request whenever it wakes, and the kernel looks for it
/// among every socket's poll, in a table with one list for each 16 entries of the ring. An entry takes
/// about 300 bytes of locked memory.
const RING_ENTRIES: usize = 2048;
const SHARD_RING_ENTRIES_MIN: usize = 128;

/// io_uring ends a poll of any kind at once if the peer has closed its sending half. So a socket
/// that has refused this many writes in a row is left for `REST`, or it would keep its shard busy.
const REFUSALS_MAX: u8 = 3;
const REST: Duration = Duration::from_millis(100);

/// glommio panics where io_uring is denied, and exits where an operation is missing.
pub fn probe() -> io::Result<()> {
    // Some time after a ring is closed, the kernel interrupts the thread that has used it.
    let thread = thread::Builder::new().spawn(probe_here)?;
    thread.join().expect("it only makes system calls")
}

fn probe_here() -> io::Result<()> {
    let mut probe = Probe::new();
    IoUring::new(2)?.submitter().register_probe(&mut probe)?;
    // It is the latest of the operations that glommio needs.
    match probe.is_supported(opcode::Recv::CODE) {
        true => Ok(()),
        false => Err(io::Error::other("the kernel is too old")),
    }
}

pub fn run(setup: Setup) -> io::Result<Totals> {
    let entries = RING_ENTRIES / setup.mesh.place().1.next_power_of_two();
    let executor = LocalExecutorBuilder::new(Placement::Fixed(setup.cpu))
        // Its registered buffers are for files, and would take 10 MiB of locked memory.
        .io_memory(0)
        .ring_depth(entries.max(SHARD_RING_ENTRIES_MIN))
        .spin_before_park(YIELD * 4)
        .make()?;
    Ok(Worker::run(setup, |worker| executor.run(drive(worker))))
}

async fn drive(worker: &mut Worker<Stream>) {
    let mut timer = Timer::new(Duration::ZERO);
    poll_fn(|task| poll(worker, &mut timer, task)).await;
    NOTICES.take();
}

/// The executor looks at sockets only when no task can run, so a task that wakes itself starves
/// them. The shard yields by sleeping this long instead, which the executor spins through.
const YIELD: Duration = Duration::from_nanos(250);

fn poll(worker: &mut Worker<Stream>, timer: &mut Timer, task: &mut Context<'_>) -> Poll<()> {
    NOTICES.with_borrow_mut(|notices| {
        notices.task.get_or_insert_with(|| task.waker().clone());
        if (notices.rest_end.take_if(|end| *end <= Instant::now())).is_some() {
            (notices.resting.drain(..)).for_each(|client| worker.shard.writable(client));
        }
        for Notice { client, direction } in notices.ready.drain(..) {
            match direction {
                Direction::Read => drop(worker.shard.readable(client)),
                Direction::Write => worker.shard.writable(client),
            }
        }
    });
    worker.work(|stream, client| Ok(Stream::new(stream, client)));
    if worker.is_done() {
        return Poll::Ready(());
    }
    let rest_end = NOTICES.with_borrow(|notices| notices.rest_end);
    let rest = rest_end.map(|end| end.saturating_duration_since(Instant::now()));
    if let Some(pause) = worker.pause(task.waker()).into_iter().chain(rest).min() {
        // A timer that is already due registers no waker.
        let mut pause = pause.max(YIELD);
        timer.reset(pause);
        while Pin::new(&mut *timer).poll(task).is_ready() {
            pause *= 2;
            timer.reset(pause);
        }
    }
    Poll::Pending
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

/// Says that one socket is ready. glommio wakes it on the shard's own thread, between turns.
#[derive(Clone, Copy)]
struct Notice {
    client: ClientId,
    direction: Direction,
}

#[derive(Default)]
struct Notices {
    ready: Vec<Notice>,
    task: Option<Waker>,
    /// To be written again at `rest_end`.
    resting: Vec<ClientId>,
    rest_end: Option<Instant>,
}

thread_local! {
    static NOTICES: RefCell<Notices> = RefCell::default();
}

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        NOTICES.with_borrow_mut(|notices| {
            notices.ready.push(*self);
            if let Some(task) = &notices.task {
                task.wake_by_ref();
            }
        });
    }
}

struct Stream {
    stream: TcpStream,
    readable: Waker,
    writable: Waker,
    client: ClientId,
    refusals: u8,
}

impl Stream {
    fn new(stream: std::net::TcpStream, client: ClientId) -> Self {
        let waker = |direction| Arc::new(Notice { client, direction }).into();
        Self {
            // SAFETY: The descriptor is an open TCP socket, and its one owner has given it up.
            stream: unsafe { TcpStream::from_raw_fd(stream.into_raw_fd()) },
            readable: waker(Direction::Read),
            writable: waker(Direction::Write),
            client,
            refusals: 0,
        }
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: The stream keeps its descriptor open.
        unsafe { BorrowedFd::borrow_raw(self.stream.as_raw_fd()) }
    }
}

fn or_would_block<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let context = &mut Context::from_waker(&self.readable);
        or_would_block(Pin::new(&mut self.stream).poll_read(context, buffer))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let rests = self.refusals == REFUSALS_MAX;
        let waker = if rests { Waker::noop() } else { &self.writable };
        let poll = Pin::new(&mut self.stream).poll_write(&mut Context::from_waker(waker), bytes);
        self.refusals = match poll {
            Poll::Ready(_) => 0,
            Poll::Pending if !rests => self.refusals + 1,
            Poll::Pending => {
                NOTICES.with_borrow_mut(|notices| {
                    notices.resting.push(self.client);
                    notices.rest_end.get_or_insert(Instant::now() + REST);
                });
                0
            }
        };
        or_would_block(poll)
    }

    /// glommio has no such write, so it is asked only once the socket has refused, and then waits.
    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
        match SockRef::from(&self.descriptor()).send_vectored_with_flags(parts, flags) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.write(&parts[0]),
            result => result.inspect(|_| self.refusals = 0),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Socket for Stream {
    fn finish(&mut self) {
        // It is ready at once. If it fails the peer has gone, and the next read says so.
        let _ = Pin::new(&mut self.stream).poll_close(&mut Context::from_waker(Waker::noop()));
    }

    fn has_input(&self) -> bool {
        ioctl_fionread(self.descriptor()).is_ok_and(|bytes| bytes > 0)
    }
}
