//! Holds the manual's tables to the keys. With `UPDATE_MANUAL=1` it rewrites them.

use std::collections::HashSet;
use std::fmt::Write;
use std::{env, fs};

use super::super::vocabulary::{Section, vocabulary};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const LIMITS_PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/limits.md");

fn table(section: &Section) -> String {
    let mut table = "| key | default | values | meaning |\n|---|---|---|---|\n".to_owned();
    for term in &section.terms {
        let (key, default, meaning) = (term.key, &term.default, term.meaning);
        let values = term.values.replace("1000000000", "10⁹");
        writeln!(table, "| `{key}` | {default} | {values} | {meaning} |").unwrap();
    }
    table
}

#[test]
fn the_manuals_tables_are_those_of_the_keys() {
    let manual = fs::read_to_string(MANUAL).unwrap();
    let mut expected = manual.clone();
    for section in vocabulary() {
        let (name, table) = (section.name, table(&section));
        let marker = format!("<!-- keys: {name} -->\n\n");
        let start = expected.find(&marker).expect(&marker) + marker.len();
        let rows = expected[start..].split_inclusive('\n');
        let length: usize = rows
            .take_while(|row| row.starts_with('|'))
            .map(str::len)
            .sum();
        expected.replace_range(start..start + length, &table);
    }
    if env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(MANUAL, expected).unwrap();
    } else {
        let stale = expected.lines().find(|row| !manual.contains(row));
        assert!(
            manual == expected,
            "run `UPDATE_MANUAL=1 cargo test --lib manual`; the manual lacks {stale:?}"
        );
    }
}

#[test]
fn the_page_on_limits_has_each_limit_with_its_default() {
    /// These end in `-max`, and limit nothing that the broker holds.
    const CEILINGS: [&str; 5] = [
        "`lock-duration-max`",
        "`redelivery-delay-max`",
        "`retry-delay-max`",
        "`ttl-max`",
        "`idle-delete-messages-max`",
    ];
    let mut sections = vocabulary();
    sections.retain(|own| ["broker", "limits", "topic", "handling", "link"].contains(&own.name));
    let tables: Vec<_> = sections.iter().map(table).collect();
    let page = fs::read_to_string(LIMITS_PAGE).unwrap();
    let mut seen = HashSet::new();
    for row in tables.iter().flat_map(|table| table.lines().skip(2)) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let (key, default) = (cells[1], cells[2]);
        let is_listed = page.contains(&format!("\n| {key} |"));
        let is_limit = key.ends_with("-max`") && !CEILINGS.contains(&key);
        if (is_listed || is_limit) && seen.insert(key) {
            let start = format!("| {key} | {default} |");
            assert!(page.contains(&start), "docs/limits.md lacks {start:?}");
        }
    }
}
