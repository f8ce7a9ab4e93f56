//! The config file of a broker that runs, which SIGHUP has it read again.

use std::path::PathBuf;

use tracing::{error, warn};

use crate::cli::overrides::Overrides;
use crate::config::{self, Config, ConfigError, Defines};

pub struct ConfigFile {
    path: PathBuf,
    defines: Defines,
    overrides: Overrides,
    /// As the broker started on it.
    pub original: Config,
}

impl ConfigFile {
    pub fn load(
        path: PathBuf,
        defines: Defines,
        overrides: Overrides,
    ) -> Result<Self, ConfigError> {
        let mut file = Self {
            path,
            defines,
            overrides,
            original: Config::default(),
        };
        file.original = file.read()?;
        Ok(file)
    }

    fn read(&self) -> Result<Config, ConfigError> {
        let mut loaded = config::load(&self.path, &self.defines)?;
        self.overrides.overrule(&mut loaded);
        loaded.warnings().for_each(|note| warn!("{note}"));
        Ok(loaded.config)
    }

    /// `None` if the file is refused now. The log has why.
    pub fn reload(&self) -> Option<Config> {
        let next = self.read().inspect_err(|cause| {
            (cause.to_string().lines()).for_each(|line| error!("{line}"));
            error!("the config file is refused, so the policies stay as they were");
        });
        let next = next.ok()?;
        for key in self.original.fixed_changes(&next) {
            warn!("the change to `{key}` has no effect until the broker is restarted");
        }
        if self.original.changes_interval(&next) {
            warn!("the change to `key-interval` holds only for those who subscribe after it");
        }
        Some(next)
    }
}
