//! Logging in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// `None` where no login is needed.
    pub user: Option<String>,
    /// Only in the answer to a login.
    pub token: Option<String>,
}
