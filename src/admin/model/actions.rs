//! What an operator asks to have done, and the job that does it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Connection, Kind};

/// The body of purge, move and retry. With none of `ids`, `selector` and `limit`, it is for every
/// message that waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
    /// The queue to move to. The other two take none.
    pub to: Option<String>,
    pub ids: Option<Vec<String>>,
    pub selector: Option<String>,
    pub limit: Option<u64>,
}

/// The body of create and delete.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(default)]
    pub kind: Kind,
    pub name: String,
    /// Deletes it even if it has messages or, if it is a queue, consumers.
    #[serde(default)]
    pub force: bool,
}

/// One connection, or all that have a client id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Close {
    pub connection: Option<String>,
    pub client: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closed {
    pub connections: Vec<Connection>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub action: Action,
    pub kind: Kind,
    pub name: String,
    pub to: Option<String>,
    pub user: Option<String>,
    pub state: JobState,
    /// The messages that waited when it began, and how many of them it has looked at.
    pub total: u64,
    pub examined: u64,
    /// Purged, moved or retried.
    pub done: u64,
    /// Chosen, and left where they are. `error` says why for the first.
    pub skipped: u64,
    pub error: Option<String>,
    pub elapsed_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Purge,
    Move,
    Retry,
    Create,
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Purge => "purge",
            Self::Move => "move",
            Self::Retry => "retry",
            Self::Create => "create",
            Self::Delete => "delete",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Done,
    Failed,
    Cancelled,
}
