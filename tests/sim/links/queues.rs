//! Which consumer, on which broker, gets a queue's message.

use super::*;

#[test]
fn messages_wait_for_a_consumer_beyond_and_then_cross_in_order() {
    for (from, to) in BOTH_WAYS {
        let mut net = up(&[&duplex(B), ""]);
        let feed = net[from].publisher(QUEUE);
        let labels = series("A", 0..500);
        send_all(&mut net, (from, feed), &labels, true);
        net.settle();
        assert_eq!(net.crossed(from).0, 0);
        let consumer = net[to].consumer(Want::from(QUEUE).presettled(), AMPLE);
        net.advance(seconds(1));
        assert_eq!(net[to].got(consumer), labels);
        assert_eq!(net[from].counters_of(QUEUE).settled, 500);
    }
}

#[test]
fn a_one_way_link_brings_nothing_back() {
    let mut net = up(&[&link(B, ""), ""]);
    let (consumer, feed) = (net[A].consumer(QUEUE, AMPLE), net[B].publisher(QUEUE));
    net[B].publish(feed, "A1");
    net.settle();
    assert_eq!(net[A].got(consumer), "");
}

#[test]
fn local_consumers_come_first_and_the_link_takes_what_they_have_no_room_for() {
    let mut net = up(&[&duplex(B), ""]);
    let far = net[B].consumer(QUEUE, AMPLE);
    let (feed, near) = net[A].pair(from(QUEUE).priority(-9), 2);
    for label in ["A1", "A2", "A3"] {
        net[A].publish(feed, label);
        net.settle();
    }
    net[A].grant(near, 5);
    net[A].publish(feed, "A4 A5");
    net.settle();
    assert_eq!([net[A].got(near), net[B].got(far)], ["A1 A2 A4 A5", "A3"]);
}

#[test]
fn a_busy_consumer_beyond_does_not_draw_the_whole_backlog_away() {
    let mut net = up(&[&duplex(B), ""]);
    net.set_wan(A, B, Wan::new(5, 1_000_000));
    net[B].consumer(QUEUE, 1);
    let (feed, _) = net[A].pair(QUEUE, 1);
    send_all(&mut net, (A, feed), &series("A", 0..5000), false);
    net.advance(seconds(2));
    let drawn = net[B].counters_of(QUEUE).entered;
    assert!((256..1000).contains(&drawn), "{drawn}");
    // Nor does any go back and forth between the two.
    assert_eq!((net.crossed(A).0, net.crossed(B).0), (drawn, 0));
}

#[test]
fn only_what_a_consumer_beyond_selects_crosses() {
    let mut net = up(&[&duplex(B), ""]);
    let far = net[B].consumer(from(QUEUE).selector("TICKER = 'B'"), AMPLE);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, "A1 B1 A2 B2");
    net.settle();
    assert_eq!([net[B].got(far), net[A].collect(QUEUE)], ["B1 B2", "A1 A2"]);
}

#[test]
fn a_consumer_that_moves_gets_every_message_once() {
    let one_hop = |to| link(to, "duplex = true\nhops-max = 1");
    let chain = [duplex(B), duplex(C), String::new()];
    let mesh = [one_hop(B), one_hop(C), one_hop(A)];
    let one_way_ring = [link(B, ""), link(C, ""), link(A, "")];
    for configs in [chain, mesh, one_way_ring] {
        let mut net = up(&configs.each_ref().map(String::as_str));
        let feed = net[A].publisher(QUEUE);
        send_all(&mut net, (A, feed), &series("A", 0..1000), true);
        let mut got = Vec::new();
        for broker in [A, B, C, A] {
            let consumer = net[broker].consumer(from(QUEUE).presettled(), 250);
            net.advance(seconds(1));
            net[broker].act(consumer, Peer::detach);
            got.extend(
                net[broker]
                    .got(consumer)
                    .split_whitespace()
                    .map(str::to_owned),
            );
        }
        got.sort_by_key(|label| label[1..].parse::<u32>().unwrap());
        assert_eq!(got.join(" "), series("A", 0..1000), "{configs:?}");
    }
}

#[test]
fn demand_goes_no_further_than_the_hop_limit() {
    for (hops_max, expected) in [(1, ""), (2, "A1")] {
        let mut net = up(&[
            &link(B, &format!("hops-max = {hops_max}")),
            &link(C, ""),
            "",
        ]);
        let (consumer, feed) = (net[C].consumer(QUEUE, AMPLE), net[A].publisher(QUEUE));
        net[A].publish(feed, "A1");
        net.settle();
        assert_eq!(
            (net[C].got(consumer), net.crossed(A).0),
            (expected.into(), hops_max - 1)
        );
    }
}

#[test]
fn what_is_always_sent_needs_no_consumer_and_stops_before_it_has_gone_round() {
    let sends = |to| link(to, "send = 'queue://>'");
    let mut net = up(&[&sends(B), &sends(C), &sends(A)]);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, "A1 A2");
    net.settle();
    assert_eq!([A, B, C].map(|broker| net.crossed(broker).0), [2, 2, 0]);
    assert_eq!(net[C].collect(QUEUE), "A1 A2");
}

#[test]
fn the_lists_say_what_crosses_and_in_which_direction() {
    let lists = "on-demand = 'in.>'\nsend = 'out.>'\nreceive = 'back.>'\nexclude = '*.secret'";
    let mut net = up(&[&link(B, lists), ""]);
    for (from, name, crosses) in [
        (A, "in.a", true),
        (A, "out.a", true),
        (B, "back.a", true),
        (A, "other", false),
        (B, "in.b", false),
        (A, "in.secret", false),
        (A, "out.secret", false),
        (B, "back.secret", false),
    ] {
        for kind in ["queue", "topic"] {
            let (address, to) = (format!("{kind}://{name}"), 1 - from);
            let consumer = net[to].consumer(&*address, AMPLE);
            net.settle();
            let feed = net[from].publisher(&address);
            net[from].publish(feed, "A1");
            net.settle();
            assert_eq!(net[to].got(consumer) == "A1", crosses, "{address}");
        }
    }
}

#[test]
fn a_full_destination_holds_up_no_other_and_loses_nothing() {
    for when_full in ["block", "fail"] {
        let full =
            format!("[[queue]]\nmatch = 'full'\nmax-size-messages = 10\nwhen-full = '{when_full}'");
        let mut net = up(&[&link(B, "send = '>'\nprefetch = 20"), &full]);
        let (stuck, feed) = (net[A].publisher("queue://full"), net[A].publisher(QUEUE));
        let labels = series("A", 0..300);
        send_all(&mut net, (A, stuck), &labels, true);
        net.settle();
        net[A].publish(feed, "B1");
        net.settle();
        assert_eq!(net[B].collect(QUEUE), "B1");
        assert!(net[B].counters_of("queue://full").entered <= 30);
        let consumer = net[B].consumer(from("queue://full").presettled(), AMPLE);
        net.advance(seconds(3));
        assert_eq!(net[B].got(consumer), labels);
    }
}

#[test]
fn messages_wait_while_the_far_broker_lacks_their_queue() {
    let mut net = up(&[
        &link(B, "send = '>'"),
        "[[queue]]\nmatch = '>'\nauto-create = false",
    ]);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, "A1 A2");
    net.advance(seconds(5));
    assert_eq!(net[A].counters_of(QUEUE).pending, 2);
    net[B].reload("");
    net.advance(seconds(3));
    assert_eq!(net[B].collect(QUEUE), "A1 A2");
}

#[test]
fn a_message_that_is_too_large_for_the_far_broker_is_dead_lettered() {
    let mut net = up(&[&link(B, "send = 'orders'"), "message-bytes-max = '1KiB'"]);
    let feed = net[A].publisher(QUEUE);
    for price in [
        Price::new("A1").padding(2000),
        Price::new("A2").padding(5 << 20),
        Price::new("A3"),
    ] {
        net[A].send(feed, price);
    }
    net.settle();
    assert_eq!(net[B].collect(QUEUE), "A3");
    assert_eq!(net[A].counters_of(QUEUE).dead_lettered, 2);
}

#[test]
fn a_reply_finds_a_temporary_queue_two_brokers_away() {
    let mut net = up(&[&duplex(B), &duplex(C), ""]);
    let asker = net[A].consumer(from("").dynamic(), AMPLE);
    let address = format!("queue://{}", net[A][asker].address.clone().unwrap());
    net.settle();
    let replier = net[C].publisher(&address);
    net[C].persist(replier, "A1");
    net.settle();
    assert_eq!(net[A].got(asker), "A1");
    net[A].act(asker, Peer::detach);
    net.settle();
    assert_eq!([A, B, C].map(|broker| net[broker].existing()), ["", "", ""]);
}

#[test]
fn a_link_keeps_no_queue_from_being_idle_once_its_demand_has_gone() {
    let idle = "[[queue]]\nmatch = '>'\nidle-delete = '1s'\n";
    let mut net = up(&[&(duplex(B) + idle), idle]);
    let (consumer, feed) = (
        net[B].consumer(from(QUEUE).presettled(), AMPLE),
        net[A].publisher(QUEUE),
    );
    net[A].publish(feed, "A1");
    net.settle();
    net[A].act(feed, Peer::detach);
    net[B].act(consumer, Peer::detach);
    net.advance(seconds(2));
    assert_eq!([net[A].existing(), net[B].existing()], ["", ""]);
}

#[test]
fn a_virtual_topics_queue_gets_one_copy_wherever_its_consumer_is() {
    let (queue, topic) = (
        "queue://Consumer.a.VirtualTopic.t",
        "topic://VirtualTopic.t",
    );
    let mut net = up(&[&(duplex(B) + "[[virtual-topic]]"), "[[virtual-topic]]"]);
    let consumers = [queue, topic].map(|address| net[B].consumer(address, AMPLE));
    net.settle();
    let feed = net[A].publisher(topic);
    net[A].publish(feed, "A1");
    net.settle();
    assert_eq!(consumers.map(|one| net[B].got(one)), ["A1", "A1"]);
}

#[test]
fn messages_that_nobody_wants_on_a_broker_in_the_middle_hold_up_no_others() {
    let mut net = up(&[&link(B, ""), &link(C, "hops-max = 2"), ""]);
    let (gone, feed) = (net[B].consumer(QUEUE, 0), net[A].publisher(QUEUE));
    send_all(&mut net, (A, feed), &series("A", 0..300), false);
    net.settle();
    net[B].act(gone, Peer::close);
    let consumer = net[C].consumer(from(QUEUE).selector("TICKER = 'B'"), AMPLE);
    net.settle();
    net[A].publish(feed, "B1");
    net.settle();
    assert_eq!(net[C].got(consumer), "B1");
}

#[test]
fn a_group_that_was_passing_through_stays_for_a_new_consumer_there() {
    let mut net = up(&[&link(B, ""), &link(C, ""), ""]);
    let (far, feed) = (net[C].consumer(QUEUE, AMPLE), net[A].publisher(QUEUE));
    net[A].send(feed, Price::new("A1").grouped());
    net.settle();
    let nearer = [(); 2].map(|()| net[B].consumer(QUEUE, AMPLE));
    for label in ["A2", "A3"] {
        net[A].send(feed, Price::new(label).grouped());
    }
    net.settle();
    assert_eq!(net[C].got(far), "A1");
    assert_eq!(nearer.map(|own| net[B].got(own)), ["A2 A3", ""]);
}

#[test]
fn at_handles_max_destinations_take_turns_even_with_one_that_is_refused() {
    let near = format!("handles-max = 1\n{}", link(B, "send = '>'"));
    let mut net = up(&[&near, "[[queue]]\nmatch = 'absent'\nauto-create = false"]);
    for address in ["queue://absent", QUEUE, "queue://other"] {
        let feed = net[A].publisher(address);
        net[A].publish(feed, "A1");
    }
    net.advance(seconds(6));
    let got = [QUEUE, "queue://other"].map(|address| net[B].collect(address));
    assert_eq!(got, ["A1"; 2]);
}

#[test]
fn a_duplex_link_that_is_full_both_ways_keeps_both_in_order() {
    let mut net = net(&[&link(B, "duplex = true\nprefetch = 20"), ""]);
    net.set_wan(A, B, Wan::new(5, 50_000));
    let (addresses, labels) = ([QUEUE, "queue://back"], series("A", 0..300));
    let consumers = BOTH_WAYS.map(|(near, far)| {
        let feed = net[near].publisher(addresses[near]);
        send_all(&mut net, (near, feed), &labels, true);
        net[far].consumer(from(addresses[near]).presettled(), AMPLE)
    });
    net.advance(seconds(2));
    let got = BOTH_WAYS.map(|(near, far)| net[far].got(consumers[near]));
    assert_eq!(got, [&*labels; 2]);
}

#[test]
fn only_what_is_committed_or_due_crosses_and_a_dead_letter_travels_on() {
    let mut net = up(&[&duplex(B), ""]);
    let (worker, letters) = (net[B].consumer(QUEUE, AMPLE), net[A].consumer(DLQ, AMPLE));
    let feed = net[A].publisher(QUEUE);
    net[A].send(feed, Price::new("A3").delay_ms(150));
    let [dropped, kept] = [(); 2].map(|()| net[A].begin(feed));
    net[A].publish_in(dropped, feed, "A1");
    net[A].publish_in(kept, feed, "A2");
    net.settle();
    assert_eq!(net[B].got(worker), "");
    net[A].roll_back(dropped);
    net[A].commit(kept);
    net.settle();
    assert_eq!(net[B].got(worker), "A2 A3");
    net[B].settle(worker, "A2", REJECTED);
    net.settle();
    assert_eq!(net[A][letters].labels(), ["A2"]);
}

#[test]
fn a_forward_applies_on_arrival_to_what_is_always_sent_and_copies_once_through_a_cut() {
    let forward = "[[forward]]\nfrom = 'orders'\nto = ['queue://one', 'queue://two']";
    let mut net = up(&[&link(B, "send = '>'"), forward]);
    let feed = net[A].publisher(QUEUE);
    lose_second_confirm(&mut net, (A, feed), B);
    net.cut(A, B);
    net.mend(A, B);
    net.advance(seconds(2));
    let got = ["queue://one", "queue://two"].map(|address| net[B].collect(address));
    assert_eq!(got, ["A1 A2"; 2]);
}

#[test]
fn a_full_disk_beyond_holds_messages_back_and_loses_none() {
    let mut net = up(&[&link(B, "send = '>'\nprefetch = 4"), ""]);
    let (feed, labels) = (net[A].publisher(QUEUE), series("A", 0..100));
    net[B].disk().set_capacity(net[B].disk().used_bytes());
    for label in labels.split(' ') {
        net[A].send(feed, Price::new(label).persistent().padding(100_000));
    }
    net.advance(seconds(1));
    assert!(net[A].counters_of(QUEUE).pending > 0);
    net[B].disk().set_capacity(DISK_BYTES);
    net.advance(seconds(3));
    assert_eq!(net[A].counters_of(QUEUE).settled, 100);
    assert_eq!(net[B].collect(QUEUE), labels);
}

#[test]
fn a_last_value_queue_ends_with_the_newest_values_through_a_cut_and_a_reload() {
    let near = link(B, "") + "[[queue]]\nmatch = '>'\nlast-value-key = 'TICKER'";
    let mut net = up(&[&near, ""]);
    let (consumer, feed) = (net[B].consumer(QUEUE, AMPLE), net[A].publisher(QUEUE));
    net[A].persist(feed, "A1");
    net.settle();
    net.deafen(B, A);
    net[A].persist(feed, "A2 B1");
    net.settle();
    net.cut(A, B);
    net[A].persist(feed, "A3 A4");
    net[A].reload(&broker(&near));
    net.mend(A, B);
    net.advance(seconds(2));
    assert_eq!(net[B].got(consumer), "A1 A2 B1 A4");
}

#[test]
fn a_queue_that_is_full_of_messages_in_doubt_holds_no_link_back() {
    for when_full in ["block", "fail"] {
        let small =
            format!("[[queue]]\nmatch = '>'\nmax-size-messages = 1\nwhen-full = '{when_full}'");
        let mut net = up(&[&(duplex(B) + &small), &small]);
        let first = net[A].consumer(from(QUEUE).presettled(), AMPLE);
        let feed = net[B].publisher(QUEUE);
        net[B].publish(feed, "B1");
        net.settle();
        net.deafen(B, A);
        net[B].publish(feed, "B2");
        net.settle();
        net.cut(A, B);
        net[A].act(first, Peer::close);
        let other = net[A].publisher(QUEUE);
        net[A].publish(other, "A1");
        let second = net[B].consumer(from(QUEUE).presettled(), AMPLE);
        assert_eq!(net[B].got(second), "", "{when_full}");
        net.mend(A, B);
        net.advance(seconds(5));
        assert_eq!(net[B].got(second), "A1 B2", "{when_full}");
    }
}
