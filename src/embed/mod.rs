//! The broker as a library.

mod broker;
mod builder;
mod delivery;
mod error;
mod handle;
mod message;
mod on_shard;
mod publisher;
mod subscriber;
mod value;

pub use broker::Broker;
pub use builder::{Builder, Policy};
pub use delivery::Delivery;
pub use error::{Error, PublishError};
pub use message::Message;
pub use on_shard::{ShardHandle, ShardPublisher};
pub use publisher::{PublishOptions, Publisher};
pub use subscriber::{SubscribeOptions, Subscriber};
pub use value::Value;
