//! Wakes a thread or task that has parked, and costs no system call while it has not.
//!
//! The owner says that it is parked and then looks for work; a ringer publishes work and then
//! looks whether the owner is parked. A `SeqCst` fence between the two steps, on both sides, means
//! that at least one sees the other, so no wake-up is lost.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::sync::{Arc, AtomicBool, AtomicU8, UnsafeCell, fence};

/// The owner may touch the waker.
const AWAKE: u8 = 0;
/// The waker is there for the first ringer to claim.
const PARKED: u8 = 1;
/// One ringer is taking the waker out.
const RINGING: u8 = 2;

struct Shared {
    state: CachePadded<AtomicU8>,
    knocked: AtomicBool,
    waker: UnsafeCell<Option<Waker>>,
}

// SAFETY: `state` gives `waker` to one thread at a time.
unsafe impl Sync for Shared {}

/// The side that parks.
pub struct Doorbell(Arc<Shared>);

/// The side that wakes. Any number of threads may hold one.
#[derive(Clone)]
pub struct Ringer(Arc<Shared>);

impl Default for Doorbell {
    fn default() -> Self {
        Self(Arc::new(Shared {
            state: CachePadded::new(AtomicU8::new(AWAKE)),
            knocked: AtomicBool::new(false),
            waker: UnsafeCell::new(None),
        }))
    }
}

impl Doorbell {
    pub fn ringer(&self) -> Ringer {
        Ringer(self.0.clone())
    }

    /// Returns whether the caller may sleep until `waker` is woken. If not, it should look for
    /// work and try again. `has_work` must check everything that ringers publish.
    pub fn park(&mut self, waker: &Waker, has_work: impl FnOnce() -> bool) -> bool {
        if !self.unpark() {
            return false;
        }
        self.0.waker.with_mut(|slot| {
            // SAFETY: The state is AWAKE, which only this side can change, and `unpark` acquired
            // the Release store of the last ringer to touch the waker.
            let slot = unsafe { &mut *slot };
            if !slot.as_ref().is_some_and(|known| known.will_wake(waker)) {
                *slot = Some(waker.clone());
            }
        });
        self.0.state.store(PARKED, Release);
        fence(SeqCst);
        if has_work() {
            self.unpark();
            return false;
        }
        true
    }

    /// Whether anyone has knocked since `take_knock`.
    pub fn is_knocked(&self) -> bool {
        self.0.knocked.load(Relaxed)
    }

    pub fn take_knock(&mut self) -> bool {
        self.is_knocked() && self.0.knocked.swap(false, SeqCst)
    }

    /// Spares ringers the wake-up once the caller is running again, for whatever reason. Returns
    /// false during the few instructions for which a ringer holds the waker.
    pub fn unpark(&mut self) -> bool {
        let state = &self.0.state;
        state.load(Acquire) == AWAKE
            || state.compare_exchange(PARKED, AWAKE, Acquire, Acquire) != Err(RINGING)
    }
}

impl Ringer {
    /// Rings, and leaves a mark: something rare has happened, which the owner does not look for
    /// every time it wakes.
    pub fn knock(&self) {
        self.0.knocked.swap(true, SeqCst);
        self.ring();
    }

    /// Wakes the owner if it is parked. Call it after publishing work.
    pub fn ring(&self) {
        fence(SeqCst);
        let state = &self.0.state;
        // The load keeps the cache line shared while the owner is busy.
        if state.load(Relaxed) != PARKED
            || state
                .compare_exchange(PARKED, RINGING, Acquire, Relaxed)
                .is_err()
        {
            return;
        }
        // SAFETY: Only this thread moved the state to RINGING, and the owner stays away from the
        // waker until it is AWAKE.
        let waker = self.0.waker.with_mut(|slot| unsafe { (*slot).take() });
        state.store(AWAKE, Release);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
