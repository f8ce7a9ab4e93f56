//! What a client and a transaction coordinator say to each other (4.5).

use super::composite::{Field, composite, descriptor_of};
use super::{DecodeError, DeliveryState, Described, Descriptor, Value, Writer, code, descriptor};

/// The body of a message to a coordinator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control<'a> {
    Declare(Declare<'a>),
    Discharge(Discharge<'a>),
}

impl<'a> Control<'a> {
    pub fn decode(body: Value<'a>) -> Result<Self, DecodeError> {
        let field = "a message to the coordinator";
        match descriptor_of(body, field)? {
            Some(descriptor::DECLARE) => Field::from_value(body, field).map(Self::Declare),
            _ => Field::from_value(body, field).map(Self::Discharge),
        }
    }

    /// Appends the whole message.
    pub fn write(&self, out: &mut Vec<u8>) {
        Writer::new(out).described(descriptor::AMQP_VALUE, |body| match self {
            Self::Declare(declare) => declare.write(body),
            Self::Discharge(discharge) => discharge.write(body),
        });
    }
}

composite! {
    /// Starts a transaction (4.5.2).
    Declare<'a> = DECLARE, "declare" {
        /// Only a distributed transaction has one.
        global_id: Value<'a>,
    }
}

composite! {
    /// Ends one (4.5.3).
    Discharge<'a> = DISCHARGE, "discharge" {
        id: &'a [u8],
        fail: bool = false,
    }
}

composite! {
    /// The outcome of a declare (4.5.5).
    Declared<'a> = DECLARED, "declared" {
        id: &'a [u8],
    }
}

composite! {
    /// Puts a transfer or an outcome inside a transaction (4.5.6).
    TransactionalState<'a> = TRANSACTIONAL_STATE, "transactional-state" {
        id: &'a [u8],
        /// Left encoded, since a state cannot contain itself.
        outcome: Option<Described<'a>>,
    }
}

impl<'a> TransactionalState<'a> {
    pub fn accepted(id: &'a [u8]) -> Self {
        let accepted = Described {
            descriptor: Descriptor::Code(descriptor::ACCEPTED),
            code: code::LIST0,
            encoded: &[],
        };
        let outcome = Some(accepted);
        Self { id, outcome }
    }

    pub fn decode_outcome(&self) -> Result<Option<DeliveryState<'a>>, DecodeError> {
        let outcome = self.outcome.map_or(Value::Null, Value::Described);
        Field::from_value(outcome, "transactional-state.outcome")
    }
}
