//! The flags of `serve` that replace a file's settings. `check` takes them too.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;

use crate::config::{AdminAddress, Config, Io, Loaded, listen_address};

#[derive(Clone, clap::Args)]
pub struct Overrides {
    /// The directory for durable messages and pages [default: freshmq-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Keeps everything in memory, so that nothing outlives the broker
    #[arg(long, conflicts_with = "data")]
    no_data: bool,
    /// Replaces the file's listeners; may be repeated [default: 127.0.0.1:5672]
    #[arg(long, value_name = "HOST:PORT", value_parser = listen_address)]
    listen: Vec<String>,
    /// Where the HTTP API, the metrics and the console are served [default: 127.0.0.1:8672, if free]
    #[arg(long, value_name = "HOST:PORT", value_parser = listen_address, overrides_with_all = ["admin", "no_admin"])]
    admin: Option<String>,
    /// Serves none of those
    #[arg(long, overrides_with = "no_admin")]
    no_admin: bool,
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
    #[arg(long, value_name = "TIME", value_parser = spin)]
    spin: Option<Duration>,
}

fn shard_count() -> RangedU64ValueParser<usize> {
    (1..=Config::SHARDS_MAX as u64).into()
}

fn spin(text: &str) -> anyhow::Result<Duration> {
    let (time, max) = (humantime::parse_duration(text)?, Config::SPIN_MAX);
    anyhow::ensure!(time <= max, "it must be {max:?} or less");
    Ok(time)
}

impl Overrides {
    pub fn apply(&self, config: &mut Config) {
        if !self.listen.is_empty() {
            config.listen = self.listen.clone();
        }
        if self.chooses_data() {
            (config.data, config.is_volatile) = (self.data.clone(), self.no_data);
        }
        if self.no_admin {
            config.admin.address = AdminAddress::Off;
        } else if let Some(address) = &self.admin {
            config.admin.address = AdminAddress::At(address.clone());
        }
        config.cpus = self.cpus.clone().or(config.cpus.take());
        config.shards = self.shards.or(config.shards);
        config.io = self.io.unwrap_or(config.io);
        config.spin = self.spin.unwrap_or(config.spin);
    }

    /// Drops the advice that these flags have followed, and the blame of the lines they replace.
    pub fn overrule(&self, loaded: &mut Loaded) {
        if self.chooses_data() {
            (loaded.notes).retain(|note| !note.text.ends_with(Config::DATA_ADVICE));
        }
        if !self.listen.is_empty() {
            loaded.origins.broker.remove("listen");
        }
        if self.cpus.is_some() {
            loaded.origins.broker.remove("cpus");
        }
    }

    fn chooses_data(&self) -> bool {
        self.data.is_some() || self.no_data
    }
}
