//! Reads a `policyEntry`. What it leaves out takes ActiveMQ's default, not freshmq's.

use std::sync::Arc;
use std::time::Duration;

use super::attribute::{flag, millis_if_on, note_idle, setting, target};
use super::{dead_letters, eviction};
use crate::config::entries::Entries;
use crate::config::xml::Node;
use crate::config::{
    EntryOrigins, Eviction, Handling, QueuePolicy, Redelivery, TopicPolicy, ValueOrigins,
};
use crate::message::Kind;

/// The default of ActiveMQ's own client, which is the first delivery and six more. Its broker sets
/// no limit, so that an AMQP consumer could fail the same message for ever.
pub(super) const ATTEMPTS_DEFAULT: u16 = 7;
const IDLE_DEFAULT: Duration = Duration::from_mins(1);
/// The second is the spelling of older versions, which newer ones still take.
const IDLE_TIMEOUTS: [&str; 2] = ["inactiveTimeoutBeforeGC", "inactiveTimoutBeforeGC"];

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

/// What the `broker` element says that bears on every entry.
pub(super) struct Reader {
    purges: bool,
}

impl Reader {
    pub fn new(broker: Option<Node>) -> Self {
        let period = broker.and_then(|own| own.attribute("schedulePeriodForDestinationPurge"));
        Self {
            purges: period.and_then(millis_if_on).is_some(),
        }
    }

    pub fn read_default(&self, entry: Option<Node>, entries: &mut Entries) {
        let (config, origins) = (&mut entries.config, &mut entries.origins);
        if let Some(entry) = entry {
            (config.queues.default, origins.queues.default) = self.read_queue(entry);
            (config.topics.default, origins.topics.default) = self.read_topic(entry);
        } else {
            Arc::make_mut(&mut config.queues.default).handling = default_handling();
            Arc::make_mut(&mut config.topics.default).handling = default_handling();
        }
    }

    pub fn read_entry(&self, entry: Node, entries: &mut Entries) {
        let Some(target) = target(entry) else { return };
        let at = target.attribute.origin();
        match target.kind {
            Kind::Queue => {
                let (policy, origins) = self.read_queue(entry);
                for pattern in &target.patterns {
                    entries.add_queue(at, pattern, &policy, &origins);
                }
            }
            Kind::Topic => {
                let (policy, origins) = self.read_topic(entry);
                if matches!(policy.eviction, Eviction::ByKey(_)) && policy.handling.priority_order {
                    let cause = "with eviction by property, which ignores priority";
                    note_idle(entry, &["prioritizedMessages"], cause);
                }
                for pattern in &target.patterns {
                    entries.add_topic(at, pattern, &policy, &origins);
                }
            }
        }
    }

    fn read_queue(&self, entry: Node) -> (Arc<QueuePolicy>, Arc<EntryOrigins>) {
        let mut origins = EntryOrigins::at(entry.origin().clone());
        let values = &mut origins.values;
        let exclusive = setting(entry, "allConsumersExclusiveByDefault", values, "exclusive");
        let policy = QueuePolicy {
            handling: self.read_handling(entry, Kind::Queue, values),
            exclusive: exclusive.and_then(Node::flag) == Some(true),
            ..QueuePolicy::default()
        };
        (Arc::new(policy), Arc::new(origins))
    }

    fn read_topic(&self, entry: Node) -> (Arc<TopicPolicy>, Arc<EntryOrigins>) {
        let mut origins = EntryOrigins::at(entry.origin().clone());
        let policy = TopicPolicy {
            handling: self.read_handling(entry, Kind::Topic, &mut origins.values),
            ..eviction::read(entry, &mut origins.values)
        };
        (Arc::new(policy), Arc::new(origins))
    }

    fn read_handling(&self, entry: Node, kind: Kind, origins: &mut ValueOrigins) -> Handling {
        let prioritized = setting(entry, "prioritizedMessages", origins, "priority-order");
        let memory = setting(entry, "memoryLimit", origins, "max-size-bytes");
        Handling {
            size_bytes_max: memory
                .and_then(|own| Some(own.clamp_size(own.size()?, 1 << 10..=1 << 40)))
                .unwrap_or(Handling::default().size_bytes_max),
            dead_letters: dead_letters::read(entry, kind, origins),
            idle_delete: self.read_idle_delete(entry, origins),
            priority_order: prioritized.and_then(Node::flag) == Some(true),
            ..default_handling()
        }
    }

    fn read_idle_delete(&self, entry: Node, origins: &mut ValueOrigins) -> Option<Duration> {
        const SWITCH: &str = "gcInactiveDestinations";
        if flag(entry, SWITCH) != Some(true) {
            note_idle(
                entry,
                &IDLE_TIMEOUTS,
                "without gcInactiveDestinations=\"true\"",
            );
            return None;
        }
        let timeout = Node::only(
            entry
                .attributes()
                .filter(|own| IDLE_TIMEOUTS.contains(&own.name())),
        );
        if !self.purges {
            let cause = "unless <broker> has a `schedulePeriodForDestinationPurge` above 0";
            note_idle(entry, &[SWITCH], cause);
            return None;
        }
        setting(entry, SWITCH, origins, "idle-delete");
        let timeout = timeout.and_then(|own| own.sets(origins, "idle-delete").millis());
        Some(
            timeout
                .unwrap_or(IDLE_DEFAULT)
                .max(Duration::from_millis(1)),
        )
    }
}
