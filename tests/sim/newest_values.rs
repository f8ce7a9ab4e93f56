//! Random histories of a last-value queue or a keyed durable subscription, whose consumer comes and
//! goes and gives messages back. It must end with the newest of every key, and never step back.

use std::collections::BTreeMap;

use fastrand::Rng;
use freshmq::codec::amqp::DeliveryState;

use crate::harness::*;

struct History {
    sim: Sim,
    random: Rng,
    want: Want<'static>,
    feed: PeerId,
    consumer: PeerId,
    unsettled: Vec<Received>,
    sent: usize,
    /// For each key, the number of its newest message at each stage.
    published: BTreeMap<char, usize>,
    received: BTreeMap<char, usize>,
    accepted: BTreeMap<char, usize>,
}

fn parse(label: &str) -> (char, usize) {
    (label.as_bytes()[0].into(), label[1..].parse().unwrap())
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let [delay_ms, grace_ms, limit] = [(); 3].map(|()| random.choice([0, 1, 5]).unwrap());
        let both = format!("attempts-max = 'unlimited'\nredelivery-delay = '{delay_ms}ms'");
        let mut sim = Sim::with_entries(
            "",
            &format!("{both}\nlast-value-key = 'TICKER'"),
            &format!(
                "{both}\nkey = 'TICKER'\npending-limit = {limit}\neviction-grace = '{grace_ms}ms'"
            ),
        );
        let want = random
            .choice([from(QUEUE), DURABLE, from("topic://>").durable("all")])
            .unwrap();
        let consumer = sim.consumer(want, 0);
        Self {
            feed: sim.publisher(if want.address == QUEUE { QUEUE } else { TOPIC }),
            sim,
            random,
            want,
            consumer,
            unsettled: Vec::new(),
            sent: 0,
            published: BTreeMap::new(),
            received: BTreeMap::new(),
            accepted: BTreeMap::new(),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..100) {
            0..30 => drop(self.sim.turn(self.random.usize(..3))),
            30..40 => self.sim.run(),
            40..44 => self.sim.skip(ms(self.random.u64(..4))),
            44..70 => self.publish(),
            70..80 => self.sim[self.consumer].flow(self.random.u32(..5), self.random.bool()),
            80..82 => self.reconnect(),
            _ if self.unsettled.is_empty() => {}
            _ => {
                let place = self.random.usize(..self.unsettled.len());
                let outcome = self.random.choice([ACCEPTED, RELEASED, FAILED]).unwrap();
                self.settle(place, outcome);
            }
        }
        self.observe();
    }

    fn publish(&mut self) {
        let key = self
            .random
            .choice(['A', 'A', 'A', 'B', 'B', 'C', 'D'])
            .unwrap();
        self.sent += 1;
        self.published.insert(key, self.sent);
        let label = format!("{key}{}", self.sent);
        self.sim[self.feed].send(&Price::new(&label).priority(self.random.u8(3..6)));
    }

    fn settle(&mut self, place: usize, outcome: DeliveryState<'_>) {
        let delivery = self.unsettled.swap_remove(place);
        self.sim[self.consumer].settle(delivery.id, delivery.id, outcome);
        if outcome == ACCEPTED {
            let (key, number) = parse(&delivery.label);
            let newest = self.accepted.entry(key).or_default();
            *newest = number.max(*newest);
        }
    }

    fn reconnect(&mut self) {
        let leave = self
            .random
            .choice([Peer::detach, Peer::close, Peer::unplug]);
        self.sim.act(self.consumer, leave.unwrap());
        self.observe();
        self.unsettled.clear();
        self.consumer = self.sim.consumer(self.want.on(self.random.usize(..3)), 0);
    }

    fn observe(&mut self) {
        for delivery in self.sim[self.consumer].news() {
            let (key, number) = parse(&delivery.label);
            let before = self.received.insert(key, number);
            assert!(before <= Some(number), "{delivery} after {before:?}");
            self.unsettled.push(delivery.clone());
        }
    }

    fn catch_up(&mut self) {
        self.sim[self.consumer].grant(AMPLE);
        self.sim.advance(ms(10));
        self.observe();
        while !self.unsettled.is_empty() {
            self.settle(0, ACCEPTED);
        }
        self.sim.run();
    }
}

#[test]
fn a_consumer_ends_with_the_newest_of_every_key_and_never_steps_back() {
    let mut evicted = 0;
    for seed in seeds(0..150) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        (0..300).for_each(|_| history.step());
        history.catch_up();
        assert_eq!(history.accepted, history.published);
        let counters = history.sim.counters_of(history.want);
        assert_eq!(counters.settled + counters.evicted, history.sent as u64);
        assert_eq!(history.sim.totals().held_bytes, 0);
        evicted += counters.evicted;
    }
    assert!(evicted > 0, "the histories never evict");
}
