//! Slow work that a keeper hands to another thread, so that no sync waits behind it.

use super::directory::Directory;
use super::disk::Disk;
use super::error::StoreError;
use super::file_name::{Draft, FileName, Series};
use super::gauge::Gauge;
use super::history::{Mood, Plan};
use super::journal::Journal;
use super::recovery;

/// After a chore has failed for want of room, no other starts for this many rounds of work.
const PAUSE_ROUNDS: u32 = 1000;
/// What a round without work counts for.
const IDLE_ROUNDS: u32 = 100;

/// It touches no file that the keeper is using. The store's lock must be held while it runs.
pub struct Chore<D: Disk> {
    dir: Directory<D>,
    series: Series,
    task: Task,
}

#[derive(Debug)]
enum Task {
    Spare { bytes: u64 },
    Compact(Plan),
}

/// For `Keeper::chore_done`.
#[derive(Debug)]
pub struct ChoreDone {
    task: Task,
    result: Result<Made, StoreError>,
}

/// The file that a chore made.
#[derive(Debug)]
pub(super) struct Made {
    pub bytes: u64,
    /// Of items and promises.
    pub live_count: u64,
}

impl<D: Disk> Chore<D> {
    pub fn run(self) -> ChoreDone {
        let (draft, result) = match &self.task {
            Task::Spare { bytes } => (Draft::Spare, self.make_spare(*bytes)),
            Task::Compact(plan) => (
                Draft::Snapshot,
                recovery::compact(&self.dir, self.series, plan),
            ),
        };
        if result.is_err() {
            // The first error is the one to report, and the next start removes drafts too.
            let _ = self.dir.remove(FileName::Draft(self.series.shard, draft));
        }
        let task = self.task;
        ChoreDone { task, result }
    }

    fn make_spare(&self, bytes: u64) -> Result<Made, StoreError> {
        let file = (self.dir).create(FileName::Draft(self.series.shard, Draft::Spare))?;
        file.write_zeros(bytes)?;
        file.sync()?;
        let live_count = 0;
        Ok(Made { bytes, live_count })
    }
}

/// Decides which chores are due.
#[derive(Default)]
pub(super) struct Chores {
    is_making_spare: bool,
    compaction: Compaction,
    pause_rounds: u32,
}

#[derive(Default, PartialEq, Eq)]
enum Compaction {
    #[default]
    WhenOvergrown,
    Wanted,
    Running,
}

impl Chores {
    pub fn is_paused(&self) -> bool {
        self.pause_rounds > 0
    }

    pub fn end_pause(&mut self) {
        self.pause_rounds = 0;
    }

    pub fn count_round(&mut self, is_idle: bool) {
        let rounds = if is_idle { IDLE_ROUNDS } else { 1 };
        self.pause_rounds = self.pause_rounds.saturating_sub(rounds);
    }

    /// Closes the active file early, if compacting it with the rest would free much.
    pub fn cut_if_wasteful<D: Disk>(
        &mut self,
        journal: &mut Journal<D>,
        mood: Mood,
    ) -> Result<(), StoreError> {
        if self.compaction != Compaction::WhenOvergrown || self.is_paused() {
            return Ok(());
        }
        let is_large = journal.history.bytes() + journal.active_bytes() > journal.file_bytes_max;
        if (journal.history).is_mostly_waste(journal.churn, is_large, mood) {
            journal.close()?;
            self.compaction = Compaction::Wanted;
        }
        Ok(())
    }

    pub fn take<D: Disk>(&mut self, journal: &Journal<D>, is_full: bool) -> Option<Chore<D>> {
        if self.is_paused() {
            return None;
        }
        let spare = journal.spare_wanted();
        let task = if let Some(bytes) = spare.filter(|_| !self.is_making_spare && !is_full) {
            self.is_making_spare = true;
            Task::Spare { bytes }
        } else {
            let is_due = match self.compaction {
                Compaction::WhenOvergrown => journal.history.is_overgrown(journal.file_bytes_max),
                Compaction::Wanted => true,
                Compaction::Running => false,
            };
            let plan = is_due.then(|| journal.history.plan())??;
            self.compaction = Compaction::Running;
            Task::Compact(plan)
        };
        Some(Chore {
            dir: journal.dir.clone(),
            series: journal.series,
            task,
        })
    }

    pub fn finish<D: Disk>(
        &mut self,
        done: ChoreDone,
        journal: &mut Journal<D>,
        gauge: &mut Gauge<D>,
    ) -> Result<(), StoreError> {
        let is_spare = matches!(done.task, Task::Spare { .. });
        match is_spare {
            true => self.is_making_spare = false,
            false => self.compaction = Compaction::WhenOvergrown,
        }
        match (done.task, done.result) {
            (Task::Spare { .. }, Ok(made)) => journal.spare_bytes = Some(made.bytes),
            (Task::Compact(plan), Ok(made)) => {
                (journal.history).compacted(&plan, made.bytes, made.live_count);
            }
            (_, Err(error)) if error.is_shortage() => {
                // A full disk wants no spare, and must be compacted while its ballast's room lasts.
                if !(is_spare && error.is_out_of_space()) {
                    self.pause_rounds = PAUSE_ROUNDS;
                }
                // A disk with no room for a large snapshot may have plenty for the journal.
                if error.is_out_of_space() && (is_spare || gauge.is_full()) {
                    gauge.run_out()?;
                }
            }
            (_, Err(error)) => return Err(error),
        }
        Ok(())
    }
}
