//! Several real shards on one thread, with a virtual clock, sockets in memory and rings of two.
//!
//! A shard turns only when a driver would have woken it: by its doorbell, a socket or a timer. So a
//! lost wake-up shows as a message that never comes.

mod attaches;
mod bus;
mod connection;
mod crossings;
mod disk;
mod handles;
mod net;
mod operator;
mod peer;
mod pipe;
mod price;
mod received;
#[path = "../../support/seeds.rs"]
mod seeds;
#[path = "../../support/size.rs"]
mod size;
mod steps;
pub mod transcript;
mod want;

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::{Index, IndexMut, Range};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Wake;
use std::time::Duration;

pub use attaches::*;
pub use bus::{Node, encode_request, token};
pub use crossings::Crossings;
use disk::DiskThread;
pub use disk::{DISK_BYTES, IDLE_MS};
use freshmq::codec::amqp::{Attach, SenderSettleMode};
use freshmq::config::Config;
use freshmq::engine::{Attempt, ClientId, Counters, Now, Restored, Tally, Tick, Totals};
use freshmq::federation::Dial;
use freshmq::message::UnixMillis;
use freshmq::ring::Doorbell;
use freshmq::shard::{Mesh, Shard};
use freshmq::store::{Keeper, SimDisk};
pub use net::{Net, Wan};
pub use operator::queue;
pub use peer::{Peer, TransactionId};
use pipe::{Pipe, Wire};
pub use price::{Price, key_of};
pub use received::Received;
pub use seeds::seeds;
pub use size::sized;
pub use steps::*;
pub use want::*;

/// Where the helpers put each party, so that a message crosses two rings.
pub const PUBLISHERS: usize = 0;
pub const HOME: usize = 1;
pub const SUBSCRIBERS: usize = 2;

pub const TOPIC: &str = "topic://prices";
pub const QUEUE: &str = "queue://orders";
pub const DLQ: &str = "queue://DLQ";
pub const AMPLE: u32 = 1 << 28;

const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 1);
const EPOCH_MS: u64 = 1_800_000_000_000;

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[derive(Clone, Copy, PartialEq)]
pub struct PeerId(usize);

/// Whether a shard is, and how often its doorbell has woken it.
struct Awake(AtomicBool, AtomicU64);

impl Wake for Awake {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
        self.1.fetch_add(1, Relaxed);
    }
}

struct Core {
    shard: Shard<Pipe>,
    doorbell: Doorbell,
    awake: Arc<Awake>,
    clients: Vec<(ClientId, PeerId)>,
    disk: Option<DiskThread>,
}

pub struct Sim {
    cores: Vec<Core>,
    peers: Vec<Peer>,
    config: Arc<Config>,
    ring_capacity: usize,
    tick: Tick,
    /// The wall clock when this broker started.
    epoch_ms: u64,
    disk: Option<SimDisk>,
    starts: u64,
    /// It takes no more connections.
    pub is_stopping: bool,
    /// What its shards have asked for, and `Net` has yet to connect.
    dials: Vec<(usize, Dial)>,
    /// Logins that wait for the thread that hashes, and how many it has been given.
    attempts: Vec<(usize, Attempt)>,
    pub hashes: usize,
    pub is_hashing_stalled: bool,
    /// Where the next socket comes from.
    pub address: SocketAddr,
    /// The first failure of a disk thread since the start.
    pub disk_error: Option<String>,
    /// A shard that gets no turns, as if its thread were descheduled.
    pub frozen: Option<usize>,
}

impl Sim {
    /// Three shards, with every topic's home on the middle one. `policy` is the rest of its entry.
    pub fn new(policy: &str) -> Self {
        Self::with_limits("", policy)
    }

    pub fn with_limits(limits: &str, policy: &str) -> Self {
        let entry = format!("[[topic]]\nmatch = '>'\nshard = {HOME}\n{policy}");
        Self::with_config(3, 2, &format!("[limits]\n{limits}\n{entry}"))
    }

    /// The same for queues, on a broker that closes no connection for its silence.
    pub fn with_queue(policy: &str) -> Self {
        Self::with_entries("", policy, "")
    }

    /// `policy` is for queues and topics alike.
    pub fn with_handling(policy: &str) -> Self {
        Self::with_entries("", policy, policy)
    }

    pub fn with_entries(limits: &str, queues: &str, topics: &str) -> Self {
        let entry = format!("[[queue]]\nmatch = '>'\nshard = {HOME}\n{queues}");
        Self::with_limits(&format!("idle-timeout = 0\n{limits}\n{entry}"), topics)
    }

    pub fn with_config(shards: usize, ring_capacity: usize, toml: &str) -> Self {
        let loaded = freshmq::config::parse(Path::new("sim.toml"), toml);
        Self::of(shards, ring_capacity, loaded.unwrap().config)
    }

    /// One of the brokers of a `Net`.
    pub fn numbered(number: usize, shards: usize, ring_capacity: usize, toml: &str) -> Self {
        let loaded = freshmq::config::parse(Path::new("sim.toml"), toml);
        let mut config = loaded.unwrap().config;
        config.identity = number as u64 + 1;
        Self::of(shards, ring_capacity, config)
    }

    fn of(shards: usize, ring_capacity: usize, config: Config) -> Self {
        transcript::started();
        let mut sim = Self {
            cores: Vec::new(),
            peers: Vec::new(),
            config: Arc::new(config),
            ring_capacity,
            tick: Tick::ZERO,
            epoch_ms: EPOCH_MS,
            disk: None,
            starts: 0,
            is_stopping: false,
            dials: Vec::new(),
            attempts: Vec::new(),
            hashes: 0,
            is_hashing_stalled: false,
            address: ADDRESS,
            disk_error: None,
            frozen: None,
        };
        sim.start(shards, Vec::new());
        sim
    }

    fn start(&mut self, shards: usize, stores: Vec<(Restored, Keeper<SimDisk>)>) {
        let doorbells: Vec<_> = (0..shards).map(|_| Doorbell::default()).collect();
        let ringers: Vec<_> = doorbells.iter().map(Doorbell::ringer).collect();
        let meshes = Mesh::connect(&ringers, self.ring_capacity);
        let mut stores = stores.into_iter();
        let core = |(doorbell, mesh): (Doorbell, _)| {
            let store = stores.next();
            let (storage, disk) =
                (store.map(|own| DiskThread::start(own, doorbell.ringer()))).unzip();
            Core {
                shard: Shard::new(mesh, self.config.clone(), self.now(), storage),
                doorbell,
                awake: Arc::new(Awake(true.into(), 0.into())),
                clients: Vec::new(),
                disk,
            }
        };
        self.cores = doorbells.into_iter().zip(meshes).map(core).collect();
        (self.disk_error, self.is_stopping) = (None, false);
    }

    pub fn shards(&self) -> usize {
        self.cores.len()
    }

    pub fn wall_ms(&self) -> u64 {
        self.epoch_ms + self.tick.since(Tick::ZERO).as_millis() as u64
    }

    fn now(&self) -> Now {
        let (tick, wall) = (self.tick, UnixMillis(self.wall_ms()));
        Now { tick, wall }
    }

    /// A socket on which nothing has been said.
    pub fn socket(&mut self, shard: usize) -> PeerId {
        let (address, listener) = (self.address, self.config.listeners.first().cloned());
        self.plug(shard, |shard, now, pipe| {
            shard.accept(now, (address, listener), |_| Ok(pipe))
        })
    }

    /// How many there have been.
    pub fn sockets(&self) -> usize {
        self.cores.iter().map(|core| core.clients.len()).sum()
    }

    /// As a driver asks before it gives a shard another.
    pub fn has_room_for_socket(&mut self, shard: usize) -> bool {
        let now = self.now();
        self.cores[shard].shard.has_room_for(now, self.address)
    }

    fn plug(
        &mut self,
        shard: usize,
        add: impl FnOnce(&mut Shard<Pipe>, Now, Pipe) -> std::io::Result<ClientId>,
    ) -> PeerId {
        let wire = Rc::new(RefCell::new(Wire {
            capacity: usize::MAX,
            ..Wire::default()
        }));
        transcript::plugged(&wire.borrow(), shard);
        let now = self.now();
        let (core, peer) = (&mut self.cores[shard], PeerId(self.peers.len()));
        let client = add(&mut core.shard, now, Pipe(wire.clone())).unwrap();
        core.clients.push((client, peer));
        core.awake.0.store(true, Relaxed);
        self.peers.push(Peer::new(wire));
        peer
    }

    /// Room for another link in a peer's session.
    pub fn link(&mut self, beside: PeerId) -> PeerId {
        self.peers.push(self[beside].sibling());
        PeerId(self.peers.len() - 1)
    }

    /// Room for a link in a new session of a peer's connection.
    pub fn session(&mut self, beside: PeerId) -> PeerId {
        self.peers.push(self[beside].cousin());
        PeerId(self.peers.len() - 1)
    }

    /// Opens a connection and asks for a link, without running.
    pub fn connect(&mut self, shard: usize, attach: &Attach<'_>) -> PeerId {
        let peer = self.socket(shard);
        self[peer].open(None);
        self[peer].attach(attach);
        peer
    }

    /// Connects, and runs until the broker has answered.
    pub fn attach(&mut self, shard: usize, attach: &Attach<'_>) -> PeerId {
        let peer = self.connect(shard, attach);
        self.run();
        peer
    }

    pub fn publisher(&mut self, address: &str) -> PeerId {
        self.attach(PUBLISHERS, &sender(Some(address)))
    }

    /// A subscriber that takes its messages settled.
    pub fn subscriber(&mut self, address: &str, credit: u32) -> PeerId {
        let peer = self.attach(SUBSCRIBERS, &receiver(address, SenderSettleMode::Settled));
        self.grant(peer, credit);
        peer
    }

    /// A subscriber that must settle its messages.
    pub fn settling_subscriber(&mut self, address: &str, credit: u32) -> PeerId {
        let peer = self.attach(SUBSCRIBERS, &receiver(address, SenderSettleMode::Unsettled));
        self.grant(peer, credit);
        peer
    }

    /// Sends a message for each word, each in a turn of its own.
    pub fn publish(&mut self, publisher: PeerId, labels: &str) {
        for label in labels.split_whitespace() {
            self.send(publisher, Price::new(label));
        }
    }

    pub fn send(&mut self, publisher: PeerId, price: Price<'_>) {
        self[publisher].send(&price);
        self.run();
    }

    pub fn grant(&mut self, subscriber: PeerId, credit: u32) {
        self[subscriber].grant(credit);
        self.run();
    }

    /// Grants credit, and returns the labels that then arrive.
    pub fn take(&mut self, subscriber: PeerId, credit: u32) -> String {
        let before = self[subscriber].received.len();
        self.grant(subscriber, credit);
        self[subscriber].labels()[before..].join(" ")
    }

    /// Gives a shard one turn if it would be awake. Returns whether it was.
    pub fn turn(&mut self, shard: usize) -> bool {
        if self.frozen == Some(shard) {
            return false;
        }
        let (now, core) = (self.now(), &mut self.cores[shard]);
        let mut awake = core.awake.0.swap(false, Relaxed);
        let is_due = |(own, _): &mut (usize, _)| *own == shard && !self.is_hashing_stalled;
        for (_, attempt) in self.attempts.extract_if(.., is_due) {
            core.shard.verified(attempt.verify());
            (self.hashes, awake) = (self.hashes + 1, true);
        }
        awake |= core.shard.next_due().is_some_and(|due| due <= self.tick);
        for &(client, peer) in &core.clients {
            let mut wire = self.peers[peer.0].wire();
            if std::mem::take(&mut wire.became_readable) {
                core.shard.readable(client);
                awake = true;
            }
            if wire.refused && wire.to_peer.len() < wire.capacity {
                wire.refused = false;
                core.shard.writable(client);
                awake = true;
            }
        }
        if awake {
            core.doorbell.unpark();
            if core.doorbell.take_knock() {
                core.shard.sweep();
            }
            while let Some(dial) = core.shard.next_dial(now.tick) {
                self.dials.push((shard, dial));
            }
            core.shard.turn(now);
            core.shard.note_turn_end(now.tick);
            self.attempts
                .extend(core.shard.next_attempt().map(|own| (shard, own)));
            let waker = core.awake.clone().into();
            if !core.doorbell.park(&waker, || core.shard.has_work()) {
                core.awake.0.store(true, Relaxed);
            }
        }
        awake
    }

    /// Runs until every shard is parked and every peer that reads has read. No time passes.
    pub fn run(&mut self) {
        for _ in 0..5_000_000 {
            let turns = (0..self.cores.len()).filter(|&shard| self.turn(shard));
            let mut busy = turns.count() > 0;
            for shard in 0..self.cores.len() {
                busy |= self.turn_disk(shard);
            }
            for peer in self.peers.iter_mut().filter(|peer| peer.reads) {
                busy |= peer.read(usize::MAX);
            }
            if !busy {
                return;
            }
        }
        panic!("the shards never park");
    }

    /// Moves the clock without running.
    pub fn skip(&mut self, duration: Duration) {
        self.tick = self.tick + duration;
    }

    /// Runs while the clock moves from each timer to the next.
    pub fn advance(&mut self, duration: Duration) {
        transcript::waited(duration);
        let end = self.tick + duration;
        self.run();
        while self.tick < end {
            let running = (0..self.shards()).filter(|&shard| self.frozen != Some(shard));
            let timers = running.filter_map(|shard| self.cores[shard].shard.next_due());
            let disks = self
                .cores
                .iter()
                .filter_map(|core| core.disk.as_ref()?.next_due());
            self.tick = timers.chain(disks).fold(end, Tick::min);
            self.run();
        }
    }

    /// As SIGHUP does. The homes stay where they are, whatever `toml` pins.
    pub fn reload(&mut self, toml: &str) {
        self.reload_shards(0..self.shards(), toml);
        self.run();
    }

    /// Without running, since each shard takes up a config in its own time.
    pub fn reload_shards(&mut self, shards: Range<usize>, toml: &str) {
        let next = freshmq::config::parse(Path::new("sim.toml"), toml).unwrap();
        let (now, config) = (
            self.now(),
            Arc::new(self.config.with_policies_of(next.config)),
        );
        for core in &mut self.cores[shards] {
            core.shard.reload(now, config.clone());
            core.awake.0.store(true, Relaxed);
        }
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.dials.clear();
        let now = self.now();
        for core in &mut self.cores {
            core.shard.stop(now);
            core.awake.0.store(true, Relaxed);
        }
    }

    /// Also checks that every message is accounted for.
    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for core in &self.cores {
            totals += core.shard.totals();
        }
        assert_adds_up(totals.subscriptions);
        assert_adds_up(totals.queues);
        totals
    }

    pub fn conversions(&self) -> u64 {
        self.cores.iter().map(|core| core.shard.conversions()).sum()
    }

    pub fn counters(&self) -> Counters {
        self.totals().subscriptions
    }

    pub fn tallies(&self) -> Vec<Tally> {
        let tallies = self
            .cores
            .iter()
            .flat_map(|core| core.shard.tallies(self.now().tick));
        tallies.collect()
    }
}

#[allow(dead_code, reason = "only `tests/system` uses these")]
impl Sim {
    pub fn has_full_ring(&mut self, shard: usize) -> bool {
        self.cores[shard].shard.has_full_ring()
    }

    /// Of a shard that is parked, this means that a wake-up was lost.
    pub fn has_work(&mut self, shard: usize) -> bool {
        self.cores[shard].shard.has_work()
    }

    /// After `stop`: whether every shard's thread would have ended.
    pub fn has_wound_down(&mut self) -> bool {
        let busy = self.cores.iter_mut().map(|core| !core.shard.wind_down());
        busy.filter(|&is_busy| is_busy).count() == 0
    }
}

fn assert_adds_up(counters: Counters) {
    let Counters {
        entered,
        settled,
        in_flight,
        pending,
        evicted,
        expired,
        dead_lettered,
        discarded,
    } = counters;
    let gone = settled + evicted + expired + dead_lettered + discarded;
    assert_eq!(entered, in_flight + pending + gone, "{counters:?}");
}

/// Asserts that the broker gave an error with this condition, and these words in its description.
#[track_caller]
pub fn assert_error(error: &Option<String>, condition: &str, words: &str) {
    let error = error.as_deref().expect("the broker gave no error");
    assert!(error.starts_with(condition), "{error}");
    assert!(error.contains(words), "{error}");
}

impl Index<PeerId> for Sim {
    type Output = Peer;

    fn index(&self, id: PeerId) -> &Peer {
        &self.peers[id.0]
    }
}

impl IndexMut<PeerId> for Sim {
    fn index_mut(&mut self, id: PeerId) -> &mut Peer {
        &mut self.peers[id.0]
    }
}
