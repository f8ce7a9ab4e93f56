//! Lets another thread, or a signal, end a wait on a socket.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

/// The waiter's end. It is readable from a wake-up until it is cleared, so none is lost.
pub struct Wakeups {
    pub reader: UnixStream,
    writer: UnixStream,
}

pub struct Waker(UnixStream);

impl Wakeups {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { reader, writer })
    }

    pub fn waker(&self) -> io::Result<Waker> {
        self.writer.try_clone().map(Waker)
    }

    pub fn clear(&self) {
        while matches!((&self.reader).read(&mut [0; 512]), Ok(512)) {}
    }
}

impl Waker {
    pub fn wake(&self) {
        // It fails only if wake-ups are already waiting, or the waiter is gone.
        (&self.0).write_all(&[0]).ok();
    }

    pub fn wake_on(self, signal: i32) -> io::Result<()> {
        signal_hook::low_level::pipe::register(signal, self.0).map(drop)
    }
}
