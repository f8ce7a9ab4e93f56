//! No input makes a decoder panic, and the decoders agree on whatever they accept.

use freshmq::codec::amqp::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::encoded;
use crate::messages::our_message;
use crate::size::sized;
use crate::values::{any_value, to_theirs};

/// Frame bodies and messages, well formed.
fn samples() -> Vec<Vec<u8>> {
    let properties = Fields::Slice(&[("a", Value::Int(1))]);
    let capabilities = Symbols::Slice(&["a", "b"]);
    let state = Some(DeliveryState::Rejected(Rejected {
        error: Some(Error::new("a", "b")),
    }));
    let source = Some(Source {
        filters: Filters(properties),
        default_outcome: state,
        capabilities,
        ..Source::default()
    });
    let mut frames = vec![Vec::new(); 6];
    write_frame(
        &mut frames[0],
        0,
        &Open {
            properties,
            offered_capabilities: capabilities,
            ..Open::default()
        },
    );
    write_frame(
        &mut frames[1],
        0,
        &Attach {
            source,
            target: Some(TargetKind::Node(Target::default())),
            ..Attach::default()
        },
    );
    write_frame(
        &mut frames[2],
        0,
        &Disposition {
            state,
            ..Disposition::default()
        },
    );
    write_frame(
        &mut frames[3],
        0,
        &Transfer {
            delivery_id: Some(9),
            delivery_tag: Some(b"t"),
            ..Transfer::default()
        },
    );
    TransferHead {
        channel: 0,
        handle: 1,
        delivery_id: 2,
        settled: true,
        more: false,
    }
    .write(&mut frames[4], 0);
    write_sasl_frame(
        &mut frames[5],
        &SaslMechanisms {
            mechanisms: capabilities,
        },
    );
    let mut message = Vec::new();
    our_message(Some(1)).write(&mut message);
    frames
        .iter()
        .map(|frame| frame[8..].to_vec())
        .chain([message, frames[4].clone()])
        .collect()
}

fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let original = prop_oneof![
        6 => select(samples()),
        1 => any_value().prop_map(|value| serde_amqp::to_vec(&value).unwrap()),
        1 => prop::collection::vec(any::<u8>(), 1..60),
    ];
    let byte = prop_oneof![any::<u8>(), 0..12u8, 0x40..0x57u8];
    let changes = prop::collection::vec((any::<Index>(), byte), 0..4);
    (
        original,
        changes,
        prop::option::weighted(0.2, any::<Index>()),
    )
        .prop_map(|(mut bytes, changes, cut)| {
            for (place, byte) in changes {
                *place.get_mut(&mut bytes) = byte;
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            bytes
        })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(sized(1000, 4000)))]

    #[test]
    fn every_decoder_survives_and_keeps_within_its_input(bytes in damaged()) {
        if let Ok(Some(frame)) = parse_frame(&bytes, u32::MAX) {
            prop_assert!(bytes[..frame.bytes].ends_with(frame.body));
        }
        if let Ok(value) = Reader::new(&bytes).value() && let Ok(deep) = to_theirs(value) {
            prop_assert_eq!(to_theirs(Reader::new(&encoded(value)).value().unwrap()), Ok(deep));
        }
        let general = Performative::decode(&bytes);
        prop_assert!(general.is_err() || Sasl::decode(&bytes).is_err());
        if let Some((transfer, payload)) = Transfer::decode_usual(&bytes) {
            prop_assert_eq!(general, Ok((Performative::Transfer(transfer), payload)));
        }
        if let Ok(sections) = scan(&bytes) {
            if let Ok(properties) = sections.decode_properties(&bytes) {
                prop_assert_eq!(properties.absolute_expiry_ms.filter(|&ms| ms != 0), sections.absolute_expiry_ms);
            }
            let found = find_property(&bytes[sections.application_properties.clone()], "TICKER");
            if let Ok(all) = sections.decode_application_properties(&bytes) {
                prop_assert_eq!(found.map(encoded), all.get("TICKER").map(encoded));
            }
            prop_assert!(bodies(&bytes[sections.body.clone()]).count() <= sections.body.len());
            prop_assert!(scan(&bytes[sections.forwarded_start..]).is_ok());
        }
    }
}
