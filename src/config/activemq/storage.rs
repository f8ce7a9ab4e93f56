//! Reads what the `broker` element says about memory and disk.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::attribute::value_of;
use crate::config::entries::Entries;
use crate::config::xml::{Node, PlaceholderError};
use crate::config::{Config, Verdict};

const MEMORY_BYTES: RangeInclusive<usize> = 1 << 20..=64 << 40;
const DISK_BYTES: RangeInclusive<usize> = 128 << 20..=1 << 50;

/// What bears on each destination's behaviour when it is full.
#[derive(Clone, Copy, Default)]
pub(super) struct Storage<'a> {
    /// The `systemUsage` element.
    pub usage: Option<Node<'a>>,
    /// The `memoryUsage`'s `limit`, and its bytes.
    pub memory: Option<(Node<'a>, usize)>,
    /// The `persistent` attribute, if it is false.
    pub volatile: Option<Node<'a>>,
}

impl<'a> Storage<'a> {
    pub fn read(broker: Node<'a>, entries: &mut Entries) -> Self {
        let usage = value_of(broker, "systemUsage");
        let limit = |name| {
            let limit = value_of(usage?, name)?.attribute("limit")?;
            Some((limit, limit.size().filter(|&bytes| bytes > 0)?))
        };
        let (limits, origins) = (&mut entries.config.limits, &mut entries.origins.broker);
        let memory = limit("memoryUsage");
        limits.memory_bytes_max = memory.map(|(limit, bytes)| {
            (limit.sets(origins, "memory-bytes-max")).clamp_size(bytes, MEMORY_BYTES)
        });
        limits.disk_bytes_max = match (limit("storeUsage"), limit("tempUsage")) {
            (Some((store, durable)), Some((temp, spooled))) => {
                temp.sets(origins, "disk-bytes-max");
                Some((store, durable.saturating_add(spooled)))
            }
            (store, temp) => store.or(temp).inspect(|(limit, _)| {
                let text = format!("{limit} bounds durable and spooled messages together");
                limit.note(Verdict::Adjusted, text);
            }),
        }
        .map(|(limit, bytes)| {
            (limit.sets(origins, "disk-bytes-max")).clamp_size(bytes, DISK_BYTES)
        });
        // They count as applied even if every entry has its own.
        for name in ["sendFailIfNoSpace", "sendFailIfNoSpaceAfterTimeout"] {
            usage.and_then(|usage| usage.attribute(name));
        }

        let volatile = broker
            .attribute("persistent")
            .filter(|own| own.flag() == Some(false));
        if let Some(volatile) = volatile {
            volatile.sets(origins, "data");
            entries.config.is_volatile = true;
        } else if let Some(directory) = broker.attribute("dataDirectory") {
            entries.config.data = read_data(broker, directory);
            if entries.config.data.is_some() {
                directory.sets(origins, "data");
            }
        }
        Self {
            usage,
            memory,
            volatile,
        }
    }
}

fn read_data(broker: Node, directory: Node) -> Option<PathBuf> {
    let unused = |cause: &str| {
        let text = format!(
            "{directory} {cause}, so `serve` keeps its data in `{}` in the working directory; {}",
            Config::SERVE_DATA,
            Config::DATA_ADVICE
        );
        directory.note(Verdict::Adjusted, text);
        None
    };
    let written = match directory.try_resolve(directory.raw()) {
        // Stock files have these, which only ActiveMQ's start script or Spring can fill in.
        Err(PlaceholderError::Unset { name }) if name.starts_with("activemq.") => {
            return unused(&format!("needs `${{{name}}}`, which has no value"));
        }
        Err(PlaceholderError::Expression { .. }) => return unused("is a Spring expression"),
        _ => directory.text()?,
    };
    // ActiveMQ too takes a relative path from the working directory.
    let Ok(outer) = std::path::absolute(written) else {
        return unused("names no directory");
    };
    if (broker
        .children()
        .filter(|own| own.name() == "persistenceAdapter"))
    .any(|own| holds(own, &outer))
    {
        return unused("is the old broker's store");
    }
    Some(outer.join(Config::SERVE_DATA))
}

/// Whether `path` is in a `directory` that this element, or one inside it, names.
fn holds(element: Node, path: &Path) -> bool {
    let store = (element.attributes().find(|own| own.name() == "directory"))
        .and_then(|own| std::path::absolute(own.try_resolve(own.raw()).ok()?).ok());
    store.is_some_and(|store| path.starts_with(store))
        || element.children().any(|own| holds(own, path))
}
