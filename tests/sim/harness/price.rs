//! The messages that tests send.

use freshmq::codec::amqp::{Body, Header, Message, Properties, Value};

#[derive(Clone, Copy)]
pub struct Price<'a> {
    /// The body. `A1` is update 1 of the key `A`, and a label that starts with `x` has no key.
    pub label: &'a str,
    pub key: Option<Value<'a>>,
    pub header: Header,
    pub properties: Option<Properties<'a>>,
    /// An application property beside the key.
    pub property: Option<(&'a str, Value<'a>)>,
    pub annotation: Option<(&'a str, Value<'a>)>,
    /// Spaces after the label.
    pub padding: usize,
    pub settled: bool,
}

impl<'a> Price<'a> {
    pub fn new(label: &'a str) -> Self {
        Self {
            label,
            key: key_of(label).map(Value::String),
            header: Header::default(),
            properties: None,
            property: None,
            annotation: None,
            padding: 0,
            settled: false,
        }
    }

    pub fn priority(mut self, priority: u8) -> Self {
        self.header.priority = priority;
        self
    }

    pub fn ttl_ms(mut self, ttl_ms: u32) -> Self {
        self.header.ttl_ms = Some(ttl_ms);
        self
    }

    pub fn padding(self, padding: usize) -> Self {
        Self { padding, ..self }
    }

    pub fn key(self, key: Value<'a>) -> Self {
        let key = Some(key);
        Self { key, ..self }
    }

    pub fn presettled(self) -> Self {
        let settled = true;
        Self { settled, ..self }
    }

    pub fn to(mut self, address: &'a str) -> Self {
        self.properties.get_or_insert_default().to = Some(address);
        self
    }

    pub fn expires_at(mut self, unix_ms: u64) -> Self {
        self.properties.get_or_insert_default().absolute_expiry_ms = Some(unix_ms as i64);
        self
    }

    pub fn created_at(mut self, unix_ms: u64) -> Self {
        self.properties.get_or_insert_default().creation_ms = Some(unix_ms as i64);
        self
    }

    pub fn persistent(mut self) -> Self {
        self.header.durable = true;
        self
    }

    pub fn with(self, name: &'a str, value: Value<'a>) -> Self {
        let property = Some((name, value));
        Self { property, ..self }
    }

    /// Puts it in the message group that is named after its key.
    pub fn grouped(mut self) -> Self {
        self.properties.get_or_insert_default().group_id = key_of(self.label);
        self
    }

    pub fn closing_its_group(mut self) -> Self {
        self.properties.get_or_insert_default().group_sequence = Some(-1_i32 as u32);
        self.grouped()
    }

    pub fn annotated(self, name: &'a str, ms: u64) -> Self {
        let annotation = Some((name, Value::Long(ms as i64)));
        Self { annotation, ..self }
    }

    pub fn delay_ms(self, delay_ms: u64) -> Self {
        self.annotated("x-opt-delivery-delay", delay_ms)
    }

    pub fn encode(&self) -> Vec<u8> {
        let text = self.label.to_owned() + &" ".repeat(self.padding);
        let key = self.key.map(|key| ("TICKER", key));
        let own: Vec<_> = key.into_iter().chain(self.property).collect();
        let message = Message {
            header: Some(self.header).filter(|header| *header != Header::default()),
            properties: self.properties,
            application_properties: &own,
            annotations: self.annotation.as_slice(),
            body: Some(Body::text(&text)),
        };
        let mut encoded = Vec::new();
        message.write(&mut encoded);
        encoded
    }
}

pub fn key_of(label: &str) -> Option<&str> {
    let key = label.trim_end_matches(|letter: char| letter.is_ascii_digit());
    (!label.starts_with('x')).then_some(key)
}
