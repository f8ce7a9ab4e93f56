//! Message and correlation ids as the strings that Qpid JMS shows, since those are what a JMS
//! program puts into a selector.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use crate::codec::amqp::Value;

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

pub(super) enum Id<'m> {
    Absent,
    Verbatim(&'m str),
    Tagged(Buffer),
}

/// Only an unusually long id reaches the heap.
#[derive(Default)]
pub(super) struct Buffer(SmallVec<[u8; 96]>);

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
            Value::Uuid(bytes) => write_uuid(&mut out, bytes),
            Value::Binary(bytes) => write_binary(&mut out, bytes),
            _ => return Self::Absent,
        };
        written.expect("the buffer grows");
        Self::Tagged(out)
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Absent => None,
            Self::Verbatim(text) => Some(text),
            Self::Tagged(buffer) => str::from_utf8(&buffer.0).ok(),
        }
    }
}

fn write_uuid(out: &mut Buffer, bytes: [u8; 16]) -> fmt::Result {
    write!(out, "ID:AMQP_UUID:")?;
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
