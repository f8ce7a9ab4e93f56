//! When a consumer counts as slow, and what is then done about it.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlowPolicy {
    pub test: SlowTest,
    /// Never zero.
    pub check_period: Duration,
    /// How long it may be slow before `action` is taken. The rate test acts on its first finding,
    /// and has no use for this or the next.
    pub duration_max: Option<Duration>,
    /// The same, in checks that find it slow. Never zero.
    pub count_max: Option<u32>,
    pub action: SlowAction,
    pub notice: SlowNotice,
    /// Whether a consumer that is another broker is left alone.
    pub spares_brokers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowTest {
    /// Its prefetch buffer or its socket is full.
    FullBuffer,
    /// It has acknowledged nothing for this long.
    Silence {
        after: Duration,
        /// Whether time in which it has nothing to acknowledge is left out.
        spares_idle: bool,
    },
    /// It has enough to do, and acknowledges fewer messages than this. Neither is zero.
    Rate { messages: u32, per: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowAction {
    Notify,
    CloseConsumer,
    CloseConnection,
}

/// Where a finding is published. It is logged in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowNotice {
    /// ActiveMQ's, on `ActiveMQ.Advisory.SlowConsumer.<Queue|Topic>.<name>`.
    Advisory,
    /// Artemis's `CONSUMER_SLOW`, on the broker's notification topic.
    Notification,
    None,
}

impl SlowPolicy {
    pub const SILENCE: Duration = Duration::from_secs(30);

    /// The defaults are ActiveMQ's, and for the rate Artemis's.
    pub fn new(test: SlowTest) -> Self {
        let aborting = Self {
            test,
            check_period: Duration::from_secs(30),
            duration_max: Some(Duration::from_secs(30)),
            count_max: None,
            action: SlowAction::CloseConsumer,
            notice: SlowNotice::Advisory,
            spares_brokers: true,
        };
        match test {
            SlowTest::FullBuffer | SlowTest::Silence { .. } => aborting,
            SlowTest::Rate { .. } => Self {
                check_period: Duration::from_secs(5),
                duration_max: None,
                action: SlowAction::Notify,
                notice: SlowNotice::Notification,
                ..aborting
            },
        }
    }
}
