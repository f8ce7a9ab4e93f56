//! What tests and benches ask of a shard, and the broker never does.

use super::talk::Talk;
use super::{Shard, Socket};
use crate::engine::{Tally, Tick};
use crate::federation::LinkTally;

impl<S: Socket> Shard<S> {
    pub fn conversions(&self) -> u64 {
        self.engine.conversions()
    }

    pub fn has_full_ring(&mut self) -> bool {
        self.mesh.has_full_ring()
    }

    /// The envelopes that it has sent to other shards, and in how many batches.
    pub fn sent_by_mesh(&self) -> (u64, u64) {
        self.mesh.sent
    }

    /// A whole census at once. Its last turn may have been long before `now`.
    pub fn tallies(&self, now: Tick) -> Vec<Tally> {
        let engine = &self.engine;
        let (mut holdings, mut audience) = (engine.begin_holdings(), engine.begin_audience());
        while !engine.go_on_with_holdings(now, &mut holdings) {}
        while !engine.go_on_with_audience(now, &mut audience) {}
        let of_consumers = audience.rows.iter().filter_map(|row| row.tally());
        let rows = holdings.rows.iter().filter_map(|row| row.tally());
        rows.chain(of_consumers).collect()
    }

    pub fn link_tallies(&self) -> Vec<LinkTally> {
        let connected = self
            .clients
            .values()
            .filter_map(|client| match &client.connection {
                Talk::Link(link) => Some(link.tally.clone()),
                _ => None,
            });
        connected.chain(self.dialers.tallies()).collect()
    }
}
