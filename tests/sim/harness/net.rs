//! Several brokers on one virtual clock, and the lines between them.
//!
//! Brokers are numbered from 0, and a link's address is `broker:NUMBER`, with 1 added for a port.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::ops::{Index, IndexMut};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use freshmq::federation::LinkTally;

use super::pipe::Wire;
use super::{ADDRESS, Sim, ms};

/// The same in each direction.
#[derive(Clone, Copy, Debug)]
pub struct Wan {
    pub delay_ms: u64,
    pub bytes_per_second: usize,
    /// No connection can be made.
    pub is_down: bool,
}

impl Wan {
    pub const LAN: Self = Self::new(1, 100_000_000);

    pub const fn new(delay_ms: u64, bytes_per_second: usize) -> Self {
        Self {
            delay_ms,
            bytes_per_second,
            is_down: false,
        }
    }
}

/// One direction of a connection. Before the narrow part it has a buffer without limit.
struct Line {
    brokers: (usize, usize),
    from: Rc<RefCell<Wire>>,
    to: Rc<RefCell<Wire>>,
    queued: VecDeque<u8>,
    /// With when each arrives.
    flying: VecDeque<(u64, Vec<u8>)>,
    is_deaf: bool,
}

pub struct Net {
    brokers: Vec<Sim>,
    wans: BTreeMap<(usize, usize), Wan>,
    lines: Vec<Line>,
    /// By the broker that sent them and the one that they were for.
    bytes: BTreeMap<(usize, usize), usize>,
    pub now_ms: u64,
    /// How often `advance` moves what is on the lines. A busy line costs turns at each step.
    pub step_ms: u64,
    /// When each connection was asked for.
    pub dialled_at: Vec<u64>,
    /// Hides the property by which freshmq brokers know each other, so a link finds plain AMQP.
    pub is_foreign: bool,
    /// If it is there, it gets what broker 0 says in each step.
    pub recording: Option<Vec<Vec<u8>>>,
}

fn pair((one, other): (usize, usize)) -> (usize, usize) {
    (one.min(other), one.max(other))
}

impl Net {
    /// Each has three shards and a store. Nothing has run yet.
    pub fn new(configs: &[&str]) -> Self {
        let broker = |(number, toml): (usize, &&str)| {
            Sim::numbered(number, 3, 64, toml).stored_on(number as u64, super::DISK_BYTES)
        };
        Self::of(configs.iter().enumerate().map(broker).collect())
    }

    pub fn of(brokers: Vec<Sim>) -> Self {
        Self {
            brokers,
            wans: BTreeMap::new(),
            lines: Vec::new(),
            bytes: BTreeMap::new(),
            now_ms: 0,
            step_ms: 1,
            dialled_at: Vec::new(),
            is_foreign: false,
            recording: None,
        }
    }

    pub fn set_wan(&mut self, one: usize, other: usize, wan: Wan) {
        self.wans.insert(pair((one, other)), wan);
    }

    fn wan(&self, brokers: (usize, usize)) -> Wan {
        self.wans.get(&pair(brokers)).copied().unwrap_or(Wan::LAN)
    }

    pub fn set_clock_ahead(&mut self, broker: usize, by_ms: i64) {
        let epoch_ms = &mut self.brokers[broker].epoch_ms;
        *epoch_ms = epoch_ms.strict_add_signed(by_ms);
    }

    /// From now on, what one broker says on its present connections to the other is lost.
    pub fn deafen(&mut self, from: usize, to: usize) {
        let lines = self
            .lines
            .iter_mut()
            .filter(|line| line.brokers == (from, to));
        lines.for_each(|line| line.is_deaf = true);
    }

    /// Breaks their connections, with all that is on the way, and allows no more until `mend`.
    pub fn cut(&mut self, one: usize, other: usize) {
        let wan = self.wan((one, other));
        self.set_wan(
            one,
            other,
            Wan {
                is_down: true,
                ..wan
            },
        );
        self.unplug(|line| pair(line.brokers) == pair((one, other)));
    }

    /// Breaks their connections so that only `one` notices. `other` hears nothing more on them.
    pub fn cut_one_end(&mut self, one: usize, other: usize) {
        self.deafen(one, other);
        self.unplug(|line| line.brokers == (other, one));
    }

    pub fn mend(&mut self, one: usize, other: usize) {
        let wan = self.wan((one, other));
        self.set_wan(
            one,
            other,
            Wan {
                is_down: false,
                ..wan
            },
        );
    }

    fn unplug(&mut self, goes: impl Fn(&Line) -> bool) {
        for line in self.lines.extract_if(.., |line| goes(line)) {
            let mut wire = line.to.borrow_mut();
            (wire.unplugged, wire.became_readable) = (true, true);
        }
    }

    /// As when its process ends.
    pub fn disconnect(&mut self, broker: usize) {
        self.unplug(|line| line.brokers.0 == broker || line.brokers.1 == broker);
        self.brokers[broker].dials.clear();
    }

    /// Cuts one broker's power, and starts it again on so many shards.
    pub fn crash(&mut self, broker: usize, shards: usize) {
        self.disconnect(broker);
        let sim = &mut self.brokers[broker];
        sim.disk().cut_power();
        sim.restart(shards).unwrap();
    }

    /// The same, with another config.
    pub fn reconfigure(&mut self, broker: usize, toml: &str) {
        let mut config = freshmq::config::parse(Path::new("sim.toml"), toml)
            .unwrap()
            .config;
        config.identity = self.brokers[broker].config.identity;
        self.brokers[broker].config = Arc::new(config);
        self.crash(broker, 3);
    }

    pub fn bytes(&self, from: usize, to: usize) -> usize {
        self.bytes.get(&(from, to)).copied().unwrap_or(0)
    }

    /// Of all of a broker's links together: sent, received and skipped.
    pub fn crossed(&self, broker: usize) -> (u64, u64, u64) {
        let cores = self.brokers[broker].cores.iter();
        let add = |sum: (u64, u64, u64), own: LinkTally| {
            (sum.0 + own.sent, sum.1 + own.received, sum.2 + own.skipped)
        };
        cores
            .flat_map(|core| core.shard.link_tallies())
            .fold((0, 0, 0), add)
    }

    /// Long enough for anything to cross a few fast links.
    pub fn settle(&mut self) {
        self.advance(ms(100));
    }

    pub fn advance(&mut self, duration: Duration) {
        let end_ms = self.now_ms + duration.as_millis() as u64;
        while self.now_ms < end_ms {
            self.step(self.step_ms.min(end_ms - self.now_ms));
        }
    }

    /// The same, in longer steps while no broker is connected.
    pub fn wait(&mut self, duration: Duration) {
        let end_ms = self.now_ms + duration.as_millis() as u64;
        while self.now_ms < end_ms {
            let step_ms = if self.lines.is_empty() { 1000 } else { 10 };
            self.step(step_ms.min(end_ms - self.now_ms));
        }
    }

    fn step(&mut self, step_ms: u64) {
        self.now_ms += step_ms;
        for broker in 0..self.brokers.len() {
            self.brokers[broker].advance(ms(step_ms));
            self.connect(broker);
        }
        self.carry(step_ms);
    }

    fn carry(&mut self, step_ms: u64) {
        for place in 0..self.lines.len() {
            let (wan, line) = (self.wan(self.lines[place].brokers), &mut self.lines[place]);
            let mut said = Vec::from(std::mem::take(&mut line.from.borrow_mut().to_peer));
            if self.is_foreign
                && let Some(at) = said.windows(12).position(|own| own == b"freshmq:link")
            {
                said[at] = b'x';
            }
            if let (Some(steps), 0, false) = (&mut self.recording, line.brokers.0, said.is_empty())
            {
                steps.push(said.clone());
            }
            line.queued.append(&mut said.into());
            let count = (line.queued.len()).min(wan.bytes_per_second * step_ms as usize / 1000);
            if count > 0 {
                *self.bytes.entry(line.brokers).or_default() += count;
                let mut bytes = vec![0; count];
                line.queued.read_exact(&mut bytes).unwrap();
                line.flying
                    .push_back((self.now_ms + wan.delay_ms - 1, bytes));
            }
            let mut to = line.to.borrow_mut();
            while let Some((_, bytes)) = line.flying.pop_front_if(|(at, _)| *at <= self.now_ms) {
                if !line.is_deaf {
                    to.to_broker.extend(bytes);
                    to.became_readable = true;
                }
            }
        }
        self.unplug(|line| {
            line.from.borrow().finished
                && line.queued.is_empty()
                && line.flying.is_empty()
                && !line.is_deaf
        });
    }

    fn connect(&mut self, near: usize) {
        for (shard, dial) in std::mem::take(&mut self.brokers[near].dials) {
            self.dialled_at.push(self.now_ms);
            let port: usize = dial
                .address
                .strip_prefix("broker:")
                .unwrap()
                .parse()
                .unwrap();
            let far = port - 1;
            let is_listening = self.brokers.get(far).is_some_and(|own| !own.is_stopping);
            if !is_listening || self.wan((near, far)).is_down {
                let (tick, core) = (
                    self.brokers[near].tick,
                    &mut self.brokers[near].cores[shard],
                );
                (core.shard).dial_failed(tick, dial.link, &io::ErrorKind::ConnectionRefused.into());
                core.awake.0.store(true, Relaxed);
                continue;
            }
            let near_end = self.brokers[near].plug(shard, |shard, now, pipe| {
                shard.dialled(now, (dial.link, ADDRESS), |_| Ok(pipe))
            });
            let far_shard = self.dialled_at.len() % self.brokers[far].shards();
            let far_end = self.brokers[far].socket(far_shard);
            let [one, other] = [(near, near_end), (far, far_end)].map(|(broker, end)| {
                let peer = &mut self.brokers[broker][end];
                peer.reads = false;
                peer.shared_wire()
            });
            for (brokers, from, to) in [((near, far), &one, &other), ((far, near), &other, &one)] {
                self.lines.push(Line {
                    brokers,
                    from: from.clone(),
                    to: to.clone(),
                    queued: VecDeque::new(),
                    flying: VecDeque::new(),
                    is_deaf: false,
                });
            }
        }
    }
}

#[allow(dead_code, reason = "only `tests/system` uses these")]
impl Net {
    /// Moves the clocks and what is on the lines, without running.
    pub fn skip(&mut self, step_ms: u64) {
        self.now_ms += step_ms;
        for broker in 0..self.brokers.len() {
            self.brokers[broker].skip(ms(step_ms));
            self.connect(broker);
        }
        self.carry(step_ms);
    }

    /// Breaks what `deafen` and `cut_one_end` have left hanging, as TCP does in the end.
    pub fn time_out(&mut self) {
        let deaf = self.lines.iter().filter(|line| line.is_deaf);
        let wires: Vec<_> = deaf.map(|line| line.to.clone()).collect();
        let is_listed = |wire| wires.iter().any(|own| Rc::ptr_eq(own, wire));
        let goes: Vec<_> = (self.lines.iter())
            .filter(|line| is_listed(&line.to) || is_listed(&line.from))
            .map(|line| Rc::as_ptr(&line.to))
            .collect();
        self.unplug(|line| goes.contains(&Rc::as_ptr(&line.to)));
    }

    pub fn are_connected(&self, one: usize, other: usize) -> bool {
        self.lines.iter().any(|line| line.brokers == (one, other))
    }
}

impl Index<usize> for Net {
    type Output = Sim;

    fn index(&self, broker: usize) -> &Sim {
        &self.brokers[broker]
    }
}

impl IndexMut<usize> for Net {
    fn index_mut(&mut self, broker: usize) -> &mut Sim {
        &mut self.brokers[broker]
    }
}
