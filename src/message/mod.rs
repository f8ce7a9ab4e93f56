//! The one message type, and the names it is sent to.

mod address;
mod key;
mod time;

pub use address::{NameError, Pattern, TopicName};
use bytes::{Buf, Bytes};
pub use key::Key;
pub use time::UnixMillis;

use crate::codec::amqp::{self, Header, Sections};

/// A message as it arrived, with the few fields that routing needs beside it.
#[derive(Clone, Debug)]
pub struct Message {
    /// The AMQP sections that are forwarded unchanged. The header is written for each delivery.
    encoded: Bytes,
    expires_at: UnixMillis,
    /// Where the application properties' map starts, or the end if there is none.
    properties_offset: u32,
    priority: u8,
    durable: bool,
    has_ttl: bool,
    storage: Storage,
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
    #[inline]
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
            encoded,
            expires_at,
            properties_offset: (properties_start - sections.forwarded_start) as u32,
            priority: header.priority,
            durable: header.durable,
            has_ttl: ttl_ms.is_some(),
            storage,
        }
    }

    pub fn encoded(&self) -> &Bytes {
        &self.encoded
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
        (header != Header::default() || self.encoded.is_empty()).then_some(header)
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
        let properties = &self.encoded[self.properties_offset as usize..];
        let key = amqp::Key::new(amqp::find_property(properties, property)?)?;
        Some(Key::new(key.tag(), key.bytes()))
    }

    /// The same message, keeping no more memory alive than its own.
    pub fn detached(&self) -> Self {
        let encoded = match self.storage {
            Storage::ReadBuffer => Bytes::copy_from_slice(&self.encoded),
            Storage::Own => self.encoded.clone(),
        };
        Self {
            encoded,
            storage: Storage::Own,
            ..*self
        }
    }
}
