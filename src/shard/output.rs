//! The buffer that all of a shard's sockets are written from, and what they have refused of it.
//!
//! A large message is the same for every subscriber, but for its head. So what is refused is cut
//! into blocks from its end, and equal blocks are kept once.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::rc::{Rc, Weak};

use bytes::{Buf, Bytes};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::{ALLOWANCE_BYTES, Budget, Charge};
use crate::protocol::gather::Gather;

/// TLS may have sealed so much of a refused write, so the next write cannot be shorter.
const HEAD_BYTES_MIN: usize = 16 << 10;
const BLOCK_BYTES: usize = ALLOWANCE_BYTES - HEAD_BYTES_MIN;

/// What is kept of the room that a large message has taken.
const SCRATCH_BYTES_KEPT: usize = 2 << 20;

type Blocks = Rc<RefCell<HashMap<u64, Weak<Block>>>>;

pub struct Output {
    /// Every client's output is serialised here, so it is always in the cache.
    pub scratch: Gather,
    pub budget: Budget,
    blocks: Blocks,
}

impl Output {
    pub fn new(budget: Budget) -> Self {
        Self {
            scratch: Gather::default(),
            budget,
            blocks: Blocks::default(),
        }
    }

    /// Writes and empties `scratch`, and returns what the socket has refused.
    #[inline]
    pub fn send(&mut self, socket: &mut impl Write) -> io::Result<Option<Unsent>> {
        let own = &self.scratch.own;
        let refused = match self.scratch.is_whole() {
            true => {
                send(socket, own).map(|sent| (sent < own.len()).then(|| self.keep(&own[sent..])))
            }
            false => self.send_parts(socket),
        };
        self.scratch.clear();
        refused
    }

    fn send_parts(&self, socket: &mut impl Write) -> io::Result<Option<Unsent>> {
        let mut parts: SmallVec<[_; 16]> = self.scratch.parts().map(IoSlice::new).collect();
        let mut rest = &mut parts[..];
        while !rest.is_empty() {
            match socket.write_vectored(rest) {
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(match &*rest {
            [] => None,
            [only] => Some(self.keep(only)),
            several => {
                Some(self.keep(&Vec::from_iter(several.iter().map(|part| &**part)).concat()))
            }
        })
    }

    fn keep(&self, rest: &[u8]) -> Unsent {
        let blocks = rest.len().saturating_sub(HEAD_BYTES_MIN) / BLOCK_BYTES;
        let (head, tail) = rest.split_at(rest.len() - blocks * BLOCK_BYTES);
        Unsent {
            head: Bytes::copy_from_slice(head),
            blocks: (tail.chunks(BLOCK_BYTES).map(|bytes| self.share(bytes))).collect(),
            block_bytes_sent: 0,
        }
    }

    fn share(&self, bytes: &[u8]) -> Rc<Block> {
        let hash = xxh3_64(bytes);
        let known = self.blocks.borrow().get(&hash).and_then(Weak::upgrade);
        if let Some(block) = known.filter(|block| *block.bytes == *bytes) {
            return block;
        }
        let block = Rc::new(Block {
            bytes: bytes.into(),
            hash,
            blocks: self.blocks.clone(),
            _charge: self.budget.charge(bytes.len()),
        });
        self.blocks.borrow_mut().insert(hash, Rc::downgrade(&block));
        block
    }

    pub fn end_turn(&mut self) {
        if self.scratch.own.capacity() > SCRATCH_BYTES_KEPT {
            self.scratch.own = Vec::new();
        }
    }
}

struct Block {
    bytes: Box<[u8]>,
    hash: u64,
    blocks: Blocks,
    _charge: Charge,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.blocks.borrow_mut().remove(&self.hash);
    }
}

/// What one socket has refused. Its head is within the connection's allowance.
pub struct Unsent {
    head: Bytes,
    blocks: VecDeque<Rc<Block>>,
    /// Of the first.
    block_bytes_sent: usize,
}

impl Unsent {
    pub fn bytes(&self) -> usize {
        self.head.len() + self.blocks.len() * BLOCK_BYTES - self.block_bytes_sent
    }

    /// Each block is divided among those that hold it.
    pub fn shared_bytes(&self) -> usize {
        let share = |block| BLOCK_BYTES.div_ceil(Rc::strong_count(block));
        self.blocks.iter().map(share).sum()
    }

    /// Writes until the socket refuses, or nothing is left.
    pub fn send(&mut self, socket: &mut impl Write) -> io::Result<()> {
        self.head.advance(send(socket, &self.head)?);
        while self.head.is_empty()
            && let Some(block) = self.blocks.front()
        {
            self.block_bytes_sent += send(socket, &block.bytes[self.block_bytes_sent..])?;
            if self.block_bytes_sent < BLOCK_BYTES {
                break;
            }
            self.blocks.pop_front();
            self.block_bytes_sent = 0;
        }
        Ok(())
    }
}

/// Returns how much the socket took. Less than all means that it has said `WouldBlock`.
fn send(socket: &mut impl Write, bytes: &[u8]) -> io::Result<usize> {
    let mut sent = 0;
    while sent < bytes.len() {
        match socket.write(&bytes[sent..]) {
            Ok(count) => sent += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error),
        }
    }
    Ok(sent)
}
