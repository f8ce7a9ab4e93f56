//! Reads a topic entry's pending limit and eviction strategy.

use roxmltree::Node;

use super::document::Reader;
use super::{PARENTS, name};
use crate::config::entries::PREFETCH_MULTIPLES;
use crate::config::{ConfigError, Eviction, PendingLimit, TopicPolicy};

pub(super) const CONSTANT_LIMIT: &str = "constantPendingMessageLimitStrategy";
pub(super) const PREFETCH_LIMIT: &str = "prefetchRatePendingMessageLimitStrategy";
pub(super) const OLDEST: &str = "oldestMessageEvictionStrategy";
pub(super) const LOWEST_PRIORITY: &str = "oldestMessageWithLowestPriorityEvictionStrategy";
pub(super) const UNIQUE_PROPERTY: &str = "uniquePropertyMessageEvictionStrategy";

/// ActiveMQ's own default.
const MULTIPLIER_DEFAULT: f64 = 0.5;

pub(super) fn read(reader: &mut Reader, entry: Node) -> Result<TopicPolicy, ConfigError> {
    let limit = find_strategy(reader, entry, &[CONSTANT_LIMIT, PREFETCH_LIMIT])?;
    let eviction = find_strategy(reader, entry, &[OLDEST, LOWEST_PRIORITY, UNIQUE_PROPERTY])?;
    let policy = TopicPolicy {
        pending_limit: match limit {
            Some(strategy) => read_limit(reader, strategy)?,
            None => PendingLimit::Unlimited,
        },
        eviction: match eviction {
            Some(strategy) => read_eviction(reader, strategy)?,
            None => Eviction::Oldest,
        },
        ..TopicPolicy::default()
    };
    if policy.pending_limit == PendingLimit::Unlimited {
        let text = format!(
            "this entry sets no pending limit, so a subscriber's backlog is bounded at {} MiB \
             and then evicted, not spooled to disk; set one with <{CONSTANT_LIMIT} limit=\"1000\"/>",
            policy.pending_bytes_max >> 20
        );
        reader.note(limit.unwrap_or(entry), text);
    }
    Ok(policy)
}

/// Published examples put strategies in the wrong wrapper, and a strategy's name says what it is
/// for. So one counts in any wrapper, or in none.
fn find_strategy<'n, 'input>(
    reader: &mut Reader,
    entry: Node<'n, 'input>,
    names: &[&str],
) -> Result<Option<Node<'n, 'input>>, ConfigError> {
    let wrappers = entry.children().filter(|&child| {
        PARENTS.contains(&(name(child), "policyEntry")) && child.first_element_child().is_some()
    });
    let mut found = None;
    for parent in wrappers.chain([entry]) {
        reader.enter(parent);
        for strategy in parent
            .children()
            .filter(|&child| names.contains(&name(child)))
        {
            if let Some(first) = found.replace(strategy) {
                return Err(reader.contradiction(first, strategy));
            }
            reader.enter(strategy);
            let (own, actual) = (name(strategy), name(parent));
            let misplaced = |&&(known, home): &&(&str, &str)| known == own && home != actual;
            if let Some((_, home)) = PARENTS.iter().find(misplaced) {
                let text = format!("<{own}> is applied, but belongs in <{home}>, not <{actual}>");
                reader.note(strategy, text);
            }
        }
    }
    Ok(found)
}

fn read_limit(reader: &mut Reader, strategy: Node) -> Result<PendingLimit, ConfigError> {
    if name(strategy) == CONSTANT_LIMIT {
        let Some(text) = reader.value(strategy, "limit")? else {
            return Ok(PendingLimit::Unlimited);
        };
        // Java's largest int is a common way to write "no limit", so the range is an int's.
        match text.parse::<i32>().map(usize::try_from) {
            Ok(Ok(count)) => Ok(PendingLimit::Constant(count)),
            Ok(Err(_negative)) => Ok(PendingLimit::Unlimited),
            Err(_) => {
                let max = i32::MAX;
                let text = format!(
                    "`limit` cannot be \"{text}\"; it must be a whole number up to {max}, or -1 for none"
                );
                Err(reader.bad_value(strategy, "limit", text))
            }
        }
    } else {
        let Some(text) = reader.value(strategy, "multiplier")? else {
            return Ok(PendingLimit::PrefetchMultiple(MULTIPLIER_DEFAULT));
        };
        match text.parse() {
            Ok(multiple) if PREFETCH_MULTIPLES.contains(&multiple) => {
                Ok(PendingLimit::PrefetchMultiple(multiple))
            }
            Ok(multiple) if multiple < 0.0 => Ok(PendingLimit::Unlimited),
            _ => {
                let max = PREFETCH_MULTIPLES.end();
                let text = format!(
                    "`multiplier` cannot be \"{text}\"; it must be a number such as 2.5, up to {max}"
                );
                Err(reader.bad_value(strategy, "multiplier", text))
            }
        }
    }
}

fn read_eviction(reader: &mut Reader, strategy: Node) -> Result<Eviction, ConfigError> {
    match name(strategy) {
        OLDEST => Ok(Eviction::Oldest),
        LOWEST_PRIORITY => Ok(Eviction::OldestLowestPriority),
        _ => match reader.value(strategy, "propertyName")? {
            Some(property) if !property.is_empty() => Ok(Eviction::ByKey(property.into())),
            _ => Err(reader.missing(strategy, "propertyName", "TICKER")),
        },
    }
}
