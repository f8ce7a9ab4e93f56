//! How far a consumer that does not take everything has looked, so that it looks at each waiting
//! message once.

use std::collections::BTreeSet;

use super::backlog::{Backlog, Entry, Place, RANKS};

pub struct Cursor {
    /// Per rank, the first place that it has not looked at.
    unseen: [Place; RANKS],
    /// Places behind that, at which a message has since been put.
    refilled: BTreeSet<Place>,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            unseen: [Place::FIRST; RANKS],
            refilled: BTreeSet::new(),
        }
    }
}

impl Cursor {
    pub fn refill(&mut self, place: Place) {
        if place < self.unseen[place.rank()] {
            self.refilled.insert(place);
        }
    }

    pub fn skip_through(&mut self, sequence: u64) {
        for priority in 0..RANKS as u8 {
            let place = Place::new(priority, sequence);
            self.unseen[place.rank()] = place.next();
        }
    }

    /// The first message in line that it has not looked at.
    pub fn next<'a>(&mut self, backlog: &'a Backlog) -> Option<&'a Entry> {
        let mut unseen = backlog.first();
        while let Some(entry) = unseen
            && entry.place < self.unseen[entry.place.rank()]
        {
            unseen = backlog.first_from(self.unseen[entry.place.rank()]);
        }
        while let Some(&place) = self.refilled.first()
            && unseen.is_none_or(|entry| place < entry.place)
        {
            self.refilled.pop_first();
            if let Some(entry) = backlog.get(place) {
                return Some(entry);
            }
        }
        unseen.inspect(|entry| self.unseen[entry.place.rank()] = entry.place.next())
    }
}
