//! Writes a state as the records that would rebuild it.

use super::findings::Findings;
use super::replay::Replay;
use super::sources::{Place, Sources};
use super::state::State;
use crate::store::chore::Made;
use crate::store::directory::{Directory, Handle};
use crate::store::disk::Disk;
use crate::store::entry::{self, Sharer};
use crate::store::error::StoreError;
use crate::store::file_name::{Draft, FileName, Series};
use crate::store::header::{Arrived, End, Header, Numbered, Paged, Promise, Role};
use crate::store::history::Plan;
use crate::store::record::{self, PREAMBLE_BYTES, Preamble};

const BATCH_BYTES: usize = 1 << 20;
/// A sync of the journal can wait behind whatever else is being flushed, so that is kept short.
const UNSYNCED_BYTES_MAX: u64 = 16 << 20;

/// Replaces a journal's snapshot and closed files with one snapshot.
pub fn compact<D: Disk>(
    dir: &Directory<D>,
    series: Series,
    plan: &Plan,
) -> Result<Made, StoreError> {
    let (mut sources, mut findings) = (Sources::new(dir), Findings::strict(dir));
    let mut replay = Replay::new(series, &mut sources, &mut findings);
    let (first, numbers) = (plan.numbers.start, Vec::from_iter(plan.numbers.clone()));
    if first > 0 {
        replay.snapshot(first)?;
    }
    replay.journals(first, &numbers, Some(plan.last_end))?;
    let state = replay.state;

    // An attempt that is bound to fail would take the room that the journal needs meanwhile.
    let bytes_min: u64 = state.slots().map(|slot| u64::from(slot.record_bytes)).sum();
    let space = dir.space()?;
    if space.total_bytes > 0 && space.free_bytes < bytes_min {
        return Err(dir.out_of_space("compact the journal in"));
    }
    let bytes = write(dir, series, plan.numbers.end, &state, &mut sources, &[])?;
    drop(sources);
    dir.remove(FileName::Snapshot(series, first))?;
    for number in numbers {
        dir.remove(FileName::Journal(series, number))?;
    }
    let live_count = state.live_count();
    Ok(Made { bytes, live_count })
}

/// `more` is records to add at the end. Returns the snapshot's size.
pub fn write<D: Disk>(
    dir: &Directory<D>,
    series: Series,
    number: u64,
    state: &State,
    sources: &mut Sources<D>,
    more: &[u8],
) -> Result<u64, StoreError> {
    let mut writer = Writer {
        dir,
        file: dir.create(FileName::Draft(series.shard, Draft::Snapshot))?,
        preamble: dir.new_preamble(PREAMBLE_BYTES),
        synced: 0,
        out: Vec::new(),
        sharer: Sharer::default(),
    };
    writer.holders(state);
    writer.items(state, sources)?;
    writer.promises(state, sources)?;
    writer.out.extend_from_slice(more);
    writer.end_batch()?;
    writer.file.write(0, &writer.preamble.to_bytes())?;
    writer.file.publish(FileName::Snapshot(series, number))?;
    Ok(writer.preamble.link)
}

struct Writer<'a, D: Disk> {
    dir: &'a Directory<D>,
    file: Handle<D>,
    /// Its link is how much has been written.
    preamble: Preamble,
    synced: u64,
    out: Vec<u8>,
    sharer: Sharer,
}

impl<D: Disk> Writer<'_, D> {
    fn holders(&mut self, state: &State) {
        let mut stocks = Vec::from_iter(&state.stocks);
        stocks.sort_by_key(|(_, stock)| stock.rank);
        for (&key, stock) in stocks {
            entry::append_holder(&mut self.out, key, &stock.holder);
            if stock.span.is_some() {
                record::append(&mut self.out, &Paged::new(key.0, stock.span), &[]);
            }
        }
    }

    fn items(&mut self, state: &State, sources: &mut Sources<D>) -> Result<(), StoreError> {
        let all = state.in_file_order();
        for sharing in all.chunk_by(|(a, ..), (b, ..)| a.payload() == b.payload()) {
            for &(place, _, sequence, slot) in sharing {
                let Some(mut parts) = sources.record(place)?.1 else {
                    return Err(self.malformed(sources, place));
                };
                let entry = &mut parts.entry;
                entry.role = if slot.is_handed {
                    Role::Handed
                } else {
                    Role::Held
                };
                (entry.sequence, entry.due_at) = (sequence, slot.due_at);
                (entry.deliveries, entry.attempts) = (slot.deliveries, slot.attempts);
                self.sharer.append(&mut self.out, parts);
            }
            self.end_batch_if_large()?;
        }
        Ok(())
    }

    fn promises(&mut self, state: &State, sources: &mut Sources<D>) -> Result<(), StoreError> {
        let number = state.last_promise;
        record::append(&mut self.out, &Numbered { number }, &[]);
        for (&from, &number) in &state.arrived {
            record::append(&mut self.out, &Arrived { from, number }, &[]);
        }
        for (&number, pending) in &state.promises {
            let promise = Promise {
                number,
                to: pending.to,
                is_inherited: pending.is_inherited,
            };
            record::append(&mut self.out, &promise, &[]);
            for &place in &pending.intents {
                match sources.record(place)? {
                    (_, Some(parts)) => self.sharer.append(&mut self.out, parts),
                    (Header::Settle(settle), _) => record::append(&mut self.out, &settle, &[]),
                    _ => return Err(self.malformed(sources, place)),
                }
            }
            self.end_batch_if_large()?;
        }
        Ok(())
    }

    fn malformed(&self, sources: &Sources<D>, place: Place) -> StoreError {
        let name = sources.name(place);
        StoreError::Damaged(self.dir.damage(name, place.offset, record::MALFORMED))
    }

    fn end_batch_if_large(&mut self) -> Result<(), StoreError> {
        match self.out.len() >= BATCH_BYTES {
            true => self.end_batch(),
            false => Ok(()),
        }
    }

    fn end_batch(&mut self) -> Result<(), StoreError> {
        // Nobody reads the file before all of it is synced.
        let offset = self.preamble.link;
        record::append(&mut self.out, &End { synced: offset }, &[]);
        record::seal(&mut self.out, self.preamble.salt, offset);
        self.file.write(offset, &self.out)?;
        self.preamble.link += self.out.len() as u64;
        self.out.clear();
        self.sharer = Sharer::default();
        if self.preamble.link - self.synced >= UNSYNCED_BYTES_MAX {
            self.file.sync()?;
            self.synced = self.preamble.link;
        }
        Ok(())
    }
}
