//! What the library promises, against its record in `tests/snapshots/api.txt`.
//!
//! `UPDATE_SURFACE=1 cargo test --workspace --test api` rewrites the record.

mod listing;
mod probes;
#[path = "../support/snapshot.rs"]
mod snapshot;
mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use listing::{FOREIGN, PRIVATE};
use snapshot::{Lines, assert_snapshot};
use sources::Sources;

static ITEMS: LazyLock<Lines> = LazyLock::new(|| listing::list(&Sources::read(&path("src"))));

fn path(own: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(own)
}

fn read(own: &str) -> String {
    fs::read_to_string(path(own)).unwrap()
}

fn manifest() -> toml::Table {
    read("Cargo.toml").parse().unwrap()
}

/// Each but `internals`, with the others that it turns on.
fn features() -> Vec<(String, Vec<String>)> {
    let manifest = manifest();
    let all = manifest["features"].as_table().unwrap();
    let own = |list: &toml::Value| {
        let names = list
            .as_array()
            .unwrap()
            .iter()
            .filter_map(toml::Value::as_str);
        (names
            .filter(|name| all.contains_key(*name))
            .map(str::to_owned))
        .collect()
    };
    (all.iter().filter(|(name, _)| *name != "internals"))
        .map(|(name, list)| (name.clone(), own(list)))
        .collect()
}

fn promises() -> Lines {
    let mut lines = ITEMS.clone();
    let found = probes::findings().into_iter().filter(|&(.., has)| has);
    lines.extend(found.map(|(name, bound, _)| format!("{name}: impl {bound}")));
    for (name, others) in features() {
        lines.insert(format!("feature {name}"));
        lines.extend((others.iter()).map(|other| format!("feature {name}: turns on {other}")));
    }
    let manifest = manifest();
    let bytes = manifest["dependencies"]["bytes"].as_str().unwrap();
    let (major, _) = bytes.split_once('.').unwrap();
    lines.insert(format!("Bytes: of version {major}"));
    lines
}

/// The exported types whose lines start with one of these.
fn types_with(starts: &[&str]) -> BTreeSet<&'static str> {
    (ITEMS.iter().map(|line| line.split_once(": ").unwrap()))
        .filter(|(_, rest)| starts.iter().any(|start| rest.starts_with(start)))
        .map(|(name, _)| name)
        .collect()
}

#[test]
fn the_api_is_as_recorded() {
    assert_snapshot("api", &promises());
}

#[test]
fn the_api_names_no_private_type_and_no_crate_but_bytes() {
    let is_leak = |line: &&String| line.contains(PRIVATE) || line.contains(FOREIGN);
    assert_eq!(ITEMS.iter().find(is_leak), None);
    assert_eq!(types_with(&["use "]), ["Bytes"].into());
}

#[test]
fn every_type_can_grow_and_be_printed_and_is_probed() {
    let open = types_with(&["enum", "field "]);
    let is_closed = |line: &&String| {
        let (name, rest) = line.split_once(": ").unwrap();
        let is_type = rest.starts_with("struct") || rest.starts_with("enum");
        let shows_parts = (is_type && open.contains(name)) || rest.contains(" { ");
        shows_parts && !rest.contains("#[non_exhaustive]")
    };
    assert_eq!(ITEMS.iter().find(is_closed), None);
    assert_eq!(types_with(&["impl Debug"]), types_with(&["struct", "enum"]));
    let probed = probes::findings().into_iter().map(|(name, ..)| name);
    assert_eq!(BTreeSet::from_iter(probed), types_with(&[""]));
}

#[test]
fn the_crates_page_and_the_manual_have_every_feature() {
    for page in ["src/lib.rs", "docs/embedding.md"].map(read) {
        for (name, _) in features().iter().filter(|(name, _)| name != "default") {
            assert!(page.contains(&format!("| `{name}` |")), "{name}");
        }
    }
}

#[test]
fn the_listing_follows_imports_and_marks_what_leaks() {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in [
        (
            "lib.rs",
            "mod a; mod b; #[doc(hidden)] pub mod c; pub use a::Own as Shown;",
        ),
        (
            "a.rs",
            "#[derive(serde::Serialize)] pub struct Own { pub a: u8, b: u8 } pub enum In {}",
        ),
        (
            "b.rs",
            "use std::time::{self, Duration}; use crate::a::{In, Own};\n\
             impl Own { pub fn f(mut self, a: Duration, b: time::Instant) -> In {} fn g() {} }\n\
             impl From<In> for Own {}",
        ),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    assert_eq!(
        Vec::from_iter(listing::list(&Sources::read(folder.path()))),
        [
            "Shown: field a: u8",
            "Shown: fn f(self, std::time::Duration, std::time::Instant) -> PRIVATE a::In",
            "Shown: impl FOREIGN serde::Serialize",
            "Shown: struct",
        ]
    );
}
