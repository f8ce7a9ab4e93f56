//! A burst is encoded once for all subscribers, and each still gets what it would have got alone.

use freshmq::codec::amqp::Attach;
use freshmq::codec::amqp::SenderSettleMode::Settled;

use crate::harness::*;

const COUNT: usize = 30;
/// A small burst is copied for each subscriber, and a large one is written from where it is.
const PADDINGS: [usize; 2] = [0, 1000];

/// A topic with enough subscribers to share an encoding, and rings that hold a whole burst.
fn crowd() -> (Sim, PeerId, [PeerId; 3]) {
    let mut sim = Sim::with_config(3, 1024, "");
    let feed = sim.publisher(TOPIC);
    let crowd = [(); 3].map(|()| sim.subscriber(TOPIC, AMPLE));
    (sim, feed, crowd)
}

/// Sends in one turn, and returns the labels.
fn burst(sim: &mut Sim, feed: PeerId, vary: impl Fn(usize, Price<'_>) -> Price<'_>) -> Vec<String> {
    let labels: Vec<_> = (0..COUNT).map(|number| format!("A{number}")).collect();
    for (number, label) in labels.iter().enumerate() {
        sim[feed].send(&vary(number, Price::new(label)));
    }
    sim.run();
    labels
}

#[test]
fn each_subscriber_has_its_own_channel_handle_ids_and_tags() {
    for padding in PADDINGS {
        let (mut sim, feed, [first, second, third]) = crowd();
        sim.publish(feed, "B1 B2");
        let others = [sim.link(second), sim.session(third)];
        for other in others {
            sim[other].attach(&receiver(TOPIC, Settled));
            sim.grant(other, AMPLE);
        }
        let alone = sim.settling_subscriber(TOPIC, AMPLE);
        burst(&mut sim, feed, |number, price| match number % 3 {
            0 => price.priority(9),
            1 => price.ttl_ms(5000).padding(number),
            _ => price.padding(padding),
        });
        let sent = |peer: PeerId| &sim[peer].received[sim[peer].received.len() - COUNT..];
        for (peer, first_id) in [(first, 2), (third, 2), (others[1], 0)] {
            for ((got, expected), id) in sent(peer).iter().zip(sent(alone)).zip(first_id..) {
                assert_eq!(got.encoded, expected.encoded);
                assert_eq!((got.id, &got.tag[..]), (id, &u32::to_be_bytes(id)[..]));
            }
        }
        let mut in_one_session = [second, others[0]].map(sent).concat();
        in_one_session.sort_by_key(|got| got.id);
        let ids = in_one_session.iter().map(|got| got.id);
        assert!(ids.eq(2..2 + 2 * COUNT as u32));
    }
}

#[test]
fn credit_and_the_session_window_cut_it_short() {
    for padding in PADDINGS {
        let (mut sim, feed, _) = crowd();
        let frugal = sim.subscriber(TOPIC, 12);
        let narrow = sim.socket(SUBSCRIBERS);
        sim[narrow].window = 20;
        sim[narrow].open(None);
        sim[narrow].attach(&receiver(TOPIC, Settled));
        sim.grant(narrow, AMPLE);
        let labels = burst(&mut sim, feed, |_, price| price.padding(padding));
        for (peer, count) in [(frugal, 12), (narrow, 20)] {
            assert_eq!(sim[peer].labels(), labels[..count]);
            sim.grant(peer, AMPLE);
            assert_eq!(sim[peer].labels(), labels);
        }
    }
}

#[test]
fn a_large_message_in_it_keeps_its_place_and_each_subscribers_limits() {
    for padding in [1000, 100_000] {
        let (mut sim, feed, [usual, ..]) = crowd();
        let small_frames = sim.socket(SUBSCRIBERS);
        sim[small_frames].frame_bytes_max = 512;
        sim[small_frames].open(None);
        sim[small_frames].attach(&receiver(TOPIC, Settled));
        sim.grant(small_frames, AMPLE);
        let attach = Attach {
            message_bytes_max: Some(900),
            ..receiver(TOPIC, Settled)
        };
        let limited = sim.attach(SUBSCRIBERS, &attach);
        sim.grant(limited, AMPLE);
        let labels = burst(&mut sim, feed, |number, price| {
            price.padding(if number == 15 { padding } else { 0 })
        });
        assert_eq!(sim[usual].labels(), labels);
        assert_eq!(sim[small_frames].labels(), labels);
        assert_eq!(sim[limited].labels(), labels[..15]);
        assert_error(
            &sim[limited].detached,
            "amqp:link:message-size-exceeded",
            "900",
        );
    }
}

#[test]
fn what_expires_on_the_way_to_the_subscribers_is_left_out() {
    let (mut sim, feed, crowd) = crowd();
    sim.frozen = Some(SUBSCRIBERS);
    let mut labels = burst(&mut sim, feed, |number, price| {
        price.ttl_ms(if number == 15 { 10 } else { 5000 })
    });
    sim.skip(ms(10));
    sim.frozen = None;
    sim.run();
    labels.remove(15);
    for peer in crowd {
        assert_eq!(sim[peer].labels(), labels);
    }
}

#[test]
fn a_socket_that_refuses_part_of_it_is_sent_the_rest_later() {
    let (mut sim, feed, [slow, fast, _]) = crowd();
    sim[slow].reads = false;
    let mut labels = Vec::new();
    for _ in 0..20 {
        labels.extend(burst(&mut sim, feed, |_, price| price.padding(1000)));
    }
    assert_eq!(sim[fast].labels(), labels);
    sim[slow].reads = true;
    sim.run();
    assert_eq!(sim[slow].labels(), labels);
}

#[test]
fn a_subscriber_to_several_topics_gets_the_burst_of_each() {
    let mut sim = Sim::with_config(1, 1024, "");
    let addresses = ["topic://prices.a", "topic://prices.b"];
    let feeds = addresses.map(|address| sim.attach(0, &sender(Some(address))));
    let crowd = [(); 3].map(|()| sim.attach(0, &receiver("topic://prices.*", Settled)));
    crowd.iter().for_each(|&peer| sim.grant(peer, AMPLE));
    let mut labels = Vec::new();
    for (feed, key) in feeds.into_iter().zip(["A", "B"]) {
        for label in (0..COUNT).map(|number| format!("{key}{number}")) {
            sim[feed].send(&Price::new(&label).padding(1000));
            labels.push(label);
        }
    }
    sim.run();
    for peer in crowd {
        assert_eq!(sim[peer].labels(), labels);
    }
}

#[test]
fn large_payloads_arrive_whole_wherever_the_socket_refuses() {
    for capacity in [700, 9000, 10_050, 25_000, 200_000] {
        let (mut sim, feed, [slow, fast, _]) = crowd();
        sim[slow].wire().capacity = capacity;
        let paddings = |number| [10_000, 0, 70_000].get(number).copied().unwrap_or(0);
        let labels = burst(&mut sim, feed, |number, price| {
            price.padding(paddings(number))
        });
        assert_eq!(sim[slow].labels(), labels);
        for (got, expected) in sim[slow].received.iter().zip(&sim[fast].received) {
            assert!(got.encoded == expected.encoded);
        }
    }
}
