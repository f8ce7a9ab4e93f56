//! A socket, with TLS or without.

use std::io::{self, IoSlice, Read, Write};

use super::tls::Session;
use crate::shard::Socket;

pub struct Channel<S> {
    pub socket: S,
    session: Option<Box<Session>>,
}

impl<S> Channel<S> {
    pub fn new(socket: S, session: Option<Box<Session>>) -> Self {
        Self { socket, session }
    }

    /// Whether more may be there after a read that did not fill its buffer.
    #[inline]
    pub fn hides_input(&self) -> bool {
        (self.session.as_ref()).is_some_and(|session| !session.is_drained())
    }

    pub fn map<T>(self, change: impl FnOnce(S) -> T) -> Channel<T> {
        Channel::new(change(self.socket), self.session)
    }

    pub fn try_map<T>(self, change: impl FnOnce(S) -> io::Result<T>) -> io::Result<Channel<T>> {
        Ok(Channel::new(change(self.socket)?, self.session))
    }
}

/// With TLS, the buffer must have 40 KiB or more.
impl<S: Read + Write> Read for Channel<S> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.session {
            None => self.socket.read(buffer),
            Some(session) => session.read(&mut self.socket, buffer),
        }
    }
}

/// After `WouldBlock`, the next write must start with the same bytes.
impl<S: Write> Write for Channel<S> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.session {
            None => self.socket.write(bytes),
            Some(session) => session.write(&mut self.socket, bytes),
        }
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match self.session {
            None => self.socket.write_vectored(parts),
            Some(_) => self.write(&parts[0]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<S: Socket> Socket for Channel<S> {
    fn finish(&mut self) {
        if let Some(session) = &mut self.session {
            session.close(&mut self.socket);
        }
        self.socket.finish();
    }

    fn has_input(&self) -> bool {
        self.socket.has_input()
    }

    #[inline]
    fn take_overhead_bytes(&mut self) -> usize {
        (self.session.as_mut()).map_or(0, |session| session.take_overhead_bytes())
    }
}
