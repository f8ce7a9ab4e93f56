//! Reads a `[[queue]]` or `[[topic]]` entry.

use std::sync::Arc;

use super::coherence::{check_handling, check_queue, check_topic};
use super::keys::{ENTRY, Entry, HANDLING, QUEUE, SLOW, TOPIC, blank_slow};
use super::table::Table;
use crate::config::entries::Entries;
use crate::config::{EntryOrigins, Eviction, Handling, Origin, QueuePolicy, SlowTest, TopicPolicy};
use crate::message::{Kind, Pattern};

pub(super) fn read_queue(mut table: Table, entries: &mut Entries) {
    let mut policy = QueuePolicy::default();
    table.apply(QUEUE, &mut policy);
    read_handling(&mut table, &mut policy.handling);
    if table.is_sound() {
        check_queue(&mut table, &policy);
        check_handling(&mut table, &policy.handling, entries.config.shards);
    }
    let policy = Arc::new(policy);
    let add = |entries: &mut Entries, at: &_, written: &_, origins: &_| {
        entries.add_queue(at, written, &policy, origins)
    };
    add_entry(table, Kind::Queue, &policy.handling, entries, add);
}

/// What a topic's entry starts from.
pub(super) fn blank_topic(has_key: bool, has_when_full: bool) -> TopicPolicy {
    let mut policy = TopicPolicy::default();
    if has_key {
        policy.pending_limit = TopicPolicy::by_key("").pending_limit;
    } else if has_when_full {
        policy.eviction = Eviction::None;
    }
    policy
}

pub(super) fn read_topic(mut table: Table, entries: &mut Entries) {
    let mut policy = blank_topic(table.get("key").is_some(), table.get("when-full").is_some());
    table.apply(TOPIC, &mut policy);
    read_handling(&mut table, &mut policy.handling);
    if table.is_sound() {
        check_topic(&mut table, &policy);
        check_handling(&mut table, &policy.handling, entries.config.shards);
    }
    let policy = Arc::new(policy);
    let add = |entries: &mut Entries, at: &_, written: &_, origins: &_| {
        entries.add_topic(at, written, &policy, origins)
    };
    add_entry(table, Kind::Topic, &policy.handling, entries, add);
}

fn read_handling(table: &mut Table, handling: &mut Handling) {
    table.apply(HANDLING, handling);
    // Without `slow-consumer` the other keys are still checked.
    let mut unused = blank_slow(SlowTest::FullBuffer);
    table.apply(SLOW, handling.slow.as_mut().unwrap_or(&mut unused));
}

fn add_entry(
    mut table: Table,
    kind: Kind,
    handling: &Handling,
    entries: &mut Entries,
    add: impl Fn(&mut Entries, &Origin, &str, &Arc<EntryOrigins>) -> Option<Pattern>,
) {
    let mut entry = Entry::default();
    table.apply(ENTRY, &mut entry);
    if table.get("match").is_none() {
        let example = match kind {
            Kind::Queue => "ORDERS.>",
            Kind::Topic => "PRICES.>",
        };
        table.lacks(&format!(
            "this entry names no {kind}; add `match = \"{example}\"`, or \">\" for all"
        ));
    }
    let origins = Arc::new(EntryOrigins {
        places: vec![table.origin.clone()],
        values: table.values.clone(),
    });
    let mut has_name = false;
    for (at, written) in table.texts("match") {
        if let Some(name) = add(entries, &at, written, &origins).and_then(|own| own.exact()) {
            has_name = true;
            if entry.declares.unwrap_or(handling.idle_delete.is_none()) {
                entries.declare(kind, &at, name);
            }
        }
    }
    if !has_name {
        table.note_idle(&["declare"], "unless `match` has a name without a wildcard");
    }
    table.finish(entries);
}
