//! Random histories, held to three promises: the newest price, isolation, and that every message
//! is accounted for. Publishers, homes and subscribers are on different shards, the rings hold two
//! envelopes, and shards take their turns, and reload their limits, in random order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use freshmq::codec::amqp::{DeliveryState, SenderSettleMode};

use crate::harness::*;

const TOPICS: [&str; 2] = ["topic://P.one", "topic://P.two"];
const WILDCARD: &str = "topic://P.*";

struct Sent {
    label: String,
    topic: usize,
    publisher: usize,
    expires: bool,
}

struct Subscriber {
    peer: PeerId,
    topics: Range<usize>,
    settles: bool,
    /// Messages numbered from here on were sent after it had seen its attach answered.
    since: Option<usize>,
    /// Its deliveries that it has not settled, and those that it gave back.
    unsettled: BTreeSet<usize>,
    released: BTreeSet<usize>,
    seen: usize,
}

struct History {
    sim: Sim,
    random: Rng,
    publishers: [PeerId; 2],
    /// A subscriber that keeps up, beside the others. It shows each topic's true order.
    healthy: PeerId,
    subscribers: Vec<Subscriber>,
    has_lost_a_subscriber: bool,
    sent: Vec<Sent>,
}

/// A label is the key and then the message's number.
fn number_of(label: &str) -> usize {
    label[1..].parse().unwrap()
}

fn keyed_policy(random: &mut Rng) -> String {
    let limit = random
        .choice(["0", "1", "3", "20", "'0.5x prefetch'"])
        .unwrap();
    let [grace, socket_grace] = [(); 2].map(|()| random.choice([0, 0, 30]).unwrap());
    let (bytes_max, advises) = (random.choice(["2KiB", "64MiB"]).unwrap(), random.bool());
    format!(
        "key = 'TICKER'\npending-limit = {limit}\npending-bytes-max = '{bytes_max}'\n\
         eviction-grace = '{grace}ms'\nsocket-grace = '{socket_grace}ms'\n\
         advise-discards = {advises}"
    )
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut sim = Sim::with_limits("idle-timeout = 0", &keyed_policy(&mut random));
        Self {
            publishers: [(); 2].map(|()| sim.attach(PUBLISHERS, &sender(None))),
            healthy: sim.subscriber(WILDCARD, AMPLE),
            sim,
            random,
            subscribers: Vec::new(),
            has_lost_a_subscriber: false,
            sent: Vec::new(),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..100) {
            0..50 => drop(self.sim.turn(self.random.usize(..3))),
            50..60 => (0..self.random.usize(1..6)).for_each(|_| self.publish()),
            60..62 => self.sim.skip(ms(self.random.u64(..25))),
            62..66 => self.sim.run(),
            66..68 => self.subscribe(),
            69 => self.reload(),
            _ if self.subscribers.is_empty() => {}
            68 if self.random.bool() => {
                self.has_lost_a_subscriber = true;
                let leaver = self.random.usize(..self.subscribers.len());
                self.sim[self.subscribers.swap_remove(leaver).peer].unplug();
            }
            _ => self.consume(),
        }
        self.sim.totals();
    }

    fn reload(&mut self) {
        let (shard, policy) = (self.random.usize(..3), keyed_policy(&mut self.random));
        let config = format!("[[topic]]\nmatch = '>'\n{policy}");
        self.sim.reload_shards(shard..shard + 1, &config);
    }

    fn publish(&mut self) {
        let random = &mut self.random;
        let key = random.choice("AAAAABBCDEFGx".as_bytes()).unwrap();
        let label = format!("{}{}", *key as char, self.sent.len());
        let sent = Sent {
            label: label.clone(),
            topic: random.usize(..2),
            publisher: random.usize(..2),
            expires: random.u8(..10) == 0,
        };
        let price = Price::new(&label).to(TOPICS[sent.topic]);
        let price = price.ttl_ms(if sent.expires { 40 } else { 0 });
        let padding = random.choice([0, 0, 0, 900]).unwrap();
        self.sim[self.publishers[sent.publisher]].send(&price.padding(padding));
        self.sent.push(sent);
    }

    fn subscribe(&mut self) {
        let (random, peer) = (&mut self.random, self.sim.socket(SUBSCRIBERS));
        let choices = [(TOPICS[0], 0..1), (TOPICS[1], 1..2), (WILDCARD, 0..2)];
        let (address, topics) = random.choice(choices).unwrap();
        let mode = random.choice([SenderSettleMode::Settled, SenderSettleMode::Unsettled]);
        let client = &mut self.sim[peer];
        client.reads = false;
        client.frame_bytes_max = 512;
        client.window = random.choice([1, 3, 1000]).unwrap();
        client.wire().capacity = random.choice([100, 1000, 100_000]).unwrap();
        client.open(None);
        client.attach(&receiver(address, mode.unwrap()));
        self.subscribers.push(Subscriber {
            peer,
            topics,
            settles: mode == Some(SenderSettleMode::Unsettled),
            since: None,
            unsettled: BTreeSet::new(),
            released: BTreeSet::new(),
            seen: 0,
        });
    }

    fn consume(&mut self) {
        let random = &mut self.random;
        let subscriber = random.choice(&mut self.subscribers).unwrap();
        let peer = &mut self.sim[subscriber.peer];
        match random.u8(..4) {
            0 => peer.grant(random.choice([0, 1, 1, 3, 30]).unwrap()),
            1 => {
                if let Some(&place) = random.choice(&subscriber.unsettled) {
                    let release = random.u8(..3) == 0;
                    subscriber.settle(peer, place, release);
                }
            }
            _ => {
                peer.read(random.usize(..2000));
                subscriber.note(peer, self.sent.len());
            }
        }
    }

    /// With the others as stalled as they are, and no time passing.
    fn check_isolation(&mut self) {
        self.sim.run();
        for (index, &publisher) in self.publishers.iter().enumerate() {
            let sent = self.sent.iter().filter(|sent| sent.publisher == index);
            let outcomes = self.sim[publisher].outcomes.iter();
            let accepted = outcomes.filter(|(_, outcome)| outcome == "accepted");
            assert_eq!(accepted.count(), sent.count());
        }
        let got: Vec<_> = self.sim[self.healthy].labels();
        let got: Vec<_> = got.into_iter().map(number_of).collect();
        for (topic, publisher) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let belongs = |&number: &usize| {
                let sent = &self.sent[number];
                (sent.topic, sent.publisher, sent.expires) == (topic, publisher, false)
            };
            let got: Vec<_> = got.iter().copied().filter(belongs).collect();
            assert_eq!(
                got,
                (0..self.sent.len()).filter(belongs).collect::<Vec<_>>()
            );
        }
    }

    fn catch_up(&mut self) {
        for subscriber in &self.subscribers {
            let peer = &mut self.sim[subscriber.peer];
            (peer.reads, peer.window) = (true, AMPLE);
            peer.grant(AMPLE);
        }
        self.sim.run();
        for subscriber in &mut self.subscribers {
            let peer = &mut self.sim[subscriber.peer];
            subscriber.note(peer, self.sent.len());
            while let Some(&place) = subscriber.unsettled.first() {
                subscriber.settle(peer, place, false);
            }
        }
        // An advisory that is still to come holds the message that it is about.
        self.sim.advance(ms(100));
    }

    fn check_newest_price(&self) {
        let order = self.sim[self.healthy].labels();
        let sequence_of: BTreeMap<_, _> = order.iter().zip(0..).map(|(&l, n)| (l, n)).collect();
        let key = |label: &str| {
            let topic = self.sent[number_of(label)].topic;
            key_of(label).map(|key| (topic, key.to_owned()))
        };
        // The last entry for a key stays.
        let newest = order.iter().filter_map(|&label| Some((key(label)?, label)));
        let mut newest: BTreeMap<_, _> = newest.collect();
        // One that expired before anybody got it may have been its key's newest.
        for (number, sent) in self.sent.iter().enumerate() {
            if !sequence_of.contains_key(&*sent.label) {
                newest.retain(|own, label| {
                    let known = number_of(label);
                    let is_later = known > number && self.sent[known].publisher == sent.publisher;
                    is_later || Some(own) != key(&sent.label).as_ref()
                });
            }
        }

        for subscriber in &self.subscribers {
            let mut last = BTreeMap::new();
            for (place, label) in self.sim[subscriber.peer].labels().into_iter().enumerate() {
                let Some(key) = key(label) else { continue };
                assert!(subscriber.topics.contains(&key.0));
                if let Some((before, earlier)) = last.insert(key, (place, label)) {
                    let comes_again = earlier == label && subscriber.released.contains(&before);
                    let is_newer = sequence_of[earlier] < sequence_of[label];
                    assert!(is_newer || comes_again, "{label} after {earlier}");
                }
            }
            for (key, &label) in &newest {
                let number = number_of(label);
                let is_owed = subscriber.topics.contains(&key.0)
                    && Some(number) >= subscriber.since
                    && !self.sent[number].expires;
                if is_owed {
                    let &(place, got) = last.get(key).unwrap_or_else(|| panic!("no {label}"));
                    assert_eq!(got, label);
                    assert!(
                        !subscriber.released.contains(&place),
                        "{label} never came back"
                    );
                }
            }
        }
    }

    /// The clients' own counts, against the broker's.
    fn check_accounts(&self) {
        let totals = self.sim.totals();
        assert_eq!(totals.topics.published, self.sent.len() as u64);
        let counters = totals.subscriptions;
        assert_eq!((counters.pending, counters.in_flight), (0, 0));
        assert_eq!(totals.held_bytes, 0);
        let mut accepted = self.sim[self.healthy].received.len();
        for subscriber in &self.subscribers {
            accepted += self.sim[subscriber.peer].received.len() - subscriber.released.len();
        }
        // What was written to a socket that was then unplugged is settled and never seen.
        assert!(counters.settled >= accepted as u64);
        assert!(self.has_lost_a_subscriber || counters.settled == accepted as u64);
    }
}

impl Subscriber {
    fn note(&mut self, peer: &Peer, sent: usize) {
        if peer.attached {
            self.since.get_or_insert(sent);
        }
        if self.settles {
            self.unsettled.extend(self.seen..peer.received.len());
        }
        self.seen = peer.received.len();
    }

    fn settle(&mut self, peer: &mut Peer, place: usize, release: bool) {
        self.unsettled.remove(&place);
        let mut state = DeliveryState::Accepted;
        if release {
            self.released.insert(place);
            state = DeliveryState::Released;
        }
        let id = peer.received[place].id;
        peer.settle(id, id, state);
    }
}

#[test]
fn random_histories_keep_the_promises() {
    let mut evicted = 0;
    for seed in seeds(0..sized(10, 80)) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        (0..600).for_each(|_| history.step());
        history.check_isolation();
        history.catch_up();
        history.check_newest_price();
        history.check_accounts();
        evicted += history.sim.counters().evicted;
    }
    assert!(evicted > 0, "the histories never evict");
}

/// One subscriber from the start, so that what it must account for is known exactly.
#[test]
fn every_message_is_received_or_counted_as_lost_under_each_way_to_evict() {
    for seed in seeds(0..sized(30, 200)) {
        let mut random = Rng::with_seed(seed);
        let evictions = ["key = 'TICKER'", "eviction = 'oldest-lowest-priority'", ""];
        let (eviction, limit) = (random.choice(evictions).unwrap(), random.u64(..6));
        let mut sim = Sim::new(&format!("{eviction}\npending-limit = {limit}"));
        let (feed, slow) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, 0));
        for number in 0..60 {
            let label = format!("{}{number}", random.choice(["A", "B", "C", "x"]).unwrap());
            let ttl_ms = random.choice([0, 0, 5, 50]).unwrap();
            sim[feed].send(&Price::new(&label).priority(random.u8(..3)).ttl_ms(ttl_ms));
            match random.u8(..4) {
                0 => sim[slow].grant(random.u32(..4)),
                1 => sim.advance(ms(random.u64(..10))),
                _ => drop(sim.turn(random.usize(..3))),
            }
        }
        sim.run();
        let (counters, received) = (sim.counters(), sim[slow].received.len() as u64);
        assert_eq!(
            (counters.entered, counters.settled),
            (60, received),
            "seed {seed}"
        );
        assert!(counters.pending <= limit + 3, "seed {seed}");
        sim.grant(slow, AMPLE);
        let (counters, received) = (sim.counters(), sim[slow].received.len() as u64);
        assert_eq!(
            counters.evicted + counters.expired,
            60 - received,
            "seed {seed}"
        );
        assert_eq!(sim.totals().held_bytes, 0, "seed {seed}");
    }
}
