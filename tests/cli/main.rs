//! The commands of `freshmq`, each a real process.

mod access;
mod api;
mod bench;
mod config;
mod freshness;
mod http;
mod log;
mod process;
mod queues;
mod subscriptions;
mod surface;
mod topics;
