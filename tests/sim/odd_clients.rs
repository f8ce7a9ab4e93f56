//! Clients whose every frame is allowed, but who wait for no answer and make no sense. They meet
//! every kind of destination under tight limits. Each request must still be answered, no shard may
//! panic, and afterwards everything must be free again.

use fastrand::Rng;
use freshmq::engine::Tally;

use crate::harness::*;

const ADDRESSES: [&str; 6] = [
    "queue://Q",
    "queue://R",
    "topic://P.one",
    "topic://P.two",
    "Q",
    "P.one",
];
const NAMES: [&str; 2] = ["audit", "books"];
const CLIENT_IDS: [&str; 2] = ["desk", "floor"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Consumer {
        drains: bool,
    },
    Producer,
    /// A producer whose first message may have to wait for room, unanswered.
    Anonymous,
    Coordinator,
}

#[derive(Clone, Copy)]
struct Link {
    peer: PeerId,
    role: Role,
}

/// A connection. It always has the session of `root`, and no link on that handle.
struct Client {
    root: PeerId,
    links: Vec<Link>,
    /// Every one that it has declared, whether or not it is over.
    transactions: Vec<TransactionId>,
}

struct Crowd {
    sim: Sim,
    blocks: bool,
    random: Rng,
    clients: Vec<Client>,
    addresses: Vec<String>,
    /// Links that have asked to end, on connections that were not then unplugged.
    leavers: Vec<(PeerId, PeerId)>,
}

fn pick_lines(random: &mut Rng, choices: &[&[&str]]) -> String {
    let line = |lines: &&[&str]| {
        random
            .choice(*lines)
            .filter(|_| random.u8(..3) == 0)
            .map(|line| format!("{line}\n"))
    };
    choices.iter().filter_map(line).collect()
}

fn config(random: &mut Rng) -> String {
    let limits: &[&[&str]] = &[
        &["queues-max = 2"],
        &["topics-max = 1", "matches-max = 1"],
        &["unsettled-max = 2"],
        &["transaction-bytes-max = '1KiB'"],
    ];
    let handling: &[&[&str]] = &[
        &["attempts-max = 1", "attempts-max = 2"],
        &["redelivery-delay = '5ms'"],
        &[
            "undeliverable = 'other-consumers'",
            "undeliverable = 'dead-letter'",
        ],
        &["lock-duration = '4ms'", "lock-duration = '40ms'"],
        &[
            "dead-letter = 'Q'",
            "dead-letter = 'topic://P.one'",
            "dead-letter = false",
        ],
        &[
            "dead-letter-expired = true",
            "expiry-address = 'topic://P.two'",
        ],
        &["dead-letter-ttl = '9ms'"],
        &["ttl-max = '20ms'", "ttl-clock = 'broker'"],
        &["idle-delete = '3ms'"],
        &["consumer-rate-max = 500"],
        &["groups-max = 1"],
        &["max-size-bytes = '1KiB'"],
        &["max-size-messages = 1", "max-size-messages = 3"],
        &[
            "when-full = 'block'",
            "when-full = 'fail'",
            "when-full = 'drop'",
        ],
        &["block-timeout = '15ms'"],
    ];
    let queue: &[&[&str]] = &[
        &["exclusive = true"],
        &["last-value-key = 'TICKER'", "ring-size = 2"],
    ];
    let topic: &[&[&str]] = &[
        &["pending-limit = 0", "pending-limit = 2"],
        &[
            "key = 'TICKER'",
            "key = 'TICKER'\nkeys-max = 2",
            "eviction = 'oldest-lowest-priority'",
            "eviction = 'none'",
        ],
        &["eviction-grace = '4ms'"],
    ];
    let [limits, queue, of_queues, topic, of_topics] =
        [limits, queue, handling, topic, handling].map(|choices| pick_lines(random, choices));
    let pages = "page-size-bytes = '64KiB'\n";
    format!(
        "[limits]\nidle-timeout = 0\n{limits}[[queue]]\nmatch = '>'\n{queue}{of_queues}{pages}[[topic]]\nmatch = '>'\n{topic}{of_topics}{pages}"
    )
}

impl Crowd {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let config = config(&mut random);
        let sim = Sim::with_config(3, 2, &config);
        Self {
            blocks: config.contains("'block'"),
            sim: match seed % 2 {
                0 => sim,
                _ => sim.stored_on(seed, 8 << 20),
            },
            random,
            clients: Vec::new(),
            addresses: ADDRESSES.map(str::to_owned).into(),
            leavers: Vec::new(),
        }
    }

    fn step(&mut self) {
        if self.clients.len() < 3 {
            return self.connect();
        }
        let client = self.random.usize(..3);
        match self.random.u8(..100) {
            0..17 => drop(self.sim.turn(self.random.usize(..3))),
            17..20 => drop(self.sim.turn_disk(self.random.usize(..3))),
            20..28 => self.sim.run(),
            28..30 => self.sim.skip(ms(self.random.u64(..8))),
            30 => self.disconnect(client),
            31 => {
                let capacity = self.random.choice([0, 100, usize::MAX]).unwrap();
                self.sim[self.clients[client].root].wire().capacity = capacity;
            }
            32..43 => self.attach(client),
            _ if self.clients[client].links.is_empty() => {}
            43..49 => self.leave(client),
            _ => self.use_link(client),
        }
    }

    fn connect(&mut self) {
        let (shard, id) = (
            self.random.usize(..3),
            self.random.choice(CLIENT_IDS).unwrap(),
        );
        let root = self.sim.socket(shard);
        self.sim[root].frame_bytes_max = 512;
        self.sim[root].window = self.random.choice([1, 3, AMPLE]).unwrap();
        let is_sole = self.random.u8(..3) == 0;
        self.sim.act(root, |peer| peer.open_as(id, is_sole));
        if self.sim[root].closed.is_none() {
            let (links, transactions) = (Vec::new(), Vec::new());
            self.clients.push(Client {
                root,
                links,
                transactions,
            });
        }
    }

    fn disconnect(&mut self, client: usize) {
        let root = self.clients.swap_remove(client).root;
        if self.random.bool() {
            self.sim[root].wire().capacity = usize::MAX;
            self.sim[root].close();
            self.leavers.push((root, root));
        } else {
            self.sim[root].unplug();
            self.leavers.retain(|&(own, _)| own != root);
        }
    }

    fn attach(&mut self, client: usize) {
        let (client, random) = (&mut self.clients[client], &mut self.random);
        let peer = match random.u8(..4) {
            0 => self.sim.session(client.root),
            _ => self.sim.link(client.root),
        };
        let address = random.choice(&self.addresses).unwrap();
        let (role, attach) = match random.u8(..12) {
            0 | 1 => (Role::Coordinator, Some(coordinator())),
            2 => (
                Role::Producer,
                random
                    .choice(["temporary-queue", "temporary-topic"])
                    .map(creator),
            ),
            3 | 4 => (Role::Anonymous, Some(sender(None))),
            5 => (Role::Producer, Some(sender(Some(address)))),
            _ => (Role::Consumer { drains: false }, None),
        };
        if let Some(attach) = attach {
            self.sim[peer].attach(&attach);
        } else {
            self.sim[peer].consume(any_want(random, address));
            self.sim[peer].grant(random.u32(..5));
        }
        client.links.push(Link { peer, role });
    }

    fn leave(&mut self, client: usize) {
        let client = &mut self.clients[client];
        // Often the newest, whose attach may be unanswered.
        let newest = client.links.len() - 1;
        let place = self.random.usize(..=2 * newest).min(newest);
        let link = client.links.remove(place).peer;
        self.leavers.push((client.root, link));
        let peer = &mut self.sim[link];
        match self.random.u8(..3) {
            0 if peer.channel > 0 => return peer.end(),
            1 => peer.close_link(),
            _ => peer.detach(),
        }
        if self.random.bool() {
            peer.settle(0, 50, self.random.choice(OUTCOMES).unwrap());
        }
    }

    fn use_link(&mut self, client: usize) {
        let (client, random) = (&mut self.clients[client], &mut self.random);
        let link = random.choice(&mut client.links).unwrap();
        let peer = &mut self.sim[link.peer];
        let created = peer
            .address
            .take()
            .filter(|own| !self.addresses.contains(own));
        self.addresses
            .extend(created.filter(|own| own.starts_with("$temp.")));
        client.transactions.append(&mut peer.declared);
        let recent = client.transactions.iter().rev().take(2);
        let transaction = random.choice(recent).filter(|_| random.bool());
        match (&mut link.role, transaction) {
            (Role::Consumer { drains }, _) if random.bool() => {
                *drains = random.u8(..3) == 0;
                peer.flow(random.u32(..4), *drains);
            }
            (Role::Consumer { .. }, _) => {
                let recent = random.choice(peer.received.iter().rev().take(4));
                let (first, outcome) = (
                    recent.map_or(0, |one| one.id),
                    random.choice(OUTCOMES).unwrap(),
                );
                match transaction {
                    Some(id) => peer.settle_in(id, first, outcome),
                    None => peer.settle(first, first + random.u32(..3), outcome),
                }
            }
            _ if peer.credit() < 3 => {}
            (Role::Coordinator, Some(id)) => peer.discharge(id, random.bool()),
            (Role::Coordinator, None) => peer.declare(),
            (Role::Producer | Role::Anonymous, _) => {
                for _ in 0..random.usize(1..4) {
                    let price = any_price(random).to(random.choice(&self.addresses).unwrap());
                    match transaction {
                        Some(id) => peer.send_in(id, &price),
                        None => peer.send(&price),
                    }
                }
            }
        }
    }

    /// Makes room for all that the broker has to say.
    fn listen(&mut self) {
        for client in &self.clients {
            self.sim[client.root].wire().capacity = usize::MAX;
            for link in &client.links {
                if let Role::Consumer { drains } = link.role {
                    let peer = &mut self.sim[link.peer];
                    let window = std::mem::replace(&mut peer.window, AMPLE);
                    peer.flow(0, drains);
                    peer.window = window;
                }
            }
        }
        self.sim.run();
    }

    fn check_answers(&mut self) {
        self.listen();
        for client in &self.clients {
            assert_eq!(self.sim[client.root].closed, None);
            for link in &client.links {
                let peer = &self.sim[link.peer];
                if peer.detached.is_none() {
                    let may_wait = link.role == Role::Anonymous && self.blocks;
                    assert!(peer.attached && (peer.unanswered() == 0 || may_wait));
                    let drains = link.role == Role::Consumer { drains: true };
                    assert!(!drains || peer.credit() == 0, "a drain is unanswered");
                }
            }
        }
        for &(_, link) in &self.leavers {
            let peer = &self.sim[link];
            assert!(peer.detached.is_some() || peer.ended || peer.closed.as_deref() == Some(""));
        }
    }

    fn check_that_all_can_be_freed(&mut self) {
        while !self.clients.is_empty() {
            self.disconnect(0);
        }
        let sim = &mut self.sim;
        sim.advance(ms(100));
        sim.assert_nobody_is_left();
        for id in CLIENT_IDS {
            let peer = sim.sole_client(0, id);
            assert_eq!(sim[peer].closed, None);
        }
        for tally in sim.tallies() {
            match tally {
                Tally::Queue { name, counters, .. } if counters.pending > 0 => {
                    sim.consumer(from(&format!("queue://{name}")).presettled(), AMPLE);
                }
                Tally::Subscription {
                    name: Some(name), ..
                } => {
                    let want = from("").durable(&name.name).looked_up();
                    let want = name
                        .client_id
                        .as_ref()
                        .map_or(want.global(), |id| want.client(id));
                    let link = sim.consumer(want, 0);
                    sim.act(link, Peer::close_link);
                }
                _ => {}
            }
        }
        sim.advance(ms(2000));
        for tally in sim.tallies() {
            if let Tally::Queue { name, returns, .. } = tally
                && returns.deferred > 0
            {
                sim.remove_deferred(name.as_str());
            }
        }
        sim.advance(ms(2000));
        // What was in pages has expired only now, into queues that were empty.
        for tally in sim.tallies() {
            if let Tally::Queue { name, .. } = tally {
                sim.consumer(from(&format!("queue://{name}")).presettled(), AMPLE);
            }
        }
        sim.advance(ms(2000));
        let is_subscription = |tally: &Tally| matches!(tally, Tally::Subscription { .. });
        assert_eq!(sim.tallies().into_iter().find(is_subscription), None);
        assert_eq!(sim.totals().held_bytes, 0, "{:?}", sim.tallies());
        assert_eq!((sim.page_files(), &sim.disk_error), (0, &None));
    }
}

fn any_want<'a>(random: &mut Rng, address: &'a str) -> Want<'a> {
    let mut want = from(if random.u8(..6) == 0 {
        "topic://P.*"
    } else {
        address
    });
    let name = random.choice(NAMES).unwrap();
    for _ in 0..random.usize(..4) {
        want = match random.u8(..16) {
            0..4 => want.durable(name),
            4..7 => want.shared(name),
            7 => want.global(),
            8 => want.durable(name).looked_up(),
            9 => want.selector("TICKER <> 'A'"),
            10 => want.no_local(),
            11 => want.browsing(),
            12 => want.dynamic(),
            13 => want.priority(1),
            _ => want.presettled(),
        };
    }
    want
}

fn any_price(random: &mut Rng) -> Price<'static> {
    let mut price = Price::new(random.choice(["A1", "A2", "B1", "C1", "x1"]).unwrap());
    for _ in 0..random.usize(..3) {
        price = match random.u8(..7) {
            0 => price.ttl_ms(random.u32(1..20)),
            1 => price.delay_ms(random.u64(..20)),
            2 => price.priority(random.u8(..12)),
            3 => price.grouped(),
            4 => price.closing_its_group(),
            5 => price.padding(600),
            _ => price.presettled(),
        };
    }
    price.header.durable = random.bool();
    price
}

#[test]
fn odd_clients_are_answered_and_leave_nothing_behind() {
    for seed in seeds(0..sized(8, 75)) {
        println!("seed {seed}");
        let mut crowd = Crowd::new(seed);
        for _ in 0..6 {
            (0..100).for_each(|_| crowd.step());
            crowd.check_answers();
        }
        crowd.check_that_all_can_be_freed();
    }
}
