//! The one message type, and the names it is sent to.

mod address;

pub use address::{NAME_BYTES_MAX, NameError, Pattern, TopicName};
