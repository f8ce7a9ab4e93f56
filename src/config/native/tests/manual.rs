//! Holds the manual's tables to the keys. With `UPDATE_MANUAL=1` it rewrites them.

use std::collections::HashSet;
use std::fmt::Write;
use std::{env, fs};

use super::super::keys::{
    ACCESS_KEY, BROKER, CLIENT_TLS, ENTRY, Entry, FORWARD, GRANT, HANDLING, Key, LIMITS, LINK,
    LISTENER, QUEUE, SERVER_TLS, SLOW, TOPIC, USER, VIRTUAL_TOPIC, blank_forward, blank_link,
    blank_slow, blank_virtual_topic,
};
use crate::config::{
    Config, Grant, Handling, Limits, Listener, QueuePolicy, SlowPolicy, SlowTest, TopicPolicy, User,
};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const LIMITS_PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/limits.md");

fn table<T>(keys: &[Key<T>], default: impl Fn(&Key<T>) -> Option<String>) -> String {
    let mut table = "| key | default | values | meaning |\n|---|---|---|---|\n".to_owned();
    for key in keys {
        let default = match key.default {
            "" => default(key).unwrap_or("none".to_owned()),
            words => words.to_owned(),
        };
        let values = (key.wanted)().replace("1000000000", "10⁹");
        writeln!(
            table,
            "| `{}` | {default} | {values} | {} |",
            key.name, key.meaning
        )
        .unwrap();
    }
    table
}

fn of<T>(blank: T) -> impl Fn(&Key<T>) -> Option<String> {
    move |key| Some(format!("`{}`", (key.get)(&blank)?))
}

fn slow_default(key: &Key<SlowPolicy>) -> Option<String> {
    let silence = blank_slow(SlowTest::Silence {
        after: SlowPolicy::SILENCE,
        spares_idle: true,
    });
    let rate = blank_slow(SlowTest::Rate {
        messages: 1,
        per: SlowPolicy::SILENCE,
    });
    let usual = of(silence)(key)?;
    match of(rate)(key).filter(|own| *own != usual && (key.applies)(&rate)) {
        Some(own) => Some(format!("{usual}, and for a rate {own}")),
        None => Some(usual),
    }
}

#[test]
fn the_manuals_tables_are_those_of_the_keys() {
    let manual = fs::read_to_string(MANUAL).unwrap();
    let mut expected = manual.clone();
    for (name, table) in [
        ("broker", table(BROKER, of(Config::default()))),
        ("limits", table(LIMITS, of(Limits::default()))),
        ("entry", table(ENTRY, of(Entry::default()))),
        ("topic", table(TOPIC, of(TopicPolicy::default()))),
        ("queue", table(QUEUE, of(QueuePolicy::default()))),
        ("handling", table(HANDLING, of(Handling::default()))),
        ("slow", table(SLOW, slow_default)),
        ("link", table(LINK, of(blank_link()))),
        ("link-tls", table(CLIENT_TLS, of(Default::default()))),
        ("listener-tls", table(SERVER_TLS, of(Default::default()))),
        ("listener", table(LISTENER, of(Listener::default()))),
        ("user", table(USER, of(User::default()))),
        ("access-key", table(ACCESS_KEY, of(User::default()))),
        ("grant", table(GRANT, of(Grant::default()))),
        ("forward", table(FORWARD, of(blank_forward()))),
        (
            "virtual-topic",
            table(VIRTUAL_TOPIC, of(blank_virtual_topic())),
        ),
    ] {
        let marker = format!("<!-- keys: {name} -->\n\n");
        let start = expected.find(&marker).expect(&marker) + marker.len();
        let rows = expected[start..].split_inclusive('\n');
        let length: usize = rows
            .take_while(|row| row.starts_with('|'))
            .map(str::len)
            .sum();
        expected.replace_range(start..start + length, &table);
    }
    if env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(MANUAL, expected).unwrap();
    } else {
        let stale = expected.lines().find(|row| !manual.contains(row));
        assert!(
            manual == expected,
            "run `UPDATE_MANUAL=1 cargo test --lib manual`; the manual lacks {stale:?}"
        );
    }
}

#[test]
fn the_page_on_limits_has_each_limit_with_its_default() {
    /// These end in `-max`, and limit nothing that the broker holds.
    const CEILINGS: [&str; 5] = [
        "`lock-duration-max`",
        "`redelivery-delay-max`",
        "`retry-delay-max`",
        "`ttl-max`",
        "`idle-delete-messages-max`",
    ];
    let tables = [
        table(BROKER, of(Config::default())),
        table(LIMITS, of(Limits::default())),
        table(TOPIC, of(TopicPolicy::default())),
        table(HANDLING, of(Handling::default())),
        table(LINK, of(blank_link())),
    ];
    let page = fs::read_to_string(LIMITS_PAGE).unwrap();
    let mut seen = HashSet::new();
    for row in tables.iter().flat_map(|table| table.lines().skip(2)) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let (key, default) = (cells[1], cells[2]);
        let is_listed = page.contains(&format!("\n| {key} |"));
        let is_limit = key.ends_with("-max`") && !CEILINGS.contains(&key);
        if (is_listed || is_limit) && seen.insert(key) {
            let start = format!("| {key} | {default} |");
            assert!(page.contains(&start), "docs/limits.md lacks {start:?}");
        }
    }
}
