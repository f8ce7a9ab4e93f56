//! What the router keeps in the store about each link: whom it leads to, what it carries, and the
//! durable subscriptions beyond it. So their messages are kept from the moment of a restart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::names::Internal;
use super::{Demand, LinkKey, Scope, Way};
use crate::engine::context::Context;
use crate::message::{BrokerId, Message, Parts};
use crate::store::{Held, Holder, Item, Key};

/// It is stored as JSON, so its fields and theirs are part of the store's format.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub link: u64,
    pub peer: BrokerId,
    pub sends: Scope,
    pub demands: Vec<(Demand, Way)>,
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
            let record = serde_json::from_slice::<Record>(item.message.payload());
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
            let mut parts =
                Parts::of_body(serde_json::to_vec(&record).expect("it has no maps").into());
            parts.is_persistent = true;
            self.last_sequence += 1;
            log.put(key, self.last_sequence, &Item::new(Message::from(parts)));
            self.sequences.insert(link, self.last_sequence);
        }
        log.sync();
        true
    }
}
