//! Every key of the TOML format, with its range. A test holds `docs/configuration.md` to this.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::value::{COUNT_MAX, Value};
use crate::config::entries::{DELAY_MULTIPLIERS, TIME_MAX};
use crate::config::{
    Config, ConfigError, Eviction, Forward, Handling, Io, Limits, QueuePolicy, SlowAction,
    SlowNotice, SlowPolicy, SlowTest, TopicPolicy, Undeliverable, VirtualTopic, WhenFull,
};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const DELAYS: RangeInclusive<Duration> = Duration::ZERO..=TIME_MAX;
/// Without zero, which some brokers read as "at once" and others as "never".
const LIFETIMES: RangeInclusive<Duration> = Duration::from_millis(1)..=TIME_MAX;

type Setter<T> = fn(&mut T, Value) -> Result<(), ConfigError>;

/// The keys of one kind of table.
pub struct Section<T: 'static> {
    /// Completes "move it …".
    pub place: &'static str,
    /// Keys that hold lists and tables, which the reader walks itself.
    pub structure: &'static [&'static str],
    pub settings: &'static [(&'static str, Setter<T>)],
    /// Where the keys of `HANDLING` go, if this kind of table has them too.
    pub handling: Option<fn(&mut T) -> &mut Handling>,
}

impl<T> Section<T> {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        let settings = self.settings.iter().map(|(key, _)| key);
        let shared = self.handling.map_or(&[][..], |_| HANDLING.settings);
        let shared = shared.iter().map(|(key, _)| key);
        self.structure.iter().chain(settings).chain(shared).copied()
    }

    /// Returns `None` if the value's key is not a setting here.
    pub fn set(&self, target: &mut T, value: Value) -> Option<Result<(), ConfigError>> {
        match self.settings.iter().find(|(key, _)| *key == value.key) {
            Some((_, set)) => Some(set(target, value)),
            None => HANDLING.set(self.handling?(target), value),
        }
    }

    pub fn place_of(&self, key: &str) -> Option<&'static str> {
        self.keys().any(|own| own == key).then_some(self.place)
    }
}

pub const BROKER: Section<Config> = Section {
    place: "above the first `[heading]`",
    structure: &[
        "listen",
        "limits",
        "queue",
        "topic",
        "forward",
        "virtual-topic",
    ],
    handling: None,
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
        ("name", |config, value| {
            config.name = value.text()?.into();
            Ok(())
        }),
        ("notification-topic", |config, value| {
            config.notification_topic = value.topic()?;
            Ok(())
        }),
    ],
};

pub const LIMITS: Section<Limits> = Section {
    place: "under `[limits]`",
    structure: &[],
    handling: None,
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
        ("queues-max", |limits, value| {
            limits.queues_max = value.count(1..=COUNT_MAX)?;
            Ok(())
        }),
        ("transaction-bytes-max", |limits, value| {
            limits.transaction_bytes_max = value.size(KIB..=1024 * GIB)?;
            Ok(())
        }),
        ("memory-bytes-max", |limits, value| {
            limits.memory_bytes_max = Some(value.size(MIB..=64 * 1024 * GIB)?);
            Ok(())
        }),
        ("disk-usage-max", |limits, value| {
            limits.disk_usage_max = value.count(1..=100)? as u8;
            Ok(())
        }),
        ("disk-bytes-max", |limits, value| {
            limits.disk_bytes_max = Some(value.size(128 * MIB..=1024 * 1024 * GIB)?);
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
    handling: Some(|policy| &mut policy.handling),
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
                ("none", Eviction::None),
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
        ("subscriber-unsettled-max", |policy, value| {
            policy.subscriber_unsettled_max = Some(value.count(1..=COUNT_MAX)?);
            Ok(())
        }),
        ("advise-discards", |policy, value| {
            policy.advises_discards = value.flag()?;
            Ok(())
        }),
    ],
};

pub const QUEUE: Section<QueuePolicy> = Section {
    place: "under a `[[queue]]`",
    structure: &["match"],
    handling: Some(|policy| &mut policy.handling),
    settings: &[
        ("exclusive", |policy, value| {
            policy.exclusive = value.flag()?;
            Ok(())
        }),
        ("last-value-key", |policy, value| {
            policy.last_value_key = Some(value.text()?.into());
            Ok(())
        }),
        ("ring-size", |policy, value| {
            policy.ring_size = Some(value.count(1..=COUNT_MAX)?);
            Ok(())
        }),
    ],
};

/// The keys that queues and topics share.
pub const HANDLING: Section<Handling> = Section {
    place: "under a `[[queue]]` or a `[[topic]]`",
    structure: &[],
    handling: None,
    settings: &[
        ("attempts-max", |handling, value| {
            let attempts = value.count_or_unlimited(1..=u16::MAX.into())?;
            handling.redelivery.attempts_max = attempts.map(|attempts| attempts as u16);
            Ok(())
        }),
        ("redelivery-initial-delay", |handling, value| {
            handling.redelivery.initial_delay = Some(value.duration(DELAYS)?);
            Ok(())
        }),
        ("redelivery-delay", |handling, value| {
            handling.redelivery.delay = value.duration(DELAYS)?;
            Ok(())
        }),
        ("redelivery-multiplier", |handling, value| {
            handling.redelivery.multiplier = value.number(DELAY_MULTIPLIERS)?;
            Ok(())
        }),
        ("redelivery-jitter", |handling, value| {
            handling.redelivery.jitter = value.number(0.0..=1.0)?;
            Ok(())
        }),
        ("redelivery-delay-max", |handling, value| {
            handling.redelivery.delay_max = value.duration(LIFETIMES)?;
            Ok(())
        }),
        ("undeliverable", |handling, value| {
            handling.undeliverable = value.choice(&[
                ("dead-letter", Undeliverable::DeadLetter),
                ("other-consumers", Undeliverable::OtherConsumers),
            ])?;
            Ok(())
        }),
        ("dead-letter", |handling, value| {
            handling.dead_letters.address = value.address_or_false()?;
            Ok(())
        }),
        ("dead-letter-non-persistent", |handling, value| {
            handling.dead_letters.takes_non_persistent = value.flag()?;
            Ok(())
        }),
        ("dead-letter-expired", |handling, value| {
            handling.dead_letters.takes_expired = value.flag()?;
            Ok(())
        }),
        ("dead-letter-ttl", |handling, value| {
            handling.dead_letters.ttl = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("expiry-address", |handling, value| {
            handling.expiry.address = value.address_or_false()?;
            Ok(())
        }),
        ("ttl-default", |handling, value| {
            handling.expiry.ttl_default = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("ttl-min", |handling, value| {
            handling.expiry.ttl_min = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("ttl-max", |handling, value| {
            handling.expiry.ttl_max = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("ttl-clock", |handling, value| {
            handling.expiry.on_broker_clock =
                value.choice(&[("producer", false), ("broker", true)])?;
            Ok(())
        }),
        ("auto-create", |handling, value| {
            handling.auto_create = value.flag()?;
            Ok(())
        }),
        ("idle-delete", |handling, value| {
            handling.idle_delete = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("priority-order", |handling, value| {
            handling.priority_order = value.flag()?;
            Ok(())
        }),
        ("consumer-rate-max", |handling, value| {
            handling.consumer_rate_max = Some(value.count(1..=COUNT_MAX)? as u32);
            Ok(())
        }),
        ("groups-max", |handling, value| {
            handling.groups_max = value.count(0..=COUNT_MAX)?;
            Ok(())
        }),
        ("max-size-bytes", |handling, value| {
            handling.size_bytes_max = value.size(KIB..=1024 * GIB)?;
            Ok(())
        }),
        ("max-size-messages", |handling, value| {
            let count = value.count_or_unlimited(1..=COUNT_MAX)?;
            handling.size_messages_max = count.unwrap_or(usize::MAX);
            Ok(())
        }),
        ("when-full", |handling, value| {
            handling.when_full = value.choice(&[
                ("page", WhenFull::Page),
                ("block", WhenFull::Block),
                ("fail", WhenFull::Fail),
                ("drop", WhenFull::Drop),
            ])?;
            Ok(())
        }),
        ("page-size-bytes", |handling, value| {
            handling.page_bytes = value.size(64 * KIB..=GIB)?;
            Ok(())
        }),
        ("block-timeout", |handling, value| {
            handling.block_timeout = Some(value.duration(LIFETIMES)?);
            Ok(())
        }),
        ("producer-window-size", |handling, value| {
            handling.producer_window_bytes = Some(value.size(KIB..=GIB)?);
            Ok(())
        }),
        ("idle-delete-messages-max", |handling, value| {
            let count = value.count_or_unlimited(0..=COUNT_MAX)?;
            handling.idle_delete_messages_max = count.unwrap_or(usize::MAX);
            Ok(())
        }),
        ("consumer-priority", |handling, value| {
            handling.consumer_priority = value.flag()?;
            Ok(())
        }),
        ("unsettled-max", |handling, value| {
            handling.unsettled_max = Some(value.count(1..=COUNT_MAX)?);
            Ok(())
        }),
        ("slow-consumer", |handling, value| {
            let silence = SlowTest::Silence {
                after: SlowPolicy::SILENCE,
                spares_idle: true,
            };
            let rate = SlowTest::Rate {
                messages: 1,
                per: SECOND,
            };
            let tests = [
                ("full-buffer", SlowTest::FullBuffer),
                ("silence", silence),
                ("rate", rate),
            ];
            handling.slow = Some(SlowPolicy::new(value.choice(&tests)?));
            Ok(())
        }),
        ("slow-check-period", |handling, value| {
            let parsed = value.duration(LIFETIMES)?;
            if let Some(slow) = &mut handling.slow {
                slow.check_period = parsed;
            }
            Ok(())
        }),
        ("slow-duration-max", |handling, value| {
            let parsed = value.duration_or_unlimited(DELAYS)?;
            if let Some(slow) = &mut handling.slow {
                slow.duration_max = parsed;
            }
            Ok(())
        }),
        ("slow-count-max", |handling, value| {
            let count = value.count_or_unlimited(1..=COUNT_MAX)?;
            if let Some(slow) = &mut handling.slow {
                slow.count_max = count.map(|count| count as u32);
            }
            Ok(())
        }),
        ("slow-action", |handling, value| {
            let parsed = value.choice(&[
                ("notify", SlowAction::Notify),
                ("close-consumer", SlowAction::CloseConsumer),
                ("close-connection", SlowAction::CloseConnection),
            ])?;
            if let Some(slow) = &mut handling.slow {
                slow.action = parsed;
            }
            Ok(())
        }),
        ("slow-notice", |handling, value| {
            let parsed = value.choice(&[
                ("advisory", SlowNotice::Advisory),
                ("notification", SlowNotice::Notification),
                ("none", SlowNotice::None),
            ])?;
            if let Some(slow) = &mut handling.slow {
                slow.notice = parsed;
            }
            Ok(())
        }),
        ("slow-spares-brokers", |handling, value| {
            let parsed = value.flag()?;
            if let Some(slow) = &mut handling.slow {
                slow.spares_brokers = parsed;
            }
            Ok(())
        }),
        ("slow-silence", |handling, value| {
            let time = value.duration(DELAYS)?;
            if let Some(SlowTest::Silence { after, .. }) = slow_test(handling) {
                *after = time;
            }
            Ok(())
        }),
        ("slow-spares-idle", |handling, value| {
            let flag = value.flag()?;
            if let Some(SlowTest::Silence { spares_idle, .. }) = slow_test(handling) {
                *spares_idle = flag;
            }
            Ok(())
        }),
        ("slow-rate-min", |handling, value| {
            let (messages, per) = value.rate()?;
            if let Some(test @ SlowTest::Rate { .. }) = slow_test(handling) {
                *test = SlowTest::Rate { messages, per };
            }
            Ok(())
        }),
        ("shard", |handling, value| {
            handling.shard = Some(value.count(0..=Config::SHARDS_MAX - 1)?);
            Ok(())
        }),
    ],
};

fn slow_test(handling: &mut Handling) -> Option<&mut SlowTest> {
    handling.slow.as_mut().map(|slow| &mut slow.test)
}

pub const FORWARD: Section<Forward> = Section {
    place: "under a `[[forward]]`",
    structure: &[],
    handling: None,
    settings: &[
        ("from", |forward, value| {
            (forward.kind, forward.from) = value.pattern()?;
            Ok(())
        }),
        ("to", |forward, value| {
            let targets = value.list().unwrap_or_else(|| vec![value]).into_iter();
            forward.to = targets.map(Value::target).collect::<Result<_, _>>()?;
            Ok(())
        }),
        ("selector", |forward, value| {
            forward.selector = Some(value.selector()?.into());
            Ok(())
        }),
        ("exclusive", |forward, value| {
            forward.is_exclusive = value.flag()?;
            Ok(())
        }),
    ],
};

pub const VIRTUAL_TOPIC: Section<VirtualTopic> = Section {
    place: "under a `[[virtual-topic]]`",
    structure: &[],
    handling: None,
    settings: &[
        ("match", |rule, value| {
            rule.topics = value.topics()?;
            Ok(())
        }),
        ("prefix", |rule, value| {
            rule.prefix = value.words()?;
            Ok(())
        }),
        ("suffix", |rule, value| {
            rule.suffix = Some(value.words()?);
            Ok(())
        }),
        ("selector-aware", |rule, value| {
            rule.is_selector_aware = value.flag()?;
            Ok(())
        }),
    ],
};
