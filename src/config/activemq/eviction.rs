//! Reads a topic entry's pending limit and eviction strategy.

use super::strategy;
use crate::config::entries::{COUNT_MAX, PREFETCH_MULTIPLES};
use crate::config::xml::Node;
use crate::config::{Eviction, PendingLimit, TopicPolicy, ValueOrigins, Verdict};

/// ActiveMQ's own default.
const MULTIPLIER_DEFAULT: f64 = 0.5;

/// Without a limit nothing is evicted, as in ActiveMQ.
pub(super) fn read(entry: Option<Node>, origins: &mut ValueOrigins) -> TopicPolicy {
    let find = |wrapper| strategy::find(entry?, wrapper);
    let limit = find("pendingMessageLimitStrategy");
    let pending_limit = limit.and_then(|own| read_limit(own.sets(origins, "pending-limit")));
    let eviction = match (pending_limit, find("messageEvictionStrategy")) {
        (Some(_), strategy) => {
            (strategy.and_then(|own| read_eviction(own, origins))).unwrap_or(Eviction::Oldest)
        }
        (None, Some(strategy)) => {
            let text = format!(
                "{strategy} has no effect without a pending limit, as in ActiveMQ; \
                 set one with <constantPendingMessageLimitStrategy limit=\"1000\"/>"
            );
            strategy.dismiss(Verdict::Adjusted, text);
            Eviction::None
        }
        (None, None) => Eviction::None,
    };
    TopicPolicy {
        pending_limit: pending_limit.unwrap_or(PendingLimit::Unlimited),
        eviction,
        ..TopicPolicy::default()
    }
}

/// `None` is no limit.
fn read_limit(strategy: Node) -> Option<PendingLimit> {
    if strategy.name() == "constantPendingMessageLimitStrategy" {
        // Java's largest int is a common way to write "no limit", so the range is an int's.
        let wanted = format!("a whole number up to {}, or -1 for none", i32::MAX);
        let limit: i32 =
            (strategy.attribute("limit")?).parsed(&wanted, |text| text.parse().ok())?;
        Some(PendingLimit::Constant(
            usize::try_from(limit).ok()?.min(COUNT_MAX),
        ))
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
    if strategy.name() == "uniquePropertyMessageEvictionStrategy" {
        let property = strategy
            .required("propertyName", "TICKER")?
            .sets(origins, "key");
        return property.parsed("a property's name, such as TICKER", |name| {
            (!name.is_empty()).then(|| Eviction::ByKey(name.into()))
        });
    }
    Some(match strategy.sets(origins, "eviction").name() {
        "oldestMessageEvictionStrategy" => Eviction::Oldest,
        _ => Eviction::OldestLowestPriority,
    })
}
