//! A received message as one line of text or JSON. Neither form can hold a control character, so a
//! publisher cannot drive the reader's terminal or forge a line.

use std::num::NonZero;

use base16ct::lower::encode_string as hex;
use serde_json::{Map, Value as Json, json};

use super::text::{instant, without_controls};
use crate::codec::amqp::{Body, DecodeError, Descriptor, Header, Value, bodies, scan};
use crate::engine::{SKIPPED_PROPERTY, SNAPSHOT_PROPERTY};

/// Collections nested deeper are cut off, which bounds the recursion.
const DEPTH_MAX: usize = 32;

#[derive(Debug, serde::Serialize)]
pub struct Printable<'a> {
    #[serde(flatten)]
    origin: Option<Origin<&'a str>>,
    #[serde(skip_serializing_if = "Json::is_null")]
    message_id: Json,
    priority: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    persistent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery_count: Option<NonZero<u32>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    snapshot: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<i64>,
    properties: Map<String, Json>,
    #[serde(flatten)]
    body: Content,
}

/// Where a message was read.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin<Name> {
    Topic(Name),
    Queue(Name),
}

impl Origin<String> {
    pub fn as_str(&self) -> Origin<&str> {
        match self {
            Self::Topic(name) => Origin::Topic(name),
            Self::Queue(name) => Origin::Queue(name),
        }
    }
}

#[derive(Debug, serde::Serialize)]
enum Content {
    #[serde(rename = "body")]
    Value(Json),
    #[serde(rename = "body_hex")]
    Hex(String),
}

impl<'a> Printable<'a> {
    /// `origin` is what was subscribed to, unless that has wildcards.
    pub fn decode(message: &'a [u8], origin: Option<Origin<&'a str>>) -> Result<Self, DecodeError> {
        let sections = scan(message)?;
        let standard = sections.decode_properties(message)?;
        let to = standard
            .to
            .map(|to| to.strip_prefix("topic://").unwrap_or(to));
        let (mut properties, mut snapshot, mut skipped) = (Map::new(), false, None);
        for property in sections.decode_application_properties(message)?.iter() {
            match property {
                (SNAPSHOT_PROPERTY, Value::Bool(true)) => snapshot = true,
                (SKIPPED_PROPERTY, Value::Long(count)) => skipped = Some(count),
                (name, value) => drop(properties.insert(name.to_owned(), to_json(value, 0)?)),
            }
        }
        Ok(Self {
            origin: origin.or(to.map(Origin::Topic)),
            message_id: to_json(standard.message_id, 0)?,
            priority: sections.header.priority,
            ttl_ms: sections.header.ttl_ms,
            expires: sections.absolute_expiry_ms.map(instant),
            persistent: sections.header.durable,
            group: standard.group_id,
            delivery_count: NonZero::new(sections.header.delivery_count)
                .map(|failures| failures.saturating_add(1)),
            snapshot,
            skipped,
            properties,
            body: content(&message[sections.body])?,
        })
    }

    pub fn json(&self) -> String {
        without_controls(&serde_json::to_string(self).expect("every key is a string")).into_owned()
    }

    /// `ORIGIN #ID (priority 9) NAME=VALUE | BODY`, less the parts that are absent or usual.
    pub fn text(&self) -> String {
        let origin = self
            .origin
            .map(|(Origin::Topic(name) | Origin::Queue(name))| word(name));
        let mut words: Vec<_> = origin.into_iter().collect();
        if !self.message_id.is_null() {
            words.push(format!("#{}", value_word(&self.message_id)));
        }
        if self.priority != Header::default().priority {
            words.push(format!("(priority {})", self.priority));
        }
        match (&self.expires, self.ttl_ms) {
            (Some(time), _) => words.push(format!("(expires {time})")),
            (None, Some(ttl_ms)) => words.push(format!("(ttl {ttl_ms}ms)")),
            (None, None) => {}
        }
        if self.persistent {
            words.push("(persistent)".to_owned());
        }
        words.extend(self.group.map(|group| format!("(group {})", word(group))));
        words.extend((self.delivery_count).map(|count| format!("(delivery count {count})")));
        words.extend(self.snapshot.then(|| "(snapshot)".to_owned()));
        let skipped = self.skipped.filter(|&count| count != 0);
        words.extend(skipped.map(|count| format!("(skipped {count})")));
        let properties = self.properties.iter();
        words.extend(
            properties.map(|(name, value)| format!("{}={}", word(name), value_word(value))),
        );
        match &self.body {
            Content::Value(Json::Null) => {}
            Content::Value(Json::String(text)) => words.push(format!("| {text}")),
            Content::Value(other) => words.push(format!("| {other}")),
            Content::Hex(digits) => words.push(format!("(hex) | {digits}")),
        }
        without_controls(&words.join(" ")).into_owned()
    }
}

/// Quoted only if it would not read as one word.
pub fn word(text: &str) -> String {
    if text.is_empty() || text.contains([' ', '"', '=', '|']) {
        json!(text).to_string()
    } else {
        text.to_owned()
    }
}

pub fn value_word(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), word)
}

fn content(body: &[u8]) -> Result<Content, DecodeError> {
    let mut bytes: Option<Vec<u8>> = None;
    let mut values = Vec::new();
    for section in bodies(body) {
        match section? {
            Body::Data(part) | Body::Value(Value::Binary(part)) => {
                bytes.get_or_insert_default().extend(part)
            }
            Body::Value(value) | Body::Sequence(value) => values.push(to_json(value, 0)?),
        }
    }
    Ok(match bytes.map(String::from_utf8) {
        Some(Ok(text)) => Content::Value(text.into()),
        Some(Err(binary)) => Content::Hex(hex(binary.as_bytes())),
        None if values.len() > 1 => Content::Value(values.into()),
        None => Content::Value(values.pop().unwrap_or_default()),
    })
}

/// A type that JSON lacks becomes an object with one member, which names it.
fn to_json(value: Value, depth: usize) -> Result<Json, DecodeError> {
    let inner = |value: Result<Value, DecodeError>| to_json(value?, depth + 1);
    Ok(match value {
        _ if depth > DEPTH_MAX => json!({ "too_deep": value.type_name() }),
        Value::Null => Json::Null,
        Value::Bool(flag) => flag.into(),
        Value::Ubyte(number) => number.into(),
        Value::Ushort(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Ulong(number) => number.into(),
        Value::Byte(number) => number.into(),
        Value::Short(number) => number.into(),
        Value::Int(number) => number.into(),
        Value::Long(number) => number.into(),
        // By way of its text, because widening would turn 0.1 into 0.10000000149011612.
        Value::Float(number) => float(number.to_string().parse().unwrap_or(number.into())),
        Value::Double(number) => float(number),
        Value::Decimal32(bytes) => json!({ "decimal_hex": hex(&bytes) }),
        Value::Decimal64(bytes) => json!({ "decimal_hex": hex(&bytes) }),
        Value::Decimal128(bytes) => json!({ "decimal_hex": hex(&bytes) }),
        Value::Char(character) => json!(character),
        Value::Timestamp(ms) => json!({ "timestamp": instant(ms) }),
        Value::Uuid(bytes) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
            json!({ "uuid": groups.join("-") })
        }
        Value::Binary(bytes) => json!({ "hex": hex(bytes) }),
        Value::String(text) | Value::Symbol(text) => text.into(),
        Value::List(list) => list.map(inner).collect::<Result<_, _>>()?,
        Value::Array(array) => array.map(inner).collect::<Result<_, _>>()?,
        Value::Map(map) => {
            let mut object = Map::new();
            for entry in map {
                let (key, value) = entry?;
                // Not as JSON text: each level of keys within keys would double its escapes.
                let key = match key {
                    Value::Map(_) | Value::List(_) | Value::Array(_) | Value::Described(_) => {
                        format!("{} {}", key.type_name(), object.len())
                    }
                    _ => match inner(Ok(key))? {
                        Json::String(text) => text,
                        other => other.to_string(),
                    },
                };
                object.insert(key, inner(Ok(value))?);
            }
            object.into()
        }
        Value::Described(described) => {
            let descriptor = match described.descriptor {
                Descriptor::Code(code) => json!(code),
                Descriptor::Name(name) => json!(name),
            };
            json!({ "described": [descriptor, inner(described.value())?] })
        }
    })
}

fn float(number: f64) -> Json {
    if number.is_finite() {
        number.into()
    } else {
        json!({ "float": number.to_string() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::amqp::{Message, Properties};

    fn printed(message: Message) -> (String, String) {
        let mut encoded = Vec::new();
        message.write(&mut encoded);
        let printable = Printable::decode(&encoded, None).unwrap();
        (printable.text(), printable.json())
    }

    #[test]
    fn properties_keep_their_types() {
        let (text, json) = printed(Message {
            header: Some(Header {
                priority: 9,
                ..Header::default()
            }),
            properties: Some(Properties {
                message_id: Value::Ulong(7),
                to: Some("topic://PRICES"),
                absolute_expiry_ms: Some(1500),
                ..Properties::default()
            }),
            application_properties: &[
                ("a", Value::String("7.10")),
                ("b", Value::Float(0.1)),
                ("c", Value::String("x y")),
            ],
            body: Some(Body::text("hello")),
            ..Message::default()
        });
        assert_eq!(
            text,
            r#"PRICES #7 (priority 9) (expires 1970-01-01T00:00:01.5Z) a=7.10 b=0.1 c="x y" | hello"#
        );
        let expected = json!({
            "topic": "PRICES", "message_id": 7, "priority": 9, "expires": "1970-01-01T00:00:01.5Z",
            "properties": { "a": "7.10", "b": 0.1, "c": "x y" }, "body": "hello",
        });
        assert_eq!(serde_json::from_str::<Json>(&json).unwrap(), expected);
    }

    #[test]
    fn a_body_that_is_not_text_is_marked_as_hex() {
        let (text, json) = printed(Message {
            body: Some(Body::Data(&[0xff, 0x01])),
            ..Message::default()
        });
        assert_eq!(text, "(hex) | ff01");
        assert_eq!(json, r#"{"priority":4,"properties":{},"body_hex":"ff01"}"#);
    }

    #[test]
    fn control_characters_never_reach_the_terminal() {
        let body = "a\n\u{1b}[2J\u{9b}é";
        let (text, json) = printed(Message {
            body: Some(Body::text(body)),
            ..Message::default()
        });
        assert_eq!(text, r"| a\n\u001b[2J\u009bé");
        assert!(!json.contains(char::is_control));
        assert_eq!(serde_json::from_str::<Json>(&json).unwrap()["body"], body);
    }
}
