//! Holds what the release promises to the files in `tests/snapshots/`. Each line of those is one
//! promise, read from the product itself. With `UPDATE_SURFACE=1` the tests rewrite them.

mod api;
mod bench;
mod command;
mod config;
mod messages;
mod metrics;
mod scene;
#[path = "../../support/snapshot.rs"]
mod snapshot;

use serde_json::Value;
use snapshot::{Lines, assert_snapshot};

/// A line for each member at any depth, such as `PREFIX items[].slow.cause`.
fn fields(prefix: &str, value: &Value) -> Lines {
    fn walk(path: &str, value: &Value, found: &mut Lines) {
        match value {
            Value::Array(items) => {
                (items.iter()).for_each(|item| walk(&format!("{path}[]"), item, found));
            }
            // A message's properties are its publisher's.
            Value::Object(members) if !path.ends_with("properties") => {
                for (name, member) in members {
                    let dot = if path.ends_with(' ') { "" } else { "." };
                    let path = format!("{path}{dot}{name}");
                    walk(&path, member, found);
                    found.insert(path);
                }
            }
            _ => {}
        }
    }
    let mut found = Lines::new();
    walk(&format!("{prefix} "), value, &mut found);
    found
}
