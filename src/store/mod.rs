//! What outlives the process, and what does not fit in its memory.
//!
//! Each shard has a [`Log`], which only fills buffers, and a [`Keeper`] on another thread, which
//! writes them to the shard's journal and to pages. [`open`] recovers both from a [`Disk`].
//! `docs/store-format.md` describes the files.

mod batch;
mod disk;
mod entry;
mod error;
mod header;
mod item;
mod keeper;
mod lock;
mod log;
mod marks;
mod open;
mod record;

pub use batch::{Batch, Items, Mark, Reply, Report};
pub use disk::{Disk, RealDisk, Space};
pub use error::{Damage, StoreError};
pub use item::{Holder, Intent, Item, Key, Position};
pub use keeper::{Chore, ChoreDone, Keeper};
pub use lock::{Lock, lock};
pub use log::Log;
pub use open::{Held, Opened, Options, Placed, Recovered, open};
