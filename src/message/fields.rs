//! Reads the parts of a message that only some rules need. They stay encoded until then.

use std::time::Duration;

use super::{Key, Message, UnixMillis, mark};
use crate::codec::amqp::{self, Properties, Sections, Value, find_properties, find_property};

/// Qpid JMS and Service Bus say when, and the two ActiveMQs also take how long.
const DUE_AT: &str = "x-opt-delivery-time";
const DUE_AT_SERVICE_BUS: &str = "x-opt-scheduled-enqueue-time";
pub(super) const DELAY: &str = "x-opt-delivery-delay";

impl Message {
    /// `None` for a bare body.
    pub(super) fn sections(&self) -> Option<Sections> {
        let scan = || amqp::scan(&self.payload).expect("it was scanned when it arrived");
        (!self.is(mark::BARE)).then(scan)
    }

    /// Starts with the map of application properties, or is empty.
    pub(super) fn encoded_properties(&self) -> &[u8] {
        match (self.is(mark::BARE), self.properties_offset) {
            (true, _) => self.properties.as_deref().map_or(&[], Vec::as_slice),
            (false, u16::MAX) => {
                &self.payload[self.sections().unwrap_or_default().application_properties]
            }
            (false, offset) => &self.payload[offset.into()..],
        }
    }

    /// An application property.
    pub fn property(&self, name: &str) -> Option<Value<'_>> {
        find_property(self.encoded_properties(), name)
    }

    /// The typed value of an application property, if it has one that can be compared.
    pub fn key(&self, property: &str) -> Option<Key> {
        let key = amqp::Key::new(self.property(property)?)?;
        Some(Key::new(key.tag(), key.bytes()))
    }

    /// The message id and the like. If one has the wrong type, all are taken to be absent.
    pub fn standard(&self) -> Properties<'_> {
        let decode = |sections: Sections| sections.decode_properties(&self.payload).ok();
        self.sections().and_then(decode).unwrap_or_default()
    }

    /// Its message group, and whether it is the last of that group.
    #[inline]
    pub fn group(&self) -> Option<(&str, bool)> {
        let standard = self.is(mark::GROUPED).then(|| self.standard())?;
        // JMS closes a group with a negative number, which AMQP carries unsigned.
        let is_last = (standard.group_sequence).is_some_and(|number| number.cast_signed() < 0);
        Some((standard.group_id?, is_last))
    }

    /// When a scheduled message that arrives `now` is to be delivered.
    #[inline]
    pub fn due_at(&self, now: UnixMillis) -> Option<UnixMillis> {
        let sections = self.is_scheduled().then(|| self.sections())??;
        due_at(&self.payload[sections.message_annotations], now)
    }

    /// The time to live that a remote producer meant, which does not depend on its clock being right.
    pub fn stated_ttl(&self) -> Option<Duration> {
        if self.ttl_ms > 0 {
            return Some(Duration::from_millis(self.ttl_ms.into()));
        }
        let expires_at = self.expires_at()?;
        let created = self.standard().creation_ms.filter(|&ms| ms > 0)?;
        Some(expires_at.since(UnixMillis(created as u64)))
    }
}

pub(super) fn due_at(annotations: &[u8], now: UnixMillis) -> Option<UnixMillis> {
    let (place, value) = find_properties(annotations, &[DUE_AT, DUE_AT_SERVICE_BUS, DELAY])?;
    let ms = match value {
        Value::Timestamp(ms) | Value::Long(ms) => u64::try_from(ms).ok()?,
        Value::Int(ms) => u64::try_from(ms).ok()?,
        Value::Ulong(ms) => ms,
        Value::Uint(ms) => ms.into(),
        _ => return None,
    };
    Some(match place {
        2 => now + Duration::from_millis(ms),
        _ => UnixMillis(ms),
    })
}
