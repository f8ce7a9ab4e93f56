//! New policies for destinations, producers and consumers that already exist.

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
        (KEYED, "", "A2 B1 B2 A3"),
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
