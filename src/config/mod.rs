//! The broker's settings, as one typed value whatever file they came from.

mod access;
mod activemq;
mod admin;
mod artemis;
mod decoding;
mod defines;
mod entity;
mod entries;
mod escaping;
mod freshness;
mod handling;
mod links;
mod listener;
mod load;
mod native;
mod origins;
mod policy;
mod reload;
mod report;
mod routing;
mod settings;
mod slow;
mod source;
mod spelling;
mod tls;
mod xml;

pub use access::{
    Access, AccessError, Glance, Grant, Password, PasswordError, Principal, Right, User,
    is_loopback, is_loopback_host,
};
pub use admin::{Admin, AdminAddress};
pub use decoding::decode;
pub use defines::Defines;
#[cfg(feature = "cli")]
pub use entries::listen_address;
pub use escaping::without_controls;
pub use freshness::{FeedOption, FeedPolicy};
pub use handling::{DeadLetters, Expiry, Handling, Redelivery, Template, Undeliverable, WhenFull};
pub use links::{Link, Login, Selected, Threshold};
pub use listener::{Listener, Protocol};
pub use load::{Format, Loaded, load, parse_policies, read};
#[cfg(any(test, feature = "internals"))]
pub use load::{parse, read_text};
#[cfg(feature = "internals")]
pub use native::vocabulary::vocabulary;
pub use native::{Migration, Setting, UsersFile};
pub use origins::{EntryOrigins, Origin, Origins, ValueOrigins};
pub use policy::{Eviction, PendingLimit, Policies, QueuePolicy, TopicPolicy};
pub use report::{ConfigError, Note, Verdict};
pub use routing::{Forward, ForwardTarget, VirtualTopic};
pub use settings::{Config, Io, Limits};
pub use slow::{SlowAction, SlowNotice, SlowPolicy, SlowTest};
pub use spelling::nearest;
pub use tls::{ClientTls, ServerTls, TlsVersion};
