//! Reads a `policyEntry`. What it leaves out takes ActiveMQ's default, not freshmq's.

use std::sync::Arc;
use std::time::Duration;

use roxmltree::Node;

use super::document::Reader;
use super::{dead_letters, eviction, name};
use crate::config::{
    Config, ConfigError, Eviction, Handling, QueuePolicy, Redelivery, TopicPolicy,
};
use crate::message::Kind;

/// The default of ActiveMQ's own client, which is the first delivery and six more. Its broker sets
/// no limit, so that an AMQP consumer could fail the same message for ever.
pub(super) const ATTEMPTS_DEFAULT: u16 = 7;
const IDLE_DEFAULT: Duration = Duration::from_mins(1);
/// The second is the spelling of older versions, which newer ones still take.
const IDLE_TIMEOUTS: [&str; 2] = ["inactiveTimeoutBeforeGC", "inactiveTimoutBeforeGC"];

/// The config of a file that sets nothing.
pub(super) fn defaults() -> Config {
    let mut config = Config::default();
    Arc::make_mut(&mut config.queues.default).handling = default_handling();
    Arc::make_mut(&mut config.topics.default).handling = default_handling();
    config
}

fn default_handling() -> Handling {
    Handling {
        redelivery: Redelivery {
            attempts_max: Some(ATTEMPTS_DEFAULT),
            ..Redelivery::default()
        },
        dead_letters: dead_letters::defaults(),
        priority_order: false,
        ..Handling::default()
    }
}

pub(super) fn read_entry(reader: &mut Reader, entry: Node) -> Result<(), ConfigError> {
    let target = reader.target(entry)?;
    match target.kind {
        Kind::Queue => {
            let policy = read_queue(reader, entry)?;
            for pattern in &target.patterns {
                reader.entries.add_queue(target.offset, pattern, &policy)?;
            }
        }
        Kind::Topic => {
            let policy = read_topic(reader, entry)?;
            if matches!(policy.eviction, Eviction::ByKey(_)) && policy.handling.priority_order {
                let cause = "with eviction by property, which ignores priority";
                reader.note_idle(entry, &["prioritizedMessages"], cause);
            }
            for pattern in &target.patterns {
                reader.entries.add_topic(target.offset, pattern, &policy)?;
            }
        }
    }
    Ok(())
}

pub(super) fn read_queue(
    reader: &mut Reader,
    entry: Node,
) -> Result<Arc<QueuePolicy>, ConfigError> {
    Ok(Arc::new(QueuePolicy {
        handling: read_handling(reader, entry, Kind::Queue)?,
        exclusive: reader.flag(entry, "allConsumersExclusiveByDefault")? == Some(true),
        ..QueuePolicy::default()
    }))
}

pub(super) fn read_topic(
    reader: &mut Reader,
    entry: Node,
) -> Result<Arc<TopicPolicy>, ConfigError> {
    Ok(Arc::new(TopicPolicy {
        handling: read_handling(reader, entry, Kind::Topic)?,
        ..eviction::read(reader, entry)?
    }))
}

fn read_handling(reader: &mut Reader, entry: Node, kind: Kind) -> Result<Handling, ConfigError> {
    Ok(Handling {
        dead_letters: dead_letters::read(reader, entry, kind)?,
        idle_delete: read_idle_delete(reader, entry)?,
        priority_order: reader.flag(entry, "prioritizedMessages")? == Some(true),
        ..default_handling()
    })
}

fn read_idle_delete(reader: &mut Reader, entry: Node) -> Result<Option<Duration>, ConfigError> {
    if reader.flag(entry, "gcInactiveDestinations")? != Some(true) {
        reader.note_idle(
            entry,
            &IDLE_TIMEOUTS,
            "without gcInactiveDestinations=\"true\"",
        );
        return Ok(None);
    }
    let [current, old] = IDLE_TIMEOUTS;
    let timeout = reader.millis(entry, current)?;
    if timeout.is_some() {
        reader.note_idle(entry, &[old], &format!("beside `{current}`"));
    }
    let timeout = timeout
        .or(reader.millis(entry, old)?)
        .unwrap_or(IDLE_DEFAULT);

    let period = match entry.ancestors().find(|&outer| name(outer) == "broker") {
        Some(broker) => reader.millis_if_on(broker, "schedulePeriodForDestinationPurge")?,
        None => None,
    };
    if period.is_none() {
        let cause = "unless <broker> has a `schedulePeriodForDestinationPurge` above 0";
        reader.note_idle(entry, &["gcInactiveDestinations"], cause);
    }
    Ok(period.map(|_| timeout.max(Duration::from_millis(1))))
}
