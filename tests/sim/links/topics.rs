//! Who gets a topic's message, how often it crosses, and what a congested link does with prices.

use std::collections::BTreeMap;

use super::*;

#[test]
fn a_message_crosses_once_however_many_subscribe_and_however_their_patterns_overlap() {
    for (near, far) in BOTH_WAYS {
        let mut net = up(&[&duplex(B), ""]);
        let wants = [
            from("topic://a.b"),
            from("topic://a.b").on(0),
            from("topic://a.>"),
            from("topic://*.b").durable("d"),
        ];
        let subscribers = wants.map(|want| net[far].consumer(want, AMPLE));
        net.settle();
        let (feed, local) = net[near].pair("topic://a.b", AMPLE);
        net[near].publish(feed, "A1 A2");
        net.settle();
        assert_eq!(subscribers.map(|one| net[far].got(one)), ["A1 A2"; 4]);
        assert_eq!(net[near].got(local), "A1 A2");
        assert_eq!((net.crossed(near).0, net.crossed(far).0), (2, 0));
    }
}

#[test]
fn only_what_is_selected_crosses_and_nothing_once_the_last_subscriber_has_gone() {
    let mut net = up(&[&duplex(B), ""]);
    let subscriber = net[B].consumer(from(TOPIC).selector("TICKER = 'B'"), AMPLE);
    net.settle();
    let feed = net[A].publisher(TOPIC);
    net[A].publish(feed, "A1 B1");
    net.settle();
    net[B].act(subscriber, Peer::detach);
    net.settle();
    net[A].publish(feed, "B2");
    net.settle();
    assert_eq!((net[B].got(subscriber), net.crossed(A).0), ("B1".into(), 1));
    assert_eq!(
        (net[A].existing(), net[A].totals().held_bytes),
        (TOPIC.into(), 0)
    );
}

#[test]
fn every_broker_gets_one_copy_whatever_loops_the_links_make() {
    let triangle = [duplex(B), duplex(C), duplex(A), duplex(C)];
    let square = [duplex(B), duplex(C), duplex(D), duplex(A)];
    let mesh = [
        duplex(B) + &duplex(C) + &duplex(D),
        duplex(A) + &duplex(C) + &duplex(D),
        duplex(D),
        String::new(),
    ];
    let one_way_ring = [link(B, ""), link(C, ""), link(D, ""), link(A, "")];
    for configs in [triangle, square, mesh, one_way_ring] {
        let mut net = up(&configs.each_ref().map(String::as_str));
        let subscribers = [A, B, C, D].map(|broker| (broker, net[broker].subscriber(TOPIC, AMPLE)));
        net.settle();
        for broker in [A, B, C, D] {
            let feed = net[broker].publisher(TOPIC);
            net[broker].publish(feed, "A1");
            net.settle();
            assert_eq!(
                subscribers.map(|(at, one)| net[at].got(one)),
                ["A1"; 4],
                "{broker} {configs:?}"
            );
        }
        assert_eq!([A, B, C, D].map(|broker| net.crossed(broker).1), [3; 4]);
    }
}

#[test]
fn messages_take_the_other_way_round_while_a_link_is_down() {
    let mut net = up(&[&duplex(B), &duplex(C), &duplex(A)]);
    let (subscriber, feed) = (net[B].subscriber(TOPIC, AMPLE), net[A].publisher(TOPIC));
    net.settle();
    net.cut(A, B);
    net.settle();
    net[A].publish(feed, "A1");
    net.mend(A, B);
    net.advance(seconds(3));
    net[A].publish(feed, "A2");
    net.settle();
    assert_eq!(
        (net[B].got(subscriber), net.crossed(C).0),
        ("A1 A2".into(), 1)
    );
}

#[test]
fn a_burst_beyond_the_pending_limit_crosses_a_link_that_keeps_up() {
    let policy = "[[topic]]\nmatch = '>'\npending-limit = 5\n";
    let mut net = up(&[&(duplex(B) + policy), policy]);
    let (subscriber, feed) = (net[B].subscriber(TOPIC, AMPLE), net[A].publisher(TOPIC));
    net.settle();
    let labels = series("A", 0..3000);
    send_all(&mut net, (A, feed), &labels, false);
    net.advance(seconds(1));
    assert_eq!(net[B].got(subscriber), labels);
}

#[test]
fn a_congested_link_conflates_and_the_far_side_ends_with_every_newest_price() {
    let keyed = "[[topic]]\nmatch = '>'\nkey = 'TICKER'\npending-limit = 5\n";
    for lists in ["", "send = '>'"] {
        let mut net = net(&[&(link(B, lists) + keyed), &(link(C, "") + keyed), keyed]);
        net.set_wan(A, B, Wan::new(50, 100_000));
        net.set_wan(B, C, Wan::new(50, 30_000));
        net.step_ms = sized(5, 1);
        let (subscriber, local) = (
            net[C].subscriber(TOPIC, AMPLE),
            net[A].subscriber(TOPIC, AMPLE),
        );
        net.advance(seconds(1));
        let (feed, mut newest) = (net[A].publisher(TOPIC), BTreeMap::new());
        for number in 0..8000_u32 {
            // Z is priced once, at the start of the congestion.
            let key = if number == 2500 {
                'Z'
            } else {
                char::from(b'A' + (number % 20) as u8)
            };
            newest.insert(key, number);
            net[A][feed].send(
                &Price::new(&format!("{key}{number}"))
                    .padding(100)
                    .presettled(),
            );
            if u64::from(number) % (2 * net.step_ms) == 0 {
                net.advance(ms(net.step_ms));
            }
        }
        // An outbox that had just caught up conflates again only after its grace.
        net.advance(seconds(2));
        let mut last = BTreeMap::new();
        for label in net[C][subscriber].labels() {
            let (key, number) = (
                label.chars().next().unwrap(),
                label[1..].parse::<u32>().unwrap(),
            );
            assert!(
                last.insert(key, number) < Some(number),
                "{label} is a step back"
            );
        }
        assert_eq!(last, newest);
        assert!(net.crossed(A).0 < 3000, "{:?}", net.crossed(A));
        assert_eq!(net[A][local].received.len(), 8000);
    }
}

#[test]
fn no_client_can_create_a_name_that_is_the_links_own() {
    let mut sim = Sim::with_queue("");
    let feed = sim.publisher("queue://$link.queue.orders");
    assert_error(&sim[feed].detached, NOT_FOUND, "the broker's own");
}

#[test]
fn no_client_can_use_an_outbox() {
    let mut net = up(&[&link(B, "send = '>'"), ""]);
    net[A].publisher(TOPIC);
    let existing = net[A].existing();
    let outbox = existing.split(' ').next().unwrap();
    for peer in [net[A].publisher(outbox), net[A].consumer(outbox, 0)] {
        assert_error(&net[A][peer].detached, NOT_FOUND, "the broker's own");
    }
}

#[test]
fn an_outbox_with_more_keys_than_a_subscriber_may_have_still_crosses() {
    let keyed = "[[topic]]\nmatch = '>'\nkey = 'TICKER'\npending-limit = 1\nkeys-max = 2\n";
    let mut net = up(&[&(link(B, "") + keyed), ""]);
    let (subscriber, feed) = (net[B].consumer(TOPIC, AMPLE), net[A].publisher(TOPIC));
    net.settle();
    net.cut(A, B);
    net[A].publish(feed, "A1 B1 C1 D1 E1");
    net.advance(seconds(2));
    net.mend(A, B);
    net.advance(seconds(4));
    assert_eq!(net[B].got(subscriber), "A1 B1 C1 D1 E1");
}

#[test]
fn a_link_that_is_stuck_holds_back_no_publisher_and_its_outbox_evicts_or_pages() {
    for (key, kept) in [("", 50), ("key = 'TICKER'", 200)] {
        let policy = format!("[[topic]]\nmatch = '>'\nmax-size-messages = 50\n{key}\n");
        let mut net = up(&[&(link(B, "") + &policy), ""]);
        net[B].consumer(TOPIC, AMPLE);
        let (feed, local) = net[A].pair(from(TOPIC).presettled(), AMPLE);
        net.settle();
        net.cut(A, B);
        for number in 0..200 {
            let price = Price::new("A1").key(freshmq::codec::amqp::Value::Uint(number));
            net[A].send(feed, price);
        }
        assert_eq!(net[A][local].received.len(), 200);
        assert_eq!(net[A].totals().queues.pending, kept, "{key}");
    }
}

#[test]
fn without_a_store_a_keyed_outbox_keeps_to_its_size() {
    let limits = link(B, "send = '>'");
    let mut sim = Sim::with_limits(&limits, "key = 'TICKER'\nmax-size-messages = 3");
    let feed = sim.publisher(TOPIC);
    sim.publish(feed, "A1 B1 C1 D1 E1 F1");
    assert_eq!(sim.totals().queues.pending, 3);
}

#[test]
fn brokers_whose_outboxes_for_each_other_are_full_do_not_wait_for_each_other() {
    let pair = [duplex(B), String::new()];
    let triangle = [duplex(B), duplex(C), duplex(A)];
    for (links, when_full) in [(&pair[..], "block"), (&pair, "fail"), (&triangle, "block")] {
        let full =
            format!("[[topic]]\nmatch = '>'\nmax-size-messages = 4\nwhen-full = '{when_full}'");
        let configs = Vec::from_iter(links.iter().map(|own| format!("{own}{full}")));
        let mut net = up(&Vec::from_iter(configs.iter().map(String::as_str)));
        let brokers = 0..links.len();
        let ends = Vec::from_iter(brokers.clone().map(|own| {
            let subscriber = net[own].consumer(from(TOPIC).durable("d").presettled(), AMPLE);
            (own, net[own].publisher(TOPIC), subscriber)
        }));
        net.settle();
        (brokers.clone()).for_each(|own| net.cut(own, (own + 1) % links.len()));
        net.settle();
        for &(broker, feed, _) in &ends {
            net[broker].publish(feed, "A1 A2 A3 A4");
        }
        (brokers.clone()).for_each(|own| net.mend(own, (own + 1) % links.len()));
        net.advance(seconds(3));
        for (broker, _, subscriber) in ends {
            assert_eq!(net[broker][subscriber].received.len(), 4 * links.len());
        }
    }
}

#[test]
fn a_full_outbox_holds_back_the_link_whose_messages_go_on_to_it() {
    let full = "[[topic]]\nmatch = '>'\nmax-size-messages = 4\nwhen-full = 'block'";
    let mut net = up(&[&link(B, "prefetch = 10"), &(duplex(C) + full), ""]);
    let subscriber = net[C].consumer(from(TOPIC).durable("d").presettled(), AMPLE);
    net.settle();
    net.cut(B, C);
    let (feed, labels) = (net[A].publisher(TOPIC), series("A", 0..100));
    send_all(&mut net, (A, feed), &labels, true);
    net.settle();
    assert!((4..=30).contains(&net.crossed(A).0), "{:?}", net.crossed(A));
    net.mend(B, C);
    net.advance(seconds(3));
    assert_eq!(net[C].got(subscriber), labels);
}

#[test]
fn a_restarted_broker_asks_for_nothing_until_each_shard_has_its_subscriptions_back() {
    for (shards, late) in [(3, 1), (3, 2), (4, 1), (4, 2), (4, 3)] {
        let mut net = up(&[&link(B, ""), ""]);
        net[B].collect(DURABLE);
        net.settle();
        let feed = net[A].publisher(TOPIC);
        net.cut(A, B);
        net[A].persist(feed, "A1");
        net.crash(B, shards);
        net[B].frozen = Some(late);
        net.mend(A, B);
        net.advance(seconds(2));
        net[B].frozen = None;
        net.advance(seconds(2));
        assert_eq!(net[B].collect(DURABLE), "A1", "{late} of {shards}");
    }
}
