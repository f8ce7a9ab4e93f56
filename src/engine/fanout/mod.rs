//! The subscribers' end of the path. Backlogs and eviction live here, on the shard that owns the
//! subscriber's socket, so a slow subscriber is never another shard's concern.
//!
//! A `Feed` is a topic, a `Subscription` is a consumer, and a `Tap` joins one of each.

mod batches;
mod branches;
mod census;
mod discards;
mod encodings;
mod feed;
mod held;
mod keys;
mod last_values;
mod lifetime;
mod line;
mod outstanding;
mod overflow;
mod reload;
mod snapshot;
mod subscription;
mod tap;
mod throttle;
mod turn;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use batches::Batches;
use branches::Branches;
use encodings::Encodings;
use feed::Feed;
use slotmap::{SecondaryMap, SlotMap, new_key_type};
use subscription::{Phase, Subscription};
use tap::{Joint, Tap};

use super::consumers::{Backlog, Vitals};
use super::context::{Alarm, Context};
use super::{Counters, Event, Outcome, SubscriptionId, Tick, TopicId, Totals, TransactionId};
use crate::config::{SlowPolicy, TopicPolicy};
use crate::message::Name;
use crate::store::{Items, Key, Position};

/// The least time between two reports of one subscription's evictions.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

new_key_type! {
    pub struct TapId;
    pub struct FeedId;
}

pub struct Fanout {
    feeds: SlotMap<FeedId, Feed>,
    /// Per home.
    branches: Box<[SecondaryMap<TopicId, Branches>]>,
    taps: SlotMap<TapId, Tap>,
    subscriptions: SlotMap<SubscriptionId, Subscription>,
    /// The feeds that have had messages in this turn.
    active: Vec<FeedId>,
    /// The subscriptions that used up their share of this turn.
    paused: Vec<SubscriptionId>,
    /// The feeds whose throttles have been used in this turn, and those whose timers have fired.
    throttled: Vec<FeedId>,
    due: Vec<FeedId>,
    turn: u64,
    now: Tick,
    /// In this turn, for all feeds together.
    arrived: usize,
    arrived_bytes: usize,
    /// What each subscription has been told.
    unsettled_bytes_max: usize,
    /// The taps that have pages.
    spooling: BTreeMap<Key, TapId>,
    pub batches: Batches,
    encodings: Encodings,
    /// Of subscriptions that have ended.
    ended: Counters,
}

impl Fanout {
    pub fn new(cx: &Context) -> Self {
        Self {
            feeds: SlotMap::default(),
            branches: (0..cx.shards).map(|_| SecondaryMap::new()).collect(),
            taps: SlotMap::default(),
            subscriptions: SlotMap::default(),
            active: Vec::new(),
            paused: Vec::new(),
            throttled: Vec::new(),
            due: Vec::new(),
            turn: 0,
            now: cx.now.tick,
            arrived: 0,
            arrived_bytes: 0,
            unsettled_bytes_max: outstanding::BYTES_MAX,
            spooling: BTreeMap::new(),
            batches: Batches::default(),
            encodings: Encodings::default(),
            ended: Counters::default(),
        }
    }

    fn joint(&mut self, id: TapId) -> Joint<'_> {
        let tap = &mut self.taps[id];
        Joint {
            id,
            subscription: &mut self.subscriptions[tap.subscription],
            feed: &mut self.feeds[tap.feed],
            tap,
            spooling: &mut self.spooling,
        }
    }

    pub fn set_credit(&mut self, cx: &mut Context, id: SubscriptionId, credit: u32) {
        self.subscriptions[id].set_credit(cx, credit);
    }

    /// Sets a credit that may be less than the client's own.
    pub fn restrict_credit(
        &mut self,
        cx: &mut Context,
        id: SubscriptionId,
        prefetch: u32,
        credit: u32,
    ) {
        let subscription = &mut self.subscriptions[id];
        subscription.note_prefetch(prefetch);
        if subscription.window().0 != credit {
            subscription.set_credit(cx, credit);
        }
    }

    pub fn may_lack_credit(&self, id: SubscriptionId) -> bool {
        let subscription = &self.subscriptions[id];
        subscription.is_behind() || subscription.usable_credit() < self.arrived
    }

    pub fn has_credit(&self, id: SubscriptionId) -> bool {
        self.subscriptions[id].usable_credit() > 0
    }

    pub fn limit_unsettled(&mut self, cx: &mut Context, id: SubscriptionId, max: Option<usize>) {
        self.subscriptions[id].update(cx, |outstanding, _, _| {
            outstanding.unacknowledged_max = max.unwrap_or(usize::MAX);
        });
    }

    pub fn limit_pending(&mut self, id: SubscriptionId, max: usize) {
        self.subscriptions[id].pending_max = max;
    }

    pub fn set_threshold(&mut self, id: SubscriptionId, ms: u32) {
        self.subscriptions[id].threshold_ms = ms;
    }

    /// On a keyed topic, whatever has waited for so long is conflated.
    pub fn conflate_after(&mut self, id: SubscriptionId, time: Option<Duration>) {
        self.subscriptions[id].conflates_after = time;
    }

    /// Of each of its topics.
    pub fn policies(&self, id: SubscriptionId) -> impl Iterator<Item = &TopicPolicy> {
        let taps = self.subscriptions[id].taps.iter();
        taps.map(|&tap| &*self.feeds[self.taps[tap].feed].policy)
    }

    pub fn slow_policy(&self, id: SubscriptionId) -> Option<SlowPolicy> {
        self.policies(id).find_map(|policy| policy.handling.slow)
    }

    /// When the oldest of its pending messages came to this shard.
    pub fn oldest_pending(&self, id: SubscriptionId) -> Option<Tick> {
        let taps = self.subscriptions[id]
            .taps
            .iter()
            .map(|&tap| &self.taps[tap]);
        taps.filter_map(|tap| tap.oldest_pending(&self.feeds[tap.feed]))
            .min()
    }

    pub fn count_among(
        &self,
        id: SubscriptionId,
        tokens: &RangeInclusive<u64>,
        max: usize,
    ) -> usize {
        self.subscriptions[id].outstanding.count_among(tokens, max)
    }

    pub fn window(&self, id: SubscriptionId) -> (u32, usize) {
        self.subscriptions[id].window()
    }

    /// `None` once it has ended.
    pub fn vitals(&self, id: SubscriptionId) -> Option<Vitals> {
        let subscription = &self.subscriptions[id];
        let mut vitals = subscription.vitals();
        if let Some(since) = self.behind_since(id) {
            let counters = self.counters(id);
            let messages = counters.pending;
            vitals.backlog = Some(Backlog { messages, since });
            vitals.entered = counters.entered;
            vitals.lost = counters.evicted + counters.expired + counters.discarded;
        }
        (subscription.phase != Phase::Closed).then_some(vitals)
    }

    /// A topic that it has a backlog of.
    pub fn topic_behind(&self, id: SubscriptionId) -> Option<&Name> {
        let tap = *self.subscriptions[id].behind.front()?;
        Some(self.feeds[self.taps[tap].feed].fresh.topic())
    }

    pub fn settle(
        &mut self,
        cx: &mut Context,
        id: SubscriptionId,
        tokens: RangeInclusive<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) -> usize {
        self.subscriptions[id].update(cx, |outstanding, cx, counters| {
            outstanding.settle(cx, counters, tokens, outcome, transaction)
        })
    }

    pub fn discharge(
        &mut self,
        cx: &mut Context,
        id: SubscriptionId,
        transaction: TransactionId,
        commits: bool,
    ) {
        if let Some(subscription) = self.subscriptions.get_mut(id) {
            subscription.update(cx, |outstanding, cx, counters| {
                outstanding.discharge(cx, counters, transaction, commits);
            });
        }
    }

    pub fn end_delays(&mut self, cx: &mut Context, id: SubscriptionId) {
        self.subscriptions[id].update(cx, |outstanding, cx, _| outstanding.end_delays(cx));
    }

    pub fn paged_in(&mut self, cx: &mut Context, key: Key, items: Items, end: Position) {
        if let Some(&tap) = self.spooling.get(&key) {
            self.joint(tap).paged_in(cx, items, end);
        }
    }

    /// A backlog's timer has fired.
    pub fn review(&mut self, cx: &mut Context, tap: TapId) {
        self.joint(tap).review(cx);
        self.limit_keys(cx, self.taps[tap].feed);
    }

    /// Closes subscriptions until the feed's last values are within their hard limits. Dropping
    /// a key instead would leave a subscriber without a price and without knowing it.
    fn limit_keys(&mut self, cx: &mut Context, id: FeedId) {
        while let Some(feed) = self.feeds.get_mut(id)
            && let Some(table) = &mut feed.last_values
            && let Some((tap, reason)) = table.overflow(&cx.memory, &feed.policy)
        {
            self.abort(cx, self.taps[tap].subscription, reason);
        }
    }

    /// Holds every subscriber to the unsettled bytes that the broker can afford now.
    #[inline]
    fn limit_unsettled_bytes(&mut self, cx: &mut Context) {
        let bytes_max = cx.memory.hoard_bytes_max().min(outstanding::BYTES_MAX);
        if std::mem::replace(&mut self.unsettled_bytes_max, bytes_max) != bytes_max {
            for subscription in self.subscriptions.values_mut() {
                subscription.update(cx, |outstanding, _, _| outstanding.bytes_max = bytes_max);
            }
        }
    }

    /// The timer that evicting arms has fired. Conflating costs a subscription no work per
    /// message, so nothing would arm it again: it does that itself for as long as that lasts.
    pub fn report(&mut self, cx: &mut Context, id: SubscriptionId) {
        let is_news = !self.skips_by_design(id);
        let subscription = &mut self.subscriptions[id];
        let conflated_away = (subscription.behind.iter())
            .map(|&tap| &self.taps[tap])
            .filter_map(|tap| tap.conflated_away(&self.feeds[tap.feed]))
            .reduce(|sum, count| sum + count);
        let total = subscription.counters.evicted + conflated_away.unwrap_or(0);
        let report = &mut subscription.report;
        if total > std::mem::replace(&mut report.evicted, total) {
            report.quiet_until = cx.now.tick + REPORT_INTERVAL;
            if is_news {
                cx.tell(subscription.owner, Event::Evicted { total });
            }
            // One topic in each report, so that a wildcard cannot flood the log.
            for &tap in &subscription.taps {
                if self.feeds[self.taps[tap].feed].report_keyless(cx.now.tick) {
                    break;
                }
            }
        }
        if conflated_away.is_some() {
            let next = report.quiet_until.max(cx.now.tick + REPORT_INTERVAL / 10);
            cx.timers.arm(&mut report.timer, next, Alarm::Report(id));
        }
    }

    pub fn add_to(&self, totals: &mut Totals) {
        totals.subscriptions += self.ended;
        for id in self.subscriptions.keys() {
            totals.subscriptions += self.counters(id);
        }
    }

    pub fn counters(&self, id: SubscriptionId) -> Counters {
        let subscription = &self.subscriptions[id];
        let mut counters = subscription.own_counters();
        for tap in subscription.taps.iter().map(|&tap| &self.taps[tap]) {
            counters += tap.counters(&self.feeds[tap.feed]);
        }
        counters
    }
}
