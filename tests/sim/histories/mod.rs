//! Random histories of a queue or a shared durable subscription, compared with a model: nothing is
//! lost, nothing is doubled, order is kept, the counters are right and the memory comes back.
//! Clients are on every shard, the rings hold two envelopes, and shards turn in random order.

mod model;

use fastrand::Rng;
use freshmq::engine::Counters;
use model::{Model, Rules, Sent};

use crate::harness::*;

/// Every time in a history is a multiple of this, so that nothing falls due between two steps.
const TICK_MS: u64 = 10;
const KEYS: [char; 3] = ['A', 'B', 'C'];

/// A connection that sends, consumes and has transactions.
struct Worker {
    id: model::Worker,
    shard: usize,
    consumer: PeerId,
    producer: PeerId,
    coordinator: PeerId,
    is_presettled: bool,
    has_detached: bool,
    transaction: Option<TransactionId>,
    /// Whether its last flow asked for a drain.
    drains: bool,
    /// Its credit at the last rest, and what it has granted since, less what has come.
    credit_owed: u32,
}

struct History {
    sim: Sim,
    random: Rng,
    model: Model,
    want: Want<'static>,
    has_groups: bool,
    workers: Vec<Worker>,
    undertaker: PeerId,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let rules = Rules {
            is_queue: random.u8(..3) > 0,
            orders_by_priority: random.u8(..4) > 0,
            attempts_max: random.u32(1..5),
            delay_ms: TICK_MS * random.u64(..2),
            tries_other_consumers: random.bool(),
        };
        let undeliverable =
            ["dead-letter", "other-consumers"][usize::from(rules.tries_other_consumers)];
        let mut sim = Sim::with_handling(&format!(
            "priority-order = {}\nattempts-max = {}\nredelivery-delay = '{}ms'\ngroups-max = {}\n\
             redelivery-multiplier = 2\nundeliverable = '{undeliverable}'\ndead-letter-expired = true",
            rules.orders_by_priority,
            rules.attempts_max,
            rules.delay_ms,
            random.u8(..4),
        ));
        if seed.is_multiple_of(3) {
            sim = sim.stored_on(seed, 8 << 20);
        }
        let want = if rules.is_queue {
            from(QUEUE)
        } else {
            SHARED_DURABLE
        };
        sim.collect(want);
        Self {
            undertaker: sim.consumer(from(DLQ).presettled(), AMPLE),
            model: Model::new(rules, sim.wall_ms()),
            has_groups: random.u8(..3) == 0,
            workers: Vec::new(),
            sim,
            random,
            want,
        }
    }

    fn step(&mut self) {
        match self.random.u8(..100) {
            _ if self.workers.is_empty() => self.join(true),
            0..30 => drop(self.sim.turn(self.random.usize(..3))),
            30..42 => self.rest(),
            42..46 => self.pass_time(),
            46..50 if self.workers.len() < 4 => self.join(true),
            _ => self.act(),
        }
        self.observe();
    }

    fn act(&mut self) {
        let place = self.random.usize(..self.workers.len());
        let worker = &self.workers[place];
        // The broker reads nothing more from it until it has answered a detach.
        if worker.has_detached && self.sim[worker.consumer].detached.is_none() {
            return;
        }
        match self.random.u8(..100) {
            0..22 => (0..self.random.usize(1..4)).for_each(|_| self.send(place)),
            22..34 => self.transact(place),
            34..37 => self.disconnect(place),
            _ if worker.has_detached => {}
            37 | 38 => self.detach(place),
            // The model cannot know of a group that went to a message which was then recalled.
            39..42 if !self.has_groups => self.take_credit_back(place),
            39..65 => self.grant(place),
            _ => (0..self.random.usize(1..4)).for_each(|_| self.settle(place)),
        }
    }

    fn join(&mut self, may_select: bool) {
        let (sim, random) = (&mut self.sim, &mut self.random);
        let selects = may_select && self.want.address == QUEUE && random.bool();
        let shunned = random.choice(KEYS).filter(|_| selects);
        let selector = shunned.map_or(String::new(), |key| format!("TICKER <> '{key}'"));
        let (shard, is_presettled) = (random.usize(..3), random.u8(..6) == 0);
        let want = self.want.selector(&selector).priority(random.i32(0..2));
        let consumer = sim.socket(shard);
        let [producer, control] = [(); 2].map(|()| sim.link(consumer));
        sim[consumer].open(None);
        sim[consumer].consume(if is_presettled {
            want.presettled()
        } else {
            want
        });
        sim[producer].attach(&sender(Some(want.address)));
        sim[control].attach(&coordinator());
        self.workers.push(Worker {
            id: self.model.join(shunned),
            shard,
            consumer,
            producer,
            coordinator: control,
            is_presettled,
            has_detached: false,
            transaction: None,
            drains: false,
            credit_owed: 0,
        });
    }

    fn send(&mut self, place: usize) {
        let (worker, random, now) = (&self.workers[place], &mut self.random, self.sim.wall_ms());
        if self.sim[worker.producer].credit() == 0 {
            return;
        }
        let [due_at, expires_at] =
            [6, 4].map(|odds| (random.u8(..odds) == 0).then(|| now + TICK_MS * random.u64(1..6)));
        let sent = Sent {
            key: random.choice(KEYS).unwrap(),
            is_grouped: self.has_groups && random.bool(),
            priority: random.choice([4, 4, 4, 0, 9]).unwrap(),
            due_at,
            expires_at,
        };
        let transaction = worker.transaction.filter(|_| random.u8(..4) > 0);
        let label = self.model.send(worker.id, sent, transaction.is_some());
        let mut price = Price::new(&label).priority(sent.priority);
        price = due_at.map_or(price, |time| price.annotated("x-opt-delivery-time", time));
        price = expires_at.map_or(price, |time| price.expires_at(time));
        price = if sent.is_grouped {
            price.grouped()
        } else {
            price
        };
        (price.settled, price.header.durable) = (random.bool(), random.bool());
        match transaction {
            Some(id) => self.sim[worker.producer].send_in(&id, &price),
            None => self.sim[worker.producer].send(&price),
        }
    }

    fn grant(&mut self, place: usize) {
        let worker = &mut self.workers[place];
        let credit = self.random.choice([0, 1, 1, 2, 3, 10]).unwrap();
        worker.drains = self.random.u8(..4) == 0;
        worker.credit_owed += credit;
        self.sim[worker.consumer].flow(credit, worker.drains);
    }

    fn take_credit_back(&mut self, place: usize) {
        self.catch_up(place);
        self.sim[self.workers[place].consumer].take_credit_back();
        self.model.take_credit_back();
        self.catch_up(place);
    }

    fn settle(&mut self, place: usize) {
        let (worker, random) = (&self.workers[place], &mut self.random);
        let Some(number) = random.choice(self.model.unsettled(worker.id)) else {
            return;
        };
        let peer = &mut self.sim[worker.consumer];
        let delivery = peer.received.iter().rfind(|one| number_of(one) == number);
        let (delivery, outcome) = (delivery.unwrap().id, random.choice(OUTCOMES).unwrap());
        if let Some(id) = worker.transaction.filter(|_| random.u8(..4) > 0) {
            peer.settle_in(&id, delivery, outcome);
            self.model.enlist(worker.id, number, outcome);
        } else {
            peer.settle(delivery, delivery, outcome);
            self.model.settle(worker.id, number, outcome);
        }
    }

    fn transact(&mut self, place: usize) {
        let worker = &mut self.workers[place];
        let coordinator = worker.coordinator;
        if let Some(id) = worker.transaction.take() {
            let commits = self.random.u8(..3) > 0;
            self.sim[coordinator].discharge(&id, commits);
            self.model.discharge(worker.id, commits);
        } else if self.sim[coordinator].credit() > 1 {
            self.sim[coordinator].declare();
            self.catch_up(place);
            self.workers[place].transaction = self.sim[coordinator].declared.pop();
        }
    }

    fn detach(&mut self, place: usize) {
        self.catch_up(place);
        let worker = &mut self.workers[place];
        worker.has_detached = true;
        self.sim[worker.consumer].detach();
        self.model.leave(worker.id, false);
        self.catch_up(place);
    }

    fn disconnect(&mut self, place: usize) {
        self.catch_up(place);
        let (worker, is_lost) = (self.workers.swap_remove(place), self.random.bool());
        match is_lost {
            true => self.sim[worker.consumer].unplug(),
            false => self.sim[worker.consumer].close(),
        }
        self.model.discharge(worker.id, false);
        self.model.leave(worker.id, is_lost);
        self.sim.turn(worker.shard);
    }

    /// Turns only a worker's own shard, so that the two agree on what has been said. What is on
    /// its way between shards stays there.
    fn catch_up(&mut self, place: usize) {
        while self.sim.turn(self.workers[place].shard) {}
        self.observe();
    }

    fn observe(&mut self) {
        for worker in &mut self.workers {
            for link in [worker.producer, worker.coordinator, worker.consumer] {
                self.sim[link].read(usize::MAX);
            }
            for delivery in self.sim[worker.consumer].news() {
                let number = number_of(delivery);
                self.model
                    .receive(worker.id, number, delivery.header.delivery_count);
                worker.credit_owed -= 1;
                if worker.is_presettled {
                    self.model.settle(worker.id, number, ACCEPTED);
                }
            }
        }
    }

    fn rest(&mut self) {
        self.sim.run();
        self.observe();
        let mut dry = Vec::new();
        for worker in &mut self.workers {
            for link in [worker.producer, worker.coordinator] {
                assert_eq!(
                    (self.sim[link].unanswered(), &self.sim[link].detached),
                    (0, &None)
                );
                let mut outcomes = self.sim[link].outcomes.iter();
                assert_eq!(outcomes.find(|(_, text)| text.starts_with("amqp:")), None);
            }
            let credit = self.sim[worker.consumer].credit();
            if std::mem::replace(&mut worker.credit_owed, credit) > credit {
                dry.push(worker.id);
            }
            if credit > 0 && !worker.has_detached {
                assert!(!worker.drains, "a drain of {} is unanswered", worker.id);
                assert_eq!(
                    self.model.waiting_for(worker.id),
                    [0; 0],
                    "{} has credit",
                    worker.id
                );
            }
        }
        self.model.check_order(&dry);
        assert_eq!(self.sim.counters_of(self.want), self.model.counters());
        let letters = self.sim[self.undertaker].news().iter();
        let mut letters: Vec<_> = letters.map(Received::to_string).collect();
        letters.sort();
        self.model.letters.sort();
        assert_eq!(letters, std::mem::take(&mut self.model.letters));
        self.model.start_spell();
    }

    fn pass_time(&mut self) {
        self.rest();
        self.sim.skip(ms(TICK_MS));
        self.model.set_time(self.sim.wall_ms());
    }

    /// Everybody goes, and a newcomer accepts what is left.
    fn finish(mut self) -> Counters {
        self.rest();
        while !self.workers.is_empty() {
            self.disconnect(0);
        }
        (0..5).for_each(|_| self.pass_time());
        self.join(false);
        self.workers[0].credit_owed = AMPLE;
        self.sim[self.workers[0].consumer].grant(AMPLE);
        self.rest();
        let Worker { id, consumer, .. } = self.workers[0];
        self.sim[consumer].settle(0, AMPLE, ACCEPTED);
        for number in self.model.unsettled(id) {
            self.model.settle(id, number, ACCEPTED);
        }
        self.rest();
        let counters = self.model.counters();
        assert_eq!((counters.pending, counters.in_flight), (0, 0));
        assert_eq!(self.sim.totals().held_bytes, 0);
        counters
    }
}

fn number_of(delivery: &Received) -> model::Number {
    delivery.label[1..].parse().unwrap()
}

#[test]
fn random_histories_agree_with_the_model() {
    let mut all = Counters::default();
    for seed in seeds(0..sized(12, 100)) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        (0..400).for_each(|_| history.step());
        all += history.finish();
    }
    assert!(
        all.settled.min(all.expired).min(all.dead_lettered) > 0,
        "{all:?}"
    );
}
