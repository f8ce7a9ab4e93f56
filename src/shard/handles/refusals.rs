//! The messages of one publisher that the engine has refused, until the program has been told.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::atomic::AtomicCell;

use crate::engine::Refusal;

/// Only written when something is refused, so that looking costs a publisher no cache miss.
#[derive(Default)]
pub struct Refusals {
    count: AtomicU64,
    last: AtomicCell<Option<Refusal>>,
}

impl Refusals {
    /// Returns whether it is the first ever.
    pub(super) fn add(&self, reason: Refusal) -> bool {
        let earlier = self.last.swap(Some(reason));
        self.count.fetch_add(1, Release);
        earlier.is_none()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// How many there have been since the last call, and the latest reason.
    #[cold]
    pub fn take(&self) -> Option<(u64, Refusal)> {
        let count = self.count.swap(0, Acquire);
        (self.last.load().filter(|_| count > 0)).map(|reason| (count, reason))
    }
}
