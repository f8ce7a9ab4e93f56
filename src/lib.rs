//! A thread-per-core message broker for price feeds.
//!
//! `docs/architecture.md` describes the layers. The crate exports only the `freshmq` command.

// The layers are private, except to this repository's own tests, benches and tools. A macro could
// say this in fewer lines, but rustfmt does not look into modules that a macro declares.
#[cfg(feature = "internals")]
pub mod codec;
#[cfg(not(feature = "internals"))]
mod codec;

#[cfg(feature = "internals")]
pub mod message;
#[cfg(not(feature = "internals"))]
mod message;

#[cfg(feature = "internals")]
pub mod config;
#[cfg(not(feature = "internals"))]
mod config;

#[cfg(feature = "internals")]
pub mod ring;
#[cfg(not(feature = "internals"))]
mod ring;

#[cfg(feature = "internals")]
pub mod engine;
#[cfg(not(feature = "internals"))]
mod engine;

#[cfg(feature = "internals")]
pub mod protocol;
#[cfg(not(feature = "internals"))]
mod protocol;

#[cfg(feature = "internals")]
pub mod shard;
#[cfg(not(feature = "internals"))]
mod shard;

#[cfg(feature = "internals")]
pub mod runtime;
#[cfg(not(feature = "internals"))]
mod runtime;

#[cfg(feature = "internals")]
pub mod cli;
#[cfg(not(feature = "internals"))]
mod cli;

mod embed;

pub use bytes::Bytes;
#[doc(hidden)]
pub use cli::main;
pub use config::Io;
pub use embed::*;
pub use shard::Next;
