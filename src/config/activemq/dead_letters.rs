//! Reads an entry's `deadLetterStrategy`.

use roxmltree::Node;

use super::document::Reader;
use super::{is_default_entry, name};
use crate::config::entries::template;
use crate::config::{ConfigError, DeadLetters, Template};
use crate::message::Kind;

pub(super) const SHARED: &str = "sharedDeadLetterStrategy";
pub(super) const INDIVIDUAL: &str = "individualDeadLetterStrategy";
pub(super) const DISCARDING: &str = "discarding";
/// The name of the Java class, which published examples use for the element.
const DISCARDING_CLASS: &str = "discardingDeadLetterStrategy";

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

pub(super) fn read(
    reader: &mut Reader,
    entry: Node,
    kind: Kind,
) -> Result<DeadLetters, ConfigError> {
    let defaults = defaults();
    let Some(wrapper) = reader.only_child(entry, &["deadLetterStrategy"])? else {
        return Ok(defaults);
    };
    let Some(strategy) =
        reader.only_child(wrapper, &[SHARED, INDIVIDUAL, DISCARDING, DISCARDING_CLASS])?
    else {
        reader.note(
            wrapper,
            "<deadLetterStrategy> holds no known strategy, so dead letters go to `ActiveMQ.DLQ`",
        );
        return Ok(defaults);
    };
    let address = match name(strategy) {
        SHARED => read_shared(reader, strategy)?.or(defaults.address),
        INDIVIDUAL => {
            if !is_default_entry(entry) {
                let others = if kind == Kind::Queue {
                    FOR_TOPICS
                } else {
                    FOR_QUEUES
                };
                reader.note_idle(strategy, &others, &format!("in an entry for {kind}s"));
            }
            Some(read_individual(reader, strategy, kind)?)
        }
        own => {
            if own == DISCARDING_CLASS {
                let text = format!("<{own}> is applied, but ActiveMQ calls it <{DISCARDING}>");
                reader.note(strategy, text);
            }
            return Ok(DeadLetters {
                address: None,
                ..defaults
            });
        }
    };
    Ok(DeadLetters {
        address,
        takes_non_persistent: (reader.flag(strategy, "processNonPersistent")?)
            .unwrap_or(defaults.takes_non_persistent),
        takes_expired: (reader.flag(strategy, "processExpired")?).unwrap_or(defaults.takes_expired),
        ttl: reader.millis_if_on(strategy, "expiration")?,
    })
}

fn read_shared(reader: &mut Reader, strategy: Node) -> Result<Option<Template>, ConfigError> {
    let Some(wrapper) = reader.only_child(strategy, &["deadLetterQueue"])? else {
        return match reader.value(strategy, "deadLetterQueue")? {
            Some(bean) if bean.starts_with('#') => {
                let text = format!(
                    "`{bean}` refers to a Spring bean, which is not read; write the queue's name"
                );
                Err(reader.bad_value(strategy, "deadLetterQueue", text))
            }
            written => written
                .map(|written| address(reader, strategy, &written))
                .transpose(),
        };
    };
    let Some(destination) = reader.only_child(wrapper, &["queue", "topic"])? else {
        let text = "<deadLetterQueue> names nothing; put <queue physicalName=\"DLQ\"/> in it";
        return Err(reader.mistake(wrapper, text));
    };
    let Some(written) = reader.value(destination, "physicalName")? else {
        return Err(reader.missing(destination, "physicalName", "DLQ"));
    };
    address(
        reader,
        destination,
        &format!("{}://{written}", name(destination)),
    )
    .map(Some)
}

fn read_individual(
    reader: &mut Reader,
    strategy: Node,
    kind: Kind,
) -> Result<Template, ConfigError> {
    let ([prefix, suffix, use_queue], prefix_default) = match kind {
        Kind::Queue => (FOR_QUEUES, "ActiveMQ.DLQ.Queue."),
        Kind::Topic => (FOR_TOPICS, "ActiveMQ.DLQ.Topic."),
    };
    let prefix = reader.value(strategy, prefix)?;
    let prefix = prefix.as_deref().unwrap_or(prefix_default);
    let suffix = reader.value(strategy, suffix)?.unwrap_or_default();
    let target = match reader.flag(strategy, use_queue)? {
        Some(false) => Kind::Topic,
        _ => Kind::Queue,
    };
    let source = Template::PLACEHOLDER;
    address(
        reader,
        strategy,
        &format!("{target}://{prefix}{source}{suffix}"),
    )
}

fn address(reader: &Reader, element: Node, written: &str) -> Result<Template, ConfigError> {
    template(written).map_err(|cause| {
        reader.mistake(
            element,
            format!("dead letters cannot go to `{written}`: {cause}"),
        )
    })
}
