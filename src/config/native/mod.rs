//! Reads and writes freshmq's own format, which is TOML.

mod access;
mod coherence;
mod destination;
mod form;
mod keys;
mod links;
mod migration;
mod routing;
mod setting;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod value;
#[cfg(any(test, feature = "internals"))]
pub mod vocabulary;
mod writer;

use std::collections::HashSet;
use std::path::Path;

use toml::Spanned;
use toml::de::DeTable;

pub use self::access::UsersFile;
use self::access::read_access;
pub(super) use self::access::twice;
use self::destination::{read_queue, read_topic};
use self::keys::{BROKER, LIMITS, Place};
use self::links::{read_link, read_listener};
pub use self::migration::Migration;
use self::routing::{read_forward, read_virtual_topic};
pub use self::setting::Setting;
use self::table::{Table, values};
#[cfg(test)]
pub(super) use self::tests::round_trip::assert_round_trip;
use self::value::SECRETS;
use super::entries::Entries;
use super::source::Source;
use super::{ConfigError, Format, Limits, Loaded, Verdict};
use crate::message::{Kind, Name};

pub(super) fn read(source: &Source) -> Result<Loaded, ConfigError> {
    Ok(read_document(
        source,
        parse(source)?.get_ref(),
        Limits::default(),
    ))
}

pub(super) fn read_policies(source: &Source, limits: Limits) -> Result<Loaded, ConfigError> {
    let document = parse(source)?;
    let mut values = values(source, document.get_ref());
    match values.find(|value| !Place::POLICIES.contains(&value.key)) {
        Some(value) => Err(ConfigError::Mistake(value.mistake(
            "is outside any `[[queue]]`, `[[topic]]`, `[[forward]]` or `[[virtual-topic]]`, \
             and only those can be set here",
        ))),
        None => Ok(read_document(source, document.get_ref(), limits)),
    }
}

fn parse<'a>(source: &Source<'a>) -> Result<Spanned<DeTable<'a>>, ConfigError> {
    DeTable::parse(source.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let cause = error.message();
        let (before, rest) = source.text.split_at_checked(offset).unwrap_or_default();
        let found = rest.lines().next().unwrap_or_default();
        let may_have_password = |text: &str| {
            let signs = SECRETS.iter().chain(&["[link]"]);
            signs.into_iter().any(|sign| text.contains(sign))
        };
        if may_have_password(before) || may_have_password(found) {
            return source.mistake(offset, format!("this is not valid TOML: {cause}"));
        }
        // Escaped, because the culprit is often a character that an editor does not show.
        let found: String = found.chars().take(30).collect();
        source.mistake(
            offset,
            format!("this is not valid TOML at {found:?}: {cause}"),
        )
    })
}

fn read_document(source: &Source, pairs: &DeTable, limits: Limits) -> Loaded {
    let mut entries = Entries::default();
    entries.config.limits = limits;
    let mut top = Table::new(source, source.origin(0, ""), pairs, Place::Top);
    if pairs.is_empty() {
        let text = "the file sets nothing, so every default applies";
        entries.note(&top.origin, Verdict::Adjusted, text);
    }
    read_broker(&mut top, &mut entries);
    if let (Some(data), Some(directory)) = (&mut entries.config.data, source.file.parent()) {
        *data = directory.join(&data);
    }
    for table in top.tables("queue", Place::Queue) {
        read_queue(table, &mut entries);
    }
    for table in top.tables("topic", Place::Topic) {
        read_topic(table, &mut entries);
    }
    for table in top.tables("forward", Place::Forward) {
        read_forward(table, &mut entries);
    }
    for table in top.tables("virtual-topic", Place::VirtualTopic) {
        read_virtual_topic(table, &mut entries);
    }
    for table in top.tables("link", Place::Link) {
        read_link(table, &mut entries);
    }
    for table in top.tables("listener", Place::Listener) {
        read_listener(table, &mut entries);
    }
    read_access(&mut top, &mut entries);
    let directory = source.file.parent().unwrap_or(Path::new(""));
    (entries.config).change_tls_paths(|path| directory.join(path));
    let origins = top.finish(&mut entries);
    entries.origins.broker.extend(origins);

    let notes = &mut entries.notes;
    let remarked = notes.iter().filter(|note| note.verdict != Verdict::Applied);
    let remarked: HashSet<_> = remarked.map(|note| note.line).collect();
    notes.retain(|note| note.verdict != Verdict::Applied || !remarked.contains(&note.line));
    entries.finish(Format::Toml)
}

fn read_broker(top: &mut Table, entries: &mut Entries) {
    top.apply(BROKER, &mut entries.config);
    tls::needs(top, "admin-tls-key", "admin-tls-certificate");
    for (at, address) in top.texts("listen") {
        entries.add_listener(&at, address);
    }
    for (at, written) in top.texts("declare") {
        let (kind, name) = Kind::split(written);
        if let Ok(name) = Name::new(name) {
            entries.declare(kind.unwrap_or(Kind::Queue), &at, name);
        } else {
            let text = format!("`{written}` cannot be declared; write one name, with no wildcard");
            entries.note(&at, Verdict::Refused, text);
        }
    }
    if let Some(mut limits) = top.table("limits", Place::Limits) {
        limits.apply(LIMITS, &mut entries.config.limits);
        let origins = limits.finish(entries);
        entries.origins.broker.extend(origins);
    }
}
