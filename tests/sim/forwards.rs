//! Diverts, composite destinations and mirrors.

use crate::harness::*;

fn broker(config: &str) -> Sim {
    Sim::with_config(3, 2, &format!("[limits]\nidle-timeout = 0\n{config}"))
}

fn rule(from: &str, to: &str, rest: &str) -> String {
    format!("[[forward]]\nfrom = '{from}'\nto = {to}\n{rest}\n")
}

fn contents<const N: usize>(sim: &mut Sim, queues: [&str; N]) -> [String; N] {
    queues.map(|name| sim.collect(&*format!("queue://{name}")))
}

#[test]
fn copies_go_in_order_to_queues_and_topics_and_are_confirmed_once() {
    let mut sim = broker(&rule("orders", "['queue://a', 'b', 'topic://prices']", ""));
    let (subscriber, feed) = (sim.subscriber(TOPIC, AMPLE), sim.publisher(QUEUE));
    sim.act(feed, |peer| peer.publish("A1 A2 A3"));
    assert_eq!((sim[feed].unanswered(), sim[feed].outcomes.len()), (0, 3));
    assert_eq!(contents(&mut sim, ["orders", "a", "b"]), ["A1 A2 A3"; 3]);
    assert_eq!(sim.got(subscriber), "A1 A2 A3");
}

#[test]
fn an_exclusive_rule_takes_what_it_selects_from_the_destination_and_from_other_rules() {
    let only = |key| format!("exclusive = true\nselector = \"TICKER = '{key}'\"");
    let rules = [
        rule("orders", "'copy'", ""),
        rule("orders", "'a'", &only('A')),
        rule("orders", "[]", &only('C')),
    ];
    let mut sim = broker(&rules.concat());
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1 B1 C1");
    assert_eq!(
        contents(&mut sim, ["orders", "copy", "a"]),
        ["B1", "B1", "A1"]
    );
    assert_eq!(
        (sim[feed].unanswered(), sim.totals().topics.unrouted),
        (0, 1)
    );
}

#[test]
fn a_rule_for_one_kind_leaves_the_other_alone_and_an_unstated_target_finds_a_topic() {
    let mut sim = broker(&rule("topic://orders", "'prices'", ""));
    let subscriber = sim.subscriber(TOPIC, AMPLE);
    for (address, label) in [(QUEUE, "A1"), ("topic://orders", "B1")] {
        let feed = sim.publisher(address);
        sim.publish(feed, label);
    }
    assert_eq!(sim.got(subscriber), "B1");
}

#[test]
fn chains_are_followed_and_nothing_circles_or_arrives_twice() {
    let rules = [
        rule("orders", "['a', 'b']", "exclusive = true"),
        rule("a", "['c', 'orders']", ""),
        rule("b", "'c'", "exclusive = true"),
        rule("c.>", "'{name}.more'", ""),
    ];
    let mut sim = broker(&rules.concat());
    let feed = sim.publisher(QUEUE);
    sim.publish(feed, "A1");
    let queues = ["orders", "a", "b", "c", "c.more", "c.more.more"];
    assert_eq!(contents(&mut sim, queues), ["A1", "A1", "", "A1", "A1", ""]);
}

#[test]
fn an_anonymous_producer_is_forwarded_message_by_message() {
    let mut sim = broker(&rule("orders", "'a'", "exclusive = true"));
    let feed = sim.attach(PUBLISHERS, &sender(None));
    for (label, to) in [
        ("A1", QUEUE),
        ("A2", "queue://b"),
        ("A3", QUEUE),
        ("A4", QUEUE),
    ] {
        sim[feed].send(&Price::new(label).to(to));
    }
    sim.run();
    assert_eq!(
        contents(&mut sim, ["orders", "a", "b"]),
        ["", "A1 A3 A4", "A2"]
    );
}

#[test]
fn all_copies_share_the_fate_of_their_transaction_and_survive_a_power_cut() {
    let mut sim = broker(&rule("orders", "['a', 'b', 'c']", "")).stored();
    let feed = sim.publisher(QUEUE);
    let (undone, done) = (sim.begin(feed), sim.begin(feed));
    sim.send_in(undone, feed, Price::new("A1").persistent());
    sim.send_in(done, feed, Price::new("A2").persistent());
    sim.roll_back(undone);
    sim.commit(done);
    sim.persist(feed, "A3");
    assert_eq!(sim[feed].unanswered(), 0);
    sim.cut_power();
    assert_eq!(contents(&mut sim, ["orders", "a", "b", "c"]), ["A2 A3"; 4]);
}

#[test]
fn full_targets_refuse_the_message_once_and_the_producer_goes_on() {
    let full = "[[queue]]\nmatch = ['a', 'b', 'c']\nmax-size-messages = 1\nwhen-full = 'fail'\n";
    let mut sim = broker(&(rule("orders", "['a', 'b', 'c']", "") + full));
    let feed = sim.publisher(QUEUE);
    sim.act(feed, |peer| peer.publish("A1 A2 A3"));
    assert_error(&sim[feed].last_outcome(), OVER_LIMIT, "max-size-messages");
    assert_eq!((sim[feed].outcomes.len(), &sim[feed].detached), (3, &None));
}

#[test]
fn a_target_that_blocks_holds_the_producer_back_until_it_has_room() {
    let full = "[[queue]]\nmatch = 'a'\nmax-size-messages = 8\nwhen-full = 'block'\n";
    let mut sim = broker(&(rule("orders", "'a'", "") + full));
    let (feed, mut sent) = (sim.publisher(QUEUE), 0);
    while sim[feed].credit() > 0 {
        sim.publish(feed, "A1");
        sent += 1;
        assert!(sent < 100, "it is never held");
    }
    sim.consumer(from("queue://a").presettled(), AMPLE);
    assert!(sim[feed].credit() > 0);
}

#[test]
fn dead_letters_are_forwarded_too() {
    let mut sim = broker(&rule("DLQ", "'audit'", ""));
    let (feed, consumer) = sim.pair(QUEUE, 1);
    sim.publish(feed, "A1");
    sim.settle(consumer, "A1", REJECTED);
    assert_eq!(contents(&mut sim, ["DLQ", "audit"]), ["A1:Rejected"; 2]);
}

#[test]
fn a_queue_can_be_named_by_the_address_that_feeds_it() {
    let mut sim = broker(&rule(TOPIC, "'queue://audit'", ""));
    let (consumer, feed) = (sim.consumer("prices::audit", AMPLE), sim.publisher(TOPIC));
    sim.publish(feed, "A1");
    assert_eq!(sim.got(consumer), "A1");
    let stranger = sim.consumer("prices::orders", 0);
    assert_error(
        &sim[stranger].detached,
        "amqp:not-implemented",
        "address::queue",
    );
}
