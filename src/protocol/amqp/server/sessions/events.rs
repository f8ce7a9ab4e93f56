//! What the engine has for a connection's links: events, and messages to send.

use tracing::Span;

use super::{Sessions, list};
use crate::engine::{Engine, Event, LinkId};
use crate::protocol::amqp::server::link::End;
use crate::protocol::evictions;
use crate::protocol::gather::Gather;

impl Sessions {
    pub fn handle_event(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        id: LinkId,
        event: Event,
    ) {
        if event == Event::Kept {
            return self.receipts.kept(engine, self.party.client, out);
        }
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if let (End::Consumer(consumer), Event::Ready | Event::Behind) = (&mut link.end, event) {
            return list(&mut self.ready, id, &mut consumer.listed);
        }
        let session = (self.sessions.get_mut(&link.channel)).expect("a link has a session");
        if event == Event::Opened {
            link.accept(engine, &mut self.party, session, out);
        }
        match (&mut link.end, event) {
            (End::Detached, _) => {}
            (_, Event::Closed(reason)) => {
                let fault = link.fault_of(&self.party, reason);
                link.fail(engine, &mut self.party, session, out, &fault)
            }
            (End::Coordinator(coordinator), Event::Discharged(transaction, result)) => {
                coordinator.discharged(session, out, transaction, result)
            }
            (End::Producer(producer), Event::Taken { below }) => {
                producer.taken(engine, session, out, below)
            }
            (End::Producer(producer), Event::Refused { number, reason }) => {
                if let Err(fault) = producer.refused(engine, session, out, number, reason.into()) {
                    link.fail(engine, &mut self.party, session, out, &fault);
                }
            }
            (End::Consumer(consumer), Event::Opened) if consumer.drains() => {
                list(&mut self.ready, id, &mut consumer.listed);
            }
            (End::Replies(replies), Event::Answered(errand)) => {
                replies.answered(engine, errand);
                list(&mut self.ready, id, &mut replies.listed);
            }
            (End::Producer(producer), Event::Discharged(transaction, result)) => {
                if let Err(fault) = producer.discharged(engine, session, out, transaction, result) {
                    link.fail(engine, &mut self.party, session, out, &fault);
                }
            }
            (End::Consumer(consumer), Event::Evicted { total }) => {
                evictions::log(consumer.address(engine), total)
            }
            _ => {}
        }
    }

    pub fn transmit(&mut self, engine: &mut Engine, out: &mut Gather, room: usize, span: &Span) {
        while out.len() < room
            && let Some(id) = self.ready.pop_front()
        {
            let link = &mut self.links[id];
            let session = (self.sessions.get_mut(&link.channel)).expect("a link has a session");
            let (has_more, is_listed) = match &mut link.end {
                End::Consumer(own) => (
                    own.transmit(engine, id, session, (out, room)),
                    &mut own.listed,
                ),
                End::Replies(own) => (
                    Ok(own.transmit(engine.now().wall, session, (out, room))),
                    &mut own.listed,
                ),
                _ => continue,
            };
            match has_more {
                Ok(false) => *is_listed = false,
                Ok(true) if session.window.sendable_frames() > 0 => self.ready.push_back(id),
                Ok(true) => session.stalled.push(id),
                Err(fault) => {
                    let out = &mut out.own;
                    span.in_scope(|| link.fail(engine, &mut self.party, session, out, &fault))
                }
            }
        }
    }
}
