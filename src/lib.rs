//! A thread-per-core message broker for price feeds.
//!
//! `docs/architecture.md` describes the layers. The crate exports only the `freshmq` command.

/// Declares modules that are private, except to this repository's own tests, benches and tools.
macro_rules! layers {
    ($($layer:ident),* $(,)?) => {$(
        #[cfg(feature = "internals")]
        #[doc(hidden)]
        pub mod $layer;
        #[cfg(not(feature = "internals"))]
        mod $layer;
    )*};
}

layers! {
    codec,
    message,
    config,
    ring,
    engine,
    protocol,
    shard,
    runtime,
    cli,
}

#[doc(hidden)]
pub use cli::main;
