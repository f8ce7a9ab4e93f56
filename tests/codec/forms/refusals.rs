//! A message that is taken can be delivered in every protocol, so any other is refused as it arrives.

use amqp::{Properties, Value};
use openwire::{DecodeError, Destination, DestinationKind, MessageKind, Nested};
use proptest::prelude::*;

use super::*;
use crate::openwire::{damaged, java_frame, java_frames};
use crate::size::sized;

/// Each receiver's decoder takes it, and so does the broker if the receiver sends it on.
fn assert_deliverable(message: &Message) {
    let message = &restored(message).with_expiry(Some(UnixMillis(1)));
    amqp::scan(&sections(&message.to_dead_letter(&[], None))).unwrap();
    amqp::scan(&sections(message)).unwrap();
    match of_openwire(Dispatch::of(message).message()) {
        Ok(_) | Err(Malformed::Number(_) | Malformed::Repeats(_)) => {}
        Err(error) => panic!("{error}"),
    }
    (Version::ALL.iter()).for_each(|&version| drop(stomp_frame(message, version)));
    drop(freshmq::Message::from(message.clone()));
}

#[test]
fn an_openwire_message_that_would_break_a_receiver_is_refused() {
    let with_body = |kind, content, is_compressed| openwire::Message {
        kind,
        content: Some(content),
        is_compressed,
        ..Default::default()
    };
    let replying_to = |name| openwire::Message {
        reply_to: Some(Destination::new(DestinationKind::Queue, name)),
        ..Default::default()
    };
    let truncated = |needed| DecodeError::Truncated { needed, left: 0 };
    let bomb = openwire::deflate(MessageKind::Object, &vec![0; BYTES_MAX + 1]);
    let bad_map = openwire::deflate(MessageKind::Map, b"\0\0\0\x01\0\0\x63");
    let (error, mut nested) = (java_frame("ExceptionResponse"), Vec::new());
    let error = openwire::Frame::decode(&error).unwrap().command;
    let table = [
        (
            with_body(MessageKind::Text, b"\x7f\xff\xff\xff", false),
            Malformed::Body(truncated(i32::MAX as usize)),
        ),
        (
            with_body(MessageKind::Stream, b"\x0a\xff\xff\xff\xfe", false),
            Malformed::Body(DecodeError::Negative(-2)),
        ),
        (
            with_body(MessageKind::Map, &bad_map, true),
            Malformed::Body(DecodeError::Tag(0x63)),
        ),
        (
            with_body(MessageKind::Object, &bomb, true),
            Malformed::Body(DecodeError::InflatesTooFar { max: BYTES_MAX }),
        ),
        (
            with_body(MessageKind::Text, b"not zlib", true),
            Malformed::Body(DecodeError::Zlib),
        ),
        (with_body(MessageKind::Blob, b"", false), Malformed::Blob),
        (
            openwire::Message {
                properties: Some(b"\x7f\xff\xff\xff"),
                ..Default::default()
            },
            Malformed::Properties(truncated(2)),
        ),
        (
            openwire::Message {
                data_structure: Some(Nested::encode(&error, &mut nested)),
                ..Default::default()
            },
            Malformed::DataStructure,
        ),
        (replying_to(" "), Malformed::Address("reply-to")),
        (replying_to("a?b=%"), Malformed::Address("reply-to")),
        (replying_to("a,queue://"), Malformed::Address("reply-to")),
    ];
    for (message, expected) in table {
        assert_eq!(of_openwire(message).unwrap_err(), expected);
    }
}

#[test]
fn a_stomp_header_that_must_be_a_number_is_refused_by_its_name() {
    for name in ["expires", "priority", "timestamp", "JMSXGroupSeq"] {
        let refused = of_stomp(Version::V1_2, format!("{name}:soon\n\n"));
        assert_eq!(refused.unwrap_err(), Malformed::Number(name));
    }
}

#[test]
fn a_name_that_java_would_trip_over_is_escaped_for_it() {
    for (address, expected) in [("a?b=%", "a%3Fb=%"), (" ", "%20"), ("$temp.", "%00")] {
        let properties = Some(Properties {
            reply_to: Some(address),
            ..Properties::default()
        });
        let dispatch = Dispatch::of(&of_amqp(amqp::Message {
            properties,
            ..Default::default()
        }));
        assert_eq!(dispatch.message().reply_to.unwrap().name.to_str(), expected);
    }
}

#[test]
fn an_amqp_body_that_would_swell_or_is_too_deep_goes_as_its_own_bytes() {
    // Each of these ten-byte arrays has a thousand zeros.
    let arrays = b"\xf0\0\0\0\x05\0\0\x03\xe8\x43".repeat(2000);
    let mut swelling = b"\x00\x53\x77\xd0".to_vec();
    swelling.extend((arrays.len() as u32 + 4).to_be_bytes());
    swelling.extend(2000u32.to_be_bytes().into_iter().chain(arrays));
    let nest = |inner: Vec<u8>, _| [vec![0xc0, inner.len() as u8 + 1, 1], inner].concat();
    let deep = [b"\x00\x53\x77".to_vec(), (0..40).fold(vec![0x40], nest)].concat();
    for body in [swelling, deep] {
        let dispatch = Dispatch::of(&of_sections(body.clone()));
        let got = dispatch.message();
        assert_eq!(
            (got.kind, got.content),
            (MessageKind::Bytes, Some(&body[..]))
        );
    }
}

fn openwire_samples() -> Vec<Vec<u8>> {
    let frames = java_frames().into_iter().map(|(_, frame)| frame);
    let messages = frames.filter(|frame| openwire::peek(frame).unwrap().is_message());
    messages.collect()
}

fn samples() -> impl Iterator<Item = Message> {
    (openwire_samples().into_iter()).filter_map(|frame| of_command(&frame).ok())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(sized(512, 2048)))]

    #[test]
    fn a_damaged_openwire_message_is_refused_or_deliverable(frame in damaged(openwire_samples())) {
        if openwire::Message::decode(&frame).is_ok() && let Ok(message) = of_command(&frame) {
            assert_deliverable(&message);
        }
    }

    #[test]
    fn a_damaged_amqp_message_is_refused_or_deliverable(
        encoded in damaged(samples().map(|own| sections(&own)).collect()),
    ) {
        if amqp::scan(&encoded).is_ok() {
            assert_deliverable(&of_sections(encoded));
        }
    }

    #[test]
    fn a_damaged_stomp_message_is_refused_or_deliverable(
        rest in damaged(samples().map(|own| stomp_frame(&own, Version::V1_2)).collect()),
        version in prop::sample::select(&Version::ALL[..]),
    ) {
        if stomp::Frame::parse(&[b"SEND\n", &rest[..]].concat(), version).is_ok()
            && let Ok(message) = of_stomp(version, &rest)
        {
            assert_deliverable(&message);
        }
    }

    #[test]
    fn a_damaged_record_is_refused_or_deliverable(
        payload in damaged(samples().flat_map(|own| {
            let by_stomp = of_stomp(Version::V1_2, stomp_frame(&own, Version::V1_2)).unwrap();
            [own, by_stomp].map(|each| each.payload().to_vec())
        }).collect()),
    ) {
        let sound = of_command(&java_frame("Text")).unwrap();
        if let Some(message) = Message::from_stored(sound.stored(), payload.into(), Storage::Own) {
            let letter = message.with_expiry(None).to_dead_letter(&[("a", Value::Int(1))], None);
            assert_deliverable(&letter);
        }
    }
}
