//! Reads all of a store without changing it, to report on it or to salvage it into a copy.

use super::findings::Findings;
use super::open::open;
use super::runs;
use super::survey::Survey;
use crate::store::directory::{Directory, Listing};
use crate::store::disk::Disk;
use crate::store::error::{Damage, StoreError};
use crate::store::header::Manifest;
use crate::store::item::{Holder, Item, Key, Span};
use crate::store::keeper::Keeper;
use crate::store::log::Log;
use crate::store::options::Options;

const COPY_PAGE_BYTES: usize = 10 << 20;
const COPY_BATCH_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Inspection {
    pub shards: usize,
    pub holders: Vec<Tally>,
    /// Commits and dead letters that the next start will finish.
    pub promise_count: usize,
    /// Torn tails, and other harmless traces of a crash.
    pub notes: Vec<String>,
    pub damages: Vec<Damage>,
}

/// The readable messages of one holder.
#[derive(Debug)]
pub struct Tally {
    pub holder: Holder,
    pub journal_count: u64,
    pub paged_count: u64,
}

/// Verifies every record that recovery or a consumer would read.
pub fn check<D: Disk>(disk: D) -> Result<Inspection, StoreError> {
    let (inspector, _) = Inspector::new(disk)?;
    inspector.finish(|_, _| Ok(()))
}

/// Writes all that `check` finds readable to `copy`, as a store of one shard.
pub fn repair<D: Disk>(disk: D, copy: D) -> Result<Inspection, StoreError> {
    let dir = Directory(copy.clone());
    if !dir.list()?.is_empty() {
        return Err(StoreError::NotEmpty { dir: dir.root() });
    }
    let (inspector, survey) = Inspector::new(disk)?;
    survey.rewrite(&dir, 1, |_| 0, |_, _| 0)?;
    let options = Options {
        ballast_bytes: 0,
        ..Options::default()
    };
    let (mut log, mut keeper, _) = open(copy, options, 1, |_| 0)?.shards.remove(0);
    let inspection = inspector.finish(|key, item| {
        log.page_out(key, COPY_PAGE_BYTES, &item, true);
        match log.unwritten_bytes() >= COPY_BATCH_BYTES {
            true => flush(&dir, &mut log, &mut keeper),
            false => Ok(()),
        }
    })?;
    flush(&dir, &mut log, &mut keeper)?;
    keeper.idle(drop)?;
    Ok(inspection)
}

fn flush<D: Disk>(
    dir: &Directory<D>,
    log: &mut Log,
    keeper: &mut Keeper<D>,
) -> Result<(), StoreError> {
    let (mark, batch) = (log.sync(), log.take_batch());
    keeper.work(batch.into_iter(), |report| drop(log.receive(report)))?;
    match log.synced() >= mark {
        true => Ok(()),
        false => Err(dir.out_of_space("write to")),
    }
}

/// Has read the journals, and has the pages still to read.
struct Inspector<D> {
    findings: Findings<D>,
    listing: Listing,
    holders: Vec<(Key, Option<Span>, Tally)>,
    shards: usize,
    promise_count: usize,
}

impl<D: Disk> Inspector<D> {
    /// The survey is left with no pages, and with no item that cannot be read.
    fn new(disk: D) -> Result<(Self, Survey<D>), StoreError> {
        let dir = Directory(disk);
        let (mut findings, listing) = (Findings::salvaging(&dir), dir.list()?);
        let manifest = Manifest::load(&listing, &mut findings)?;
        let manifest = manifest.ok_or_else(|| StoreError::NoStore { dir: dir.root() })?;
        let mut survey = Survey::take(manifest, &listing, &mut findings)?;
        let mut holders = Vec::new();
        for state in survey.shards.iter_mut().map(|it| &mut it.state) {
            let mut malformed = Vec::new();
            for (place, key, sequence, _) in state.in_file_order() {
                if (survey.sources.sound_item(place, false, &mut findings)?).is_none() {
                    malformed.push((key, sequence));
                }
            }
            for (key, sequence) in malformed {
                let stock = state.stocks.get_mut(&key).expect("it was listed");
                stock.slots.remove(&sequence);
            }
            for (&key, stock) in &mut state.stocks {
                let mut span = stock.span.take();
                if state.is_damaged {
                    span = runs::widened(&listing, key, span).or(span);
                }
                let tally = Tally {
                    holder: stock.holder.clone(),
                    journal_count: stock.slots.len() as u64,
                    paged_count: 0,
                };
                holders.push((key, span, tally));
            }
        }
        let inspector = Self {
            findings,
            listing,
            holders,
            shards: survey.shards.len(),
            promise_count: survey.owed.len(),
        };
        Ok((inspector, survey))
    }

    fn finish(
        mut self,
        mut take: impl FnMut(Key, Item) -> Result<(), StoreError>,
    ) -> Result<Inspection, StoreError> {
        let mut holders = Vec::new();
        for (key, span, mut tally) in self.holders {
            if let Some(span) = span {
                runs::scan(&self.listing, key, span, &mut self.findings, |item| {
                    tally.paged_count += 1;
                    take(key, item)
                })?;
            }
            holders.push(tally);
        }
        holders.sort_by_cached_key(|tally| tally.holder.to_string());
        Ok(Inspection {
            shards: self.shards,
            holders,
            promise_count: self.promise_count,
            damages: self.findings.damages().to_vec(),
            notes: self.findings.notes,
        })
    }
}
