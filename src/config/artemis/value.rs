//! Artemis's own forms of value. As with `Node`'s, an outer `None` has been refused with a note.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use crate::config::entries::{COUNT_MAX, TIME_MAX};
use crate::config::xml::Node;
use crate::config::{Handling, Verdict};
use crate::selector::Selector;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

pub fn whole(node: Node) -> Option<i64> {
    node.parsed("a whole number", |text| text.parse().ok())
}

/// A size, of which -1 is no limit.
pub fn limit(node: Node, range: RangeInclusive<usize>) -> Option<Option<usize>> {
    let bytes = node.size()?;
    Some((bytes != usize::MAX).then(|| node.clamp_size(bytes, range)))
}

/// A negative count is no limit.
pub fn count(node: Node, least: usize) -> Option<Option<usize>> {
    let count = usize::try_from(whole(node)?).ok();
    Some(count.map(|count| node.clamp(count, least..=COUNT_MAX)))
}

/// Milliseconds, of which a negative number turns the setting off.
pub fn period(node: Node) -> Option<Option<Duration>> {
    let millis = u64::try_from(whole(node)?).ok();
    let most = TIME_MAX.as_millis() as u64;
    Some(millis.map(|millis| Duration::from_millis(node.clamp(millis, 1..=most))))
}

pub fn seconds(node: Node, least: u64) -> Option<Duration> {
    node.number(least..=TIME_MAX.as_secs())
        .map(Duration::from_secs)
}

/// Days of counter history. A negative number is as many as there can be.
pub fn days(node: Node) -> Option<usize> {
    let days = usize::try_from(whole(node)?).unwrap_or(usize::MAX);
    Some(node.clamp(days, 0..=Handling::HISTORY_DAYS_MAX))
}

pub fn choice<T: Copy>(node: Node, choices: &[(&str, T)]) -> Option<T> {
    let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
    node.parsed(&names.join(" or "), |text| {
        let chosen = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text));
        chosen.map(|&(_, choice)| choice)
    })
}

/// The `filter` of a queue or a divert. The inner `None` selects everything.
pub fn filter(owner: Node) -> Option<Option<Arc<Selector>>> {
    let Some(filter) = owner.one_of(&["filter", "selector"]) else {
        return Some(None);
    };
    let node = filter.required("string", "color = 'red'")?;
    let mut text = node.text()?;
    if text.is_empty() {
        return Some(None);
    }
    if let Some(origin) = dead_letter_origin(&text) {
        text = format!("DeadLetterOrigin IN ('queue://{origin}', 'topic://{origin}')");
        node.note(
            Verdict::Adjusted,
            format!("the filter is taken as `{text}`"),
        );
    }
    let selector = Selector::parse(&text)
        .map_or_else(|cause| node.refuse(format!("{filter}: {cause}")), Some)?;
    let outside_strings = text.split('\'').step_by(2);
    let mut names = outside_strings
        .flat_map(|code| code.split(|own: char| !own.is_alphanumeric() && own != '_'));
    if let Some(name) = names.find(|name| *name == "AMQAddress" || name.starts_with("_AMQ_ORIG")) {
        let text = format!("no message has `{name}` here, so the filter finds it null");
        node.note(Verdict::Unsupported, text);
    }
    Some(Some(Arc::new(selector)))
}

/// The address in `_AMQ_ORIG_ADDRESS = 'address'`, the usual way to sort dead letters.
fn dead_letter_origin(filter: &str) -> Option<&str> {
    let (name, literal) = filter.split_once('=')?;
    let address = literal.trim().strip_prefix('\'')?.strip_suffix('\'')?;
    let is_origin = matches!(name.trim(), "_AMQ_ORIG_ADDRESS" | "_AMQ_ORIG_QUEUE");
    (is_origin && !address.contains('\'')).then_some(address)
}
