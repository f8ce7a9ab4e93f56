//! What a program can do with a message.

use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Error, ErrorKind, PublishError, Value};
use crate::codec::amqp::{self, Map, Reader, Writer};
use crate::engine::{DELETE_PROPERTY, SKIPPED_PROPERTY, SNAPSHOT_PROPERTY};
pub use crate::message::Parts as Message;
use crate::message::{self, UnixMillis};

impl Default for Message {
    fn default() -> Self {
        Self::new(Bytes::new())
    }
}

impl Message {
    /// A message that JMS clients see as a `BytesMessage`.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self::of_body(body.into())
    }

    /// A message that JMS clients see as a `TextMessage`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with_text(text)
    }

    /// Replaces the body with bytes.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<Bytes>) -> Self {
        (self.body, self.is_text) = (body.into(), false);
        self
    }

    /// Replaces the body with text.
    #[must_use]
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        (self.body, self.is_text) = (text.into().into(), true);
        self
    }

    /// Sets a property, in place of any with that name. It allocates, and cloning does not.
    #[must_use]
    pub fn with_property<'a>(self, name: &str, value: impl Into<Value<'a>>) -> Self {
        let bytes = self.encoded_properties().len() + name.len() + 48;
        let others = (self.entries()).filter(|(own, _)| own.as_text() != Some(name));
        let entries = others.chain([(amqp::Value::String(name), value.into().to_amqp())]);
        let encoded = self.encode_properties(bytes, |out| {
            Writer::new(out).map(|map| {
                for (name, value) in entries {
                    map.value(name);
                    map.value(value);
                }
            });
        });
        self.with_encoded(encoded)
    }

    /// Sets the priority, from 0 to 9. The default is 4, and a greater one ranks as 9.
    #[must_use]
    pub fn with_priority(mut self, priority: u8) -> Self {
        self.priority = priority;
        self
    }

    /// Makes the message expire this long after it is published, in whole milliseconds from 1 ms
    /// to 49 days.
    #[must_use]
    pub fn with_ttl(mut self, ttl: Duration) -> Self {
        self.ttl_ms = u32::try_from(ttl.as_millis()).unwrap_or(u32::MAX).max(1);
        self
    }

    /// Makes a topic that [retains](super::TopicPolicy::retain) forget this message's key. Its present
    /// subscribers get the message, as the key's last update.
    #[must_use]
    pub fn with_delete(self) -> Self {
        self.with_property(DELETE_PROPERTY, true)
    }

    /// Whether it [deletes](Self::with_delete) its key.
    pub fn is_delete(&self) -> bool {
        self.has_flag(DELETE_PROPERTY)
    }

    /// Whether it was received as part of a [snapshot](super::SubscribeOptions::snapshot).
    pub fn is_snapshot(&self) -> bool {
        self.has_flag(SNAPSHOT_PROPERTY)
    }

    /// How many updates of its key it replaced, if its subscriber asked for
    /// [`skips`](super::SubscribeOptions::skips).
    pub fn skipped(&self) -> Option<u64> {
        match self.property(SKIPPED_PROPERTY)? {
            Value::Long(count) => count.try_into().ok(),
            _ => None,
        }
    }

    /// The body. Of text it is the UTF-8, and of a remote client's map or list the AMQP encoding.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The body, if it was published as text.
    pub fn as_text(&self) -> Option<&str> {
        let text = self.is_text.then(|| str::from_utf8(self.body()));
        text?.ok()
    }

    /// The value of a property.
    pub fn property(&self, name: &str) -> Option<Value<'_>> {
        Value::from_amqp(amqp::find_property(self.encoded_properties(), name)?)
    }

    /// All properties, except a remote client's decimals and collections.
    pub fn properties(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        (self.entries())
            .filter_map(|(name, value)| Some((name.as_text()?, Value::from_amqp(value)?)))
    }

    /// The priority.
    pub fn priority(&self) -> u8 {
        self.priority
    }

    /// When a received message expires, if it does. Publishing it again keeps that time. One that
    /// expires in a handle's ring is still received.
    pub fn expires_at(&self) -> Option<SystemTime> {
        let since_epoch = Duration::from_millis(self.expiry()?.0);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }

    fn has_flag(&self, name: &str) -> bool {
        amqp::find_property(self.encoded_properties(), name).is_some_and(message::is_true)
    }

    fn entries(&self) -> impl Iterator<Item = (amqp::Value<'_>, amqp::Value<'_>)> {
        match Reader::new(self.encoded_properties()).value() {
            Ok(amqp::Value::Map(map)) => map.flatten(),
            _ => Map::default().flatten(),
        }
    }

    /// Gives the engine's form of the message, unless it is too large or has a bad id.
    #[inline]
    pub(super) fn seal(mut self, bytes_max: usize) -> Result<message::Message, PublishError> {
        let bytes = self.bytes();
        if bytes > bytes_max {
            let text = format!(
                "a message of {bytes} bytes exceeds the limit of {bytes_max}; \
                 send smaller ones or raise `message-bytes-max`"
            );
            return Err(PublishError::new(self, Error::new(ErrorKind::Limit, text)));
        }
        if self.has_headers()
            && let Err(error) = self.check_ids()
        {
            return Err(PublishError::new(self, error));
        }
        if self.ttl_ms > 0 {
            let now = crate::runtime::wall_time();
            self.set_expiry(UnixMillis(now.0 + u64::from(self.ttl_ms)));
        }
        Ok(self.into())
    }

    /// Whether `seal` would only call `into_bare`. That alone writes the result once, to where it
    /// is wanted: moving a message that has just been put together stalls the core.
    #[inline(always)]
    pub(super) fn is_bare(&self, bytes_max: usize) -> bool {
        !self.has_headers() && self.ttl_ms == 0 && self.bytes() <= bytes_max
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("body", self.body())
            .field("properties", &self.properties().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
