//! A delivery, as a test reads it.

use std::fmt;

use freshmq::codec::amqp::{Body, Header, Properties, Value, bodies, find_property, scan};

#[derive(Clone, Debug)]
pub struct Received {
    pub label: String,
    pub id: u32,
    pub tag: Vec<u8>,
    pub header: Header,
    pub encoded: Vec<u8>,
}

impl Received {
    pub(super) fn new(id: u32, tag: Vec<u8>, encoded: Vec<u8>) -> Self {
        let sections = scan(&encoded).unwrap();
        let label = match bodies(&encoded[sections.body.clone()]).next() {
            Some(Ok(Body::Value(Value::String(text)))) => unpadded(text).to_owned(),
            _ => String::new(),
        };
        Self {
            label,
            id,
            tag,
            header: sections.header,
            encoded,
        }
    }

    pub fn properties(&self) -> Properties<'_> {
        let sections = scan(&self.encoded).unwrap();
        sections.decode_properties(&self.encoded).unwrap()
    }

    /// An application property that is text.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.value(name)?.as_text()
    }

    pub fn annotation(&self, name: &str) -> Option<Value<'_>> {
        find_property(
            &self.encoded[scan(&self.encoded).unwrap().message_annotations],
            name,
        )
    }

    pub fn value(&self, name: &str) -> Option<Value<'_>> {
        let map = scan(&self.encoded).unwrap().application_properties;
        find_property(&self.encoded[map], name)
    }
}

/// Without optimisation, `trim_end` alone takes longer than the broker over a large message.
fn unpadded(mut text: &str) -> &str {
    const SPACES: &str = "                                ";
    while let Some(rest) = text.strip_suffix(SPACES) {
        text = rest;
    }
    text.trim_end()
}

/// `A1`, or `A1#2` once its delivery count is 2. A dead letter is `A1:Rejected`.
impl fmt::Display for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)?;
        if self.header.delivery_count > 0 {
            write!(f, "#{}", self.header.delivery_count)?;
        }
        let reason = self.property("DeadLetterReason");
        reason.map_or(Ok(()), |reason| write!(f, ":{reason}"))
    }
}
