//! A socket in memory. Like a real driver, it reports readiness only on a change.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use freshmq::shard::Socket;

#[derive(Default)]
pub struct Wire {
    pub to_broker: VecDeque<u8>,
    pub to_peer: VecDeque<u8>,
    /// What `to_peer` holds before the socket refuses.
    pub capacity: usize,
    pub unplugged: bool,
    /// The broker has ended its half.
    pub finished: bool,
    pub writes: usize,
    /// Orders the last write among those to all sockets.
    pub written_at: usize,
    pub became_readable: bool,
    pub refused: bool,
}

pub struct Pipe(pub Rc<RefCell<Wire>>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut wire = self.0.borrow_mut();
        if wire.to_broker.is_empty() && !wire.unplugged {
            return Err(ErrorKind::WouldBlock.into());
        }
        wire.to_broker.read(buffer)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut wire = self.0.borrow_mut();
        assert!(!wire.finished, "a write after the end");
        if wire.unplugged {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let room = wire.capacity.saturating_sub(wire.to_peer.len());
        if room == 0 {
            wire.refused = true;
            return Err(ErrorKind::WouldBlock.into());
        }
        static WRITES: AtomicUsize = AtomicUsize::new(0);
        wire.writes += 1;
        wire.written_at = WRITES.fetch_add(1, Ordering::Relaxed);
        wire.to_peer.write(&bytes[..room.min(bytes.len())])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.write(&Vec::from_iter(parts.iter().map(|part| &**part)).concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Socket for Pipe {
    fn finish(&mut self) {
        self.0.borrow_mut().finished = true;
    }

    fn has_input(&self) -> bool {
        !self.0.borrow().to_broker.is_empty()
    }
}
