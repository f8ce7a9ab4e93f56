//! Reads an entry's `deadLetterStrategy`.

use super::attribute::{flag, millis_if_on, note_idle, setting};
use super::destinations::name_of;
use super::strategy;
use crate::config::entries::template;
use crate::config::xml::Node;
use crate::config::{DeadLetters, Template, ValueOrigins};
use crate::message::Kind;

const FOR_QUEUES: [&str; 3] = ["queuePrefix", "queueSuffix", "useQueueForQueueMessages"];
const FOR_TOPICS: [&str; 3] = ["topicPrefix", "topicSuffix", "useQueueForTopicMessages"];

pub(super) fn defaults() -> DeadLetters {
    DeadLetters {
        address: Some(Template::new("ActiveMQ.DLQ").expect("it is a name")),
        takes_non_persistent: false,
        takes_expired: true,
        ttl: None,
    }
}

pub(super) fn read(entry: Node, kind: Kind, origins: &mut ValueOrigins) -> DeadLetters {
    let defaults = defaults();
    let Some(strategy) = strategy::find(entry, "deadLetterStrategy") else {
        return defaults;
    };
    let address = match strategy.sets(origins, "dead-letter").name() {
        "sharedDeadLetterStrategy" => read_shared(strategy),
        "individualDeadLetterStrategy" => read_individual(entry, strategy, kind),
        _ => {
            return DeadLetters {
                address: None,
                ..defaults
            };
        }
    };
    let mut set = |attribute, key| setting(strategy, attribute, origins, key);
    DeadLetters {
        address: address.or(defaults.address),
        takes_non_persistent: set("processNonPersistent", "dead-letter-non-persistent")
            .and_then(Node::flag)
            .unwrap_or(defaults.takes_non_persistent),
        takes_expired: set("processExpired", "dead-letter-expired")
            .and_then(Node::flag)
            .unwrap_or(defaults.takes_expired),
        ttl: set("expiration", "dead-letter-ttl").and_then(millis_if_on),
    }
}

fn read_shared(strategy: Node) -> Option<Template> {
    let queue = Node::only(
        strategy
            .parts()
            .filter(|own| own.name() == "deadLetterQueue"),
    )?;
    if queue.is_attribute() {
        let written = queue.text()?;
        if written.starts_with('#') {
            return queue.refuse(format!(
                "`{written}` refers to a Spring bean, which is not read; write the queue's name"
            ));
        }
        return address(queue, &written);
    }
    let Some(destination) = queue.one_of(&["queue", "topic"]) else {
        return queue
            .refuse("<deadLetterQueue> names nothing; put <queue physicalName=\"DLQ\"/> in it");
    };
    let (kind, name) = name_of(destination)?;
    address(name, &format!("{kind}://{}", name.text()?))
}

fn read_individual(entry: Node, strategy: Node, kind: Kind) -> Option<Template> {
    let ([prefix, suffix, use_queue], others, prefix_default) = match kind {
        Kind::Queue => (FOR_QUEUES, FOR_TOPICS, "ActiveMQ.DLQ.Queue."),
        Kind::Topic => (FOR_TOPICS, FOR_QUEUES, "ActiveMQ.DLQ.Topic."),
    };
    if entry.parent().map(Node::name) != Some("defaultEntry") {
        note_idle(strategy, &others, &format!("in an entry for {kind}s"));
    }
    let text = |attribute| strategy.attribute(attribute)?.text();
    let prefix = text(prefix).unwrap_or(prefix_default.to_owned());
    let suffix = text(suffix).unwrap_or_default();
    let target = match flag(strategy, use_queue) {
        Some(false) => Kind::Topic,
        _ => Kind::Queue,
    };
    let source = Template::PLACEHOLDER;
    address(strategy, &format!("{target}://{prefix}{source}{suffix}"))
}

fn address(at: Node, written: &str) -> Option<Template> {
    let refuse = |cause| at.refuse(format!("dead letters cannot go to `{written}`: {cause}"));
    template(written).map_or_else(refuse, Some)
}
