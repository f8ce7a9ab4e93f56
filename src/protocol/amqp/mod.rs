//! AMQP 1.0.

pub mod server;
