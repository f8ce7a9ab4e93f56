//! Which shard is a topic's home.

use xxhash_rust::xxh3::xxh3_64;

use super::ShardId;
use crate::config::{Policies, TopicPolicy};
use crate::message::Name;

/// The same on every shard and in every run. Start-up has checked that pinned shards exist.
pub fn home_of(topic: &Name, policies: &Policies<TopicPolicy>, shards: usize) -> ShardId {
    let hashed = || (xxh3_64(topic.as_str().as_bytes()) % shards as u64) as usize;
    ShardId(policies.lookup(topic).handling.shard.unwrap_or_else(hashed) as u16)
}
