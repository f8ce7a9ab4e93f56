//! Every key of the TOML format: its name, form, field and meaning. The reader, `explain`,
//! `migrate` and the tables of `docs/configuration.md` all come from here.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::value::Value;
use crate::config::Note;
use crate::config::entries::TIME_MAX;

/// A key whose form reads and writes one field.
macro_rules! key {
    (
        $name:literal, $($field:ident).+, $form:expr, $meaning:literal $(, $more:ident = $is:expr)*
    ) => {
        Key {
            read: |target, value| $form.read(value).map(|typed| target.$($field).+ = typed),
            get: |target| $form.write(&target.$($field).+),
            wanted: || $form.wanted(),
            $($more: $is,)*
            ..Key::new($name, $meaning)
        }
    };
}

mod access;
mod admin;
mod broker;
mod destination;
mod handling;
mod links;
mod routing;
mod slow;
mod tls;

pub(super) use self::access::{ACCESS_KEY, GRANT, USER};
pub(super) use self::broker::{BROKER, LIMITS};
pub(super) use self::destination::{ENTRY, Entry, QUEUE, TOPIC};
pub(super) use self::handling::HANDLING;
pub(super) use self::links::{LINK, LISTENER, blank_link};
pub(super) use self::routing::{FORWARD, VIRTUAL_TOPIC, blank_forward, blank_virtual_topic};
pub(super) use self::slow::{SLOW, blank_slow};
pub(super) use self::tls::{CLIENT_TLS, SERVER_TLS};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const TIB: usize = 1 << 40;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DELAYS: RangeInclusive<Duration> = Duration::ZERO..=TIME_MAX;
/// Without zero, which some brokers read as "at once" and others as "never".
const LIFETIMES: RangeInclusive<Duration> = Duration::from_millis(1)..=TIME_MAX;

#[cfg_attr(
    not(any(test, feature = "internals")),
    expect(dead_code, reason = "some fields are for the manual")
)]
pub(super) struct Key<T> {
    pub name: &'static str,
    pub read: fn(&mut T, Value) -> Result<(), Note>,
    /// The value as TOML. `None` is written by leaving the key out.
    pub get: fn(&T) -> Option<String>,
    /// If not, `explain` shows it only where it is set.
    pub applies: fn(&T) -> bool,
    pub wanted: fn() -> String,
    /// In words, where the value that `get` gives for a blank `T` does not tell it all.
    pub default: &'static str,
    pub meaning: &'static str,
}

impl<T> Key<T> {
    /// As it stands, this is for a list whose items the reader takes one by one.
    const fn new(name: &'static str, meaning: &'static str) -> Self {
        Self {
            name,
            read: |_, _| Ok(()),
            get: |_| None,
            applies: |_| true,
            wanted: String::new,
            default: "",
            meaning,
        }
    }
}

/// A kind of table.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Top,
    Limits,
    Queue,
    Topic,
    Forward,
    VirtualTopic,
    Link,
    Listener,
    User,
    AccessKey,
    Grant,
    /// The top of a file that has only users.
    UsersFile,
}

impl Place {
    pub const ALL: [Self; 11] = [
        Self::Top,
        Self::Limits,
        Self::Queue,
        Self::Topic,
        Self::Forward,
        Self::VirtualTopic,
        Self::Link,
        Self::Listener,
        Self::User,
        Self::AccessKey,
        Self::Grant,
    ];
    /// The headings of entries and routing rules.
    pub const POLICIES: [&str; 4] = ["queue", "topic", "forward", "virtual-topic"];

    pub fn keys(self) -> Vec<&'static str> {
        fn names<T>(keys: &[Key<T>]) -> Vec<&'static str> {
            keys.iter().map(|key| key.name).collect()
        }
        match self {
            Self::Top => [
                names(BROKER),
                vec!["limits", "link", "listener", "user", "access-key", "grant"],
                Self::POLICIES.into(),
            ]
            .concat(),
            Self::Limits => names(LIMITS),
            Self::Queue => [names(ENTRY), names(QUEUE), names(HANDLING), names(SLOW)].concat(),
            Self::Topic => [names(ENTRY), names(TOPIC), names(HANDLING), names(SLOW)].concat(),
            Self::Forward => names(FORWARD),
            Self::VirtualTopic => names(VIRTUAL_TOPIC),
            Self::Link => [names(LINK), names(CLIENT_TLS)].concat(),
            Self::Listener => [names(LISTENER), names(SERVER_TLS)].concat(),
            // So that it gets a better refusal than an unknown key's.
            Self::User => [names(USER), vec!["password"]].concat(),
            Self::AccessKey => names(ACCESS_KEY),
            Self::Grant => names(GRANT),
            Self::UsersFile => vec!["user"],
        }
    }

    /// Completes "move it …".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Top => "above the first `[heading]`",
            Self::Limits => "under `[limits]`",
            Self::Queue => "under a `[[queue]]`",
            Self::Topic => "under a `[[topic]]`",
            Self::Forward => "under a `[[forward]]`",
            Self::VirtualTopic => "under a `[[virtual-topic]]`",
            Self::Link => "under a `[[link]]`",
            Self::Listener => "under a `[[listener]]`",
            Self::User => "under a `[[user]]`",
            Self::AccessKey => "under an `[[access-key]]`",
            Self::Grant => "under a `[[grant]]`",
            Self::UsersFile => "in a file of users",
        }
    }
}
