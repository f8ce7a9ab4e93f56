//! The broker's own ring source, compiled against loom's atomics and cells.
#![allow(unsafe_code)]

#[path = "../../src/ring/channel.rs"]
pub mod channel;
#[path = "../../src/ring/doorbell.rs"]
pub mod doorbell;
#[path = "../../src/ring/spsc.rs"]
pub mod spsc;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::Arc;
    pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};
}
