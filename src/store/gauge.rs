//! Decides whether the disk is full, and keeps the ballast for when it really is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::directory::Directory;
use super::disk::{Disk, Space};
use super::error::StoreError;
use super::file_name::FileName;
use super::options::Options;

/// Other programs fill the disk too, so it is measured now and then even if the store is steady.
const ROUNDS_UNMEASURED_MAX: u32 = 256;
/// Below `usage_max`, the most that must come free before the disk counts as having room again.
const SLACK_BYTES_MAX: u64 = 256 << 20;

pub struct Gauge<D> {
    dir: Directory<D>,
    options: Options,
    ballast_name: FileName,
    ballast: Ballast,
    /// Of all shards.
    store_bytes: Arc<AtomicU64>,
    own_bytes: u64,
    is_over_limit: bool,
    rounds_unmeasured: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ballast {
    /// The shard has stored nothing yet.
    Unneeded,
    Held,
    /// The disk ran out, and is full until the ballast is back.
    Released,
}

impl<D: Disk> Gauge<D> {
    pub fn new(
        dir: Directory<D>,
        options: Options,
        shard: u32,
        store_bytes: Arc<AtomicU64>,
    ) -> Self {
        Self {
            dir,
            options,
            ballast_name: FileName::Ballast(shard),
            ballast: Ballast::Unneeded,
            store_bytes,
            own_bytes: 0,
            is_over_limit: false,
            rounds_unmeasured: 0,
        }
    }

    /// An earlier run left the ballast.
    pub fn adopt_ballast(&mut self) {
        self.ballast = Ballast::Held;
    }

    pub fn is_full(&self) -> bool {
        self.is_over_limit || self.ballast == Ballast::Released
    }

    /// Returns whether this changed anything, so that trying again makes sense.
    pub fn run_out(&mut self) -> Result<bool, StoreError> {
        let is_news = self.ballast != Ballast::Released;
        if is_news {
            self.ballast = Ballast::Released;
            self.dir.remove(self.ballast_name)?;
        }
        Ok(is_news)
    }

    /// Tells the other shards what this one's files take.
    pub fn count(&mut self, own_bytes: u64) {
        if own_bytes != self.own_bytes {
            (self.store_bytes).fetch_add(own_bytes.wrapping_sub(self.own_bytes), Relaxed);
            (self.own_bytes, self.rounds_unmeasured) = (own_bytes, ROUNDS_UNMEASURED_MAX);
        }
    }

    pub fn is_due(&mut self) -> bool {
        self.rounds_unmeasured += 1;
        self.rounds_unmeasured > ROUNDS_UNMEASURED_MAX || self.is_full()
    }

    /// `is_behind` says that some work is still waiting for room.
    pub fn measure(&mut self, is_behind: bool) -> Result<(), StoreError> {
        self.rounds_unmeasured = 0;
        let space = self.dir.space()?;
        self.is_over_limit = self.is_over(space);
        let room_wanted = 2 * (self.options.ballast_bytes + self.options.journal_file_bytes);
        let wants_ballast = match self.ballast {
            Ballast::Unneeded => self.own_bytes > 0,
            Ballast::Held => false,
            Ballast::Released => {
                !is_behind && space.free_bytes >= room_wanted.min(space.total_bytes / 4)
            }
        };
        if wants_ballast {
            self.take_on_ballast()?;
        }
        Ok(())
    }

    /// A limit that has been passed is a little lower, so that producers do not flap at it.
    fn is_over(&self, space: Space) -> bool {
        let lowered = |limit: u64, slack: u64| limit - slack * u64::from(self.is_over_limit);
        let used_max = (space.total_bytes as f64 * self.options.usage_max) as u64;
        let used_max = lowered(used_max, (used_max / 50).min(SLACK_BYTES_MAX));
        let used = space.total_bytes.saturating_sub(space.free_bytes);
        let bytes_max = self.options.bytes_max.map(|max| lowered(max, max / 10));
        (self.options.usage_max < 1.0 && used > used_max)
            || bytes_max.is_some_and(|max| self.store_bytes.load(Relaxed) > max)
    }

    fn take_on_ballast(&mut self) -> Result<(), StoreError> {
        // It is never empty, because allocating nothing is an error.
        let bytes = self.options.ballast_bytes.max(1);
        match (self.dir.create(self.ballast_name)).and_then(|file| file.allocate(bytes)) {
            Ok(()) => self.ballast = Ballast::Held,
            Err(error) if error.is_out_of_space() => {
                self.ballast = Ballast::Released;
                self.dir.remove(self.ballast_name)?;
            }
            Err(error) if error.is_shortage() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
