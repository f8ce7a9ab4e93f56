//! A thread-per-core message broker for price feeds.
//!
//! A [`Broker`] runs in your process, on a pinned thread for each shard. Your threads reach it
//! through rings, and it can serve AMQP 1.0, OpenWire and STOMP clients from the same topics and
//! queues. A slow subscriber slows nobody else, and on a topic with a [key](TopicPolicy::key) it
//! still ends up with every newest price.
//!
//! ```
//! use freshmq::{Broker, Message, TopicPolicy};
//!
//! let broker = Broker::builder()
//!     .shards(1)
//!     .topic("PRICES", TopicPolicy::new().key("TICKER"))
//!     .start()?;
//! let mut subscriber = broker.subscriber("PRICES")?;
//! let mut publisher = broker.publisher("PRICES")?;
//!
//! publisher.publish(Message::text("101.25").with_property("TICKER", "ACME"))?;
//! assert_eq!(subscriber.recv()?.as_text(), Some("101.25"));
//! # Ok::<(), freshmq::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | start a broker, from code or a config file | [`Builder`], [`TopicPolicy`] |
//! | publish or receive on any thread, by polling, blocking or async | [`Publisher`], [`Subscriber`] |
//! | do either on a shard's own thread, and save a ring | [`Broker::publish_on_shard`], [`Broker::subscribe_on_shard`] |
//! | start from a snapshot, bound a subscriber's rate or staleness, see its skips | [`SubscribeOptions`] |
//! | work through a queue, or a durable or shared subscription | [`Consumer`], [`Unsettled`] |
//! | publish and accept as one step | [`Transaction`] |
//! | see what has become of every message | [`Counters`] |
//! | tell one failure from another | [`ErrorKind`] |
//!
//! The manual is `docs/embedding.md`, and `examples/` has whole programs.
//!
//! # Features
//!
//! Each is on by default. With `default-features = false` there is still every protocol, the store,
//! links and the epoll driver.
//!
//! | feature | adds |
//! |---|---|
//! | `uring` | an io_uring driver for sockets |
//! | `tls` | TLS on listeners and links |
//! | `admin` | the HTTP API and the metrics |
//! | `admin-tls` | HTTPS for those |
//! | `console` | the web console |
//! | `cli` | the `freshmq` command |
//!
//! # Stability
//!
//! What these pages show follows semantic versioning, as do those features. The texts of errors do
//! not, nor does anything hidden: the feature `internals` is only for freshmq's own tests and tools.

#![warn(missing_docs)]
// Much of the layers serves only the command. The build that has it finds what is really unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The layers are private, except to this repository's own tests, benches and tools. A macro could
// say this in fewer lines, but rustfmt does not look into modules that a macro declares.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod codec;
#[cfg(not(feature = "internals"))]
mod codec;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod message;
#[cfg(not(feature = "internals"))]
mod message;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod selector;
#[cfg(not(feature = "internals"))]
mod selector;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod config;
#[cfg(not(feature = "internals"))]
mod config;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod ring;
#[cfg(not(feature = "internals"))]
mod ring;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod store;
#[cfg(not(feature = "internals"))]
#[cfg_attr(test, mutants::skip)] // Or `cargo mutants` would try each change twice.
mod store;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod engine;
#[cfg(not(feature = "internals"))]
#[cfg_attr(test, mutants::skip)]
mod engine;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod protocol;
#[cfg(not(feature = "internals"))]
mod protocol;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod federation;
#[cfg(not(feature = "internals"))]
mod federation;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod shard;
#[cfg(not(feature = "internals"))]
mod shard;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod runtime;
#[cfg(not(feature = "internals"))]
mod runtime;

#[cfg(all(feature = "admin", feature = "internals"))]
#[doc(hidden)]
pub mod admin;
#[cfg(all(feature = "admin", not(feature = "internals")))]
mod admin;

#[cfg(all(feature = "cli", feature = "internals"))]
#[doc(hidden)]
pub mod cli;
#[cfg(all(feature = "cli", not(feature = "internals")))]
mod cli;

mod embed;

#[doc(no_inline)]
pub use bytes::Bytes;
// For `main.rs`, which is a crate of its own.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use embed::{
    Broker, Builder, ConsumeOptions, Consumer, Counters, Delivery, Error, ErrorKind, Eviction, Io,
    Message, PublishError, PublishOptions, Publisher, QueueCounters, ShardHandle, ShardPublisher,
    SubscribeOptions, Subscriber, SubscriptionCounters, TopicCounters, TopicPolicy, Transaction,
    Unsettled, Value,
};
pub use shard::Next;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Manual;
