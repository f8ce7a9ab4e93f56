//! The buffer that all of a shard's sockets are read into. Messages are slices of it, and a
//! connection keeps bytes of its own only while it has part of a frame.

use std::io::{self, Read};
use std::mem;

use bytes::{Bytes, BytesMut};

/// The most that is read from one socket at a time.
pub const READ_BYTES_MAX: usize = 256 << 10;

/// A partial frame up to this size is copied in front of the next read. A longer one grows where
/// it is, so that a large frame sent byte by byte is not copied again for every byte.
const PREFIX_BYTES_MAX: usize = 4 << 10;

const BUFFER_BYTES: usize = 2 * (READ_BYTES_MAX + PREFIX_BYTES_MAX);

/// Holds the part of the buffer that has not been handed out.
#[derive(Default)]
pub struct Input(BytesMut);

impl Input {
    /// Reads once. Returns `partial` with the new bytes after it, or `None` at the stream's end.
    pub fn read(
        &mut self,
        socket: &mut impl Read,
        partial: &mut BytesMut,
    ) -> io::Result<Option<Bytes>> {
        if self.0.len() < READ_BYTES_MAX + PREFIX_BYTES_MAX {
            // The same allocation serves again if no message still refers to it.
            self.0.clear();
            if !self.0.try_reclaim(BUFFER_BYTES) {
                self.0 = BytesMut::with_capacity(BUFFER_BYTES);
            }
            self.0.resize(BUFFER_BYTES, 0);
        }
        let is_short = partial.len() <= PREFIX_BYTES_MAX;
        let start = if is_short { partial.len() } else { 0 };
        let end = start + socket.read(&mut self.0[start..start + READ_BYTES_MAX])?;
        if end == start {
            return Ok(None);
        }
        let mut partial = mem::take(partial);
        Ok(Some(if is_short {
            self.0[..start].copy_from_slice(&partial);
            self.0.split_to(end).freeze()
        } else {
            partial.extend_from_slice(&self.0[..end]);
            partial.freeze()
        }))
    }
}
