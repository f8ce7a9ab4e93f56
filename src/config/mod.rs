//! The broker's settings, as one typed value whatever file they came from.

mod activemq;
mod entries;
mod handling;
mod load;
mod native;
mod policy;
mod routing;
mod settings;
mod slow;
mod source;
mod spelling;

pub use handling::{DeadLetters, Expiry, Handling, Redelivery, Template, Undeliverable, WhenFull};
#[cfg(any(test, feature = "internals"))]
pub use load::parse;
pub use load::{Loaded, load, parse_policies};
pub use policy::{Eviction, PendingLimit, Policies, QueuePolicy, TopicPolicy};
pub use routing::{Forward, ForwardTarget, VirtualTopic};
pub use settings::{Config, Io, Limits};
pub use slow::{SlowAction, SlowNotice, SlowPolicy, SlowTest};
pub use source::{ConfigError, Note};
