//! All the journals of a store, replayed, and what they say when taken together.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::findings::Findings;
use super::manifest::FIRST_GENERATION;
use super::replay::{Ending, Replay};
use super::snapshot;
use super::sources::Sources;
use super::state::State;
use crate::selector::Selector;
use crate::store::batch::Churn;
use crate::store::directory::{Directory, Listing};
use crate::store::disk::Disk;
use crate::store::error::StoreError;
use crate::store::file_name::{FileName, Series};
use crate::store::header::Manifest;
use crate::store::history::History;
use crate::store::item::{Holder, Intent, Key};
use crate::store::log::Log;
use crate::store::record;

pub struct Survey<D: Disk> {
    pub manifest: Manifest,
    pub shards: Vec<Surveyed>,
    pub sources: Sources<D>,
    /// Promises that have not arrived, those of each shard in order.
    pub owed: Vec<Owed>,
}

pub struct Surveyed {
    pub state: State,
    pub history: History,
    /// Of the last file, which is not in the history.
    pub ending: Option<Ending>,
    /// Holders that gave way to another of the same name. They are no longer in the state.
    pub ousted: Vec<Key>,
}

pub struct Owed {
    pub from: usize,
    pub number: u64,
    pub to: usize,
    pub intents: Vec<Intent>,
}

/// Two holders with the same of these cannot both exist.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Queue(&'a str),
    Topic(&'a str),
    Subscription(Option<&'a str>, &'a str),
}

impl<D: Disk> Survey<D> {
    /// Changes nothing on the disk.
    pub fn take(
        manifest: Manifest,
        listing: &Listing,
        findings: &mut Findings<D>,
    ) -> Result<Self, StoreError> {
        let mut sources = Sources::new(&findings.dir);
        let shards = (manifest.series())
            .map(|series| replay(series, listing, Replay::new(series, &mut sources, findings)))
            .collect::<Result<_, _>>()?;
        let mut survey = Self {
            manifest,
            shards,
            sources,
            owed: Vec::new(),
        };
        survey.refuse_shared_keys(findings)?;
        survey.oust_duplicates(findings);
        survey.refuse_bad_selectors(findings)?;
        survey.collect_owed(findings)?;
        Ok(survey)
    }

    /// Journals from two copies of a store can both have a key. Salvage keeps the first.
    fn refuse_shared_keys(&mut self, findings: &mut Findings<D>) -> Result<(), StoreError> {
        let mut keys = HashSet::new();
        for (series, surveyed) in self.manifest.series().zip(&mut self.shards) {
            let name = FileName::Journal(series, surveyed.history.first_number());
            for (_, stock) in (surveyed.state.stocks).extract_if(.., |&key, _| !keys.insert(key)) {
                let cause = format!("another shard's journal has the key of {}", stock.holder);
                findings.damage(name, 0, cause)?;
            }
        }
        Ok(())
    }

    /// A subscription that is replaced by one on another shard is deleted in one journal and
    /// declared in another, and a crash can come between the two.
    fn oust_duplicates(&mut self, findings: &mut Findings<D>) {
        let (mut newest, mut ousted) = (HashMap::new(), Vec::new());
        for (shard, surveyed) in self.shards.iter().enumerate() {
            for (&key, stock) in &surveyed.state.stocks {
                let (identity, created) = identify(&stock.holder);
                let claim = (created, stock.rank, shard, key);
                match newest.entry(identity) {
                    Entry::Vacant(vacant) => drop(vacant.insert(claim)),
                    Entry::Occupied(mut rival) => {
                        ousted.push(claim.min(*rival.get()));
                        rival.insert(claim.max(*rival.get()));
                    }
                }
            }
        }
        for (.., shard, key) in ousted {
            let surveyed = &mut self.shards[shard];
            let stock = surveyed.state.stocks.remove(&key).expect("it was listed");
            let count = stock.slots.len() as u64 + stock.span.unwrap_or_default().kept_count();
            findings.notes.push(format!(
                "{} was replaced by a later one of that name, and goes with its {count} messages",
                stock.holder
            ));
            surveyed.ousted.push(key);
        }
    }

    /// Without its selector a subscription would get what it has not asked for, so salvage keeps only
    /// its messages.
    fn refuse_bad_selectors(&mut self, findings: &mut Findings<D>) -> Result<(), StoreError> {
        for (&key, stock) in self.shards.iter_mut().flat_map(|it| &mut it.state.stocks) {
            if let Holder::Subscription {
                selector: Some(text),
                ..
            } = &stock.holder
                && let Err(error) = Selector::parse(text)
            {
                let place = stock.declared_at.expect("only a queue is made up");
                let cause = format!(
                    "the selector of {:?} cannot be used: {:?}",
                    stock.holder.to_string(),
                    error.to_string()
                );
                findings.damage(self.sources.name(place), place.offset, cause)?;
                stock.holder = Holder::salvaged(key);
            }
        }
        Ok(())
    }

    fn collect_owed(&mut self, findings: &mut Findings<D>) -> Result<(), StoreError> {
        let mut owed = Vec::new();
        for (from, surveyed) in self.shards.iter().enumerate() {
            for (&number, pending) in &surveyed.state.promises {
                let to = pending.to as usize % self.shards.len();
                if self.shards[to].state.arrived.get(&(from as u32)) >= Some(&number) {
                    continue;
                }
                let mut intents = Vec::new();
                for &place in &pending.intents {
                    match self.sources.intent(place)? {
                        Some(intent) => intents.push(intent),
                        None => {
                            let name = self.sources.name(place);
                            findings.damage(name, place.offset, record::MALFORMED)?;
                        }
                    }
                }
                let promise = Owed {
                    from,
                    number,
                    to,
                    intents,
                };
                owed.push((!pending.is_inherited, promise));
            }
        }
        // What was inherited is older than anything else.
        owed.sort_by_key(|&(is_recent, _)| is_recent);
        self.owed = owed.into_iter().map(|(_, promise)| promise).collect();
        Ok(())
    }

    /// Writes everything to `dir` as the next generation, and switches to it.
    pub fn rewrite(
        mut self,
        dir: &Directory<D>,
        shards: usize,
        home_of_holder: impl Fn(Key) -> usize,
        home_of_intent: impl Fn(&Intent, usize) -> usize,
    ) -> Result<Manifest, StoreError> {
        let manifest = Manifest {
            generation: self.manifest.generation.max(FIRST_GENERATION) + 1,
            shards: shards as u32,
        };
        let mut states = Vec::from_iter((0..manifest.shards).map(State::new));
        for (key, stock) in self.shards.into_iter().flat_map(|it| it.state.stocks) {
            states[home_of_holder(key)].stocks.insert(key, stock);
        }
        for (series, state) in manifest.series().zip(&states) {
            let (shard, mut log) = (series.shard as usize, Log::new(Default::default(), 0, 0));
            for owed in &self.owed {
                let intents = owed.intents.iter();
                let intents = intents.filter(|intent| home_of_intent(intent, owed.to) == shard);
                let intents = Vec::from_iter(intents.cloned());
                if !intents.is_empty() {
                    log.inherit(shard, &intents);
                }
            }
            let promises = log.take_batch().unwrap_or_default().journal;
            snapshot::write(dir, series, 1, state, &mut self.sources, &promises)?;
        }
        manifest.save(dir)?;
        Ok(manifest)
    }
}

fn identify(holder: &Holder) -> (Identity<'_>, u64) {
    match holder {
        Holder::Queue(name) | Holder::Entity(name) => (Identity::Queue(name.as_str()), 0),
        Holder::Topic(name) => (Identity::Topic(name.as_str()), 0),
        Holder::Subscription {
            client_id,
            name,
            created,
            ..
        } => (
            Identity::Subscription(client_id.as_deref(), name),
            created.0,
        ),
    }
}

fn replay<D: Disk>(
    series: Series,
    listing: &Listing,
    mut replay: Replay<'_, D>,
) -> Result<Surveyed, StoreError> {
    let snapshots = FileName::Snapshot(series, 0)..=FileName::Snapshot(series, u64::MAX);
    let (first, snapshot_bytes) = match listing.range(snapshots).next_back() {
        Some((&FileName::Snapshot(_, number), &bytes)) => (number, bytes),
        _ => (0, 0),
    };
    let journals = FileName::Journal(series, first)..=FileName::Journal(series, u64::MAX);
    let numbers = Vec::from_iter(listing.range(journals).filter_map(|(name, _)| match *name {
        FileName::Journal(_, number) => Some(number),
        _ => None,
    }));
    let mut expected = first;
    if first > 0 {
        replay.snapshot(first)?;
    } else if series.generation > FIRST_GENERATION {
        expected = numbers.first().copied().unwrap_or(1);
        replay.missing(FileName::Snapshot(series, expected))?;
    }
    let mut endings = replay.journals(expected, &numbers, None)?;
    let ending = endings.pop();
    let mut history = History::new(first, snapshot_bytes);
    for Ending { tail, .. } in endings {
        history.push(tail.file_bytes, tail.end, Churn::default());
    }
    history.churn = replay.state.churn;
    Ok(Surveyed {
        state: replay.state,
        history,
        ending,
        ousted: Vec::new(),
    })
}
