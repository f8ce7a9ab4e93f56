use std::cmp::Ordering;

use proptest::prelude::*;

use super::*;

fn attempts(text: &str, address: &str) -> u16 {
    let config = loaded(text).config;
    let of = |kind| {
        config
            .handling(kind, &name(address))
            .redelivery
            .attempts_max
    };
    assert_eq!(of(Kind::Queue), of(Kind::Topic));
    of(Kind::Queue).unwrap()
}

/// Entries that set `max-delivery-attempts` to 1, 2 and so on.
fn numbered(matches: &[&str]) -> String {
    let all: String = ((1..).zip(matches))
        .map(|(number, own)| entry(own, &format!("max-delivery-attempts={number}")))
        .collect();
    format!("<address-settings>{all}</address-settings>")
}

#[test]
fn exact_beats_stars_and_stars_beat_the_longest_hash() {
    let text = numbered(&["#", "a.#", "a.b.c.#", "*.b.*", "a.*.*", "a.b.d"]);
    for (address, winner) in [
        ("z", 1),
        ("a", 2),
        ("a.b.c.d", 3),
        ("z.b.c", 4),
        ("a.b.c", 5),
        ("a.b.d", 6),
    ] {
        assert_eq!(attempts(&text, address), winner, "{address}");
    }
}

#[test]
fn a_hash_needs_no_dot_before_it() {
    let text = numbered(&["a.b#"]);
    assert_eq!(
        ["a.b", "a.b.c", "a.bc"].map(|own| attempts(&text, own)),
        [1, 1, 10]
    );
}

#[test]
fn a_match_that_cannot_be_honoured_says_so() {
    for (matching, verdict, words) in [
        ("a.>", Verdict::Unsupported, "ordinary text"),
        ("a*.b", Verdict::Unsupported, "a whole word"),
        ("$temp.#", Verdict::Unsupported, "<uuid-namespace>"),
        ("a.#.b", Verdict::Refused, "before its end"),
        ("", Verdict::Refused, "is empty"),
    ] {
        let text = numbered(&[matching]);
        assert_note(&text, 1, verdict, words);
        assert!(read(&text).config.queues.entries.is_empty());
    }
}

#[test]
fn a_file_may_choose_its_own_wildcards() {
    let with = |wildcards: &str, matches| {
        core(&format!(
            "<wildcard-addresses>{wildcards}</wildcard-addresses>{}",
            numbered(matches)
        ))
    };
    let text = with(
        "<any-words>&gt;</any-words><single-word>+</single-word>",
        &["a.>", "+.b"],
    );
    assert_eq!(["a.c.d", "z.b"].map(|own| attempts(&text, own)), [1, 2]);

    let text = with("<delimiter>/</delimiter>", &["#", "a/b", "a/#"]);
    assert_eq!(["a/c", "a/b"].map(|own| attempts(&text, own)), [1, 2]);
    assert_note(&text, 4, Verdict::Unsupported, "split at dots");
}

#[test]
fn a_literal_match_applies_to_no_other_address() {
    let markers = "<literal-match-markers>()</literal-match-markers>";
    let text = core(&format!("{markers}{}", numbered(&["(a.#)", "(b)"])));
    assert_eq!(["a.c", "b"].map(|own| attempts(&text, own)), [10, 2]);
}

#[test]
fn a_temporary_destination_is_matched_as_one_word() {
    assert_eq!(attempts(&numbered(&["#", "*.*"]), "$temp.1"), 1);
    assert_eq!(attempts(&numbered(&["#", "*"]), "$temp.1"), 2);
    let spaced = format!(
        "<uuid-namespace>t</uuid-namespace>{}",
        numbered(&["#", "t.#"])
    );
    assert_eq!(attempts(&core(&spaced), "$temp.1"), 2);
}

#[test]
fn a_repeated_match_is_dropped_unless_it_contradicts_the_first() {
    let text = entries(&[
        ("a", "max-delivery-attempts=1"),
        ("a", "redelivery-delay=5"),
    ]);
    assert_eq!(queue(&text, "a").handling.redelivery.delay, Duration::ZERO);
    assert_note(&text, 2, Verdict::Unsupported, "line 1 has the same match");
    assert_note(&numbered(&["a", "a"]), 2, Verdict::Refused, "merge the two");
}

#[test]
fn jms_prefixes_come_off_only_in_a_file_of_artemis_1() {
    let settings = numbered(&["jms.queue.#", "jms.topic.news"]);
    let jms = "<jms><queue name='orders'><entry name='x'/></queue><topic name='news'/></jms>";
    let config = loaded(&format!(
        "<configuration>{jms}{}</configuration>",
        core(&settings)
    ))
    .config;
    let of = |kind, own| {
        config
            .handling(kind, &name(own))
            .redelivery
            .attempts_max
            .unwrap()
    };
    assert_eq!(
        [
            of(Kind::Queue, "news"),
            of(Kind::Topic, "news"),
            of(Kind::Topic, "orders")
        ],
        [1, 2, 10]
    );
    assert_eq!(
        config.declared,
        [(Kind::Queue, name("orders")), (Kind::Topic, name("news"))]
    );

    assert_eq!(
        ["jms.queue.a", "a"].map(|own| attempts(&settings, own)),
        [1, 10]
    );
    assert_note(&settings, 1, Verdict::Adjusted, "with that prefix");
}

fn matches_plainly(matching: &[&str], address: &[&str]) -> bool {
    match (matching, address) {
        (["#"], _) | ([], []) => true,
        ([wanted, matching @ ..], [word, address @ ..]) => {
            (wanted == word || *wanted == "*") && matches_plainly(matching, address)
        }
        _ => false,
    }
}

/// Of two that match the same address, the lesser is the closer.
fn closeness(one: &[&str], other: &[&str]) -> Ordering {
    let first_star = || {
        let differing = one
            .iter()
            .zip(other)
            .find(|(a, b)| (**a == "*") != (**b == "*"));
        differing.map_or(Ordering::Equal, |(a, b)| (*a == "*").cmp(&(*b == "*")))
    };
    match (one.contains(&"#"), other.contains(&"#")) {
        (true, true) => (other.join(".").len().cmp(&one.join(".").len())).then_with(first_star),
        (false, false) => first_star(),
        (one, other) => one.cmp(&other),
    }
}

fn any_match() -> impl Strategy<Value = Vec<&'static str>> {
    let words = prop::collection::vec(prop::sample::select(&["a", "bbbb", "*"][..]), 0..4);
    (words, any::<bool>()).prop_map(|(mut words, is_open)| {
        words.extend((is_open || words.is_empty()).then_some("#"));
        words
    })
}

proptest! {
    #[test]
    fn one_entry_whole_gives_what_merging_for_each_name_would(
        written in prop::collection::btree_map(any_match(), any::<[bool; 3]>(), 0..8),
        addresses in prop::collection::vec(
            prop::collection::vec(prop::sample::select(&["a", "bbbb", "c"][..]), 1..5), 30),
    ) {
        const SETTINGS: [&str; 3] = ["max-delivery-attempts", "max-size-messages", "slow-consumer-threshold"];
        let numbered: Vec<_> = (100_usize..).zip(&written).collect();
        let text: String = numbered.iter().map(|(number, (matching, has))| {
            let set = SETTINGS.iter().zip(*has).filter(|(_, has)| **has);
            let settings: String = set.map(|(setting, _)| format!("{setting}={number} ")).collect();
            entry(&matching.join("."), &settings)
        }).collect();
        let config = loaded(&format!("<address-settings>{text}</address-settings>")).config;

        for address in addresses {
            let expected = [0, 1, 2].map(|setting| {
                (numbered.iter())
                    .filter(|(_, (matching, has))| has[setting] && matches_plainly(matching, &address))
                    .min_by(|(_, (one, _)), (_, (other, _))| closeness(one, other))
                    .map(|&(number, _)| number)
            });
            for kind in [Kind::Queue, Kind::Topic] {
                let handling = config.handling(kind, &name(&address.join(".")));
                let found = [
                    handling.redelivery.attempts_max.map(usize::from).filter(|&own| own != 10),
                    Some(handling.size_messages_max).filter(|&own| own != usize::MAX),
                    handling.slow.map(|slow| match slow.test {
                        crate::config::SlowTest::Rate { messages, .. } => messages as usize,
                        other => panic!("{other:?}"),
                    }),
                ];
                prop_assert_eq!(found, expected, "{:?}", address);
            }
        }
    }
}
