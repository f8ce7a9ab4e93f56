//! Whole messages, as clients write and read them (3.2).

use super::composite::{Field, composite, fields_of};
use super::section::{ABSOLUTE_EXPIRY_INDEX, section_head};
use super::{DecodeError, Fields, Header, Reader, Symbol, Value, Writer, descriptor};

/// A message to send. Parts left at their defaults are left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    pub header: Option<Header>,
    pub annotations: &'a [(&'a str, Value<'a>)],
    pub properties: Option<Properties<'a>>,
    pub application_properties: &'a [(&'a str, Value<'a>)],
    pub body: Option<Body<'a>>,
}

impl Message<'_> {
    /// Appends the message's sections, which are the payload of a transfer.
    pub fn write(&self, out: &mut Vec<u8>) {
        if let Some(header) = &self.header {
            Header::write(header, out);
        }
        let mut writer = Writer::new(out);
        if !self.annotations.is_empty() {
            writer.described(descriptor::MESSAGE_ANNOTATIONS, |section| {
                Fields::Slice(self.annotations).write(section);
            });
        }
        if let Some(properties) = &self.properties {
            properties.write(&mut writer);
        }
        if !self.application_properties.is_empty() {
            writer.described(descriptor::APPLICATION_PROPERTIES, |section| {
                section.map(|map| {
                    for &(name, value) in self.application_properties {
                        map.value(Value::String(name));
                        map.value(value);
                    }
                });
            });
        }
        let (descriptor, value) = match self.body {
            Some(Body::Data(bytes)) => (descriptor::DATA, Value::Binary(bytes)),
            Some(Body::Sequence(list)) => (descriptor::AMQP_SEQUENCE, list),
            Some(Body::Value(value)) => (descriptor::AMQP_VALUE, value),
            None => return,
        };
        writer.described(descriptor, |section| section.value(value));
    }
}

composite! {
    /// The standard properties of a message (3.2.4). Times are milliseconds since the Unix epoch.
    Properties<'a> = PROPERTIES, "properties" {
        message_id: Value<'a>,
        user_id: Option<&'a [u8]>,
        to: Option<&'a str>,
        subject: Option<&'a str>,
        reply_to: Option<&'a str>,
        correlation_id: Value<'a>,
        content_type: Option<Symbol<'a>>,
        content_encoding: Option<Symbol<'a>>,
        absolute_expiry_ms: Option<i64>,
        creation_ms: Option<i64>,
        group_id: Option<&'a str>,
        group_sequence: Option<u32>,
        reply_to_group_id: Option<&'a str>,
    }
}

impl Properties<'_> {
    /// Appends a scanned properties `section` with another expiry. The other fields are copied
    /// whatever their types, up to the first that cannot be read.
    pub fn write_with_expiry(out: &mut Vec<u8>, section: &[u8], expiry_ms: Option<i64>) {
        let fields = (Reader::new(section).value())
            .and_then(|value| fields_of(value, descriptor::PROPERTIES, "properties"));
        Writer::new(out).composite(descriptor::PROPERTIES, |list| {
            for (index, value) in (0..).zip(fields.unwrap_or_default().flatten()) {
                match index {
                    ABSOLUTE_EXPIRY_INDEX => expiry_ms.write(list),
                    _ => list.value(value),
                }
            }
        });
    }
}

/// One section of a body (3.2.6 to 3.2.8).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body<'a> {
    Data(&'a [u8]),
    Sequence(Value<'a>),
    Value(Value<'a>),
}

impl<'a> Body<'a> {
    /// The body that JMS clients show as a text message.
    pub fn text(text: &'a str) -> Self {
        Self::Value(Value::String(text))
    }

    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (section, code) = section_head(reader)?;
        let value = reader.value_of(code)?;
        match section {
            descriptor::DATA => Ok(Self::Data(
                Option::from_value(value, "data")?.unwrap_or_default(),
            )),
            descriptor::AMQP_SEQUENCE => Ok(Self::Sequence(value)),
            descriptor::AMQP_VALUE => Ok(Self::Value(value)),
            _ => Err(DecodeError::WrongDescriptor { field: "the body" }),
        }
    }
}

/// The sections in the body that [`scan`](super::scan) found. Ends after the first error.
#[inline]
pub fn bodies(body: &[u8]) -> impl Iterator<Item = Result<Body<'_>, DecodeError>> {
    let mut reader = Reader::new(body);
    std::iter::from_fn(move || {
        (!reader.rest().is_empty())
            .then(|| Body::read(&mut reader).inspect_err(|_| reader = Reader::default()))
    })
}
