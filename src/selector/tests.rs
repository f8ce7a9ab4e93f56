//! `tools/selectors` covers the JMS types in bulk. Here are the rules by example, what only AMQP
//! has, the errors and the limits.

use proptest::prelude::*;

use super::{DEPTH_MAX, Selector, TEXT_BYTES_MAX};
use crate::codec::amqp::{self, Header, Properties, Value};
use crate::message::{Message, Storage, UnixMillis};

fn arrived(parts: amqp::Message<'_>) -> Message {
    let mut encoded = Vec::new();
    parts.write(&mut encoded);
    let sections = amqp::scan(&encoded).unwrap();
    Message::from_amqp(encoded.into(), &sections, Storage::Own, UnixMillis(1000))
}

fn with(application_properties: &[(&str, Value<'_>)]) -> Message {
    arrived(amqp::Message {
        application_properties,
        ..Default::default()
    })
}

fn with_standard(properties: Properties<'_>) -> Message {
    arrived(amqp::Message {
        properties: Some(properties),
        ..Default::default()
    })
}

fn matches(text: &str, message: &Message) -> bool {
    Selector::parse(text).unwrap().matches(message, 0)
}

/// `None` is unknown, for which neither a selector nor its negation matches.
#[track_caller]
fn assert_all(message: &Message, expected: Option<bool>, texts: &[&str]) {
    for text in texts {
        let found = [text.to_string(), format!("NOT ({text})")].map(|text| matches(&text, message));
        let expected = [expected == Some(true), expected == Some(false)];
        assert_eq!(found, expected, "{text}");
    }
}

fn refusal(text: &str) -> String {
    Selector::parse(text).unwrap_err().to_string()
}

#[test]
fn null_is_unknown_unless_the_other_operand_decides() {
    let message = with(&[("n", Value::Int(1)), ("nil", Value::Null)]);
    let unknown = [
        "x",
        "x = x",
        "n <> x",
        "nil = 1",
        "-x + 1 > 0",
        "x IN ('a')",
        "x LIKE '%'",
        "x AND TRUE",
        "x OR FALSE",
        "x = 'a' OR x = 'b'",
        "n BETWEEN 0 AND x",
        "n / 0 = 0",
    ];
    assert_all(&message, None, &unknown);
    let decided = ["x OR TRUE", "nil IS NULL", "n NOT BETWEEN x AND 0"];
    assert_all(&message, Some(true), &decided);
    assert_all(&message, Some(false), &["x AND FALSE", "n IS NULL"]);
}

#[test]
fn a_comparison_of_unlike_types_is_false() {
    let message = with(&[("s", Value::String("2")), ("id", Value::Uuid([0; 16]))]);
    let unlike = [
        "s",
        "s = 2",
        "s <> 2",
        "s >= s",
        "s + 1 > 1",
        "+s = '2'",
        "s NOT BETWEEN 5 AND 6",
        "id = id",
        "id LIKE '%'",
        "id IS NULL",
    ];
    assert_all(&message, Some(false), &unlike);
}

#[test]
fn numbers_are_read_and_calculated_as_in_java() {
    let truths = [
        "0x1F = 31 AND 017 = 15 AND 0b101 = 5 AND 1_000 = 1000 AND 0xE+1 = 15",
        "7. = 7 AND .5 = 5e-1 AND 7E3 = 7000 AND 1d = 1f AND 09.5 = 9.5",
        "0xFFFFFFFFFFFFFFFFL = -1",
        "1 + 2 * 3 - 4 - 1 = 2 AND 8 / 2 / 2 = 2",
        "7 / 2 = 3 AND -7 / 2 = -3 AND 7 / 2.0 = 3.5",
        "2147483647 + 1 < 0 AND 2147483647 + 1L > 0",
        "-9223372036854775808 / -1 < 0 AND -(-9223372036854775808) < 0",
        "9007199254740993 > 9007199254740992",
        "0.1f <> 0.1 AND 16777217 = 16777216f",
        "1 / 0.0 > 1e308 AND 0.0 = -0.0 AND 0.0 / 0 <> 0.0 / 0",
    ];
    assert_all(&with(&[]), Some(true), &truths);
}

#[test]
fn amqp_types_compare_as_the_nearest_jms_type() {
    let message = with(&[
        ("ubyte", Value::Ubyte(255)),
        ("ushort", Value::Ushort(65535)),
        ("uint", Value::Uint(u32::MAX)),
        ("ulong", Value::Ulong(5)),
        ("huge", Value::Ulong(1 << 63)),
        ("huger", Value::Ulong((1 << 63) + 1)),
        ("time", Value::Timestamp(-5)),
        ("symbol", Value::Symbol("ab")),
        ("char", Value::Char('é')),
    ]);
    let truths = [
        "ubyte + ushort = 65790 AND uint + 1 = 4294967296 AND ulong + time = 0",
        "huge > 9223372036854775807 AND -1 < huge AND huge < huger AND huge * 2 > 1.8e19",
        "symbol = 'ab' AND symbol LIKE 'a%' AND symbol IN ('ab')",
        "char = 'é' AND 'éé' <> char AND char = char AND char LIKE '_' AND char IN ('é')",
    ];
    assert_all(&message, Some(true), &truths);
}

#[test]
fn names_may_be_unicode_or_quoted_and_keep_their_case() {
    let names = ["цена", "मूल्य", "€_$1", "a-b.c", "and", "say \"x\"", "notes"];
    let message = with(&names.map(|name| (name, Value::Bool(true))));
    let text = r#"цена and मूल्य AND €_$1 aNd "a-b.c" AND "and" AND "say ""x""" AND notes"#;
    assert_all(&message, Some(true), &[text, "Notes IS NULL"]);
}

#[test]
fn headers_have_their_jms_and_artemis_names() {
    let message = arrived(amqp::Message {
        header: Some(Header {
            durable: true,
            priority: 200,
            ttl_ms: Some(500),
            ..Default::default()
        }),
        properties: Some(Properties {
            message_id: Value::String("ID:1"),
            user_id: Some(b"ann"),
            subject: Some("quote"),
            creation_ms: Some(900),
            group_id: Some("g"),
            group_sequence: Some(u32::MAX),
            ..Default::default()
        }),
        ..Default::default()
    });
    let truths = [
        "JMSDeliveryMode = 'PERSISTENT' AND AMQDurable = 'DURABLE'",
        "JMSPriority = 9 AND AMQPriority = 9",
        "JMSMessageID = 'ID:1' AND AMQUserID = 'ID:1'",
        "JMSTimestamp = 900 AND AMQTimestamp = 900",
        "JMSExpiration = 1500 AND AMQExpiration = 1500",
        "JMSXGroupID = 'g' AND AMQGroupID = 'g' AND JMSXGroupSeq = -1",
        "JMSType = 'quote' AND JMSXUserID = 'ann'",
        &format!("AMQSize = {}", message.bytes()),
    ];
    assert_all(&message, Some(true), &truths);
}

#[test]
fn absent_headers_have_their_jms_defaults() {
    let truths = [
        "JMSDeliveryMode = 'NON_PERSISTENT' AND AMQDurable = 'NON_DURABLE'",
        "JMSPriority = 4 AND JMSTimestamp = 0 AND JMSExpiration = 0",
        "JMSMessageID IS NULL AND JMSCorrelationID IS NULL AND JMSType IS NULL",
        "JMSXGroupID IS NULL AND JMSXGroupSeq IS NULL AND JMSXUserID IS NULL",
    ];
    assert_all(&with(&[]), Some(true), &truths);
}

#[test]
fn the_delivery_count_includes_the_delivery_at_hand() {
    for (failures, text) in [
        (0, "JMSXDeliveryCount = 1 AND NOT JMSRedelivered"),
        (1, "JMSXDeliveryCount = 2 AND JMSRedelivered"),
        (u32::MAX, "JMSXDeliveryCount = 2147483647"),
    ] {
        let selector = Selector::parse(text).unwrap();
        assert!(selector.matches(&with(&[]), failures), "{text}");
    }
}

#[test]
fn ids_read_as_qpid_jms_shows_them() {
    let uuid = Value::Uuid(std::array::from_fn(|index| index as u8 * 17));
    let long = format!("ID:AMQP_BINARY:{}", "AB".repeat(100));
    let ids = [
        (Value::String("ID:x"), "ID:x"),
        (Value::String("ID:AMQP_x"), "ID:AMQP_x"),
        (
            Value::String("ID:AMQP_ULONG:1"),
            "ID:AMQP_STRING:ID:AMQP_ULONG:1",
        ),
        (Value::Ulong(u64::MAX), "ID:AMQP_ULONG:18446744073709551615"),
        (uuid, "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff"),
        (Value::Binary(&[0x0a, 0xff]), "ID:AMQP_BINARY:0AFF"),
        (Value::Binary(&[0xab; 100]), &long),
    ];
    let as_both_ids = |id| {
        with_standard(Properties {
            message_id: id,
            correlation_id: id,
            ..Default::default()
        })
    };
    for (id, shown) in ids {
        let text = format!("JMSMessageID = '{shown}' AND JMSCorrelationID = '{shown}'");
        assert!(matches(&text, &as_both_ids(id)), "{text}");
    }
    let text = "JMSMessageID = 'ID:AMQP_NO_PREFIX:x' AND JMSCorrelationID = 'x'";
    assert!(matches(text, &as_both_ids(Value::String("x"))));
}

#[test]
fn an_escape_applies_only_to_a_wildcard_or_itself() {
    let message = with(&[("s", Value::String("5%_!a!"))]);
    assert!(matches("s LIKE '5!%!_!!a!!' ESCAPE '!'", &message));
    assert!(matches("s LIKE '5__!a!' ESCAPE '!'", &message));
    assert!(!matches("s LIKE '5!_%' ESCAPE '!'", &message));
}

#[test]
fn a_pattern_made_for_backtracking_gets_its_answer() {
    let text = "a".repeat(100_000);
    let message = with(&[("s", Value::String(&text))]);
    for start in [
        "%a".repeat(1000),
        "%a_".repeat(1000),
        format!("%{}", "_".repeat(127)),
    ] {
        assert!(matches(&format!("s LIKE '{start}a%'"), &message));
        assert!(!matches(&format!("s LIKE '{start}b%'"), &message));
    }
}

#[test]
fn an_error_gives_the_cause_and_the_place() {
    assert_eq!(
        refusal("цена > 'a\nb' AND a_very_long_name"),
        r#"at character 8 of the selector ("'a\nb' AND a_very_lon"): expected a number but found a string"#
    );
    assert_eq!(
        refusal("a ="),
        "at the end of the selector: expected a name or a value"
    );
    let long_stretch = format!("a LIKE '%{}%'", "_".repeat(129));
    for (text, cause) in [
        (" ", "expected a name or a value"),
        ("a + 1", "expected a condition but found a number"),
        ("JMSType", "expected a condition but found a string"),
        ("'a' + 1 = 2", "expected a number but found a string"),
        ("-TRUE = 2", "expected a number but found a condition"),
        (
            "JMSPriority IN ('4')",
            "expected a string but found a number",
        ),
        ("a = 1 § b", "expected an operator or the end"),
        ("a = 'b", "a quote is never closed"),
        ("a = 1_", "a number is malformed"),
        ("a = 08", "a number is malformed"),
        ("a = 9223372036854775808", "a number is out of range"),
        ("a = 1e39f", "a number is out of range"),
        ("a = NULL", "write IS NULL or IS NOT NULL"),
        ("a != 1", "write <>"),
        (
            "a LIKE 'b' ESCAPE 'cd'",
            "expected a string of one character",
        ),
        (&long_stretch, "more than 128 characters"),
    ] {
        assert!(refusal(text).ends_with(cause), "{}", refusal(text));
    }
}

#[test]
fn a_selector_may_be_as_long_as_the_limit() {
    let text = format!("TRUE{}", " ".repeat(TEXT_BYTES_MAX - 4));
    assert!(matches(&text, &with(&[])));
    assert_eq!(
        refusal(&(text + " ")),
        "the selector has 262145 bytes, and the limit is 262144"
    );
}

/// Half of a thread's default stack, although a debug build has far larger frames.
fn on_a_small_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(1024 * 1024);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn nesting_is_limited_before_the_stack_is() {
    on_a_small_stack(|| {
        let message = with(&[("a", Value::Int(1))]);
        for (open, core, close, end) in [
            ("(", "TRUE", ")", ""),
            ("NOT ", "TRUE", "", ""),
            ("-", "a", "", " = 1"),
            ("0 + 1 * (", "a", ")", " = 1"),
            ("FALSE OR TRUE AND TRUE = (", "TRUE", ")", ""),
        ] {
            let nested = |depth| [&open.repeat(depth), core, &close.repeat(depth), end].concat();
            assert!(matches(&nested(DEPTH_MAX), &message), "{open}");
            for depth in [DEPTH_MAX + 1, 5000] {
                assert!(refusal(&nested(depth)).ends_with("nested more than 100 deep"));
            }
        }
    });
}

#[test]
fn a_flat_chain_is_not_nesting() {
    on_a_small_stack(|| {
        let message = with(&[("n", Value::Int(9999)), ("s", Value::String("9999"))]);
        let chain =
            |term: fn(u32) -> String, joint| (0..10_000).map(term).collect::<Vec<_>>().join(joint);
        for text in [
            chain(|index| format!("(n = {index})"), " OR "),
            chain(|index| format!("s = '{index}'"), " OR "),
            chain(|index| format!("NOT n < {index}"), " AND "),
            chain(|_| "1".into(), " + ") + " = n + 1",
            chain(|_| "-1".into(), " * ") + " = 1",
            format!("s IN ({})", chain(|index| format!("'{index}'"), ",")),
        ] {
            assert!(matches(&text, &message), "{}", &text[..40]);
        }
    });
}

#[test]
fn selectors_are_equal_by_their_text_and_can_cross_shards() {
    fn shared(text: &str) -> impl Send + Sync + PartialEq + std::fmt::Debug {
        Selector::parse(text).unwrap()
    }
    assert_eq!(shared("a = 1"), shared("a = 1"));
    assert_ne!(shared("a = 1"), shared("a=1"));
}

/// The definition of `LIKE`, which tries every split.
fn is_like(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skip| is_like(&text[skip..], rest)),
        (_, []) => false,
        ([place, pattern @ ..], [first, text @ ..]) => {
            (*place == '_' || place == first) && is_like(text, pattern)
        }
    }
}

const TOKENS: &str = "(n|s|JMSType|NOT|AND|OR|IN|LIKE|ESCAPE|BETWEEN|IS|NULL|TRUE|'é?%?_?'|\"|\
                      [-+*/(),=<>']|<>|[0-9][0-9a-fxL._]{0,3}|-9223372036854775808)";

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn like_agrees_with_its_definition(text in "[aé𝄞]{0,8}", pattern in "[aé𝄞%%_]{0,7}") {
        let message = with(&[("s", Value::String(&text))]);
        let [characters, places] = [&text, &pattern].map(|each| Vec::from_iter(each.chars()));
        let found = matches(&format!("s LIKE '{pattern}'"), &message);
        prop_assert_eq!(found, is_like(&characters, &places));
    }

    #[test]
    fn any_text_is_evaluated_or_briefly_refused(
        text in prop_oneof![
            any::<String>(),
            prop::collection::vec(prop::string::string_regex(TOKENS).unwrap(), 0..8)
                .prop_map(|tokens| tokens.join(" ")),
        ],
    ) {
        let message = with(&[("n", Value::Long(i64::MIN)), ("s", Value::String("é"))]);
        match Selector::parse(&text) {
            Ok(selector) => {
                let is_negation_true = matches(&format!("NOT ({text})"), &message);
                prop_assert!(!(selector.matches(&message, 0) && is_negation_true));
            }
            Err(error) => prop_assert!(error.to_string().len() < 400),
        }
    }
}
