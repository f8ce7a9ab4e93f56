//! Starts on a store: recovers it, and gives each shard its part.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::findings::Findings;
use super::manifest::FIRST_GENERATION;
use super::runs;
use super::sources::Sources;
use super::state::State;
use super::survey::{Owed, Survey};
use crate::message::{Kind, Name, UnixMillis};
use crate::store::directory::{Directory, Listing};
use crate::store::disk::Disk;
use crate::store::error::StoreError;
use crate::store::file_name::FileName;
use crate::store::gauge::Gauge;
use crate::store::header::Manifest;
use crate::store::item::{Holder, Intent, Item, Key};
use crate::store::journal::Journal;
use crate::store::keeper::Keeper;
use crate::store::log::Log;
use crate::store::options::Options;
use crate::store::pages::{Pages, Run};

pub struct Opened<D: Disk> {
    pub shards: Vec<(Log, Keeper<D>, Recovered)>,
    /// For the operator: torn tails, and the like.
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Recovered {
    pub holders: Vec<Held>,
    /// What is still to be done on this shard, in order. Each has the shard and the number to give
    /// to `Log::arrived`.
    pub promised: Vec<(usize, u64, Vec<Intent>)>,
}

#[derive(Debug)]
pub struct Held {
    pub key: Key,
    pub holder: Holder,
    /// By ascending sequence.
    pub items: Vec<(u64, Item)>,
    pub paged_count: u64,
    /// The sum of `Message::stored_bytes`.
    pub paged_bytes: u64,
}

/// Something that has a home shard.
#[derive(Clone, Copy, Debug)]
pub enum Placed<'a> {
    Holder(&'a Holder),
    Address(Kind, &'a Name),
}

/// Recovers the store on a disk, or starts one. A store that is refused is left as it was.
pub fn open<D: Disk>(
    disk: D,
    options: Options,
    shards: usize,
    home_of: impl Fn(Placed<'_>) -> usize,
) -> Result<Opened<D>, StoreError> {
    let dir = Directory(disk);
    let (mut findings, mut listing) = (Findings::strict(&dir), dir.list()?);
    let manifest = Manifest::load(&listing, &mut findings)?;
    let first = Manifest {
        generation: FIRST_GENERATION,
        shards: shards as u32,
    };
    let mut survey = Survey::take(manifest.unwrap_or(first), &listing, &mut findings)?;
    let runs = find_runs(&survey, &listing, &mut findings)?;
    match manifest {
        // A process that was killed may have left names that are visible and not yet durable.
        Some(_) => dir.sync_names()?,
        None => first.save(&dir)?,
    }

    let stocks = || survey.shards.iter().flat_map(|it| &it.state.stocks);
    let homes: HashMap<Key, usize> = stocks()
        .map(|(&key, stock)| (key, home_of(Placed::Holder(&stock.holder))))
        .collect();
    let home_of_intent = |intent: &Intent, to: usize| match intent {
        Intent::Send { kind, name, .. } => home_of(Placed::Address(*kind, name)),
        Intent::Feed { key, .. } | Intent::Settle { key, .. } => {
            homes.get(key).copied().unwrap_or(to % shards)
        }
    };
    let is_at_home = |state: &State| {
        state
            .stocks
            .keys()
            .all(|it| homes[it] == state.shard as usize)
    };
    let is_for_home = |owed: &Owed| {
        owed.intents
            .iter()
            .all(|it| home_of_intent(it, owed.to) == owed.to)
    };
    if survey.shards.len() != shards
        || !survey.shards.iter().all(|it| is_at_home(&it.state))
        || !survey.owed.iter().all(is_for_home)
    {
        // A malformed message must be refused before anything is written.
        for shard in &survey.shards {
            for (place, ..) in shard.state.in_file_order() {
                survey.sources.sound_item(place, false, &mut findings)?;
            }
        }
        let (before, is_empty) = (survey.shards.len(), homes.is_empty());
        let manifest = survey.rewrite(&dir, shards, |key| homes[&key], home_of_intent)?;
        if !is_empty {
            let note = format!("the journals of {before} shards were rewritten for {shards}");
            findings.notes.push(note);
        }
        listing = dir.list()?;
        survey = Survey::take(manifest, &listing, &mut findings)?;
    }

    let mut runs_at = Vec::from_iter((0..shards).map(|_| Vec::new()));
    for run in runs {
        runs_at[homes[&run.key]].push(run);
    }
    let options = options.fitted(dir.space()?.total_bytes, shards);
    let shards = start(survey, runs_at, &listing, options, &mut findings)?;
    let notes = findings.notes;
    Ok(Opened { shards, notes })
}

fn find_runs<D: Disk>(
    survey: &Survey<D>,
    listing: &Listing,
    findings: &mut Findings<D>,
) -> Result<Vec<Run>, StoreError> {
    let stocks = survey.shards.iter().flat_map(|it| &it.state.stocks);
    (stocks.filter_map(|(&key, stock)| Some((key, stock.span?))))
        .map(|(key, span)| {
            Ok(Run::recovered(
                key,
                span,
                runs::pages(listing, key, span, findings)?,
            ))
        })
        .collect()
}

fn start<D: Disk>(
    mut survey: Survey<D>,
    runs_at: Vec<Vec<Run>>,
    listing: &Listing,
    options: Options,
    findings: &mut Findings<D>,
) -> Result<Vec<(Log, Keeper<D>, Recovered)>, StoreError> {
    let dir = findings.dir.clone();
    let loaded = (survey.shards.iter())
        .map(|it| load(&it.state, &mut survey.sources, findings))
        .collect::<Result<Vec<_>, _>>()?;
    let strays = strays(&survey, listing, options);
    let last_page = listing.keys().filter_map(|name| match name {
        FileName::Page(_, number) => Some(*number),
        _ => None,
    });
    let next_page = last_page.max().unwrap_or(0) + 1;
    // Nothing may be mapped when a torn tail is cut off.
    drop(survey.sources);

    let (store_bytes, mut shards, mut ousted) = (Arc::default(), Vec::new(), Vec::new());
    let last_promises = last_promises(survey.shards.iter().map(|it| &it.state));
    let parts = survey.shards.into_iter().zip(runs_at).zip(loaded);
    for (series, ((surveyed, runs), holders)) in survey.manifest.series().zip(parts) {
        let file_bytes = options.journal_file_bytes;
        let mut journal = Journal::new(dir.clone(), series, file_bytes, surveyed.history);
        if let Some(ending) = surveyed.ending {
            journal.resume(ending.tail, ending.is_torn)?;
        }
        let mut gauge = Gauge::new(dir.clone(), options, series.shard, Arc::clone(&store_bytes));
        if listing.get(&FileName::Ballast(series.shard)) == Some(&options.ballast_bytes) {
            gauge.adopt_ballast();
        }
        let keeper = Keeper::new(journal, Pages::new(dir.clone(), next_page, runs), gauge);
        let declared = surveyed.state.stocks.keys().chain(&surveyed.ousted);
        let last_promise = last_promises.get(&series.shard).copied().unwrap_or(0);
        let mut log = Log::new(
            declared.copied().collect(),
            last_promise,
            options.ballast_bytes,
        );
        if surveyed.state.slots().any(|slot| slot.is_handed) {
            log.restart();
        }
        let promised = Vec::new();
        shards.push((log, keeper, Recovered { holders, promised }));
        ousted.push(surveyed.ousted);
    }
    // Only now is it durable that they are not needed.
    strays.into_iter().try_for_each(|name| dir.remove(name))?;
    settle_accounts(&dir, &mut shards, ousted, survey.owed)?;
    Ok(shards)
}

/// No number is used again that any journal knows of.
fn last_promises<'a>(states: impl Iterator<Item = &'a State>) -> HashMap<u32, u64> {
    let mut last = HashMap::new();
    for state in states {
        for (&shard, &number) in state
            .arrived
            .iter()
            .chain([(&state.shard, &state.last_promise)])
        {
            let known = last.entry(shard).or_default();
            *known = number.max(*known);
        }
    }
    last
}

/// Syncs what recovery decided across journals, before any shard can write to its own.
///
/// Each pending promise moves into its target's journal. Where it was, a later `done` would end it
/// whether or not it had arrived.
fn settle_accounts<D: Disk>(
    dir: &Directory<D>,
    shards: &mut [(Log, Keeper<D>, Recovered)],
    ousted: Vec<Vec<Key>>,
    owed: Vec<Owed>,
) -> Result<(), StoreError> {
    for promise in owed {
        let (log, _, recovered) = &mut shards[promise.to];
        log.arrived(promise.from, promise.number);
        let number = log.inherit(promise.to, &promise.intents);
        (recovered.promised).push((promise.to, number, promise.intents));
    }
    for ((log, keeper, recovered), ousted) in shards.iter_mut().zip(ousted) {
        let is_needed = !ousted.is_empty() || !recovered.promised.is_empty();
        ousted.into_iter().for_each(|key| log.delete(key));
        let mark = is_needed.then(|| log.sync());
        let batch = log.take_batch();
        keeper.start(batch, |report| drop(log.receive(report)))?;
        if mark.is_some_and(|mark| log.synced() < mark) {
            return Err(dir.out_of_space("finish recovery in"));
        }
    }
    Ok(())
}

/// Files of the store that nothing refers to.
fn strays<D: Disk>(survey: &Survey<D>, listing: &Listing, options: Options) -> Vec<FileName> {
    let stocks = survey.shards.iter().flat_map(|it| &it.state.stocks);
    let spans: HashMap<_, _> = stocks.map(|(key, stock)| (key, stock.span)).collect();
    let is_needed = |name: &FileName, bytes: u64| match name {
        FileName::Manifest => true,
        FileName::Journal(series, number) | FileName::Snapshot(series, number) => {
            let shard = survey.shards.get(series.shard as usize);
            series.generation == survey.manifest.generation
                && shard.is_some_and(|it| *number >= it.history.first_number())
        }
        FileName::Page(key, number) => (spans.get(key).copied().flatten())
            .is_some_and(|span| (span.start.page..=span.end.page).contains(number)),
        FileName::Ballast(shard) => {
            *shard < survey.manifest.shards && bytes == options.ballast_bytes
        }
        FileName::Draft(..) => false,
    };
    let strays = listing
        .iter()
        .filter(|&(name, &bytes)| !is_needed(name, bytes));
    strays.map(|(&name, _)| name).collect()
}

/// Copies a shard's items out of its files.
fn load<D: Disk>(
    state: &State,
    sources: &mut Sources<D>,
    findings: &mut Findings<D>,
) -> Result<Vec<Held>, StoreError> {
    let mut holders = BTreeMap::new();
    for (&key, stock) in &state.stocks {
        let span = stock.span.unwrap_or_default();
        let held = Held {
            key,
            holder: stock.holder.clone(),
            items: Vec::with_capacity(stock.slots.len()),
            paged_count: span.kept_count(),
            paged_bytes: span.kept_bytes(),
        };
        holders.insert(key, held);
    }
    let mut all = state.in_file_order().into_iter().peekable();
    while let Some((place, key, sequence, slot)) = all.next() {
        let is_shared = (all.peek()).is_some_and(|(next, ..)| next.payload() == place.payload());
        let Some(mut item) = sources.sound_item(place, is_shared, findings)? else {
            continue;
        };
        (item.deliveries, item.attempts) = (slot.deliveries_after_restart(), slot.attempts);
        item.due_at = slot.due_at.map(UnixMillis);
        let held = holders.get_mut(&key).expect("every key has one");
        held.items.push((sequence, item));
    }
    for held in holders.values_mut() {
        held.items.sort_unstable_by_key(|&(sequence, _)| sequence);
    }
    Ok(holders.into_values().collect())
}
