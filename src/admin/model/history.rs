//! A destination's counters by the hour.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Kind;

/// The parameters of `/api/history`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub days: usize,
    /// The oldest first. One in which nothing happened and nothing waited is left out.
    pub hours: VecDeque<Hour>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hour {
    /// In ms since 1970.
    pub start_ms: u64,
    /// For a topic, published.
    pub entered: u64,
    pub settled: u64,
    pub evicted: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub discarded: u64,
    pub refused: u64,
    /// The most that a sample has seen.
    pub pending_max: u64,
}
