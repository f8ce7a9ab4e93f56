//! A link to a broker that speaks only plain AMQP.

use super::*;

fn foreign(lists: &str) -> Net {
    let mut net = net(&[&link(B, &format!("on-demand = []\n{lists}")), ""]);
    net.is_foreign = true;
    net.settle();
    net
}

#[test]
fn what_is_named_crosses_both_ways_and_waits_through_a_cut() {
    for want in [from(QUEUE), DURABLE] {
        for (key, (from, to)) in ["send", "receive"].into_iter().zip(BOTH_WAYS) {
            let mut net = foreign(&format!("{key} = '{}'", want.address));
            net[to].collect(want);
            let feed = net[from].publisher(want.address);
            net[from].persist(feed, "A1 A2");
            net.settle();
            net.cut(A, B);
            net[from].persist(feed, "A3");
            net.mend(A, B);
            net.advance(seconds(2));
            assert_eq!(net[to].collect(want), "A1 A2 A3", "{key} {want:?}");
            assert_eq!(net.crossed(B), (0, 0, 0), "it saw a link");
        }
    }
}

#[test]
fn a_topic_that_is_both_sent_and_received_does_not_come_back() {
    let mut net = foreign(&format!("send = '{TOPIC}'\nreceive = '{TOPIC}'"));
    let ends = [A, B].map(|broker| net[broker].pair(TOPIC, AMPLE));
    for (broker, label) in [(A, "A1"), (B, "B1")] {
        net[broker].publish(ends[broker].0, label);
        net.settle();
    }
    assert_eq!([A, B].map(|own| net[own].got(ends[own].1)), ["A1 B1"; 2]);
}

#[test]
fn the_threshold_holds_and_what_was_not_confirmed_is_sent_again() {
    let mut net = foreign("send = '>'\nexpiry-threshold = '300ms'");
    let (consumer, feed) = (net[B].consumer(QUEUE, AMPLE), net[A].publisher(QUEUE));
    net[A].send(feed, Price::new("A1").ttl_ms(250));
    net[A].send(feed, Price::new("A2").ttl_ms(900));
    net.settle();
    net.deafen(B, A);
    net[A].publish(feed, "A3");
    net.settle();
    net.cut(A, B);
    net.mend(A, B);
    net.advance(seconds(2));
    assert_eq!(net[B].got(consumer), "A2 A3 A3");
}
