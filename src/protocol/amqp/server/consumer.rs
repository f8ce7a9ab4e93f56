//! A link on which the broker sends: credit, drain and outcomes (2.6.7, 3.4).

use std::rc::Rc;

use super::fault::Fault;
use super::service_bus::Annotating;
use super::session::{LinkFlow, Session};
use super::transfers::Transfers;
use crate::codec::amqp::{Attach, DeliveryState, Flow, condition};
use crate::engine::{
    Client, ConsumerId, Drained, Engine, Leaving, LinkId, Outcome, Owner, Settlement, Source,
};
use crate::protocol::amqp::window::allowance_left;
use crate::protocol::evictions;
use crate::protocol::gather::Gather;

pub struct Consumer {
    pub id: ConsumerId,
    /// For a delivery that is settled without an outcome.
    pub default_outcome: Outcome,
    /// Whether it is in a list of links that have something to send.
    pub listed: bool,
    pub dialect: Dialect,
    pub flow: LinkFlow,
    settled: bool,
    message_bytes_max: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Standard,
    ServiceBus,
    /// The same, on a dead-letter queue.
    DeadLetters,
}

impl Consumer {
    pub fn new(
        engine: &mut Engine,
        (owner, client): (Owner, Rc<Client>),
        (source, terms, freshness): super::route::Asked,
        attach: &Attach<'_>,
    ) -> Self {
        let default_outcome = attach.source.and_then(|source| source.default_outcome);
        let message_bytes_max = attach.message_bytes_max.filter(|&max| max > 0);
        Self {
            id: engine.open_consumer(owner, client, source, terms, freshness),
            default_outcome: (default_outcome.and_then(outcome)).unwrap_or(Outcome::Accepted),
            listed: false,
            dialect: Dialect::Standard,
            flow: LinkFlow::new(attach),
            settled: terms.settlement == Settlement::OnSend,
            message_bytes_max: message_bytes_max.map_or(usize::MAX, |max| max as usize),
        }
    }

    pub fn handle_flow(&mut self, engine: &mut Engine, flow: &Flow<'_>) {
        if let Some(credit) = flow.link_credit {
            let seen = flow.delivery_count.unwrap_or(0);
            self.flow.credit = allowance_left(credit, seen, self.flow.delivery_count);
            self.flow.drain = flow.drain;
            engine.set_credit(self.id, self.flow.credit);
            if self.flow.drain {
                engine.ask_if_dry(self.id);
            }
        }
    }

    /// For the log.
    pub fn address<'a>(&self, engine: &'a Engine) -> &'a str {
        match engine.source_of(self.id) {
            Source::Plain(selection) | Source::Named { selection, .. } => {
                selection.route.name.as_str()
            }
            Source::Existing(name) => &name.name,
        }
    }

    /// Returns whether its messages go back to a queue.
    pub fn close(self, engine: &mut Engine, leaving: Leaving) -> bool {
        let topic = self.address(engine).to_owned();
        let last = engine.close_consumer(self.id, leaving);
        evictions::log_last(&topic, last);
        last.is_none()
    }

    pub fn drains(&self) -> bool {
        self.flow.drain
    }

    #[inline(never)]
    fn drain_annotated(&self, engine: &mut Engine, transfers: &mut Transfers<'_>) -> Drained {
        engine.drain(self.id, &mut Annotating(transfers))
    }

    /// Writes transfers. Returns whether it stopped for want of room or of the session's window.
    pub fn transmit(
        &mut self,
        engine: &mut Engine,
        id: LinkId,
        session: &mut Session,
        (out, room): (&mut Gather, usize),
    ) -> Result<bool, Fault> {
        session.finish_delivery(out, room);
        let first_id = session.deliveries.next_id;
        let mut transfers = Transfers {
            session,
            out,
            room,
            now: engine.now().wall,
            handle: self.flow.handle,
            settled: self.settled,
            message_bytes_max: self.message_bytes_max,
            oversized: None,
        };
        let drained = match self.dialect {
            Dialect::Standard => engine.drain(self.id, &mut transfers),
            _ => self.drain_annotated(engine, &mut transfers),
        };
        let oversized = transfers.oversized;
        if !self.settled {
            session.deliveries.sent(id, first_id);
        }
        if let Some(bytes) = oversized {
            let max = self.message_bytes_max;
            let text = format_args!("a message of {bytes} bytes exceeds your limit of {max}");
            return Err(Fault::new(condition::MESSAGE_SIZE_EXCEEDED, text));
        }
        let count = (session.deliveries.next_id - first_id) as u32;
        self.flow.spend(count);
        if !session.finish_delivery(out, room) || drained == Drained::OutletFull {
            return Ok(true);
        }
        if self.flow.drain && drained == Drained::Done {
            self.flow.spend(self.flow.credit);
            engine.set_credit(self.id, 0);
            session.write_link_flow(&mut out.own, self.flow);
            self.flow.drain = false;
        }
        Ok(false)
    }
}

/// `None` for a state that is no outcome.
pub fn outcome(state: DeliveryState<'_>) -> Option<Outcome> {
    Some(match state {
        DeliveryState::Accepted => Outcome::Accepted,
        DeliveryState::Rejected(rejected) => {
            let text = (rejected.error).map(|error| error.description.unwrap_or(error.condition.0));
            Outcome::rejected(text)
        }
        DeliveryState::Modified(modified) if modified.undeliverable_here => Outcome::Undeliverable,
        DeliveryState::Modified(modified) if modified.delivery_failed => Outcome::Failed,
        DeliveryState::Modified(_) | DeliveryState::Released => Outcome::Released,
        DeliveryState::Received(_)
        | DeliveryState::Transactional(_)
        | DeliveryState::Declared(_)
        | DeliveryState::Unknown(_) => return None,
    })
}
