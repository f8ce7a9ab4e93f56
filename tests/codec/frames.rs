//! Frames and their bodies. Each sample is spelled out in both codecs' types, and each codec must
//! read the other's bytes as its own spelling.

use std::fmt::Debug;

use fe2o3_amqp_types::definitions::{self, AmqpError};
use fe2o3_amqp_types::{messaging, performatives as theirs, sasl};
use freshmq::codec::amqp::*;
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_amqp::primitives::Array;
use serde_amqp::{from_slice, to_vec};

use crate::encoded;

fn symbols(names: &[&str]) -> Option<Array<serde_amqp::primitives::Symbol>> {
    Some(Array(names.iter().map(|&name| name.into()).collect()))
}

fn their_fields() -> Option<definitions::Fields> {
    Some(
        [("topic-prefix".into(), "topic://".into())]
            .into_iter()
            .collect(),
    )
}

const FIELDS: Fields<'_> = Fields::Slice(&[("topic-prefix", Value::String("topic://"))]);

fn errors() -> (Option<Error<'static>>, Option<definitions::Error>) {
    let ours = Error {
        info: FIELDS,
        ..Error::new(condition::NOT_FOUND, "gone")
    };
    (
        Some(ours),
        Some(definitions::Error::new(
            AmqpError::NotFound,
            "gone".to_owned(),
            their_fields(),
        )),
    )
}

/// Checks that they read `frame` as `theirs`, and returns their encoding of it.
fn exchange<T: Serialize + DeserializeOwned + Debug>(
    frame: &[u8],
    kind: FrameKind,
    theirs: T,
) -> Vec<u8> {
    let parsed = parse_frame(frame, u32::MAX).unwrap().unwrap();
    assert_eq!((parsed.kind, parsed.bytes), (kind, frame.len()));
    assert_eq!(
        format!("{:?}", from_slice::<T>(parsed.body).unwrap()),
        format!("{theirs:?}")
    );
    to_vec(&theirs).unwrap()
}

macro_rules! assert_same {
    (Sasl::$variant:ident, $ours:expr, $theirs:expr) => {{
        let (ours, mut frame) = ($ours, Vec::new());
        write_sasl_frame(&mut frame, &ours);
        assert_eq!(
            Sasl::decode(&exchange(&frame, FrameKind::Sasl, $theirs)),
            Ok(Sasl::$variant(ours))
        );
    }};
    ($variant:ident, $ours:expr, $theirs:expr) => {{
        let (ours, mut frame) = ($ours, Vec::new());
        write_frame(&mut frame, 0, &ours);
        let bytes = exchange(&frame, FrameKind::Amqp, $theirs);
        assert_eq!(
            Performative::decode(&bytes),
            Ok((Performative::$variant(ours), &[][..]))
        );
    }};
}

#[test]
fn open_and_begin() {
    let long = "c".repeat(300);
    assert_same!(
        Open,
        Open {
            container_id: &long,
            hostname: Some("host"),
            frame_bytes_max: 4096,
            channel_max: 7,
            idle_timeout_ms: Some(30_000),
            offered_capabilities: Symbols::Slice(&["A", "B"]),
            desired_capabilities: Symbols::One(&long),
            properties: FIELDS,
            ..Open::default()
        },
        theirs::Open {
            container_id: long.clone(),
            hostname: Some("host".into()),
            max_frame_size: 4096.into(),
            channel_max: 7.into(),
            idle_time_out: Some(30_000),
            outgoing_locales: None,
            incoming_locales: None,
            offered_capabilities: symbols(&["A", "B"]),
            desired_capabilities: symbols(&[&long]),
            properties: their_fields(),
        }
    );
    assert_same!(
        Begin,
        Begin {
            remote_channel: Some(1),
            next_outgoing_id: 2,
            incoming_window: 3,
            outgoing_window: 400,
            ..Begin::default()
        },
        theirs::Begin {
            remote_channel: Some(1),
            next_outgoing_id: 2,
            incoming_window: 3,
            outgoing_window: 400,
            handle_max: u32::MAX.into(),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }
    );
}

#[test]
fn attach() {
    let source = Source {
        address: Some("from"),
        durable: Durability::UnsettledState,
        expiry_policy: ExpiryPolicy::Never,
        timeout_seconds: 5,
        distribution_mode: Some(Symbol("copy")),
        filters: Filters(FIELDS),
        default_outcome: Some(DeliveryState::Released),
        outcomes: Symbols::One("amqp:accepted:list"),
        capabilities: Symbols::Slice(&["topic", "shared"]),
        ..Source::default()
    };
    let their_source = messaging::Source {
        address: Some("from".into()),
        durable: messaging::TerminusDurability::UnsettledState,
        expiry_policy: messaging::TerminusExpiryPolicy::Never,
        timeout: 5,
        distribution_mode: Some(messaging::DistributionMode::Copy),
        filter: their_fields(),
        default_outcome: Some(messaging::Outcome::Released(messaging::Released {})),
        outcomes: symbols(&["amqp:accepted:list"]),
        capabilities: symbols(&["topic", "shared"]),
        ..Default::default()
    };
    let target = Target {
        dynamic: true,
        capabilities: Symbols::One("queue"),
        ..Target::default()
    };
    let their_target = messaging::Target {
        dynamic: true,
        capabilities: symbols(&["queue"]),
        ..Default::default()
    };
    assert_same!(
        Attach,
        Attach {
            name: "link",
            handle: 9,
            role: Role::Receiver,
            sender_settle_mode: SenderSettleMode::Settled,
            receiver_settle_mode: ReceiverSettleMode::Second,
            source: Some(source),
            target: Some(TargetKind::Node(target)),
            initial_delivery_count: Some(3),
            message_bytes_max: Some(1 << 40),
            properties: FIELDS,
            ..Attach::default()
        },
        theirs::Attach {
            name: "link".into(),
            handle: 9.into(),
            role: definitions::Role::Receiver,
            snd_settle_mode: definitions::SenderSettleMode::Settled,
            rcv_settle_mode: definitions::ReceiverSettleMode::Second,
            source: Some(Box::new(their_source)),
            target: Some(Box::new(their_target.into())),
            unsettled: None,
            incomplete_unsettled: false,
            initial_delivery_count: Some(3),
            max_message_size: Some(1 << 40),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: their_fields(),
        }
    );
}

#[test]
fn flow_and_disposition() {
    assert_same!(
        Flow,
        Flow {
            next_incoming_id: Some(1),
            incoming_window: 2,
            next_outgoing_id: 3,
            outgoing_window: 4,
            handle: Some(5),
            delivery_count: Some(6),
            link_credit: Some(7),
            available: Some(8),
            drain: true,
            ..Flow::default()
        },
        theirs::Flow {
            next_incoming_id: Some(1),
            incoming_window: 2,
            next_outgoing_id: 3,
            outgoing_window: 4,
            handle: Some(5.into()),
            delivery_count: Some(6),
            link_credit: Some(7),
            available: Some(8),
            drain: true,
            echo: false,
            properties: None,
        }
    );
    let (error, their_error) = errors();
    let their_modified = messaging::Modified {
        delivery_failed: Some(true),
        undeliverable_here: Some(false),
        message_annotations: None,
    };
    let states: [(_, messaging::DeliveryState); 3] = [
        (DeliveryState::Accepted, messaging::Accepted {}.into()),
        (
            DeliveryState::Rejected(Rejected { error }),
            messaging::Rejected { error: their_error }.into(),
        ),
        (
            DeliveryState::Modified(Modified {
                delivery_failed: true,
                ..Modified::default()
            }),
            their_modified.into(),
        ),
    ];
    for (state, their_state) in states {
        assert_same!(
            Disposition,
            Disposition {
                role: Role::Sender,
                first: 1,
                last: Some(2),
                settled: true,
                state: Some(state),
                batchable: false
            },
            theirs::Disposition {
                role: definitions::Role::Sender,
                first: 1,
                last: Some(2),
                settled: true,
                state: Some(their_state),
                batchable: false,
            }
        );
    }
}

#[test]
fn detach_end_and_close() {
    let (error, their_error) = errors();
    let their_detach = theirs::Detach {
        handle: 1.into(),
        closed: true,
        error: their_error.clone(),
    };
    assert_same!(
        Detach,
        Detach {
            handle: 1,
            closed: true,
            error
        },
        their_detach
    );
    assert_same!(End, End { error: None }, theirs::End { error: None });
    assert_same!(Close, Close { error }, theirs::Close { error: their_error });
}

#[test]
fn sasl_frames() {
    let bytes = || b"\0a\0b".to_vec().into();
    assert_same!(
        Sasl::Mechanisms,
        SaslMechanisms {
            mechanisms: Symbols::Slice(&["PLAIN", "X"])
        },
        sasl::SaslMechanisms {
            sasl_server_mechanisms: symbols(&["PLAIN", "X"]).unwrap()
        }
    );
    assert_same!(
        Sasl::Init,
        SaslInit {
            mechanism: Symbol("PLAIN"),
            initial_response: Some(b"\0a\0b"),
            hostname: Some("h")
        },
        sasl::SaslInit {
            mechanism: "PLAIN".into(),
            initial_response: Some(bytes()),
            hostname: Some("h".into())
        }
    );
    assert_same!(
        Sasl::Challenge,
        SaslChallenge {
            challenge: b"\0a\0b"
        },
        sasl::SaslChallenge { challenge: bytes() }
    );
    assert_same!(
        Sasl::Response,
        SaslResponse {
            response: b"\0a\0b"
        },
        sasl::SaslResponse { response: bytes() }
    );
    assert_same!(
        Sasl::Outcome,
        SaslOutcome {
            code: SaslCode::SystemTemporary,
            additional_data: None
        },
        sasl::SaslOutcome {
            code: sasl::SaslCode::SysTemp,
            additional_data: None
        }
    );
}

fn their_transfer(
    handle: u32,
    delivery_id: Option<u32>,
    settled: bool,
    more: bool,
) -> theirs::Transfer {
    theirs::Transfer {
        handle: handle.into(),
        delivery_id,
        delivery_tag: delivery_id.map(|id| id.to_be_bytes().to_vec().into()),
        message_format: delivery_id.map(|_| 0),
        settled: delivery_id.map(|_| settled),
        more,
        rcv_settle_mode: None,
        state: None,
        resume: false,
        aborted: false,
        batchable: false,
    }
}

proptest! {
    #[test]
    fn the_fast_transfer_paths_agree_with_both_general_decoders(
        handle in prop_oneof![0..300u32, any::<u32>()],
        delivery_id in prop::option::of(prop_oneof![0..300u32, any::<u32>()]),
        (channel, settled, more, batchable) in any::<(u16, bool, bool, bool)>(),
    ) {
        let mut frame = Vec::new();
        match delivery_id {
            Some(delivery_id) => TransferHead { channel, handle, delivery_id, settled, more }.write(&mut frame, 0),
            None => ContinuationHead { channel, handle, more }.write(&mut frame, 0),
        }
        let expected = their_transfer(handle, delivery_id, settled, more);
        exchange(&frame, FrameKind::Amqp, expected.clone());
        let parsed = parse_frame(&frame, 512).unwrap().unwrap();
        prop_assert_eq!(parsed.channel, channel);

        for body in [parsed.body, &to_vec(&theirs::Transfer { batchable, ..expected }).unwrap()] {
            let body = [body, b"payload"].concat();
            let (transfer, payload) = Transfer::decode_usual(&body).unwrap();
            prop_assert_eq!((transfer.handle, transfer.delivery_id, transfer.more), (handle, delivery_id, more));
            prop_assert_eq!(Performative::decode(&body), Ok((Performative::Transfer(transfer), payload)));
        }
    }
}

#[test]
fn a_descriptor_may_be_small_full_or_a_name() {
    let name = encoded(Value::Symbol("amqp:detach:list"));
    for descriptor in [&b"\x53\x16"[..], b"\x80\0\0\0\0\0\0\0\x16", &name] {
        let body = [b"\x00", descriptor, b"\xd0\0\0\0\x06\0\0\0\x01\x52\x07"].concat();
        let detach = Detach {
            handle: 7,
            ..Detach::default()
        };
        assert_eq!(
            Performative::decode(&body).unwrap().0,
            Performative::Detach(detach)
        );
    }
}

#[test]
fn filters_transactions_and_lone_symbols_are_recognised() {
    let mut body = Vec::new();
    Writer::new(&mut body).described(descriptor::ATTACH, |attach| {
        attach.list(|fields| {
            let leading = [
                Value::String("l"),
                Value::Uint(0),
                Value::Bool(true),
                Value::Null,
                Value::Null,
            ];
            leading.into_iter().for_each(|value| fields.value(value));
            fields.described(descriptor::SOURCE, |source| {
                source.list(|fields| {
                    (0..7).for_each(|_| fields.value(Value::Null));
                    fields.map(|filters| {
                        for code in [descriptor::SELECTOR_FILTER, descriptor::NO_LOCAL_FILTER, 9] {
                            filters.value(Value::Symbol("any name"));
                            filters.described(code, |filter| filter.value(Value::String("a = 1")));
                        }
                    });
                    fields.described(descriptor::TRANSACTIONAL_STATE, |state| {
                        state.list(|fields| fields.value(Value::Binary(b"id")))
                    });
                    fields.value(Value::Null);
                    fields.value(Value::Symbol("topic"));
                });
            });
            fields.described(descriptor::COORDINATOR, |coordinator| {
                coordinator.list(|_| ())
            });
        });
    });
    let Ok((Performative::Attach(attach), _)) = Performative::decode(&body) else {
        panic!()
    };
    let source = attach.source.unwrap();
    let filters: Vec<_> = source.filters.iter().map(|(_, filter)| filter).collect();
    assert!(matches!(
        filters[..],
        [Filter::Selector("a = 1"), Filter::NoLocal, Filter::Other(_)]
    ));
    assert!(matches!(
        source.default_outcome,
        Some(DeliveryState::Transactional(state)) if state.id == b"id"
    ));
    assert!(source.capabilities.contains("topic"));
    assert!(matches!(attach.target, Some(TargetKind::Coordinator(_))));

    let mut echo = Vec::new();
    write_frame(&mut echo, 0, &attach);
    assert_eq!(
        Performative::decode(&echo[8..]).unwrap().0,
        Performative::Attach(attach)
    );
}

#[test]
fn a_bad_frame_is_refused_from_its_first_bytes() {
    assert_eq!(
        parse_frame(b"\0\0\x02\x01", 512),
        Err(DecodeError::FrameTooLarge { got: 513, max: 512 })
    );
    assert_eq!(
        parse_frame(b"\0\0\0\x07", 512),
        Err(DecodeError::FrameTooSmall { got: 7 })
    );
    assert_eq!(
        parse_frame(b"\0\0\0\x10\x05\0\0\0", 512),
        Err(DecodeError::FrameOffset {
            offset: 20,
            size: 16
        })
    );
    assert_eq!(
        parse_frame(b"\0\0\0\x10\x01\0\0\0", 512),
        Err(DecodeError::FrameOffset {
            offset: 4,
            size: 16
        })
    );
    assert_eq!(
        parse_frame(b"\0\0\0\x10\x02\x02\0\0", 512),
        Err(DecodeError::FrameType(2))
    );
    assert_eq!(parse_frame(b"\0\0\0\x10\x02\0\0\0", 512), Ok(None));
    assert_eq!(
        parse_frame(b"\0\0\0\x0d\x03\0\0\0skipB", 512)
            .unwrap()
            .unwrap()
            .body,
        b"B"
    );
    assert_eq!(parse_frame(&EMPTY_FRAME, 512).unwrap().unwrap().body, b"");

    assert_eq!(parse_protocol_header(b"G"), Err(DecodeError::NotAmqp));
    assert_eq!(parse_protocol_header(b"AMQP\0"), Ok(None));
    assert!(
        parse_protocol_header(b"AMQP\0\0\x09\x01")
            .unwrap_err()
            .to_string()
            .contains("0.9.1")
    );
}

#[test]
fn an_error_names_the_field() {
    let text = |body: &[u8]| Performative::decode(body).unwrap_err().to_string();
    assert_eq!(
        text(b"\x00\x53\x16\x45"),
        "detach.handle is mandatory, but missing"
    );
    assert_eq!(
        text(b"\x00\x53\x16\xc0\x02\x01\x41"),
        "detach.handle cannot be of type boolean"
    );
}
