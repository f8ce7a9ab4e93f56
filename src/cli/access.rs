//! The flags that give any config its users, whatever its format.

use std::path::PathBuf;

use tracing::{error, warn};

use crate::config::{Config, ConfigError};

#[derive(Clone, clap::Args)]
pub struct AccessFlags {
    /// The file that `freshmq user add` keeps, in place of the config's `users-file`
    #[arg(long, value_name = "FILE")]
    pub users_file: Option<PathBuf>,
    /// Lets in clients that give no user, also from other machines
    #[arg(long)]
    allow_anonymous: bool,
}

impl AccessFlags {
    pub fn apply(&self, config: &mut Config) -> Result<(), ConfigError> {
        config.access.allows_anonymous |= self.allow_anonymous;
        (self.users_file.iter()).try_for_each(|path| config.access.use_users_file(path))
    }

    /// For a broker that listens as `running` says. `None` if it is refused, and the log has why.
    pub fn reapply(&self, mut next: Config, running: &Config) -> Option<Config> {
        next.listen = running.listen.clone();
        let applied = self.apply(&mut next).map_err(|cause| cause.to_string());
        if let Err(cause) = applied.and(next.check_exposure().map_err(|own| own.to_string())) {
            cause.lines().for_each(|line| error!("{line}"));
            error!("the users are refused, so they and the policies stay as they were");
            return None;
        }
        next.access.idle_users().for_each(|own| warn!("{own}"));
        Some(next)
    }
}
