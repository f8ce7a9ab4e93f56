//! The temporary destinations that exist, as every shard knows them, and the clients that watch
//! them come and go.
//!
//! A creator is not told `Opened` until every shard has heard. So a watcher that takes its news
//! before its messages knows each destination before any message can name it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use slotmap::{SlotMap, new_key_type};

use super::context::{Context, Waiter};
use super::round::Lane;
use super::{Engine, Envelope, Event, Owner, ShardId};
use crate::message::{Kind, Name, TEMPORARY_PREFIX};

new_key_type! {
    pub struct WatcherId;
}

/// A temporary destination has been created or deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turnover {
    pub kind: Kind,
    pub name: Name,
    pub exists: bool,
}

struct Watcher {
    owner: Owner,
    /// Whether each now exists. A change and its undoing cancel out, so one that stalls is owed no
    /// more than what it has been told of and what exists.
    untold: BTreeMap<(Kind, Name), bool>,
}

#[derive(Default)]
struct Creator {
    unannounced: usize,
    /// How often it is owed `Opened`.
    withheld: usize,
}

#[derive(Default)]
pub struct Temporaries {
    existing: BTreeSet<(Kind, Name)>,
    watchers: SlotMap<WatcherId, Watcher>,
    creators: HashMap<Owner, Creator>,
}

impl Temporaries {
    /// Whether the owner's `Opened` must wait. It is then told later.
    #[inline(never)]
    pub fn withholds(&mut self, owner: Owner) -> bool {
        let creator = self.creators.get_mut(&owner);
        creator.map(|creator| creator.withheld += 1).is_some()
    }
}

impl Context {
    /// Sends a request that may create a temporary destination.
    pub(super) fn ask_for_temporary(&mut self, owner: Owner, home: ShardId, request: Envelope) {
        self.ask(home, request);
        let creator = self.temporaries.creators.entry(owner).or_default();
        creator.unannounced += 1;
        self.asked.join(Lane::Taken, Waiter::Announced(owner));
    }

    /// Every shard has heard what came of one such request.
    pub(super) fn announced(&mut self, owner: Owner) {
        let creators = &mut self.temporaries.creators;
        let mut creator = creators.remove(&owner).expect("it has asked");
        creator.unannounced -= 1;
        match creator.unannounced {
            0 => (0..creator.withheld).for_each(|_| self.tell(owner, Event::Opened)),
            _ => drop(creators.insert(owner, creator)),
        }
    }

    /// From the destination's home.
    pub(super) fn announce(&mut self, kind: Kind, name: &Name, exists: bool) {
        for shard in ShardId::all(self.shards) {
            let name = name.clone();
            self.pass_on(shard, Envelope::Turnover(Turnover { kind, name, exists }));
        }
    }

    pub(super) fn note_turnover(&mut self, Turnover { kind, name, exists }: Turnover) {
        let (temporaries, key) = (&mut self.temporaries, (kind, name));
        let is_news = match exists {
            true => temporaries.existing.insert(key.clone()),
            false => temporaries.existing.remove(&key),
        };
        for watcher in temporaries.watchers.values_mut().filter(|_| is_news) {
            if watcher.untold.is_empty() {
                self.events.push_back((watcher.owner, Event::Turnover));
            }
            if watcher.untold.remove(&key).is_none() {
                watcher.untold.insert(key.clone(), exists);
            }
        }
    }
}

/// Temporary destinations whose names the broker chooses.
impl Engine {
    /// It is random, so that a reply meant for an earlier run of the broker finds no queue.
    pub fn temporary_name(&mut self) -> Name {
        let name = format!("{TEMPORARY_PREFIX}{:032x}", self.cx.random.u128(..));
        Name::new(&name).expect("it is a name")
    }

    /// The name can be used at once. If there is no room for it, the owner is told `Closed`.
    /// What the owner opens next is `Opened` only when every shard knows of the destination.
    pub fn create_temporary(&mut self, owner: Owner, kind: Kind) -> Name {
        let name = self.temporary_name();
        if let Err(reason) = self.cx.check_temporary(owner, kind, &name) {
            self.cx.tell(owner, Event::Closed(reason));
            return name;
        }
        self.cx.note_temporary(owner, (kind, name.clone()), true);
        let home = self.cx.home_of(Some(kind), &name);
        (self.cx).ask_for_temporary(
            owner,
            home,
            Envelope::CreateTemporary {
                owner,
                kind,
                name: name.clone(),
            },
        );
        name
    }

    pub fn delete_temporary(&mut self, owner: Owner, kind: Kind, name: Name) {
        self.cx.note_temporary(owner, (kind, name.clone()), false);
        let home = self.cx.home_of(Some(kind), &name);
        self.cx.ask(home, Envelope::DeleteTemporary { kind, name });
    }
}

/// Those whose names their clients choose.
impl Engine {
    /// Answered by `Opened` or `Closed`. The name must be a temporary one.
    pub fn claim_temporary(&mut self, owner: Owner, kind: Kind, name: Name) {
        assert!(name.is_temporary(), "{name} would never be deleted");
        if let Err(reason) = self.cx.check_temporary(owner, kind, &name) {
            return self.cx.tell(owner, Event::Closed(reason));
        }
        let home = self.cx.home_of(Some(kind), &name);
        let claim = Envelope::ClaimTemporary(owner, kind, name);
        self.cx.ask_for_temporary(owner, home, claim);
    }

    /// Deletes it, provided that the owner's claim was granted.
    pub fn release_temporary(&mut self, owner: Owner, kind: Kind, name: Name) {
        self.cx.note_temporary(owner, (kind, name.clone()), false);
        let home = self.cx.home_of(Some(kind), &name);
        (self.cx).ask(home, Envelope::ReleaseTemporary(owner, kind, name));
    }

    /// The watcher starts with all that exist as its news, and is told `Turnover` of more.
    pub fn watch_temporaries(&mut self, owner: Owner) -> WatcherId {
        let temporaries = &mut self.cx.temporaries;
        let untold = temporaries.existing.iter().map(|key| (key.clone(), true));
        let untold = untold.collect();
        temporaries.watchers.insert(Watcher { owner, untold })
    }

    pub fn next_turnover(&mut self, watcher: WatcherId) -> Option<Turnover> {
        let ((kind, name), exists) = self.cx.temporaries.watchers[watcher].untold.pop_first()?;
        Some(Turnover { kind, name, exists })
    }

    pub fn unwatch_temporaries(&mut self, watcher: WatcherId) {
        self.cx.temporaries.watchers.remove(watcher);
    }
}
