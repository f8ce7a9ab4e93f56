//! Gives a bounded number of names a series of their own, and sums the rest.
//!
//! A series adds up what its rows have grown by. So none falls, and nothing is counted twice, when
//! a row is deleted or moves from the rest to a series of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::config::without_controls;

pub const OTHER: &str = "(other)";
pub const TEMPORARY: &str = "(temporary)";

/// A series for each label, in each group. A label has no control characters, for the sake of
/// whoever prints it, and names that then read the same share their series.
pub struct Labels<G, S>(BTreeMap<G, BTreeMap<String, Entry<S>>>);

#[derive(Default)]
struct Entry<S> {
    series: S,
    is_present: bool,
}

impl<G, S> Default for Labels<G, S> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<G: Copy + Ord, S: Default> Labels<G, S> {
    /// Takes every row's group, name and weight. A name keeps its series for as long as it exists.
    /// Room that is left goes to the heaviest.
    pub fn admit<'a>(&mut self, rows: impl Iterator<Item = (G, &'a str, u64)>, names_max: usize) {
        let mut waiting = Vec::new();
        for (group, name, weight) in rows {
            let label = without_controls(name);
            match self.0.entry(group).or_default().get_mut(&*label) {
                Some(entry) => entry.is_present = true,
                None => waiting.push((Reverse(weight), group, label)),
            }
        }
        let mut room = names_max;
        for entries in self.0.values_mut() {
            entries.retain(|label, entry| {
                let stays = std::mem::take(&mut entry.is_present) && room > 0 && !is_sum(label);
                room -= usize::from(stays);
                stays || is_sum(label)
            });
        }
        if room > 0 {
            waiting.sort_unstable();
        }
        for (_, group, label) in waiting {
            let entries = self.0.entry(group).or_default();
            let is_free = is_sum(&label);
            if is_free || room > 0 {
                let is_new = entries
                    .insert(label.into_owned(), Entry::default())
                    .is_none();
                room -= usize::from(is_new && !is_free);
            }
        }
    }

    /// The series that a name counts in.
    pub fn series(&mut self, group: G, name: &str) -> &mut S {
        let (entries, label) = (self.0.entry(group).or_default(), without_controls(name));
        if !entries.contains_key(&*label) && !entries.contains_key(OTHER) {
            entries.insert(OTHER.to_owned(), Entry::default());
        }
        let label = if entries.contains_key(&*label) {
            &label
        } else {
            OTHER
        };
        &mut entries.get_mut(label).expect("it is there").series
    }

    pub fn iter(&self) -> impl Iterator<Item = (G, &str, &S)> {
        self.0.iter().flat_map(|(&group, entries)| {
            (entries.iter()).map(move |(label, entry)| (group, label.as_str(), &entry.series))
        })
    }

    pub fn for_each(&mut self, change: impl FnMut(&mut S)) {
        let entries = self.0.values_mut().flat_map(BTreeMap::values_mut);
        entries.map(|entry| &mut entry.series).for_each(change);
    }
}

fn is_sum(label: &str) -> bool {
    label == OTHER || label == TEMPORARY
}
