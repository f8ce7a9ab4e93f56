//! The bodies of SASL frames (5.3.3).

use super::composite::{Field, choice, composite, descriptor_of};
use super::{DecodeError, Reader, Symbol, Symbols, descriptor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sasl<'a> {
    Mechanisms(SaslMechanisms<'a>),
    Init(SaslInit<'a>),
    Challenge(SaslChallenge<'a>),
    Response(SaslResponse<'a>),
    Outcome(SaslOutcome<'a>),
}

impl<'a> Sasl<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self, DecodeError> {
        let field = "the SASL frame's body";
        let value = Reader::new(body).value()?;
        match descriptor_of(value, field)? {
            Some(descriptor::SASL_MECHANISMS) => {
                Field::from_value(value, field).map(Self::Mechanisms)
            }
            Some(descriptor::SASL_INIT) => Field::from_value(value, field).map(Self::Init),
            Some(descriptor::SASL_CHALLENGE) => {
                Field::from_value(value, field).map(Self::Challenge)
            }
            Some(descriptor::SASL_RESPONSE) => Field::from_value(value, field).map(Self::Response),
            Some(descriptor::SASL_OUTCOME) => Field::from_value(value, field).map(Self::Outcome),
            _ => Err(DecodeError::WrongDescriptor { field }),
        }
    }
}

composite! {
    SaslMechanisms<'a> = SASL_MECHANISMS, "sasl-mechanisms" {
        mechanisms: Symbols<'a>,
    }
}

composite! {
    SaslInit<'a> = SASL_INIT, "sasl-init" {
        mechanism: Symbol<'a>,
        initial_response: Option<&'a [u8]>,
        hostname: Option<&'a str>,
    }
}

composite! {
    SaslChallenge<'a> = SASL_CHALLENGE, "sasl-challenge" {
        challenge: &'a [u8],
    }
}

composite! {
    SaslResponse<'a> = SASL_RESPONSE, "sasl-response" {
        response: &'a [u8],
    }
}

composite! {
    SaslOutcome<'a> = SASL_OUTCOME, "sasl-outcome" {
        code: SaslCode,
        additional_data: Option<&'a [u8]>,
    }
}

choice! {
    /// How a login ended (5.3.3.6).
    SaslCode: u8 {
        Ok = 0,
        Auth = 1,
        System = 2,
        SystemPermanent = 3,
        SystemTemporary = 4,
    }
}
