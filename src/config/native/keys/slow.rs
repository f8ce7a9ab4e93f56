//! The keys of a slow-consumer policy.

use std::mem::discriminant;

use super::{DELAYS, Key, LIFETIMES, SECOND};
use crate::config::entries::COUNT_MAX;
use crate::config::native::form::{Choice, Count, Flag, Form, Optional, Rate, Time, Unlimited};
use crate::config::{Handling, SlowAction, SlowNotice, SlowPolicy, SlowTest};

const TESTS: Choice<SlowTest> = Choice(&[
    ("full-buffer", SlowTest::FullBuffer),
    (
        "silence",
        SlowTest::Silence {
            after: SlowPolicy::SILENCE,
            spares_idle: true,
        },
    ),
    // No rate that can be written, so that `slow-rate-min` never counts as a default.
    (
        "rate",
        SlowTest::Rate {
            messages: 0,
            per: SECOND,
        },
    ),
]);
const ACTIONS: Choice<SlowAction> = Choice(&[
    ("notify", SlowAction::Notify),
    ("close-consumer", SlowAction::CloseConsumer),
    ("close-connection", SlowAction::CloseConnection),
]);
const NOTICES: Choice<SlowNotice> = Choice(&[
    ("advisory", SlowNotice::Advisory),
    ("notification", SlowNotice::Notification),
    ("none", SlowNotice::None),
]);

/// What `slow-consumer` alone gives, for this kind of test.
pub fn blank_slow(test: SlowTest) -> SlowPolicy {
    let mut blanks = TESTS.0.iter().map(|&(_, blank)| blank);
    let blank = blanks.find(|blank| discriminant(blank) == discriminant(&test));
    SlowPolicy::new(blank.expect("every test has a name"))
}

pub const SLOW_CONSUMER: Key<Handling> = Key {
    read: |handling, value| {
        TESTS
            .read(value)
            .map(|test| handling.slow = Some(SlowPolicy::new(test)))
    },
    get: |handling| TESTS.write(&blank_slow(handling.slow?.test).test),
    wanted: || TESTS.wanted(),
    ..Key::new(
        "slow-consumer",
        "When a consumer counts as [slow](#slow-consumers).",
    )
};

pub const SLOW: &[Key<SlowPolicy>] = &[
    Key {
        read: |slow, value| {
            let time = Time(DELAYS).read(value)?;
            if let SlowTest::Silence { after, .. } = &mut slow.test {
                *after = time;
            }
            Ok(())
        },
        get: |slow| match slow.test {
            SlowTest::Silence { after, .. } => Time(DELAYS).write(&after),
            _ => None,
        },
        wanted: || Time(DELAYS).wanted(),
        applies: is_silence,
        ..Key::new(
            "slow-silence",
            "For `\"silence\"`: how long a consumer may acknowledge nothing.",
        )
    },
    Key {
        read: |slow, value| {
            let flag = Flag.read(value)?;
            if let SlowTest::Silence { spares_idle, .. } = &mut slow.test {
                *spares_idle = flag;
            }
            Ok(())
        },
        get: |slow| match slow.test {
            SlowTest::Silence { spares_idle, .. } => Flag.write(&spares_idle),
            _ => None,
        },
        wanted: || Flag.wanted(),
        applies: is_silence,
        ..Key::new(
            "slow-spares-idle",
            "For `\"silence\"`: whether time in which it has nothing to acknowledge is left out.",
        )
    },
    Key {
        read: |slow, value| {
            let (messages, per) = Rate.read(value)?;
            if is_rate(slow) {
                slow.test = SlowTest::Rate { messages, per };
            }
            Ok(())
        },
        get: |slow| match slow.test {
            SlowTest::Rate { messages, per } => Rate.write(&(messages, per)),
            _ => None,
        },
        wanted: || Rate.wanted(),
        default: "required",
        applies: is_rate,
        ..Key::new(
            "slow-rate-min",
            "For `\"rate\"`: the acknowledgements that a consumer with enough to do must reach.",
        )
    },
    key!(
        "slow-check-period",
        check_period,
        Time(LIFETIMES),
        "How often consumers are checked."
    ),
    key!(
        "slow-duration-max",
        duration_max,
        Unlimited(Optional(Time(DELAYS)), None),
        "How long a consumer may be slow before the action is taken. `\"rate\"` acts on its \
         first finding.",
        applies = |slow| !is_rate(slow)
    ),
    key!(
        "slow-count-max",
        count_max,
        Unlimited(Optional(Count(1..=COUNT_MAX as u32)), None),
        "The same, in checks that find it slow.",
        applies = |slow| !is_rate(slow)
    ),
    key!(
        "slow-action",
        action,
        ACTIONS,
        "What is done about a slow consumer."
    ),
    key!(
        "slow-notice",
        notice,
        NOTICES,
        "Where a finding is published. It is logged in any case."
    ),
    key!(
        "slow-spares-brokers",
        spares_brokers,
        Flag,
        "Whether a consumer that is another broker is left alone."
    ),
];

fn is_silence(slow: &SlowPolicy) -> bool {
    matches!(slow.test, SlowTest::Silence { .. })
}

fn is_rate(slow: &SlowPolicy) -> bool {
    matches!(slow.test, SlowTest::Rate { .. })
}
