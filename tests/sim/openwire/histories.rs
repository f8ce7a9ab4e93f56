//! Random histories in which commands cross messages and each other between turns. A `failover:`
//! producer's messages must each be consumed once, and no consumer may be left waiting.

use fastrand::Rng;

use super::*;

const COUNT: usize = 60;
const ADDRESSES: [&str; 3] = ["queue://a", "queue://b", TOPIC];

/// A consumer that acknowledges each message, and keeps one pull open if it has no prefetch.
struct Worker {
    client: Client,
    consumer: i64,
    prefetch: i32,
    done: usize,
    is_pulling: bool,
    consumed: Vec<String>,
}

impl Worker {
    fn new(sim: &mut Sim, random: &mut Rng, name: &'static str, address: &str) -> Self {
        let mut client = Client::connect(sim, random.usize(..3), name);
        let prefetch = random.choice([0, 0, 1, 2, 7]).unwrap();
        Self {
            consumer: client.consume(sim, address, prefetch),
            client,
            prefetch,
            done: 0,
            is_pulling: false,
            consumed: Vec::new(),
        }
    }

    /// Does not run the shards.
    fn step(&mut self, sim: &mut Sim, random: &mut Rng) {
        self.client.read_socket(sim);
        let held = self.client.dispatches.len() - self.done;
        assert!(held <= self.prefetch.max(self.is_pulling.into()) as usize);
        if let Some(dispatch) = self.client.dispatches.get(self.done).cloned() {
            (self.done, self.is_pulling) = (self.done + 1, false);
            if dispatch.decoded().message.is_some() {
                assert_eq!(dispatch.decoded().redeliveries, 0);
                self.consumed.push(dispatch.label());
                let ends = [dispatch.clone(), dispatch];
                let ack = self.client.ack_of(AckKind::Standard, &ends, 1);
                self.client.write(sim, ack, false);
            }
        } else if self.prefetch == 0 && !std::mem::replace(&mut self.is_pulling, true) {
            let pull = MessagePull {
                consumer_id: self.client.consumer_id(self.consumer),
                timeout_ms: random.choice([-1, 0, 1, 5]).unwrap(),
                ..MessagePull::default()
            };
            self.client.write(sim, pull, false);
        }
    }

    fn numbers(&self, key: char) -> Vec<usize> {
        let own = self.consumed.iter().filter_map(|own| own.strip_prefix(key));
        own.map(|number| number.parse().unwrap()).collect()
    }
}

#[test]
fn every_message_is_consumed_once_whatever_crosses_it() {
    for seed in seeds(0..sized(4, 30)) {
        println!("seed {seed}");
        let (random, sim) = (&mut Rng::with_seed(seed), &mut Sim::with_config(3, 2, ""));
        let mut workers = [
            ("all", "queue://a,b,topic://prices"),
            ("both", "queue://b,a"),
            ("one", "queue://a"),
            ("watcher", TOPIC),
        ]
        .map(|(name, address)| Worker::new(sim, random, name, address));
        let mut producer = Client::failover(sim, 0, "feed", false);
        while (producer.sequence as usize) < 3 * COUNT {
            match random.u8(..100) {
                0 => {
                    // It repeats its last few, not knowing that they have arrived.
                    let sequence = (producer.sequence - random.i64(0..20)).max(0);
                    producer = Client::failover(sim, random.usize(..3), "feed", true);
                    producer.sequence = sequence;
                }
                1..20 => {
                    let (number, place) = (producer.sequence / 3, producer.sequence as usize % 3);
                    let label = format!("{}{number}", ['A', 'B', 'T'][place]);
                    producer.write_message(sim, (ADDRESSES[place], &label, false), |_| {});
                }
                20..25 => sim.skip(ms(1)),
                25..60 => workers[random.usize(..4)].step(sim, random),
                _ => {
                    sim.turn(random.usize(..3));
                }
            }
        }
        for _ in 0..12 * COUNT {
            sim.advance(ms(1));
            workers.iter_mut().for_each(|own| own.step(sim, random));
        }
        let all = Vec::from_iter(0..COUNT);
        for key in ['A', 'B'] {
            let mut numbers: Vec<_> = workers.iter().flat_map(|own| own.numbers(key)).collect();
            numbers.sort();
            assert_eq!(numbers, all);
        }
        assert_eq!(
            [0, 3].map(|own| workers[own].numbers('T')),
            [all.clone(), all]
        );
    }
}
