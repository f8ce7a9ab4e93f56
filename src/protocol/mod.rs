//! Connection state machines. They translate; the engine decides.

pub mod address;
pub mod amqp;
pub mod detection;
mod evictions;
pub mod gather;
pub mod openwire;
pub mod prefetch;
pub mod stomp;
pub mod websocket;

use std::io;

/// What a connection whose protocol has no credit may send while it is held back. Until then it is
/// still read, so the acknowledgements that would make room are not stuck behind its messages.
const EXCESS_BYTES_MAX: usize = 1 << 20;

/// For a client whose socket has ended or failed without a goodbye.
fn log_loss(error: Option<io::Error>) {
    let error = error.unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into());
    tracing::debug!("the connection was lost: {error}");
}
