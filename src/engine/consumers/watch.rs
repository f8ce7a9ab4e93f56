//! Gives each consumer the policy of what it reads, checks it on a timer of its own, and acts on
//! a finding. Only its queue's backlog has to be asked of another shard.
//!
//! A timer for each spreads the checks out, and a batch costs only a note of the time.

use std::time::Duration;

use tracing::warn;

use super::governor::Bounds;
use super::pace::{Backlog, Finding, Pace, Vitals};
use super::{Consumer, Consumers, End};
use crate::config::{SlowAction, SlowPolicy};
use crate::engine::advisory::{self, Slow};
use crate::engine::context::{Alarm, Context};
use crate::engine::{
    ConsumerId, Event, Leaving, Refusal, Settlement, ShardId, Source, SubscriptionId, Tick, Timer,
    TopicId,
};
use crate::message::{Kind, Name};

/// A shard that has not listened for this long cannot tell what its consumers did meanwhile.
const DEAFNESS_MIN: Duration = Duration::from_millis(500);

pub struct Watch {
    pub pace: Pace,
    pub timer: Timer,
}

impl Consumers {
    /// A home's word that a subscription gets a topic. A wildcard that has no test of its own takes
    /// that of the first of its topics to have one, and the tightest of their bounds.
    pub fn start(
        &mut self,
        cx: &mut Context,
        subscription: SubscriptionId,
        source: (ShardId, TopicId),
        name: &Name,
        start: (u64, bool),
    ) {
        let Some((id, policy)) = self.fanout.start(cx, subscription, source, name, start) else {
            return;
        };
        let consumer = &mut self.consumers[id];
        if consumer.watch.is_none() {
            consumer.watch_by(cx, id, policy.handling.slow);
        }
        let bounds = consumer
            .governor
            .as_ref()
            .map(|own| own.bounds)
            .unwrap_or_default();
        self.bound(cx, id, bounds.within(&policy.feed));
    }

    pub fn reload(&mut self, cx: &mut Context) {
        self.fanout.reload(cx);
        for id in self.consumers.keys().collect::<Vec<_>>() {
            self.apply_policy(cx, id);
        }
    }

    pub(super) fn apply_policy(&mut self, cx: &mut Context, id: ConsumerId) {
        let (consumer, config) = (&mut self.consumers[id], cx.config.clone());
        let Some(route) = consumer.source.route() else {
            return;
        };
        let mut bounds = Bounds {
            staleness: consumer.freshness.staleness,
            rate: consumer.freshness.rate,
        };
        if route.kind == Some(Kind::Topic) {
            bounds = bounds.within(&config.topics.lookup(&route.name).feed);
        }
        if let End::Plain(subscription) = consumer.end {
            bounds = (self.fanout.policies(subscription))
                .fold(bounds, |own, topic| own.within(&topic.feed));
        }
        let slow = match &mut consumer.end {
            End::Plain(subscription) => {
                let policy = config.topics.lookup(&route.name);
                let max = consumer.cap.follow(policy.subscriber_unsettled_max);
                self.fanout.limit_unsettled(cx, *subscription, max);
                (policy.handling.slow).or_else(|| self.fanout.slow_policy(*subscription))
            }
            End::Taker(taker) if !consumer.terms.browses => {
                let handling = config.handling(route.kind.expect("it has opened"), &route.name);
                let is_local = consumer.terms.carrier.is_none();
                let max = consumer.cap.follow(handling.unsettled_max);
                taker.limit_unsettled(cx, max.filter(|_| is_local));
                handling.slow
            }
            _ => None,
        };
        consumer.watch_by(cx, id, slow);
        if matches!(consumer.end, End::Plain(_) | End::Taker(_)) {
            self.bound(cx, id, bounds);
        }
    }

    pub fn note_deafness(&mut self, since: Tick, now: Tick) {
        if since + DEAFNESS_MIN <= now {
            self.deaf_until = now;
        }
    }

    /// Its timer has fired. If that is very late, the shard was suspended or starved.
    pub fn review(&mut self, cx: &mut Context, id: ConsumerId) {
        if let Some(watch) = &self.consumers[id].watch {
            self.note_deafness(watch.pace.next_check, cx.now.tick);
        }
        let consumer = &self.consumers[id];
        match (&consumer.end, &consumer.watch) {
            (End::Taker(taker), Some(watch)) if watch.pace.needs_backlog(cx.now.tick) => {
                taker.ask_for_backlog(cx)
            }
            _ => self.check(cx, id, None),
        }
    }

    pub(super) fn check(&mut self, cx: &mut Context, id: ConsumerId, backlog: Option<Backlog>) {
        let consumer = &mut self.consumers[id];
        let vitals = match &consumer.end {
            End::Plain(subscription) => self.fanout.vitals(*subscription),
            End::Taker(taker) => Some(Vitals {
                backlog,
                ..taker.vitals()
            }),
            End::Joining { .. } | End::Closed | End::Left(_) => None,
        };
        let (Some(vitals), Some(watch)) = (vitals, &mut consumer.watch) else {
            return;
        };
        watch.pace.excuse(self.deaf_until);
        let finding = watch.pace.check(cx.now.tick, &vitals);
        (cx.timers).arm(&mut watch.timer, watch.pace.next_check, Alarm::Watch(id));
        if let Some(finding) = finding {
            let policy = watch.pace.policy;
            self.report(cx, id, &policy, &finding, &vitals);
            self.act(cx, id, &finding);
        }
    }

    fn report(
        &self,
        cx: &mut Context,
        id: ConsumerId,
        policy: &SlowPolicy,
        finding: &Finding,
        vitals: &Vitals,
    ) {
        let consumer = &self.consumers[id];
        let route = consumer.source.route().expect("it has opened");
        let kind = route.kind.expect("it has opened");
        let pattern = match consumer.end {
            End::Plain(subscription) => self.fanout.topic_behind(subscription),
            _ => None,
        };
        let pattern = pattern.map_or(&route.name, |topic| topic);
        let consequence = match finding.action {
            SlowAction::Notify if !finding.is_news => return,
            SlowAction::Notify => "a consumer is slow",
            SlowAction::CloseConsumer => "closing a slow consumer",
            SlowAction::CloseConnection => "closing a slow consumer's connection",
        };
        let lag = Duration::from_millis(finding.lag.as_millis() as u64);
        let subscription = match &consumer.source {
            Source::Named { name, .. } => Some(name.to_string()),
            Source::Plain(_) | Source::Existing(_) => None,
        };
        warn!(
            client = consumer.client.name.as_str(),
            address = consumer.client.address.map(tracing::field::display),
            destination = format!("{kind}://{pattern}"),
            subscription,
            ?lag,
            unsettled = vitals.unacknowledged,
            waiting = vitals.waiting(),
            "{consequence}: {}",
            finding.slowness,
        );
        if finding.is_news {
            let slow = Slow {
                client: &consumer.client,
                consumer: id,
                destination: (kind, pattern),
                lag,
                vitals,
            };
            advisory::slow_consumer(cx, policy.notice, &slow);
        }
    }

    /// Its messages are free at once, whether or not its client ever hears of it.
    fn act(&mut self, cx: &mut Context, id: ConsumerId, finding: &Finding) {
        let reason = Refusal::Slow(finding.slowness);
        let event = match finding.action {
            SlowAction::Notify => return,
            SlowAction::CloseConsumer => Event::Closed(reason),
            SlowAction::CloseConnection => Event::Expelled(reason),
        };
        self.note_departure(cx.now.tick, id, Some(finding));
        self.end(cx, id, Leaving::Lost);
        cx.tell(self.consumers[id].owner, event);
    }
}

impl Consumer {
    /// The same policy again leaves its record as it is.
    pub(super) fn watch_by(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        policy: Option<SlowPolicy>,
    ) {
        let policy = policy.filter(|policy| !(policy.spares_brokers && self.client.is_broker));
        if policy == self.watch.as_ref().map(|watch| watch.pace.policy) {
            return;
        }
        if let Some(watch) = self.watch.take() {
            cx.timers.cancel(&watch.timer);
        }
        self.watch = policy.map(|policy| {
            let is_presettled = self.terms.settlement == Settlement::OnSend;
            let pace = Pace::new(policy, is_presettled, cx.now.tick);
            let mut timer = Timer::default();
            (cx.timers).arm(&mut timer, pace.next_check, Alarm::Watch(id));
            Box::new(Watch { pace, timer })
        });
    }
}
