//! The starting and stopping of a broker's threads.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::thread;

#[cfg(feature = "admin")]
use crate::admin::Server;
use crate::runtime::Runtime;

/// What has to be stopped.
pub struct Threads {
    pub runtime: Mutex<Option<Runtime>>,
    #[cfg(feature = "admin")]
    pub admin: Mutex<Option<Server>>,
    pub stopping: Once,
}

impl Threads {
    pub fn stop(&self) {
        // Held until the threads have ended, so that a second caller returns no earlier.
        let mut runtime = locked(&self.runtime);
        #[cfg(feature = "admin")]
        drop(locked(&self.admin).take());
        runtime.take().map(Runtime::stop);
    }

    /// For those threads themselves, which cannot wait for their own end.
    pub fn stop_soon(self: &Arc<Self>) {
        let own = self.clone();
        // If there is no thread to be had, dropping the broker stops them.
        (self.stopping).call_once(|| drop(thread::Builder::new().spawn(move || own.stop())));
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
