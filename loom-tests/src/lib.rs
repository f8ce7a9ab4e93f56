//! The broker's own ring source, compiled against loom's atomics and cells.
#![allow(unsafe_code)]

#[path = "../../src/ring/channel.rs"]
pub mod channel;
#[path = "../../src/ring/doorbell.rs"]
pub mod doorbell;
#[path = "../../src/ring/ends.rs"]
pub mod ends;
#[path = "../../src/ring/spsc.rs"]
pub mod spsc;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::Arc;
    pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};

    pub mod thread {
        pub use loom::thread::{Thread, current, park, yield_now};

        /// A model's deadlines are either past or so far off that a wake-up must come first.
        pub fn park_timeout(_: std::time::Duration) {
            park();
        }
    }
}
