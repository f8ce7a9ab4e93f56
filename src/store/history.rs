//! A journal's snapshot and closed files, and when it pays to compact them.

use std::collections::VecDeque;
use std::ops::Range;

use super::batch::Churn;

/// Restarts after a crash can leave many small files.
const CLOSED_FILES_MAX: usize = 32;

#[derive(Debug, Default)]
pub struct History {
    /// Of the first closed file. The snapshot has the same number, and there is none before the
    /// first file of all.
    first_number: u64,
    snapshot_bytes: u64,
    closed_bytes: VecDeque<u64>,
    /// Where the records of the last closed file end.
    pub last_end: u64,
    /// What the snapshot holds counts as added.
    pub churn: Churn,
    /// How many deleted holders to overlook. Their sizes are unknown, so this grows while
    /// compacting for their sake frees little.
    deletions_ignored: u64,
}

/// What is to be replaced by a snapshot.
#[derive(Clone, Debug)]
pub struct Plan {
    pub numbers: Range<u64>,
    pub last_end: u64,
    churn: Churn,
}

/// How the keeper is doing.
#[derive(Clone, Copy)]
pub struct Mood {
    pub is_idle: bool,
    pub is_full: bool,
}

impl History {
    pub fn new(first_number: u64, snapshot_bytes: u64) -> Self {
        Self {
            first_number,
            snapshot_bytes,
            ..Self::default()
        }
    }

    pub fn first_number(&self) -> u64 {
        self.first_number
    }

    pub fn next_number(&self) -> u64 {
        self.first_number + self.closed_bytes.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.snapshot_bytes + self.closed_bytes.iter().sum::<u64>()
    }

    pub fn push(&mut self, file_bytes: u64, end: u64, churn: Churn) {
        self.closed_bytes.push_back(file_bytes);
        self.last_end = end;
        self.churn += churn;
    }

    /// Waiting until the files outweigh the snapshot bounds how often a message is copied.
    pub fn is_overgrown(&self, file_bytes_max: u64) -> bool {
        let closed_bytes = self.bytes() - self.snapshot_bytes;
        // A backlog that only grows has nothing to free but the notes of its deliveries.
        let has_waste = 8 * self.churn.ended >= self.churn.added || self.churn.deleted_holders > 0;
        let patience = if has_waste { 1 } else { 8 };
        closed_bytes >= patience * self.snapshot_bytes.max(2 * file_bytes_max)
            || (self.closed_bytes.len() > CLOSED_FILES_MAX
                && closed_bytes >= self.snapshot_bytes / 8)
    }

    /// Settling writes so little that a drained backlog would never outweigh its snapshot.
    /// `active` and `is_large` take in the file that is still open.
    pub fn is_mostly_waste(&self, active: Churn, is_large: bool, mood: Mood) -> bool {
        let mut churn = self.churn;
        churn += active;
        let has_ended = |one_in: u64| churn.ended > 0 && churn.ended * one_in >= churn.added;
        let has_deleted = churn.deleted_holders > self.deletions_ignored;
        match (mood.is_full, mood.is_idle) {
            (true, true) => churn.ended + churn.deleted_holders > 0,
            (true, false) => has_ended(8) || has_deleted,
            (false, true) => is_large && (has_ended(2) || has_deleted),
            (false, false) => false,
        }
    }

    pub fn plan(&self) -> Option<Plan> {
        (!self.closed_bytes.is_empty()).then(|| Plan {
            numbers: self.first_number..self.next_number(),
            last_end: self.last_end,
            churn: self.churn,
        })
    }

    pub fn compacted(&mut self, plan: &Plan, snapshot_bytes: u64, live_count: u64) {
        let count = (plan.numbers.end - self.first_number) as usize;
        let replaced_bytes = self.snapshot_bytes + self.closed_bytes.drain(..count).sum::<u64>();
        self.deletions_ignored = match snapshot_bytes > replaced_bytes / 2 {
            true => self.deletions_ignored.max(2 * plan.churn.deleted_holders),
            false => 0,
        };
        (self.first_number, self.snapshot_bytes) = (plan.numbers.end, snapshot_bytes);
        self.churn.added = self.churn.added - plan.churn.added + live_count;
        self.churn.ended -= plan.churn.ended;
        self.churn.deleted_holders -= plan.churn.deleted_holders;
    }
}
