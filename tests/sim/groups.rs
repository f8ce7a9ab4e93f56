//! Message groups. Here a message's group is its key.

use std::collections::BTreeSet;

use crate::harness::*;

fn send_grouped(sim: &mut Sim, feed: PeerId, labels: &str) {
    for label in labels.split_whitespace() {
        sim[feed].send(&Price::new(label).grouped());
    }
    sim.run();
}

#[test]
fn a_group_stays_with_its_consumer_and_holds_up_no_other() {
    for want in COMPETING {
        let mut sim = Sim::with_handling("");
        let (feed, first) = sim.pair(want, 1);
        let second = sim.consumer(want.on(0), AMPLE);
        send_grouped(&mut sim, feed, "A1 A2 B1 x1 A3 B2");
        assert_eq!([sim.got(first), sim.got(second)], ["A1", "B1 x1 B2"]);
        sim.settle(first, "A1", FAILED);
        assert_eq!(sim.pull(first, AMPLE), "A1#1 A2 A3");
    }
}

#[test]
fn a_group_moves_whole_and_in_order_when_its_consumer_leaves() {
    let mut sim = Sim::with_queue("");
    let (feed, first) = sim.pair(QUEUE, 2);
    let others = [0, 1].map(|shard| sim.consumer(from(QUEUE).on(shard), AMPLE));
    send_grouped(&mut sim, feed, "A1 A2 A3 A4");
    sim.act(first, Peer::detach);
    assert_eq!(others.map(|one| sim.got(one)), ["A1 A2 A3 A4", ""]);
}

#[test]
fn a_negative_sequence_goes_to_the_groups_consumer_and_frees_the_group() {
    let mut sim = Sim::with_queue("");
    let (feed, first) = sim.pair(QUEUE, 1);
    let second = sim.consumer(QUEUE, AMPLE);
    send_grouped(&mut sim, feed, "A1");
    sim.send(feed, Price::new("A2").closing_its_group());
    send_grouped(&mut sim, feed, "A3 A4");
    assert_eq!(sim.got(second), "");
    assert_eq!(sim.pull(first, 1), "A1 A2");
    assert_eq!(sim.got(second), "A3 A4");
}

#[test]
fn closing_a_group_frees_what_its_consumers_selector_had_left() {
    let mut sim = Sim::with_queue("");
    let (feed, picky) = sim.pair(from(QUEUE).selector("JMSPriority = 4"), AMPLE);
    let other = sim.consumer(QUEUE, AMPLE);
    send_grouped(&mut sim, feed, "A1");
    sim.send(feed, Price::new("A2").grouped().priority(5));
    assert_eq!(sim.got(other), "");
    sim.send(feed, Price::new("A3").closing_its_group());
    assert_eq!([sim.got(picky), sim.got(other)], ["A1 A3", "A2"]);
}

#[test]
fn groups_past_the_limit_share_buckets_and_never_move() {
    for groups_max in [0, 10] {
        let mut sim = Sim::with_queue(&format!("groups-max = {groups_max}"));
        let workers = [0, 1, 2].map(|shard| sim.consumer(from(QUEUE).on(shard), AMPLE));
        let feed = sim.publisher(QUEUE);
        for round in 0..2 {
            let labels = (0..301).map(|group| format!("G{group}-{round} "));
            send_grouped(&mut sim, feed, &labels.collect::<String>());
        }
        for worker in workers {
            let labels = sim[worker].labels();
            let groups: BTreeSet<_> = labels.iter().map(|label| key_of(label)).collect();
            assert!(groups.len() > 80, "the groups are not spread");
            assert_eq!(labels.len(), 2 * groups.len());
        }
        assert_eq!(sim.counters_of(QUEUE).in_flight, 602);
    }
}

#[test]
fn an_exclusive_consumer_takes_over_the_groups_of_those_who_now_stand_by() {
    let mut sim = Sim::with_queue("");
    let (feed, early) = sim.pair(QUEUE, AMPLE);
    send_grouped(&mut sim, feed, "A1");
    let sole = sim.consumer("queue://orders?exclusive=true", AMPLE);
    send_grouped(&mut sim, feed, "A2");
    assert_eq!([sim.got(early), sim.got(sole)], ["A1", "A2"]);
}

#[test]
fn closing_a_group_frees_what_its_consumer_found_undeliverable() {
    let mut sim = Sim::with_queue("undeliverable = 'other-consumers'");
    let (feed, first) = sim.pair(from(QUEUE).priority(1), AMPLE);
    let other = sim.consumer(from(QUEUE).selector("TICKER = 'A'"), AMPLE);
    send_grouped(&mut sim, feed, "A1");
    sim.settle(first, "A1", UNDELIVERABLE);
    sim.send(feed, Price::new("A2").closing_its_group());
    assert_eq!(sim.got(other), "A1#1");
}
