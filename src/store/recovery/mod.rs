//! Reads journals back. Starting, compacting, changing the shards, checking and repairing all
//! replay them into the same [`state::State`].

mod findings;
mod inspect;
mod manifest;
mod open;
mod replay;
mod runs;
mod snapshot;
mod sources;
mod state;
mod survey;

pub use inspect::{Inspection, check, repair};
pub use open::{Held, Placed, Recovered, open};
pub use snapshot::compact;
#[cfg(feature = "internals")]
pub use {inspect::Tally, open::Opened};
