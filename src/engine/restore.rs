//! Opens a store, and gives each shard what it needs to carry on from it.

use std::sync::Arc;

use super::ShardId;
use super::definition::{Definition, durable_name};
use super::network::{Change, Record};
use super::placement::{home_of, home_of_subscription};
use crate::config::Config;
use crate::message::Kind;
use crate::store::{self, Disk, Holder, Keeper, Key, Log, Options, Placed, Recovered, StoreError};

/// One shard's part of a store.
pub struct Restored {
    pub(super) log: Log,
    pub(super) recovered: Recovered,
    /// Of all shards, since a name's home and a wildcard's topics can be anywhere.
    pub(super) subscriptions: Arc<[StoredSubscription]>,
    /// What is known of the links, which only one shard has stored.
    pub(super) network: Arc<[Change]>,
    /// Keys are drawn at random, and must not repeat those of an earlier run.
    pub(super) seed: u64,
}

pub(super) struct StoredSubscription {
    pub home: ShardId,
    pub key: Key,
    pub definition: Definition,
}

pub struct OpenedStore<D: Disk> {
    pub shards: Vec<(Restored, Keeper<D>)>,
    pub notes: Vec<String>,
}

pub fn open_store<D: Disk>(
    disk: D,
    config: &Config,
    shards: usize,
    seed: u64,
) -> Result<OpenedStore<D>, StoreError> {
    let options = Options {
        usage_max: f64::from(config.limits.disk_usage_max) / 100.0,
        bytes_max: config.limits.disk_bytes_max.map(|bytes| bytes as u64),
        ..Options::default()
    };
    let home = |kind, name: &_| home_of(Some(kind), name, config, shards);
    let opened = store::open(disk, options, shards, |placed| {
        let shard = match placed {
            Placed::Address(kind, name) => home(kind, name),
            Placed::Holder(Holder::Queue(name) | Holder::Entity(name)) => home(Kind::Queue, name),
            Placed::Holder(Holder::Topic(name)) => home(Kind::Topic, name),
            Placed::Holder(Holder::Subscription {
                client_id,
                name,
                pattern,
                ..
            }) => match pattern.exact() {
                Some(topic) => home(Kind::Topic, &topic),
                None => home_of_subscription(&durable_name(client_id, name), shards),
            },
        };
        shard.index()
    })?;

    let (mut subscriptions, mut network) = (Vec::new(), Vec::new());
    for (home, (_, _, recovered)) in ShardId::all(shards).zip(&opened.shards) {
        for held in &recovered.holders {
            network.extend(Record::changes_in(held));
            let (key, definition) = (held.key, Definition::of_stored(&held.holder));
            subscriptions.extend(definition.map(|definition| StoredSubscription {
                home,
                key,
                definition,
            }));
        }
    }
    let (subscriptions, network): (Arc<[_]>, Arc<[_]>) = (subscriptions.into(), network.into());
    let mut random = fastrand::Rng::with_seed(seed);
    let shards = opened.shards.into_iter().map(|(log, keeper, recovered)| {
        let (subscriptions, seed) = (subscriptions.clone(), random.u64(..));
        (
            Restored {
                log,
                recovered,
                subscriptions,
                network: network.clone(),
                seed,
            },
            keeper,
        )
    });
    Ok(OpenedStore {
        shards: shards.collect(),
        notes: opened.notes,
    })
}
