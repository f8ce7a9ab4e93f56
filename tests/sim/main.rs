//! The broker's rules, shown on real shards that run on one thread with a virtual clock.
//!
//! The random tests print their seeds. `FRESHMQ_SEEDS=17..18` replays one, and a wider range
//! searches further. `FRESHMQ_FULL_SIZE=1` runs as many as CI does.

mod access;
mod admin;
mod advisories;
mod artemis;
mod bad_input;
mod buffers;
mod bursts;
mod client_ids;
mod crashes;
mod credit;
mod damage;
mod dead_letters;
mod deferral;
mod durability;
mod embedded;
mod eviction;
mod expiry;
mod forwards;
mod freshness;
mod groups;
mod harness;
mod histories;
mod last_values;
mod lifecycle;
mod limits;
mod links;
mod lock_histories;
mod lock_window;
mod locks;
mod mesh;
mod odd_clients;
mod openwire;
mod overdraft;
mod paging;
mod promises;
mod protocol;
mod queues;
mod redelivery;
mod reload;
mod retroactive;
mod scheduling;
mod service_bus;
mod silence;
mod slow_consumers;
mod stomp;
mod subscriptions;
mod topics;
mod transactions;
mod virtual_topics;
