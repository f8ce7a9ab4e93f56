//! Reads a topic entry's pending limit and eviction strategy.

use super::PARENTS;
use crate::config::entries::PREFETCH_MULTIPLES;
use crate::config::xml::Node;
use crate::config::{Eviction, PendingLimit, TopicPolicy, ValueOrigins, Verdict};

pub(super) const CONSTANT_LIMIT: &str = "constantPendingMessageLimitStrategy";
pub(super) const PREFETCH_LIMIT: &str = "prefetchRatePendingMessageLimitStrategy";
pub(super) const OLDEST: &str = "oldestMessageEvictionStrategy";
pub(super) const LOWEST_PRIORITY: &str = "oldestMessageWithLowestPriorityEvictionStrategy";
pub(super) const UNIQUE_PROPERTY: &str = "uniquePropertyMessageEvictionStrategy";

/// ActiveMQ's own default.
const MULTIPLIER_DEFAULT: f64 = 0.5;

pub(super) fn read(entry: Node, origins: &mut ValueOrigins) -> TopicPolicy {
    let limit = find_strategy(entry, &[CONSTANT_LIMIT, PREFETCH_LIMIT]);
    let eviction = find_strategy(entry, &[OLDEST, LOWEST_PRIORITY, UNIQUE_PROPERTY]);
    let policy = TopicPolicy {
        pending_limit: limit
            .and_then(|strategy| read_limit(strategy.sets(origins, "pending-limit")))
            .unwrap_or(PendingLimit::Unlimited),
        eviction: eviction
            .and_then(|strategy| read_eviction(strategy, origins))
            .unwrap_or(Eviction::Oldest),
        ..TopicPolicy::default()
    };
    if policy.pending_limit == PendingLimit::Unlimited {
        let text = format!(
            "this entry sets no pending limit, so a subscriber's backlog is bounded at {} MiB \
             and then evicted, not spooled to disk; set one with <{CONSTANT_LIMIT} limit=\"1000\"/>",
            policy.pending_bytes_max >> 20
        );
        limit.unwrap_or(entry).note(Verdict::Adjusted, text);
    }
    policy
}

/// Published examples put strategies in the wrong wrapper, and a strategy's name says what it is
/// for. So one counts in any wrapper, or in none.
fn find_strategy<'a>(entry: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    let wrappers =
        (entry.children()).filter(|child| PARENTS.contains(&(child.name(), "policyEntry")));
    let inside = wrappers
        .map(Node::take)
        .chain([entry])
        .flat_map(Node::children);
    let strategy = Node::only(inside.filter(|child| names.contains(&child.name())))?;
    let actual = strategy.parent()?;
    let misplaced =
        |&&(known, home): &&(&str, &str)| known == strategy.name() && home != actual.name();
    if let Some((_, home)) = PARENTS.iter().find(misplaced) {
        let text = format!("{strategy} is applied, but belongs in <{home}>, not {actual}");
        strategy.note(Verdict::Adjusted, text);
    }
    Some(strategy)
}

/// `None` is no limit.
fn read_limit(strategy: Node) -> Option<PendingLimit> {
    if strategy.name() == CONSTANT_LIMIT {
        // Java's largest int is a common way to write "no limit", so the range is an int's.
        let wanted = format!("a whole number up to {}, or -1 for none", i32::MAX);
        let limit: i32 =
            (strategy.attribute("limit")?).parsed(&wanted, |text| text.parse().ok())?;
        usize::try_from(limit).ok().map(PendingLimit::Constant)
    } else {
        let Some(multiplier) = strategy.attribute("multiplier") else {
            return Some(PendingLimit::PrefetchMultiple(MULTIPLIER_DEFAULT));
        };
        let max = *PREFETCH_MULTIPLES.end();
        let wanted = format!("a number such as 2.5, up to {max}");
        let multiple =
            multiplier.parsed(&wanted, |text| text.parse().ok().filter(|&own| own <= max))?;
        (multiple >= 0.0).then_some(PendingLimit::PrefetchMultiple(multiple))
    }
}

fn read_eviction(strategy: Node, origins: &mut ValueOrigins) -> Option<Eviction> {
    if strategy.name() == UNIQUE_PROPERTY {
        let property = strategy
            .required("propertyName", "TICKER")?
            .sets(origins, "key");
        return property.parsed("a property's name, such as TICKER", |name| {
            (!name.is_empty()).then(|| Eviction::ByKey(name.into()))
        });
    }
    Some(match strategy.sets(origins, "eviction").name() {
        OLDEST => Eviction::Oldest,
        _ => Eviction::OldestLowestPriority,
    })
}
