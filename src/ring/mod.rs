//! The only way that threads of the broker talk: bounded single-producer rings, and a doorbell
//! that wakes a parked thread. Nothing here knows a broker type.
//!
//! `loom-tests/` compiles all of this unchanged, against its own `sync`.
#![allow(unsafe_code)]

mod channel;
mod doorbell;
mod ends;
mod spsc;
mod sync;

pub use channel::{Receiver, Sender, channel};
pub use doorbell::{Doorbell, Ringer};
pub use ends::{Closed, Inbox, Outbox, block_on};

#[cfg(test)]
mod tests;
