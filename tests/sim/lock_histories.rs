//! Random histories of locks, deferral, transactions, reloads and restarts on one paging queue.
//! A message whose completion was confirmed never comes again, and every other is found at the end.

use std::collections::BTreeSet;

use fastrand::Rng;
use freshmq::codec::amqp::{DeliveryState, Value};

use crate::harness::*;

const OUTCOMES: [DeliveryState<'static>; 6] = [
    ACCEPTED,
    ACCEPTED,
    RELEASED,
    FAILED,
    UNDELIVERABLE,
    REJECTED,
];

struct Held {
    worker: PeerId,
    id: u32,
    label: String,
    token: Value<'static>,
}

struct History {
    sim: Sim,
    random: Rng,
    feed: PeerId,
    node: Node,
    workers: Vec<PeerId>,
    held: Vec<Held>,
    sent: BTreeSet<String>,
    completed: BTreeSet<String>,
}

fn config(random: &mut Rng) -> String {
    format!(
        "[limits]\nidle-timeout = 0\n[[queue]]\nmatch = 'orders'\nservice-bus = true\n\
         lock-duration = '{}ms'\nlock-window = {}\nattempts-max = 4\nredelivery-delay = '{}ms'\n\
         max-size-messages = {}\npage-size-bytes = '64KiB'",
        random.choice([0, 100, 100, 400]).unwrap(),
        random.bool(),
        random.choice([0, 30]).unwrap(),
        random.choice([8, 1000]).unwrap(),
    )
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut sim = Sim::with_config(3, 2, &config(&mut random)).stored();
        Self {
            feed: sim.publisher(QUEUE),
            node: sim.management("orders"),
            sim,
            random,
            workers: Vec::new(),
            held: Vec::new(),
            sent: BTreeSet::new(),
            completed: BTreeSet::new(),
        }
    }

    fn step(&mut self) {
        let (sim, random) = (&mut self.sim, &mut self.random);
        let worker = random.choice(self.workers.iter().copied());
        match (random.u8(..100), worker) {
            (0..4, _) | (_, None) => {
                let client = sim.client(random.usize(..3), "sdk");
                let cbs = sim.node(client, "$cbs").requests;
                self.workers.push(sim.bus_receiver(cbs, "orders", 3));
            }
            (4..7, Some(worker)) => {
                sim.act(worker, Peer::unplug);
                self.workers.retain(|own| *own != worker);
                self.held.retain(|own| own.worker != worker);
            }
            (7..22, Some(worker)) => sim.act(worker, |peer| peer.flow(5, random.u8(..4) == 0)),
            (22..42, _) => {
                let label = format!("A{}", self.sent.len());
                sim.persist(self.feed, &label);
                self.sent.insert(label);
            }
            (42..55, _) => sim.advance(ms(random.u64(..90))),
            (55..57, _) => sim.reload(&config(random)),
            (57, _) => self.restart(),
            (58..66, _) => self.fetch(),
            _ if self.held.is_empty() => {}
            _ => self.settle(),
        }
        self.observe();
    }

    fn restart(&mut self) {
        self.sim.cut_power();
        self.sim.restart(3).unwrap();
        (self.workers, self.held) = Default::default();
        (self.feed, self.node) = (self.sim.publisher(QUEUE), self.sim.management("orders"));
    }

    fn deferred(&mut self) -> Vec<i64> {
        if self.sim.returns().deferred == 0 {
            return Vec::new();
        }
        let all = self.sim.ask_to_peek(self.node, 0, 250).messages();
        let is_deferred =
            |own: &&Received| own.annotation("x-opt-message-state") == Some(Value::Int(1));
        let found = all.iter().map(|(own, _)| own).filter(is_deferred);
        found.map(Received::sequence).collect()
    }

    fn fetch(&mut self) {
        let deferred = self.deferred();
        let Some(sequence) = self.random.choice(deferred) else {
            return;
        };
        let reply = self.sim.fetch(self.node, &[sequence], true);
        // Or an earlier fetch still has it.
        if reply.status() == "200" {
            let (message, token) = reply.messages().remove(0);
            self.sim.advance(ms(self.random.u64(..130)));
            self.observe();
            self.settle_by_token(message.label, token);
        }
    }

    fn settle_by_token(&mut self, label: String, token: Value<'_>) {
        let statuses = ["completed", "abandoned", "defered", "suspended"];
        let status = self.random.choice(statuses).unwrap();
        if self.sim.settle_by_token(self.node, token, status) == "200" && status == "completed" {
            self.complete(label);
        }
    }

    fn settle(&mut self) {
        let (sim, random) = (&mut self.sim, &mut self.random);
        let place = random.usize(..self.held.len());
        if random.u8(..5) == 0 {
            return drop(sim.renew(self.node, self.held[place].token));
        }
        let held = self.held.remove(place);
        let has_completed = match random.u8(..6) {
            // Its delivery stays open, to be settled again.
            0 => {
                self.settle_by_token(held.label.clone(), held.token);
                return self.held.push(held);
            }
            1 => {
                let transaction = sim.begin(held.worker);
                sim.act(held.worker, |peer| {
                    peer.settle_in(&transaction.id, held.id, ACCEPTED)
                });
                sim.advance(ms(random.u64(..60)));
                self.observe();
                self.sim.commit(transaction).unwrap() == "accepted"
            }
            _ => {
                let outcome = random.choice(OUTCOMES).unwrap();
                sim.act(held.worker, |peer| peer.settle_second(held.id, outcome));
                sim[held.worker].settlement_errors.pop().is_none() && outcome == ACCEPTED
            }
        };
        if has_completed {
            self.complete(held.label);
        }
    }

    fn complete(&mut self, label: String) {
        assert!(!self.completed.contains(&label), "{label} completed twice");
        self.completed.insert(label);
    }

    fn observe(&mut self) {
        for &worker in &self.workers {
            for own in self.sim[worker].news() {
                assert!(!self.completed.contains(&own.label), "{own} came again");
                self.held.push(Held {
                    worker,
                    id: own.id,
                    label: own.label.clone(),
                    token: own.lock_token(),
                });
            }
        }
    }

    /// The workers that are left must get through the queue, whatever their windows have come to.
    fn finish(mut self) {
        if self.workers.is_empty() {
            self.step();
        }
        for round in 0.. {
            for sequence in self.deferred() {
                let reply = self.sim.fetch(self.node, &[sequence], false);
                if reply.status() == "200" {
                    self.complete(reply.messages().remove(0).0.label);
                }
            }
            for &worker in &self.workers {
                self.sim.act(worker, |peer| peer.flow(5, false));
            }
            self.observe();
            while let Some(held) = self.held.pop() {
                (self.sim).act(held.worker, |peer| peer.settle_second(held.id, ACCEPTED));
                if self.sim[held.worker].settlement_errors.pop().is_none() {
                    self.complete(held.label);
                }
                self.observe();
            }
            let counters = self.sim.counters_of(QUEUE);
            if counters.pending + counters.in_flight == 0 {
                break;
            }
            assert!(round < 200, "stalled at {counters:?}");
            self.sim.advance(ms(30));
        }
        for letter in (self.sim.collect("orders/$DeadLetterQueue")).split_terminator(' ') {
            self.complete(letter.split([':', '#']).next().unwrap().to_owned());
        }
        assert_eq!(self.completed, self.sent);
    }
}

#[test]
fn each_message_is_completed_or_dead_lettered_exactly_once() {
    for seed in seeds(0..sized(2, 6)) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        (0..400).for_each(|_| history.step());
        history.finish();
    }
}
