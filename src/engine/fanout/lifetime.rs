//! How a subscription joins its topics' feeds, and leaves them.

use std::sync::Arc;

use super::Fanout;
use super::branches::Lens;
use super::feed::Feed;
use super::subscription::{Phase, Subscription};
use super::tap::Tap;
use super::throttle::Throttle;
use crate::config::TopicPolicy;
use crate::engine::access::Permit;
use crate::engine::context::Context;
use crate::engine::envelope::Sink;
use crate::engine::{
    ConsumerId, Counters, Envelope, Event, Freshness, Owner, Refusal, Selection, Settlement,
    ShardId, SubscriptionId, TopicId,
};
use crate::message::{Kind, Name};

impl Fanout {
    pub fn subscribe(
        &mut self,
        cx: &mut Context,
        consumer: (ConsumerId, Owner),
        (selection, permit): (&Selection, Permit),
        (settlement, freshness): (Settlement, Freshness),
    ) -> SubscriptionId {
        let (pattern, filter) = (&selection.route.name, &selection.filter);
        let home = (pattern.exact()).map(|topic| cx.home_of(Some(Kind::Topic), &topic));
        let new = |id| {
            Subscription::new(
                cx,
                id,
                consumer,
                filter.clone(),
                (settlement, freshness),
                home,
            )
        };
        let id = self.subscriptions.insert_with_key(new);
        self.subscriptions[id].outstanding.bytes_max = self.unsettled_bytes_max;
        tell_homes(cx, home, || Envelope::Subscribe {
            sink: Sink::Plain(id),
            pattern: pattern.clone(),
            not_from: filter.not_from,
            permit,
        });
        id
    }

    /// A home's word that the subscription gets a topic's messages from `sequence` on, and whether
    /// it retains any. Returns its consumer, with the topic's policy.
    pub fn start(
        &mut self,
        cx: &mut Context,
        id: SubscriptionId,
        (home, topic): (ShardId, TopicId),
        name: &Name,
        (start, retains): (u64, bool),
    ) -> Option<(ConsumerId, Arc<TopicPolicy>)> {
        let subscription = self.subscriptions.get_mut(id);
        let subscription = subscription.filter(|found| found.phase != Phase::Closed)?;
        let branches = self.branches[home.index()].entry(topic);
        let branches = branches
            .expect("a home's topics come in order")
            .or_default();
        let (policy, asked) = (
            cx.config.topics.lookup(name).clone(),
            &subscription.freshness,
        );
        let interval = asked.interval.max(policy.feed.key_interval);
        let lens = Lens {
            filter: subscription.filter.clone(),
            key: asked.key.clone().filter(|own| Some(own) != policy.key()),
            owner: (asked.shows_skips || interval.is_some()).then_some(id),
        };
        let feed = branches.find(&lens).unwrap_or_else(|| {
            let new = |id| {
                Feed::new(
                    cx,
                    id,
                    (home, topic),
                    (name.clone(), lens.key.clone()),
                    start,
                )
            };
            let feed = self.feeds.insert_with_key(new);
            self.feeds[feed].throttle = interval.map(|own| Box::new(Throttle::new(cx, id, own)));
            branches.add(&lens, feed);
            feed
        });
        // Any other feed numbers only the messages that it has.
        let sequence = self.feeds[feed].fresh.end_sequence();
        assert!(
            sequence == start || !lens.is_none(),
            "a home's stream has no gaps"
        );
        let tap = self.taps.insert(Tap::new(id, feed, sequence));
        self.feeds[feed].followers.push(tap);
        subscription.taps.push(tap);
        let consumer = subscription.consumer;
        if retains && asked.snapshot.is_taken(policy.feed.offers_snapshot) {
            self.add_to_snapshot(cx, tap, start);
        }
        Some((consumer, policy))
    }

    pub fn subscribed(
        &mut self,
        cx: &mut Context,
        id: SubscriptionId,
        result: Result<(), Refusal>,
    ) {
        let Some(subscription) = self.subscriptions.get_mut(id) else {
            return;
        };
        match (&mut subscription.phase, result) {
            (Phase::Opening { answers_due: 1 }, Ok(())) => {
                subscription.phase = Phase::Open;
                cx.tell(subscription.owner, Event::Opened);
                subscription.offer_waiting(cx);
            }
            (Phase::Opening { answers_due }, Ok(())) => *answers_due -= 1,
            (Phase::Opening { .. } | Phase::Open, Err(reason)) => self.abort(cx, id, reason),
            (Phase::Open, Ok(())) | (Phase::Closed, _) => {}
        }
    }

    pub(super) fn abort(&mut self, cx: &mut Context, id: SubscriptionId, reason: Refusal) {
        self.close_taps(cx, id);
        cx.tell(self.subscriptions[id].owner, Event::Closed(reason));
    }

    fn close_taps(&mut self, cx: &mut Context, id: SubscriptionId) {
        let mut throttled_away = 0;
        for tap in std::mem::take(&mut self.subscriptions[id].taps) {
            let mut joint = self.joint(tap);
            joint.close(cx);
            if joint.feed.is_unused() {
                let (feed, (home, topic)) = (joint.tap.feed, joint.feed.source);
                let branches = &mut self.branches[home.index()];
                if branches.get_mut(topic).is_some_and(|own| own.remove(feed)) {
                    branches.remove(topic);
                }
                if let Some(throttle) = self.feeds.remove(feed).and_then(|own| own.throttle) {
                    cx.timers.cancel(&throttle.timer);
                    throttled_away += throttle.counters().evicted;
                }
            }
            self.taps.remove(tap);
        }
        let subscription = &mut self.subscriptions[id];
        subscription.phase = Phase::Closed;
        subscription.counters.evicted += throttled_away;
        subscription.counters.discarded += subscription
            .snapshot
            .take()
            .map_or(0, |own| own.len() as u64);
        subscription.behind.clear();
        subscription.fresh.clear();
        cx.timers.cancel(&subscription.report.timer);
    }

    pub fn unsubscribe(&mut self, cx: &mut Context, id: SubscriptionId) -> Counters {
        self.close_taps(cx, id);
        let subscription = self.subscriptions.remove(id).expect("it was there above");
        cx.timers.cancel(&subscription.outstanding.timer);
        let sink = Sink::Plain(id);
        tell_homes(cx, subscription.home, || Envelope::Unsubscribe { sink });
        let last = subscription.own_counters().ended();
        self.ended += last;
        last
    }
}

/// Sends to the one home, or for a wildcard to every shard.
fn tell_homes(cx: &mut Context, home: Option<ShardId>, envelope: impl Fn() -> Envelope) {
    match home {
        Some(home) => cx.post.send(home, envelope()),
        None => ShardId::all(cx.shards).for_each(|shard| cx.post.send(shard, envelope())),
    }
}
