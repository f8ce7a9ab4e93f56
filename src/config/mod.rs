//! The broker's settings, as one typed value whatever file they came from.

mod activemq;
mod entries;
mod load;
mod native;
mod policy;
mod settings;
mod source;
mod spelling;

#[cfg(any(test, feature = "internals"))]
pub use load::parse;
pub use load::{Loaded, load};
pub use policy::{Eviction, PendingLimit, Policies, TopicPolicy};
pub use settings::{Config, Io, Limits};
pub use source::{ConfigError, Note};
