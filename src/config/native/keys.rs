//! Every key of the TOML format, with its range. A test holds `docs/configuration.md` to this.

use std::time::Duration;

use super::value::{COUNT_MAX, Value};
use crate::config::{Config, ConfigError, Eviction, Io, Limits, TopicPolicy};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

type Setter<T> = fn(&mut T, Value) -> Result<(), ConfigError>;

/// The keys of one kind of table.
pub struct Section<T: 'static> {
    /// Completes "move it …".
    pub place: &'static str,
    /// Keys that hold lists and tables, which the reader walks itself.
    pub structure: &'static [&'static str],
    pub settings: &'static [(&'static str, Setter<T>)],
}

impl<T> Section<T> {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        let settings = self.settings.iter().map(|(key, _)| key);
        self.structure.iter().chain(settings).copied()
    }

    pub fn place_of(&self, key: &str) -> Option<&'static str> {
        self.keys().any(|own| own == key).then_some(self.place)
    }
}

pub const BROKER: Section<Config> = Section {
    place: "above the first `[heading]`",
    structure: &["listen", "limits", "topic"],
    settings: &[
        ("shards", |config, value| {
            config.shards = Some(value.count(1..=Config::SHARDS_MAX)?);
            Ok(())
        }),
        ("cpus", |config, value| {
            let cpus = value.list().filter(|cpus| !cpus.is_empty());
            let cpus = cpus.ok_or_else(|| value.must_be("a list of CPUs, such as [2, 3]"))?;
            let cpus = cpus.into_iter().map(|cpu| cpu.count(0..=1023));
            config.cpus = Some(cpus.collect::<Result<_, _>>()?);
            Ok(())
        }),
        ("io", |config, value| {
            config.io = value.choice(&[
                ("auto", Io::Auto),
                ("uring", Io::Uring),
                ("epoll", Io::Epoll),
            ])?;
            Ok(())
        }),
        ("spin", |config, value| {
            config.spin = value.duration(Duration::ZERO..=SECOND)?;
            Ok(())
        }),
        ("data", |config, value| {
            config.data = Some(value.text()?.into());
            Ok(())
        }),
    ],
};

pub const LIMITS: Section<Limits> = Section {
    place: "under `[limits]`",
    structure: &[],
    settings: &[
        ("frame-bytes-max", |limits, value| {
            // AMQP 1.0, 2.7.1: every peer must accept frames of 512 bytes.
            limits.frame_bytes_max = value.size(512..=16 * MIB)? as u32;
            Ok(())
        }),
        ("message-bytes-max", |limits, value| {
            limits.message_bytes_max = value.size(512..=GIB)?;
            Ok(())
        }),
        ("topics-max", |limits, value| {
            limits.topics_max = value.count(1..=COUNT_MAX)?;
            Ok(())
        }),
        ("matches-max", |limits, value| {
            limits.matches_max = value.count(1..=COUNT_MAX)?;
            Ok(())
        }),
        ("links-max", |limits, value| {
            limits.links_max = value.count(1..=1_000_000)?;
            Ok(())
        }),
        ("unsettled-max", |limits, value| {
            limits.unsettled_max = value.count(1..=COUNT_MAX)?;
            Ok(())
        }),
        ("login-timeout", |limits, value| {
            limits.login_timeout = value.duration(SECOND / 10..=HOUR)?;
            Ok(())
        }),
        ("idle-timeout", |limits, value| {
            limits.idle_timeout = value.duration_or_zero(SECOND / 10..=DAY)?;
            Ok(())
        }),
    ],
};

pub const TOPIC: Section<TopicPolicy> = Section {
    place: "under a `[[topic]]`",
    structure: &["match"],
    settings: &[
        ("pending-limit", |policy, value| {
            policy.pending_limit = value.pending_limit()?;
            Ok(())
        }),
        ("pending-bytes-max", |policy, value| {
            policy.pending_bytes_max = value.size(KIB..=1024 * GIB)?;
            Ok(())
        }),
        ("eviction", |policy, value| {
            policy.eviction = value.choice(&[
                ("oldest", Eviction::Oldest),
                ("oldest-lowest-priority", Eviction::OldestLowestPriority),
            ])?;
            Ok(())
        }),
        ("key", |policy, value| {
            policy.eviction = Eviction::ByKey(value.text()?.into());
            Ok(())
        }),
        ("eviction-grace", |policy, value| {
            policy.eviction_grace = value.duration(Duration::ZERO..=HOUR)?;
            Ok(())
        }),
        ("socket-grace", |policy, value| {
            policy.socket_grace = value.duration(Duration::ZERO..=HOUR)?;
            Ok(())
        }),
        ("keys-max", |policy, value| {
            policy.keys_max = value.count(1..=COUNT_MAX)?;
            Ok(())
        }),
        ("key-bytes-max", |policy, value| {
            policy.key_bytes_max = value.size(KIB..=1024 * GIB)?;
            Ok(())
        }),
        ("shard", |policy, value| {
            policy.handling.shard = Some(value.count(0..=Config::SHARDS_MAX - 1)?);
            Ok(())
        }),
    ],
};
