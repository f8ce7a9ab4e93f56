//! Keeps a crossing's number true to its message. The next broker drops a number that it has seen,
//! and the number follows from a message's place. So a restart must not give a message that may have
//! crossed another place, and conflating must not give its place to another message.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Stock;
use crate::engine::context::Context;
use crate::engine::queue::backlog::Entry;

impl Stock {
    pub fn note_replayable(&mut self) {
        self.renumbering.note(self.next_sequence);
    }

    /// Whether a restart could give it another sequence.
    pub fn is_unsure(&self, entry: &Entry) -> bool {
        self.renumbering.is_unsure(entry.place.sequence()) && self.shelf.keeps(&entry.message)
    }

    /// Of a key's messages that may have crossed,
    /// the last stays where it is, and no message is moved to the place of an earlier one.
    pub(super) fn conflate_crossed(&mut self, cx: &mut Context) {
        let (after, through) = (self.conflated_through, self.crossed_through);
        let has_any = after < through && self.subscription.is_none();
        let Some(keys) = self.keys.as_ref().filter(|_| has_any) else {
            return;
        };
        let entries = (self.backlog.ranks_from(after + 1))
            .flat_map(|rank| rank.take_while(move |own| own.place.sequence() <= through));
        for place in keys.overtaken(entries) {
            self.renumbering.note_all(self.next_sequence);
            self.evict(cx, place);
        }
    }

    /// A price that came by a link may go on by another before it is on disk. A crash then brings
    /// back the one before, and the next broker would take that and drop this one as a repeat. So it
    /// waits for the disk. In an older place a busy key would wait for ever, so there it gets a
    /// number that it will not have again.
    #[inline(never)]
    pub(super) fn guard_successor(&mut self, cx: &Context, entry: &mut Entry) {
        let mut journey = entry.message.journey();
        if journey.crossing == 0 || self.subscription.is_some() || !self.shelf.keeps(&entry.message)
        {
            return;
        }
        if entry.place.sequence() == self.next_sequence {
            return self.note_replayable();
        }
        journey.crossing =
            xxh3_64_with_seed(&self.next_sequence.to_le_bytes(), journey.crossing).max(1);
        self.uncharge(cx, entry);
        entry.message = entry.message.with_journey(&journey);
        self.charge(cx, entry);
    }
}
