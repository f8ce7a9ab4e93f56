//! A client that has logged in, and all that it has opened. Sessions are only a part of their
//! consumers' and producers' ids.

mod consuming;
mod errands;
mod opening;
mod sending;
mod transactions;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use errands::Errand;
use slotmap::SlotMap;
use smol_str::SmolStr;
use transactions::Transactions;
use xxhash_rust::xxh3::xxh3_64;

use super::alias::Aliasing;
use super::consumer::Consumer;
use super::fault::{Fault, Reply, class};
use super::producer::Producer;
use super::tokens::Tokens;
use crate::codec::openwire::{Command, ConnectionInfo, ObjectId, RemoveInfo};
use crate::config::Listener;
use crate::engine::{Client, ClientId, Engine, Event, Leaving, LinkId, Origin, Owner, Tick, Timer};
use crate::message::{Kind, Name};
use crate::protocol::detection::Arrival;

/// A session, and a number within it.
type Key = (i64, i64);

/// Whether a frame has been dealt with, or must be offered again after the pause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Taken,
    Waits,
}

enum End {
    Producer(Box<Producer>),
    Consumer(Box<Consumer>),
    /// Owns the temporary destinations, and is told about errands.
    Errands,
}

/// Why nothing is read.
enum Pause {
    /// The next frame needs a producer's window, or the disk, to move.
    Congestion,
    /// What the client does next must find this in force.
    Errand(Errand, Reply),
}

pub struct Party {
    id: ClientId,
    connection_id: SmolStr,
    client_id: SmolStr,
    origin: Origin,
    pub client: Rc<Client>,
    listener: Listener,
    /// For a failover client, what tells this connection from its others.
    instance: Option<u64>,
    is_reconnection: bool,
    ends: SlotMap<LinkId, End>,
    errands: LinkId,
    pause: Option<Pause>,

    producers: BTreeMap<Key, LinkId>,
    /// For messages that fit no producer, as when a failover client repeats a closed one's.
    relay: Option<LinkId>,
    /// What all its producers have sent since they were held back.
    excess_bytes: usize,

    consumers: BTreeMap<Key, LinkId>,
    /// Their legs beyond the first of each.
    further_legs: usize,
    tokens: Tokens,
    aliasing: Aliasing,
    /// Those that watch temporary destinations. One may since have gone.
    advisors: Vec<LinkId>,
    /// Those that have advisories to send, messages to send, and credit to renew.
    advising: VecDeque<LinkId>,
    ready: VecDeque<LinkId>,
    stale: Vec<LinkId>,
    deadlines: BTreeSet<(Tick, LinkId)>,
    timer: Timer,
    /// Acknowledgements that are answered once they are on disk.
    awaiting_disk: VecDeque<Reply>,

    transactions: Transactions,
    temporaries: BTreeSet<(Kind, Name)>,
}

impl Party {
    /// Asks for its client id. The connection is told `Opened` or `Closed`.
    pub fn claim(
        engine: &mut Engine,
        id: ClientId,
        arrival: &Arrival,
        info: &ConnectionInfo<'_>,
    ) -> Self {
        let connection_id = SmolStr::new(info.connection_id.value.to_str());
        let client_id = (info.client_id).map_or(connection_id.clone(), |own| own.to_str().into());
        let (mut ends, random) = (SlotMap::default(), engine.random());
        let fails_over = info.is_fault_tolerant || info.is_failover_reconnect;
        let party = Self {
            id,
            origin: Origin::of_client(&client_id),
            client: Rc::new(arrival.client(&client_id)),
            instance: fails_over.then_some(random),
            is_reconnection: info.is_failover_reconnect,
            listener: arrival.listener.clone(),
            connection_id,
            client_id,
            errands: ends.insert(End::Errands),
            ends,
            pause: None,
            producers: BTreeMap::new(),
            relay: None,
            excess_bytes: 0,
            consumers: BTreeMap::new(),
            further_legs: 0,
            tokens: Tokens::new(random),
            aliasing: match fails_over {
                true => Aliasing::IfLocked,
                false => Aliasing::Never,
            },
            advisors: Vec::new(),
            advising: VecDeque::new(),
            ready: VecDeque::new(),
            stale: Vec::new(),
            deadlines: BTreeSet::new(),
            timer: Timer::default(),
            awaiting_disk: VecDeque::new(),
            transactions: Transactions::default(),
            temporaries: BTreeSet::new(),
        };
        // A failover client keeps its connection id, which no other client has.
        let lineage = xxh3_64(party.connection_id.as_bytes());
        engine.reclaim_client_id(party.own(), &party.client_id, lineage);
        party
    }

    pub fn name(&self) -> &str {
        &self.client.name
    }

    fn owner(&self, link: LinkId) -> Owner {
        Owner::Link(self.id, link)
    }

    /// For what concerns the whole connection.
    fn own(&self) -> Owner {
        self.owner(LinkId::default())
    }

    /// Any command but a message or an acknowledgement. An error ends the connection.
    pub fn handle(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        reply: Reply,
        command: &Command<'_>,
    ) -> Result<(), Fault> {
        let result = match command {
            Command::SessionInfo(_) | Command::FlushCommand => Ok(Some(reply)),
            // A failover client may repeat what it has had no answer to.
            Command::ConnectionInfo(info)
                if info.connection_id.value == (*self.connection_id).into() =>
            {
                Ok(Some(reply))
            }
            Command::ConsumerInfo(info) if self.link_of(info.consumer_id).is_some() => {
                Ok(Some(reply))
            }
            Command::ProducerInfo(info) => self.add_producer(engine, reply, info).map(|()| None),
            Command::ConsumerInfo(info) => self.add_consumer(engine, reply, info).map(|()| None),
            Command::MessagePull(pull) => {
                self.pull(engine, pull);
                Ok(Some(reply))
            }
            Command::ConsumerControl(control) => {
                self.set_prefetch(control);
                Ok(Some(reply))
            }
            Command::TransactionInfo(info) => {
                let owner = self.own();
                self.transactions.handle(engine, (owner, reply), info)
            }
            Command::DestinationInfo(info) => self.change_destination(engine, reply, info),
            Command::RemoveSubscriptionInfo(info) => self.unsubscribe(engine, reply, info),
            Command::RemoveInfo(info) => Ok(self.remove(engine, reply, info)),
            _ => {
                return Err(Fault::out_of_turn(
                    command,
                    "from a client that has logged in",
                ));
            }
        };
        match result {
            Ok(due) => due.unwrap_or_default().confirm(out),
            Err(fault) => refuse(engine, (out, reply), command.name(), &fault),
        }
        Ok(())
    }

    /// Returns the reply if it is due now.
    fn remove(
        &mut self,
        engine: &mut Engine,
        reply: Reply,
        info: &RemoveInfo<'_>,
    ) -> Option<Reply> {
        let only = |key: Key| key..=key;
        let (producers, consumers) = match info.object_id {
            ObjectId::Producer(id) => (Some(only((id.session, id.value))), None),
            ObjectId::Consumer(id) => (None, Some(only((id.session, id.value)))),
            ObjectId::Session(id) => {
                let all = (id.value, i64::MIN)..=(id.value, i64::MAX);
                (Some(all.clone()), Some(all))
            }
            ObjectId::Connection(_) => unreachable!("the connection takes that"),
        };
        if let Some(keys) = producers {
            self.remove_producers(engine, keys);
        }
        let Some(keys) = consumers else {
            return Some(reply);
        };
        // Clients do not wait before they use a durable subscription's name again.
        let frees_name = self.remove_consumers(engine, keys, info.last_delivered_sequence);
        if frees_name || reply.is_wanted() {
            self.sync(engine, reply);
        }
        None
    }

    fn check_count(&self, engine: &Engine, more: usize) -> Result<(), Fault> {
        let count = self.ends.len() - 1 + self.further_legs + self.temporaries.len();
        check_count(
            engine,
            count + more,
            "producers, consumers and temporary destinations",
        )
    }

    pub fn handle_event(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        link: LinkId,
        event: Event,
    ) {
        self.pause
            .take_if(|pause| matches!(pause, Pause::Congestion));
        match (self.ends.get(link), event) {
            (_, Event::Kept) => (self.awaiting_disk.pop_front().unwrap_or_default()).confirm(out),
            (_, Event::Discharged(id, result)) => self.transactions.discharged(out, id, result),
            (Some(End::Producer(_)), _) => self.producer_event(engine, out, link, event),
            (Some(End::Consumer(_)), _) => self.consumer_event(engine, out, link, event),
            (Some(End::Errands), _) => self.errand_event(engine, out, event),
            (None, _) => {}
        }
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        !self.ready.is_empty() || !self.advising.is_empty()
    }

    pub fn publishes(&self) -> bool {
        !self.producers.is_empty() || self.relay.is_some()
    }

    /// The connection is told `Synced` once all of it is gone.
    pub fn release(mut self, engine: &mut Engine, leaving: Leaving) {
        engine.cancel(&self.timer);
        self.abandon_errand(engine);
        for (_, end) in self.ends.drain() {
            match end {
                End::Producer(producer) => producer.close(engine),
                End::Consumer(mut consumer) => consumer.close(engine, leaving),
                End::Errands => {}
            }
        }
        self.transactions.roll_back_all(engine);
        for (kind, name) in std::mem::take(&mut self.temporaries) {
            engine.release_temporary(self.owner(self.errands), kind, name);
        }
        engine.log_out(self.id);
        engine.release_client_id(self.own(), &self.client_id);
    }
}

#[cold]
fn refuse(engine: &mut Engine, (out, reply): (&mut Vec<u8>, Reply), what: &str, fault: &Fault) {
    engine.complain(format_args!("refusing {what}: {fault}"));
    reply.refuse(out, fault);
}

fn check_count(engine: &Engine, count: usize, what: &'static str) -> Result<(), Fault> {
    let result = engine.check_handles(count, what);
    result.map_err(|error| Fault::new(class::RESOURCES, error))
}
