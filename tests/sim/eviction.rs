//! Pending limits and the three ways to evict.

use freshmq::codec::amqp::{DeliveryState, Modified, SenderSettleMode, Value};

use crate::harness::*;

const KEYED: &str = "key = 'TICKER'\npending-limit = 3";

/// A publisher, and a subscriber without credit.
fn stalled(policy: &str) -> (Sim, PeerId, PeerId) {
    let mut sim = Sim::new(policy);
    let (feed, slow) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, 0));
    (sim, feed, slow)
}

fn left_of(policy: &str, labels: &str) -> String {
    let (mut sim, feed, slow) = stalled(policy);
    sim.publish(feed, labels);
    sim.take(slow, AMPLE)
}

#[test]
fn up_to_the_limit_nothing_is_dropped() {
    assert_eq!(left_of(KEYED, "A1 A2 A3"), "A1 A2 A3");
    assert_eq!(left_of("pending-limit = 3", "A1 A2 A3"), "A1 A2 A3");
}

#[test]
fn past_the_limit_the_oldest_go() {
    assert_eq!(left_of("pending-limit = 3", "A1 B1 C1 D1 E1"), "C1 D1 E1");
    assert_eq!(left_of("pending-limit = 0", "A1 B1"), "");
}

#[test]
fn the_oldest_of_the_lowest_priority_goes_and_the_rest_keep_their_order() {
    let (mut sim, feed, slow) = stalled("pending-limit = 3\neviction = 'oldest-lowest-priority'");
    for (label, priority) in [("A", 5), ("B", 1), ("C", 200), ("D", 1), ("E", 5), ("F", 0)] {
        sim.send(feed, Price::new(label).priority(priority));
    }
    assert_eq!(sim.take(slow, AMPLE), "A C E");
    assert_eq!(sim.counters().evicted, 3);
}

#[test]
fn a_prefetch_multiple_follows_the_most_credit_granted() {
    let (mut sim, feed, slow) = stalled("pending-limit = '0.5x prefetch'");
    sim.publish(feed, "A1 A2 A3 A4 A5");
    assert_eq!(sim.take(slow, 5), "A1 A2 A3 A4 A5");
    sim.publish(feed, "B1 B2 B3 B4 B5");
    assert_eq!(sim.take(slow, 1), "B4");
    sim.publish(feed, "C1");
    assert_eq!(sim.take(slow, AMPLE), "B5 C1");
}

#[test]
fn a_newer_price_takes_the_place_in_line_of_its_keys_oldest() {
    assert_eq!(left_of(KEYED, "A1 B1 A2 C1 B2 A3"), "A3 B2 C1");
}

#[test]
fn a_keys_only_price_is_never_evicted() {
    assert_eq!(left_of(KEYED, "A1 B1 C1 D1 E1"), "A1 B1 C1 D1 E1");
    let none = "key = 'TICKER'\npending-limit = 0";
    assert_eq!(left_of(none, "x1 A1 x2 A2"), "A2");
}

#[test]
fn messages_without_the_key_have_an_allowance_of_their_own() {
    assert_eq!(left_of(KEYED, "A1 x1 B1 C1"), "A1 x1 B1 C1");
    let left = left_of(KEYED, "x1 A1 x2 x3 x4 A2 x5");
    assert_eq!(left, "x3 A2 x4 x5");
}

#[test]
fn large_messages_without_the_key_are_bounded_in_bytes() {
    let (mut sim, feed, slow) = stalled("key = 'TICKER'\npending-bytes-max = '10KiB'");
    sim.publish(feed, "x1 x2 A1 x3");
    for label in ["x4", "x5", "x6"] {
        sim.send(feed, Price::new(label).padding(4000));
    }
    assert!(sim.totals().held_bytes < 11 << 10);
    assert_eq!(sim.take(slow, AMPLE), "A1 x5 x6");
}

#[test]
fn a_key_is_its_type_and_value_and_priority_is_ignored() {
    let (mut sim, feed, slow) = stalled("key = 'TICKER'\npending-limit = 0");
    sim.send(feed, Price::new("int1").key(Value::Int(1)).priority(9));
    sim.send(feed, Price::new("long").key(Value::Long(1)));
    sim.send(feed, Price::new("text").key(Value::String("1")));
    sim.send(feed, Price::new("int2").key(Value::Int(1)).priority(0));
    assert_eq!(sim.take(slow, AMPLE), "int2 long text");
}

#[test]
fn conflation_lasts_until_the_backlog_is_empty() {
    let (mut sim, feed, slow) = stalled(KEYED);
    sim.publish(feed, "A1 A2 A3 B1");
    assert_eq!(sim.take(slow, 1), "A3");
    sim.publish(feed, "B2 A4");
    assert_eq!(sim.take(slow, 2), "B2 A4");
    sim.publish(feed, "A5 A6");
    assert_eq!(sim.take(slow, 2), "A5 A6");
}

#[test]
fn the_busiest_key_starves_no_other_and_is_not_starved() {
    let (mut sim, feed, slow) = stalled(KEYED);
    sim.publish(feed, "A1 B1 C1 D1");
    let mut taken = Vec::new();
    for round in 2..6 {
        sim.publish(feed, &format!("A{round}"));
        taken.push(sim.take(slow, 1));
    }
    taken.push(sim.take(slow, 1));
    assert_eq!(taken, ["A2", "B1", "C1", "D1", "A5"]);
}

#[test]
fn a_burst_to_a_subscriber_with_credit_is_no_backlog() {
    let mut sim = Sim::with_config(1, 2, &format!("[[topic]]\nmatch = '>'\n{KEYED}"));
    let feed = sim.publisher(TOPIC);
    let fast = sim.attach(0, &receiver(TOPIC, SenderSettleMode::Settled));
    sim.grant(fast, AMPLE);
    let writes_before = sim[fast].wire().writes;
    let burst: Vec<_> = (0..500).map(|n| format!("A{n}")).collect();
    sim[feed].publish(&burst.join(" "));
    sim.run();
    assert_eq!(sim[fast].labels(), burst);
    assert_eq!(sim[fast].wire().writes - writes_before, 1);
}

#[test]
fn a_backlog_may_stay_over_the_limit_for_the_grace() {
    let (mut sim, feed, slow) = stalled(&format!("{KEYED}\neviction-grace = '30s'"));
    sim.publish(feed, "A1 A2 A3 A4 A5");
    sim.advance(ms(29_999));
    assert_eq!(sim.take(slow, 2), "A1 A2");

    // Back at the limit, so the next stay has a whole grace.
    sim.publish(feed, "A6");
    sim.advance(ms(29_999));
    assert_eq!(sim.counters().evicted, 0);
    sim.advance(ms(1));
    assert_eq!(sim.counters().evicted, 3);
    assert_eq!(sim.take(slow, AMPLE), "A6");
}

#[test]
fn the_byte_cap_cuts_a_grace_short() {
    let policy = format!("{KEYED}\neviction-grace = '30s'\npending-bytes-max = '8KiB'");
    let (mut sim, feed, slow) = stalled(&policy);
    for label in ["A1", "A2", "A3", "A4", "A5"] {
        sim.send(feed, Price::new(label).padding(1700));
    }
    assert_eq!(sim.take(slow, AMPLE), "A5");
}

/// A subscriber with credit, whose socket is full from the next message on.
fn deaf(policy: &str) -> (Sim, PeerId, PeerId) {
    let (mut sim, feed, deaf) = stalled(policy);
    sim.grant(deaf, AMPLE);
    sim[deaf].reads = false;
    sim[deaf].wire().capacity = 1;
    (sim, feed, deaf)
}

#[test]
fn a_full_socket_is_a_backlog_once_the_socket_grace_is_over() {
    for (pause_ms, expected) in [(999, "A1 A2 A3 A4 A5 A6"), (1000, "A1 A6")] {
        let (mut sim, feed, deaf) = deaf(KEYED);
        sim.publish(feed, "A1 A2 A3 A4 A5 A6");
        sim.advance(ms(pause_ms));
        sim[deaf].reads = true;
        sim.run();
        assert_eq!(sim[deaf].labels().join(" "), expected);
    }
}

#[test]
fn without_a_socket_grace_a_full_socket_conflates_at_once() {
    let (mut sim, feed, _) = deaf(&format!("{KEYED}\nsocket-grace = 0"));
    sim.publish(feed, "A1 A2 A3 A4 A5");
    assert_eq!(sim.counters().evicted, 3);
}

#[test]
fn a_message_given_back_comes_again_unless_its_key_has_a_newer_one() {
    let mut sim = Sim::new(KEYED);
    let (feed, slow) = (sim.publisher(TOPIC), sim.settling_subscriber(TOPIC, 4));
    // A2 is sent, and B2 is pending.
    sim.publish(feed, "A1 B1 C1 A2 B2");
    sim[slow].settle(0, 2, DeliveryState::Released);
    assert_eq!(sim.take(slow, AMPLE), "C1 B2");
    assert_eq!(sim.counters().evicted, 2);
}

#[test]
fn a_message_given_back_yields_to_one_that_was_sent_and_settled() {
    let mut sim = Sim::new(KEYED);
    let (feed, slow) = (sim.publisher(TOPIC), sim.settling_subscriber(TOPIC, AMPLE));
    sim.publish(feed, "A1 A2");
    sim[slow].settle(1, 1, DeliveryState::Accepted);
    sim.run();
    sim[slow].settle(0, 0, DeliveryState::Released);
    assert_eq!(sim.take(slow, 0), "");
}

#[test]
fn only_a_failed_attempt_is_counted_and_a_rejected_message_is_dead_lettered() {
    let mut sim = Sim::new("");
    let (feed, one) = (sim.publisher(TOPIC), sim.settling_subscriber(TOPIC, AMPLE));
    sim.publish(feed, "A1");
    let failed = DeliveryState::Modified(Modified {
        delivery_failed: true,
        ..Modified::default()
    });
    let rejected = DeliveryState::Rejected(Default::default());
    for (id, state) in (0..).zip([DeliveryState::Released, failed, failed, rejected]) {
        sim[one].settle(id, id, state);
        sim.run();
    }
    let received = sim[one].received.iter();
    let counts: Vec<_> = received.map(|one| one.header.delivery_count).collect();
    assert_eq!(counts, [0, 0, 1, 2]);
    assert_eq!(
        (sim.counters().dead_lettered, sim.totals().queues.pending),
        (1, 1)
    );
}

#[test]
fn a_subscriber_that_reaches_the_key_limit_is_closed_and_told_why() {
    let (mut sim, feed, slow) = stalled(&format!("{KEYED}\nkeys-max = 4"));
    let fast = sim.subscriber(TOPIC, AMPLE);
    sim.publish(feed, "A1 B1");
    let later = sim.subscriber(TOPIC, 0);
    sim.publish(feed, "C1 D1 C2 D2");
    assert_eq!(sim[slow].detached, None);
    sim.publish(feed, "E1");
    let condition = "amqp:resource-limit-exceeded";
    assert_error(&sim[slow].detached, condition, "`keys-max`");
    assert_eq!(sim.take(later, AMPLE), "C2 D2 E1");
    assert_eq!(sim[fast].received.len(), 7);
    assert_eq!(sim.totals().held_bytes, 0);
}

#[test]
fn last_values_are_bounded_in_bytes_too() {
    let (mut sim, feed, slow) = stalled(&format!("{KEYED}\nkey-bytes-max = '10KiB'"));
    for label in ["A1", "B1", "C1", "D1", "E1", "F1"] {
        sim.send(feed, Price::new(label).padding(2000));
    }
    let condition = "amqp:resource-limit-exceeded";
    assert_error(&sim[slow].detached, condition, "`key-bytes-max`");
}

#[test]
fn stalled_subscribers_share_one_copy_of_each_last_value() {
    let held_by = |subscribers| {
        let mut sim = Sim::new(KEYED);
        let feed = sim.publisher(TOPIC);
        let all: Vec<_> = (0..subscribers).map(|_| sim.subscriber(TOPIC, 0)).collect();
        sim.publish(feed, "A1 B1 C1 D1 A2");
        let held_bytes = sim.totals().held_bytes;
        for slow in all {
            assert_eq!(sim.take(slow, AMPLE), "A2 B1 C1 D1");
        }
        held_bytes
    };
    assert_eq!(held_by(200), held_by(1));
}

/// Publishes `updates` messages over 100 keys, and returns the memory held after each 10,000.
fn flood(sim: &mut Sim, feed: PeerId, updates: usize) -> Vec<usize> {
    let keys = (0..100).map(|key| Price::new("price").key(Value::Int(key)).presettled());
    let messages: Vec<_> = keys.map(|price| price.encode()).collect();
    let round = |_| {
        for message in messages.iter().cycle().take(10_000) {
            sim[feed].send_encoded(message, true);
        }
        sim.run();
        sim.totals().held_bytes
    };
    (0..updates / 10_000).map(round).collect()
}

#[test]
fn any_number_of_updates_past_a_stalled_subscriber_leave_memory_flat() {
    let mut sim = Sim::with_config(2, 1024, &format!("[[topic]]\nmatch = '>'\n{KEYED}"));
    let feed = sim.publisher(TOPIC);
    let slow = sim.attach(1, &receiver(TOPIC, SenderSettleMode::Settled));
    let updates = sized(50_000, 1_000_000);
    let held = flood(&mut sim, feed, updates);
    assert!(held[0] < 100 * 400 && held.iter().all(|&bytes| bytes == held[0]));
    sim.grant(slow, AMPLE);
    assert_eq!(sim[slow].received.len(), 100);
    assert_eq!(
        (sim.counters().evicted, sim.totals().held_bytes),
        (updates as u64 - 100, 0)
    );
}

#[test]
fn with_no_config_a_stalled_subscriber_is_bounded_and_its_losses_are_counted() {
    let mut sim = Sim::with_config(1, 2, "");
    let feed = sim.publisher(TOPIC);
    sim.attach(0, &receiver(TOPIC, SenderSettleMode::Settled));
    let held = flood(&mut sim, feed, 120_000);
    assert_eq!(held[9], held[11]);
    assert_eq!(
        (sim.counters().pending, sim.counters().evicted),
        (100_000, 20_000)
    );
}

#[test]
fn a_consumer_that_never_settles_is_sent_no_more_until_it_does() {
    let mut sim = Sim::with_limits("unsettled-max = 2", KEYED);
    let (feed, lazy) = (sim.publisher(TOPIC), sim.settling_subscriber(TOPIC, AMPLE));
    sim.publish(feed, "A1 A2 A3 A4 A5 A6");
    assert_eq!(sim[lazy].labels(), ["A1", "A2"]);
    sim[lazy].settle(1, 1, DeliveryState::Accepted);
    sim.run();
    assert_eq!(sim[lazy].labels(), ["A1", "A2", "A6"]);
}

#[test]
fn a_new_key_reaches_each_of_many_conflating_subscribers() {
    let (mut sim, feed, _) = stalled(KEYED);
    let all: Vec<_> = (0..66).map(|_| sim.subscriber(TOPIC, 0)).collect();
    sim.publish(feed, "A1 B1 C1 D1 E1");
    for slow in all {
        assert_eq!(sim.take(slow, AMPLE), "A1 B1 C1 D1 E1");
    }
}

#[test]
fn a_last_value_that_has_been_sent_no_longer_counts_against_the_byte_limit() {
    let policy = "key = 'TICKER'\npending-limit = 0\nkey-bytes-max = '10KiB'";
    let (mut sim, feed, slow) = stalled(policy);
    sim.publish(feed, "A1");
    for pair in ["A1", "B1", "C1", "D1", "E1", "F1", "G1"].windows(2) {
        sim.send(feed, Price::new(pair[1]).padding(3000));
        assert_eq!(sim.take(slow, 1), pair[0]);
    }
}

#[test]
fn a_message_that_alone_passes_the_byte_cap_is_still_delivered() {
    for want in [from(TOPIC), SHARED] {
        for policy in ["", "key = 'TICKER'"] {
            let mut sim = Sim::new(&format!("pending-bytes-max = '1KiB'\n{policy}"));
            let (feed, slow) = sim.pair(want, 0);
            sim.send(feed, Price::new("x1").padding(2000));
            assert_eq!(sim.pull(slow, AMPLE), "x1", "{policy} {want:?}");
        }
    }
}

#[test]
fn a_socket_grace_needs_credit_only_for_what_is_past_the_limit() {
    for (labels, evicted) in [("A1 A2 A3 A4 A5 A6", 0), ("A1 A2 A3 A4 A5 A6 A7", 5)] {
        let (mut sim, feed, deaf) = stalled(KEYED);
        sim.grant(deaf, 3);
        sim[deaf].reads = false;
        sim[deaf].wire().capacity = 1;
        sim.publish(feed, labels);
        assert_eq!(sim.counters().evicted, evicted);
    }
}
