//! Holds what the release promises to the files in `tests/snapshots/`. Each line of those is one
//! promise, read from the product itself. With `UPDATE_SURFACE=1` the tests rewrite them.

mod api;
mod bench;
mod command;
mod config;
mod messages;
mod metrics;
mod scene;

use std::collections::BTreeSet;
use std::{env, fs};

use serde_json::Value;

type Lines = BTreeSet<String>;

#[track_caller]
fn assert_snapshot(name: &str, lines: &Lines) {
    let path = format!("{}/tests/snapshots/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_SURFACE").is_some() {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        return fs::write(path, text).unwrap();
    }
    let text = fs::read_to_string(&path).expect(&path);
    let promised: Lines = text.lines().map(String::from).collect();
    let gone = promised.difference(lines).map(|line| format!("- {line}\n"));
    let new = lines
        .difference(&promised)
        .map(|line| format!("+ {line}\n"));
    let changes: String = gone.chain(new).collect();
    assert!(
        changes.is_empty(),
        "the product differs from tests/snapshots/{name}.txt:\n{changes}\
         A line that is removed or changed (-) breaks a promise to users: restore it, unless the \
         release is meant to be incompatible.\n\
         A new line (+) makes one. Record it with \
         `UPDATE_SURFACE=1 cargo test --workspace --test cli surface`."
    );
}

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
