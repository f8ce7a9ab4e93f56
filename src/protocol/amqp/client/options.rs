//! What a caller chooses about a connection and its links.

use std::fmt;
use std::time::Duration;

use crate::protocol::amqp::window::WINDOW_FRAMES_MAX;

#[derive(Clone, Debug)]
pub struct Options {
    /// The name by which the peer knows us. JMS brokers refuse a second connection with it.
    pub container_id: String,
    pub hostname: Option<String>,
    /// With these the login is SASL PLAIN, without them ANONYMOUS.
    pub credentials: Option<Credentials>,
    /// How long the peer may stay silent, from the start of the connection on.
    pub idle_timeout: Option<Duration>,
    /// The largest frame to send or receive. The caller's read buffer must be able to hold one.
    pub frame_bytes_max: u32,
    /// The largest message to receive.
    pub message_bytes_max: usize,
    pub incoming_window_frames: u32,
    /// Where our frame, delivery and link counters start.
    pub first_id: u32,
    /// Says that we are a freshmq broker, and takes the senders of a peer that says so too.
    pub is_broker: bool,
    /// In all, before such a peer may attach no more.
    pub links_max: usize,
}

impl Options {
    pub fn new(container_id: impl Into<String>) -> Self {
        Self {
            container_id: container_id.into(),
            hostname: None,
            credentials: None,
            idle_timeout: Some(Duration::from_secs(60)),
            frame_bytes_max: 128 << 10,
            message_bytes_max: 256 << 20,
            incoming_window_frames: WINDOW_FRAMES_MAX,
            first_id: 0,
            is_broker: false,
            links_max: 0,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub user: String,
    pub password: String,
}

/// Leaves the password out.
impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}

/// How a link's messages are settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settle {
    /// The sender forgets a message as it sends it.
    Presettled,
    /// The receiver answers each message with an outcome.
    Acknowledged,
}
