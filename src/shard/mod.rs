//! One core's share of the broker: its connections, handles, engine and rings, joined by `turn`.
//!
//! Both drivers and the test harness call the same turn. They supply the sockets and the time,
//! and say when a socket that refused can be tried again.

mod buffers;
mod client;
mod handles;
mod input;
mod inquiries;
mod mesh;
mod output;
#[cfg(feature = "internals")]
mod probes;
mod sockets;
mod storage;
mod talk;
mod tunnel;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use buffers::Budget;
pub use client::Socket;
use client::{Client, InputState, OutputState, Traffic};
use handles::Handles;
pub use handles::{
    Batch, Consume, Delivered, Ended, Flow, Handed, Item, Line, Next, Origin, Receipt, Refusals,
    Request, Status, Target, Word, Work,
};
use input::Input;
use inquiries::Drafts;
pub use inquiries::{Clientele, Inquiry};
pub use mesh::Mesh;
use output::Output;
use slotmap::SlotMap;
use storage::DiskRings;
pub use storage::{DiskEnds, Storage};
use talk::Talk;

use crate::config::{Config, Listener};
use crate::engine::{Attempt, ClientId, Engine, Now, Owner, Roster, Tick, Totals, Verified};
use crate::federation::{Dial, Dialers, Link};
use crate::protocol::detection::{Arrival, Detector, TurnedAway};

pub struct Shard<S> {
    engine: Engine,
    mesh: Mesh,
    disk: Option<DiskRings>,
    handles: Handles,
    dialers: Dialers,
    turned_away: TurnedAway,
    clients: SlotMap<ClientId, Client<S>>,
    roster: Roster<ClientId>,
    drafts: Drafts,
    /// Clients whose sockets may have input, taken in turn.
    to_read: VecDeque<ClientId>,
    /// The same, but left unread until other shards have caught up.
    held: Vec<ClientId>,
    held_since: Tick,
    to_write: VecDeque<ClientId>,
    input: Input,
    output: Output,
}

impl<S: Socket> Shard<S> {
    pub fn new(mesh: Mesh, config: Arc<Config>, now: Now, storage: Option<Storage>) -> Self {
        let (restored, disk) = storage.map(|own| (own.restored, own.rings)).unzip();
        let buffer_bytes_max = config.limits.buffer_bytes_max;
        Self {
            dialers: Dialers::new(&config, mesh.place()),
            engine: Engine::new(mesh.place(), mesh.memory.clone(), config, now, restored),
            disk,
            mesh,
            handles: Handles::default(),
            turned_away: TurnedAway::default(),
            clients: SlotMap::default(),
            roster: Roster::default(),
            drafts: Drafts::default(),
            to_read: VecDeque::new(),
            held: Vec::new(),
            held_since: Tick::ZERO,
            to_write: VecDeque::new(),
            input: Input::new(Budget::new(buffer_bytes_max)),
            output: Output::new(Budget::new(buffer_bytes_max)),
        }
    }

    pub fn turn(&mut self, now: Now) {
        self.engine.begin_turn(now);
        self.read_sockets();
        self.handles.take_input(&mut self.engine);
        self.mesh.receive(&mut self.engine);
        if let Some(disk) = &mut self.disk {
            disk.receive(&mut self.engine);
        }
        self.engine.dispatch();
        if let Some(disk) = &mut self.disk {
            disk.send(&mut self.engine);
        }
        // Before the writes, so that other shards do theirs at the same time.
        self.mesh.send(&mut self.engine);
        self.hand_out_events();
        for behind in [false, true] {
            self.handles.deliver(&mut self.engine, behind);
            self.write_sockets(behind);
        }
        self.output.end_turn();
        self.engine.end_turn();
        if !self.drafts.is_empty() {
            self.go_on_answering();
        }
    }

    /// Whether to turn again at once. If not, the next turn can wait for a socket, the doorbell
    /// or `next_due`.
    pub fn has_work(&mut self) -> bool {
        !self.to_read.is_empty()
            || !self.to_write.is_empty()
            || (!self.held.is_empty() && self.takes_all_input())
            || self.engine.has_work()
            || !self.drafts.is_empty()
            || self.handles.has_work(&self.engine)
            || self.mesh.has_work(&mut self.engine)
            || (self.disk.as_mut()).is_some_and(|disk| disk.has_work(&self.engine))
    }

    pub fn next_due(&self) -> Option<Tick> {
        self.engine
            .next_due()
            .into_iter()
            .chain(self.dialers.next_due())
            .min()
    }

    /// If not, the socket should be closed, and the log has why.
    pub fn has_room_for(&mut self, now: Now, peer: SocketAddr) -> bool {
        self.engine.begin_turn(now);
        self.engine.has_room_for_socket(peer)
    }

    /// Adds a client. `open` makes its socket, and keeps the id for reporting readiness.
    pub fn accept(
        &mut self,
        now: Now,
        (peer, listener): (SocketAddr, Option<Listener>),
        open: impl FnOnce(ClientId) -> io::Result<S>,
    ) -> io::Result<ClientId> {
        let turned_away = self.turned_away.clone();
        let is_tls = listener.as_ref().is_some_and(|own| own.tls.is_some());
        self.add(now, (peer, is_tls), open, |engine, _| {
            let arrival = Arrival {
                peer,
                listener: listener.unwrap_or_default(),
                login_deadline: now.tick + engine.limits().login_timeout,
                is_tunnelled: false,
            };
            Talk::Unknown(Box::new(Detector::new(arrival, turned_away)))
        })
    }

    /// Looked for after each turn: a login for another thread to check. It is answered by `verified`.
    #[inline]
    pub fn next_attempt(&mut self) -> Option<Attempt> {
        self.engine.next_attempt()
    }

    pub fn verified(&mut self, verified: Verified) {
        self.engine.verified(verified);
    }

    /// A link that should be connected now. It is answered by `dialled` or `dial_failed`.
    #[inline]
    pub fn next_dial(&mut self, now: Tick) -> Option<Dial> {
        self.dialers.next(now)
    }

    pub fn dialled(
        &mut self,
        now: Now,
        (link, peer): (usize, SocketAddr),
        open: impl FnOnce(ClientId) -> io::Result<S>,
    ) -> io::Result<ClientId> {
        let tally = self.dialers.tally(link).ok_or(io::ErrorKind::Interrupted)?;
        let is_tls = self.engine.config().links[link].tls.is_some();
        self.add(now, (peer, is_tls), open, |engine, id| {
            Talk::Link(Box::new(Link::dialled(engine, (id, peer), link, tally)))
        })
    }

    pub fn dial_failed(&mut self, now: Tick, link: usize, error: &io::Error) {
        self.dialers.failed(now, link, &error.to_string());
    }

    fn add(
        &mut self,
        now: Now,
        (peer, is_tls): (SocketAddr, bool),
        open: impl FnOnce(ClientId) -> io::Result<S>,
        talk: impl FnOnce(&Engine, ClientId) -> Talk,
    ) -> io::Result<ClientId> {
        let engine = &mut self.engine;
        engine.begin_turn(now);
        let budgets = (&self.input.budget, &self.output.budget);
        let id = self.clients.try_insert_with_key(|id| {
            let talk = talk(engine, id);
            let traffic = Traffic::new(now.tick, peer, is_tls);
            open(id).map(|socket| Client::new(engine, id, (socket, traffic), budgets, talk))
        })?;
        let is_dialled = matches!(self.clients[id].connection, Talk::Link(_));
        engine.arrive(id, (!is_dialled).then_some(peer));
        self.roster.add(id);
        self.readable(id);
        Ok(id)
    }

    /// Returns the socket, unless its client has gone.
    pub fn readable(&mut self, id: ClientId) -> Option<&mut S> {
        let client = self.clients.get_mut(id)?;
        if client.input == InputState::Drained {
            client.input = InputState::Listed;
            self.to_read.push_back(id);
        }
        Some(&mut client.socket)
    }

    pub fn writable(&mut self, id: ClientId) {
        if let Some(client) = self.clients.get_mut(id)
            && client.output == OutputState::Refused
        {
            client.output = OutputState::Listed;
            self.to_write.push_back(id);
        }
    }

    pub fn reload(&mut self, now: Now, config: Arc<Config>) {
        self.engine.begin_turn(now);
        self.engine.reload(config);
    }

    /// Starts to serve an embedding program's handle.
    pub fn open(&mut self, request: Request) {
        self.handles.open(&mut self.engine, request);
    }

    /// For when the doorbell has had a knock: some ring has room again, or its other end has been
    /// dropped. Returns whether another shard's or the disk thread's has.
    pub fn sweep(&mut self) -> bool {
        self.handles.sweep(&mut self.engine);
        self.mesh.is_broken() || self.disk.as_ref().is_some_and(DiskRings::is_broken)
    }

    /// Whether work can come by a ring, rather than by a socket.
    pub fn has_rings(&self) -> bool {
        self.mesh.place().1 > 1 || !self.handles.is_empty()
    }

    /// Ends every handle and closes every connection. Turns go on until `wind_down` says so.
    pub fn stop(&mut self, now: Now) {
        self.engine.begin_turn(now);
        self.dialers.stop();
        self.engine.abandon_jobs();
        self.handles.stop(&mut self.engine);
        for id in self.clients.keys().collect::<Vec<_>>() {
            self.clients[id].stop(&mut self.engine);
            self.after(id, Ok(()));
        }
    }

    pub fn has_sockets(&self) -> bool {
        !self.clients.is_empty()
    }

    /// After `stop`: whether its clients' last outcomes have been sent to their homes, every other
    /// shard's have come, and its disk thread has been given them all. If not, it has work or will
    /// be woken.
    pub fn wind_down(&mut self) -> bool {
        if self.has_sockets() {
            return false;
        }
        if self.mesh.is_flushed(&mut self.engine) {
            self.mesh.hang_up();
        }
        let has_disk = self.disk.as_ref().is_some_and(|disk| !disk.is_broken());
        self.mesh.has_hung_up()
            && self.mesh.is_silent()
            && !self.engine.has_work()
            && !(has_disk && self.engine.has_batch())
    }

    pub fn totals(&self) -> Totals {
        self.engine.totals()
    }

    fn hand_out_events(&mut self) {
        while let Some((owner, news)) = self.engine.next_link_news() {
            if let Owner::Link(id, _) = owner
                && let Some(client) = self.clients.get_mut(id)
            {
                client.handle_news(&mut self.engine, news);
                self.after(id, Ok(()));
            }
        }
        while let Some((owner, event)) = self.engine.next_event() {
            match owner {
                Owner::Link(id, link) => {
                    if let Some(client) = self.clients.get_mut(id) {
                        let result = client.handle(&mut self.engine, link, event);
                        if let Ok(true) = result {
                            self.readable(id);
                        }
                        self.after(id, result.map(drop));
                    }
                }
                Owner::Handle(id) => self.handles.handle(&mut self.engine, id, event),
            }
        }
    }
}
