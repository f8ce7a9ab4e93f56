//! The memory that messages take in the whole broker, known to every shard without a lock.
//!
//! A shard counts its own exactly, and adds to one shared sum whenever that has moved by a step.
//! The sum's cache line is written rarely, so reading it each turn costs next to nothing.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Refusal;

const STEP_BYTES: usize = 64 << 10;
/// How often whatever waits for room looks again. It can come from another shard, which wakes nobody.
pub const REVIEW_INTERVAL: Duration = Duration::from_millis(10);

/// In a full broker, a backlog that would evict starts to at this size. A subscriber that keeps up
/// stays below it, and so loses nothing because of somebody else's queue.
pub const SQUEEZED_BYTES_MAX: usize = 1 << 20;

/// What a full broker still allows to each backlog, queue and subscriber can add up to anything.
/// So it halves with each notch by which the limit is overshot.
const NOTCHES_PER_LIMIT: usize = 32;
const NOTCH_BYTES_MIN: usize = 8 << 20;
const SQUEEZES_MAX: u32 = 6;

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

    fn notches(&self) -> u32 {
        let over = (self.held.get() + self.others).saturating_sub(self.bytes_max);
        let notch_bytes = NOTCH_BYTES_MIN.max(self.bytes_max / NOTCHES_PER_LIMIT);
        (over / notch_bytes).min(usize::BITS as usize - 1) as u32
    }

    /// For one backlog. Without a bound unless the broker is full.
    #[inline]
    pub fn backlog_bytes_max(&self) -> usize {
        match self.is_full() {
            true => SQUEEZED_BYTES_MAX >> self.notches().min(SQUEEZES_MAX),
            false => usize::MAX,
        }
    }

    /// Whether backlogs can be squeezed no further.
    pub fn is_exhausted(&self) -> bool {
        self.notches() >= SQUEEZES_MAX
    }

    /// For what cannot be evicted: one consumer's unsettled messages, or one table of keys. It
    /// starts high, so that the largest meet it first.
    #[inline]
    pub fn hoard_bytes_max(&self) -> usize {
        match self.is_full().then(|| self.notches()) {
            None | Some(0) => usize::MAX,
            Some(notches) => SQUEEZED_BYTES_MAX.max(self.bytes_max >> notches),
        }
    }

    #[inline]
    pub fn is_hoard(&self, bytes: usize) -> bool {
        bytes > self.hoard_bytes_max()
    }

    pub fn refusal(&self) -> Refusal {
        Refusal::BrokerFull(self.bytes_max)
    }
}
