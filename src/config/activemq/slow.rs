//! Reads an entry's `slowConsumerStrategy`, and its advisory.

use std::time::Duration;

use super::attribute::{millis_if_on, setting};
use super::strategy;
use crate::config::entries::{COUNT_MAX, TIME_MAX};
use crate::config::xml::Node;
use crate::config::{SlowAction, SlowNotice, SlowPolicy, SlowTest, ValueOrigins, Verdict};

const BY_SILENCE: &str = "abortSlowAckConsumerStrategy";
/// ActiveMQ sends its advisory the moment that a buffer fills, which happens to healthy consumers.
const ADVISORY_PERIOD: Duration = Duration::from_secs(1);

/// `silencer` is the broker's `advisorySupport`, if that is false.
pub(super) fn read(
    entry: Node,
    silencer: Option<Node>,
    origins: &mut ValueOrigins,
) -> Option<SlowPolicy> {
    let switch = entry.attribute("advisoryForSlowConsumers");
    let advises = switch.and_then(|own| advisory(own, silencer));
    let aborting = strategy::find(entry, "slowConsumerStrategy");
    let mut policy = match aborting.and_then(|own| read_strategy(own, origins)) {
        Some(policy) => policy,
        None => {
            let switch = switch.filter(|_| advises == Some(true))?;
            for key in ["slow-consumer", "slow-action"] {
                switch.sets(origins, key);
            }
            SlowPolicy {
                check_period: ADVISORY_PERIOD,
                duration_max: None,
                action: SlowAction::Notify,
                ..SlowPolicy::new(SlowTest::FullBuffer)
            }
        }
    };
    if let Some(decider) = silencer.or(switch) {
        decider.sets(origins, "slow-notice");
    }
    if silencer.is_some() || advises == Some(false) {
        policy.notice = SlowNotice::None;
    }
    Some(policy)
}

/// Whether an advisory that has this switch is published.
pub(super) fn advisory(switch: Node, silencer: Option<Node>) -> Option<bool> {
    let is_on = switch.flag()?;
    if is_on && silencer.is_some() {
        let text = format!("{switch} has no effect with advisorySupport=\"false\"");
        switch.note(Verdict::Adjusted, text);
    }
    Some(is_on && silencer.is_none())
}

fn read_strategy(strategy: Node, origins: &mut ValueOrigins) -> Option<SlowPolicy> {
    let mut policy = SlowPolicy::new(read_test(strategy, origins)?);
    strategy.sets(origins, "slow-consumer");
    let mut set = |attribute, key| setting(strategy, attribute, origins, key);
    if let Some(period) =
        set("checkPeriod", "slow-check-period").and_then(|own| own.number(1..=i64::MAX))
    {
        policy.check_period = Duration::from_millis(period.unsigned_abs()).min(TIME_MAX);
    }
    if let Some(duration) = set("maxSlowDuration", "slow-duration-max") {
        policy.duration_max = millis_if_on(duration);
    }
    policy.count_max = set("maxSlowCount", "slow-count-max")
        .and_then(|own| own.parsed("a whole number, or -1 for none", |text| text.parse().ok()))
        .filter(|count: &i64| (1..=COUNT_MAX as i64).contains(count))
        .map(|count| count as u32);
    if set("abortConnection", "slow-action").and_then(Node::flag) == Some(true) {
        policy.action = SlowAction::CloseConnection;
    }
    if let Some(spares) = set("ignoreNetworkConsumers", "slow-spares-brokers").and_then(Node::flag)
    {
        policy.spares_brokers = spares;
    }
    if policy.duration_max.is_none() && policy.count_max.is_none() {
        let text = format!(
            "{strategy} only reports slow consumers, as `maxSlowDuration` and `maxSlowCount` are both off"
        );
        strategy.note(Verdict::Adjusted, text);
    }
    Some(policy)
}

/// `None` if the strategy is turned off.
fn read_test(strategy: Node, origins: &mut ValueOrigins) -> Option<SlowTest> {
    let (after, idle) = (
        strategy.attribute("maxTimeSinceLastAck"),
        strategy.attribute("ignoreIdleConsumers"),
    );
    if strategy.name() != BY_SILENCE {
        let Some(sign) = after.or(idle) else {
            return Some(SlowTest::FullBuffer);
        };
        let text = format!("{strategy} is applied as <{BY_SILENCE}>, the one that has {sign}");
        strategy.note(Verdict::Adjusted, text);
    }
    if after
        .and_then(|own| own.text()?.parse::<i64>().ok())
        .is_some_and(i64::is_negative)
    {
        let text = format!("{strategy} is turned off by its negative `maxTimeSinceLastAck`");
        strategy.dismiss(Verdict::Adjusted, text);
        return None;
    }
    Some(SlowTest::Silence {
        after: (after.and_then(|own| own.sets(origins, "slow-silence").millis()))
            .unwrap_or(SlowPolicy::SILENCE),
        spares_idle: idle.and_then(|own| own.sets(origins, "slow-spares-idle").flag())
            != Some(false),
    })
}
