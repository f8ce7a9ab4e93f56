//! The type system.

use freshmq::codec::amqp::{DecodeError, Descriptor, Key, Reader, Value};
use proptest::prelude::*;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor as TheirDescriptor;
use serde_amqp::primitives::{Array, Timestamp};
use serde_amqp::{Value as Theirs, from_slice, to_vec};

use crate::encoded;

/// Any value, with small numbers and long runs often enough to reach every encoding.
pub fn any_value() -> impl Strategy<Value = Theirs> {
    let number = || prop_oneof![-300i64..300, any::<i64>()];
    let simple = prop_oneof![
        Just(Theirs::Null),
        any::<bool>().prop_map(Theirs::Bool),
        any::<u8>().prop_map(Theirs::Ubyte),
        any::<u16>().prop_map(Theirs::Ushort),
        number().prop_map(|n| Theirs::Uint(n as u32)),
        number().prop_map(|n| Theirs::Ulong(n as u64)),
        any::<i8>().prop_map(Theirs::Byte),
        any::<i16>().prop_map(Theirs::Short),
        number().prop_map(|n| Theirs::Int(n as i32)),
        number().prop_map(Theirs::Long),
        any::<f32>().prop_map(|n| Theirs::Float(n.into())),
        any::<f64>().prop_map(|n| Theirs::Double(n.into())),
        any::<[u8; 4]>().prop_map(|bytes| Theirs::Decimal32(bytes.into())),
        any::<[u8; 8]>().prop_map(|bytes| Theirs::Decimal64(bytes.into())),
        any::<[u8; 16]>().prop_map(|bytes| Theirs::Decimal128(bytes.into())),
        any::<char>().prop_map(Theirs::Char),
        number().prop_map(|ms| Theirs::Timestamp(Timestamp::from_milliseconds(ms))),
        any::<[u8; 16]>().prop_map(|bytes| Theirs::Uuid(bytes.into())),
        prop::collection::vec(any::<u8>(), 0..300).prop_map(|bytes| Theirs::Binary(bytes.into())),
        "\\PC{0,150}".prop_map(Theirs::String),
        "[a-z]{0,300}".prop_map(|text| Theirs::Symbol(text.into())),
        prop::collection::vec(any::<i32>().prop_map(Theirs::Int), 1..80)
            .prop_map(|all| Theirs::Array(Array(all))),
        prop::collection::vec(
            "[a-z]{0,9}".prop_map(|text| Theirs::Symbol(text.into())),
            1..5
        )
        .prop_map(|all| Theirs::Array(Array(all))),
    ];
    let described = (any::<u64>(), simple.clone()).prop_map(|(code, value)| {
        Theirs::Described(Box::new(Described {
            descriptor: TheirDescriptor::Code(code),
            value,
        }))
    });
    prop_oneof![9 => simple, 1 => described].prop_recursive(3, 20, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Theirs::List),
            prop::collection::vec(("[a-z]{1,4}".prop_map(Theirs::String), inner), 0..5)
                .prop_map(|entries| Theirs::Map(entries.into_iter().collect())),
        ]
    })
}

/// Decodes to the bottom.
pub fn to_theirs(value: Value<'_>) -> Result<Theirs, DecodeError> {
    Ok(match value {
        Value::Null => Theirs::Null,
        Value::Bool(flag) => Theirs::Bool(flag),
        Value::Ubyte(n) => Theirs::Ubyte(n),
        Value::Ushort(n) => Theirs::Ushort(n),
        Value::Uint(n) => Theirs::Uint(n),
        Value::Ulong(n) => Theirs::Ulong(n),
        Value::Byte(n) => Theirs::Byte(n),
        Value::Short(n) => Theirs::Short(n),
        Value::Int(n) => Theirs::Int(n),
        Value::Long(n) => Theirs::Long(n),
        Value::Float(n) => Theirs::Float(n.into()),
        Value::Double(n) => Theirs::Double(n.into()),
        Value::Decimal32(bytes) => Theirs::Decimal32(bytes.into()),
        Value::Decimal64(bytes) => Theirs::Decimal64(bytes.into()),
        Value::Decimal128(bytes) => Theirs::Decimal128(bytes.into()),
        Value::Char(point) => Theirs::Char(point),
        Value::Timestamp(ms) => Theirs::Timestamp(Timestamp::from_milliseconds(ms)),
        Value::Uuid(bytes) => Theirs::Uuid(bytes.into()),
        Value::Binary(bytes) => Theirs::Binary(bytes.to_vec().into()),
        Value::String(text) => Theirs::String(text.into()),
        Value::Symbol(text) => Theirs::Symbol(text.into()),
        Value::List(list) => Theirs::List(
            list.map(|each| to_theirs(each?))
                .collect::<Result<_, _>>()?,
        ),
        Value::Array(array) => Theirs::Array(Array(
            array
                .map(|each| to_theirs(each?))
                .collect::<Result<_, _>>()?,
        )),
        Value::Map(map) => Theirs::Map(
            map.map(|entry| {
                entry.and_then(|(key, value)| Ok((to_theirs(key)?, to_theirs(value)?)))
            })
            .collect::<Result<_, _>>()?,
        ),
        Value::Described(described) => {
            let descriptor = match described.descriptor {
                Descriptor::Code(code) => TheirDescriptor::Code(code),
                Descriptor::Name(name) => TheirDescriptor::Name(name.into()),
            };
            Theirs::Described(Box::new(Described {
                descriptor,
                value: to_theirs(described.value()?)?,
            }))
        }
    })
}

fn decode(bytes: &[u8]) -> Result<Value<'_>, DecodeError> {
    Reader::new(bytes).value()
}

proptest! {
    #[test]
    fn each_codec_reads_the_values_that_the_other_writes(theirs in any_value()) {
        let bytes = to_vec(&theirs).unwrap();
        let ours = decode(&bytes).unwrap();
        prop_assert_eq!(&to_theirs(ours).unwrap(), &theirs);
        prop_assert_eq!(from_slice::<Theirs>(&encoded(ours)).unwrap(), theirs);
    }

    #[test]
    fn a_value_is_skipped_exactly_and_no_part_of_it_passes_for_a_whole(theirs in any_value()) {
        let bytes = to_vec(&theirs).unwrap();
        let mut reader = Reader::new(&bytes);
        reader.skip().unwrap();
        prop_assert!(reader.rest().is_empty());
        for end in 0..bytes.len() {
            prop_assert!(decode(&bytes[..end]).is_err());
        }
    }
}

#[test]
fn counts_that_lie_are_refused_before_any_loop() {
    let huge = DecodeError::Count {
        count: u32::MAX,
        bytes: 0,
    };
    assert_eq!(decode(b"\xf0\0\0\0\x05\xff\xff\xff\xff\x41"), Err(huge));
    assert_eq!(decode(b"\xd0\0\0\0\x04\xff\xff\xff\xff"), Err(huge));
    assert_eq!(decode(b"\xc1\x02\x01\x40"), Err(DecodeError::OddMap(1)));
    let three_trues = to_theirs(decode(b"\xe0\x02\x03\x41").unwrap());
    assert_eq!(
        three_trues,
        Ok(Theirs::Array(Array(vec![Theirs::Bool(true); 3])))
    );
}

#[test]
fn a_million_nested_descriptors_need_no_stack() {
    let mut bytes = b"\x00\x44".repeat(1_000_000);
    bytes.push(0x40);
    assert!(matches!(decode(&bytes), Ok(Value::Described(_))));
    assert_eq!(decode(&vec![0; 1_000_000]), Err(DecodeError::Descriptor));
}

#[test]
fn the_elements_of_an_array_share_its_descriptor() {
    let Ok(Value::Array(array)) = decode(b"\xe0\x07\x02\x00\x53\x09\x50\x01\x02") else {
        panic!()
    };
    let elements: Vec<_> = array.map(|element| encoded(element.unwrap())).collect();
    assert_eq!(elements, [b"\x00\x53\x09\x50\x01", b"\x00\x53\x09\x50\x02"]);
}

#[test]
fn keys_compare_by_type_and_content_whatever_the_encoding() {
    let key = |bytes: &[u8]| {
        Key::new(decode(bytes).unwrap()).map(|key| (key.tag(), key.bytes().to_vec()))
    };
    let groups: [&[&[u8]]; 7] = [
        &[b"\x54\x01", b"\x71\0\0\0\x01"],
        &[b"\x55\x01", b"\x81\0\0\0\0\0\0\0\x01"],
        &[b"\x52\x01", b"\x70\0\0\0\x01"],
        &[b"\x41", b"\x56\x01"],
        &[b"\xa1\x011", b"\xb1\0\0\0\x011"],
        &[b"\xa3\x011"],
        &[b"\x40", b"\x45"],
    ];
    let all = || {
        groups
            .iter()
            .enumerate()
            .flat_map(|(index, group)| group.iter().map(move |bytes| (index, key(bytes))))
    };
    for (group, key) in all() {
        assert!(
            all().all(|(other_group, other)| (group == other_group) == (key == other)),
            "{key:?}"
        );
    }
    assert_eq!(key(b"\x40"), None);
}
