//! With no policy at all, a consumer that falls behind is named, and still is once it has gone.

use freshmq::engine::Hindrance::{self, *};

use crate::harness::*;

fn slow(sim: &mut Sim) -> Vec<(String, Hindrance, bool)> {
    let rows = sim.consumer_rows().into_iter();
    rows.filter_map(|row| Some((row.client.to_string(), row.slow?.0, row.left_at.is_some())))
        .collect()
}

#[test]
fn of_a_hundred_subscribers_the_one_that_stalls_is_named_also_after_it_has_gone() {
    let mut sim = Sim::with_handling("");
    let names: Vec<_> = (0..100).map(|n| format!("desk-{n}")).collect();
    let subscribe = |name: &String| sim.consumer(from(TOPIC).presettled().client(name), AMPLE);
    let peers: Vec<_> = names.iter().map(subscribe).collect();
    let (feed, stalled) = (sim.publisher(TOPIC), peers[77]);
    (sim[stalled].reads, sim[stalled].wire().capacity) = (false, 0);
    sim.publish(feed, "A1 A2 A3");
    sim.advance(ms(1900));
    assert_eq!(slow(&mut sim), []);
    sim.advance(ms(1100));
    assert_eq!(slow(&mut sim), [("desk-77".into(), SocketFull, false)]);
    sim.act(stalled, Peer::unplug);
    sim.act(peers[3], Peer::unplug);
    sim.advance(seconds(3600));
    assert_eq!(slow(&mut sim), [("desk-77".into(), SocketFull, true)]);
    let last = sim.consumer_rows().pop().unwrap();
    assert_eq!((last.waiting, last.starved), (2, Some(seconds(3))));
}

#[test]
fn each_hindrance_is_told_from_the_others() {
    let cases = [
        (from(TOPIC).presettled(), 1, Some(NoCredit)),
        (from(TOPIC), 1, Some(NotAcknowledging)),
        (from(TOPIC), AMPLE, Some(NotAcknowledging)),
        (
            from("topic://prices?rate=1").presettled(),
            AMPLE,
            Some(RateLimit),
        ),
        (from(TOPIC).presettled(), AMPLE, None),
        (from(QUEUE).presettled(), 1, Some(NoCredit)),
        (from(QUEUE), 1, Some(NotAcknowledging)),
        (from(QUEUE), AMPLE, Some(NotAcknowledging)),
        (DURABLE, 1, Some(NotAcknowledging)),
        (from(QUEUE).presettled(), 20, None),
        (from(QUEUE).browsing(), 1, None),
    ];
    for (want, credit, expected) in cases {
        let mut sim = Sim::with_handling("");
        sim.consumer(want, credit);
        let feed = sim.publisher(want.address.split('?').next().unwrap());
        sim.publish(feed, &series("A", 0..20));
        sim.advance(seconds(6));
        assert_eq!(
            slow(&mut sim).pop().map(|own| own.1),
            expected,
            "{want:?} {credit}"
        );
    }
}

#[test]
fn a_long_job_is_slow_only_while_others_wait_and_until_it_is_done() {
    let mut sim = Sim::with_queue("");
    let (feed, worker) = sim.pair(QUEUE, 1);
    sim.publish(feed, "A1");
    sim.advance(seconds(20));
    assert_eq!(slow(&mut sim), []);
    sim.publish(feed, "A2");
    sim.advance(seconds(6));
    assert_eq!(slow(&mut sim), [("sim".into(), NotAcknowledging, false)]);
    sim.settle(worker, "A1", ACCEPTED);
    sim.act(worker, Peer::close);
    assert_eq!(slow(&mut sim), []);
}

#[test]
fn one_without_credit_is_no_longer_slow_once_others_have_taken_what_waited() {
    let mut sim = Sim::with_queue("");
    let (feed, _idle) = sim.pair(from(QUEUE).presettled(), 1);
    sim.publish(feed, "A1 A2");
    sim.advance(seconds(10));
    assert_eq!(slow(&mut sim), [("sim".into(), NoCredit, false)]);
    assert_eq!(sim.collect(from(QUEUE).on(PUBLISHERS)), "A2");
    sim.advance(seconds(5));
    assert_eq!(slow(&mut sim), []);
}

#[test]
fn one_that_a_policy_closes_at_once_is_remembered_once() {
    let policy = "slow-consumer = 'silence'\nslow-silence = '100ms'\nslow-duration-max = '100ms'";
    let mut sim = Sim::with_queue(&format!("{policy}\nslow-check-period = '100ms'"));
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1");
    for _ in 0..2 {
        let worker = sim.consumer(QUEUE, 1);
        sim.advance(seconds(1));
        sim.act(worker, Peer::close);
    }
    assert_eq!(slow(&mut sim), [("sim".into(), NotAcknowledging, true)]);
}

#[test]
fn only_so_many_are_remembered() {
    let mut sim = Sim::with_handling("");
    let names: Vec<_> = (0..120).map(|n| format!("desk-{n}")).collect();
    let peers = names
        .iter()
        .map(|name| sim.consumer(from(TOPIC).client(name), 0));
    let (peers, feed) = (Vec::from_iter(peers), sim.publisher(TOPIC));
    sim.publish(feed, "A1");
    sim.advance(seconds(3));
    peers
        .into_iter()
        .for_each(|peer| sim.act(peer, Peer::unplug));
    let gone = slow(&mut sim);
    assert_eq!((gone.len(), gone[0].0.as_str()), (100, "desk-119"));
}

/// Settles these one by one, each after a pause.
fn read(sim: &mut Sim, consumer: PeerId, numbers: std::ops::Range<usize>, each_ms: u64) {
    for number in numbers {
        sim.advance(ms(each_ms));
        sim.settle(consumer, &format!("A{number}"), ACCEPTED);
    }
}

#[test]
fn one_whose_own_buffer_grows_old_is_named_until_it_has_read_that() {
    for want in [from(TOPIC), from(QUEUE), DURABLE] {
        let mut sim = Sim::with_handling("");
        let (reader, feed) = (sim.consumer(want, AMPLE), sim.publisher(want.address));
        sim.publish(feed, &series("A", 0..40));
        read(&mut sim, reader, 0..9, 500);
        assert_eq!(slow(&mut sim), [], "{want:?}");
        for number in 9..38 {
            read(&mut sim, reader, number..number + 1, 500);
            assert_eq!(slow(&mut sim), [("sim".into(), ReadingSlowly, false)]);
        }
        let row = sim.consumer_rows().pop().unwrap();
        assert_eq!((row.waiting, row.oldest_unsettled), (0, Some(seconds(19))));
        read(&mut sim, reader, 38..40, 500);
        assert_eq!(slow(&mut sim), []);
    }
}

#[test]
fn the_age_of_what_it_holds_follows_a_feed_that_it_loses_ground_to() {
    let mut sim = Sim::with_handling("");
    let (reader, feed) = (sim.consumer(TOPIC, AMPLE), sim.publisher(TOPIC));
    for second in 0..200 {
        sim.publish(feed, &series("A", 2 * second..2 * second + 2));
        read(&mut sim, reader, second..second + 1, 1000);
    }
    // A200 is next, and was sent in the hundredth second.
    let age = sim.consumer_rows().pop().unwrap().oldest_unsettled.unwrap();
    assert!((seconds(96)..=seconds(100)).contains(&age), "{age:?}");
}

#[test]
fn neither_batches_nor_one_long_job_among_quick_ones_is_slow_reading() {
    // How many it acknowledges at once, and the first that it ever does.
    for (batch, first) in [(4, 0), (1, 1)] {
        let mut sim = Sim::with_queue("");
        let (feed, worker) = sim.pair(QUEUE, AMPLE);
        for number in 0..30 {
            sim.publish(feed, &format!("A{number}"));
            sim.advance(seconds(1));
            assert_eq!(slow(&mut sim), [], "{batch} at {number}");
            if (number + 1) % batch == 0 && number >= first {
                let labels = series("A", number + 1 - batch..=number);
                sim.settle(worker, &labels, ACCEPTED);
            }
        }
    }
}

#[test]
fn a_backlog_that_moves_into_its_own_buffer_does_not_end_its_spell() {
    let mut sim = Sim::with_handling("");
    let (reader, feed) = (sim.consumer(TOPIC, 10), sim.publisher(TOPIC));
    sim.publish(feed, &series("A", 0..40));
    read(&mut sim, reader, 0..6, 500);
    assert_eq!(slow(&mut sim).len(), 1);
    sim.grant(reader, AMPLE);
    for number in 6..10 {
        read(&mut sim, reader, number..number + 1, 500);
        assert_eq!(slow(&mut sim), [("sim".into(), ReadingSlowly, false)]);
    }
}

#[test]
fn one_that_is_closed_for_its_rate_is_remembered_for_what_it_did() {
    for (acknowledged, expected) in [(5, ReadingSlowly), (0, NotAcknowledging)] {
        let policy = "slow-consumer = 'rate'\nslow-rate-min = '10/s'\nslow-check-period = '1500ms'";
        let mut sim = Sim::with_queue(&format!("{policy}\nslow-action = 'close-consumer'"));
        let (feed, worker) = sim.pair(QUEUE, AMPLE);
        sim.publish(feed, &series("A", 0..40));
        read(&mut sim, worker, 0..acknowledged, 500);
        sim.advance(seconds(4));
        assert_eq!(slow(&mut sim), [("sim".into(), expected, true)]);
    }
}
