//! Every key of the TOML format in words, for the manual's tables and the snapshot of the surface.

use super::keys::{
    ACCESS_KEY, BROKER, CLIENT_TLS, ENTRY, Entry, FORWARD, GRANT, HANDLING, Key, LIMITS, LINK,
    LISTENER, QUEUE, SERVER_TLS, SLOW, TOPIC, USER, VIRTUAL_TOPIC, blank_forward, blank_link,
    blank_slow, blank_virtual_topic,
};
use crate::config::{
    Config, Grant, Handling, Limits, Listener, QueuePolicy, SlowPolicy, SlowTest, TopicPolicy, User,
};

/// Keys that belong together.
pub struct Section {
    pub name: &'static str,
    /// What they may stand under. The top of the file has no heading.
    pub headings: &'static [&'static str],
    pub terms: Vec<Term>,
}

/// In Markdown.
pub struct Term {
    pub key: &'static str,
    pub default: String,
    pub values: String,
    pub meaning: &'static str,
}

pub fn vocabulary() -> Vec<Section> {
    const ENTRIES: &[&str] = &["[[queue]]", "[[topic]]"];
    vec![
        section("broker", &[""], BROKER, of(Config::default())),
        section("limits", &["[limits]"], LIMITS, of(Limits::default())),
        section("entry", ENTRIES, ENTRY, of(Entry::default())),
        section("topic", &["[[topic]]"], TOPIC, of(TopicPolicy::default())),
        section("queue", &["[[queue]]"], QUEUE, of(QueuePolicy::default())),
        section("handling", ENTRIES, HANDLING, of(Handling::default())),
        section("slow", ENTRIES, SLOW, slow_default),
        section("link", &["[[link]]"], LINK, of(blank_link())),
        section(
            "link-tls",
            &["[[link]]"],
            CLIENT_TLS,
            of(Default::default()),
        ),
        section(
            "listener",
            &["[[listener]]"],
            LISTENER,
            of(Listener::default()),
        ),
        section(
            "listener-tls",
            &["[[listener]]"],
            SERVER_TLS,
            of(Default::default()),
        ),
        section("user", &["[[user]]"], USER, of(User::default())),
        section(
            "access-key",
            &["[[access-key]]"],
            ACCESS_KEY,
            of(User::default()),
        ),
        section("grant", &["[[grant]]"], GRANT, of(Grant::default())),
        section("forward", &["[[forward]]"], FORWARD, of(blank_forward())),
        section(
            "virtual-topic",
            &["[[virtual-topic]]"],
            VIRTUAL_TOPIC,
            of(blank_virtual_topic()),
        ),
    ]
}

fn section<T>(
    name: &'static str,
    headings: &'static [&'static str],
    keys: &[Key<T>],
    default: impl Fn(&Key<T>) -> Option<String>,
) -> Section {
    let term = |key: &Key<T>| Term {
        key: key.name,
        default: match key.default {
            "" => default(key).unwrap_or("none".to_owned()),
            words => words.to_owned(),
        },
        values: (key.wanted)(),
        meaning: key.meaning,
    };
    Section {
        name,
        headings,
        terms: keys.iter().map(term).collect(),
    }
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
