//! The manual, and the table of names behind it.

use std::fmt::Write;

use super::{broker, loaded, notes};
use crate::config::Verdict;
use crate::config::activemq::connector::LIMITS;
use crate::config::activemq::names::{ALIASES, sections};

const MANUAL: &str = include_str!("../../../../docs/activemq-xml.md");

fn code(list: &str) -> String {
    format!("`{}`", list.replace(' ', "`, `"))
}

#[test]
fn the_manual_has_the_table_of_names() {
    let mut table = "| inside | name | verdict | meaning |\n|---|---|---|---|\n".to_owned();
    for section in sections() {
        let mut inside = match section.inside {
            "" => "any element".to_owned(),
            list => code(list),
        };
        for row in section.rows {
            let (inside, names) = (std::mem::take(&mut inside), code(row.names));
            let unless = row.harmless.map(|value| format!(", unless `{value}`"));
            let (verdict, unless, text) = (row.verdict, unless.unwrap_or_default(), row.text);
            writeln!(table, "| {inside} | {names} | {verdict}{unless} | {text} |").unwrap();
        }
    }
    assert!(MANUAL.ends_with(&table), "it should end with:\n{table}");
}

#[test]
fn the_manual_has_every_misspelling_and_option() {
    let aliases = ALIASES.iter().map(|own| (own.written, own.real));
    for (written, meaning) in aliases.chain(LIMITS.iter().map(|own| (own.option, own.key))) {
        let row = format!("| `{written}` | `{meaning}` |");
        assert!(MANUAL.contains(&row), "{row}");
    }
}

#[test]
fn the_manuals_examples_load_however_they_are_saved() {
    let examples: Vec<_> = MANUAL.split("```xml").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let example = example.split_once("```").unwrap().0;
        let (unix, windows) = (loaded(example), loaded(&example.replace('\n', "\r\n")));
        assert_eq!((unix.config, unix.notes), (windows.config, windows.notes));
    }
}

#[test]
fn no_name_is_listed_twice_for_an_element() {
    let mut seen = std::collections::HashSet::new();
    for section in sections() {
        for name in section.rows.iter().flat_map(|row| row.names.split(' ')) {
            for inside in section.inside.split(' ') {
                assert!(seen.insert((inside, name)), "{name} in {inside}");
            }
        }
    }
}

#[test]
fn every_name_that_no_reader_takes_gets_its_rows_verdict() {
    let section = sections().find(|own| own.inside == "broker").unwrap();
    for row in section
        .rows
        .iter()
        .filter(|row| row.verdict != Verdict::Applied)
    {
        for name in row.names.split(' ') {
            let text = match name.strip_suffix('>') {
                Some(open) => broker("", &format!("{open}/>")),
                None => broker(&format!("{name}='7'"), ""),
            };
            let mut found = notes(&text)
                .into_iter()
                .filter(|note| note.text.contains(name));
            assert_eq!(found.next().unwrap().verdict, row.verdict, "{name}");
        }
    }
}
