//! Slow consumers, advisories and prefetch.

use std::time::Duration;

use super::{assert_notes, assert_refused, broker, entries, handling, loaded};
use crate::config::{SlowAction, SlowNotice, SlowPolicy, SlowTest};
use crate::message::Kind::{Queue, Topic};
use crate::message::Name;

fn entry(attributes: &str, strategy: &str) -> String {
    format!(
        "<policyEntry queue='A' {attributes}><slowConsumerStrategy>{strategy}</slowConsumerStrategy></policyEntry>"
    )
}

fn slow(text: &str) -> Option<SlowPolicy> {
    handling(&loaded(text).config, Queue, "A").slow
}

fn silence(seconds: u64, spares_idle: bool) -> SlowTest {
    SlowTest::Silence {
        after: Duration::from_secs(seconds),
        spares_idle,
    }
}

#[test]
fn each_strategy_has_activemqs_defaults() {
    for (strategy, test) in [
        ("<abortSlowConsumerStrategy/>", SlowTest::FullBuffer),
        ("<abortSlowAckConsumerStrategy/>", silence(30, true)),
    ] {
        assert_eq!(slow(&entry("", strategy)), Some(SlowPolicy::new(test)));
        assert_notes(&entry("", strategy), &[]);
    }
}

#[test]
fn every_attribute_of_a_strategy_reaches_its_field() {
    let strategy = "<abortSlowAckConsumerStrategy checkPeriod='2000' maxSlowDuration='-1' maxSlowCount='3'
        abortConnection='true' ignoreNetworkConsumers='false' maxTimeSinceLastAck='4000' ignoreIdleConsumers='false'/>";
    let expected = SlowPolicy {
        test: silence(4, false),
        check_period: Duration::from_secs(2),
        duration_max: None,
        count_max: Some(3),
        action: SlowAction::CloseConnection,
        notice: SlowNotice::Advisory,
        spares_brokers: false,
    };
    assert_eq!(slow(&entry("", strategy)), Some(expected));
    let origins = loaded(&entry("", strategy)).origins;
    assert_eq!(origins.queues.entries[0].1.values["slow-silence"].line, 2);
}

#[test]
fn an_attribute_of_the_other_strategy_selects_it() {
    let text = entry(
        "",
        "<abortSlowConsumerStrategy ignoreIdleConsumers='false'/>",
    );
    assert_eq!(slow(&text).unwrap().test, silence(30, false));
    assert_notes(&text, &[(1, "applied as <abortSlowAckConsumerStrategy>")]);
}

#[test]
fn a_strategy_that_can_never_abort_says_so() {
    let off = entry(
        "",
        "<abortSlowAckConsumerStrategy maxTimeSinceLastAck='-1' checkPeriod='5'/>",
    );
    assert_eq!(slow(&off), None);
    assert_notes(&off, &[(1, "turned off")]);
    let endless = entry(
        "",
        "<abortSlowConsumerStrategy maxSlowDuration='0' maxSlowCount='0'/>",
    );
    assert_notes(&endless, &[(1, "only reports")]);
    assert_refused(
        &entry("", "<abortSlowConsumerStrategy checkPeriod='0'/>"),
        1,
        "from 1",
    );
}

#[test]
fn the_advisory_is_published_unless_it_is_turned_off() {
    let aborting = |attributes| entry(attributes, "<abortSlowConsumerStrategy/>");
    let notice = |text: &str| slow(text).unwrap().notice;
    assert_eq!(
        notice(&aborting("advisoryForSlowConsumers='false'")),
        SlowNotice::None
    );
    let silent = |entry: &str| broker("advisorySupport='false'", &entries(entry));
    assert_eq!(notice(&silent(&aborting(""))), SlowNotice::None);

    let alone = "<policyEntry queue='A' advisoryForSlowConsumers='true'/>";
    let policy = slow(alone).unwrap();
    assert_eq!(
        (policy.test, policy.action, policy.notice),
        (
            SlowTest::FullBuffer,
            SlowAction::Notify,
            SlowNotice::Advisory
        )
    );
    assert_eq!(slow(&silent(alone)), None);
    assert_notes(&silent(alone), &[(2, "advisorySupport")]);
}

#[test]
fn each_prefetch_bounds_its_own_kind_of_consumer() {
    let text = "<policyMap><defaultEntry><policyEntry queuePrefetch='0' durableTopicPrefetch='2'
        topicPrefetch='3' useConsumerPriority='false' advisoryForDiscardingMessages='true'/></defaultEntry></policyMap>";
    let config = loaded(text).config;
    let queue = handling(&config, Queue, "A");
    assert_eq!(
        (queue.unsettled_max, queue.consumer_priority),
        (Some(1), false)
    );
    assert_eq!(handling(&config, Topic, "A").unsettled_max, Some(2));
    let topic = config.topics.lookup(&Name::new("A").unwrap());
    assert_eq!(
        (topic.subscriber_unsettled_max, topic.advises_discards),
        (Some(3), true)
    );
}
