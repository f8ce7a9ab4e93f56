//! The epoll driver, for where io_uring is forbidden.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rustix::io::ioctl_fionread;
use slotmap::{Key, KeyData};
use socket2::SockRef;

use super::worker::{Setup, Worker};
use crate::engine::{ClientId, Totals};
use crate::shard::Socket;

/// No client has this token.
const WAKE: Token = Token(usize::MAX);

pub fn run(setup: Setup) -> io::Result<Totals> {
    super::pin(setup.cpu)?;
    let poll = Poll::new()?;
    let waker = waker(&poll)?;
    Ok(Worker::run(setup, |worker| drive(worker, poll, &waker)))
}

fn drive(worker: &mut Worker<Stream>, mut poll: Poll, waker: &Waker) {
    let mut events = Events::with_capacity(1024);
    while !worker.is_done() {
        wait(&mut poll, &mut events, worker.pause(waker));
        for event in events.iter().filter(|event| event.token() != WAKE) {
            let id = ClientId::from(KeyData::from_ffi(event.token().0 as u64));
            let ended = event.is_read_closed() || event.is_error();
            if (event.is_readable() || ended)
                && let Some(stream) = worker.shard.readable(id)
            {
                stream.socket.input = match ended || event.is_priority() {
                    true => Input::Hidden,
                    false => Input::Some,
                };
            }
            if event.is_writable() || ended {
                worker.shard.writable(id);
            }
        }
        worker.work(|stream, id| {
            let mut stream = TcpStream::from_std(stream);
            let token = Token(id.data().as_ffi() as usize);
            let interest = Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY;
            poll.registry().register(&mut stream, token, interest)?;
            let input = Input::Some;
            Ok(Stream { stream, input })
        });
    }
}

/// Polls, taking a signal for an early return.
pub fn wait(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) {
    if let Err(error) = poll.poll(events, timeout) {
        let is_signal = error.kind() == ErrorKind::Interrupted;
        assert!(is_signal, "epoll has failed: {error}");
    }
}

/// A waker that ends a wait on `poll`.
pub fn waker(poll: &Poll) -> io::Result<Waker> {
    struct EventFd(mio::Waker);

    impl Wake for EventFd {
        fn wake(self: Arc<Self>) {
            self.0.wake().expect("an open eventfd can be written");
        }
    }

    Ok(Arc::new(EventFd(mio::Waker::new(poll.registry(), WAKE)?)).into())
}

struct Stream {
    stream: TcpStream,
    input: Input,
}

/// A short read has emptied the socket, which saves the call that would say so. Only the end of
/// the stream can hide behind one, or what follows an urgent byte, and no further event would
/// announce those.
#[derive(PartialEq, Eq)]
enum Input {
    None,
    Some,
    Hidden,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input == Input::None {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = self.stream.read(buffer)?;
        if count < buffer.len() && self.input == Input::Some {
            self.input = Input::None;
        }
        Ok(count)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        SockRef::from(&self.stream).send_vectored_with_flags(parts, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Socket for Stream {
    fn finish(&mut self) {
        // If this fails the peer has gone, and the next read says so.
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    fn has_input(&self) -> bool {
        ioctl_fionread(&self.stream).is_ok_and(|bytes| bytes > 0)
    }
}
