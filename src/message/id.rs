//! AMQP's message and correlation ids as the strings that Qpid JMS shows, and back. Those are what
//! a JMS program puts into a selector, and what protocols with only strings for ids carry.

use std::fmt::{self, Write};

use base16ct::mixed::decode_vec;
use smallvec::SmallVec;

use crate::codec::amqp::Value;
use crate::codec::openwire::MessageId;

/// What follows `ID:` in the string for an id that is not shown as it is.
const TAGS: [&str; 5] = [
    "AMQP_BINARY:",
    "AMQP_NO_PREFIX:",
    "AMQP_STRING:",
    "AMQP_ULONG:",
    "AMQP_UUID:",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Message,
    /// An application may choose any string for it.
    Correlation,
}

pub enum Id<'m> {
    Absent,
    Verbatim(&'m str),
    Written(Buffer),
}

/// Only an unusually long id reaches the heap.
#[derive(Default)]
pub struct Buffer(SmallVec<[u8; 96]>);

impl<'m> Id<'m> {
    pub(super) fn new(id: Value<'m>, role: Role) -> Self {
        let mut out = Buffer::default();
        let written = match id {
            Value::String(text) | Value::Symbol(text) => match text.strip_prefix("ID:") {
                None if role == Role::Message => write!(out, "ID:AMQP_NO_PREFIX:{text}"),
                Some(rest) if TAGS.iter().any(|tag| rest.starts_with(tag)) => {
                    write!(out, "ID:AMQP_STRING:{text}")
                }
                _ => return Self::Verbatim(text),
            },
            Value::Ulong(number) => write!(out, "ID:AMQP_ULONG:{number}"),
            Value::Uuid(bytes) => write!(out, "ID:AMQP_UUID:").and(write_uuid(&mut out, bytes)),
            Value::Binary(bytes) => write_binary(&mut out, bytes),
            _ => return Self::Absent,
        };
        written.expect("the buffer grows");
        Self::Written(out)
    }

    pub(super) fn of_openwire(id: &MessageId<'_>) -> Self {
        let mut out = Buffer::default();
        write!(out, "{id}").expect("the buffer grows");
        Self::Written(out)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Absent => None,
            Self::Verbatim(text) => Some(text),
            Self::Written(buffer) => str::from_utf8(&buffer.0).ok(),
        }
    }
}

/// The id that `text` shows, so that a reply's correlation id has the type of the request's id.
/// `bytes` is room for a binary one.
pub(super) fn typed<'a>(text: &'a str, bytes: &'a mut Vec<u8>) -> Value<'a> {
    let tagged = (text.strip_prefix("ID:AMQP_")).and_then(|rest| rest.split_once(':'));
    let typed = tagged.and_then(|(tag, rest)| match tag {
        "NO_PREFIX" | "STRING" => Some(Value::String(rest)),
        "ULONG" => rest.parse().ok().map(Value::Ulong),
        "UUID" => Some(Value::Uuid(
            decode_vec(rest.replace('-', "")).ok()?.try_into().ok()?,
        )),
        "BINARY" => {
            *bytes = decode_vec(rest).ok()?;
            Some(Value::Binary(bytes))
        }
        _ => None,
    });
    typed.unwrap_or(Value::String(text))
}

pub(super) fn write_uuid(out: &mut impl Write, bytes: [u8; 16]) -> fmt::Result {
    bytes
        .iter()
        .enumerate()
        .try_for_each(|(index, byte)| match index {
            4 | 6 | 8 | 10 => write!(out, "-{byte:02x}"),
            _ => write!(out, "{byte:02x}"),
        })
}

fn write_binary(out: &mut Buffer, bytes: &[u8]) -> fmt::Result {
    write!(out, "ID:AMQP_BINARY:")?;
    bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}"))
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
