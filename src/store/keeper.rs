//! The disk thread's side of the store.

use super::batch::{BUFFER_BYTES_KEPT_MAX, Batch, Churn, Mark, News, Progress, Report};
use super::chore::{Chore, ChoreDone, Chores};
use super::disk::Disk;
use super::error::StoreError;
use super::gauge::Gauge;
use super::history::Mood;
use super::journal::{Journal, LastBatch};
use super::pages::Pages;

/// Writes one shard's batches, and reads its pages.
///
/// After an error it does nothing more: a sync that failed may have dropped the data, and a second
/// one would succeed without it.
pub struct Keeper<D: Disk> {
    journal: Journal<D>,
    pages: Pages<D>,
    gauge: Gauge<D>,
    /// The next batch of the journal. It outlasts a round only when there is no room for it.
    records: Vec<u8>,
    /// Whether the last try to write it failed.
    is_stuck: bool,
    churn: Churn,
    /// Of the last batch that came.
    received: Mark,
    received_bytes: u64,
    /// Of the last batch that asked for a sync.
    asked: Mark,
    synced: Mark,
    reported: Progress,
    chores: Chores,
    is_idle: bool,
    has_failed: bool,
}

impl<D: Disk> Keeper<D> {
    pub(super) fn new(journal: Journal<D>, pages: Pages<D>, mut gauge: Gauge<D>) -> Self {
        gauge.count(journal.bytes() + pages.bytes());
        Self {
            journal,
            pages,
            gauge,
            records: Vec::new(),
            is_stuck: false,
            churn: Churn::default(),
            received: Mark::default(),
            received_bytes: 0,
            asked: Mark::default(),
            synced: Mark::default(),
            reported: Progress::default(),
            chores: Chores::default(),
            is_idle: false,
            has_failed: false,
        }
    }

    /// Does the batch that recovery made, and tells the log whether the disk is full.
    pub(super) fn start(
        &mut self,
        batch: Option<Batch>,
        report: impl FnMut(Report),
    ) -> Result<(), StoreError> {
        self.gauge.measure(false)?;
        self.work(batch.into_iter(), report)
    }

    /// Does the batches as one, with one sync of the journal if any asks for it. Reads are
    /// answered before that.
    pub fn work(
        &mut self,
        batches: impl Iterator<Item = Batch>,
        mut report: impl FnMut(Report),
    ) -> Result<(), StoreError> {
        self.guarded(|keeper| {
            keeper.is_idle = false;
            let emptied = batches.map(|batch| keeper.accept(batch, &mut report));
            let emptied = emptied.collect();
            keeper.round(emptied, &mut report)
        })
    }

    /// Syncs whatever nobody has asked to have synced, and retries what found no room.
    pub fn idle(&mut self, mut report: impl FnMut(Report)) -> Result<(), StoreError> {
        self.guarded(|keeper| {
            keeper.is_idle = true;
            keeper.round(Vec::new(), &mut report)
        })
    }

    pub fn wants_idle(&self) -> bool {
        let has_loose_ends = self.journal.last_batch() != LastBatch::Witness
            || self.is_behind()
            || self.pages.has_reads()
            || self.gauge.is_full()
            || self.chores.is_paused();
        has_loose_ends && !self.has_failed
    }

    fn guarded(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        if self.has_failed {
            return Err(StoreError::Stopped);
        }
        step(self).inspect_err(|_| self.has_failed = true)
    }

    fn accept(&mut self, mut batch: Batch, report: &mut impl FnMut(Report)) -> Batch {
        self.received = batch.mark;
        self.received_bytes += batch.bytes() as u64;
        if batch.wants_sync {
            self.asked = batch.mark;
        }
        self.churn += batch.churn;
        match self.records.is_empty() {
            true => std::mem::swap(&mut self.records, &mut batch.journal),
            false => self.records.extend_from_slice(&batch.journal),
        }
        for step in batch.steps.drain(..) {
            self.pages.accept(step, &batch.paged, report);
        }
        batch.clear();
        batch
    }

    fn round(
        &mut self,
        emptied: Vec<Batch>,
        report: &mut impl FnMut(Report),
    ) -> Result<(), StoreError> {
        self.pages.sweep()?;
        self.attempt(|keeper| keeper.pages.write(keeper.gauge.is_full()))?;
        self.attempt(|keeper| keeper.pages.read(report))?;
        // A batch's kept items and its records take effect together.
        if !self.pages.has_unwritten_kept() && self.attempt(Self::commit)? {
            let is_wanted = self.asked > self.synced || self.pages.wants_sync();
            if is_wanted || self.is_idle || self.gauge.is_full() {
                self.journal.sync()?;
            }
            if self.journal.last_batch() != LastBatch::Written {
                self.synced = self.received;
                self.pages.notes_synced();
            }
        }
        // Producers are waiting for this, and removing a page can take milliseconds.
        self.report(emptied, report);
        if self.is_idle {
            self.attempt(|keeper| keeper.journal.witness())?;
        }
        self.pages.sweep()?;
        self.gauge.count(self.journal.bytes() + self.pages.bytes());
        if self.gauge.is_due() || self.is_idle {
            self.gauge.measure(self.is_behind())?;
        }
        self.report(Vec::new(), report);
        self.chores.count_round(self.is_idle);
        self.cut_for_compaction()
    }

    /// Returns whether the step is done. If not, it lacked something that may come later.
    fn attempt(
        &mut self,
        mut step: impl FnMut(&mut Self) -> Result<(), StoreError>,
    ) -> Result<bool, StoreError> {
        loop {
            match step(self) {
                Ok(()) => return Ok(true),
                Err(error) if error.is_out_of_space() && self.gauge.run_out()? => {}
                Err(error) if error.is_shortage() => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        // Even unsynced, the journal may reach the disk at any time, so the pages go first.
        self.pages.sync_and_note(&mut self.records)?;
        if !self.records.is_empty() {
            let result = (self.journal).append(&mut self.records, self.gauge.is_full());
            // Room has come free. Compaction must have its turn before the journal uses it all.
            if std::mem::replace(&mut self.is_stuck, result.is_err()) && result.is_ok() {
                self.chores.end_pause();
            }
            result?;
            self.journal.churn += std::mem::take(&mut self.churn);
            self.records.clear();
            self.records.shrink_to(BUFFER_BYTES_KEPT_MAX);
        }
        Ok(())
    }

    fn is_behind(&self) -> bool {
        !self.records.is_empty() || self.pages.is_behind()
    }

    fn report(&mut self, emptied: Vec<Batch>, report: &mut impl FnMut(Report)) {
        let unwritten_bytes = (self.records.len() + self.pages.unwritten_bytes()) as u64;
        let progress = Progress {
            synced: self.synced,
            written_bytes: self.received_bytes.saturating_sub(unwritten_bytes),
            is_full: self.gauge.is_full(),
        };
        if progress != self.reported || !emptied.is_empty() {
            self.reported = progress;
            report(Report(News::Progress(progress, emptied)));
        }
    }

    /// Call this after `work`, `idle` and `chore_done`, until it has no more. Two can be out at
    /// once, and may run in any order.
    pub fn take_chore(&mut self) -> Option<Chore<D>> {
        (!self.has_failed).then(|| self.chores.take(&self.journal, self.gauge.is_full()))?
    }

    pub fn chore_done(&mut self, done: ChoreDone) -> Result<(), StoreError> {
        self.guarded(|keeper| {
            (keeper.chores).finish(done, &mut keeper.journal, &mut keeper.gauge)?;
            (keeper.gauge).count(keeper.journal.bytes() + keeper.pages.bytes());
            keeper.cut_for_compaction()
        })
    }

    fn cut_for_compaction(&mut self) -> Result<(), StoreError> {
        let mood = Mood {
            is_idle: self.is_idle,
            is_full: self.gauge.is_full(),
        };
        self.chores.cut_if_wasteful(&mut self.journal, mood)
    }
}
