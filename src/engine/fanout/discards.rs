//! Counts what a subscriber loses of one topic, for the advisory about that.
//!
//! One advisory covers all since the last. One for each message would let a stalled subscriber
//! multiply the feed.

use std::rc::Rc;
use std::time::Duration;

use super::held::Held;
use super::tap::Joint;
use super::{Fanout, TapId};
use crate::engine::context::{Alarm, Context};
use crate::engine::{Client, ConsumerId, Tick, Timer, advisory};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Discards {
    /// Without those of a conflation that still goes on.
    pub count: u64,
    pub last: Option<Rc<Held>>,
    advised: u64,
    quiet_until: Tick,
    pub timer: Timer,
}

impl Joint<'_> {
    /// Has the advisory come soon, if the topic's policy wants one.
    pub fn expect_discards(&mut self, cx: &mut Context) {
        if self.feed.policy.advises_discards {
            let discards = self.tap.discards.get_or_insert_default();
            let alarm = Alarm::Discards(self.id);
            (cx.timers).arm(&mut discards.timer, discards.quiet_until, alarm);
        }
    }
}

impl Fanout {
    pub fn consumer_of(&self, tap: TapId) -> ConsumerId {
        self.subscriptions[self.taps[tap].subscription].consumer
    }

    /// Conflating does no work for each subscriber, so while that lasts the timer arms itself.
    pub fn advise_discards(&mut self, cx: &mut Context, id: TapId, client: &Client) {
        let mut joint = self.joint(id);
        let conflated = joint.tap.conflated_away(joint.feed);
        let discards = joint.tap.discards.as_mut().expect("its timer was armed");
        let (total, last) = (
            discards.count + conflated.unwrap_or(0),
            discards.last.take(),
        );
        discards.quiet_until = cx.now.tick + INTERVAL;
        if total > std::mem::replace(&mut discards.advised, total) {
            let (who, topic) = (
                (client, joint.subscription.consumer),
                joint.feed.fresh.topic(),
            );
            advisory::discarded(
                cx,
                who,
                topic,
                total,
                last.as_ref().map(|held| &held.message),
            );
        }
        if conflated.is_some() {
            joint.expect_discards(cx);
        }
    }
}
