//! An open connection's sessions and links: finds the one that a frame or an event is for.
//!
//! A peer that breaks a session's rules has lost track of the connection, so that is what ends.

mod dispositions;
mod events;
mod management;
mod receipts;
mod traffic;

use std::collections::{BTreeMap, VecDeque};

use receipts::Receipts;
use slotmap::SlotMap;

use super::fault::Fault;
use super::link::{End, Link, Party};
use super::session::Session;
use crate::codec::amqp::{
    self, Attach, Begin, Detach, Flow, Performative, Role, condition, write_frame,
};
use crate::engine::{Engine, Leaving, LinkId};

pub struct Sessions {
    party: Party,
    sessions: BTreeMap<u16, Box<Session>>,
    links: SlotMap<LinkId, Link>,
    /// Consumers that have something to send, taken in turn.
    ready: VecDeque<LinkId>,
    receipts: Receipts,
    publishes: bool,
    /// At least what all producers' unfinished messages take.
    unfinished_bytes: usize,
}

impl Sessions {
    pub fn client(&self) -> &crate::engine::Client {
        &self.party.identity.client
    }

    pub fn new(party: Party) -> Self {
        Self {
            party,
            sessions: BTreeMap::new(),
            links: SlotMap::default(),
            ready: VecDeque::new(),
            receipts: Receipts::default(),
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
            Performative::End(end) => return self.end(engine, out, channel, end),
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

    fn end(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        end: &amqp::End<'_>,
    ) -> Result<bool, Fault> {
        let leaving = end.error.map_or(Leaving::Closed, |_| Leaving::Lost);
        let mut is_noticed = false;
        for id in session(&mut self.sessions, channel)?.links.values() {
            is_noticed |= self.links[*id].release(engine, &mut self.party, leaving);
            self.links.remove(*id);
        }
        self.sessions.remove(&channel);
        self.receipts.forget(channel);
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
        // Service Bus's Python SDK detaches some links after it has ended their session.
        if self.party.bus.is_some() && !self.sessions.contains_key(&channel) {
            return Ok(false);
        }
        let session = session(&mut self.sessions, channel)?;
        let id = link_id(session, detach.handle)?;
        session.links.remove(&detach.handle);
        session.forget(id, detach.handle);
        let is_noticed = self.links[id].detach(engine, &mut self.party, session, out, detach);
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
                    list(&mut self.ready, id, &mut consumer.listed);
                }
                consumer.flow
            }
            End::Producer(producer) => producer.flow,
            End::Coordinator(coordinator) => coordinator.flow,
            End::Requests(requests) => requests.flow,
            End::Replies(replies) => {
                replies.handle_flow(flow);
                list(&mut self.ready, id, &mut replies.listed);
                replies.flow
            }
            End::Detached => return Ok(()),
        };
        if flow.echo && is_answered {
            session.write_link_flow(out, state);
        }
        Ok(())
    }

    pub fn release(mut self, engine: &mut Engine, leaving: Leaving) {
        for link in self.links.values_mut() {
            link.release(engine, &mut self.party, leaving);
        }
    }
}

fn list(ready: &mut VecDeque<LinkId>, id: LinkId, is_listed: &mut bool) {
    if !std::mem::replace(is_listed, true) {
        ready.push_back(id);
    }
}

#[inline(always)]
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

#[inline(always)]
fn link_id(session: &Session, handle: u32) -> Result<LinkId, Fault> {
    session.links.get(&handle).copied().ok_or_else(|| {
        let text = format_args!("there is no link with handle {handle}");
        Fault::new(condition::UNATTACHED_HANDLE, text)
    })
}

pub fn check_count(engine: &Engine, count: usize, what: &'static str) -> Result<(), Fault> {
    let result = engine.check_handles(count + 1, what);
    result.map_err(|error| Fault::new(condition::RESOURCE_LIMIT_EXCEEDED, error))
}
