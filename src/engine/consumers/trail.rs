//! How old the oldest delivery is that a consumer holds, told from its counts at the patrol's looks,
//! so that no message needs a time of its own.
//!
//! It takes deliveries to be settled in order, and each to have been sent as late as the counts
//! allow. So it only ever errs low, and one long job among quick ones does not count.

use std::collections::VecDeque;

use crate::engine::Tick;

/// A mark is at least one part in so many of the trail's age after the last. So a day without an
/// acknowledgement takes under 300.
const SPACING_PARTS: u32 = 32;

/// A consumer's deliveries at one moment.
#[derive(Clone, Copy)]
pub struct Counts {
    pub delivered: u64,
    pub settled: u64,
    pub sent_at: Tick,
    pub moved_at: Tick,
}

#[derive(Default)]
pub struct Trail {
    /// So many had been delivered by then, and not all of them are settled. Oldest first.
    marks: VecDeque<(u64, Tick)>,
    /// How many the last look found settled, and about when the last of them was.
    settled: (u64, Tick),
}

impl Trail {
    pub fn note(&mut self, counts: Counts) {
        self.settled = (counts.settled, self.settled_at(counts));
        while (self.marks.pop_front_if(|mark| mark.0 <= counts.settled)).is_some() {}
        let is_due = match self.marks.front().zip(self.marks.back()) {
            Some((&(_, first_at), &(delivered, last_at))) => {
                let spacing = counts.sent_at.since(first_at) / SPACING_PARTS;
                delivered < counts.delivered && last_at + spacing <= counts.sent_at
            }
            None => counts.settled < counts.delivered,
        };
        if is_due {
            self.marks.push_back((counts.delivered, counts.sent_at));
        }
    }

    /// When the oldest was sent, if it holds several. One alone may be a long job.
    pub fn oldest(&self, counts: Counts) -> Option<Tick> {
        let mark = self.marks.iter().find(|mark| mark.0 > counts.settled);
        (counts.delivered > counts.settled + 1).then(|| mark.map_or(counts.sent_at, |own| own.1))
    }

    /// Unlike `moved_at`, this leaves out a client's word that it has read what it still holds.
    pub fn settled_at(&self, counts: Counts) -> Tick {
        match counts.settled > self.settled.0 {
            true => counts.moved_at,
            false => self.settled.1,
        }
    }
}
