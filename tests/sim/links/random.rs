//! Four brokers in any shape, with consumers that come and go, and cuts.

use super::*;

#[test]
fn a_queue_delivers_each_message_once_and_comes_to_rest() {
    for seed in seeds(0..sized(2, 8)) {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        // A tree, and then loops and second links.
        let mut pairs: Vec<_> = (B..=D).map(|own| (own, random.usize(..own))).collect();
        for _ in 0..random.usize(..4) {
            let near = random.usize(A..=D);
            pairs.push((near, (near + random.usize(1..4)) % 4));
        }
        let policy = ["", "exclusive = true", "max-size-messages = 3"][random.usize(..3)];
        let mut configs = [(); 4].map(|()| format!("[[queue]]\nmatch = '>'\n{policy}\n"));
        for (number, &(near, far)) in pairs.iter().enumerate() {
            let rest =
                "duplex = true\nhops-max = 3\nretry-delay = '20ms'\nretry-delay-max = '20ms'";
            configs[near] += &link(far, rest).replace("to-", &format!("{number}-to-"));
        }
        let mut net = net(&configs.each_ref().map(String::as_str));
        for &(near, far) in &pairs {
            net.set_wan(near, far, Wan::new(random.u64(1..15), 200_000));
        }
        let feeds = [A, B, C, D].map(|broker| net[broker].publisher(QUEUE));
        let (mut consumers, mut sent, mut got) = (Vec::new(), Vec::new(), Vec::new());
        let has_groups = random.bool();
        for _ in 0..60 {
            let (broker, (near, far)) = (random.usize(A..=D), pairs[random.usize(..pairs.len())]);
            match random.u8(..10) {
                0 | 1 => {
                    let credit = [0, 2, AMPLE][random.usize(..3)];
                    let consumer = net[broker].consumer(from(QUEUE).presettled(), credit);
                    consumers.push((broker, consumer));
                }
                2 | 3 if !consumers.is_empty() => {
                    let (broker, consumer) = consumers.swap_remove(random.usize(..consumers.len()));
                    net[broker].act(consumer, Peer::close);
                    got.push(net[broker].got(consumer));
                }
                4 => net.cut(near, far),
                5 => net.mend(near, far),
                6 => net.deafen(near, far),
                _ => {
                    for _ in 0..random.usize(1..6) {
                        let label = format!("{}{}", ["A", "B"][random.usize(..2)], sent.len());
                        let price = Price::new(&label).persistent();
                        let price = if has_groups { price.grouped() } else { price };
                        net[broker].send(feeds[broker], price);
                        sent.push(label);
                    }
                    assert_eq!(net[broker][feeds[broker]].unanswered(), 0);
                }
            }
            net.advance(ms(random.u64(..50)));
        }
        // Whoever is left is enough, wherever they are.
        let broker = random.usize(A..=D);
        consumers.push((broker, net[broker].consumer(from(QUEUE).presettled(), 0)));
        for &(broker, consumer) in &consumers {
            net[broker].grant(consumer, AMPLE);
        }
        for &(near, far) in &pairs {
            net.cut(near, far);
            net.mend(near, far);
        }
        net.advance(ms(1200));
        got.extend(consumers.iter().map(|&(broker, own)| net[broker].got(own)));
        let mut got: Vec<_> = got.iter().flat_map(|own| own.split_whitespace()).collect();
        got.sort_unstable();
        sent.sort_unstable();
        assert_eq!(got, sent, "seed {seed}: {policy} {has_groups} {pairs:?}");
        for broker in A..=D {
            let totals = net[broker].totals();
            let left = totals.queues.pending + totals.queues.in_flight;
            assert_eq!(
                (left, totals.held_bytes),
                (0, 0),
                "seed {seed}: {broker} {policy} {pairs:?} {totals:?}"
            );
        }
    }
}
