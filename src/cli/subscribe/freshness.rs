//! The flags with which `freshmq sub` asks freshmq to keep it up to date.

use anyhow::{Result, ensure};

use crate::config::FeedOption;
use crate::engine::Freshness;
use crate::protocol::address::split_options;

#[derive(clap::Args)]
#[command(next_help_heading = "Freshness, on freshmq only")]
#[group(conflicts_with = "unsubscribe")]
pub struct FeedFlags {
    /// Conflate by these properties, such as TICKER,side, in place of the topic's key
    #[arg(long, value_name = "PROPERTIES", value_parser = checked(FeedOption::Key))]
    key: Option<String>,
    /// Start with what the topic has retained, or with =false decline it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    snapshot: Option<bool>,
    /// Be sent at most one update of each key in this time, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = checked(FeedOption::Interval))]
    interval: Option<String>,
    /// Be sent at most this many messages a second
    #[arg(long, value_name = "N", value_parser = checked(FeedOption::Rate))]
    rate: Option<String>,
    /// Be sent only about this much reading ahead, such as 250ms
    #[arg(long, value_name = "TIME", value_parser = checked(FeedOption::Staleness))]
    max_staleness: Option<String>,
    /// Show how many updates each message replaced
    #[arg(long)]
    skips: bool,
}

impl FeedFlags {
    fn asked(&self) -> impl Iterator<Item = (FeedOption, String)> {
        let all = [
            (FeedOption::Key, self.key.clone()),
            (FeedOption::Snapshot, self.snapshot.map(|on| on.to_string())),
            (FeedOption::Interval, self.interval.clone()),
            (FeedOption::Rate, self.rate.clone()),
            (FeedOption::Staleness, self.max_staleness.clone()),
            (FeedOption::Skips, self.skips.then(|| true.to_string())),
        ];
        (all.into_iter()).filter_map(|(option, value)| Some((option, value?)))
    }

    pub fn is_empty(&self) -> bool {
        self.asked().next().is_none()
    }

    /// They go after any options that it has, and so count for more.
    pub fn added_to(&self, address: &str) -> String {
        self.asked()
            .fold(address.to_owned(), |address, (option, value)| {
                let is_first = split_options(&address).1.is_empty();
                let separator = if is_first { '?' } else { '&' };
                format!("{address}{separator}{option}={value}")
            })
    }
}

fn checked(option: FeedOption) -> impl Fn(&str) -> Result<String> + Clone {
    move |text| {
        ensure!(
            !text.contains(['?', '&', ';']),
            "an option's value cannot have `?`, `&` or `;`"
        );
        Freshness::default().set(&option.to_string(), text)?;
        Ok(text.to_owned())
    }
}
