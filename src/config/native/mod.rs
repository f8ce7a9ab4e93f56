//! Reads freshmq's own format, which is TOML.

mod keys;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use self::keys::{BROKER, LIMITS, Section, TOPIC};
use self::value::Value;
use super::entries::Entries;
use super::source::Source;
use super::spelling::nearest;
use super::{Config, ConfigError, Eviction, Loaded, PendingLimit, TopicPolicy};

pub(super) fn read(source: &Source) -> Result<Loaded, ConfigError> {
    let document = DeTable::parse(source.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        // Escaped, because the culprit is often a character that an editor does not show.
        let found = source
            .text
            .get(offset..)
            .and_then(|rest| rest.lines().next());
        let found: String = found.unwrap_or_default().chars().take(30).collect();
        let cause = error.message();
        source.mistake(
            offset,
            format!("this is not valid TOML at {found:?}: {cause}"),
        )
    })?;
    let top = Table {
        source,
        offset: 0,
        pairs: document.get_ref(),
    };
    let mut config = Config::default();
    let mut entries = Entries::new(source);

    if top.pairs.is_empty() {
        entries.note(0, "the file sets nothing, so every default applies");
    }
    top.apply(&BROKER, &mut config)?;
    if let (Some(data), Some(directory)) = (&mut config.data, source.file.parent()) {
        *data = directory.join(&data);
    }
    if let Some(listen) = top.get("listen") {
        for address in listen.one_or_more()? {
            entries.add_listener(address.offset, address.text()?)?;
        }
    }
    if let Some(limits) = top.get("limits") {
        Table::new(limits, "a table, headed `[limits]`")?.apply(&LIMITS, &mut config.limits)?;
    }
    if let Some(topics) = top.get("topic") {
        let wanted = "a list of tables, each headed `[[topic]]`";
        for topic in topics.list().ok_or_else(|| topics.must_be(wanted))? {
            read_topic(Table::new(topic, wanted)?, config.shards, &mut entries)?;
        }
    }
    Ok(entries.finish(config))
}

fn read_topic(
    table: Table,
    shards: Option<usize>,
    entries: &mut Entries,
) -> Result<(), ConfigError> {
    let mut policy = match table.get("key") {
        Some(key) => TopicPolicy::by_key(key.text()?),
        None => TopicPolicy::default(),
    };
    table.apply(&TOPIC, &mut policy)?;

    if let (Some(_), Some(eviction)) = (table.get("key"), table.get("eviction")) {
        return Err(eviction.mistake("contradicts `key`, which evicts by key; remove one of them"));
    }
    if !matches!(policy.eviction, Eviction::ByKey(_))
        && let Some(limit) = table.get("keys-max").or(table.get("key-bytes-max"))
    {
        return Err(limit.mistake("needs a key; add `key = \"PROPERTY\"` to this entry"));
    }
    if let (Some(pin), Some(shards)) = (table.get("shard"), shards)
        && policy.handling.shard >= Some(shards)
    {
        let last = shards - 1;
        return Err(pin.must_be(format!("from 0 to {last}, since `shards` is {shards}")));
    }
    if policy.pending_limit == PendingLimit::Unlimited {
        for name in ["eviction-grace", "socket-grace"] {
            if let Some(grace) = table.get(name) {
                let text = format!("`{name}` has no effect while `pending-limit` is unlimited");
                entries.note(grace.offset, text);
            }
        }
    }

    let patterns = table.get("match").ok_or_else(|| {
        let text = "this entry names no topic; add `match = \"PRICES.>\"`, or \">\" for all";
        table.source.mistake(table.offset, text)
    })?;
    let policy = Arc::new(policy);
    for pattern in patterns.one_or_more()? {
        entries.add_topic(pattern.offset, pattern.text()?, &policy)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Table<'a> {
    source: &'a Source<'a>,
    offset: usize,
    pairs: &'a DeTable<'a>,
}

impl<'a> Table<'a> {
    fn new(value: Value<'a>, wanted: &str) -> Result<Self, ConfigError> {
        match value.parsed {
            DeValue::Table(pairs) => Ok(Self {
                source: value.source,
                offset: value.offset,
                pairs,
            }),
            _ => Err(value.must_be(wanted)),
        }
    }

    fn values(self) -> impl Iterator<Item = Value<'a>> {
        let pairs = self.pairs.iter();
        pairs.map(move |(key, value)| Value::new(self.source, key.get_ref(), value))
    }

    fn get(self, key: &str) -> Option<Value<'a>> {
        self.values().find(|value| value.key == key)
    }

    /// Sets every setting that the table has, and refuses a key that `section` lacks.
    fn apply<T>(self, section: &Section<T>, target: &mut T) -> Result<(), ConfigError> {
        for value in self.values() {
            match section.settings.iter().find(|(key, _)| *key == value.key) {
                Some((_, set)) => set(target, value)?,
                None if section.structure.contains(&value.key) => {}
                None => return Err(value.mistake(unknown_key_advice(value.key, section))),
            }
        }
        Ok(())
    }
}

fn unknown_key_advice<T>(key: &str, section: &Section<T>) -> String {
    let place = (BROKER.place_of(key))
        .or(LIMITS.place_of(key))
        .or(TOPIC.place_of(key));
    if let Some(place) = place {
        format!("is in the wrong place; move it {place}")
    } else if let Some(meant) = nearest(key, section.keys()) {
        format!("is not a setting; did you mean `{meant}`?")
    } else {
        let keys = section.keys().collect::<Vec<_>>().join(", ");
        format!("is not a setting; those {} are {keys}", section.place)
    }
}
