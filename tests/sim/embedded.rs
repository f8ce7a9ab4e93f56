//! An embedded subscriber is under the same rules as a remote one, with its ring as its credit.

use freshmq::message::Parts;
use freshmq::ring::Inbox;
use freshmq::shard::Delivered;

use crate::harness::*;

/// Reads one slot at a time, letting the shard refill the ring after each.
fn read(sim: &mut Sim, ring: &mut Inbox<Delivered>) -> String {
    let mut labels = Vec::new();
    while let Some(slot) = ring.try_pop().unwrap() {
        let messages = match slot {
            Delivered::One(message, _) => {
                assert!(!message.is_in_read_buffer());
                vec![Parts::from(message)]
            }
            Delivered::Run(batch, places) => {
                places
                    .clone()
                    .skip(1)
                    .for_each(|_| ring.unreserve().unwrap());
                batch.messages[places].to_vec()
            }
        };
        labels.extend(
            messages
                .into_iter()
                .map(|parts| parts.as_text().unwrap().to_owned()),
        );
        sim.run();
    }
    labels.join(" ")
}

#[test]
fn a_ring_hides_exactly_its_credit_and_the_rest_is_conflated() {
    for (credit, expected) in [(1, "A1 A6 B1"), (3, "A1 A2 A3 A6 B1")] {
        let mut sim = Sim::new("key = 'TICKER'\npending-limit = 1");
        let feed = sim.publisher(TOPIC);
        let (mut ring, _handle) = sim.embedded_subscriber("prices", credit);
        sim.publish(feed, "A1 A2 A3 A4 B1 A5 A6");
        assert_eq!(read(&mut sim, &mut ring), expected);
    }
}

#[test]
fn a_burst_that_is_handed_over_whole_still_uses_a_credit_for_each_message() {
    for credit in [3, 9, 12, 20] {
        let mut sim = Sim::with_config(
            3,
            64,
            "[[topic]]\nmatch = '>'\nkey = 'TICKER'\npending-limit = 0",
        );
        let feed = sim.publisher(TOPIC);
        let (mut ring, _handle) = sim.embedded_subscriber("prices", credit);
        let burst: Vec<_> = (1..=12).map(|number| format!("A{number}")).collect();
        sim[feed].publish(&burst.join(" "));
        sim.run();
        assert_eq!(sim.counters().settled, credit.min(12) as u64);
        let expected = burst[..credit.min(11)].join(" ") + " A12";
        assert_eq!(read(&mut sim, &mut ring), expected);
    }
}

#[test]
fn its_credit_is_its_prefetch_and_the_grace_runs_on_the_shards_timer() {
    let mut sim = Sim::new("pending-limit = '0.5x prefetch'\neviction-grace = '1s'");
    let feed = sim.publisher(TOPIC);
    let (mut ring, _handle) = sim.embedded_subscriber("prices", 4);
    sim.publish(feed, "A1 A2 A3 A4 A5 A6 A7 A8");
    sim.advance(ms(999));
    assert_eq!(sim.counters().evicted, 0);
    sim.advance(ms(1));
    assert_eq!(read(&mut sim, &mut ring), "A1 A2 A3 A4 A7 A8");
}

#[test]
fn a_dropped_handle_wakes_its_shard_which_frees_its_backlog() {
    let mut sim = Sim::new("");
    let feed = sim.publisher(TOPIC);
    let subscriber = sim.embedded_subscriber(">", 1);
    sim.publish(feed, "A1 A2 A3");
    assert!(sim.totals().held_bytes > 0);
    drop(subscriber);
    sim.run();
    assert_eq!((sim.totals().held_bytes, sim.counters().discarded), (0, 2));
}
