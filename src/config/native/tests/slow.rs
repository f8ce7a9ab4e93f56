use std::time::Duration;

use super::{assert_refused, loaded, policy};
use crate::config::{SlowAction, SlowNotice, SlowPolicy, SlowTest};

/// An entry whose `keys` start on line 3.
fn topic(keys: &str) -> String {
    format!("[[topic]]\nmatch = 'A'\n{keys}")
}

fn slow(keys: &str) -> SlowPolicy {
    let loaded = loaded(&topic(keys));
    assert_eq!(loaded.notes, []);
    policy(&loaded.config, "A").handling.slow.unwrap()
}

#[test]
fn the_keys_refine_the_chosen_test_in_any_order() {
    let keys = "slow-check-period = '1s'
                slow-duration-max = 'unlimited'
                slow-count-max = 2
                slow-action = 'close-connection'
                slow-notice = 'none'
                slow-spares-brokers = false
                slow-silence = '3s'
                slow-spares-idle = false
                slow-consumer = 'silence'";
    let expected = SlowPolicy {
        test: SlowTest::Silence {
            after: Duration::from_secs(3),
            spares_idle: false,
        },
        check_period: Duration::from_secs(1),
        duration_max: None,
        count_max: Some(2),
        action: SlowAction::CloseConnection,
        notice: SlowNotice::None,
        spares_brokers: false,
    };
    assert_eq!(slow(keys), expected);
    assert_eq!(
        slow("slow-consumer = 'full-buffer'"),
        SlowPolicy::new(SlowTest::FullBuffer)
    );
}

#[test]
fn a_rate_is_required_and_has_a_unit() {
    for (unit, seconds) in [("s", 1), ("min", 60), ("h", 3600), ("day", 86_400)] {
        let per = Duration::from_secs(seconds);
        assert_eq!(
            slow(&format!(
                "slow-consumer = 'rate'\nslow-rate-min = '5/{unit}'"
            )),
            SlowPolicy::new(SlowTest::Rate { messages: 5, per })
        );
    }
    assert_refused(&topic("slow-consumer = 'rate'"), 3, "add `slow-rate-min");
    for rate in ["5", "'5'", "'0/s'", "'5/'", "'5/0s'", "'-1/s'"] {
        assert_refused(
            &topic(&format!("slow-rate-min = {rate}")),
            3,
            "a rate such as",
        );
    }
}

#[test]
fn a_key_of_another_test_gets_a_note() {
    for (keys, cause) in [
        ("slow-action = 'notify'", "without `slow-consumer`"),
        (
            "slow-silence = '1s'\nslow-consumer = 'full-buffer'",
            "is \"silence\"",
        ),
        (
            "slow-rate-min = '1/s'\nslow-consumer = 'silence'",
            "is \"rate\"",
        ),
        (
            "slow-count-max = 2\nslow-consumer = 'rate'\nslow-rate-min = '1/s'",
            "first finding",
        ),
    ] {
        let notes = loaded(&topic(keys)).notes;
        assert!(
            matches!(&notes[..], [note] if note.line == 3 && note.text.contains(cause)),
            "{keys}: {notes:?}"
        );
    }
}

#[test]
fn a_duration_that_is_shorter_than_the_check_period_gets_a_note() {
    for keys in [
        "slow-silence = '10s'\nslow-consumer = 'silence'",
        "slow-duration-max = '10s'\nslow-consumer = 'full-buffer'",
    ] {
        let notes = loaded(&topic(keys)).notes;
        assert!(
            matches!(&notes[..], [note] if note.line == 3 && note.text.contains("30s away")),
            "{keys}: {notes:?}"
        );
        assert_eq!(
            loaded(&topic(&format!("{keys}\nslow-check-period = '10s'"))).notes,
            []
        );
    }
}
