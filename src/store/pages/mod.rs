//! A shard's pages: for each key, a run of memory-mapped files that is read from the front.

mod page;
mod reading;
mod run;

use std::collections::{BTreeSet, HashMap};

pub use page::Page;
use page::Shelf;
pub use run::Run;

use super::batch::{Read, Report, Step};
use super::directory::Directory;
use super::disk::Disk;
use super::error::StoreError;
use super::item::{Key, Position};

/// A round costs nothing for the runs that it has no work for: each set names those that do.
pub struct Pages<D> {
    shelf: Shelf<D>,
    runs: HashMap<Key, Run>,
    unwritten: BTreeSet<Key>,
    /// Their kept span is not what the journal was last told.
    changed: BTreeSet<Key>,
    /// The journal has been told, and not synced since.
    noted: BTreeSet<Key>,
    /// They may have pages that nobody needs.
    untidy: BTreeSet<Key>,
    reads: Vec<Read>,
    /// Of deleted keys that a crash could still bring back.
    condemned: Vec<Run>,
    dead: Vec<Run>,
}

impl<D: Disk> Pages<D> {
    /// No page of the store has a number as high as `next_number`.
    pub fn new(dir: Directory<D>, next_number: u64, runs: Vec<Run>) -> Self {
        Self {
            shelf: Shelf::new(dir, next_number, runs.iter().map(Run::bytes).sum()),
            runs: runs.into_iter().map(|run| (run.key, run)).collect(),
            unwritten: BTreeSet::new(),
            changed: BTreeSet::new(),
            noted: BTreeSet::new(),
            untidy: BTreeSet::new(),
            reads: Vec::new(),
            condemned: Vec::new(),
            dead: Vec::new(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.shelf.bytes
    }

    fn among<'a>(&'a self, keys: &'a BTreeSet<Key>) -> impl Iterator<Item = &'a Run> {
        keys.iter().filter_map(|key| self.runs.get(key))
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.among(&self.unwritten).map(Run::unwritten_bytes).sum()
    }

    pub fn has_unwritten_kept(&self) -> bool {
        self.among(&self.unwritten).any(Run::has_unwritten_kept)
    }

    pub fn is_behind(&self) -> bool {
        !self.unwritten.is_empty() || !self.changed.is_empty()
    }

    pub fn has_reads(&self) -> bool {
        !self.reads.is_empty()
    }

    /// Whether whole pages could go, if only the journal were synced.
    pub fn wants_sync(&self) -> bool {
        !self.condemned.is_empty() || self.among(&self.noted).any(Run::has_pinned_page)
    }

    /// Does no I/O, so that all of a round's items for one key are written together.
    pub fn accept(&mut self, step: Step, paged: &[u8], report: &mut impl FnMut(Report)) {
        match step {
            Step::Write {
                key,
                page_bytes,
                records,
                has_kept,
            } => {
                let run = self.runs.entry(key).or_insert_with(|| Run::new(key));
                run.push(&paged[records], page_bytes as u64, has_kept);
                self.unwritten.insert(key);
            }
            Step::Read(read) => self.reads.push(read),
            Step::Consume(key, end) => {
                if let Some(run) = self.runs.get_mut(&key) {
                    run.consume(end);
                    self.changed.insert(key);
                    self.untidy.insert(key);
                }
            }
            Step::Delete(key) => {
                for read in self.reads.extract_if(.., |read| read.key == key) {
                    report(read.reply(Vec::new(), Position::default()));
                }
                match self.runs.remove(&key) {
                    Some(run) if run.is_pinned() => self.condemned.push(run),
                    run => self.dead.extend(run),
                }
            }
        }
    }

    /// A run that finds no room does not hold up the others.
    pub fn write(&mut self, is_full: bool) -> Result<(), StoreError> {
        let mut result = Ok(());
        for key in std::mem::take(&mut self.unwritten) {
            let Some(run) = self.runs.get_mut(&key) else {
                continue;
            };
            if run.has_unwritten_kept() {
                self.changed.insert(key);
            }
            match run.write(&mut self.shelf, is_full) {
                Ok(()) => {}
                Err(error) if error.is_shortage() => {
                    self.unwritten.insert(key);
                    result = Err(error);
                }
                Err(error) => return Err(error),
            }
        }
        result
    }

    /// A read waits if its next item has yet to be written.
    pub fn read(&mut self, report: &mut impl FnMut(Report)) -> Result<(), StoreError> {
        let mut reads = std::mem::take(&mut self.reads).into_iter();
        while let Some(read) = reads.next() {
            let found = match self.runs.get_mut(&read.key) {
                Some(run) => run.read(&self.shelf.dir, &read),
                None => Ok(Some(Default::default())),
            };
            match found {
                Ok(Some((items, end))) => report(read.reply(items, end)),
                Ok(None) => self.reads.push(read),
                Err(error) => {
                    self.reads.extend([read].into_iter().chain(reads));
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Syncs new kept items, and appends the records that tell the journal of them.
    pub fn sync_and_note(&mut self, records: &mut Vec<u8>) -> Result<(), StoreError> {
        while let Some(&key) = self.changed.first() {
            if let Some(run) = self.runs.get_mut(&key) {
                run.sync(&mut self.shelf)?;
                if run.note(records) {
                    self.noted.insert(key);
                }
            }
            self.changed.remove(&key);
        }
        Ok(())
    }

    pub fn notes_synced(&mut self) {
        self.dead.append(&mut self.condemned);
        while let Some(key) = self.noted.pop_first() {
            if let Some(run) = self.runs.get_mut(&key) {
                run.note_synced();
                self.untidy.insert(key);
            }
        }
    }

    /// Removes the pages that neither a reader nor recovery needs.
    pub fn sweep(&mut self) -> Result<(), StoreError> {
        while let Some(run) = self.dead.pop() {
            run.remove(&mut self.shelf)?;
        }
        while let Some(key) = self.untidy.pop_first() {
            if let Some(run) = self.runs.get_mut(&key) {
                run.sweep(&mut self.shelf)?;
                if run.is_finished() {
                    self.runs.remove(&key);
                }
            }
        }
        Ok(())
    }
}
