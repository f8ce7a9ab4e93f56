//! The OpenWire codec against frames that ActiveMQ's client has written, and against damaged ones.

use freshmq::codec::openwire::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::size::sized;

/// Each with its name, and without its size.
pub fn java_frames() -> Vec<(&'static str, Vec<u8>)> {
    let lines = include_str!("openwire-frames.txt").lines().skip(1);
    let frame = |line: &'static str| {
        let (name, hex) = line.split_once(' ').unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let frame = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
        let body = parse_frame(&frame, u32::MAX).unwrap().unwrap();
        assert_eq!(body.len() + 4, frame.len());
        (name, body.to_vec())
    };
    lines.map(frame).collect()
}

pub fn java_frame(name: &str) -> Vec<u8> {
    let mut frames = java_frames().into_iter();
    frames.find(|(own, _)| *own == name).unwrap().1
}

/// A Java frame with a few bytes changed, added or taken away.
pub fn damaged(frames: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), 0..14u8, Just(0xff)];
    let changes = prop::collection::vec((any::<Index>(), byte, 0..8), 0..4);
    (select(frames), changes).prop_map(|(mut bytes, changes)| {
        for (place, byte, how) in changes {
            let at = place.index(bytes.len());
            match how {
                0 => bytes.insert(at, byte),
                1 if bytes.len() > 1 => _ = bytes.remove(at),
                _ => bytes[at] = byte,
            }
        }
        bytes
    })
}

const CONNECTION: ConnectionId<'_> = ConnectionId {
    value: Text::new("ID:c"),
};
pub const CONSUMER: ConsumerId<'_> = ConsumerId {
    connection: CONNECTION.value,
    session: 1,
    value: 2,
};
const PRODUCER: ProducerId<'_> = ProducerId {
    connection: CONNECTION.value,
    session: 1,
    value: 3,
};
const TRANSACTION: Option<TransactionId<'_>> = Some(TransactionId::Local(LocalTransactionId {
    value: 4,
    connection_id: CONNECTION,
}));
const QUEUE: Option<Destination<'_>> = Some(Destination {
    kind: DestinationKind::Queue,
    name: Text::new("Q"),
});
const EXCEPTION: Option<Exception<'_>> = Some(Exception {
    class: text("java.lang.SecurityException"),
    message: text("no"),
});

const fn text(text: &str) -> Option<Text<'_>> {
    Some(Text::new(text))
}

fn id(sequence: i64) -> MessageId<'static> {
    MessageId {
        text_view: None,
        producer_id: PRODUCER,
        producer_sequence: sequence,
        broker_sequence: sequence + 100,
    }
}

fn message(kind: MessageKind) -> Message<'static> {
    Message {
        kind,
        producer_id: Some(PRODUCER),
        destination: QUEUE,
        message_id: id(5),
        ..Message::default()
    }
}

/// What the Java objects were set to. `nested` is room for an advisory's contents.
#[rustfmt::skip]
fn commands(nested: &mut Vec<u8>) -> Vec<(&'static str, Command<'_>)> {
    let (connection_id, topic) = (Some(CONNECTION), Destination::new(DestinationKind::Topic, "T"));
    let removal = Command::from(DestinationInfo {
        connection_id, destination: Destination::new(DestinationKind::TemporaryTopic, "ID:c:1"),
        operation: DestinationOperation::Remove, timeout_ms: 6, ..DestinationInfo::default()
    });
    let data_structure = Some(Nested::encode(&removal, nested));
    let xa = XaTransactionId { format: 1, global: Some(&[2]), branch: Some(&[3]) };
    vec![
        ("BrokerInfo", BrokerInfo {
            broker_id: Some(BrokerId { value: "B".into() }), url: text("url"), name: text("name"),
            is_master: true, is_duplex: true, connection_id: 9, upload_url: text("up"),
            network_properties: text("net"), ..BrokerInfo::default()
        }.into()),
        ("ConnectionInfo", ConnectionInfo {
            connection_id: CONNECTION, client_id: text("client"), password: text("secret"),
            user: text("ann"), is_manageable: true, is_fault_tolerant: true, client_ip: text("ip"),
            ..ConnectionInfo::default()
        }.into()),
        ("SessionInfo", SessionInfo {
            session_id: SessionId { connection: CONNECTION.value, value: 1 },
        }.into()),
        ("ConsumerInfo", ConsumerInfo {
            consumer_id: CONSUMER, destination: topic, prefetch: 10, pending_max: 20,
            dispatch_async: true, selector: text("a=1"), client_id: text("client"),
            subscription_name: text("sub"), is_exclusive: true, priority: -3,
            optimized_acknowledge: true, ..ConsumerInfo::default()
        }.into()),
        ("ProducerInfo", ProducerInfo {
            producer_id: PRODUCER, destination: QUEUE, window_bytes: 4096, ..ProducerInfo::default()
        }.into()),
        ("TransactionInfo", TransactionInfo {
            connection_id, transaction_id: TRANSACTION, operation: TransactionOperation::Rollback,
        }.into()),
        ("Xa", TransactionInfo {
            connection_id, transaction_id: Some(TransactionId::Xa(xa)),
            operation: TransactionOperation::Prepare,
        }.into()),
        ("DestinationInfo", removal),
        ("RemoveSubscriptionInfo", RemoveSubscriptionInfo {
            connection_id, name: "sub".into(), client_id: text("client"),
        }.into()),
        ("KeepAliveInfo", Command::KeepAliveInfo),
        ("ShutdownInfo", Command::ShutdownInfo),
        ("FlushCommand", Command::FlushCommand),
        ("RemoveInfo", RemoveInfo {
            object_id: ObjectId::Consumer(CONSUMER), last_delivered_sequence: -2,
        }.into()),
        ("ControlCommand", ControlCommand { command: text("x") }.into()),
        ("ConnectionError", ConnectionError { exception: EXCEPTION, connection_id }.into()),
        ("ConsumerControl", ConsumerControl {
            destination: QUEUE, close: true, consumer_id: CONSUMER, prefetch: 8, start: true,
            ..ConsumerControl::default()
        }.into()),
        ("ConnectionControl", ConnectionControl {
            exit: true, resume: true, connected_brokers: text("a"), reconnect_to: text("b"),
            rebalance: true, token: Some(&[1]), ..ConnectionControl::default()
        }.into()),
        ("ProducerAck", ProducerAck { producer_id: PRODUCER, bytes: 1100 }.into()),
        ("MessagePull", MessagePull {
            consumer_id: CONSUMER, destination: QUEUE, timeout_ms: -1, ..MessagePull::default()
        }.into()),
        ("MessageDispatch", MessageDispatch {
            consumer_id: CONSUMER, destination: QUEUE, redeliveries: 2,
            message: Some(Message { data_structure, ..message(MessageKind::Plain) }),
        }.into()),
        ("MessageAck", MessageAck {
            destination: QUEUE, transaction_id: TRANSACTION, consumer_id: CONSUMER,
            kind: AckKind::Poison, first: Some(id(5)), last: Some(id(6)), count: 2,
            poison_cause: EXCEPTION,
        }.into()),
        ("Response", Response { correlation_id: 3 }.into()),
        ("ExceptionResponse", ExceptionResponse { correlation_id: 3, exception: EXCEPTION }.into()),
        ("IntegerResponse", IntegerResponse { correlation_id: 3, result: 4 }.into()),
        ("Text", Message {
            transaction_id: TRANSACTION, original_destination: Some(topic), group_id: text("group"),
            group_sequence: -1, correlation_id: text("correlation"), is_persistent: true,
            expiration_ms: 9000, priority: 7, timestamp_ms: 1000, subject: text("type"),
            reply_to: Some(Destination::new(DestinationKind::TemporaryQueue, "ID:c:1")),
            content: Some(b"\0\0\0\x0ba\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80"),
            properties: Some(b"\0\0\0\x01\0\x01k\x09\0\x06\xed\xa0\xbd\xed\xb8\x80"),
            user_id: text("ann"), redeliveries: 1, arrival: 2, is_droppable: true, broker_in_ms: 3,
            broker_out_ms: 4, is_first_of_group: true, ..message(MessageKind::Text)
        }.into()),
        ("Blob", Message {
            blob: Blob { url: text("url"), mime_type: text("mime"), is_deleted_by_broker: true },
            ..message(MessageKind::Blob)
        }.into()),
    ]
}

fn written(frame: &Frame<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    frame.write(&mut out);
    parse_frame(&out, u32::MAX).unwrap().unwrap().to_vec()
}

#[test]
fn every_command_is_read_and_written_as_java_does() {
    for (name, command) in commands(&mut Vec::new()) {
        let frame = Frame {
            id: 7,
            response_required: true,
            command,
        };
        let theirs = java_frame(name);
        assert_eq!(Frame::decode(&theirs), Ok(frame), "{name}");
        assert_eq!(written(&frame), theirs, "{name}");
        assert_eq!(peek(&theirs).map(|head| head.id), Ok(7));
    }
}

#[test]
fn the_wire_options_are_a_map() {
    let theirs = java_frame("WireFormatInfo");
    let frame = Frame::decode(&theirs).unwrap();
    let Command::WireFormatInfo(info) = frame.command else {
        panic!("{frame:?}");
    };
    let options = Map::decode(info.options.unwrap()).unwrap();
    let duration = options.get("MaxInactivityDuration");
    assert_eq!((info.version, duration), (12, Some(Primitive::Long(30000))));
    assert_eq!(written(&frame), theirs);
    assert_eq!(peek(b"\x01ActiveMX"), Err(DecodeError::NotOpenWire));
}

#[test]
fn every_primitive_is_read_and_written_as_java_does() {
    use Primitive::*;
    let frame = java_frame("Stream");
    let content = Message::decode(&frame).unwrap().content.unwrap();
    let expected = [
        Null,
        Bool(true),
        Byte(-1),
        Char(0xe9),
        Short(-2),
        Int(-3),
        Long(-4),
        Double(1.5),
        Float(2.5),
        String("s".into()),
        Bytes(&[9]),
    ];
    assert_eq!(Vec::from_iter(Values::decode(content).unwrap()), expected);
    let mut ours = Vec::new();
    expected.iter().for_each(|value| value.write(&mut ours));
    assert_eq!(ours, content);

    let mut ours = Vec::new();
    Primitive::write_map(MapWriter::new(&mut ours).key("outer"), |inner| {
        Primitive::write_list(inner.key("list"), |out| {
            [Int(1), String("two".into())]
                .map(|own| own.write(out))
                .len()
        });
    });
    let frame = java_frame("Map");
    assert_eq!(Message::decode(&frame).unwrap().content, Some(&ours[..]));
}

#[test]
fn what_java_has_compressed_inflates() {
    for (name, plain) in [
        // Its stream goes on with the unused end of a buffer.
        ("CompressedBytes", &[1, 2, 3][..]),
        ("CompressedText", b"\0\0\0\x08squeezed"),
    ] {
        let frame = java_frame(name);
        let message = Message::decode(&frame).unwrap();
        let inflated = inflate(message.kind, message.content.unwrap(), 100);
        assert_eq!(inflated.as_deref(), Ok(plain));
    }
}

#[test]
fn inflation_stops_at_the_limit_and_takes_only_whole_streams() {
    for kind in [MessageKind::Bytes, MessageKind::Object] {
        let compressed = deflate(kind, &[0; 100_000]);
        assert_eq!(inflate(kind, &compressed, 100_000).unwrap().len(), 100_000);
        let too_far = DecodeError::InflatesTooFar { max: 99_999 };
        assert_eq!(inflate(kind, &compressed, 99_999), Err(too_far));
        let cut = &compressed[..compressed.len() / 2];
        assert_eq!(inflate(kind, cut, 100_000), Err(DecodeError::Zlib));
    }
    let mut lying = deflate(MessageKind::Bytes, b"abc");
    lying[..4].copy_from_slice(&i32::MAX.to_be_bytes());
    let inflated = inflate(MessageKind::Bytes, &lying, 1000);
    assert_eq!(inflated, Err(DecodeError::Zlib));
}

#[test]
fn a_size_is_checked_before_its_frame_has_come() {
    assert_eq!(parse_frame(&[0, 0, 0], 10), Ok(None));
    assert_eq!(parse_frame(&[0, 0, 0, 10, 1], 10), Ok(None));
    let too_large = DecodeError::FrameTooLarge { got: 11, max: 10 };
    assert_eq!(parse_frame(&[0, 0, 0, 11], 10), Err(too_large));
}

#[test]
fn no_frame_that_is_cut_short_or_padded_is_taken() {
    for (name, frame) in java_frames() {
        for end in 0..frame.len() {
            assert!(Frame::decode(&frame[..end]).is_err(), "{name} to {end}");
        }
        let padded = [&frame[..], &[0]].concat();
        assert_eq!(Frame::decode(&padded), Err(DecodeError::Trailing(1)));
    }
}

#[test]
fn nesting_has_a_limit() {
    let too_deep = DecodeError::TooDeep { max: DEPTH_MAX };
    let lists = |depth| [b"\x0c\0\0\0\x01".repeat(depth), vec![0]].concat();
    assert!(Values::decode(&lists(usize::from(DEPTH_MAX) - 1)).is_ok());
    assert_eq!(Values::decode(&lists(100_000)), Err(too_deep));

    let (mut frame, mut nested) = (java_frame("Response"), Vec::new());
    for _ in 0..=DEPTH_MAX {
        let inner = Frame::decode(&frame).unwrap().command;
        let data_structure = Some(Nested::encode(&inner, &mut nested));
        frame = written(&Frame::of(Message {
            data_structure,
            ..Message::default()
        }));
    }
    assert_eq!(Frame::decode(&frame), Err(too_deep));
}

#[test]
fn a_string_that_java_cannot_read_is_refused_and_half_a_pair_is_not() {
    let decode = |bytes: &[u8]| {
        let encoded = [&[9, 0, bytes.len() as u8], bytes].concat();
        Values::decode(&encoded).map(|mut values| format!("{:?}", values.next().unwrap()))
    };
    for bytes in ["😀".as_bytes(), b"\x80", b"\xc3", b"\xe2\x82x"] {
        assert_eq!(decode(bytes), Err(DecodeError::Utf8));
    }
    assert!(decode(b"a\xed\xa0\xbd").unwrap().contains("a\u{fffd}"));
}

#[test]
fn a_header_too_long_for_its_length_is_cut_between_characters() {
    let long = "é".repeat(40_000);
    let frame = written(&Frame::of(ControlCommand {
        command: text(&long),
    }));
    let command = text(&long[..65_534]);
    let expected = Frame::of(ControlCommand { command });
    assert_eq!(Frame::decode(&frame), Ok(expected));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4096))]

    #[test]
    fn a_damaged_frame_is_refused_or_survives_being_written_again(
        body in damaged(java_frames().into_iter().map(|(_, frame)| frame).collect()),
    ) {
        if let Ok(frame) = Frame::decode(&body) {
            let again = written(&frame);
            prop_assert_eq!(Frame::decode(&again), Ok(frame));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(sized(48, 256)))]

    #[test]
    fn any_string_comes_back(string in any::<String>(), times in select(vec![1, 3000])) {
        let (string, mut out) = (string.repeat(times), Vec::new());
        Primitive::String(string.as_str().into()).write(&mut out);
        let Some(Primitive::String(back)) = Values::decode(&out).unwrap().next() else {
            panic!("it is no string");
        };
        prop_assert_eq!(back.to_str(), string);
    }
}
