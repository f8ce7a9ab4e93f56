//! Finds the regions in which patterns overlap.
//!
//! Here one entry applies whole. A dialect that takes a destination's settings from several
//! entries therefore needs one for every region in which they meet.

use std::collections::HashSet;

use crate::config::entries::spelling;
use crate::message::Pattern;

/// With wildcards, written and derived together. n patterns can overlap in 2ⁿ ways.
const WILDCARDS_MAX: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error(
    "the patterns with wildcards and their overlaps number more than {WILDCARDS_MAX}; \
     use fewer, or ones that overlap less"
)]
pub struct TooManyOverlaps;

/// Returns `patterns`, each once and in their order, and then every intersection of some of them.
///
/// Of those that match a name, one is then covered by all the others, so `Policies::lookup` finds
/// it. The written patterns that cover that one are just those that match the name.
pub fn close(patterns: impl IntoIterator<Item = Pattern>) -> Result<Vec<Pattern>, TooManyOverlaps> {
    let mut seen = HashSet::new();
    let mut closed: Vec<_> = (patterns.into_iter())
        .filter(|pattern| seen.insert(spelling(pattern)))
        .collect();
    // What an exact name shares with any pattern is itself.
    let is_wild = |pattern: &Pattern| pattern.exact().is_none();
    let mut wild: Vec<_> = closed.iter().filter(|own| is_wild(own)).cloned().collect();
    let written = wild.len();
    let mut next = 0;
    while next < wild.len() {
        if wild.len() > WILDCARDS_MAX {
            return Err(TooManyOverlaps);
        }
        for other in 0..written.min(next) {
            if let Some(both) = intersection(&wild[other], &wild[next])
                && seen.insert(spelling(&both))
            {
                closed.push(both.clone());
                wild.push(both);
            }
        }
        next += 1;
    }
    Ok(closed)
}

/// The pattern of the names that both match.
pub fn intersection(one: &Pattern, other: &Pattern) -> Option<Pattern> {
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

    #[test]
    fn after_closing_every_name_has_one_narrowest_pattern() {
        let written = ["A.>", "*.B.#", "*.*.A", "*.B.>", "B", "A.*"];
        let closed = close(written.map(|text| Pattern::new(text).unwrap())).unwrap();
        for name in patterns(&["A", "B", "C"]) {
            let matching = || closed.iter().filter(|own| own.covers(&name));
            let narrowest = matching().filter(|own| matching().all(|other| other.covers(own)));
            assert_eq!(narrowest.count(), matching().count().min(1), "{name}");
        }
    }

    #[test]
    fn patterns_that_overlap_in_too_many_ways_are_refused() {
        let one_word_fixed = |at| {
            let mut words = ["*"; 40];
            words[at] = "A";
            Pattern::new(&words.join(".")).unwrap()
        };
        assert!(close((0..40).map(one_word_fixed)).is_err());
    }
}
