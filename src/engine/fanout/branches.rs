//! The feeds of one topic on this shard: one for all of its messages, and one for each different
//! filter. So a filter is applied once however many subscribers have it, and before any eviction.

use super::FeedId;
use crate::engine::{Filter, Origin};

#[derive(Default)]
pub struct Branches {
    pub whole: Option<FeedId>,
    pub filtered: Vec<(Filter, FeedId)>,
    /// Who published the next message, if the home has said.
    pub next_origin: Option<Origin>,
}

impl Branches {
    pub fn find(&self, filter: &Filter) -> Option<FeedId> {
        match filter.is_none() {
            true => self.whole,
            false => (self.filtered.iter()).find_map(|(own, id)| (own == filter).then_some(*id)),
        }
    }

    pub fn add(&mut self, filter: &Filter, id: FeedId) {
        match filter.is_none() {
            true => self.whole = Some(id),
            false => self.filtered.push((filter.clone(), id)),
        }
    }

    /// Returns whether none is left.
    pub fn remove(&mut self, id: FeedId) -> bool {
        self.whole.take_if(|whole| *whole == id);
        self.filtered.retain(|&(_, other)| other != id);
        self.whole.is_none() && self.filtered.is_empty()
    }
}
