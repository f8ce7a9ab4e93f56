//! A feed's options, kept as a remote client would write them so that the same rules check them.

use std::time::Duration;

use super::Error;
use crate::config::FeedOption;
use crate::engine::Freshness;
use crate::protocol::address::{options, split_options};

#[derive(Clone, Debug, Default)]
pub struct FeedOptions(Vec<(String, String)>);

impl FeedOptions {
    /// Takes off those that follow the name.
    pub fn split(address: &str) -> (&str, Self) {
        let (name, written) = split_options(address);
        let written = options(written).map(|(option, value)| (option.into(), value.into()));
        (name, Self(written.collect()))
    }

    pub fn set(&mut self, option: FeedOption, value: impl ToString) {
        let name = option.to_string();
        self.0.retain(|(own, _)| *own != name);
        self.0.push((name, value.to_string()));
    }

    pub fn set_time(&mut self, option: FeedOption, time: Duration) {
        self.set(option, humantime::format_duration(time));
    }

    pub fn freshness(&self) -> Result<Freshness, Error> {
        let mut freshness = Freshness::default();
        for (name, value) in &self.0 {
            freshness.set(name, value).map_err(Error::invalid)?;
        }
        Ok(freshness)
    }
}
