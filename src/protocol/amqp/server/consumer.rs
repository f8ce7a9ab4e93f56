//! A link on which the broker sends: credit, drain and outcomes (2.6.7, 3.4).

use super::fault::Fault;
use super::session::{LinkFlow, Session, Transfers};
use crate::codec::amqp::{Attach, DeliveryState, Flow, SenderSettleMode, condition};
use crate::engine::{Drained, Engine, LinkId, Outcome, Owner, Route, Settlement, SubscriptionId};
use crate::message::Pattern;
use crate::protocol::amqp::window::allowance_left;

pub struct Consumer {
    pub subscription: SubscriptionId,
    pub pattern: Pattern,
    /// For a delivery that is settled without an outcome.
    pub default_outcome: Outcome,
    /// Whether it is in a list of links that have something to send.
    pub listed: bool,
    handle: u32,
    settled: bool,
    message_bytes_max: usize,
    delivery_count: u32,
    credit: u32,
    /// The peer waits to hear that its credit is used up.
    drain: bool,
}

impl Consumer {
    pub fn new(
        engine: &mut Engine,
        owner: Owner,
        route: Route<Pattern>,
        attach: &Attach<'_>,
    ) -> Self {
        // A peer that leaves it to us gets the mode in which it can give a message back.
        let settled = attach.sender_settle_mode == SenderSettleMode::Settled;
        let settlement = match settled {
            true => Settlement::OnSend,
            false => Settlement::OnOutcome,
        };
        let default_outcome = attach.source.and_then(|source| source.default_outcome);
        let message_bytes_max = attach.message_bytes_max.filter(|&max| max > 0);
        Self {
            pattern: route.name.clone(),
            subscription: engine.subscribe(owner, route, settlement),
            default_outcome: (default_outcome.and_then(outcome)).unwrap_or(Outcome::Accepted),
            listed: false,
            handle: attach.handle,
            settled,
            message_bytes_max: message_bytes_max.map_or(usize::MAX, |max| max as usize),
            delivery_count: 0,
            credit: 0,
            drain: false,
        }
    }

    pub fn handle_flow(&mut self, engine: &mut Engine, flow: &Flow<'_>) {
        if let Some(credit) = flow.link_credit {
            let seen = flow.delivery_count.unwrap_or(0);
            self.credit = allowance_left(credit, seen, self.delivery_count);
            self.drain = flow.drain;
            engine.set_credit(self.subscription, self.credit);
        }
    }

    pub fn drains(&self) -> bool {
        self.drain
    }

    pub fn flow(&self) -> LinkFlow {
        LinkFlow {
            handle: self.handle,
            delivery_count: self.delivery_count,
            credit: self.credit,
            drain: self.drain,
        }
    }

    /// Writes transfers. Returns whether it stopped for want of room or of the session's window.
    pub fn transmit(
        &mut self,
        engine: &mut Engine,
        id: LinkId,
        session: &mut Session,
        (out, room): (&mut Vec<u8>, usize),
    ) -> Result<bool, Fault> {
        session.finish_delivery(out, room);
        let first_id = session.deliveries.next_id;
        let mut transfers = Transfers {
            session,
            out,
            room,
            now: engine.now().wall,
            handle: self.handle,
            settled: self.settled,
            message_bytes_max: self.message_bytes_max,
            oversized: None,
        };
        let drained = engine.drain(self.subscription, &mut transfers);
        if let Some(bytes) = transfers.oversized {
            let max = self.message_bytes_max;
            let text = format_args!("a message of {bytes} bytes exceeds your limit of {max}");
            return Err(Fault::new(condition::MESSAGE_SIZE_EXCEEDED, text));
        }
        let count = (session.deliveries.next_id - first_id) as u32;
        self.delivery_count = self.delivery_count.wrapping_add(count);
        self.credit -= count;
        if !self.settled {
            session.deliveries.sent(id, first_id);
        }
        if !session.finish_delivery(out, room) || drained == Drained::OutletFull {
            return Ok(true);
        }
        if self.drain && drained == Drained::Done {
            self.delivery_count = self.delivery_count.wrapping_add(self.credit);
            self.credit = 0;
            engine.set_credit(self.subscription, 0);
            session.write_link_flow(out, self.flow());
            self.drain = false;
        }
        Ok(false)
    }
}

/// `None` for a state that is no outcome.
pub fn outcome(state: DeliveryState<'_>) -> Option<Outcome> {
    Some(match state {
        DeliveryState::Accepted => Outcome::Accepted,
        DeliveryState::Rejected(_) => Outcome::Rejected,
        DeliveryState::Modified(modified) if modified.undeliverable_here => Outcome::Rejected,
        DeliveryState::Modified(modified) if modified.delivery_failed => Outcome::Failed,
        DeliveryState::Modified(_) | DeliveryState::Released => Outcome::Released,
        DeliveryState::Received(_)
        | DeliveryState::Transactional(_)
        | DeliveryState::Declared(_)
        | DeliveryState::Unknown(_) => return None,
    })
}
