//! A link on which the broker receives: credit, multi-frame messages and confirmations.

use std::collections::VecDeque;

use bytes::Bytes;
use tracing::warn;

use super::fault::Fault;
use super::route;
use super::session::{LinkFlow, Session};
use crate::codec::amqp::{
    Attach, DeliveryState, Disposition, Rejected, Role, Transfer, condition, scan, write_frame,
};
use crate::engine::{Engine, Owner, PRODUCER_WINDOW, ProducerId, Route};
use crate::message::{Message, Name, Storage};
use crate::protocol::amqp::join::{Delivery, JoinError, Joined, Joiner};

pub struct Producer {
    pub id: ProducerId,
    handle: u32,
    anonymous: bool,
    delivery_count: u32,
    credit: u32,
    /// The engine's numbers for the next message, and for the first that is not yet taken.
    next_number: u32,
    taken_below: u32,
    /// The number and delivery id of each message whose sender waits for an outcome.
    unconfirmed: VecDeque<(u32, u32)>,
    joiner: Joiner,
    /// Whether the log has had one of its refusals. A busy producer would fill it.
    warned: bool,
}

/// How much a fault in a transfer ends.
pub enum Failure {
    Link(Fault),
    Connection(Fault),
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        match error {
            JoinError::TooLarge { .. } => {
                let text = format_args!("{error}; send smaller ones or raise `message-bytes-max`");
                Self::Link(Fault::new(error.condition(), text))
            }
            _ => Self::Connection(Fault::new(error.condition(), error)),
        }
    }
}

impl Producer {
    pub fn new(
        engine: &mut Engine,
        owner: Owner,
        route: Option<Route<Name>>,
        attach: &Attach<'_>,
    ) -> Self {
        Self {
            handle: attach.handle,
            anonymous: route.is_none(),
            id: engine.open_producer(owner, route),
            delivery_count: attach.initial_delivery_count.unwrap_or(0),
            credit: 0,
            next_number: 0,
            taken_below: 0,
            unconfirmed: VecDeque::new(),
            joiner: Joiner::default(),
            warned: false,
        }
    }

    pub fn unfinished_bytes(&self) -> usize {
        self.joiner.bytes()
    }

    #[inline(always)]
    pub fn transfer(
        &mut self,
        engine: &mut Engine,
        session: &mut Session,
        out: &mut Vec<u8>,
        transfer: &Transfer<'_>,
        payload: Bytes,
    ) -> Result<(), Failure> {
        if transfer.state.is_some() {
            check_state(transfer)?;
        }
        if self.joiner.is_idle() {
            self.use_credit()?;
        }
        let bytes_max = engine.limits().message_bytes_max;
        let (delivery, encoded, storage) = match self.joiner.push(transfer, &payload, bytes_max)? {
            Joined::Single(delivery) => (delivery, payload, Storage::ReadBuffer),
            // The box sheds spare capacity, which no limit would count.
            Joined::Whole(delivery, bytes) => {
                (delivery, bytes.into_boxed_slice().into(), Storage::Own)
            }
            Joined::Partial => return Ok(()),
            Joined::Aborted => {
                self.grant(session, out);
                return Ok(());
            }
        };
        match self.publish(engine, delivery, encoded, storage) {
            Err(Failure::Link(fault)) if !delivery.settled => {
                self.reject(session, out, delivery.id, &fault);
                self.grant(session, out);
                Ok(())
            }
            result => result,
        }
    }

    #[inline(always)]
    fn use_credit(&mut self) -> Result<(), Failure> {
        if self.credit == 0 {
            let text = "a message was sent without credit";
            let fault = Fault::new(condition::TRANSFER_LIMIT_EXCEEDED, text);
            return Err(Failure::Link(fault));
        }
        self.credit -= 1;
        self.delivery_count = self.delivery_count.wrapping_add(1);
        Ok(())
    }

    #[inline(always)]
    fn publish(
        &mut self,
        engine: &mut Engine,
        delivery: Delivery,
        encoded: Bytes,
        storage: Storage,
    ) -> Result<(), Failure> {
        if delivery.message_format != 0 {
            let what = format!("message format {:#x}", delivery.message_format);
            return Err(Failure::Link(Fault::unsupported(&what)));
        }
        let sections = scan(&encoded).map_err(|error| Failure::Connection(error.into()))?;
        if self.anonymous {
            let route = route::of_message(&encoded, &sections).map_err(Failure::Link)?;
            engine.redirect(self.id, route);
        }
        let message = Message::from_amqp(encoded, &sections, storage, engine.now().wall);
        let number = engine.publish(self.id, message, !delivery.settled);
        self.next_number = number.wrapping_add(1);
        if !delivery.settled {
            self.unconfirmed.push_back((number, delivery.id));
        }
        Ok(())
    }

    /// The engine has refused a message. Only ending the link can tell a sender that has settled.
    pub fn refused(
        &mut self,
        session: &Session,
        out: &mut Vec<u8>,
        number: u32,
        fault: Fault,
    ) -> Result<(), Fault> {
        let age = |number: u32| number.wrapping_sub(self.taken_below);
        let found = (self.unconfirmed).binary_search_by_key(&age(number), |&(own, _)| age(own));
        let Some((_, id)) = found.ok().and_then(|place| self.unconfirmed.remove(place)) else {
            return Err(fault);
        };
        self.reject(session, out, id, &fault);
        Ok(())
    }

    fn reject(&mut self, session: &Session, out: &mut Vec<u8>, id: u32, fault: &Fault) {
        if !std::mem::replace(&mut self.warned, true) {
            warn!("refusing a message: {fault}");
        }
        let error = fault.error();
        let state = DeliveryState::Rejected(Rejected { error });
        settle(session, out, (id, id), state);
    }

    /// Accepts the messages below a number, in as few ranges as their delivery ids allow.
    pub fn taken(&mut self, session: &mut Session, out: &mut Vec<u8>, below: u32) {
        let from = std::mem::replace(&mut self.taken_below, below);
        let is_taken = |number: u32| number.wrapping_sub(from) < below.wrapping_sub(from);
        let unconfirmed = &mut self.unconfirmed;
        while let Some((_, first)) = unconfirmed.pop_front_if(|(number, _)| is_taken(*number)) {
            let mut last = first;
            while let Some((_, next)) = unconfirmed
                .pop_front_if(|(number, id)| is_taken(*number) && *id == last.wrapping_add(1))
            {
                last = next;
            }
            settle(session, out, (first, last), DeliveryState::Accepted);
        }
        self.grant(session, out);
    }

    /// Tops up the peer's credit to what the engine's window allows, once that is worth a frame.
    pub fn grant(&mut self, session: &mut Session, out: &mut Vec<u8>) {
        let allowed = PRODUCER_WINDOW - self.next_number.wrapping_sub(self.taken_below);
        // A message that is still arriving has used its credit, but has no number yet.
        let allowed = allowed - u32::from(!self.joiner.is_idle());
        if allowed - self.credit >= PRODUCER_WINDOW / 4 {
            self.credit = allowed;
            session.write_link_flow(out, self.flow());
        }
    }

    pub fn flow(&self) -> LinkFlow {
        LinkFlow {
            handle: self.handle,
            delivery_count: self.delivery_count,
            credit: self.credit,
            drain: false,
        }
    }
}

/// A transactional send that was taken as a plain one could not be rolled back.
#[cold]
fn check_state(transfer: &Transfer<'_>) -> Result<(), Failure> {
    match transfer.delivery_state() {
        Ok(Some(DeliveryState::Transactional(_))) => {
            Err(Failure::Link(Fault::unsupported("transactions")))
        }
        Ok(_) => Ok(()),
        Err(error) => Err(Failure::Connection(error.into())),
    }
}

fn settle(session: &Session, out: &mut Vec<u8>, ids: (u32, u32), state: DeliveryState<'_>) {
    let disposition = Disposition {
        role: Role::Receiver,
        first: ids.0,
        last: Some(ids.1),
        settled: true,
        state: Some(state),
        batchable: false,
    };
    write_frame(out, session.channel, &disposition);
}
