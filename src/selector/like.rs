//! `LIKE` patterns, matched in one pass over the text.

use std::collections::BTreeMap;

use super::error::Cause;

/// A search keeps one bit for each character of a stretch that has a `_`.
pub(super) const STRETCH_CHARS_MAX: usize = u128::BITS as usize;

/// A part of a pattern that has no `%`. `None` is a `_`.
type Stretch = Vec<Option<char>>;

pub(super) struct Pattern {
    head: Stretch,
    /// Each is taken at its first occurrence, which leaves the most text for the others. So no
    /// choice is ever undone.
    middle: Vec<Search>,
    /// What follows the last `%`, if there is one.
    tail: Option<Stretch>,
}

enum Search {
    Literal(String),
    /// The shift-and algorithm. Bit `n` of a mask says that a character fits place `n`.
    Masked {
        masks: BTreeMap<char, u128>,
        wildcards: u128,
        last: u128,
    },
}

impl Pattern {
    pub(super) fn new(pattern: &str, escape: Option<char>) -> Result<Self, Cause> {
        let mut closed = Vec::new();
        let mut open = Stretch::new();
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            // JMS leaves open what an escape means before any other character. As in ActiveMQ,
            // it is then no escape.
            let is_special = |&next: &char| matches!(next, '%' | '_') || next == character;
            if Some(character) == escape
                && let Some(escaped) = characters.next_if(is_special)
            {
                open.push(Some(escaped));
                continue;
            }
            match character {
                '%' => closed.push(std::mem::take(&mut open)),
                '_' => open.push(None),
                _ => open.push(Some(character)),
            }
        }
        let mut closed = closed.into_iter();
        let (head, tail) = match closed.next() {
            Some(head) => (head, Some(open)),
            None => (open, None),
        };
        let middle = closed.filter(|stretch| !stretch.is_empty());
        let middle = middle.map(Search::new).collect::<Result<_, _>>()?;
        Ok(Self { head, middle, tail })
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        let mut rest = text.chars();
        if !self.head.iter().all(|&place| fits(place, rest.next())) {
            return false;
        }
        let Some(tail) = &self.tail else {
            return rest.as_str().is_empty();
        };
        (tail.iter().rev()).all(|&place| fits(place, rest.next_back()))
            && (self.middle.iter())
                .try_fold(rest.as_str(), |rest, search| search.after(rest))
                .is_some()
    }
}

fn fits(place: Option<char>, character: Option<char>) -> bool {
    character.is_some() && (place.is_none() || place == character)
}

impl Search {
    fn new(stretch: Stretch) -> Result<Self, Cause> {
        if let Some(literal) = stretch.iter().copied().collect() {
            return Ok(Self::Literal(literal));
        }
        if stretch.len() > STRETCH_CHARS_MAX {
            return Err(Cause::StretchTooLong);
        }
        let mut masks = BTreeMap::new();
        let mut wildcards = 0;
        for (index, place) in stretch.iter().enumerate() {
            match *place {
                Some(character) => *masks.entry(character).or_default() |= 1 << index,
                None => wildcards |= 1 << index,
            }
        }
        Ok(Self::Masked {
            masks,
            wildcards,
            last: 1 << (stretch.len() - 1),
        })
    }

    /// The text that follows the first occurrence.
    fn after<'t>(&self, text: &'t str) -> Option<&'t str> {
        match self {
            Self::Literal(literal) => Some(text.split_once(literal.as_str())?.1),
            Self::Masked {
                masks,
                wildcards,
                last,
            } => {
                let mut rest = text.chars();
                let mut prefixes = 0;
                while prefixes & last == 0 {
                    let mask = masks.get(&rest.next()?).unwrap_or(&0) | wildcards;
                    prefixes = (prefixes << 1 | 1) & mask;
                }
                Some(rest.as_str())
            }
        }
    }
}
