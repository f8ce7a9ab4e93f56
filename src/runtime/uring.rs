//! The glommio driver: one pinned executor, whose one task runs the shard.
//!
//! glommio reads and writes a socket directly, and asks io_uring to say when one that refused is
//! ready. Each socket has wakers of its own, so the task learns which sockets those are without
//! polling them all.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_io::{AsyncRead, AsyncWrite};
use glommio::net::TcpStream;
use glommio::timer::Timer;
use glommio::{LocalExecutorBuilder, Placement};
use io_uring::{IoUring, Probe, opcode};

use super::worker::{Setup, Worker};
use crate::engine::{ClientId, Totals};
use crate::shard::Socket;

/// glommio panics where io_uring is denied, and exits where an operation is missing.
pub fn probe() -> io::Result<()> {
    let mut probe = Probe::new();
    IoUring::new(2)?.submitter().register_probe(&mut probe)?;
    // It is the latest of the operations that glommio needs.
    match probe.is_supported(opcode::Recv::CODE) {
        true => Ok(()),
        false => Err(io::Error::other("the kernel is too old")),
    }
}

pub fn run(setup: Setup) -> io::Result<Totals> {
    block_sigpipe();
    let executor = LocalExecutorBuilder::new(Placement::Fixed(setup.cpu))
        // Its registered buffers are for files, and would take 10 MiB of locked memory.
        .io_memory(0)
        .spin_before_park(YIELD * 4)
        .make()?;
    Ok(executor.run(async {
        let mut worker = Worker::new(setup);
        let mut timer = Timer::new(Duration::ZERO);
        poll_fn(|task| poll(&mut worker, &mut timer, task)).await;
        NOTICES.with_borrow_mut(|notices| notices.task = None);
        worker.shard.totals()
    }))
}

/// glommio sends without `MSG_NOSIGNAL`, and an embedding program may not ignore that signal.
fn block_sigpipe() {
    // SAFETY: The set is initialised by `sigemptyset`, and only this thread's mask changes.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// The executor looks at sockets only when no task can run, so a task that wakes itself starves
/// them. The shard yields by sleeping this long instead, which the executor spins through.
const YIELD: Duration = Duration::from_nanos(250);

fn poll(worker: &mut Worker<Stream>, timer: &mut Timer, task: &mut Context<'_>) -> Poll<()> {
    NOTICES.with_borrow_mut(|notices| {
        notices.task.get_or_insert_with(|| task.waker().clone());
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
    if let Some(pause) = worker.pause(task.waker()) {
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
}

impl Stream {
    fn new(stream: std::net::TcpStream, client: ClientId) -> Self {
        let waker = |direction| Arc::new(Notice { client, direction }).into();
        Self {
            // SAFETY: The descriptor is an open TCP socket, and its one owner has given it up.
            stream: unsafe { TcpStream::from_raw_fd(stream.into_raw_fd()) },
            readable: waker(Direction::Read),
            writable: waker(Direction::Write),
        }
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
        let context = &mut Context::from_waker(&self.writable);
        or_would_block(Pin::new(&mut self.stream).poll_write(context, bytes))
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
}
