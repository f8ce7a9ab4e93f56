//! The settings of one address in Artemis's terms, and how a part of the file changes them.

use std::sync::Arc;
use std::time::Duration;

use super::syntax::Syntax;
use super::value::{self, GIB, KIB};
use crate::config::entries::{DELAY_MULTIPLIERS, template};
use crate::config::xml::Node;
use crate::config::{SlowAction, ValueOrigins, Verdict, WhenFull};
use crate::message::{Kind, Name};

/// Each starts unset. Its default is where it is used.
#[derive(Default)]
pub struct Settings<'a> {
    pub size_bytes_max: Setting<'a, usize>,
    pub size_messages_max: Setting<'a, Option<usize>>,
    pub when_full: Setting<'a, WhenFull>,
    pub page_bytes: Setting<'a, usize>,
    pub producer_window_bytes: Setting<'a, Option<usize>>,
    pub attempts_max: Setting<'a, Option<u16>>,
    pub delay: Setting<'a, Duration>,
    pub multiplier: Setting<'a, f64>,
    pub jitter: Setting<'a, f64>,
    pub delay_max: Setting<'a, Duration>,
    pub lock_duration: Setting<'a, Duration>,
    pub lock_window: Setting<'a, bool>,
    pub dead_letters: Target<'a>,
    pub expired: Target<'a>,
    pub no_expiry: Setting<'a, bool>,
    pub ttl_default: Setting<'a, Option<Duration>>,
    pub ttl_min: Setting<'a, Option<Duration>>,
    pub ttl_max: Setting<'a, Option<Duration>>,
    pub slow_threshold: Setting<'a, Option<usize>>,
    pub slow_unit: Setting<'a, Duration>,
    pub slow_check_period: Setting<'a, Duration>,
    pub slow_action: Setting<'a, SlowAction>,
    pub queues: Lifecycle<'a>,
    pub addresses: Lifecycle<'a>,
    pub delete_messages_max: Setting<'a, Option<usize>>,
    pub is_last_value: Setting<'a, bool>,
    pub last_value_key: Setting<'a, Option<Arc<str>>>,
    pub is_non_destructive: Setting<'a, bool>,
    pub retroactive_count: Setting<'a, Option<usize>>,
    pub ring_size: Setting<'a, Option<usize>>,
    pub is_exclusive: Setting<'a, bool>,
    pub routing_type: Setting<'a, Kind>,
    pub history_days: Setting<'a, usize>,
}

/// Where dead or expired messages go.
#[derive(Default)]
pub struct Target<'a> {
    pub address: Setting<'a, Option<(Option<Kind>, Name)>>,
    pub has_queue_per_source: Setting<'a, bool>,
    pub prefix: Setting<'a, String>,
    pub suffix: Setting<'a, String>,
}

#[derive(Default)]
pub struct Lifecycle<'a> {
    pub creates: Setting<'a, bool>,
    pub deletes: Setting<'a, bool>,
    pub delete_delay: Setting<'a, Duration>,
    /// This and the next are the deprecated forms.
    pub creates_jms: Setting<'a, bool>,
    pub deletes_jms: Setting<'a, bool>,
}

/// A value, and the part of the file that gave it.
pub struct Setting<'a, T>(pub Option<(T, Node<'a>)>);

impl<T> Default for Setting<'_, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'a, T: Clone> Setting<'a, T> {
    pub fn value(&self) -> Option<T> {
        self.0.as_ref().map(|(value, _)| value.clone())
    }

    pub fn node(&self) -> Option<Node<'a>> {
        self.0.as_ref().map(|&(_, node)| node)
    }

    /// The value, recorded as the origin of the setting that has this TOML key.
    pub fn sets(&self, origins: &mut ValueOrigins, key: &'static str) -> Option<T> {
        self.node()?.sets(origins, key);
        self.value()
    }

    pub fn or<'s>(&'s self, other: &'s Self) -> &'s Self {
        if self.0.is_some() { self } else { other }
    }
}

pub type Change<'a> = Box<dyn Fn(&mut Settings<'a>) + 'a>;

/// Reads `node` as the address setting `name`. `None` leaves it unread, or has refused it.
pub fn change<'a>(name: &str, node: Node<'a>, syntax: &Syntax) -> Option<Change<'a>> {
    macro_rules! set {
        ($($field:ident).+, $value:expr) => {{
            let value = $value;
            Box::new(move |settings: &mut Settings<'a>| {
                settings.$($field).+ = Setting(Some((Clone::clone(&value), node)));
            })
        }};
    }
    let address = || match node.text()?.as_str() {
        "" => Some(None),
        written => syntax.address(node, written).map(Some),
    };
    Some(match name {
        "max-size-bytes" => set!(
            size_bytes_max,
            value::limit(node, KIB..=1024 * GIB)?.unwrap_or(usize::MAX)
        ),
        "max-size-messages" => set!(size_messages_max, value::count(node, 1)?),
        "address-full-policy" => set!(when_full, value::choice(node, &WHEN_FULL)?),
        "page-size-bytes" => set!(page_bytes, node.clamp_size(node.size()?, 64 * KIB..=GIB)),
        "producer-window-size" => set!(producer_window_bytes, value::limit(node, KIB..=GIB)?),
        "max-delivery-attempts" => set!(attempts_max, attempts(node)?),
        "redelivery-delay" => set!(delay, node.millis()?),
        "redelivery-delay-multiplier" => set!(
            multiplier,
            node.clamp(node.number(0.0..=1e9)?, DELAY_MULTIPLIERS)
        ),
        "redelivery-collision-avoidance-factor" => set!(jitter, node.number(0.0..=1.0)?),
        "max-redelivery-delay" => set!(delay_max, node.millis()?),
        "lock-duration" => set!(lock_duration, node.millis()?),
        "lock-window" => set!(lock_window, node.flag()?),
        "dead-letter-address" => set!(dead_letters.address, address()?),
        "auto-create-dead-letter-resources" => {
            set!(dead_letters.has_queue_per_source, node.flag()?)
        }
        "dead-letter-queue-prefix" => set!(dead_letters.prefix, affix(node)?),
        "dead-letter-queue-suffix" => set!(dead_letters.suffix, affix(node)?),
        "expiry-address" => set!(expired.address, address()?),
        "auto-create-expiry-resources" => set!(expired.has_queue_per_source, node.flag()?),
        "expiry-queue-prefix" => set!(expired.prefix, affix(node)?),
        "expiry-queue-suffix" => set!(expired.suffix, affix(node)?),
        "no-expiry" => set!(no_expiry, no_expiry(node)?),
        "expiry-delay" => set!(ttl_default, value::period(node)?),
        "min-expiry-delay" => set!(ttl_min, value::period(node)?),
        "max-expiry-delay" => set!(ttl_max, value::period(node)?),
        "slow-consumer-threshold" => set!(slow_threshold, value::count(node, 1)?),
        "slow-consumer-threshold-measurement-unit" => {
            set!(slow_unit, value::choice(node, &RATE_UNITS)?)
        }
        "slow-consumer-check-period" => set!(slow_check_period, value::seconds(node, 1)?),
        "slow-consumer-policy" => set!(slow_action, value::choice(node, &SLOW_ACTIONS)?),
        "auto-create-queues" => set!(queues.creates, node.flag()?),
        "auto-delete-queues" => set!(queues.deletes, node.flag()?),
        "auto-delete-queues-delay" => set!(queues.delete_delay, node.millis()?),
        "auto-delete-queues-message-count" => set!(delete_messages_max, value::count(node, 0)?),
        "auto-create-addresses" => set!(addresses.creates, node.flag()?),
        "auto-delete-addresses" => set!(addresses.deletes, node.flag()?),
        "auto-delete-addresses-delay" => set!(addresses.delete_delay, node.millis()?),
        "auto-create-jms-queues" => set!(queues.creates_jms, deprecated(node)?),
        "auto-delete-jms-queues" => set!(queues.deletes_jms, deprecated(node)?),
        "auto-create-jms-topics" => set!(addresses.creates_jms, deprecated(node)?),
        "auto-delete-jms-topics" => set!(addresses.deletes_jms, deprecated(node)?),
        "default-last-value-queue" => set!(is_last_value, node.flag()?),
        "default-last-value-key" => set!(last_value_key, key(node)?),
        "default-non-destructive" => set!(is_non_destructive, node.flag()?),
        "retroactive-message-count" => set!(retroactive_count, value::count(node, 0)?),
        "default-ring-size" => set!(ring_size, value::count(node, 1)?),
        "default-exclusive-queue" => set!(is_exclusive, node.flag()?),
        "default-address-routing-type" => set!(routing_type, routing_type(node)?),
        "message-counter-history-day-limit" => set!(history_days, value::days(node)?),
        _ => return None,
    })
}

const WHEN_FULL: [(&str, WhenFull); 4] = [
    ("PAGE", WhenFull::Page),
    ("BLOCK", WhenFull::Block),
    ("FAIL", WhenFull::Fail),
    ("DROP", WhenFull::Drop),
];
const SLOW_ACTIONS: [(&str, SlowAction); 2] = [
    ("NOTIFY", SlowAction::Notify),
    ("KILL", SlowAction::CloseConnection),
];
const RATE_UNITS: [(&str, Duration); 4] = [
    ("MESSAGES_PER_SECOND", Duration::from_secs(1)),
    ("MESSAGES_PER_MINUTE", Duration::from_mins(1)),
    ("MESSAGES_PER_HOUR", Duration::from_hours(1)),
    ("MESSAGES_PER_DAY", Duration::from_hours(24)),
];

fn attempts(node: Node) -> Option<Option<u16>> {
    let count = value::whole(node)?;
    if count > u16::MAX.into() {
        let text = format!("{node} is over {}, and is taken as unlimited", u16::MAX);
        node.note(Verdict::Adjusted, text);
    }
    Some(u16::try_from(count).ok().filter(|&count| count > 0))
}

fn affix(node: Node) -> Option<String> {
    node.parsed("part of a name, without wildcards or braces", |text| {
        let fits = |address: String| template(&address).is_ok();
        let is_plain = !text.contains(['{', '}']);
        (is_plain && fits(format!("{text}x")) && fits(format!("x{text}"))).then(|| text.to_owned())
    })
}

fn key(node: Node) -> Option<Option<Arc<str>>> {
    let key = node.text()?;
    Some((!key.is_empty()).then(|| key.into()))
}

fn no_expiry(node: Node) -> Option<bool> {
    let is_on = node.flag()?;
    if is_on {
        let text = format!(
            "{node} only turns the expiry delays off; \
             a message still expires at the time that its producer gave it"
        );
        node.note(Verdict::Unsupported, text);
    }
    Some(is_on)
}

fn deprecated(node: Node) -> Option<bool> {
    let flag = node.flag()?;
    let newer = node.name().replace("jms-topics", "addresses");
    let newer = newer.replace("jms-", "");
    let text = format!("{node} is deprecated, and applies only where <{newer}> is not set");
    node.note(Verdict::Adjusted, text);
    Some(flag)
}

fn routing_type(node: Node) -> Option<Kind> {
    let kind = value::choice(
        node,
        &[("ANYCAST", Kind::Queue), ("MULTICAST", Kind::Topic)],
    )?;
    if kind == Kind::Topic {
        let text = format!(
            "{node} makes the targets of diverts topics, \
             but a client that names no kind still creates a queue"
        );
        node.note(Verdict::Adjusted, text);
    }
    Some(kind)
}
