//! New policies for destinations, producers and consumers that already exist.

use std::collections::BTreeSet;

use fastrand::Rng;
use freshmq::codec::amqp::Value;

use crate::harness::*;

fn queues(policy: &str) -> String {
    format!("[[queue]]\nmatch = '>'\n{policy}")
}

fn topics(policy: &str) -> String {
    format!("[[topic]]\nmatch = '>'\n{policy}")
}

#[test]
fn a_message_in_flight_fails_by_the_new_policy() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling("");
        let (feed, consumer) = sim.pair(want, 1);
        sim.publish(feed, "A1");
        let policy = "attempts-max = 1\ndead-letter = 'dead'\n";
        sim.reload(&(queues(policy) + &topics(policy)));
        sim.settle(consumer, "A1", FAILED);
        assert_eq!(sim.collect("queue://dead"), "A1:MaxDeliveryCountExceeded");
    }
}

#[test]
fn a_stalled_subscribers_backlog_is_put_under_the_new_eviction() {
    const KEYED: &str = "key = 'TICKER'\npending-limit = 1";
    for (before, after, expected) in [
        ("", "pending-limit = 2", "B2 A3"),
        ("", KEYED, "A3 B2"),
        (KEYED, "", "B1 A2 B2 A3"),
        (KEYED, "key = 'other'\npending-limit = 1", "A3"),
        (
            "pending-limit = 2",
            "eviction = 'oldest-lowest-priority'",
            "B1 A2 B2 A3",
        ),
    ] {
        let mut sim = Sim::new(before);
        let (feed, slow) = (
            sim.publisher(TOPIC),
            [0; 2].map(|_| sim.subscriber(TOPIC, 0)),
        );
        sim.publish(feed, "A1 B1 A2");
        sim.reload(&topics(after));
        sim.publish(feed, "B2 A3");
        assert_eq!(
            slow.map(|one| sim.pull(one, AMPLE)),
            [expected; 2],
            "{after}"
        );
        assert_eq!(sim.totals().held_bytes, 0);
    }
}

#[test]
fn a_spooled_subscriber_ends_with_the_newest_prices_once_its_topic_has_a_key() {
    let mut sim = Sim::new("eviction = 'none'\npending-limit = 1").stored();
    let (feed, slow) = sim.pair(from(TOPIC).presettled(), 0);
    sim.publish(feed, "A1 B1 A2");
    sim.freeze_disk(SUBSCRIBERS);
    sim.reload(&topics("key = 'TICKER'\npending-limit = 1"));
    sim.publish(feed, "B2 A3");
    sim.thaw_disk(SUBSCRIBERS);
    assert_eq!(sim.pull(slow, AMPLE), "A3 B2");
}

#[test]
fn a_blocked_producer_resumes_when_the_limit_is_lifted() {
    let policy = "max-size-messages = 2\nwhen-full = 'block'";
    for want in [from(QUEUE), DURABLE, from(TOPIC)] {
        let mut sim = Sim::with_handling(policy);
        let (feed, _) = sim.pair(want, 0);
        while sim[feed].credit() > 0 {
            sim.publish(feed, "A1");
        }
        sim.reload("");
        sim.advance(ms(20));
        assert!(sim[feed].credit() > 0, "{want:?}");
    }
}

#[test]
fn a_queue_takes_up_a_new_key_once_it_is_empty() {
    let mut sim = Sim::with_queue("");
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1");
    sim.reload(&queues("last-value-key = 'TICKER'"));
    sim.publish(feed, "A2");
    assert_eq!(sim.collect(QUEUE), "A1 A2");
    sim.publish(feed, "A3 A4");
    assert_eq!(sim.collect(QUEUE), "A4");
}

#[test]
fn a_test_for_slowness_starts_stops_and_is_not_reset_by_the_same_again() {
    let policy = "slow-consumer = 'silence'\nslow-silence = '3s'\nslow-duration-max = '2s'\n\
        slow-check-period = '1s'\n";
    let config = queues(policy) + &topics(policy);
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling(policy);
        let (feed, stuck) = sim.pair(want, 1);
        sim.publish(feed, "A1");
        sim.reload("");
        sim.advance(seconds(60));
        sim.reload(&config);
        sim.advance(ms(4999));
        sim.reload(&config);
        assert_eq!(sim[stuck].detached, None);
        sim.advance(ms(1));
        assert_error(&sim[stuck].detached, OVER_LIMIT, "too slow");
    }
}

#[test]
fn a_forward_comes_and_goes_under_an_attached_producer() {
    let mut sim = Sim::with_queue("");
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1");
    sim.reload("[[forward]]\nfrom = 'orders'\nto = 'other'\nexclusive = true");
    sim.publish(feed, "A2");
    sim.reload("");
    sim.publish(feed, "A3");
    assert_eq!(
        [sim.collect(QUEUE), sim.collect("queue://other")],
        ["A1 A3", "A2"]
    );
}

#[test]
fn declarations_and_idle_times_follow_the_file() {
    let mut sim = Sim::with_config(3, 2, "[[queue]]\nmatch = 'old'\n[[topic]]\nmatch = 'old'");
    let idle = "idle-delete = '1s'\n";
    sim.reload(&(queues(idle) + &topics(idle) + "[[queue]]\nmatch = 'new'"));
    sim.advance(seconds(1));
    assert_eq!(sim.existing(), "queue://new");
}

#[test]
fn a_price_that_was_in_flight_when_its_topic_got_a_key_cannot_follow_a_newer_one() {
    for before in [None, Some(FAILED), Some(RELEASED)] {
        let policy = "redelivery-delay = '1s'\n";
        let mut sim = Sim::with_handling(policy);
        let (feed, consumer) = sim.pair(TOPIC, 1);
        sim.publish(feed, "A1");
        if let Some(outcome) = before {
            sim.settle(consumer, "A1", outcome);
        }
        sim.reload(&topics(&format!("{policy}key = 'TICKER'")));
        sim.publish(feed, "A2");
        assert_eq!(sim.pull(consumer, AMPLE), "A1 A2");
        if before.is_none() {
            sim.settle(consumer, "A1", FAILED);
        }
        sim.advance(seconds(2));
        assert_eq!(sim.got(consumer), "");
    }
}

#[test]
fn a_backlog_that_was_conflated_by_another_key_is_put_back_in_order() {
    let mut sim = Sim::new("key = 'DESK'\npending-limit = 0");
    let (feed, slow) = sim.pair(from(TOPIC).presettled(), 0);
    for (label, desk) in [("A1", 1), ("A2", 2), ("A3", 1)] {
        sim.send(feed, Price::new(label).with("DESK", Value::Int(desk)));
    }
    sim.reload(&topics("key = 'TICKER'"));
    assert_eq!(sim.pull(slow, AMPLE), "A2 A3");
}

#[test]
fn discards_are_advised_for_a_subscriber_that_already_conflates() {
    let policy = "key = 'TICKER'\npending-limit = 0\n";
    let mut sim = Sim::new(policy);
    let listener = sim.subscriber("topic://ActiveMQ.Advisory.>", AMPLE);
    let (feed, _) = sim.pair(TOPIC, 0);
    sim.publish(feed, "A1");
    sim.reload(&topics(&format!("{policy}advise-discards = true")));
    sim.publish(feed, "A2");
    sim.advance(seconds(1));
    assert_eq!(sim[listener].received.len(), 1);
}

/// Only where it `may_lose` does it evict, drop or give up on anything.
fn random_config(random: &mut Rng, may_lose: bool) -> String {
    let mut pick = |keeping: &[&str], losing: &[&str]| {
        let choices = [keeping, if may_lose { losing } else { &[] }].concat();
        format!("{}\n", random.choice(choices).unwrap())
    };
    let watch = |test| format!("slow-consumer = {test}\nslow-check-period = '20ms'");
    let tests = [
        "'full-buffer'\nslow-duration-max = '60ms'",
        "'silence'\nslow-silence = '50ms'\nslow-count-max = 1\nslow-action = 'close-connection'",
        "'rate'\nslow-rate-min = '50/s'\nslow-action = 'close-consumer'",
    ];
    let [full, silence, rate] = tests.map(watch);
    let handling = [
        pick(&["", &full, &silence, &rate], &[]),
        pick(&["", "max-size-messages = 3"], &[]),
        pick(
            &["", "when-full = 'block'"],
            &["when-full = 'drop'", "when-full = 'fail'"],
        ),
        pick(&["", "redelivery-delay = '10ms'"], &[]),
        pick(
            &["", "priority-order = true", "priority-order = false"],
            &[],
        ),
        pick(&["attempts-max = 'unlimited'"], &["attempts-max = 2"]),
    ];
    let queue = pick(
        &["", "exclusive = true"],
        &["last-value-key = 'TICKER'", "ring-size = 2"],
    );
    let evictions = [
        "pending-limit = 2\nadvise-discards = true",
        "key = 'TICKER'\npending-limit = 1\nadvise-discards = true",
        "key = 'OTHER'\npending-limit = 0",
        "eviction = 'oldest-lowest-priority'\npending-limit = 3",
    ];
    let topic = pick(&["eviction = 'none'"], &evictions);
    let copy = "[[forward]]\nfrom = 'queue://orders'\nto = 'topic://copies'";
    let handling = handling.concat();
    queues(&format!("{handling}{queue}"))
        + &topics(&format!("{handling}{topic}"))
        + &pick(&["", copy], &[])
}

/// Consumers come, stall and are closed, while each shard changes its policies in its own time.
#[test]
fn no_message_is_lost_or_accepted_twice_whenever_reloads_come() {
    let mut closed = 0;
    for seed in seeds(0..sized(12, 60)) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (want, may_lose) = (random.choice(EVERY_KIND).unwrap(), random.bool());
        let mut sim = Sim::with_entries("", "", "eviction = 'none'").stored();
        let (feed, mut consumer) = sim.pair(want, 2);
        let (mut sent, mut done, mut has_lasted) = (0, 0, true);
        for _ in 0..400 {
            let (shard, peer) = (random.usize(..3), &mut sim[consumer]);
            match random.u8(..100) {
                _ if peer.detached.is_some() || peer.closed.is_some() => {
                    peer.unplug();
                    sim.run();
                    (consumer, done, has_lasted) = (sim.consumer(want, 2), 0, false);
                    closed += 1;
                }
                0..8 => peer.grant(random.u32(..4)),
                8..24 if done < peer.received.len() => {
                    let outcome = random.choice([ACCEPTED, ACCEPTED, RELEASED, FAILED]);
                    peer.settle(
                        peer.received[done].id,
                        peer.received[done].id,
                        outcome.unwrap(),
                    );
                    done += 1;
                }
                24..44 if sim[feed].credit() > 0 => {
                    let label = format!("{}{sent}", random.choice(["A", "B", "x"]).unwrap());
                    let price = Price::new(&label).priority(random.u8(..9));
                    sim[feed].send(&if random.bool() {
                        price.persistent()
                    } else {
                        price
                    });
                    sent += 1;
                }
                44..52 => {
                    sim.reload_shards(shard..shard + 1, &random_config(&mut random, may_lose))
                }
                52..58 => sim.skip(ms(random.u64(..30))),
                58..64 => sim.run(),
                _ => drop(sim.turn(shard)),
            }
            sim.totals();
        }
        sim.reload(&topics("eviction = 'none'"));
        has_lasted &= sim[consumer].detached.is_none() && sim[consumer].closed.is_none();
        sim.act(consumer, Peer::unplug);
        sim.advance(seconds(1));
        let rest = sim.collect(want);
        let labels = rest.split_whitespace().map(|one| one.split('#').next());
        let labels: BTreeSet<_> = labels.collect();
        assert_eq!(labels.len(), rest.split_whitespace().count(), "{rest}");
        assert_eq!(sim[feed].unanswered(), 0);
        let counters = sim.counters_of(want);
        assert_eq!((counters.pending, counters.in_flight), (0, 0));
        if !may_lose && (has_lasted || want.outlives_consumers()) {
            assert_eq!(counters.entered, sent);
            assert!(
                !want.outlives_consumers() || counters.settled == sent,
                "{counters:?}"
            );
        }
        sim.collect(DLQ);
        assert_eq!(sim.totals().held_bytes, 0);
    }
    assert!(closed > 0, "no consumer was ever too slow");
}
