//! Message sections.

use fe2o3_amqp_types::messaging::message::__private::{Deserializable, Serializable};
use fe2o3_amqp_types::messaging::{self as theirs, AmqpValue};
use freshmq::codec::amqp::*;
use serde_amqp::{from_slice, to_vec};

type TheirMessage = theirs::Message<AmqpValue<String>>;

pub fn our_message(ttl_ms: Option<u32>) -> Message<'static> {
    Message {
        header: Some(Header {
            durable: true,
            priority: 9,
            ttl_ms,
            first_acquirer: false,
            delivery_count: 2,
        }),
        annotations: &[("x-opt-jms-dest", Value::Byte(1))],
        properties: Some(Properties {
            message_id: Value::Ulong(7),
            to: Some("T"),
            absolute_expiry_ms: Some(2000),
            creation_ms: Some(1000),
            ..Properties::default()
        }),
        application_properties: &[
            ("bid", Value::Double(1.5)),
            ("TICKER", Value::String("IBM")),
        ],
        body: Some(Body::text("hello")),
    }
}

fn their_message(ttl: Option<u32>) -> TheirMessage {
    let properties = theirs::Properties::builder().message_id(7u64).to("T");
    let properties = theirs::Properties {
        absolute_expiry_time: Some(2000.into()),
        creation_time: Some(1000.into()),
        ..properties.build()
    };
    theirs::Message {
        header: Some(theirs::Header {
            durable: true,
            priority: 9.into(),
            ttl,
            first_acquirer: false,
            delivery_count: 2,
        }),
        delivery_annotations: None,
        message_annotations: Some(
            theirs::MessageAnnotations::builder()
                .insert("x-opt-jms-dest", 1i8)
                .build(),
        ),
        properties: Some(properties),
        application_properties: Some(
            theirs::ApplicationProperties::builder()
                .insert("bid", 1.5f64)
                .insert("TICKER", "IBM")
                .build(),
        ),
        body: AmqpValue("hello".into()),
        footer: None,
    }
}

#[test]
fn they_read_our_messages() {
    for ttl_ms in [None, Some(500)] {
        let (message, mut bytes) = (our_message(ttl_ms), Vec::new());
        message.write(&mut bytes);
        assert_eq!(
            from_slice::<Deserializable<TheirMessage>>(&bytes)
                .unwrap()
                .0,
            their_message(ttl_ms)
        );
        assert_eq!(
            scan(&bytes).unwrap().forwarded_start,
            message.header.unwrap().encoded_bytes()
        );
    }
}

#[test]
fn we_find_every_part_of_their_messages() {
    let mut message = their_message(Some(500));
    message.delivery_annotations = Some(
        theirs::DeliveryAnnotations::builder()
            .insert("hop", 1)
            .build(),
    );
    message.footer = Some(theirs::Footer::builder().insert("sum", 1).build());
    let bytes = to_vec(&Serializable(&message)).unwrap();
    let (sections, expected) = (scan(&bytes).unwrap(), our_message(Some(500)));

    assert_eq!(
        (Some(sections.header), sections.absolute_expiry_ms),
        (expected.header, Some(2000))
    );
    assert_eq!(sections.decode_properties(&bytes).ok(), expected.properties);
    assert_eq!(
        sections.decode_application_properties(&bytes),
        Ok(Fields::Slice(expected.application_properties))
    );
    assert_eq!(
        find_property(&bytes[sections.message_annotations], "x-opt-jms-dest"),
        Some(Value::Byte(1))
    );
    let properties = &bytes[sections.application_properties];
    assert_eq!(
        find_property(properties, "TICKER"),
        Some(Value::String("IBM"))
    );
    assert_eq!(find_property(properties, "IBM"), None);
    assert_eq!(
        bodies(&bytes[sections.body]).collect::<Vec<_>>(),
        [Ok(Body::text("hello"))]
    );

    (message.header, message.delivery_annotations) = (None, None);
    assert_eq!(
        bytes[sections.forwarded_start..],
        to_vec(&Serializable(message)).unwrap()
    );
}

const HEADER: &[u8] = b"\x00\x53\x70\x45";
const DATA: &[u8] = b"\x00\x53\x75\xa0\x01a";
const VALUE: &[u8] = b"\x00\x53\x77\x40";

#[test]
fn a_body_may_be_absent_in_parts_or_described_by_name() {
    assert_eq!(scan(b""), Ok(Sections::default()));
    assert!(scan(HEADER).unwrap().body.is_empty());
    let message = [HEADER, DATA, b"\x00\xa3\x10amqp:data:binary\xa0\x01b"].concat();
    let parts: Vec<_> = bodies(&message[scan(&message).unwrap().body]).collect();
    assert_eq!(parts, [Ok(Body::Data(b"a")), Ok(Body::Data(b"b"))]);
}

#[test]
fn an_expiry_of_zero_is_none() {
    let (properties, mut bytes) = (
        Properties {
            absolute_expiry_ms: Some(0),
            ..Properties::default()
        },
        Vec::new(),
    );
    Message {
        properties: Some(properties),
        ..Message::default()
    }
    .write(&mut bytes);
    assert_eq!(scan(&bytes).unwrap().absolute_expiry_ms, None);
}

#[test]
fn a_malformed_message_is_refused_with_its_cause() {
    let text = |parts: &[&[u8]]| scan(&parts.concat()).unwrap_err().to_string();
    for (parts, section) in [
        ([DATA, HEADER], "header"),
        ([HEADER, HEADER], "header"),
        ([DATA, VALUE], "amqp-value"),
        ([VALUE, VALUE], "amqp-value"),
    ] {
        assert_eq!(
            text(&parts),
            format!("the message's {section} section is repeated or out of order")
        );
    }
    assert_eq!(
        text(&[b"\x00\x53\x75\xa0\x09a"]),
        "a value needs 9 bytes, but only 1 are left"
    );
    assert_eq!(
        text(&[b"\x00\x53\x74\x45"]),
        "application-properties cannot be of type list"
    );
    assert_eq!(
        text(&[DATA, b"\x41"]),
        "a message section cannot be of type boolean"
    );
    assert_eq!(
        text(&[b"\x00\x53\x10\x45"]),
        "a message section has a descriptor that does not belong there"
    );
}
