//! `freshmq serve`: runs the broker until it is told to stop.

#[cfg(target_env = "gnu")]
mod allocator;
mod counters;
mod log;
mod panics;
mod reload;
mod supervisor;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
use tracing::{info, warn};

use self::counters::{log_subscriptions, log_totals};
use self::log::LogFlags;
use self::reload::ConfigFile;
use super::access::AccessFlags;
use super::defines::DefineFlags;
use super::overrides::Overrides;
use crate::Counters;
use crate::admin::{Server, ServerError};
use crate::config::Config;
use crate::runtime::{Certificates, Failure, Runtime, StartError, tallies};
use crate::store::StoreError;

/// How often a standby tries the data directory's lock.
const STANDBY_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file, an activemq.xml or a broker.xml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    defines: DefineFlags,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    overrides: Overrides,
    /// Waits for the broker that has the data directory to end, and takes over
    #[arg(long, conflicts_with = "no_data")]
    standby: bool,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    arguments.log.around(|| serve(&arguments))
}

fn serve(arguments: &Arguments) -> anyhow::Result<()> {
    let stands_by = arguments.standby;
    let load = |path| {
        ConfigFile::load(
            path,
            arguments.defines.defines(),
            arguments.overrides.clone(),
        )
    };
    let file = arguments.config.clone().map(load).transpose()?;
    let config = file.as_ref().map(|file| file.original.clone());
    let access = arguments.access.clone();
    let mut config = config.unwrap_or_default();
    arguments.overrides.apply(&mut config);
    if config.listen.is_empty() {
        config.listen.push(Config::SERVE_ADDRESS.to_owned());
    }
    config.data = config.data_to_serve();
    access.apply(&mut config)?;
    config.access.idle_users().for_each(|own| warn!("{own}"));
    let reload = |running: &Config| reload(file.as_ref(), &access, running);
    for warning in config.idle_listeners() {
        warn!("{warning}: --listen replaces the file's listeners");
    }
    if config.data.is_none() {
        anyhow::ensure!(
            !stands_by,
            "a standby waits for a data directory, and the file asks for none; pass --data"
        );
        warn!("there is no data directory, so durable messages are lost when the broker stops");
    }
    if stands_by {
        // Rather than when it is needed.
        Certificates::require(&config)?;
    }
    super::raise_descriptor_limit();
    // Before the port opens, so that a signal is never too early for a clean stop.
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGUSR1])?;

    let spin = humantime::format_duration(config.spin);
    let handle = signals.handle();
    let failure = Failure::new(move || handle.close());
    let is_open = !config.access.is_guarded();
    // The broker that a standby waits for may have its address.
    let mut admin = match Server::start_by_default(&config) {
        Err(error @ ServerError::Listen { .. }) if stands_by => {
            info!("{error}; a standby tries again when it takes over");
            None
        }
        result => result?,
    };
    let standby = stands_by.then_some(admin.as_ref());
    let Some(runtime) = start(config, &reload, &failure, standby, &mut signals)? else {
        return Ok(());
    };
    if stands_by && admin.is_none() {
        admin = Server::start_by_default(&runtime.config)?;
    }
    admin.iter().for_each(|admin| admin.attach(&runtime));
    #[cfg(target_env = "gnu")]
    allocator::give_back_what_is_free(runtime.config.limits.memory_bytes_max)?;
    let (addresses, shards) = (&runtime.addresses, runtime.cpus.len());
    if is_open
        && addresses
            .iter()
            .any(|address| !address.ip().to_canonical().is_loopback())
    {
        warn!("there are no users: whoever can reach the port can publish and subscribe");
    }
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    info!(
        shards,
        io = %runtime.driver,
        cpus = ?runtime.cpus,
        %spin,
        data = runtime.config.data.as_ref().map(tracing::field::debug),
        memory_bytes_max = runtime.config.limits.memory_bytes_max,
        "freshmq {} ready on {}",
        env!("CARGO_PKG_VERSION"),
        addresses.join(" and "),
    );
    supervisor::ready(supervisor::SERVING);
    while let Some(signal @ (SIGHUP | SIGUSR1)) = signals.forever().next() {
        if signal == SIGUSR1 {
            (tallies(&runtime.desks).map(Counters::new).into_iter()).for_each(log_subscriptions);
            continue;
        }
        supervisor::reloading(|| {
            runtime.certificates.reload();
            admin.iter().for_each(Server::renew_certificate);
            if let Some(next) = reload(&runtime.config) {
                let config = runtime.reload(next);
                admin.iter().for_each(|admin| admin.reload(config.clone()));
                info!("reloaded the policies");
            }
        });
    }
    supervisor::stopping();
    // First, so that its port is free once a standby has the data directory.
    drop(admin);
    log_totals(runtime.stop());
    match failure.get() {
        Some(reason) => anyhow::bail!("{reason}"),
        None => Ok(()),
    }
}

fn reload(file: Option<&ConfigFile>, access: &AccessFlags, running: &Config) -> Option<Config> {
    if file.is_none() && access.users_file.is_none() {
        warn!("there is nothing to reload, since the broker was started without --config");
        return None;
    }
    let next = file.map_or(Some(Config::default()), ConfigFile::reload)?;
    access.reapply(next, running)
}

/// `None` if it was told to stop while it stood by. A standby may have an admin API to say so.
fn start(
    mut config: Config,
    reload: &dyn Fn(&Config) -> Option<Config>,
    failure: &Arc<Failure>,
    standby: Option<Option<&Server>>,
    signals: &mut Signals,
) -> anyhow::Result<Option<Runtime>> {
    let mut has_waited = false;
    loop {
        for signal in signals.pending() {
            if signal == SIGUSR1 {
                info!("a standby has no subscriptions to count");
            } else if signal != SIGHUP {
                return Ok(None);
            } else {
                supervisor::reloading(|| {
                    if let Some(next) = reload(&config) {
                        config = config.with_policies_of(next);
                    }
                });
            }
        }
        match Runtime::start(config.clone(), failure) {
            Err(StartError::Store(StoreError::Locked { dir, holder })) if standby.is_some() => {
                if !std::mem::replace(&mut has_waited, true) {
                    info!("standing by, since {dir:?} is in use by {holder}");
                    supervisor::ready(supervisor::STANDING_BY);
                }
                standby.flatten().inspect(|admin| admin.stand_by());
                thread::sleep(STANDBY_INTERVAL);
            }
            Err(error @ StartError::Store(StoreError::Io { .. })) => {
                anyhow::bail!(
                    "{error}; choose another directory with --data, or none with --no-data"
                );
            }
            result => return Ok(Some(result?)),
        }
    }
}
