//! A connection from its CONNECT on. Frames take effect in their order: one that needs an answer
//! from the engine pauses the connection until it has come. Only SEND and ACK go ahead of theirs.

mod acknowledging;
mod opening;
mod sending;
mod subscribing;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use acknowledging::Transaction;
use sending::Excess;
use slotmap::SlotMap;
use smol_str::SmolStr;

use super::destination::{Names, Unresolved};
use super::fault::Fault;
use super::framing::Framing;
use super::receipts::{Proof, Receipts};
use super::subscription::Subscription;
use super::tickets::Tickets;
use crate::codec::stomp::{Command, Frame};
use crate::engine::{
    Client, ClientId, ConsumerId, Engine, Event, Leaving, LinkId, Origin, Owner, ProducerId,
    Refusal,
};
use crate::protocol::evictions;

pub struct Session {
    id: ClientId,
    /// No other connection has it.
    number: u64,
    pub client: Rc<Client>,
    client_id: Option<SmolStr>,
    origin: Origin,
    framing: Framing,
    names: Names,
    wait: Wait,
    /// What the frame in hand asks for.
    receipt: Option<SmolStr>,
    receipts: Receipts,
    /// How often the engine has yet to say `Synced`.
    syncs: u32,
    /// What its ERROR will say.
    fault: Option<Fault>,

    producer: ProducerId,
    /// Counts of its messages: published, taken, and before the first that was refused.
    sent: u64,
    taken: u64,
    unrefused: u64,
    /// Until its window has room again.
    excess: Option<Excess>,

    subscriptions: SlotMap<LinkId, Subscription>,
    by_key: BTreeMap<SmolStr, LinkId>,
    /// Of all subscriptions, counting each part of a composite.
    leg_count: usize,
    /// Those that have something to send, and those that need new credit.
    ready: VecDeque<LinkId>,
    stale: Vec<LinkId>,
    tickets: Tickets,
    transactions: BTreeMap<SmolStr, Transaction>,
}

/// What must come before the next frame is taken.
enum Wait {
    Nothing,
    /// So many more answers, before this CONNECTED frame is sent.
    Login(u8, Vec<u8>),
    Temporary,
    Window,
    Receipts,
    /// So many more of its legs.
    Subscription(LinkId, usize),
    /// A durable subscription that is being found, in order to delete it.
    Deletion(ConsumerId),
    Synced,
    Discharged,
    /// No frame is taken again.
    End,
}

/// What has become of a frame.
pub enum Progress {
    Done,
    /// It must be given again once the connection has resumed.
    Again,
    Disconnect,
}

impl Session {
    fn owner(&self) -> Owner {
        Owner::Link(self.id, LinkId::default())
    }

    #[inline]
    pub fn handle(&mut self, engine: &mut Engine, frame: &Frame<'_>) -> Result<Progress, Fault> {
        if self.receipts.is_full() {
            return Ok(self.again(Wait::Receipts));
        }
        let result = match frame.command {
            Command::Send => self.send(engine, frame),
            _ => self.obey(engine, frame),
        };
        match result {
            Ok(progress) => Ok(progress),
            Err(Unresolved::Fault(fault)) => Err(fault),
            Err(Unresolved::New(kind, written)) => {
                check_count(
                    engine,
                    self.names.temporary_count() + 1,
                    "temporary destinations",
                )?;
                self.names.create(engine, self.owner(), kind, written);
                Ok(self.again(Wait::Temporary))
            }
        }
    }

    fn obey(&mut self, engine: &mut Engine, frame: &Frame<'_>) -> Result<Progress, Unresolved> {
        let headers = frame.headers;
        self.receipt = headers.get("receipt").map(SmolStr::from);
        match frame.command {
            Command::Subscribe => return self.subscribe(engine, headers),
            Command::Disconnect => return Ok(Progress::Disconnect),
            Command::Unsubscribe => self.unsubscribe(engine, headers)?,
            Command::Ack | Command::Nack => self.acknowledge(engine, frame)?,
            Command::Begin => self.begin(engine, headers)?,
            Command::Commit | Command::Abort => self.discharge(engine, frame)?,
            Command::Connect | Command::Stomp => {
                return Err(Fault::new("the client has already connected").into());
            }
            other => {
                let text = format_args!("only a broker can send {}", other.name());
                return Err(Fault::new(text).into());
            }
        }
        Ok(Progress::Done)
    }

    fn again(&mut self, wait: Wait) -> Progress {
        self.wait = wait;
        Progress::Again
    }

    /// The frame in hand is done with, but for its receipt.
    #[inline]
    fn confirm(&mut self, proof: Proof) {
        self.wait = Wait::Nothing;
        if let Some(id) = self.receipt.take() {
            self.receipts.push(id, proof, self.sent);
        }
    }

    fn sync(&mut self, engine: &mut Engine) {
        engine.sync(self.owner());
        (self.wait, self.syncs) = (Wait::Synced, self.syncs + 1);
    }

    /// Writes the receipts that are due.
    pub fn reply(&mut self, engine: &mut Engine, out: &mut Vec<u8>) {
        (self.receipts).flush(
            engine,
            (self.owner(), self.confirmable()),
            (out, self.framing),
        );
        if matches!(self.wait, Wait::Receipts) && self.receipts.is_empty() {
            self.wait = Wait::Nothing;
        }
    }

    pub fn handle_event(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        link: LinkId,
        event: Event,
    ) -> Result<(), Fault> {
        let subscription = self.subscriptions.get(link);
        let is_own = link == LinkId::default();
        match (event, &mut self.wait) {
            (Event::Taken { below }, _) => self.note_taken(engine, below),
            (Event::Refused { number, reason }, _) => self.note_refused(number, reason)?,
            (Event::Kept, _) => self.receipts.note_kept(),
            (Event::Synced, wait) => {
                self.syncs -= 1;
                if let Wait::Synced = wait {
                    self.confirm(Proof::None);
                }
            }
            (_, Wait::End) => {}
            (Event::Opened | Event::Closed(Refusal::NoSubscription), &mut Wait::Deletion(id))
                if is_own =>
            {
                engine.close_consumer(id, Leaving::Unsubscribed);
                self.sync(engine);
            }
            (Event::Opened, Wait::Login(1, connected)) => {
                out.append(connected);
                self.wait = Wait::Nothing;
            }
            (Event::Opened, Wait::Login(answers, _)) => *answers -= 1,
            (Event::Opened, Wait::Temporary) => self.wait = Wait::Nothing,
            (Event::Opened, Wait::Subscription(own, legs)) if *own == link => {
                *legs -= 1;
                if *legs == 0 {
                    self.start(engine, link);
                }
            }
            (Event::Discharged(_, Ok(())), _) => self.confirm(Proof::None),
            (Event::Discharged(_, Err(reason)), _) => {
                let text = format_args!("the transaction was rolled back: {reason}");
                return Err(Fault::new(text));
            }
            (Event::Closed(reason) | Event::Expelled(reason), _) if is_own => {
                return Err(reason.into());
            }
            (Event::Closed(reason) | Event::Expelled(reason), _) => {
                return self.note_ended(link, reason);
            }
            (Event::Evicted { total }, _) => {
                subscription.inspect(|own| evictions::log(&own.destination, total));
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        !matches!(self.wait, Wait::Nothing)
    }

    /// Whether it may not be read for a long time, while others may be waiting for what it holds.
    pub fn is_held_with_messages(&self) -> bool {
        matches!(self.wait, Wait::Window | Wait::Receipts) && !self.subscriptions.is_empty()
    }

    /// Gives up all that it has in the engine but its producer, which has yet to hear its last.
    pub fn release(&mut self, engine: &mut Engine, leaving: Leaving) {
        if let Wait::Deletion(id) = std::mem::replace(&mut self.wait, Wait::End) {
            engine.close_consumer(id, Leaving::Closed);
        }
        for transaction in std::mem::take(&mut self.transactions).into_values() {
            engine.discharge(transaction.id, false);
        }
        for (_, subscription) in self.subscriptions.drain() {
            subscription.close(engine, &mut self.tickets, leaving);
        }
        self.names.release(engine, self.owner());
        self.excess = None;
        if self.taken < self.sent {
            engine.confirm(self.producer);
        }
        engine.log_out(self.id);
        self.syncs += 1;
        match &self.client_id {
            Some(id) => engine.release_client_id(self.owner(), id),
            None => engine.sync(self.owner()),
        }
    }

    /// The first fault is the one that its client is told.
    pub fn blame(&mut self, fault: Option<Fault>) {
        self.fault = self.fault.take().or(fault);
    }

    /// After `release`: whether the client can come back at once, and has had every receipt.
    pub fn has_settled(&self) -> bool {
        self.syncs == 0 && self.taken >= self.sent.min(self.unrefused) && self.receipts.is_empty()
    }

    /// Writes its ERROR, or the receipt for its DISCONNECT.
    pub fn finish(self, engine: &mut Engine, out: &mut Vec<u8>) {
        engine.close_producer(self.producer);
        match (&self.fault, self.receipt.as_deref()) {
            (Some(fault), id) => {
                (self.framing).write_error(out, fault, id.map(|id| ("receipt-id", id)))
            }
            (None, Some(id)) => self.framing.write_receipt(out, id),
            (None, None) => {}
        }
    }
}

fn check_count(engine: &Engine, count: usize, what: &'static str) -> Result<(), Fault> {
    let result = engine.check_handles(count, what);
    result.map_err(Fault::new)
}
