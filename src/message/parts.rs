//! A message as a program makes and reads it: a body, and typed properties beside it. This is
//! the public `Message`. Inside the crate it goes by `Parts`, and `embed` has its methods.

use std::sync::Arc;

use bytes::Bytes;

use self::Message as Parts;
use super::{Name, UnixMillis, mark};
use crate::codec::amqp::{self, Body, Value, Writer, descriptor};

/// Shared, so that cloning a message or giving it a new body allocates nothing.
pub type Properties = Option<Arc<Vec<u8>>>;

/// A body, and typed properties.
///
/// Embedded subscribers get the very bytes that were published: the body is never copied. Cloning
/// a message copies nothing either, so a feed can set each instrument's properties once. A body
/// with an owner of its own may be dropped on a shard, where that must not panic.
///
/// ```
/// use freshmq::{Message, Value};
///
/// let acme = Message::default().with_property("TICKER", "ACME");
/// let price = acme.clone().with_text("101.25");
/// assert_eq!(price.property("TICKER"), Some(Value::String("ACME")));
/// assert_eq!(price.as_text(), Some("101.25"));
/// ```
#[derive(Clone)]
pub struct Message {
    pub(crate) body: Bytes,
    /// Whether the body is UTF-8 that JMS clients should see as a text message.
    pub(crate) is_text: bool,
    /// An encoded AMQP map.
    pub(crate) properties: Properties,
    pub(crate) priority: u8,
    pub(crate) expires_at: Option<UnixMillis>,
    /// Becomes an expiry each time the message is published. Zero is none.
    pub(crate) ttl_ms: u32,
}

/// Consecutive messages of one topic, put together once for all the threads that will read them.
pub struct SharedBatch {
    pub topic: Name,
    pub messages: Vec<Parts>,
}

impl From<Parts> for super::Message {
    #[inline]
    fn from(parts: Parts) -> Self {
        Self {
            payload: parts.body,
            properties: parts.properties,
            expires_at: parts.expires_at.unwrap_or(UnixMillis::NEVER),
            ttl_ms: 0,
            properties_offset: 0,
            priority: parts.priority,
            marks: mark::BARE
                | mark::when(parts.is_text, mark::TEXT)
                | mark::when(parts.expires_at.is_some(), mark::TELLS_TTL),
        }
    }
}

impl From<super::Message> for Parts {
    #[inline]
    fn from(message: super::Message) -> Self {
        let (priority, expires_at) = (message.priority, message.expires_at());
        let is_text = message.is(mark::TEXT);
        let (body, is_text, properties) = match message.is(mark::BARE) {
            true => (message.payload, is_text, message.properties),
            false => split(&message.detached().payload),
        };
        Self {
            body,
            is_text,
            properties,
            priority,
            expires_at,
            ttl_ms: 0,
        }
    }
}

/// A body that is neither text nor bytes, such as a map, stays in its AMQP encoding.
fn split(encoded: &Bytes) -> (Bytes, bool, Properties) {
    let sections = amqp::scan(encoded).expect("it was scanned when it arrived");
    let properties = &encoded[sections.application_properties];
    let properties = (!properties.is_empty()).then(|| Arc::new(properties.to_vec()));
    let whole = encoded.slice(sections.body);
    let mut bodies = amqp::bodies(&whole);
    let (body, is_text) = match (bodies.next(), bodies.next()) {
        (Some(Ok(Body::Value(Value::String(text)))), _) => (whole.slice_ref(text.as_bytes()), true),
        (Some(Ok(Body::Data(bytes) | Body::Value(Value::Binary(bytes)))), None) => {
            (whole.slice_ref(bytes), false)
        }
        (Some(Ok(Body::Data(_))), Some(_)) => {
            let data = amqp::bodies(&whole).flat_map(|body| match body {
                Ok(Body::Data(bytes)) => bytes,
                _ => &[],
            });
            (data.copied().collect(), false)
        }
        (Some(Ok(Body::Value(Value::Null))), _) => (Bytes::new(), false),
        _ => (whole.clone(), false),
    };
    (body, is_text, properties)
}

/// A section's descriptor, and then the format code and size of a body.
const SECTION_HEAD_BYTES: usize = 3;
const BODY_HEAD_BYTES: usize = SECTION_HEAD_BYTES + 5;

impl super::Message {
    /// How much `write_amqp_prefix` writes.
    #[inline]
    pub fn amqp_prefix_bytes(&self) -> usize {
        match (self.is(mark::BARE), &self.properties) {
            (false, _) => 0,
            (_, Some(properties)) => SECTION_HEAD_BYTES + properties.len() + BODY_HEAD_BYTES,
            (_, None) => BODY_HEAD_BYTES,
        }
    }

    /// Writes what AMQP has between the header and the payload.
    #[inline]
    pub fn write_amqp_prefix(&self, out: &mut Vec<u8>) {
        if self.is(mark::BARE) {
            if let Some(properties) = &self.properties {
                Writer::new(out).section_head(descriptor::APPLICATION_PROPERTIES);
                out.extend_from_slice(properties);
            }
            Writer::new(out).body_head(self.is(mark::TEXT), self.payload.len());
        }
    }

    /// The same message with no prefix: its payload has all the sections.
    pub fn to_amqp(&self) -> Self {
        if !self.is(mark::BARE) {
            return self.clone();
        }
        let mut encoded = Vec::with_capacity(self.amqp_prefix_bytes() + self.payload.len());
        self.write_amqp_prefix(&mut encoded);
        encoded.extend_from_slice(&self.payload);
        Self {
            payload: encoded.into(),
            properties: None,
            properties_offset: SECTION_HEAD_BYTES as u16,
            marks: self.marks & !(mark::BARE | mark::TEXT),
            ..*self
        }
    }
}
