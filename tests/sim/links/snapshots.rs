//! How the broker beyond a link catches up with a topic that retains.

use std::collections::BTreeMap;

use freshmq::codec::amqp::Value;

use super::*;

const RETAINING: &str = "[[topic]]\nmatch = '>'\nkey = 'TICKER'\nretain = true\n";
const QUICK: &str = "retry-delay = '20ms'\nretry-delay-max = '20ms'\n";

fn quick(to: usize, rest: &str) -> String {
    link(to, &format!("{QUICK}{rest}"))
}

fn retaining(links: &[&str]) -> Net {
    let configs: Vec<_> = links
        .iter()
        .map(|&own| own.to_owned() + RETAINING)
        .collect();
    up(&configs.iter().map(String::as_str).collect::<Vec<_>>())
}

fn two_way() -> Net {
    retaining(&[&quick(B, "duplex = true"), ""])
}

fn publish(net: &mut Net, broker: usize, labels: &str) {
    let feed = net[broker].publisher(TOPIC);
    send_all(net, (broker, feed), labels, false);
    net[broker].act(feed, Peer::close);
    net.settle();
}

fn delete(net: &mut Net, broker: usize, label: &str) {
    let feed = net[broker].publisher(TOPIC);
    let price = Price::new(label).with("FreshmqDelete", Value::Bool(true));
    net[broker].send(feed, price);
    net.settle();
}

fn subscribe<'a>(net: &mut Net, broker: usize, want: impl Into<Want<'a>>) -> PeerId {
    let subscriber = net[broker].consumer(want.into().presettled(), AMPLE);
    net.settle();
    subscriber
}

/// What the broker retains, before any link has heard of the one who asks.
fn retained(net: &mut Net, broker: usize) -> String {
    let got = net[broker].collect(TOPIC);
    let mut labels: Vec<_> = got.split_whitespace().collect();
    labels.sort_unstable();
    labels.join(" ")
}

/// For longer than subscribers beyond are remembered, so no outbox has what is sent meanwhile.
fn cut_for_long(net: &mut Net, one: usize, other: usize) {
    net.cut(one, other);
    net.wait(seconds(70));
}

fn mend(net: &mut Net, one: usize, other: usize) {
    net.mend(one, other);
    net.advance(ms(300));
}

fn is_marked(received: &Received) -> bool {
    received.value("FreshmqSnapshot").is_some()
}

#[test]
fn the_first_subscriber_beyond_gets_every_price_and_the_next_has_a_snapshot_there() {
    for (near, far) in BOTH_WAYS {
        let mut net = two_way();
        publish(&mut net, near, "A1 B1 A2");
        let first = subscribe(&mut net, far, TOPIC);
        let next = subscribe(&mut net, far, TOPIC);
        assert!(!net[far][first].received.iter().any(is_marked));
        assert!(net[far][next].received.iter().all(is_marked));
        assert_eq!([first, next].map(|own| net[far].got(own)), ["B1 A2"; 2]);
        assert_eq!((net.crossed(near).0, net.crossed(far).0), (2, 0));
    }
}

#[test]
fn after_a_cut_a_subscriber_gets_only_what_has_changed_and_deleted_keys_go() {
    for (near, far) in BOTH_WAYS {
        let mut net = two_way();
        let subscriber = subscribe(&mut net, far, TOPIC);
        publish(&mut net, near, "A1 B1 C1 D1");
        assert_eq!(net[far].got(subscriber), "A1 B1 C1 D1");
        cut_for_long(&mut net, A, B);
        publish(&mut net, near, "A2 A3 E1");
        for label in ["C2", "D2", "E2"] {
            delete(&mut net, near, label);
        }
        publish(&mut net, near, "D3");
        mend(&mut net, A, B);
        assert!(!net[far][subscriber].received.iter().any(is_marked));
        assert_eq!(net[far].got(subscriber), "C2 A3 D3");
        assert_eq!(retained(&mut net, far), "A3 B1 D3");
        net.cut(A, B);
        mend(&mut net, A, B);
        assert_eq!(net[far].got(subscriber), "");
    }
}

#[test]
fn a_price_that_is_published_again_with_the_same_bytes_is_news() {
    let mut net = two_way();
    let subscriber = subscribe(&mut net, B, TOPIC);
    publish(&mut net, A, "A1 A1");
    cut_for_long(&mut net, A, B);
    publish(&mut net, A, "A1");
    mend(&mut net, A, B);
    assert_eq!(net[B].got(subscriber), "A1 A1 A1");
}

#[test]
fn a_restarted_far_broker_has_every_price_again_and_a_restarted_near_one_goes_on() {
    for is_durable in [false, true] {
        let mut net = retaining(&[&quick(B, "send = '>'"), ""]);
        let feed = net[A].publisher(TOPIC);
        send_all(&mut net, (A, feed), "A1 B1 A2", is_durable);
        net.settle();
        net.crash(B, 5);
        net.advance(ms(300));
        assert_eq!(retained(&mut net, B), "A2 B1");
        net.crash(A, 4);
        publish(&mut net, A, "A3");
        net.advance(ms(300));
        assert_eq!(retained(&mut net, B), "A3 B1");
    }
}

#[test]
fn another_selector_beyond_brings_its_prices_and_repeats_none() {
    let mut net = retaining(&[&quick(B, ""), &quick(C, ""), ""]);
    publish(&mut net, A, "A1 B1 C1");
    let one = subscribe(&mut net, C, from(TOPIC).selector("TICKER = 'A'"));
    assert_eq!(net.crossed(A).0, 1);
    let other = subscribe(&mut net, C, "topic://>");
    assert_eq!([one, other].map(|own| net[C].got(own)), ["A1", "A1 B1 C1"]);
}

#[test]
fn a_broker_that_retains_nothing_passes_a_snapshot_on_and_delivers_none_of_it() {
    let mut net = up(&[&(quick(B, "") + RETAINING), &quick(C, ""), RETAINING]);
    publish(&mut net, A, "A1 B1");
    let subscribers = [B, C].map(|broker| (broker, subscribe(&mut net, broker, TOPIC)));
    cut_for_long(&mut net, B, C);
    publish(&mut net, A, "A2");
    mend(&mut net, B, C);
    let got = subscribers.map(|(broker, own)| net[broker].got(own));
    assert_eq!(got, ["A2", "A1 B1 A2"]);
}

#[test]
fn a_key_that_both_sides_update_during_a_cut_ends_with_the_later_price_on_both() {
    for (early, late) in BOTH_WAYS {
        let mut net = two_way();
        let subscribers = [early, late].map(|broker| (broker, subscribe(&mut net, broker, TOPIC)));
        net.cut(A, B);
        publish(&mut net, early, "A1");
        publish(&mut net, late, "A2");
        mend(&mut net, A, B);
        let got = subscribers.map(|(broker, own)| net[broker].got(own));
        assert_eq!(got, ["A1 A2", "A2"]);
    }
}

#[test]
fn a_clock_that_is_ahead_freezes_no_key() {
    for ahead_ms in [30_000, 3_600_000] {
        let mut net = two_way();
        net.set_clock_ahead(A, ahead_ms);
        let subscribers = [A, B].map(|broker| (broker, subscribe(&mut net, broker, TOPIC)));
        net.advance(seconds(1));
        publish(&mut net, A, "A1");
        publish(&mut net, B, "A2");
        publish(&mut net, A, "A3");
        net.cut(A, B);
        mend(&mut net, A, B);
        let got = subscribers.map(|(broker, own)| net[broker].got(own));
        assert_eq!(got, ["A1 A2 A3"; 2], "{ahead_ms}");
    }
}

#[test]
fn a_snapshot_is_not_forwarded_again_beyond_the_link() {
    let rule = "[[forward]]\nfrom = 'topic://>'\nto = 'queue://audit'\n";
    let mut net = retaining(&[&quick(B, "send = 'topic://>'"), rule]);
    publish(&mut net, A, "A1");
    net.cut(A, B);
    mend(&mut net, A, B);
    assert_eq!(net.crossed(A).0, 2);
    assert_eq!(net[B].collect("queue://audit"), "A1");
}

#[test]
fn another_make_of_broker_is_sent_no_snapshot() {
    let mut net = net(&[&(quick(B, "on-demand = []\nsend = '>'") + RETAINING), ""]);
    net.is_foreign = true;
    let subscriber = subscribe(&mut net, B, TOPIC);
    publish(&mut net, A, "A1");
    net.cut(A, B);
    mend(&mut net, A, B);
    assert_eq!(net[B].got(subscriber), "A1");
}

#[test]
fn a_snapshot_that_is_larger_than_its_outbox_arrives_whole() {
    let near = format!("{}{RETAINING}max-size-messages = 100\n", quick(B, ""));
    let mut net = up(&[&near, RETAINING]);
    let labels: Vec<_> = (0..3000).map(|number| format!("K{number}k1")).collect();
    publish(&mut net, A, &labels.join(" "));
    let subscriber = subscribe(&mut net, B, TOPIC);
    net.advance(seconds(1));
    assert_eq!(net[B].got(subscriber), labels.join(" "));
}

#[test]
fn a_deletion_is_kept_for_as_long_as_a_link_is_waited_for() {
    let mut net = retaining(&[&format!("link-absence-max = '10m'\n{}", link(B, "")), ""]);
    net.cut(A, B);
    publish(&mut net, A, "A1");
    delete(&mut net, A, "A2");
    net.wait(seconds(599));
    assert!(net[A].totals().held_bytes > 0);
    net.wait(seconds(2));
    assert_eq!(net[A].totals().held_bytes, 0);
}

/// Brokers 0 and 1 publish, each its own keys and some of the other's. Only the others restart,
/// since what a broker retains does not outlast it.
#[test]
fn every_subscriber_ends_with_the_newest_prices_whatever_befalls_the_links() {
    for seed in seeds(0..sized(2, 12)) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pairs: Vec<_> = (B..=D).map(|own| (own, random.usize(..own))).collect();
        for _ in 0..random.usize(..4) {
            let near = random.usize(A..=D);
            pairs.push((near, (near + random.usize(1..4)) % 4));
        }
        // Subscribers beyond a cut are forgotten early, or late.
        let absence = ["link-absence-max = '1h'\n", "link-absence-max = '1s'\n"];
        let is_patient = random.bool();
        let mut configs = [(); 4].map(|()| absence[usize::from(!is_patient)].to_owned());
        for (number, &(near, far)) in pairs.iter().enumerate() {
            let own = quick(far, "duplex = true\nhops-max = 3");
            configs[near] += &own.replace("to-", &format!("{number}-to-"));
        }
        let mut net = retaining(&configs.each_ref().map(String::as_str));
        for &(near, far) in &pairs {
            net.set_wan(near, far, Wan::new(random.u64(1..15), 200_000));
        }
        let feeds = [A, B].map(|broker| net[broker].publisher(TOPIC));
        let (mut subscribers, mut newest) = (Vec::new(), BTreeMap::new());
        for number in 0..120 {
            let (broker, (near, far)) = (random.usize(A..=D), pairs[random.usize(..pairs.len())]);
            match random.u8(..16) {
                0 | 1 => {
                    let only = random.bool().then(|| random.char('A'..='F'));
                    let selector = only.map_or("TRUE".into(), |key| format!("TICKER = '{key}'"));
                    let want = from(TOPIC).presettled().selector(&selector);
                    subscribers.push((broker, net[broker].consumer(want, AMPLE), only));
                }
                2 if !subscribers.is_empty() => {
                    let (broker, own, _) =
                        subscribers.swap_remove(random.usize(..subscribers.len()));
                    last_prices(&net[broker][own].received, seed);
                    net[broker].act(own, Peer::close);
                }
                3 | 4 => net.cut(near, far),
                5 => net.mend(near, far),
                6 => net.deafen(near, far),
                7 if broker >= C => {
                    subscribers.retain(|own| own.0 != broker);
                    net.crash(broker, random.usize(3..5));
                }
                _ => {
                    let (key, broker) = (random.char('A'..='F'), broker % 2);
                    let label = format!("{key}{number}");
                    if is_patient && random.u8(..5) == 0 {
                        let price = Price::new(&label).with("FreshmqDelete", Value::Bool(true));
                        net[broker].send(feeds[broker], price);
                        newest.remove(&key);
                    } else {
                        net[broker].send(feeds[broker], Price::new(&label));
                        newest.insert(key, number);
                    }
                }
            }
            net.advance(ms(random.u64(2..50)));
        }
        for &(near, far) in &pairs {
            net.cut(near, far);
            net.mend(near, far);
        }
        net.advance(ms(1200));
        for (broker, own, only) in subscribers {
            let mut expected = newest.clone();
            expected.retain(|&key, _| only.is_none_or(|own| own == key));
            let last = last_prices(&net[broker][own].received, seed);
            assert_eq!(last, expected, "seed {seed}: {broker} {pairs:?}");
        }
        let crossed = [A, B, C, D].map(|broker| net.crossed(broker));
        net.advance(ms(300));
        assert_eq!([A, B, C, D].map(|broker| net.crossed(broker)), crossed);
    }
}

/// Fails at a repeat or a step back.
fn last_prices(received: &[Received], seed: u64) -> BTreeMap<char, u32> {
    let (mut seen, mut last) = (BTreeMap::new(), BTreeMap::new());
    for one in received {
        let (key, number) = one.label.split_at(1);
        let (key, number) = (key.parse().unwrap(), number.parse().unwrap());
        let before = seen.insert(key, number);
        assert!(before < Some(number), "seed {seed}: {one} after {before:?}");
        match one.value("FreshmqDelete") {
            Some(_) => last.remove(&key),
            None => last.insert(key, number),
        };
    }
    last
}
