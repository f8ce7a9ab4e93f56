//! Reads freshmq's own format, which is TOML.

mod destination;
mod keys;
mod routing;
#[cfg(test)]
mod tests;
mod value;

use toml::de::{DeTable, DeValue};

use self::destination::{read_queue, read_topic};
use self::keys::{BROKER, FORWARD, HANDLING, LIMITS, QUEUE, Section, TOPIC, VIRTUAL_TOPIC};
use self::routing::{read_forward, read_virtual_topic};
use self::value::Value;
use super::entries::Entries;
use super::source::Source;
use super::spelling::nearest;
use super::{Config, ConfigError, Format, Loaded, Verdict};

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
    let mut entries = Entries::default();

    if top.pairs.is_empty() {
        let text = "the file sets nothing, so every default applies";
        entries.note(&source.origin(0, ""), Verdict::Adjusted, text);
    }
    top.apply(&BROKER, &mut config)?;
    if let (Some(data), Some(directory)) = (&mut config.data, source.file.parent()) {
        *data = directory.join(&data);
    }
    if let Some(limits) = top.get("limits") {
        Table::new(limits, "a table, headed `[limits]`")?.apply(&LIMITS, &mut config.limits)?;
    }
    let shards = config.shards;
    entries.config = config;
    if let Some(listen) = top.get("listen") {
        for address in listen.one_or_more()? {
            entries.add_listener(&address.origin(), address.text()?);
        }
    }
    for queue in top.tables("queue")? {
        read_queue(queue, shards, &mut entries)?;
    }
    for topic in top.tables("topic")? {
        read_topic(topic, shards, &mut entries)?;
    }
    for table in top.tables("forward")? {
        entries.add_forward(
            Some(source.origin(table.offset, "forward")),
            read_forward(table)?,
        );
    }
    for table in top.tables("virtual-topic")? {
        entries.add_virtual_topic(
            Some(source.origin(table.offset, "virtual-topic")),
            read_virtual_topic(table)?,
        );
    }
    Ok(entries.finish(Format::Toml))
}

pub(super) fn read_policies(source: &Source) -> Result<Loaded, ConfigError> {
    // What is not TOML at all is for `read` to explain.
    let document = DeTable::parse(source.text).ok();
    let mut pairs = document.iter().flat_map(|document| document.get_ref());
    match pairs.find(|(key, _)| {
        !matches!(
            &**key.get_ref(),
            "queue" | "topic" | "forward" | "virtual-topic"
        )
    }) {
        Some((key, value)) => Err(Value::new(source, key.get_ref(), value).mistake(
            "is outside any `[[queue]]`, `[[topic]]`, `[[forward]]` or `[[virtual-topic]]`, \
 and only those can be set here",
        )),
        None => read(source),
    }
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

    fn tables(self, key: &str) -> Result<Vec<Self>, ConfigError> {
        let Some(value) = self.get(key) else {
            return Ok(Vec::new());
        };
        let wanted = format!("a list of tables, each headed `[[{key}]]`");
        let items = value.list().ok_or_else(|| value.must_be(&wanted))?;
        items
            .into_iter()
            .map(|item| Self::new(item, &wanted))
            .collect()
    }

    /// Sets every setting that the table has, and refuses a key that `section` lacks.
    fn apply<T>(self, section: &Section<T>, target: &mut T) -> Result<(), ConfigError> {
        let mut values: Vec<_> = self.values().collect();
        // A key may refine one that comes before it in the section.
        values.sort_by_key(|value| section.keys().position(|key| key == value.key));
        for value in values {
            match section.set(target, value) {
                Some(result) => result?,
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
        .or(HANDLING.place_of(key))
        .or((key == "match").then_some(HANDLING.place))
        .or(QUEUE.place_of(key))
        .or(TOPIC.place_of(key))
        .or(FORWARD.place_of(key))
        .or(VIRTUAL_TOPIC.place_of(key));
    if let Some(place) = place {
        format!("is in the wrong place; move it {place}")
    } else if let Some(meant) = nearest(key, section.keys()) {
        format!("is not a setting; did you mean `{meant}`?")
    } else {
        let keys = section.keys().collect::<Vec<_>>().join(", ");
        format!("is not a setting; those {} are {keys}", section.place)
    }
}
