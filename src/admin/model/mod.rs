//! What the admin API is asked and what it answers. `docs/admin-api.md` has the routes.
//!
//! Ids and cursors are strings, since they can be beyond what JavaScript counts exactly. Any text
//! here may have come from a client, and is not escaped.

mod actions;
mod broker;
mod clients;
mod destinations;
mod history;
mod messages;
mod session;

use serde::{Deserialize, Serialize};

pub use self::actions::*;
pub use self::broker::*;
pub use self::clients::*;
pub use self::destinations::*;
pub use self::history::*;
pub use self::messages::*;
pub use self::session::*;

/// The body of every answer that is not a success.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub error: String,
}

/// The parameters of every listing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    /// Text that one of a row's names must contain, in any case.
    pub search: Option<String>,
    pub kind: Option<Kind>,
    /// Exactly.
    pub name: Option<String>,
    /// Only consumers that are or were slow, or connections that have one.
    pub slow: bool,
    /// A key, with `-` before it for the greatest first.
    pub sort: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page<T> {
    /// Of the rows that match, before `offset` and `limit`.
    pub total: usize,
    pub items: Vec<T>,
}
