//! The three tests for a slow consumer: whom each finds, when, and whom none may.

use freshmq::codec::amqp::{Fields, Open, Value};

use crate::harness::*;

const FULL: &str =
    "slow-consumer = 'full-buffer'\nslow-check-period = '1s'\nslow-duration-max = '5s'";
const SILENCE: &str = "slow-consumer = 'silence'\nslow-check-period = '1s'\n\
    slow-silence = '3s'\nslow-duration-max = '2s'";
const RATE: &str = "slow-consumer = 'rate'\nslow-check-period = '2s'\n\
    slow-rate-min = '10/s'\nslow-action = 'close-consumer'";

fn flood(sim: &mut Sim, feed: PeerId, count: usize) {
    sim.act(feed, |peer| peer.publish(&series("A", 0..count)));
}

fn is_gone(sim: &Sim, consumer: PeerId) -> bool {
    sim[consumer].detached.is_some() || sim[consumer].closed.is_some()
}

#[track_caller]
fn assert_goes_after(sim: &mut Sim, consumer: PeerId, after_ms: u64, words: &str) {
    sim.advance(ms(after_ms - 1));
    assert!(!is_gone(sim, consumer), "it went early");
    sim.advance(ms(1));
    assert_error(&sim[consumer].detached, OVER_LIMIT, words);
}

/// Works through its buffer at an even pace, and renews its credit as Qpid JMS does.
struct Worker {
    peer: PeerId,
    prefetch: usize,
    settles: bool,
    done: usize,
}

impl Worker {
    fn new(sim: &mut Sim, want: Want<'_>, prefetch: usize, settles: bool) -> Self {
        let want = if settles { want } else { want.presettled() };
        let peer = sim.consumer(want, prefetch as u32);
        Self {
            peer,
            prefetch,
            settles,
            done: 0,
        }
    }

    fn step(&mut self, sim: &mut Sim) {
        let peer = &mut sim[self.peer];
        if let Some(id) = peer.received.get(self.done).map(|one| one.id) {
            self.done += 1;
            if self.settles {
                peer.settle(id, id, ACCEPTED);
            }
            let buffered = peer.received.len() - self.done;
            if 10 * buffered <= 7 * self.prefetch
                && self.done.is_multiple_of((self.prefetch * 3 / 10).max(1))
            {
                peer.grant((self.prefetch - buffered) as u32);
            }
        }
    }

    /// Stops early if it is closed.
    fn work(&mut self, sim: &mut Sim, steps: usize, step_ms: u64) {
        for _ in 0..steps {
            if !is_gone(sim, self.peer) {
                self.step(sim);
                sim.advance(ms(step_ms));
            }
        }
    }
}

#[test]
fn a_full_buffer_is_timed_from_when_it_filled_and_not_in_checks() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling(FULL);
        let (feed, stuck) = sim.pair(want, 4);
        sim.advance(ms(999));
        flood(&mut sim, feed, 6);
        assert_goes_after(&mut sim, stuck, 5000, "buffer has stayed full");
        assert_eq!(sim[stuck].closed, None);
        assert_eq!(sim.counters_of(want).in_flight, 0);
    }
}

#[test]
fn its_messages_reach_another_at_once_though_its_client_never_answers() {
    for policy in [FULL, SILENCE] {
        for want in COMPETING {
            let mut sim = Sim::with_handling(policy);
            let (feed, stuck) = sim.pair(want, 3);
            flood(&mut sim, feed, 3);
            sim[stuck].reads = false;
            let other = sim.consumer(want.on(0), AMPLE);
            sim.advance(ms(4999));
            assert_eq!(sim.got(other), "");
            sim.advance(ms(1));
            assert_eq!(sim.got(other), "A0#1 A1#1 A2#1");
        }
    }
}

#[test]
fn a_full_socket_is_a_full_buffer_whatever_the_credit() {
    for want in EVERY_KIND
        .into_iter()
        .flat_map(|want| [want, want.presettled()])
    {
        let mut sim = Sim::with_handling(FULL);
        let (feed, stuck) = sim.pair(want, AMPLE);
        (sim[stuck].reads, sim[stuck].wire().capacity) = (false, 100);
        flood(&mut sim, feed, 1);
        flood(&mut sim, feed, 100);
        flood(&mut sim, feed, 100);
        sim.advance(seconds(5));
        sim.act(stuck, |peer| peer.reads = true);
        assert_error(&sim[stuck].detached, OVER_LIMIT, "buffer has stayed full");
    }
}

#[test]
fn closing_the_connection_frees_its_other_consumers_and_drops_a_deaf_socket() {
    let mut sim = Sim::with_queue(&format!("{FULL}\nslow-action = 'close-connection'"));
    let (feed, stuck) = sim.pair(QUEUE, 2);
    let beside = sim.link(stuck);
    sim.act(beside, |peer| peer.consume("queue://other"));
    sim.grant(beside, 10);
    let other_feed = sim.publisher("queue://other");
    sim.publish(other_feed, "B1");
    flood(&mut sim, feed, 2);
    (
        sim[stuck].reads,
        sim[beside].reads,
        sim[stuck].wire().capacity,
    ) = (false, false, 0);
    sim.advance(seconds(5));
    assert_eq!(
        [sim.collect(QUEUE), sim.collect("queue://other")],
        ["A0#1 A1#1", "B1#1"]
    );
    sim.advance(seconds(1));
    assert!(sim[stuck].is_dropped());
}

#[test]
fn a_count_of_checks_ends_it_and_a_recovery_starts_the_count_again() {
    let policy = "slow-consumer = 'full-buffer'\nslow-check-period = '1s'\n\
        slow-duration-max = 'unlimited'\nslow-count-max = 3";
    let mut sim = Sim::with_queue(policy);
    let (feed, consumer) = sim.pair(QUEUE, 2);
    flood(&mut sim, feed, 2);
    sim.advance(ms(2500));
    sim.settle(consumer, "A0 A1", ACCEPTED);
    sim.grant(consumer, 2);
    sim.advance(ms(1500));
    flood(&mut sim, feed, 2);
    assert_goes_after(&mut sim, consumer, 3000, "buffer has stayed full");
}

#[test]
fn a_subscriber_that_loses_ground_is_slow_though_it_never_stops() {
    for topic in [
        "",
        "pending-limit = 0",
        "pending-limit = 5",
        "eviction = 'none'",
    ] {
        let mut sim = Sim::with_entries("", "", &format!("{FULL}\n{topic}")).stored();
        let (mut slow, feed) = (
            Worker::new(&mut sim, from(TOPIC), 10, true),
            sim.publisher(TOPIC),
        );
        for _ in 0..80 {
            flood(&mut sim, feed, 20);
            slow.work(&mut sim, 1, 100);
        }
        // With no backlog at all, each renewal of its credit catches it up.
        assert_eq!(
            is_gone(&sim, slow.peer),
            topic != "pending-limit = 0",
            "{topic}"
        );
    }
}

#[test]
fn a_stalled_subscriber_is_found_whatever_becomes_of_its_backlog() {
    for topic in [
        "pending-limit = 0",
        "key = 'TICKER'\npending-limit = 1",
        "when-full = 'drop'",
    ] {
        let mut sim = Sim::with_entries("", "", &format!("{FULL}\n{topic}"));
        let (feed, stuck) = sim.pair(from(TOPIC).presettled(), 2);
        flood(&mut sim, feed, 10);
        assert_goes_after(&mut sim, stuck, 5000, "buffer has stayed full");
        assert_eq!(sim.totals().held_bytes, 0);
    }
}

#[test]
fn a_wildcard_takes_the_test_of_a_topic_that_it_matches() {
    let config = format!("[limits]\nidle-timeout = 0\n[[topic]]\nmatch = 'a.b.>'\n{FULL}");
    let mut sim = Sim::with_config(3, 2, &config);
    let stuck = sim.consumer("topic://a.>", 2);
    let feed = sim.publisher("topic://a.b.c");
    flood(&mut sim, feed, 5);
    assert_goes_after(&mut sim, stuck, 5000, "buffer has stayed full");
}

#[test]
fn a_prefetch_of_one_is_left_to_the_silence_test() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling(FULL);
        let (feed, stuck) = sim.pair(want, 1);
        flood(&mut sim, feed, 5);
        sim.advance(seconds(60));
        assert!(!is_gone(&sim, stuck));

        let mut sim = Sim::with_handling(SILENCE);
        let (feed, stuck) = sim.pair(want, 1);
        // Its clock starts with the delivery, just before a check.
        sim.advance(ms(59_999));
        flood(&mut sim, feed, 5);
        assert_goes_after(&mut sim, stuck, 5000, "acknowledged nothing");
    }
}

#[test]
fn any_outcome_restarts_the_silence_in_a_transaction_too() {
    let mut sim = Sim::with_queue(SILENCE);
    let (feed, consumer) = sim.pair(QUEUE, 3);
    let transaction = sim.begin(consumer);
    flood(&mut sim, feed, 3);
    sim.advance(ms(4500));
    sim.settle(consumer, "A1", RELEASED);
    sim.advance(ms(4500));
    sim.accept_in(transaction, consumer, "A2");
    assert_goes_after(&mut sim, consumer, 5000, "acknowledged nothing");
}

#[test]
fn an_idle_consumer_goes_only_if_the_policy_does_not_spare_it() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling(&format!("{SILENCE}\nslow-spares-idle = false"));
        let idle = sim.consumer(want, 10);
        assert_goes_after(&mut sim, idle, 5000, "acknowledged nothing");
    }
}

#[test]
fn being_sent_messages_pre_settled_counts_as_acknowledging_them() {
    let mut sim = Sim::with_handling(&format!("{SILENCE}\nslow-spares-idle = false"));
    let (feed, consumer) = sim.pair(from(TOPIC).presettled(), AMPLE);
    for _ in 0..20 {
        sim.advance(seconds(2));
        flood(&mut sim, feed, 1);
    }
    assert!(!is_gone(&sim, consumer));
}

#[test]
fn a_rate_below_the_threshold_is_found_with_any_prefetch() {
    for want in EVERY_KIND {
        for prefetch in [1, 10, 1000] {
            let mut sim = Sim::with_handling(RATE);
            let (mut slow, feed) = (
                Worker::new(&mut sim, want, prefetch, true),
                sim.publisher(want.address),
            );
            flood(&mut sim, feed, 200);
            slow.work(&mut sim, 19, 200);
            assert!(
                !is_gone(&sim, slow.peer),
                "it was judged on less than a period"
            );
            slow.work(&mut sim, 1, 200);
            assert_error(&sim[slow.peer].detached, OVER_LIMIT, "too few");
        }
    }
}

#[test]
fn a_rate_by_the_minute_waits_until_a_message_is_due() {
    let mut sim = Sim::with_queue(&RATE.replace("10/s", "2/min"));
    let (mut worker, feed) = (
        Worker::new(&mut sim, from(QUEUE), 1, true),
        sim.publisher(QUEUE),
    );
    flood(&mut sim, feed, 100);
    worker.work(&mut sim, 20, 25_000);
    assert!(!is_gone(&sim, worker.peer));
    sim.advance(seconds(60));
    assert!(is_gone(&sim, worker.peer));
}

#[test]
fn a_pre_settled_consumer_is_too_slow_once_its_buffer_cannot_explain_it() {
    let mut sim = Sim::with_queue(RATE);
    let (feed, stuck) = sim.pair(from(QUEUE).presettled(), 100);
    flood(&mut sim, feed, 200);
    assert_goes_after(&mut sim, stuck, 14_000, "too few");
}

#[test]
fn no_test_finds_a_consumer_that_works_steadily_through_a_burst_and_then_idles() {
    for policy in [FULL, SILENCE, RATE] {
        for want in [from(QUEUE), DURABLE, from(TOPIC)] {
            for (prefetch, settles) in [
                (1, true),
                (10, true),
                (200, true),
                (10, false),
                (200, false),
            ] {
                let mut sim = Sim::with_handling(policy);
                let mut worker = Worker::new(&mut sim, want, prefetch, settles);
                let feed = sim.publisher(want.address);
                sim.advance(ms(19_999));
                flood(&mut sim, feed, 400);
                worker.work(&mut sim, 400, 60);
                sim.advance(seconds(60));
                let case = format!("{policy} {want:?} {prefetch} {settles}");
                assert_eq!(
                    (worker.done, is_gone(&sim, worker.peer)),
                    (400, false),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn no_test_finds_a_consumer_that_is_offered_little() {
    for policy in [FULL, SILENCE, RATE] {
        for prefetch in [1, 10] {
            let mut sim = Sim::with_queue(policy);
            let mut picky = Worker::new(
                &mut sim,
                from(QUEUE).selector("TICKER = 'B'"),
                prefetch,
                true,
            );
            let feed = sim.publisher(QUEUE);
            flood(&mut sim, feed, 500);
            for _ in 0..20 {
                // It has each message for as long as a check period.
                sim.publish(feed, "B1");
                sim.advance(seconds(2));
                picky.work(&mut sim, 1, 1);
            }
            assert_eq!((picky.done, is_gone(&sim, picky.peer)), (20, false));
        }
    }
}

#[test]
fn no_test_finds_a_standby_a_browser_or_a_consumer_under_a_rate_cap() {
    for policy in [FULL, SILENCE, RATE] {
        let mut sim = Sim::with_queue(&format!(
            "{policy}\nexclusive = true\nconsumer-rate-max = 2"
        ));
        let mut capped = Worker::new(&mut sim, from(QUEUE), 10, true);
        let others = [
            (from(QUEUE), 10),
            (from(QUEUE), 0),
            (from(QUEUE).browsing(), 2),
        ];
        let others = others.map(|(want, credit)| sim.consumer(want, credit));
        let feed = sim.publisher(QUEUE);
        flood(&mut sim, feed, 500);
        capped.work(&mut sim, 200, 100);
        assert!(!is_gone(&sim, capped.peer));
        assert_eq!(others.map(|one| is_gone(&sim, one)), [false; 3]);
    }
}

#[test]
fn a_subscriber_that_has_caught_up_starts_afresh() {
    for topic in ["", "pending-limit = 0"] {
        let mut sim = Sim::with_entries("", "", &format!("{FULL}\n{topic}"));
        let (feed, consumer) = sim.pair(from(TOPIC).presettled(), 2);
        flood(&mut sim, feed, 4);
        sim.advance(ms(4999));
        sim.grant(consumer, 2);
        sim.advance(seconds(60));
        flood(&mut sim, feed, 4);
        assert_goes_after(&mut sim, consumer, 5000, "buffer has stayed full");
    }
}

#[test]
fn another_broker_is_spared_unless_the_policy_says_otherwise() {
    for spares in [true, false] {
        let mut sim = Sim::with_queue(&format!("{FULL}\nslow-spares-brokers = {spares}"));
        let (bridge, feed) = (sim.socket(SUBSCRIBERS), sim.publisher(QUEUE));
        sim[bridge].open_with(Open {
            container_id: "far",
            properties: Fields::Slice(&[("product", Value::String("apache-activemq-artemis"))]),
            ..Open::default()
        });
        sim.act(bridge, |peer| peer.consume(QUEUE));
        sim.grant(bridge, 2);
        flood(&mut sim, feed, 2);
        sim.advance(seconds(60));
        assert_eq!(is_gone(&sim, bridge), !spares);
    }
}

#[test]
fn a_durable_subscription_outlives_its_slow_consumer() {
    let mut sim = Sim::with_handling(FULL);
    let (feed, stuck) = sim.pair(DURABLE, 2);
    flood(&mut sim, feed, 3);
    sim.advance(seconds(5));
    sim.act(stuck, Peer::close_link);
    assert_eq!(sim.collect(DURABLE), "A0#1 A1#1 A2");
}

#[test]
fn a_burst_is_not_lost_ground_though_it_spans_a_check_or_follows_another() {
    for gap_steps in [25, 200] {
        let mut sim = Sim::with_handling(FULL);
        let mut worker = Worker::new(&mut sim, from(TOPIC), 10, true);
        let feed = sim.publisher(TOPIC);
        flood(&mut sim, feed, 400);
        worker.work(&mut sim, gap_steps, 60);
        flood(&mut sim, feed, 400);
        worker.work(&mut sim, 800, 60);
        assert_eq!((worker.done, is_gone(&sim, worker.peer)), (800, false));
    }
}

#[test]
fn a_subscriber_that_burst_after_burst_leaves_further_behind_is_slow() {
    let mut sim = Sim::with_handling(FULL);
    let mut slow = Worker::new(&mut sim, from(TOPIC), 10, true);
    let feed = sim.publisher(TOPIC);
    for _ in 0..4 {
        flood(&mut sim, feed, 100);
        slow.work(&mut sim, 30, 100);
    }
    assert_error(
        &sim[slow.peer].detached,
        OVER_LIMIT,
        "buffer has stayed full",
    );
}

#[test]
fn pauses_on_a_busy_queue_do_not_add_up_to_the_count() {
    let policy = "slow-consumer = 'full-buffer'\nslow-check-period = '1s'\n\
        slow-duration-max = 'unlimited'\nslow-count-max = 3";
    let mut sim = Sim::with_queue(policy);
    let mut worker = Worker::new(&mut sim, from(QUEUE), 10, true);
    let feed = sim.publisher(QUEUE);
    flood(&mut sim, feed, 500);
    for _ in 0..5 {
        sim.advance(seconds(2));
        worker.work(&mut sim, 30, 100);
    }
    assert!(!is_gone(&sim, worker.peer));
    sim.advance(seconds(4));
    assert!(is_gone(&sim, worker.peer));
}

/// Qpid JMS drains whenever a `receive` times out, and grants its credit again a moment later.
#[test]
fn a_buffer_is_not_full_for_the_time_before_its_credit_was_drained() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_handling(FULL);
        let (feed, batcher) = sim.pair(want, 10);
        flood(&mut sim, feed, 8);
        sim.advance(ms(59_999));
        sim.act(batcher, |peer| peer.flow(0, true));
        assert_goes_after(&mut sim, batcher, 5000, "buffer has stayed full");
    }
}

#[test]
fn a_transaction_cannot_commit_with_a_message_that_has_gone_to_another() {
    for want in LASTING {
        let mut sim = Sim::with_handling(FULL);
        let (feed, stuck) = sim.pair(want, 2);
        let transaction = sim.begin(stuck);
        let replies = sim.attach_beside(stuck, &sender(Some("queue://replies")));
        flood(&mut sim, feed, 2);
        sim.advance(seconds(5));
        sim.accept_in(transaction, stuck, "A0");
        sim.publish_in(transaction, replies, "B0");
        assert_error(
            &sim.commit(transaction),
            "amqp:precondition-failed",
            "rolled back",
        );
        assert_eq!(sim.collect("queue://replies"), "");
        assert_eq!(sim.collect(want), "A0#1 A1#1");
    }
}

#[test]
fn time_in_which_the_broker_itself_stood_still_counts_against_nobody() {
    for policy in [FULL, SILENCE, RATE] {
        let mut sim = Sim::with_queue(policy);
        let (feed, consumer) = sim.pair(QUEUE, 10);
        flood(&mut sim, feed, 100);
        sim.advance(seconds(2));
        sim.skip(seconds(60));
        sim.advance(ms(1999));
        assert!(!is_gone(&sim, consumer), "{policy}");
        sim.advance(ms(3001));
        assert!(is_gone(&sim, consumer), "{policy}");
    }
}

#[test]
fn a_consumer_whose_socket_the_broker_does_not_read_is_not_silent() {
    let mut sim = Sim::with_queue(SILENCE);
    let (feed, consumer) = sim.pair(QUEUE, 10);
    let replies = sim.attach_beside(consumer, &sender(Some("queue://replies")));
    flood(&mut sim, feed, 1);
    sim.frozen = Some(HOME);
    for _ in 0..3 {
        sim.send(replies, Price::new("B1").padding(1 << 20));
    }
    sim.settle(consumer, "A0", ACCEPTED);
    sim.advance(seconds(20));
    sim.frozen = None;
    sim.advance(seconds(20));
    assert!(!is_gone(&sim, consumer));
}
