//! One write to a socket: bytes serialised for it, and between them larger ones that are left
//! where they are.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

/// Fewer cost less to copy than to list for the kernel.
const SHARED_BYTES_MIN: usize = 8 << 10;

#[derive(Default)]
pub struct Gather {
    pub own: Vec<u8>,
    /// Each with the length of `own` when it was added.
    shared: Vec<(usize, Shared)>,
    shared_bytes: usize,
    is_flat: bool,
}

pub enum Shared {
    Payload(Bytes),
    Frames(Rc<Vec<u8>>, Range<usize>),
}

impl Shared {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Payload(bytes) => bytes,
            Self::Frames(bytes, range) => &bytes[range.clone()],
        }
    }
}

impl Gather {
    #[inline]
    #[allow(clippy::len_without_is_empty, reason = "nobody asks that")]
    pub fn len(&self) -> usize {
        self.own.len() + self.shared_bytes
    }

    /// Until `clear`, everything goes into `own`: for TLS and WebSocket, which go over it again.
    pub fn keep_flat(&mut self) {
        self.is_flat = true;
    }

    #[inline]
    pub fn would_share(&self, bytes: usize) -> bool {
        bytes >= SHARED_BYTES_MIN && !self.is_flat
    }

    pub fn share(&mut self, shared: Shared) {
        self.shared_bytes += shared.bytes().len();
        self.shared.push((self.own.len(), shared));
    }

    /// Adds the first `bytes` of a payload.
    #[inline(always)]
    pub fn add_payload(&mut self, payload: &Bytes, bytes: usize) {
        match self.would_share(bytes) {
            true => self.share(Shared::Payload(payload.slice(..bytes))),
            false => self.own.extend_from_slice(&payload[..bytes]),
        }
    }

    /// All of it in order, without empty parts.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let last = self.shared.last().map_or(0, |(end, _)| *end);
        (self.shared.iter())
            .flat_map(move |(end, shared)| {
                let own = &self.own[std::mem::replace(&mut start, *end)..*end];
                [own, shared.bytes()]
            })
            .chain([&self.own[last..]])
            .filter(|part| !part.is_empty())
    }

    /// Whether `own` is all of it.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.shared.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.own.clear();
        self.shared.clear();
        (self.shared_bytes, self.is_flat) = (0, false);
    }
}
