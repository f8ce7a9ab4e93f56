//! One topic as a subscribers' shard sees it, whole or through one filter: the messages of this
//! turn, and who wants them.

use std::cell::OnceCell;
use std::mem::take;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::batches::Batches;
use super::encodings::{Encoded, Encodings};
use super::held::{Held, Ledger};
use super::last_values::LastValues;
use super::throttle::Throttle;
use super::{FeedId, TapId};
use crate::config::{Config, Eviction, TopicPolicy};
use crate::engine::context::Context;
use crate::engine::{Frames, Outlet, ShardId, Tick, TopicId};
use crate::message::{Kind, Message, Name, Parts, SharedBatch, UnixMillis};

/// Room for fresh messages that a feed keeps between turns. A burst's worth on each of many
/// topics would add up.
const FRESH_KEPT_MAX: usize = 4096;

/// Fewer messages are handed to another thread one at a time, which allocates nothing.
const RUN_MIN: usize = 8;

/// For fewer subscribers, each message is encoded for each.
const SHARERS_MIN: usize = 3;

/// The least time between two warnings that one feed evicts messages without its key.
const KEYLESS_QUIET: Duration = Duration::from_secs(60);

pub struct Feed {
    pub source: (ShardId, TopicId),
    pub policy: Arc<TopicPolicy>,
    pub fresh: Fresh,
    /// The taps that are visited for each batch: all but the members of `last_values`.
    pub followers: Vec<TapId>,
    /// Present while it has members, and perhaps for a while after.
    pub last_values: Option<Box<LastValues>>,
    /// That its subscriptions have chosen.
    key: Option<Arc<str>>,
    pub throttle: Option<Box<Throttle>>,
    /// What a table that is gone had yet to report, and when the log may next be told.
    has_lost_keyless: bool,
    keyless_quiet_until: Tick,
}

impl Feed {
    pub fn new(
        cx: &Context,
        id: FeedId,
        source: (ShardId, TopicId),
        (name, key): (Name, Option<Arc<str>>),
        sequence: u64,
    ) -> Self {
        let policy = policy_of(&cx.config, &name, key.as_ref());
        Self {
            source,
            policy: policy.clone(),
            fresh: Fresh {
                first_sequence: sequence,
                table_sequence: sequence,
                now: cx.now.tick,
                arrivals: Vec::new(),
                shared: None,
                encoded: None,
                ledger: Ledger::new(cx, name, cx.stream(Kind::Topic, id), policy),
            },
            followers: Vec::new(),
            last_values: None,
            key,
            throttle: None,
            has_lost_keyless: false,
            keyless_quiet_until: Tick::ZERO,
        }
    }

    pub fn policy_in(&self, config: &Config) -> Arc<TopicPolicy> {
        policy_of(config, self.fresh.topic(), self.key.as_ref())
    }

    /// If the kind of eviction changes, no tap may have a backlog.
    pub fn set_policy(&mut self, policy: Arc<TopicPolicy>) {
        if policy.eviction != self.policy.eviction {
            (self.last_values, self.has_lost_keyless) = (None, false);
        }
        self.fresh.ledger.set_policy(policy.clone());
        self.policy = policy;
    }

    fn is_conflated(&self) -> bool {
        (self.last_values.as_ref()).is_some_and(|table| table.member_count() > 0)
    }

    pub fn is_unused(&self) -> bool {
        self.followers.is_empty() && !self.is_conflated()
    }

    /// The table is as long as the highest key id. While others hold keys, and so keep the ids
    /// high, making it again for each short spell of conflation would cost that much each time.
    pub fn drop_idle_table(&mut self) {
        if !self.is_conflated() && !self.fresh.ledger.holds_many_keys() {
            self.has_lost_keyless |=
                (self.last_values.take()).is_some_and(|own| own.has_lost_keyless);
        }
    }

    /// Warns if messages have been evicted for want of the key, which is most often mistyped.
    /// Returns whether it has.
    pub fn report_keyless(&mut self, now: Tick) -> bool {
        if now < self.keyless_quiet_until {
            return false;
        }
        let by_table =
            (self.last_values.as_mut()).is_some_and(|own| take(&mut own.has_lost_keyless));
        let has_lost = take(&mut self.has_lost_keyless) || by_table;
        let Some(key) = self.policy.key().filter(|_| has_lost) else {
            return false;
        };
        self.keyless_quiet_until = now + KEYLESS_QUIET;
        warn!(
            topic = self.fresh.topic().to_string(),
            key = key.to_string(),
            "messages without the key are being evicted, whatever they are about; \
             check that `key` names a property that they have",
        );
        true
    }

    pub fn share_fresh(
        &mut self,
        batches: &mut Batches,
        now: UnixMillis,
        count: usize,
    ) -> Option<Arc<SharedBatch>> {
        let others_care = self.is_conflated() || self.fresh.ledger.holds_keys();
        let is_only_reader = self.followers.len() == 1 && !others_care;
        self.fresh.share(batches, now, count, is_only_reader)
    }

    #[inline]
    pub fn encode_fresh<'a>(
        &mut self,
        encodings: &'a mut Encodings,
        now: UnixMillis,
        places: Range<usize>,
        outlet: &impl Outlet,
    ) -> Option<Frames<'a>> {
        if places.len() < RUN_MIN || self.followers.len() < SHARERS_MIN {
            return None;
        }
        let messages = self.fresh.arrivals.iter().map(|arrival| &arrival.message);
        if self.fresh.encoded.is_none() {
            self.fresh.encoded = encodings.add(messages, outlet);
        }
        encodings.frames(self.fresh.encoded.as_ref()?, places, now)
    }

    /// Gives this turn's messages to every conflating subscription.
    pub fn update_last_values(&mut self) {
        let sequences = self.fresh.table_sequence..self.fresh.end_sequence();
        self.fresh.table_sequence = sequences.end;
        self.drop_idle_table();
        if let Some(table) = &mut self.last_values
            && table.member_count() > 0
        {
            for sequence in sequences {
                table.update(self.fresh.hold(sequence));
            }
        }
    }
}

/// A subscriber's own key takes the place of the topic's way of evicting.
fn policy_of(config: &Config, topic: &Name, key: Option<&Arc<str>>) -> Arc<TopicPolicy> {
    let mut policy = config.topics.lookup(topic).clone();
    if let Some(key) = key {
        let own = Arc::make_mut(&mut policy);
        if own.key().is_none() && own.pending_limit == TopicPolicy::default().pending_limit {
            own.pending_limit = TopicPolicy::by_key(key).pending_limit;
        }
        own.eviction = Eviction::ByKey(key.clone());
    }
    policy
}

struct Arrival {
    message: Message,
    held: OnceCell<Rc<Held>>,
}

/// The messages that arrived in this turn. Subscriptions that keep up send straight from here,
/// so a burst is no backlog and costs them nothing but the bytes.
pub struct Fresh {
    first_sequence: u64,
    /// The first message that conflating subscriptions have not been given.
    pub table_sequence: u64,
    /// When they came.
    pub now: Tick,
    arrivals: Vec<Arrival>,
    /// `Some(None)` once it is known that they cannot be shared.
    shared: Option<Option<Arc<SharedBatch>>>,
    encoded: Option<Encoded>,
    ledger: Rc<Ledger>,
}

impl Fresh {
    pub fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    pub fn topic(&self) -> &Name {
        &self.ledger.topic
    }

    pub fn stream(&self) -> u64 {
        self.ledger.stream
    }

    pub fn end_sequence(&self) -> u64 {
        self.first_sequence + self.arrivals.len() as u64
    }

    #[inline(always)]
    pub fn push(&mut self, message: Message) {
        let held = OnceCell::new();
        // `push` is not inlined, so the message would be built elsewhere and then moved.
        self.arrivals.extend([Arrival { message, held }]);
    }

    fn since(&self, sequence: u64) -> &[Arrival] {
        &self.arrivals[(sequence - self.first_sequence) as usize..]
    }

    pub fn messages_since(&self, sequence: u64) -> impl Iterator<Item = &Message> {
        self.since(sequence).iter().map(|arrival| &arrival.message)
    }

    /// Where up to `count_max` messages from `sequence` on are in the shared batch.
    pub fn places(&self, sequence: u64, count_max: usize) -> Range<usize> {
        let start = (sequence - self.first_sequence) as usize;
        start..self.arrivals.len().min(start + count_max)
    }

    /// All of this turn's messages, for an outlet that takes `count` of them. Whoever has a part
    /// keeps the whole alive, so that must be at least half. None of them may have expired.
    fn share(
        &mut self,
        batches: &mut Batches,
        now: UnixMillis,
        count: usize,
        is_only_reader: bool,
    ) -> Option<Arc<SharedBatch>> {
        if count < RUN_MIN || 2 * count < self.arrivals.len() {
            return None;
        }
        if let Some(shared) = &self.shared {
            return shared.clone();
        }
        let mut arrivals = self.arrivals.iter();
        if arrivals.any(|arrival| arrival.message.is_expired(now)) {
            return self.shared.insert(None).clone();
        }
        let topic = &self.ledger.topic;
        let batch = if is_only_reader && count == self.arrivals.len() {
            // Dropping our own references later would fight the reader for their counts.
            self.first_sequence = self.end_sequence();
            self.table_sequence = self.first_sequence;
            let messages = self.arrivals.drain(..).map(|arrival| arrival.message);
            batches.lend(topic, messages.map(Parts::from))
        } else {
            let messages = self.arrivals.iter().map(|arrival| arrival.message.clone());
            batches.lend(topic, messages.map(Parts::from))
        };
        self.shared.insert(Some(batch)).clone()
    }

    pub fn hold(&self, sequence: u64) -> &Rc<Held> {
        let Arrival { message, held } = &self.since(sequence)[0];
        held.get_or_init(|| Rc::new(self.ledger.hold(message, sequence, self.now)))
    }

    /// For a message of an earlier turn.
    pub fn hold_old(&self, message: &Message, sequence: u64) -> Rc<Held> {
        Rc::new(self.ledger.hold(message, sequence, self.now))
    }

    /// For one of a snapshot, which every message from `first_live` on is newer than. It says
    /// nothing about which of its key is the newest, since other subscriptions may hold that one.
    pub fn hold_retained(
        &self,
        message: &Message,
        home_sequence: u64,
        first_live: u64,
    ) -> Rc<Held> {
        let mut held = self.ledger.hold(message, 0, self.now);
        (held.sequence, held.retained_as) = (first_live.saturating_sub(1), Some(home_sequence));
        Rc::new(held)
    }

    /// Ends the turn. What nobody holds is gone.
    pub fn clear(&mut self) {
        if self.ledger.holds_keys() {
            for (sequence, arrival) in (self.first_sequence..).zip(&self.arrivals) {
                if arrival.held.get().is_none() {
                    self.ledger.observe(&arrival.message, sequence);
                }
            }
        }
        self.first_sequence = self.end_sequence();
        self.encoded = None;
        let shared = self.shared.take().flatten();
        let count = shared.map_or(self.arrivals.len(), |batch| batch.messages.len());
        let kept = count.next_power_of_two().min(FRESH_KEPT_MAX);
        self.arrivals.clear();
        if self.arrivals.capacity() > 16 * kept {
            self.arrivals.shrink_to(kept);
        }
    }
}
