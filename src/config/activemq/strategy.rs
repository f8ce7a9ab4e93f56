//! Finds a strategy in a `policyEntry`.
//!
//! Published examples put strategies in the wrong wrapper, and a strategy's name says what it is
//! for. So one counts in any wrapper, or in none.

use super::names;
use crate::config::Verdict;
use crate::config::xml::Node;

const WRAPPERS: &[&str] = &[
    "deadLetterStrategy",
    "dispatchPolicy",
    "messageEvictionStrategy",
    "pendingDurableSubscriberPolicy",
    "pendingMessageLimitStrategy",
    "pendingQueuePolicy",
    "pendingSubscriberPolicy",
    "slowConsumerStrategy",
    "subscriptionRecoveryPolicy",
];

/// Takes the one strategy that belongs in the wrapper `home`.
pub(super) fn find<'a>(entry: Node<'a>, home: &str) -> Option<Node<'a>> {
    let alternatives: Vec<_> = names::inside(home, false)
        .filter_map(|(name, row)| (row.verdict == Verdict::Applied).then_some(name))
        .collect();
    let wrappers = (entry.children()).filter(|child| WRAPPERS.contains(&child.name()));
    let inside = wrappers
        .map(Node::take)
        .chain([entry])
        .flat_map(Node::children);
    let strategy = Node::only(inside.filter(|child| alternatives.contains(&child.name())))?;
    let actual = strategy.parent()?;
    if actual.name() != home {
        let text = format!("{strategy} is applied, but belongs in <{home}>, not {actual}");
        strategy.note(Verdict::Adjusted, text);
    }
    Some(strategy)
}
