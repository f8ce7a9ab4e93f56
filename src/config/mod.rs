//! The broker's settings, as one typed value whatever file they came from.

mod policy;
mod settings;

pub use policy::{Eviction, PendingLimit, Policies, TopicPolicy};
pub use settings::{Config, Io, Limits};
