//! The keys that hold for the whole broker.

use std::time::Duration;

use super::{GIB, HOUR, KIB, Key, LIFETIMES, MIB, SECOND, TIB, admin};
use crate::config::entries::{COUNT_MAX, TIME_MAX};
use crate::config::native::form::{
    Choice, Count, Cpus, Flag, Form, Optional, Role, Several, Size, Text, Time, TimeOrZero, Topic,
    quoted,
};
use crate::config::{Config, Io, Limits};

const DRIVERS: Choice<Io> = Choice(&[
    ("auto", Io::Auto),
    ("uring", Io::Uring),
    ("epoll", Io::Epoll),
]);

pub const BROKER: &[Key<Config>] = &[
    Key {
        wanted: || "`HOST:PORT`, or a list".to_owned(),
        default: "127.0.0.1:5672 for `serve`, none when embedded",
        ..Key::new(
            "listen",
            "Where clients of every [protocol](protocols.md) connect. Port 0 takes any free port.",
        )
    },
    key!(
        "shards",
        shards,
        Optional(Count(1..=Config::SHARDS_MAX)),
        "Threads that serve clients, each pinned to a CPU.",
        default = "one per CPU"
    ),
    key!(
        "cpus",
        cpus,
        Optional(Cpus),
        "The CPUs that the shards are pinned to, in order.",
        default = "all that the process may use"
    ),
    key!(
        "io",
        io,
        DRIVERS,
        "The I/O driver. `auto` is io_uring where the kernel allows it and `spin` is zero, else epoll."
    ),
    key!(
        "spin",
        spin,
        Time(Duration::ZERO..=Config::SPIN_MAX),
        "How long an idle shard keeps polling before it parks. Trades CPU for latency."
    ),
    Key {
        read: |config, value| {
            match (value.parsed.as_bool(), value.text()) {
                (Some(false), _) => config.is_volatile = true,
                // In quotes it would quietly name a directory.
                (_, Ok(path)) if path != "false" => config.data = Some(path.into()),
                _ => return Err(value.must_be("a path in quotes, or false without")),
            }
            Ok(())
        },
        get: |config| match &config.data {
            Some(path) => Some(quoted(&path.to_string_lossy())),
            None => config.is_volatile.then(|| false.to_string()),
        },
        wanted: || "a path, or false".to_owned(),
        default: "freshmq-data in the working directory for `serve`, none when embedded",
        ..Key::new(
            "data",
            "The [data directory](durability.md), relative to the config file. `false` keeps \
             everything in memory.",
        )
    },
    admin::ADDRESS,
    admin::HOSTS,
    admin::CERTIFICATE,
    admin::KEY,
    admin::METRICS_DESTINATIONS_MAX,
    key!(
        "name",
        name,
        Text::<String>::of("text"),
        "What advisories call this broker."
    ),
    key!(
        "notification-topic",
        notification_topic,
        Topic,
        "Where notifications of slow consumers are published."
    ),
    Key {
        read: |config, value| (value.text()).map(|own| config.access.users_file = Some(own.into())),
        get: |config| {
            Some(quoted(
                &config.access.users_file.as_ref()?.to_string_lossy(),
            ))
        },
        wanted: || "a path".to_owned(),
        ..Key::new(
            "users-file",
            "The [users](access.md#users) that `freshmq user` keeps, relative to the config file.",
        )
    },
    key!(
        "allow-anonymous",
        access.allows_anonymous,
        Flag,
        "Whether clients that [give no user](access.md#anonymous-clients) are let in, where there \
         are users or beyond loopback."
    ),
    key!(
        "anonymous-roles",
        access.anonymous_roles,
        Several(Role),
        "The roles that such clients have."
    ),
    Key {
        wanted: || "a name, or a list".to_owned(),
        ..Key::new(
            "declare",
            "Queues, and after `topic://` topics, that are [declared](#declared-destinations) \
             without an entry.",
        )
    },
];

pub const LIMITS: &[Key<Limits>] = &[
    // AMQP 1.0, 2.7.1: every peer must accept frames of 512 bytes.
    key!(
        "frame-bytes-max",
        frame_bytes_max,
        Size(512..=16 * MIB as u32),
        "The largest AMQP frame accepted. A larger message spans frames."
    ),
    key!(
        "message-bytes-max",
        message_bytes_max,
        Size(512..=GIB),
        "The largest encoded message accepted."
    ),
    key!(
        "topics-max",
        topics_max,
        Count(1..=COUNT_MAX),
        "Topics whose home is any one shard."
    ),
    key!(
        "queues-max",
        queues_max,
        Count(1..=COUNT_MAX),
        "Queues, and durable and shared subscriptions, whose home is any one shard."
    ),
    key!(
        "transaction-bytes-max",
        transaction_bytes_max,
        Size(KIB..=TIB),
        "The messages that one transaction may send."
    ),
    key!(
        "memory-bytes-max",
        memory_bytes_max,
        Optional(Size(MIB..=64 * TIB)),
        "Memory for all messages together. See [Limits](limits.md).",
        default = "half of the machine's or the cgroup's memory"
    ),
    key!(
        "buffer-bytes-max",
        buffer_bytes_max,
        Optional(Size(MIB..=64 * TIB)),
        "One shard's [buffers](limits.md#buffers) for messages that are arriving, and again for what clients have left unread.",
        default = "an eighth of that memory, divided among the shards, and at least 4 × `message-bytes-max`"
    ),
    key!(
        "disk-usage-max",
        disk_usage_max,
        Count(1..=100_u8),
        "How full the data directory's file system may be, in percent, before producers are held \
         back."
    ),
    key!(
        "disk-bytes-max",
        disk_bytes_max,
        Optional(Size(128 * MIB..=1024 * TIB)),
        "The same for the size of the data directory."
    ),
    key!(
        "matches-max",
        matches_max,
        Count(1..=COUNT_MAX),
        "Pairs of a wildcard subscription and a topic that it matches, for the topics of any one \
         shard."
    ),
    key!(
        "connections-max",
        connections_max,
        Optional(Count(1..=COUNT_MAX)),
        "[Connections](limits.md#connections) of clients and incoming links, in all."
    ),
    key!(
        "connections-per-user-max",
        connections_per_user_max,
        Optional(Count(1..=COUNT_MAX)),
        "Those of any one user. Anonymous clients count as one user."
    ),
    key!(
        "connections-per-address-max",
        connections_per_address_max,
        Optional(Count(1..=COUNT_MAX)),
        "Those from any one IP address."
    ),
    key!(
        "handles-max",
        handles_max,
        Count(1..=1_000_000_usize),
        "Producers and consumers on one connection."
    ),
    key!(
        "unsettled-max",
        unsettled_max,
        Count(1..=COUNT_MAX),
        "Deliveries that one subscriber may leave unsettled before it is sent no more."
    ),
    key!(
        "login-timeout",
        login_timeout,
        Time(SECOND / 10..=HOUR),
        "From connecting to a finished login."
    ),
    key!(
        "idle-timeout",
        idle_timeout,
        TimeOrZero(Time(SECOND / 10..=24 * HOUR)),
        "Silence after which a connection is closed. STOMP has its [heart-beats](stomp.md#connect) instead."
    ),
    key!(
        "link-absence-max",
        link_absence_max,
        Time(SECOND..=TIME_MAX),
        "How long a [link](links.md) may be down before what waits only for it is given up."
    ),
    key!(
        "lock-duration-max",
        lock_duration_max,
        Time(LIFETIMES),
        "The longest `lock-duration` that an entry may have."
    ),
];
