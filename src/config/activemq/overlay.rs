//! Merges two of ActiveMQ's maps of patterns into one.
//!
//! ActiveMQ looks a destination up in its policy map and in its redelivery map, each by itself.
//! Here one entry applies whole, so there must be one for every region in which the two meet.

use std::sync::Arc;

use crate::config::Policies;
use crate::message::{Pattern, TEMPORARY_PREFIX};

/// Changes each destination's policy by what `extras` has for that destination.
pub(super) fn overlay<P: Clone, E>(
    policies: &mut Policies<P>,
    mut extras: Policies<E>,
    change: impl Fn(&mut P, &E),
) {
    set_temporaries_apart(policies);
    set_temporaries_apart(&mut extras);

    let mut patterns: Vec<_> = policies
        .entries
        .iter()
        .map(|(own, _)| own.clone())
        .collect();
    for (extra, _) in &extras.entries {
        let shared = policies
            .entries
            .iter()
            .filter_map(|(own, _)| intersection(own, extra));
        for pattern in shared.chain([extra.clone()]) {
            if !patterns.iter().any(|known| is_same(known, &pattern)) {
                patterns.push(pattern);
            }
        }
    }
    let changed = |policy: &P, extra: &E| {
        let mut policy = policy.clone();
        change(&mut policy, extra);
        Arc::new(policy)
    };
    let entry = |pattern: Pattern| {
        let policy = changed(policies.lookup(&pattern), extras.lookup(&pattern));
        (pattern, policy)
    };
    *policies = Policies {
        entries: patterns.into_iter().map(entry).collect(),
        default: changed(&policies.default, &extras.default),
    };
}

/// In ActiveMQ not even `>` matches a temporary destination. Without an entry it has the default.
fn set_temporaries_apart<P>(policies: &mut Policies<P>) {
    let all = Pattern::new(&format!("{TEMPORARY_PREFIX}>")).expect("it is a pattern");
    let patterns = || policies.entries.iter().map(|(own, _)| own);
    if patterns().any(|own| intersection(own, &all).is_some())
        && !patterns().any(|own| is_same(own, &all))
    {
        policies.entries.push((all, policies.default.clone()));
    }
}

fn is_same(one: &Pattern, other: &Pattern) -> bool {
    one.covers(other) && other.covers(one)
}

/// The pattern of the names that both match.
fn intersection(one: &Pattern, other: &Pattern) -> Option<Pattern> {
    let (mut one, mut other) = (one.as_str().split('.'), other.as_str().split('.'));
    let mut words = Vec::new();
    loop {
        match (one.next(), other.next()) {
            (None, None) => break,
            (Some(">" | "#"), word) => {
                words.extend(word.into_iter().chain(other));
                break;
            }
            (word, Some(">" | "#")) => {
                words.extend(word.into_iter().chain(one));
                break;
            }
            (Some("*"), Some(word)) | (Some(word), Some("*")) => words.push(word),
            (Some(word), Some(same)) if word == same => words.push(word),
            _ => return None,
        }
    }
    Pattern::new(&words.join(".")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of one to three of `words` that is a pattern.
    fn patterns(words: &[&str]) -> Vec<Pattern> {
        let mut texts = Vec::new();
        for first in words {
            texts.push((*first).to_owned());
            for second in words {
                texts.push(format!("{first}.{second}"));
                texts.extend(
                    words
                        .iter()
                        .map(|third| format!("{first}.{second}.{third}")),
                );
            }
        }
        texts
            .iter()
            .filter_map(|text| Pattern::new(text).ok())
            .collect()
    }

    #[test]
    fn an_intersection_matches_just_what_both_match() {
        let (names, all) = (patterns(&["A", "B"]), patterns(&["A", "B", "*", ">"]));
        for one in &all {
            for other in &all {
                let both = intersection(one, other);
                for name in &names {
                    let found = both.as_ref().is_some_and(|both| both.covers(name));
                    assert_eq!(
                        found,
                        one.covers(name) && other.covers(name),
                        "{one} {other} {name}"
                    );
                }
            }
        }
    }
}
