//! The broker's rules, shown on real shards that run on one thread with a virtual clock.

mod bad_input;
mod embedded;
mod eviction;
mod expiry;
mod harness;
mod promises;
mod protocol;
mod topics;
