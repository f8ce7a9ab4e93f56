//! Reads a `[[forward]]` or a `[[virtual-topic]]`.

use super::keys::{FORWARD, VIRTUAL_TOPIC, blank_forward, blank_virtual_topic};
use super::table::Table;
use crate::config::Verdict;
use crate::config::entries::Entries;

pub(super) fn read_forward(mut table: Table, entries: &mut Entries) {
    let mut forward = blank_forward();
    table.apply(FORWARD, &mut forward);
    if table.is_sound() && forward.to.is_empty() && !forward.is_exclusive {
        table.lacks(
            "this forward has no target; add `to = \"AUDIT\"`, \
             or `exclusive = true` to discard what it takes",
        );
    }
    if table.get("from").is_none() {
        table.lacks("this forward has no source; add `from = \"ORDERS\"`");
    }
    if table.is_sound() {
        entries.add_forward(Some(table.origin.clone()), forward);
    }
    table.finish(entries);
}

pub(super) fn read_virtual_topic(mut table: Table, entries: &mut Entries) {
    let mut rule = blank_virtual_topic();
    table.apply(VIRTUAL_TOPIC, &mut rule);
    if table.is_sound() {
        let text = format!("the topics `{}` are virtual", rule.topics);
        entries.note(&table.origin, Verdict::Applied, text);
        entries.add_virtual_topic(Some(table.origin.clone()), rule);
    }
    table.finish(entries);
}
