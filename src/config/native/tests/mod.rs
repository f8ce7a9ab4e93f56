mod destinations;
mod links;
mod manual;
mod migration;
pub mod round_trip;
mod routing;
mod slow;
mod tls;

use std::path::Path;
use std::time::Duration;

use crate::config::{
    Config, Defines, Eviction, Io, Limits, Loaded, PendingLimit, TopicPolicy, Verdict, parse,
    read_text,
};
use crate::message::Name;

/// Without the notes that say only that a key is applied.
fn loaded(text: &str) -> Loaded {
    let mut loaded = parse(Path::new("etc/broker.toml"), text).unwrap();
    super::assert_round_trip(&loaded);
    loaded.notes.retain(|note| note.verdict.is_warning());
    loaded
}

fn policy(config: &Config, topic: &str) -> TopicPolicy {
    TopicPolicy::clone(config.topics.lookup(&Name::new(topic).unwrap()))
}

#[track_caller]
fn assert_refused(text: &str, line: usize, remedy: &str) {
    let error = parse(Path::new("broker.toml"), text)
        .unwrap_err()
        .to_string();
    let start = format!("broker.toml:{line}: ");
    let is_it = |note: &str| note.starts_with(&start) && note.contains(remedy);
    assert!(error.lines().any(is_it), "{error}");
}

#[test]
fn every_key_reaches_its_field() {
    let Loaded { config, notes, .. } = loaded(
        r#"
        listen = ["0.0.0.0:1", "[::1]:2"]
        shards = 3
        io = "epoll"
        spin = "50us"
        data = "state"
        name = "east"
        notification-topic = "topic://notices"

        [limits]
        frame-bytes-max = 4096
        message-bytes-max = "2MB"
        topics-max = 5
        queues-max = 4
        transaction-bytes-max = "3KiB"
        matches-max = 77
        memory-bytes-max = "8MiB"
        buffer-bytes-max = "9MiB"
        disk-usage-max = 90
        disk-bytes-max = "1GiB"
        connections-max = 30
        connections-per-user-max = 20
        connections-per-address-max = 10
        handles-max = 6
        unsettled-max = 7_000
        login-timeout = "1m 30s"
        idle-timeout = 0
        link-absence-max = "2h"
        lock-duration-max = "9m"

        [[topic]]
        match = "PRD.>"
        key = "TICKER"
        pending-limit = "2.5x prefetch"
        pending-bytes-max = "8MiB"
        eviction-grace = "250ms"
        socket-grace = "3s"
        keys-max = 9
        key-bytes-max = "10 KiB"
        shard = 2
        subscriber-unsettled-max = 11
        advise-discards = true
        "#,
    );
    assert_eq!(notes, []);
    assert_eq!(config.listen, ["0.0.0.0:1", "[::1]:2"]);
    assert_eq!((config.shards, config.io), (Some(3), Io::Epoll));
    assert_eq!(config.spin, Duration::from_micros(50));
    assert_eq!(config.data.as_deref(), Some(Path::new("etc/state")));
    assert_eq!(config.name, "east");
    assert_eq!(config.notification_topic.as_str(), "notices");
    let limits = Limits {
        lock_duration_max: Duration::from_mins(9),
        link_absence_max: Duration::from_hours(2),
        frame_bytes_max: 4096,
        message_bytes_max: 2_000_000,
        topics_max: 5,
        matches_max: 77,
        connections_max: Some(30),
        connections_per_user_max: Some(20),
        connections_per_address_max: Some(10),
        handles_max: 6,
        unsettled_max: 7000,
        login_timeout: Duration::from_secs(90),
        idle_timeout: Duration::ZERO,
        queues_max: 4,
        memory_bytes_max: Some(8 << 20),
        buffer_bytes_max: Some(9 << 20),
        disk_usage_max: 90,
        disk_bytes_max: Some(1 << 30),
        transaction_bytes_max: 3 << 10,
    };
    assert_eq!(config.limits, limits);
    let expected = TopicPolicy {
        pending_limit: PendingLimit::PrefetchMultiple(2.5),
        pending_bytes_max: 8 << 20,
        eviction: Eviction::ByKey("TICKER".into()),
        eviction_grace: Duration::from_millis(250),
        socket_grace: Duration::from_secs(3),
        keys_max: 9,
        key_bytes_max: 10 << 10,
        handling: crate::config::Handling {
            shard: Some(2),
            ..Default::default()
        },
        subscriber_unsettled_max: Some(11),
        advises_discards: true,
        feed: Default::default(),
    };
    assert_eq!(policy(&config, "PRD.X"), expected);
    assert_eq!(policy(&config, "UAT.X"), TopicPolicy::default());
}

#[test]
fn a_keyed_entry_has_a_lower_default_limit() {
    let config = loaded("[[topic]]\nmatch = ['A', 'B']\nkey = 'K'").config;
    assert_eq!(
        policy(&config, "B").pending_limit,
        PendingLimit::Constant(1000)
    );
}

#[test]
fn an_unknown_key_gets_the_nearest_name_or_its_proper_place() {
    assert_refused(
        "\n\n[[topic]]\nmatch = 'A'\npending_limit = 5",
        5,
        "`pending-limit`?",
    );
    assert_refused("shards = 1\n[[topics]]\nmatch = 'A'", 2, "`topic`?");
    assert_refused("[limits]\nshards = 2", 2, "above the first");
    assert_refused(
        "[limits]\ncolour = 2",
        2,
        "frame-bytes-max, message-bytes-max",
    );
}

#[test]
fn a_bad_value_is_told_what_it_must_be() {
    assert_refused("shards = 0", 1, "from 1 to 256");
    assert_refused("shards = 99999999999999999999999", 1, "from 1 to 256");
    assert_refused("spin = 50", 1, "with its unit");
    assert_refused("spin = '500years'", 1, "to \"1s\"");
    assert_refused("io = 'kqueue'", 1, "\"uring\" or \"epoll\"");
    assert_refused("listen = []", 1, "one string or a list");
    assert_refused("listen = [\n'a:1',\n'5672']", 3, "HOST:PORT");
    assert_refused("listen = 'amqp://a:1'", 1, "HOST:PORT");
    assert_refused("listen = 'a:65536'", 1, "HOST:PORT");
    assert_refused(
        "[limits]\nframe-bytes-max = '4GiB'",
        2,
        "\"512B\" to \"16MiB\"",
    );
    assert_refused("[limits]\nidle-timeout = '1ms'", 2, "or 0 for none");
    assert_refused("[limits]\nlogin-timeout = 0", 2, "from \"100ms\"");
    assert_refused("[[topic]]\npending-limit = -1", 2, "\"unlimited\"");
    assert_refused(
        "[[topic]]\npending-limit = 'NaNx prefetch'",
        2,
        "a multiple",
    );
    assert_refused("[[topic]]\nkey = ''", 2, "some text");
    assert_refused("[[topic]]\nmatch = 'A.>.B'", 2, "last word");
    assert_refused("shards = 1\n[[topic]]\nkey = 'K'", 2, "add `match");
    assert_refused("[topic]\nmatch = 'A'", 1, "`[[topic]]`");
    assert_refused("shards = 1\nspin = 5ms", 2, "not valid TOML");
}

#[test]
fn contradictions_are_refused() {
    assert_refused("[[topic]]\nkey = 'K'\neviction = 'oldest'", 3, "remove one");
    assert_refused("[[topic]]\nkeys-max = 5", 2, "add `key");
    assert_refused("shards = 2\n[[topic]]\nshard = 2", 3, "from 0 to 1");
    assert_refused("listen = ['a:1', 'a:1']", 1, "twice");
    assert_refused(
        "[[topic]]\nmatch = 'A.>'\n[[topic]]\nmatch = 'A.#'",
        4,
        "on line 2",
    );
}

#[test]
fn what_cannot_do_what_it_seems_to_gets_a_note() {
    let notes =
        loaded("[[topic]]\nmatch = 'PRD*'\npending-limit = 'unlimited'\nsocket-grace = '2s'").notes;
    let notes: Vec<_> = notes.iter().map(ToString::to_string).collect();
    assert_eq!(notes.len(), 2);
    assert!(notes[0].starts_with("etc/broker.toml:2: `PRD*` matches only"));
    assert!(notes[1].starts_with("etc/broker.toml:4: `socket-grace` has no effect"));
}

#[test]
fn every_mistake_is_reported_and_the_rest_is_read() {
    let text = "shards = 0
                colour = 1
                [[queue]]
                match = ['A.>.B', 'C.>']
                attempts-max = 3
                ring-size = 'x'
                [[topic]]
                match = 'D'
                key = 5
                keys-max = 7
                [[forward]]
                from = 'E'";
    let read = read_text(Path::new("a.toml"), text, &Defines::default()).unwrap();
    let lines = |verdict| {
        let notes = read.notes.iter().filter(|note| note.verdict == verdict);
        notes.map(|note| note.line).collect::<Vec<_>>()
    };
    assert_eq!(lines(Verdict::Refused), [1, 2, 4, 6, 9, 11]);
    assert_eq!(lines(Verdict::Applied), [5, 8, 10, 12]);

    let name = Name::new("C.1").unwrap();
    let redelivery = read.config.queues.lookup(&name).handling.redelivery;
    assert_eq!(redelivery.attempts_max, Some(3));
    let origins = read.origins.queues.lookup(&name);
    assert_eq!(
        (origins.places[0].line, origins.values["attempts-max"].line),
        (3, 5)
    );
    assert!(!origins.values.contains_key("ring-size"));
}

#[test]
fn a_file_can_ask_for_no_data_directory_but_not_by_a_reload() {
    let (volatile, usual) = (loaded("data = false").config, Config::default());
    assert_eq!(volatile.data_to_serve(), None);
    assert_eq!(usual.fixed_changes(&volatile), ["data"]);
    assert_eq!(volatile.with_policies_of(usual).data_to_serve(), None);
    assert_refused("data = true", 1, "or false");
    assert_refused("data = 'false'", 1, "or false");
}

#[test]
fn the_brokers_own_names_are_refused() {
    for text in [
        "\ndeclare = '$link.a'",
        "\nnotification-topic = '$link.a'",
        "[[topic]]\nmatch = '$link.a'",
        "[[queue]]\ndead-letter = '$link.{name}'",
        "[[queue]]\nexpiry-address = 'topic://$link.a'",
        "[[forward]]\nto = '$link.a'",
    ] {
        assert_refused(text, 2, "the broker's own");
    }
}
