//! The memory that messages take in the whole broker, known to every shard without a lock.
//!
//! A shard counts its own exactly, and adds to one shared sum whenever that has moved by a step.
//! The sum's cache line is written rarely, so reading it each turn costs next to nothing.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::Refusal;

const STEP_BYTES: usize = 64 << 10;

/// In a full broker, a backlog that would evict starts to at this size. A subscriber that keeps up
/// stays below it, and so loses nothing because of somebody else's queue.
pub const SQUEEZED_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct MemoryPool(Arc<CachePadded<AtomicUsize>>);

pub struct Memory {
    /// Shared with the messages that charge themselves for as long as they live.
    pub held: Rc<Cell<usize>>,
    pool: MemoryPool,
    reported: usize,
    others: usize,
    bytes_max: usize,
}

impl Memory {
    pub fn new(pool: MemoryPool, bytes_max: Option<usize>) -> Self {
        Self {
            held: Rc::default(),
            pool,
            reported: 0,
            others: 0,
            bytes_max: bytes_max.unwrap_or(usize::MAX),
        }
    }

    #[inline]
    pub fn charge(&self, bytes: usize) {
        self.held.update(|held| held + bytes);
    }

    #[inline]
    pub fn release(&self, bytes: usize) {
        self.held.update(|held| held - bytes);
    }

    pub fn look_at_others(&mut self) {
        self.others = self.pool.0.load(Relaxed) - self.reported;
    }

    pub fn tell_others(&mut self) {
        let held = self.held.get();
        if held.abs_diff(self.reported) >= STEP_BYTES {
            (self.pool.0).fetch_add(held.wrapping_sub(self.reported), Relaxed);
            self.reported = held;
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.held.get() + self.others >= self.bytes_max
    }

    pub fn refusal(&self) -> Refusal {
        Refusal::BrokerFull(self.bytes_max)
    }
}
