//! What the router keeps in the store about each link: whom it leads to, what it carries, and the
//! durable subscriptions beyond it. So their messages are kept from the moment of a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::names::Internal;
use super::table::{Change, Reach};
use super::{Demand, LinkKey, Scope, Way};
use crate::engine::context::Context;
use crate::message::BrokerId;
use crate::store::{Held, Holder, Item, Key};

/// It is stored as JSON, so its fields and theirs are part of the store's format.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub link: u64,
    pub peer: BrokerId,
    pub sends: Scope,
    pub demands: Vec<(Demand, Way)>,
}

impl Record {
    pub fn are_in(held: &Held) -> bool {
        matches!(&held.holder, Holder::Queue(name) if matches!(Internal::of(name), Some(Internal::Records)))
    }

    fn read(item: &Item) -> serde_json::Result<Self> {
        serde_json::from_slice(item.message.payload())
    }

    pub(super) fn restored(&self) -> Change {
        let reach = Reach {
            peer: self.peer,
            scope: Arc::new(self.sends.clone()),
            connection: None,
        };
        Change::Restored(LinkKey(self.link), reach)
    }

    /// What every shard's table starts with, so that no message can slip past a link.
    pub fn changes_in(held: &Held) -> impl Iterator<Item = Change> {
        let items = held.items.iter().take_while(|_| Self::are_in(held));
        let records = items.filter_map(|(_, item)| Self::read(item).ok());
        records.flat_map(|record| {
            let (link, restored) = (LinkKey(record.link), record.restored());
            let ways = record.demands.into_iter();
            let ways = ways.map(move |(demand, way)| Change::way(link, demand, Some(way)));
            std::iter::once(restored).chain(ways)
        })
    }
}

#[derive(Default)]
pub struct Records {
    key: Option<Key>,
    sequences: BTreeMap<LinkKey, u64>,
    last_sequence: u64,
}

impl Records {
    pub fn restore(&mut self, held: Held) -> Vec<Record> {
        self.key = Some(held.key);
        let read = |(sequence, item): (u64, Item)| {
            self.last_sequence = sequence;
            let record = Record::read(&item);
            let record =
                record.inspect_err(|cause| warn!("a link's record is unreadable: {cause}"));
            record.ok().inspect(|own| {
                self.sequences.insert(LinkKey(own.link), sequence);
            })
        };
        held.items.into_iter().filter_map(read).collect()
    }

    /// Replaces the link's record, or with `None` removes it. Returns whether that wrote anything.
    pub fn write(&mut self, cx: &mut Context, link: LinkKey, record: Option<Record>) -> bool {
        let (new_key, old) = (cx.new_key(), self.sequences.remove(&link));
        let Some(log) = cx.log().filter(|_| old.is_some() || record.is_some()) else {
            return false;
        };
        let key = *self.key.get_or_insert_with(|| {
            log.declare(
                new_key,
                &Holder::Queue(Internal::Records.name().expect("it is short")),
            );
            new_key
        });
        if let Some(sequence) = old {
            log.settle(key, sequence);
        }
        if let Some(record) = record {
            let json = serde_json::to_vec(&record).expect("it has no maps");
            self.last_sequence += 1;
            log.put(key, self.last_sequence, &Item::of_bytes(json));
            self.sequences.insert(link, self.last_sequence);
        }
        log.sync();
        true
    }
}
