//! The one message type, and the names it is sent to.

mod address;
mod key;
mod parts;
mod time;

pub use address::{Name, NameError, Pattern};
use bytes::{Buf, Bytes};
pub use key::Key;
pub use parts::{Message as Parts, SharedBatch};
pub use time::UnixMillis;

use crate::codec::amqp::{self, Header, Sections};

/// A message as it arrived, with the few fields that routing needs beside it.
#[derive(Clone, Debug)]
pub struct Message {
    /// What `form` says. An AMQP header is no part of it, but is written for each delivery.
    payload: Bytes,
    /// Only beside a bare body.
    properties: parts::Properties,
    expires_at: UnixMillis,
    /// In AMQP sections, where the application properties' map starts, or the end if there is none.
    properties_offset: u32,
    priority: u8,
    durable: bool,
    has_ttl: bool,
    form: Form,
}

/// A message is kept as it arrived, and converted only for a subscriber of another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// The AMQP sections that are forwarded unchanged.
    Amqp,
    /// The same, as a slice of a larger buffer.
    InReadBuffer,
    /// An embedding program's bare body.
    Bytes,
    Text,
}

/// What else a message's bytes keep alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// They are a slice of a larger buffer that a socket was read into.
    ReadBuffer,
    Own,
}

impl Message {
    /// `sections` is the scan of `encoded`, which is at most 4 GiB long.
    #[inline(always)]
    pub fn from_amqp(
        mut encoded: Bytes,
        sections: &Sections,
        storage: Storage,
        now: UnixMillis,
    ) -> Self {
        let header = sections.header;
        // JMS clients write a time to live of zero for "never".
        let ttl_ms = header.ttl_ms.filter(|&ms| ms > 0);
        let expires_at = match (sections.absolute_expiry_ms, ttl_ms) {
            (Some(absolute), _) => UnixMillis(absolute.max(0) as u64),
            (None, Some(ms)) => UnixMillis(now.0 + u64::from(ms)),
            (None, None) => UnixMillis::NEVER,
        };
        let properties_start = match sections.application_properties.is_empty() {
            true => encoded.len(),
            false => sections.application_properties.start,
        };
        encoded.advance(sections.forwarded_start);
        Self {
            payload: encoded,
            properties: None,
            expires_at,
            properties_offset: (properties_start - sections.forwarded_start) as u32,
            priority: header.priority,
            durable: header.durable,
            has_ttl: ttl_ms.is_some(),
            form: match storage {
                Storage::ReadBuffer => Form::InReadBuffer,
                Storage::Own => Form::Amqp,
            },
        }
    }

    /// In AMQP it comes after the header and the prefix.
    pub fn payload(&self) -> &Bytes {
        &self.payload
    }

    /// The memory that its contents take.
    pub fn bytes(&self) -> usize {
        self.payload.len() + self.properties.as_ref().map_or(0, |map| map.capacity())
    }

    /// The header for one delivery, unless it would say only the defaults. The time to live is
    /// what is left of it, since a receiver starts that clock again.
    #[inline]
    pub fn amqp_header(&self, failures: u32, now: UnixMillis) -> Option<Header> {
        let left = || u32::try_from(self.expires_at.0.saturating_sub(now.0)).unwrap_or(u32::MAX);
        let header = Header {
            durable: self.durable,
            priority: self.priority,
            ttl_ms: self.has_ttl.then(left),
            first_acquirer: false,
            delivery_count: failures,
        };
        // A transfer with no payload at all is no message to some clients.
        (header != Header::default() || self.payload.is_empty()).then_some(header)
    }

    pub fn priority(&self) -> u8 {
        self.priority
    }

    pub fn expires_at(&self) -> Option<UnixMillis> {
        (self.expires_at != UnixMillis::NEVER).then_some(self.expires_at)
    }

    pub fn is_expired(&self, now: UnixMillis) -> bool {
        self.expires_at <= now
    }

    /// The typed value of an application property, if it has one that can be compared.
    pub fn key(&self, property: &str) -> Option<Key> {
        let properties = match self.form {
            Form::Amqp | Form::InReadBuffer => &self.payload[self.properties_offset as usize..],
            Form::Bytes | Form::Text => self.properties.as_deref()?,
        };
        let key = amqp::Key::new(amqp::find_property(properties, property)?)?;
        Some(Key::new(key.tag(), key.bytes()))
    }

    pub fn is_in_read_buffer(&self) -> bool {
        self.form == Form::InReadBuffer
    }

    /// The same message, keeping no read buffer alive.
    #[inline]
    pub fn detached(&self) -> Self {
        if !self.is_in_read_buffer() {
            return self.clone();
        }
        Self {
            payload: Bytes::copy_from_slice(&self.payload),
            properties: None,
            form: Form::Amqp,
            ..*self
        }
    }
}
