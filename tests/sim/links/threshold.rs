//! A producer that outruns its link, and what of its messages arrives alive.

use super::*;

const RATE: usize = 400_000;
const SLOW: Wan = Wan::new(150, RATE);
const TTL_MS: u32 = 2000;
const ADAPTIVE: &str = "duplex = true\nexpiry-threshold = 'adaptive'";

/// Offers three times what `SLOW` carries, and notes when each message arrives alive.
struct Trial {
    net: Net,
    feed: (usize, PeerId),
    consumer: (usize, PeerId),
    ttl_ms: u32,
    /// Messages in each five milliseconds.
    pace: usize,
    body_bytes: usize,
    start_ms: u64,
    /// In each second.
    alive: Vec<usize>,
}

impl Trial {
    fn new(mut net: Net, address: &str, (near, far): (usize, usize)) -> Self {
        let consumer = net[far].consumer(from(address).presettled(), AMPLE);
        net.advance(seconds(3));
        let feed = net[near].publisher(address);
        Self {
            start_ms: net.now_ms,
            net,
            feed: (near, feed),
            consumer: (far, consumer),
            ttl_ms: TTL_MS,
            pace: 6,
            body_bytes: 1000,
            alive: Vec::new(),
        }
    }

    fn over(rests: &[&str], wan: Wan, way: (usize, usize)) -> Self {
        let mut net = net(rests);
        net.set_wan(A, B, wan);
        Self::new(net, QUEUE, way)
    }

    /// The same bytes a second, at the usual size in fewer messages and longer steps.
    fn coarse(mut self) -> Self {
        (self.pace, self.body_bytes, self.net.step_ms) = sized((2, 3000, 5), (6, 1000, 1));
        self
    }

    fn run(&mut self, seconds: u64) {
        let Self {
            net,
            feed,
            consumer,
            ..
        } = self;
        for _ in 0..seconds * 200 {
            let label = format!("A{}", net.now_ms);
            let price = Price::new(&label)
                .padding(self.body_bytes)
                .ttl_ms(self.ttl_ms)
                .presettled();
            for _ in 0..self.pace {
                net[feed.0][feed.1].send(&price);
            }
            net.advance(ms(5));
            let (now_ms, second) = (
                net.now_ms,
                ((net.now_ms - self.start_ms - 1) / 1000) as usize,
            );
            let arrived = std::mem::take(&mut net[consumer.0][consumer.1].received);
            let age_ms = |one: &&Received| now_ms - one.label[1..].parse::<u64>().unwrap();
            self.alive.resize(second + 1, 0);
            // It is seen up to 5 ms after it came.
            self.alive[second] += arrived
                .iter()
                .filter(|one| age_ms(one) < u64::from(self.ttl_ms) + 5)
                .count();
        }
    }

    /// From one second on, of what a link of this rate can carry of such messages, all its own
    /// traffic included.
    fn share(&self, from_second: usize, rate: usize) -> f64 {
        let (near, next) = (self.feed.0, if self.feed.0 == A { B } else { A });
        let bytes_each = self.net.bytes(near, next) as f64 / self.net.crossed(near).0 as f64;
        let alive = &self.alive[from_second..];
        let share = alive.iter().sum::<usize>() as f64 * bytes_each / (rate * alive.len()) as f64;
        println!(
            "{share:.3} of {:.0} a second: {:?}",
            rate as f64 / bytes_each,
            self.alive
        );
        share
    }
}

#[test]
fn without_a_threshold_a_full_link_delivers_next_to_nothing() {
    let mut trial = Trial::over(&[&duplex(B), ""], SLOW, (A, B)).coarse();
    trial.run(8);
    assert!(trial.share(4, RATE) < 0.05);
    assert_eq!(trial.net.crossed(A).2, 0);
}

#[test]
fn a_fixed_threshold_keeps_the_link_alive_in_each_direction() {
    for way in BOTH_WAYS {
        let mut trial = Trial::over(
            &[&link(B, "duplex = true\nexpiry-threshold = '300ms'"), ""],
            SLOW,
            way,
        )
        .coarse();
        trial.run(10);
        assert!(trial.share(3, RATE) >= 0.9);
        assert!(trial.net.crossed(way.0).2 as usize * trial.body_bytes > 10 * RATE);
    }
}

#[test]
fn an_adaptive_one_does_within_four_seconds_for_queues_and_topics() {
    for (address, way) in [(QUEUE, (A, B)), (TOPIC, (B, A))] {
        let mut net = net(&[&link(B, ADAPTIVE), ""]);
        net.set_wan(A, B, SLOW);
        let mut trial = Trial::new(net, address, way).coarse();
        trial.run(4);
        assert!(trial.share(3, RATE) >= 0.9);
        trial.run(8);
        assert!(trial.share(3, RATE) >= 0.9);
    }
}

#[test]
#[ignore = "a long trial of the estimate on a full link"]
fn it_follows_a_delay_that_triples_and_falls_back() {
    let mut trial = Trial::over(&[&link(B, ADAPTIVE), ""], SLOW, (A, B));
    for delay_ms in [150, 450, 150] {
        trial.net.set_wan(A, B, Wan { delay_ms, ..SLOW });
        trial.run(8);
    }
    assert!(trial.share(0, RATE) >= 0.85);
}

#[test]
#[ignore = "a long trial of the estimate on a full link"]
fn it_follows_a_rate_that_falls_and_comes_back() {
    let mut trial = Trial::over(&[&link(B, ADAPTIVE), ""], SLOW, (A, B));
    trial.run(4);
    for (bytes_per_second, from_second) in [(RATE / 3, 8), (RATE, 16)] {
        trial.net.set_wan(
            A,
            B,
            Wan {
                bytes_per_second,
                ..SLOW
            },
        );
        trial.run(8);
        assert!(trial.share(from_second, bytes_per_second) >= 0.85);
    }
}

#[test]
#[ignore = "a long trial of the estimate on a full link"]
fn it_fills_the_slower_of_two_links_with_live_messages() {
    for address in [QUEUE, TOPIC] {
        let mut net = net(&[&link(B, ADAPTIVE), &link(C, ADAPTIVE), ""]);
        net.set_wan(A, B, SLOW);
        net.set_wan(B, C, Wan::new(300, RATE / 2));
        let mut trial = Trial::new(net, address, (A, C));
        trial.run(6);
        let crossed_before = trial.net.crossed(A).0;
        trial.run(8);
        assert!(trial.share(4, RATE / 2) >= 0.85);
        let (crossed, alive) = (
            trial.net.crossed(A).0 - crossed_before,
            trial.alive[6..].iter().sum::<usize>(),
        );
        assert!(
            alive as f64 >= 0.8 * crossed as f64,
            "{alive} of {crossed} that took the first link"
        );
    }
}

#[test]
fn what_would_die_on_a_second_link_stays_off_the_first_until_that_recovers() {
    let mut net = net(&[&link(B, ADAPTIVE), &link(C, ADAPTIVE), ""]);
    net.set_wan(A, B, SLOW);
    net.set_wan(B, C, Wan::new(50, RATE));
    let mut trial = Trial::new(net, QUEUE, (A, C));
    (trial.ttl_ms, trial.pace) = (500, 1);
    trial.net.set_wan(B, C, Wan::new(400, RATE));
    trial.run(4);
    let crossed = trial.net.crossed(A).0;
    trial.run(2);
    assert_eq!(trial.net.crossed(A).0, crossed);
    trial.net.set_wan(B, C, Wan::new(50, RATE));
    trial.run(6);
    assert_eq!(trial.alive.last(), Some(&200), "{:?}", trial.alive);
}

#[test]
#[ignore = "a long trial of the estimate on a full link"]
fn it_never_locks_itself_out_after_a_spike_beyond_the_time_to_live() {
    let mut trial = Trial::over(&[&link(B, ADAPTIVE), ""], SLOW, (A, B));
    for (delay_ms, seconds) in [(150, 2), (2500, 7), (150, 12)] {
        trial.net.set_wan(A, B, Wan { delay_ms, ..SLOW });
        trial.run(seconds);
    }
    assert!(trial.share(17, RATE) >= 0.9);
}

#[test]
#[ignore = "a long trial of the estimate on a full link"]
fn clocks_that_are_an_hour_apart_change_nothing() {
    let clock = "[[queue]]\nmatch = '>'\nttl-clock = 'broker'\n";
    let alive = [0, 3_600_000, -3_600_000].map(|ahead_ms| {
        let mut net = net(&[&(link(B, ADAPTIVE) + clock), clock]);
        net.set_wan(A, B, SLOW);
        net.set_clock_ahead(B, ahead_ms);
        let mut trial = Trial::new(net, QUEUE, (A, B));
        trial.run(6);
        trial.share(0, RATE)
    });
    assert!(
        alive
            .iter()
            .all(|own| (own - alive[0]).abs() < 0.01 && *own > 0.75),
        "{alive:?}"
    );
}

#[test]
fn the_way_counts_against_a_time_to_live_whatever_the_clocks_say() {
    for ahead_ms in [0, 3_600_000, -3_600_000] {
        let mut net = net(&[
            &link(B, "send = '>'"),
            "[[queue]]\nmatch = '>'\nttl-clock = 'broker'",
        ]);
        net.set_wan(A, B, SLOW);
        net.set_clock_ahead(B, ahead_ms);
        net.advance(seconds(3));
        let feed = net[A].publisher(QUEUE);
        net[A].send(feed, Price::new("A1").ttl_ms(1000));
        net.advance(ms(990));
        assert_eq!(net[B].counters_of(QUEUE).pending, 1);
        net.advance(ms(20));
        assert_eq!(net[B].counters_of(QUEUE).expired, 1);
    }
}

#[test]
fn a_link_with_room_skips_nothing_that_has_time_to_spare() {
    let mut trial = Trial::over(&[&link(B, ADAPTIVE), ""], SLOW, (A, B));
    trial.pace = 1;
    trial.run(3);
    let skipped = trial.net.crossed(A).2;
    trial.ttl_ms = 180;
    trial.run(8);
    assert_eq!((skipped, trial.net.crossed(A).2), (0, 0));
    assert_eq!(trial.alive[4..], [200; 7]);
}

#[test]
fn little_more_is_in_flight_than_the_link_holds() {
    let mut trial = Trial::over(&[&duplex(B), ""], SLOW, (A, B)).coarse();
    trial.run(4);
    for _ in 0..6 {
        trial.run(1);
        let on_the_way = (trial.net.crossed(A).0 - trial.net.crossed(B).1) as usize;
        // One way holds 60 kB, and the other 60 kB are reports on their way back.
        assert!(on_the_way * trial.body_bytes < 110_000, "{on_the_way}");
    }
}

#[test]
fn a_skipped_message_is_counted_and_is_there_for_a_local_consumer_until_it_expires() {
    let listener = "[[listener]]\naddress = '127.0.0.1:1'\nexpiry-threshold = '500ms'";
    let own = "duplex = true\nexpiry-threshold = '500ms'";
    for (near, far) in [
        (own, ""),
        ("duplex = true", listener),
        (own, &listener.replace("500", "900")),
    ] {
        for (from, to) in BOTH_WAYS {
            let mut net = up(&[&link(B, near), far]);
            let (consumer, feed) = (net[to].consumer(QUEUE, AMPLE), net[from].publisher(QUEUE));
            net[from].publish(feed, "A0");
            net.settle();
            net[from].send(feed, Price::new("A1").ttl_ms(500));
            net[from].send(feed, Price::new("A2").ttl_ms(501));
            net.advance(ms(499));
            assert_eq!(
                [net[to].got(consumer), net[from].collect(QUEUE)],
                ["A0 A2", "A1"]
            );
            assert_eq!(net.crossed(from), (2, 0, 1));
        }
    }
}

#[test]
fn a_listener_extends_its_threshold_to_ordinary_consumers_only_if_told_to() {
    for (flag, expected) in [(false, "A1 A2"), (true, "A2")] {
        for want in EVERY_KIND {
            let listener = "[[listener]]\naddress = '127.0.0.1:1'\nexpiry-threshold = '500ms'";
            let config = format!("{listener}\nexpiry-threshold-for-consumers = {flag}");
            let mut sim = Sim::with_config(3, 2, &config);
            let (feed, consumer) = sim.pair(want, AMPLE);
            sim.send(feed, Price::new("A1").ttl_ms(500));
            sim.send(feed, Price::new("A2").ttl_ms(501));
            assert_eq!(sim.got(consumer), expected, "{want:?}");
        }
    }
}
