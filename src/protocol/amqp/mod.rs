//! AMQP 1.0.

pub mod client;
pub mod join;
pub mod server;
pub mod window;
