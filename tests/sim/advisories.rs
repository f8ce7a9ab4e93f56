//! What is published about slow consumers and discarded messages.

use freshmq::codec::amqp::Value;

use crate::harness::*;

const FULL: &str =
    "slow-consumer = 'full-buffer'\nslow-check-period = '1s'\nslow-duration-max = '5s'";
const DISCARDED: &str = "topic://ActiveMQ.Advisory.MessageDiscarded.Topic.prices";

fn counts(sim: &mut Sim, listener: PeerId) -> Vec<i32> {
    let count = |one: &Received| match one.value("discardedCount") {
        Some(Value::Int(count)) => count,
        other => panic!("{other:?}"),
    };
    sim[listener].news().iter().map(count).collect()
}

#[test]
fn a_spell_of_slowness_is_advised_once_with_client_destination_and_lag() {
    for (address, kind) in [(QUEUE, "Queue.orders"), (TOPIC, "Topic.prices")] {
        let mut sim = Sim::with_handling(FULL);
        let listener = sim.subscriber("topic://ActiveMQ.Advisory.SlowConsumer.>", AMPLE);
        let (feed, stuck) = sim.pair(from(address).client("desk-7"), 2);
        sim.publish(feed, "A1 A2 A3");
        sim.advance(seconds(60));
        assert!(sim[stuck].detached.is_some());
        let [advisory] = &sim[listener].received[..] else {
            panic!("{:?}", sim[listener].received);
        };
        let topic = format!("ActiveMQ.Advisory.SlowConsumer.{kind}");
        assert_eq!(advisory.properties().to, Some(&*topic));
        assert_eq!(advisory.properties().subject, Some("Advisory"));
        assert!(
            advisory
                .property("consumerId")
                .unwrap()
                .starts_with("desk-7:")
        );
        assert_eq!(advisory.property("remoteAddress"), Some("127.0.0.1:1"));
        assert_eq!(advisory.property("originBrokerName"), Some("freshmq"));
        assert_eq!(advisory.value("lagMillis"), Some(Value::Long(1000)));
        assert_eq!(advisory.value("unsettledCount"), Some(Value::Long(2)));
    }
}

#[test]
fn a_rate_that_only_notifies_does_so_every_period_and_closes_nothing() {
    let mut sim = Sim::with_queue("slow-consumer = 'rate'\nslow-rate-min = '1/s'");
    let want = from("topic://activemq.notifications").selector("_AMQ_NotifType = 'CONSUMER_SLOW'");
    let listener = sim.consumer(want, AMPLE);
    let (feed, stuck) = sim.pair(from(QUEUE).client("desk-7"), 1);
    sim.publish(feed, "A1 A2 A3");
    sim.advance(seconds(20));
    assert_eq!(
        (sim[listener].received.len(), &sim[stuck].detached),
        (3, &None)
    );
    let notification = &sim[listener].received[0];
    assert_eq!(notification.property("_AMQ_Address"), Some("orders"));
    assert_eq!(notification.property("_AMQ_ConnectionName"), Some("desk-7"));
    assert_eq!(notification.value("waitingCount"), Some(Value::Long(2)));
}

#[test]
fn an_advisory_that_nobody_listens_for_leaves_no_topic() {
    let mut sim = Sim::with_queue(FULL);
    let (feed, stuck) = sim.pair(QUEUE, 2);
    sim.publish(feed, "A1 A2");
    sim.advance(seconds(5));
    assert!(sim[stuck].detached.is_some());
    assert_eq!(sim.existing(), QUEUE);
}

#[test]
fn discards_are_advised_at_once_and_then_as_a_running_total() {
    for eviction in ["", "key = 'TICKER'"] {
        let mut sim = Sim::new(&format!(
            "advise-discards = true\npending-limit = 1\n{eviction}"
        ));
        let listener = sim.subscriber(DISCARDED, AMPLE);
        let (feed, slow) = sim.pair(from(TOPIC).presettled(), 0);
        sim.publish(feed, "A1 A2 A3 A4");
        assert_eq!(counts(&mut sim, listener), [1]);
        sim.advance(seconds(1));
        assert_eq!(counts(&mut sim, listener), [3]);
        sim.publish(feed, "A5");
        assert_eq!(sim.pull(slow, AMPLE), "A5");
        sim.advance(seconds(1));
        assert_eq!(counts(&mut sim, listener), [4]);
        let first = &sim[listener].received[0];
        assert_eq!(first.property("orignalDestination"), Some(TOPIC));
        assert_eq!(sim.totals().held_bytes, 0);
    }
}

#[test]
fn a_listener_that_loses_advisories_causes_no_more() {
    let mut sim = Sim::new("advise-discards = true\npending-limit = 0");
    sim.subscriber("topic://ActiveMQ.Advisory.>", 0);
    let (feed, _) = sim.pair(TOPIC, 0);
    sim.publish(feed, "A1");
    sim.advance(seconds(10));
    assert_eq!(sim.totals().topics.published, 2);
}
