//! A store on a simulated disk. Each shard's keeper works only when it is given a turn, so one
//! journal can be synced while another is not.

use std::collections::VecDeque;
use std::iter;

use freshmq::engine::{Restored, Tick, open_store};
use freshmq::ring::{Doorbell, Ringer};
use freshmq::shard::{DiskEnds, Storage};
use freshmq::store::{Chore, Disk, Keeper, Report, SimDisk, StoreError};

use super::{Sim, ms};

/// Journal files and ballast are sized by the disk, so a small one keeps tests quick.
pub const DISK_BYTES: u64 = 48 << 20;

/// As in the runtime.
pub const IDLE_MS: u64 = 100;

/// Stands in for a shard's disk thread.
pub struct DiskThread {
    keeper: Keeper<SimDisk>,
    ends: DiskEnds,
    /// Those for which the ring has had no room.
    reports: VecDeque<Report>,
    chores: VecDeque<Chore<SimDisk>>,
    idle_at: Option<Tick>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Frozen,
    /// Its shard is left running, so that it has every chance to confirm what it must not.
    Failed,
}

impl DiskThread {
    pub fn start(
        (restored, keeper): (Restored, Keeper<SimDisk>),
        shard: Ringer,
    ) -> (Storage, Self) {
        let (storage, ends) = Storage::connect(restored, shard, Doorbell::default().ringer());
        let thread = Self {
            keeper,
            ends,
            reports: VecDeque::new(),
            chores: VecDeque::new(),
            idle_at: None,
            state: State::Working,
        };
        (storage, thread)
    }

    pub fn next_due(&self) -> Option<Tick> {
        self.idle_at.filter(|_| self.state == State::Working)
    }

    /// Returns whether there was anything to do. A chore ends a turn later than it is taken.
    fn turn(&mut self, now: Tick) -> Result<bool, StoreError> {
        let batches: Vec<_> = iter::from_fn(|| self.ends.batches.pop()).collect();
        self.ends.batches.release();
        let is_idle = self.idle_at.take_if(|at| *at <= now).is_some();
        let has_work = !batches.is_empty() || is_idle || !self.chores.is_empty();
        let mut report = |report| self.reports.push_back(report);
        if !batches.is_empty() {
            self.keeper.work(batches.into_iter(), &mut report)?;
        }
        if is_idle {
            self.keeper.idle(report)?;
        }
        if let Some(chore) = self.chores.pop_front() {
            self.keeper.chore_done(chore.run())?;
        }
        (self.chores).extend(iter::from_fn(|| self.keeper.take_chore()));
        self.idle_at =
            (self.keeper.wants_idle()).then(|| self.idle_at.unwrap_or(now + ms(IDLE_MS)));
        Ok(has_work || !self.chores.is_empty())
    }

    fn send_reports(&mut self) -> bool {
        let count = self.ends.reports.room().min(self.reports.len());
        for report in self.reports.drain(..count) {
            assert!(self.ends.reports.push(report).is_ok());
        }
        self.ends.reports.flush();
        count > 0
    }
}

impl Sim {
    /// The same broker, with a data directory.
    pub fn stored(self) -> Self {
        self.stored_on(0, DISK_BYTES)
    }

    pub fn stored_on(mut self, seed: u64, disk_bytes: u64) -> Self {
        let disk = self.disk.insert(SimDisk::new(seed));
        disk.set_capacity(disk_bytes);
        self.restart(self.shards()).unwrap();
        self
    }

    pub fn disk(&self) -> &SimDisk {
        self.disk.as_ref().expect("it has no store")
    }

    /// Kills the broker, and starts another on the disk as it is. Its peers hear no more.
    pub fn restart(&mut self, shards: usize) -> Result<(), StoreError> {
        self.cores.clear();
        self.peers.iter_mut().for_each(|peer| peer.reads = false);
        (self.epoch_ms, self.tick) = (self.wall_ms(), Tick::ZERO);
        self.starts += 1;
        let opened = open_store(self.disk().clone(), &self.config, shards, self.starts)?;
        self.start(shards, opened.shards);
        Ok(())
    }

    /// Loses some of what was not synced, and starts again.
    pub fn cut_power(&mut self) {
        self.disk().cut_power();
        self.restart(self.shards()).unwrap();
        self.run();
    }

    /// Gives a shard's disk thread one turn. Returns whether it had work.
    pub fn turn_disk(&mut self, shard: usize) -> bool {
        let thread = self.cores[shard].disk.as_mut();
        let Some(thread) = thread.filter(|thread| thread.state == State::Working) else {
            return false;
        };
        let result = thread.turn(self.tick);
        let has_sent = thread.send_reports();
        match result {
            Ok(had_work) => had_work || has_sent,
            Err(error) => {
                thread.state = State::Failed;
                self.disk_error.get_or_insert(error.to_string());
                true
            }
        }
    }

    /// A frozen thread neither writes nor reads.
    pub fn set_disk_frozen(&mut self, shard: usize, is_frozen: bool) {
        let thread = self.cores[shard].disk.as_mut().expect("it has no store");
        thread.state = match (thread.state, is_frozen) {
            (State::Failed, _) => State::Failed,
            (_, true) => State::Frozen,
            (_, false) => State::Working,
        };
    }

    pub fn freeze_disk(&mut self, shard: usize) {
        self.run();
        self.set_disk_frozen(shard, true);
    }

    pub fn thaw_disk(&mut self, shard: usize) {
        self.set_disk_frozen(shard, false);
        self.run();
    }

    /// Lets the disk threads sync and tidy up what nobody waits for.
    pub fn rest_disks(&mut self) {
        self.advance(ms(3 * IDLE_MS));
    }

    pub fn copies_on_disk(&self, text: &str) -> usize {
        let files = self.disk().list().unwrap().into_iter();
        let files = files.map(|(name, bytes)| self.disk().view(&name, 0..bytes).unwrap());
        files
            .map(|file| String::from_utf8_lossy(&file).matches(text).count())
            .sum()
    }

    pub fn page_files(&self) -> usize {
        let files = self.disk.iter().flat_map(|disk| disk.list().unwrap());
        files.filter(|(name, _)| name.contains("page")).count()
    }
}
