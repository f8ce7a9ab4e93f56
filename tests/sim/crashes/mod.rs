//! Random histories that end in a kill, a power cut or a failed sync, again and again. The `Ledger`
//! holds each recovery to what clients were told. Limits are small, so most holders page.

mod ledger;

use std::collections::BTreeMap;

use fastrand::Rng;
use ledger::{ATTEMPTS_MAX, Deal, Holder, Ledger, Number, Sent};

use crate::harness::*;

/// So small that journals roll over and are compacted.
const SMALL_DISK_BYTES: u64 = 1 << 20;

const LATEST: &str = "queue://latest";
const QUOTES: &str = "topic://quotes";
const ADDRESSES: [&str; 7] = [
    "queue://north",
    "queue://south",
    "queue://west",
    LATEST,
    "topic://news.home",
    "topic://news.abroad",
    QUOTES,
];

/// An address, the name of a durable subscription, and whether that selects only the key `A`.
const HOLDERS: [(&str, &str, bool); 9] = [
    (ADDRESSES[0], "", false),
    (ADDRESSES[1], "", false),
    (ADDRESSES[2], "", false),
    (LATEST, "", false),
    (ADDRESSES[4], "home", false),
    (ADDRESSES[4], "some", true),
    ("topic://news.*", "all", false),
    ("topic://news.*", "few", true),
    (QUOTES, "quotes", false),
];

fn want(holder: Holder) -> Want<'static> {
    match HOLDERS[holder] {
        (address, "", _) => from(address),
        (address, name, false) => from(address).durable(name),
        (address, name, true) => from(address).durable(name).selector("TICKER = 'A'"),
    }
}

/// A connection that sends anywhere, consumes, and has one transaction at a time.
struct Worker {
    id: usize,
    producer: PeerId,
    coordinator: PeerId,
    /// By delivery id.
    unconfirmed: BTreeMap<u32, Number>,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Free,
    Declaring,
    Open(TransactionId, Deal),
    Discharging(Deal, bool),
}

struct Consumer {
    link: PeerId,
    worker: usize,
    is_leaving: bool,
    unsettled: Vec<Delivery>,
    unconfirmed: Vec<Delivery>,
}

#[derive(Clone, Copy)]
struct Delivery {
    id: u32,
    number: Number,
    /// Among that message's deliveries.
    ordinal: u32,
}

struct History {
    sim: Sim,
    random: Rng,
    ledger: Ledger,
    connections: usize,
    workers: Vec<Worker>,
    consumers: BTreeMap<Holder, Consumer>,
    has_paged: bool,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let handling = format!(
            "attempts-max = {ATTEMPTS_MAX}\nredelivery-delay = '{}ms'\ndead-letter-expired = true\n\
             max-size-messages = {}\npage-size-bytes = '64KiB'\n",
            random.choice([0, 10]).unwrap(),
            random.choice([2, 4, 8, 1000]).unwrap(),
        );
        let config = format!(
            "[limits]\nidle-timeout = 0\n\
             [[queue]]\nmatch = '>'\n{handling}\
             [[queue]]\nmatch = 'latest'\nlast-value-key = 'TICKER'\n{handling}\
             [[topic]]\nmatch = '>'\n{handling}\
             [[topic]]\nmatch = 'quotes'\nkey = 'TICKER'\npending-limit = 2\n{handling}"
        );
        let mut sim = Sim::with_config(3, 2, &config).stored_on(seed, SMALL_DISK_BYTES);
        sim.disk().set_capacity(DISK_BYTES);
        for holder in (0..HOLDERS.len()).filter(|&holder| !HOLDERS[holder].1.is_empty()) {
            let consumer = sim.consumer(want(holder), 0);
            sim.act(consumer, Peer::close);
            sim[consumer].reads = false;
        }
        Self {
            sim,
            random,
            ledger: Ledger::default(),
            connections: 0,
            workers: Vec::new(),
            consumers: BTreeMap::new(),
            has_paged: false,
        }
    }

    /// Until the steps are done, or the machine has crashed.
    fn live(&mut self, steps: usize) {
        (0..3).for_each(|_| self.connect());
        for _ in 0..steps {
            if self.sim.disk().has_crashed() {
                break;
            }
            self.step();
        }
        self.observe();
        self.has_paged |= self.sim.page_files() > 0;
    }

    fn connect(&mut self) {
        let sim = &mut self.sim;
        let producer = sim.socket(self.random.usize(..sim.shards()));
        let control = sim.link(producer);
        sim[producer].open(None);
        sim[producer].attach(&sender(None));
        sim[control].attach(&coordinator());
        self.connections += 1;
        self.workers.push(Worker {
            id: self.connections,
            producer,
            coordinator: control,
            unconfirmed: BTreeMap::new(),
            stage: Stage::Free,
        });
    }

    fn step(&mut self) {
        let (sim, random) = (&mut self.sim, &mut self.random);
        let (shard, worker) = (random.usize(..sim.shards()), random.usize(..3));
        let holder = random.usize(..HOLDERS.len());
        match random.u8(..100) {
            0..20 => drop(sim.turn(shard)),
            20..30 => drop(sim.turn_disk(shard)),
            30..38 => sim.run(),
            38..41 => sim.set_disk_frozen(shard, random.u8(..3) == 0),
            41..45 => sim.skip(ms(random.choice([10, 10, IDLE_MS]).unwrap())),
            45..60 => (0..random.usize(1..4)).for_each(|_| self.send(worker)),
            60..72 => self.transact(worker),
            72..84 => self.grant(holder, worker),
            84 => self.leave(holder),
            _ => (0..random.usize(1..4)).for_each(|_| self.settle()),
        }
        self.observe();
    }

    fn send(&mut self, place: usize) {
        let (worker, random) = (&mut self.workers[place], &mut self.random);
        if self.sim[worker.producer].credit() == 0 {
            return;
        }
        let (address, now) = (random.choice(ADDRESSES).unwrap(), self.sim.wall_ms());
        // Only one connection at a time sends a key, so a higher number is a newer value.
        let (key, is_keyed) = match address {
            LATEST | QUOTES => (
                random.choice([['A', 'B'], ['C', 'D'], ['E', 'F']][place]),
                true,
            ),
            _ => (random.choice(['A', 'B']), false),
        };
        let transaction = match worker.stage {
            Stage::Open(id, deal) if !is_keyed && random.u8(..4) > 0 => Some((id, deal)),
            _ => None,
        };
        let key = key.unwrap();
        let takes = |&holder: &Holder| {
            let (pattern, _, selects) = HOLDERS[holder];
            address.starts_with(pattern.trim_end_matches('*')) && (!selects || key == 'A')
        };
        let [due_at, expires_at] = [(); 2]
            .map(|()| (!is_keyed && random.u8(..8) == 0).then(|| now + 10 * random.u64(1..30)));
        // A topic drops what has expired before any subscription has it.
        let expires_at = expires_at.filter(|_| address.starts_with("queue"));
        let is_durable = is_keyed || random.u8(..5) > 0;
        let number = self.ledger.send(Sent {
            key,
            holders: (0..HOLDERS.len()).filter(takes).collect(),
            stream: (worker.id, address, transaction.is_some()),
            is_durable,
            is_keyed,
            due_at,
            expires: expires_at.is_some(),
            deal: transaction.map(|(_, deal)| deal),
        });
        let label = format!("{key}{number}");
        let padding = random.choice([0, 0, 0, 300, 3000]).unwrap();
        let mut price = Price::new(&label).to(address).padding(padding);
        price = due_at.map_or(price, |time| price.annotated("x-opt-delivery-time", time));
        price = expires_at.map_or(price, |time| price.expires_at(time));
        price.header.durable = is_durable;
        let peer = &mut self.sim[worker.producer];
        match transaction {
            Some((id, _)) => peer.send_in(&id, &price),
            None => peer.send(&price),
        }
        worker.unconfirmed.insert(peer.last_sent(), number);
    }

    fn transact(&mut self, place: usize) {
        let worker = &mut self.workers[place];
        let coordinator = &mut self.sim[worker.coordinator];
        match worker.stage {
            _ if coordinator.credit() == 0 => {}
            Stage::Free => {
                coordinator.declare();
                worker.stage = Stage::Declaring;
            }
            Stage::Open(id, deal) if self.random.bool() => {
                let commits = self.random.u8(..4) > 0;
                coordinator.discharge(&id, commits);
                self.ledger.discharge(deal, commits);
                worker.stage = Stage::Discharging(deal, commits);
            }
            _ => {}
        }
    }

    fn grant(&mut self, holder: Holder, worker: usize) {
        let consumer = self.consumers.entry(holder).or_insert_with(|| {
            let link = self.sim.link(self.workers[worker].producer);
            self.sim[link].consume(want(holder));
            Consumer {
                link,
                worker,
                is_leaving: false,
                unsettled: Vec::new(),
                unconfirmed: Vec::new(),
            }
        });
        if !consumer.is_leaving {
            self.sim[consumer.link].grant(self.random.u32(1..6));
        }
    }

    fn leave(&mut self, holder: Holder) {
        if let Some(consumer) = self.consumers.get_mut(&holder)
            && self.sim[consumer.link].attached
            && !std::mem::replace(&mut consumer.is_leaving, true)
        {
            self.sim[consumer.link].detach();
        }
    }

    fn settle(&mut self) {
        let random = &mut self.random;
        let consumers = self.consumers.iter_mut();
        let able = consumers.filter(|(_, own)| !own.is_leaving && !own.unsettled.is_empty());
        let Some((&holder, consumer)) = random.choice(able.collect::<Vec<_>>()) else {
            return;
        };
        let delivery = (consumer.unsettled).remove(random.usize(..consumer.unsettled.len()));
        let verdicts = [
            (Verdict::Accept, ACCEPTED),
            (Verdict::Accept, ACCEPTED),
            (Verdict::Reject, REJECTED),
            (Verdict::Release, RELEASED),
            (Verdict::Fail, FAILED),
            (Verdict::Fail, FAILED),
        ];
        let (verdict, state) = random.choice(verdicts).unwrap();
        let (peer, id) = (&mut self.sim[consumer.link], (holder, delivery.number));
        match (self.workers[consumer.worker].stage, verdict) {
            (Stage::Open(transaction, deal), Verdict::Accept | Verdict::Reject) => {
                peer.settle_in(&transaction, delivery.id, state);
                return self.ledger.settle(id, verdict, Some(deal));
            }
            _ if random.bool() => peer.settle(delivery.id, delivery.id, state),
            _ => peer.settle_second(delivery.id, state),
        }
        self.ledger.settle(id, verdict, None);
        consumer.unconfirmed.push(delivery);
    }

    /// Whatever the broker has written to a socket counts as told.
    fn observe(&mut self) {
        let (now, ledger) = (self.sim.wall_ms(), &mut self.ledger);
        for worker in &mut self.workers {
            let producer = &mut self.sim[worker.producer];
            producer.read(usize::MAX);
            assert_eq!((&producer.detached, &producer.closed), (&None, &None));
            for (id, outcome) in producer.outcomes.drain(..) {
                assert!(outcome == "accepted" || outcome == "enlisted", "{outcome}");
                ledger.confirm_send(worker.unconfirmed.remove(&id).unwrap());
            }
            let coordinator = &mut self.sim[worker.coordinator];
            coordinator.read(usize::MAX);
            match (worker.stage, coordinator.outcomes.pop()) {
                (Stage::Declaring, Some(_)) => {
                    worker.stage = Stage::Open(coordinator.declared.pop().unwrap(), ledger.begin());
                }
                (Stage::Discharging(deal, commits), Some((_, outcome))) => {
                    assert_eq!(outcome, "accepted");
                    if commits {
                        ledger.confirm_commit(deal);
                    }
                    worker.stage = Stage::Free;
                }
                (_, outcome) => assert_eq!(outcome, None),
            }
        }
        self.consumers.retain(|&holder, consumer| {
            let peer = &mut self.sim[consumer.link];
            peer.read(usize::MAX);
            for received in peer.news() {
                let (id, number) = (received.id, number_of(received));
                let ordinal = ledger.receive((holder, number), received.header.delivery_count, now);
                consumer.unsettled.push(Delivery {
                    id,
                    number,
                    ordinal,
                });
            }
            let has_left = peer
                .detached
                .as_ref()
                .inspect(|error| assert_eq!(*error, ""))
                .is_some();
            let is_done = |own: &mut Delivery| has_left || peer.settled_by_broker.contains(&own.id);
            for delivery in consumer.unconfirmed.extract_if(.., is_done) {
                ledger.confirm_settlement((holder, delivery.number), delivery.ordinal);
            }
            for delivery in consumer.unsettled.iter().filter(|_| has_left) {
                ledger.settle((holder, delivery.number), Verdict::Release, None);
            }
            !has_left
        });
    }

    /// Recovery can crash too. After a kill, what was not synced is still at risk.
    fn crash(&mut self, must_cut_power: bool) {
        let (disk, random) = (self.sim.disk().clone(), &mut self.random);
        (self.workers, self.consumers) = Default::default();
        self.ledger.crash();
        disk.fail_sync_after(u64::MAX / 2);
        let mut cuts_power = must_cut_power;
        loop {
            match cuts_power || random.u8(..3) > 0 {
                true => disk.cut_power(),
                false => disk.revive(),
            }
            cuts_power = false;
            if random.u8(..4) == 0 {
                disk.crash_after(random.u64(..30));
            }
            disk.set_capacity(SMALL_DISK_BYTES.max(4 * disk.used_bytes()));
            let result = self.sim.restart(random.choice([3, 3, 3, 1, 2, 4]).unwrap());
            disk.set_capacity(DISK_BYTES);
            if !disk.has_crashed() {
                disk.revive();
                return result.unwrap();
            }
        }
    }

    /// Takes all that is left, and returns how many of those messages had been promised.
    fn finish(mut self) -> usize {
        let sim = &mut self.sim;
        let holders = (0..HOLDERS.len()).map(want).chain([from(DLQ)]);
        let links: Vec<_> = holders
            .map(|want| sim.consumer(want.on(0).presettled(), AMPLE))
            .collect();
        sim.advance(ms(500));
        for (holder, &link) in links[..HOLDERS.len()].iter().enumerate() {
            for received in &sim[link].received {
                let (id, count) = (
                    (holder, number_of(received)),
                    received.header.delivery_count,
                );
                self.ledger.receive(id, count, sim.wall_ms());
            }
        }
        for letter in &sim[links[HOLDERS.len()]].received {
            let is_its = |&(address, name, _): &(&str, &str, bool)| match letter
                .property("DeadLetterSubscription")
            {
                Some(subscription) => name == subscription,
                None => letter.property("DeadLetterOrigin") == Some(address),
            };
            let holder = HOLDERS.iter().position(is_its).unwrap();
            self.ledger.receive_letter((holder, number_of(letter)));
        }
        let found = self.ledger.check_that_nothing_is_lost();
        sim.rest_disks();
        assert_eq!((sim.totals().held_bytes, sim.page_files()), (0, 0));
        assert_eq!(sim.disk_error, None);
        sim.cut_power();
        let totals = sim.totals();
        let left = totals.queues.entered + totals.subscriptions.entered + totals.topics.scheduled;
        assert_eq!(left, 0, "{:?}", sim.tallies());
        found
    }
}

fn number_of(delivery: &Received) -> Number {
    delivery.label[1..].parse().unwrap()
}

/// At the usual size, it tries every seventh.
#[test]
fn what_was_confirmed_survives_a_crash_at_every_disk_operation() {
    const STEPS: usize = 250;
    for seed in seeds(0..1) {
        for operations in (0..).step_by(sized(7, 1)) {
            println!("seed {seed}, after {operations} operations");
            let mut history = History::new(seed);
            history.sim.disk().crash_after(operations);
            history.live(STEPS);
            let is_past_the_end = !history.sim.disk().has_crashed();
            history.random = Rng::with_seed(seed << 32 | operations);
            history.crash(true);
            let found = history.finish();
            if is_past_the_end {
                assert!(found > 0);
                break;
            }
        }
    }
}

#[test]
fn what_was_confirmed_survives_crash_after_crash() {
    let (mut found, mut has_paged) = (0, false);
    for seed in seeds(0..sized(3, 10)) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        for _ in 0..5 {
            let (disk, random) = (history.sim.disk(), &mut history.random);
            let fails_a_sync = random.u8(..5) == 0;
            match fails_a_sync {
                true => disk.fail_sync_after(random.u64(..80)),
                false => disk.crash_after(random.u64(..500)),
            }
            history.live(350);
            let has_cause = fails_a_sync || history.sim.disk().has_crashed();
            assert!(has_cause || history.sim.disk_error.is_none());
            history.crash(fails_a_sync);
        }
        has_paged |= history.has_paged;
        found += history.finish();
    }
    assert!(found > 0 && (has_paged || std::env::var("FRESHMQ_SEEDS").is_ok()));
}
