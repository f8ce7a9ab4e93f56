//! Which consumer each message group stays with.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::backlog::Place;
use crate::engine::SeatId;

/// Shared by the groups that there is no room to remember one by one.
const BUCKETS: u64 = 1024;

struct Claim {
    seat: SeatId,
    /// The last place at which another consumer has passed over one of the group's messages.
    passed_over: Option<Place>,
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

    pub fn allows(&mut self, group: &str, place: Place, seat: SeatId) -> bool {
        let claim = self.claim_of(xxh3_64(group.as_bytes()));
        let Some(other) = claim.filter(|claim| claim.seat != seat) else {
            return true;
        };
        other.passed_over = other.passed_over.max(Some(place));
        false
    }

    pub fn claim(&mut self, group: &str, seat: SeatId, groups_max: usize) {
        let hash = xxh3_64(group.as_bytes());
        if self.claim_of(hash).is_none() {
            let passed_over = None;
            let claim = Claim { seat, passed_over };
            match self.own.len() < groups_max {
                true => self.own.insert(hash, claim),
                false => self.buckets.insert(hash % BUCKETS, claim),
            };
        }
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
