//! A queue's consumer and its home are on different shards, so credit and drains travel.

use crate::harness::*;

#[test]
fn a_drain_sends_what_the_queue_has_and_then_uses_up_the_credit() {
    for want in LASTING {
        let mut sim = Sim::with_handling("");
        let (feed, worker) = sim.pair(want, 0);
        sim.publish(feed, "A1 A2 A3");
        for (drains, (credit, labels)) in (1..).zip([(1, "A1"), (10, "A2 A3"), (1, ""), (0, "")]) {
            sim[worker].flow(credit, true);
            assert_eq!(sim.got(worker), labels);
            assert_eq!(
                (sim[worker].drains_answered, sim[worker].credit()),
                (drains, 0)
            );
        }
        sim.publish(feed, "A4 A5");
        assert_eq!(sim.counters_of(want).pending, 2);
        assert_eq!(sim.pull(worker, 1), "A4");
    }
}

#[test]
fn a_drain_waits_for_a_home_that_is_behind() {
    let mut sim = Sim::with_queue("");
    let (feed, worker) = sim.pair(QUEUE, 0);
    sim.publish(feed, "A1");
    sim.frozen = Some(HOME);
    sim[worker].flow(5, true);
    assert_eq!((&*sim.got(worker), sim[worker].drains_answered), ("", 0));
    sim.frozen = None;
    assert_eq!((&*sim.got(worker), sim[worker].drains_answered), ("A1", 1));
}

#[test]
fn credit_that_follows_an_unanswered_drain_is_not_used_up_by_it() {
    let mut sim = Sim::with_queue("");
    let (feed, worker) = sim.pair(QUEUE, 0);
    sim.frozen = Some(HOME);
    sim.act(worker, |peer| peer.flow(1, true));
    sim.grant(worker, 1);
    sim.frozen = None;
    sim.run();
    sim.publish(feed, "A1 A2 A3");
    assert_eq!(
        (&*sim.got(worker), sim[worker].drains_answered),
        ("A1 A2", 0)
    );
}

#[test]
fn a_drain_may_follow_the_attach_at_once() {
    let mut sim = Sim::with_queue("");
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1");
    let hasty = sim.client(SUBSCRIBERS, "hasty");
    sim[hasty].consume(QUEUE);
    sim[hasty].flow(5, true);
    assert_eq!((&*sim.got(hasty), sim[hasty].drains_answered), ("A1", 1));
}

#[test]
fn a_drain_is_answered_although_messages_wait_that_are_not_for_that_consumer() {
    let mut sim = Sim::with_queue("");
    let (feed, picky) = sim.pair(from(QUEUE).selector("TICKER = 'B'"), 0);
    sim.publish(feed, "A1");
    sim.act(picky, |peer| peer.flow(1, true));
    sim.consumer("queue://orders?exclusive=true", 0);
    let standby = sim.consumer(QUEUE, 0);
    sim.act(standby, |peer| peer.flow(1, true));
    for peer in [picky, standby] {
        assert_eq!((&*sim.got(peer), sim[peer].drains_answered), ("", 1));
    }
}

#[test]
fn a_thousand_timed_receives_are_each_answered_on_an_empty_queue_and_on_a_busy_one() {
    let mut sim = Sim::with_queue("");
    let (feed, worker) = sim.pair(from(QUEUE).presettled(), 0);
    for number in 0..2000 {
        sim[worker].grant(1);
        sim.turn(SUBSCRIBERS);
        if number >= 1000 {
            sim[feed].publish("A1");
            for shard in 0..number % 4 {
                sim.turn(shard);
            }
        }
        sim.act(worker, |peer| peer.flow(0, true));
        assert_eq!(sim[worker].drains_answered, number + 1);
    }
    let left = sim.collect(QUEUE).matches("A1").count();
    assert_eq!(sim[worker].received.len() + left, 1000);
}

#[test]
fn a_message_whose_credit_is_taken_back_on_its_way_goes_uncounted_to_another() {
    let mut sim = Sim::with_queue("");
    let (feed, fickle) = sim.pair(QUEUE, 10);
    sim.frozen = Some(HOME);
    sim.publish(feed, "A1 A2 A3");
    sim.act(fickle, Peer::take_credit_back);
    sim.frozen = Some(SUBSCRIBERS);
    sim.run();
    sim.frozen = None;
    assert_eq!(sim.got(fickle), "");
    let other = sim.consumer(QUEUE, 2);
    assert_eq!(sim.got(other), "A1 A2");
    assert_eq!(sim.pull(fickle, 10), "A3");
}

#[test]
fn a_stalled_socket_with_huge_credit_holds_only_a_window_of_the_queue() {
    // The window of 4,096 messages or 512 KiB, and what the connection's write buffer has taken.
    for (padding, count, held_max) in [(0, 8000, 4096 + 3000), (10_000, 400, 52 + 20)] {
        let mut sim = Sim::with_queue("");
        let (feed, stalled) = sim.pair(QUEUE, AMPLE);
        sim[stalled].wire().capacity = 0;
        for _ in 0..count / 400 {
            (0..400).for_each(|_| sim[feed].send(&Price::new("x").padding(padding).presettled()));
            sim.run();
        }
        let held = sim.counters_of(QUEUE).in_flight;
        assert!(held <= held_max, "{held}");
        let other = sim.consumer(from(QUEUE).on(0).presettled(), AMPLE);
        assert_eq!(sim[other].received.len() as u64, count - held);
        sim[stalled].wire().capacity = usize::MAX;
        sim.run();
        assert_eq!(sim[stalled].received.len() as u64, held);
    }
}

#[test]
fn what_never_reached_the_socket_of_a_lost_consumer_is_not_counted_as_delivered() {
    let mut sim = Sim::with_queue("");
    let (feed, narrow) = sim.pair(QUEUE, 0);
    sim[narrow].window = 1;
    sim.grant(narrow, AMPLE);
    sim.publish(feed, "A1 A2 A3");
    sim.act(narrow, Peer::unplug);
    assert_eq!(sim.collect(QUEUE), "A1#1 A2 A3");
}

#[test]
fn a_consumer_at_its_limit_of_unsettled_deliveries_leaves_the_rest_to_others() {
    let mut sim = Sim::with_entries("unsettled-max = 2", "", "");
    let (feed, hoarder) = sim.pair(QUEUE, AMPLE);
    sim.publish(feed, "A1 A2 A3 A4");
    assert_eq!(sim.got(hoarder), "A1 A2");
    sim.settle(hoarder, "A2", ACCEPTED);
    assert_eq!([sim.got(hoarder), sim.collect(QUEUE)], ["A3", "A4"]);
}

#[test]
fn a_message_is_confirmed_only_once_its_queue_has_it() {
    let mut sim = Sim::with_queue("");
    let feed = sim.publisher(QUEUE);
    sim.frozen = Some(HOME);
    sim.publish(feed, "A1");
    assert_eq!(sim[feed].last_outcome(), None);
    sim.frozen = None;
    sim.run();
    assert_eq!(sim[feed].last_outcome().unwrap(), "accepted");
}

#[test]
fn a_consumer_hears_that_it_has_left_only_once_its_messages_are_back() {
    for leave in [Peer::detach, Peer::end, Peer::close] {
        let mut sim = Sim::with_queue("");
        let (feed, worker) = sim.pair(QUEUE, 1);
        sim.publish(feed, "A1");
        let has_heard =
            |peer: &Peer| peer.detached.is_some() || peer.ended || peer.closed.is_some();
        sim.frozen = Some(HOME);
        sim.act(worker, leave);
        assert!(!has_heard(&sim[worker]));
        sim.frozen = None;
        sim.run();
        assert!(has_heard(&sim[worker]));
        assert_eq!(sim.counters_of(QUEUE).pending, 1);
    }
}

#[test]
fn a_destination_caps_what_is_unsettled_and_a_transaction_frees_that_at_once() {
    for want in EVERY_KIND {
        let topics = "unsettled-max = 2\nsubscriber-unsettled-max = 2";
        let mut sim = Sim::with_entries("", "unsettled-max = 2", topics);
        let (feed, consumer) = sim.pair(want, AMPLE);
        sim.publish(feed, "A1 A2 A3 A4 A5");
        assert_eq!(sim.got(consumer), "A1 A2");
        sim.settle(consumer, "A1", ACCEPTED);
        assert_eq!(sim.got(consumer), "A3");
        let transaction = sim.begin(consumer);
        sim.accept_in(transaction, consumer, "A2 A3");
        assert_eq!(sim.got(consumer), "A4 A5");
    }
}
