//! `freshmq pub`, `sub` and `bench` against `freshmq serve`, each a real process.

mod bench;
mod process;
mod queues;
mod subscriptions;
mod topics;
