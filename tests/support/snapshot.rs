//! Compares what the product promises with its record in `tests/snapshots/`, a line for each promise.

use std::collections::BTreeSet;
use std::{env, fs};

pub type Lines = BTreeSet<String>;

#[track_caller]
pub fn assert_snapshot(name: &str, lines: &Lines) {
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
         `UPDATE_SURFACE=1 cargo test --workspace`."
    );
}
