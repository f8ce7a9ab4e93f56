//! What every part of the engine shares: the time, the settings, and its ways of speaking.

use std::collections::VecDeque;
use std::sync::Arc;

use super::envelope::Post;
use super::fanout::TapId;
use super::placement::home_of;
use super::wheel::Wheel;
use super::{Event, Now, Owner, ShardId, SubscriptionId};
use crate::config::Config;
use crate::message::Name;

pub struct Context {
    pub now: Now,
    pub config: Arc<Config>,
    pub shards: usize,
    pub post: Post,
    pub timers: Wheel<Alarm>,
    pub events: VecDeque<(Owner, Event)>,
}

/// What a timer is for.
#[derive(Clone, Copy, Debug)]
pub enum Alarm {
    Owner(Owner),
    /// A backlog's grace has run out, or its first message has expired.
    Backlog(TapId),
    Report(SubscriptionId),
}

impl Context {
    pub fn home_of(&self, topic: &Name) -> ShardId {
        home_of(topic, &self.config.topics, self.shards)
    }

    pub fn tell(&mut self, owner: Owner, event: Event) {
        self.events.push_back((owner, event));
    }
}
