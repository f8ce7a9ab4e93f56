//! A message's time to live.

use crate::harness::*;

#[test]
fn a_message_that_arrives_expired_is_confirmed_and_goes_nowhere() {
    let mut sim = Sim::new("");
    let (feed, fast) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, AMPLE));
    let now = sim.wall_ms();
    sim.send(feed, Price::new("late").expires_at(now).ttl_ms(60_000));
    sim.send(feed, Price::new("alive").expires_at(now + 1));
    assert_eq!(sim[fast].labels(), ["alive"]);
    assert_eq!(sim[feed].outcomes.len(), 2);
    assert_eq!(sim.totals().topics.expired, 1);
}

#[test]
fn a_pending_message_is_dropped_by_the_timer_when_it_expires() {
    for policy in ["", "key = 'TICKER'\npending-limit = 0"] {
        let mut sim = Sim::new(policy);
        let (feed, slow) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, 0));
        sim.send(feed, Price::new("A1").ttl_ms(1000));
        sim.send(feed, Price::new("B1").ttl_ms(2000));
        sim.advance(ms(999));
        assert_eq!(sim.counters().expired, 0);
        sim.advance(ms(1));
        assert_eq!(sim.counters().expired, 1);
        sim.advance(ms(1000));
        assert_eq!((sim.counters().expired, sim.totals().held_bytes), (2, 0));
        sim.publish(feed, "C1");
        assert_eq!(sim.take(slow, AMPLE), "C1");
    }
}

#[test]
fn an_expired_message_behind_a_live_one_is_skipped_and_uses_no_credit() {
    let mut sim = Sim::new("");
    let (feed, slow) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, 0));
    sim.publish(feed, "A1");
    sim.send(feed, Price::new("B1").ttl_ms(10));
    sim.publish(feed, "C1");
    sim.advance(ms(10));
    assert_eq!(sim.take(slow, 2), "A1 C1");
}

#[test]
fn a_receiver_is_given_what_is_left_of_the_time_to_live() {
    let mut sim = Sim::new("");
    let (feed, slow) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, 0));
    sim.send(feed, Price::new("A1").ttl_ms(1000).priority(7));
    sim.send(feed, Price::new("never").ttl_ms(0));
    sim.advance(ms(400));
    assert_eq!(sim.take(slow, 2), "A1 never");
    let header = sim[slow].received[0].header;
    assert_eq!((header.ttl_ms, header.priority), (Some(600), 7));
}
