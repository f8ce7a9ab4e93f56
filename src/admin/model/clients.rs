//! Consumers, connections and links.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consumer {
    pub id: String,
    /// `None` for one in the program that embeds the broker.
    pub connection: Option<String>,
    pub client: String,
    pub user: Option<String>,
    pub address: Option<String>,
    /// With `name`, the destination that it reads.
    pub kind: Kind,
    pub name: String,
    /// A subscription's topic or pattern.
    #[serde(default)]
    pub topics: Option<String>,
    pub selector: Option<String>,
    pub shard: u64,
    pub credit: u64,
    /// Deliveries since it began, and those of them that have no outcome yet.
    pub delivered: u64,
    pub unsettled: u64,
    /// Messages that wait for it. The consumers of a queue share that queue's.
    pub pending: u64,
    /// Messages that it will never get: they gave way to newer ones, or expired.
    pub skipped: u64,
    /// How long the oldest message has waited for it, here or unsettled, or if that is longer how long
    /// it has been behind and been sent nothing. Conflation keeps what waits young.
    pub price_age_ms: Option<u64>,
    pub slow: Option<Slow>,
    /// Only of one that was slow and has left. The rest is as it was then.
    pub gone_ms: Option<u64>,
}

impl Consumer {
    /// Or was, when it left. One that is behind only by a rate limit is not.
    pub fn is_slow(&self) -> bool {
        self.slow.is_some_and(|own| own.cause != Cause::RateLimit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slow {
    pub cause: Cause,
    pub for_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoCredit,
    SocketFull,
    NotAcknowledging,
    ReadingSlowly,
    RateLimit,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoCredit => "no credit",
            Self::SocketFull => "socket full",
            Self::NotAcknowledging => "not acknowledging",
            Self::ReadingSlowly => "reading slowly",
            Self::RateLimit => "rate limit",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    pub id: String,
    /// `None` until it has logged in.
    pub client: Option<String>,
    pub user: Option<String>,
    pub address: String,
    /// As a listener's `protocols` has it, or else `link` or `unknown`.
    pub protocol: String,
    pub is_tls: bool,
    pub shard: u64,
    pub age_ms: u64,
    pub consumers: u64,
    pub slow_consumers: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub is_socket_full: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub state: LinkState,
    /// Whether this broker makes the connection.
    pub is_dialled: bool,
    pub address: String,
    pub connection: Option<String>,
    /// Why it last failed, while it is not up.
    pub error: Option<String>,
    pub sent: u64,
    pub received: u64,
    /// Not sent, for being too near their expiry.
    pub skipped: u64,
    /// How long a message that is sent now takes to cross.
    pub delay_ms: Option<f64>,
    /// Messages within this of their expiry are skipped.
    pub expiry_threshold_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    #[default]
    Down,
    Connecting,
    Up,
}
