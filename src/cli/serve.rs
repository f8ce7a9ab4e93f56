//! `freshmq serve`: runs the broker until it is told to stop.

use std::path::PathBuf;
use std::time::Duration;
use std::{io, panic, process};

use clap::builder::RangedU64ValueParser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{info, warn};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

use crate::config::{self, Config, Io};
use crate::engine::Totals;
use crate::runtime::Runtime;

/// Log lines that may wait for standard error. More are dropped, so that it never stalls a shard.
const LOG_LINES_MAX: usize = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file or an activemq.xml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The directory for stored data; topics keep nothing on disk
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Replaces the file's listeners; may be repeated [default: 127.0.0.1:5672]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Vec<String>,
    /// Threads, each pinned to a CPU [default: one for each CPU]
    #[arg(long, value_name = "N", value_parser = shard_count())]
    shards: Option<usize>,
    /// The CPUs to pin them to, such as 2,3 [default: all that the process may use]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cpus: Option<Vec<usize>>,
    /// How shards wait for sockets [default: auto]
    #[arg(long)]
    io: Option<Io>,
    /// How long an idle shard keeps polling before it sleeps, such as 200us [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    spin: Option<Duration>,
}

fn shard_count() -> RangedU64ValueParser<usize> {
    (1..=Config::SHARDS_MAX as u64).into()
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let _log = start_log();
    let config = configure(arguments)?;
    if let Some(data) = &config.data {
        info!("{data:?} is left untouched: topics keep nothing on disk");
    }
    super::raise_descriptor_limit();
    // Before the port opens, so that a signal is never too early for a clean stop.
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    // A broker that has lost a shard would accept messages and deliver some of them.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));

    let spin = humantime::format_duration(config.spin);
    let runtime = Runtime::start(config.into())?;
    let (addresses, shards) = (&runtime.addresses, runtime.cpus.len());
    if addresses.iter().any(|address| !address.ip().is_loopback()) {
        warn!("there is no access control: whoever can reach the port can publish and subscribe");
    }
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    info!(
        shards,
        io = %runtime.driver,
        cpus = ?runtime.cpus,
        %spin,
        "freshmq {} ready on {}",
        env!("CARGO_PKG_VERSION"),
        addresses.join(" and "),
    );
    signals.forever().next();
    log_totals(runtime.stop());
    Ok(())
}

fn start_log() -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(LOG_LINES_MAX);
    let (writer, guard) = builder.thread_name("log").finish(io::stderr());
    let log = tracing_subscriber::fmt()
        .with_target(false)
        .with_ansi(false);
    log.with_writer(writer).init();
    guard
}

fn configure(arguments: Arguments) -> anyhow::Result<Config> {
    let mut config = Config::default();
    if let Some(path) = &arguments.config {
        let loaded = config::load(path)?;
        loaded.notes.iter().for_each(|note| warn!("{note}"));
        config = loaded.config;
    }
    if !arguments.listen.is_empty() {
        config.listen = arguments.listen;
    }
    if config.listen.is_empty() {
        config.listen.push(Config::SERVE_ADDRESS.to_owned());
    }
    config.cpus = arguments.cpus.or(config.cpus);
    config.data = arguments.data.or(config.data);
    config.shards = arguments.shards.or(config.shards);
    config.io = arguments.io.unwrap_or(config.io);
    config.spin = arguments.spin.unwrap_or(config.spin);
    Ok(config)
}

fn log_totals(totals: Totals) {
    let (topics, mut all) = (totals.topics, totals.subscriptions);
    all += totals.queues;
    info!(
        published = topics.published,
        refused = totals.refused,
        unrouted = topics.unrouted,
        settled = all.settled,
        evicted = all.evicted,
        expired = topics.expired + all.expired,
        queued = totals.queues.entered,
        pending = all.pending,
        dead_lettered = all.dead_lettered,
        discarded = all.discarded,
        held_bytes = totals.held_bytes,
        "stopped",
    );
}
