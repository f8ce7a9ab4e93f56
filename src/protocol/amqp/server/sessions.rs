//! An open connection's sessions and links: finds the one that a frame or an event is for.
//!
//! A peer that breaks a session's rules has lost track of the connection, so that is what ends.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use slotmap::SlotMap;
use tracing::{Span, warn};

use super::consumer::{Consumer, outcome};
use super::coordinator::Transactions;
use super::fault::{Failure, Fault};
use super::link::{End, Link, Party};
use super::session::Session;
use crate::codec::amqp::{
    self, Attach, Begin, DeliveryState, Detach, Disposition, Flow, Performative, Role, Transfer,
    condition, write_frame,
};
use crate::engine::{Engine, Event, Leaving, LinkId, Outcome, TransactionId};

/// How many messages of the largest size may be arriving at once, on different links.
const UNFINISHED_MESSAGES_MAX: usize = 4;

pub struct Sessions {
    party: Party,
    sessions: BTreeMap<u16, Box<Session>>,
    links: SlotMap<LinkId, Link>,
    /// Consumers that have something to send, taken in turn.
    ready: VecDeque<LinkId>,
    publishes: bool,
    /// At least what all producers' unfinished messages take. It is counted exactly at the limit.
    unfinished_bytes: usize,
}

impl Sessions {
    pub fn new(party: Party) -> Self {
        Self {
            party,
            sessions: BTreeMap::new(),
            links: SlotMap::default(),
            ready: VecDeque::new(),
            publishes: false,
            unfinished_bytes: 0,
        }
    }

    /// Whether it has ever had a producer.
    pub fn publishes(&self) -> bool {
        self.publishes
    }

    pub fn has_output(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Any performative but transfer and close. Returns whether its reply should wait until the
    /// engine has synced.
    pub fn handle(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        performative: &Performative<'_>,
    ) -> Result<bool, Fault> {
        match performative {
            Performative::Begin(begin) => self.begin(engine, out, channel, begin)?,
            Performative::Attach(attach) => self.attach(engine, out, channel, attach)?,
            Performative::Flow(flow) => self.flow(engine, out, channel, flow)?,
            Performative::Disposition(state) => self.disposition(engine, out, channel, state)?,
            Performative::Detach(detach) => return self.detach(engine, out, channel, detach),
            Performative::End(_) => return self.end(engine, out, channel),
            _ => return Err(Fault::new(condition::ILLEGAL_STATE, "open came twice")),
        }
        Ok(false)
    }

    fn begin(
        &mut self,
        engine: &Engine,
        out: &mut Vec<u8>,
        channel: u16,
        begin: &Begin<'_>,
    ) -> Result<(), Fault> {
        if self.sessions.contains_key(&channel) || begin.remote_channel.is_some() {
            let text = format_args!("no session can begin on channel {channel}");
            return Err(Fault::new(condition::ILLEGAL_STATE, text));
        }
        check_count(engine, self.sessions.len(), "sessions")?;
        let session = Session::begin(channel, begin, self.party.frame_bytes_max, out);
        self.sessions.insert(channel, Box::new(session));
        Ok(())
    }

    fn end(&mut self, engine: &mut Engine, out: &mut Vec<u8>, channel: u16) -> Result<bool, Fault> {
        let mut is_noticed = false;
        for id in session(&mut self.sessions, channel)?.links.values() {
            is_noticed |= self.links[*id].release(engine, &mut self.party, Leaving::Closed);
            self.links.remove(*id);
        }
        self.sessions.remove(&channel);
        self.ready.retain(|&id| self.links.contains_key(id));
        write_frame(out, channel, &amqp::End::default());
        Ok(is_noticed)
    }

    fn attach(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        attach: &Attach<'_>,
    ) -> Result<(), Fault> {
        let session = session(&mut self.sessions, channel)?;
        if session.links.contains_key(&attach.handle) {
            let text = format_args!("handle {} is in use", attach.handle);
            return Err(Fault::new(condition::HANDLE_IN_USE, text));
        }
        check_count(engine, self.links.len(), "links")?;
        let attach_as = |id| Link::attach(engine, &mut self.party, id, (session, out), attach);
        let id = self.links.try_insert_with_key(attach_as)?;
        session.links.insert(attach.handle, id);
        self.publishes |= attach.role == Role::Sender;
        Ok(())
    }

    fn detach(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        detach: &Detach<'_>,
    ) -> Result<bool, Fault> {
        let session = session(&mut self.sessions, channel)?;
        let id = link_id(session, detach.handle)?;
        session.links.remove(&detach.handle);
        session.forget(id, detach.handle);
        let is_noticed =
            self.links[id].detach(engine, &mut self.party, session, out, detach.closed);
        self.links.remove(id);
        self.ready.retain(|&ready| ready != id);
        Ok(is_noticed)
    }

    fn flow(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        flow: &Flow<'_>,
    ) -> Result<(), Fault> {
        let session = session(&mut self.sessions, channel)?;
        session.window.handle_flow(flow);
        if session.window.sendable_frames() > 0 {
            self.ready.extend(session.stalled.drain(..));
        }
        let Some(handle) = flow.handle else {
            if flow.echo {
                write_frame(out, channel, &session.window.flow());
            }
            return Ok(());
        };
        let id = link_id(session, handle)?;
        let link = &mut self.links[id];
        let is_answered = link.is_answered();
        let state = match &mut link.end {
            End::Consumer(consumer) => {
                consumer.handle_flow(engine, flow);
                if consumer.drains() && is_answered {
                    list(&mut self.ready, id, consumer);
                }
                consumer.flow()
            }
            End::Producer(producer) => producer.flow(),
            End::Coordinator(coordinator) => coordinator.flow(),
            End::Detached => return Ok(()),
        };
        if flow.echo && is_answered {
            session.write_link_flow(out, state);
        }
        Ok(())
    }

    fn disposition(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        disposition: &Disposition<'_>,
    ) -> Result<(), Fault> {
        let session = session(&mut self.sessions, channel)?;
        let (stated, transaction) = match disposition.state {
            Some(DeliveryState::Transactional(state)) => match Transactions::id_of(state.id) {
                id if self.party.transactions.is_open(id) => {
                    (state.decode_outcome()?.and_then(outcome), Some(id))
                }
                // It can no longer commit, so this is what its rollback would have done.
                _ => (Some(Outcome::Failed), None),
            },
            state => (state.and_then(outcome), None),
        };
        if disposition.role == Role::Sender || (stated.is_none() && !disposition.settled) {
            return Ok(());
        }
        let (first, last) = (disposition.first, disposition.last);
        (session.deliveries).settle(first, last.unwrap_or(first), |id, tokens| {
            let End::Consumer(consumer) = &self.links[id].end else {
                unreachable!("a detached link's deliveries are forgotten");
            };
            let outcome = stated.as_ref().unwrap_or(&consumer.default_outcome);
            engine.settle(consumer.id, tokens, outcome, transaction)
        });
        if !disposition.settled {
            // The peer settles second, and waits for us (2.6.12).
            let answer = Disposition {
                role: Role::Sender,
                settled: true,
                state: (disposition.state).filter(|state| *state == DeliveryState::Accepted),
                ..*disposition
            };
            write_frame(out, channel, &answer);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn transfer(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        transfer: &Transfer<'_>,
        payload: Bytes,
    ) -> Result<(), Fault> {
        if transfer.more {
            self.limit_unfinished(engine, payload.len())?;
        }
        let session = session(&mut self.sessions, channel)?;
        if session.window.received() {
            write_frame(out, channel, &session.window.flow());
        }
        let id = link_id(session, transfer.handle)?;
        let link = &mut self.links[id];
        let transaction = match transfer.state {
            Some(_) => transaction_of(transfer)?,
            None => None,
        };
        let open = &mut self.party.transactions;
        let result = match &mut link.end {
            End::Producer(producer) => producer.transfer(
                engine,
                (open, transaction),
                (session, out),
                transfer,
                payload,
            ),
            End::Coordinator(coordinator) => {
                coordinator.transfer(engine, open, (session, out), transfer, &payload)
            }
            End::Detached => {
                transaction.inspect(|&id| open.spoil(engine, id));
                Ok(())
            }
            End::Consumer(_) => {
                let text = "a transfer came on a link that was attached to receive";
                return Err(Fault::new(condition::NOT_ALLOWED, text));
            }
        };
        match result {
            Ok(()) => {}
            Err(Failure::Link(fault)) => {
                if let End::Producer(producer) = &link.end {
                    producer.transaction().inspect(|&id| open.spoil(engine, id));
                }
                link.fail(engine, &mut self.party, session, out, &fault);
            }
            Err(Failure::Connection(fault)) => return Err(fault),
        }
        Ok(())
    }

    fn limit_unfinished(&mut self, engine: &Engine, more_bytes: usize) -> Result<(), Fault> {
        let bytes_max = UNFINISHED_MESSAGES_MAX * engine.limits().message_bytes_max;
        if self.unfinished_bytes > bytes_max {
            let each = self.links.values().map(|link| match &link.end {
                End::Producer(producer) => producer.unfinished_bytes(),
                End::Consumer(_) | End::Coordinator(_) | End::Detached => 0,
            });
            self.unfinished_bytes = each.sum();
        }
        if self.unfinished_bytes > bytes_max {
            let text = format_args!("unfinished messages take more than {bytes_max} bytes");
            return Err(Fault::new(condition::RESOURCE_LIMIT_EXCEEDED, text));
        }
        self.unfinished_bytes += more_bytes;
        Ok(())
    }

    pub fn handle_event(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        id: LinkId,
        event: Event,
    ) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if let (End::Consumer(consumer), Event::Ready | Event::Behind) = (&mut link.end, event) {
            return list(&mut self.ready, id, consumer);
        }
        let session = (self.sessions.get_mut(&link.channel)).expect("a link has a session");
        if event == Event::Opened {
            link.accept(engine, &mut self.party, session, out);
        }
        match (&mut link.end, event) {
            (End::Detached, _) => {}
            (_, Event::Closed(reason)) => {
                link.fail(engine, &mut self.party, session, out, &reason.into())
            }
            (End::Coordinator(coordinator), Event::Discharged(transaction, result)) => {
                coordinator.discharged(session, out, transaction, result)
            }
            (End::Producer(producer), Event::Taken { below }) => {
                producer.taken(session, out, below)
            }
            (End::Producer(producer), Event::Refused { number, reason }) => {
                if let Err(fault) = producer.refused(session, out, number, reason.into()) {
                    link.fail(engine, &mut self.party, session, out, &fault);
                }
            }
            (End::Consumer(consumer), Event::Opened) if consumer.drains() => {
                list(&mut self.ready, id, consumer);
            }
            (End::Consumer(consumer), Event::Evicted { total }) => {
                let topic = consumer.address(engine);
                warn!(
                    topic,
                    evicted = total,
                    "a slow subscriber is skipping messages"
                );
            }
            _ => {}
        }
    }

    pub fn transmit(&mut self, engine: &mut Engine, out: &mut Vec<u8>, room: usize, span: &Span) {
        while out.len() < room
            && let Some(id) = self.ready.pop_front()
        {
            let link = &mut self.links[id];
            let End::Consumer(consumer) = &mut link.end else {
                continue;
            };
            let session = (self.sessions.get_mut(&link.channel)).expect("a link has a session");
            match consumer.transmit(engine, id, session, (out, room)) {
                Ok(false) => consumer.listed = false,
                Ok(true) if session.window.sendable_frames() > 0 => self.ready.push_back(id),
                Ok(true) => session.stalled.push(id),
                Err(fault) => {
                    span.in_scope(|| link.fail(engine, &mut self.party, session, out, &fault))
                }
            }
        }
    }

    pub fn release(mut self, engine: &mut Engine, leaving: Leaving) {
        for link in self.links.values_mut() {
            link.release(engine, &mut self.party, leaving);
        }
    }
}

#[inline(never)]
fn transaction_of(transfer: &Transfer<'_>) -> Result<Option<TransactionId>, Fault> {
    Ok(match transfer.delivery_state()? {
        Some(DeliveryState::Transactional(state)) => Some(Transactions::id_of(state.id)),
        _ => None,
    })
}

fn list(ready: &mut VecDeque<LinkId>, id: LinkId, consumer: &mut Consumer) {
    if !std::mem::replace(&mut consumer.listed, true) {
        ready.push_back(id);
    }
}

#[inline]
fn session(
    sessions: &mut BTreeMap<u16, Box<Session>>,
    channel: u16,
) -> Result<&mut Session, Fault> {
    let found = sessions.get_mut(&channel).map(|session| &mut **session);
    found.ok_or_else(|| {
        let text = format_args!("there is no session on channel {channel}");
        Fault::new(condition::ILLEGAL_STATE, text)
    })
}

#[inline]
fn link_id(session: &Session, handle: u32) -> Result<LinkId, Fault> {
    session.links.get(&handle).copied().ok_or_else(|| {
        let text = format_args!("there is no link with handle {handle}");
        Fault::new(condition::UNATTACHED_HANDLE, text)
    })
}

pub fn check_count(engine: &Engine, count: usize, what: &str) -> Result<(), Fault> {
    let max = engine.limits().links_max;
    if count >= max {
        let text = format_args!("a connection may have {max} {what}; raise `links-max` for more");
        return Err(Fault::new(condition::RESOURCE_LIMIT_EXCEEDED, text));
    }
    Ok(())
}
