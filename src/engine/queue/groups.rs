//! Which consumer each message group stays with.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::backlog::{Entry, Place};
use crate::engine::SeatId;

/// Shared by the groups that there is no room to remember one by one.
const BUCKETS: u64 = 1024;

struct Claim {
    seat: SeatId,
    /// A link's does not hold for a message that has crossed one, which has only one way to go.
    is_by_link: bool,
    /// The last place at which another consumer has passed over one of the group's messages.
    passed_over: Option<Place>,
}

impl Claim {
    fn holds_for(&self, entry: &Entry) -> bool {
        !self.is_by_link || !entry.message.has_journey()
    }
}

/// Groups are known by their hash. Two that share one only stay together.
#[derive(Default)]
pub struct Groups {
    own: HashMap<u64, Claim>,
    buckets: HashMap<u64, Claim>,
}

impl Groups {
    fn claim_of(&mut self, hash: u64) -> Option<&mut Claim> {
        (self.own.get_mut(&hash)).or_else(|| self.buckets.get_mut(&(hash % BUCKETS)))
    }

    pub fn is_empty(&self) -> bool {
        self.own.is_empty() && self.buckets.is_empty()
    }

    pub fn allows(&mut self, group: &str, entry: &Entry, seat: SeatId) -> bool {
        let claim = self.claim_of(xxh3_64(group.as_bytes()));
        let Some(other) = claim.filter(|claim| claim.seat != seat && claim.holds_for(entry)) else {
            return true;
        };
        other.passed_over = other.passed_over.max(Some(entry.place));
        false
    }

    /// Returns whether the group has changed hands.
    pub fn claim(
        &mut self,
        group: &str,
        (seat, is_by_link): (SeatId, bool),
        groups_max: usize,
    ) -> bool {
        let (hash, passed_over) = (xxh3_64(group.as_bytes()), None);
        let claim = Claim {
            seat,
            is_by_link,
            passed_over,
        };
        if let Some(old) = self.claim_of(hash) {
            let changes = old.is_by_link && old.seat != seat && !is_by_link;
            if changes {
                *old = claim;
            }
            return changes;
        }
        match self.own.len() < groups_max {
            true => self.own.insert(hash, claim),
            false => self.buckets.insert(hash % BUCKETS, claim),
        };
        false
    }

    /// Frees a group, and returns the last place at which others passed it over.
    pub fn close(&mut self, group: &str) -> Option<Place> {
        self.own.remove(&xxh3_64(group.as_bytes()))?.passed_over
    }

    pub fn free_all_of(&mut self, seat: SeatId) {
        for claims in [&mut self.own, &mut self.buckets] {
            claims.retain(|_, claim| claim.seat != seat);
        }
    }
}
