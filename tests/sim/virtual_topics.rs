//! Topics that feed every queue that is named after them.

use crate::harness::*;

const VIRTUAL: &str = "topic://VirtualTopic.orders";
const BILLING: &str = "queue://Consumer.billing.VirtualTopic.orders";
const AUDIT: &str = "queue://Consumer.audit.VirtualTopic.orders";

fn broker(rest: &str) -> Sim {
    Sim::with_config(
        3,
        2,
        &format!("[limits]\nidle-timeout = 0\n[[virtual-topic]]\n{rest}"),
    )
}

#[test]
fn each_queue_gets_a_copy_from_its_creation_on_and_its_consumers_share_it() {
    let mut sim = broker("");
    let (feed, subscriber) = sim.pair(VIRTUAL, AMPLE);
    let billing = [0, 1].map(|shard| sim.consumer(from(BILLING).on(shard), AMPLE));
    let strangers = [
        "queue://Consumer.a.VirtualTopic.other",
        "queue://Consumer.VirtualTopic.orders",
    ];
    let strangers = strangers.map(|address| sim.consumer(address, AMPLE));
    sim.publish(feed, "A1");
    assert_eq!(sim.collect(AUDIT), "");
    sim.publish(feed, "A2 A3");
    assert_eq!(billing.map(|one| sim.got(one)), ["A1 A3", "A2"]);
    assert_eq!(
        [sim.collect(AUDIT), sim.got(subscriber)],
        ["A2 A3", "A1 A2 A3"]
    );
    assert_eq!(strangers.map(|one| sim.got(one)), ["", ""]);
}

#[test]
fn a_prefix_and_a_suffix_are_whole_words() {
    let mut sim = broker("match = 'prices'\nprefix = 'for.*'\nsuffix = 'queue'");
    let fed = sim.consumer("queue://for.desk.prices.queue", AMPLE);
    let unfed = sim.consumer("queue://for.desk.prices", AMPLE);
    let feed = sim.publisher(TOPIC);
    sim.publish(feed, "A1");
    assert_eq!([sim.got(fed), sim.got(unfed)], ["A1", ""]);
}

#[test]
fn a_selector_aware_queue_gets_only_what_a_present_consumer_selects() {
    let mut sim = broker("selector-aware = true");
    let picky = sim.consumer(from(BILLING).selector("TICKER = 'A'"), 0);
    let feed = sim.publisher(VIRTUAL);
    sim.publish(feed, "A1 B1");
    sim.act(picky, Peer::detach);
    sim.publish(feed, "A2");
    assert_eq!(sim.collect(BILLING), "A1");
}

#[test]
fn the_queues_are_kept_and_fed_after_a_power_cut_on_any_number_of_shards() {
    let mut sim = broker("[[queue]]\nmatch = 'Consumer.audit.VirtualTopic.orders'").stored();
    sim.collect(BILLING);
    for (shards, label) in [(4, "A1"), (5, "A2"), (3, "A3")] {
        let feed = sim.publisher(VIRTUAL);
        sim.persist(feed, label);
        assert_eq!(sim[feed].unanswered(), 0);
        sim.disk().cut_power();
        sim.restart(shards).unwrap();
    }
    assert_eq!([sim.collect(BILLING), sim.collect(AUDIT)], ["A1 A2 A3"; 2]);
}

#[test]
fn a_full_queue_refuses_the_topics_messages_until_it_has_room_or_is_deleted() {
    let queues = "[[queue]]\nmatch = '>'\nmax-size-messages = 1\nwhen-full = 'fail'\n\
        idle-delete = '1s'\nidle-delete-messages-max = 'unlimited'";
    let mut sim = broker(queues);
    sim.collect(BILLING);
    let feed = sim.publisher(VIRTUAL);
    sim.publish(feed, "A1 A2");
    assert_error(&sim[feed].last_outcome(), OVER_LIMIT, "max-size-messages");
    sim.advance(seconds(1));
    sim.publish(feed, "A3");
    assert_eq!(
        (sim.existing(), sim.totals().topics.unrouted),
        (VIRTUAL.into(), 1)
    );
}
