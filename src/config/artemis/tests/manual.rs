use super::super::vocabulary::{ACCEPTOR_OPTIONS, ADDRESS_SETTING, ALIASES, Fate, SCOPES, Scope};
use super::*;

const MANUAL: &str = include_str!("../../../../docs/broker-xml.md");

fn table(scope: &Scope) -> String {
    let mut table = format!(
        "| in {} | verdict | here |\n|---|---|---|\n",
        match scope.place {
            place if place.contains(' ') => place.to_owned(),
            place => format!("`{place}`"),
        }
    );
    for term in scope.terms {
        let sentence = |text: &str| match text.split_at(1) {
            _ if text.starts_with("freshmq") => format!("{text}."),
            (first, rest) => format!("{}{rest}.", first.to_uppercase()),
        };
        let (verdict, text) = match term.1 {
            Fate::Read(text) => ("applied".to_owned(), text.to_owned()),
            Fate::NotNeeded(text) => ("not needed".to_owned(), sentence(text)),
            Fate::Unsupported(text) => ("unsupported".to_owned(), sentence(text)),
            Fate::UnsupportedUnless(value, text) => {
                (format!("unsupported, unless `{value}`"), sentence(text))
            }
        };
        let names: Vec<_> = term.names().collect();
        table += &format!("| `{}` | {verdict} | {text} |\n", names.join("`, `"));
    }
    table
}

#[test]
fn the_manual_has_every_name_with_its_verdict() {
    let tables = SCOPES.iter().chain([&ACCEPTOR_OPTIONS]).map(table);
    let missing: String = tables
        .map(|own| own + "\n")
        .filter(|own| !MANUAL.contains(own))
        .collect();
    assert!(
        missing.is_empty(),
        "docs/broker-xml.md should have:\n{missing}"
    );
    for (alias, real) in ALIASES {
        assert!(
            MANUAL.contains(&format!("| `{alias}` | `{real}` |")),
            "{alias}"
        );
    }
}

#[test]
fn the_manuals_examples_load_without_a_warning() {
    let examples: Vec<_> = MANUAL.split("```xml").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let loaded = loaded(example.split_once("```").unwrap().0);
        assert_eq!(loaded.warnings().next(), None);
    }
}

#[test]
fn no_name_has_two_verdicts() {
    for scope in SCOPES.iter().chain([&ACCEPTOR_OPTIONS]) {
        let mut seen = std::collections::HashSet::new();
        assert_eq!(scope.names().find(|name| !seen.insert(*name)), None);
    }
}

#[test]
fn an_address_setting_is_read_just_if_its_verdict_says_so() {
    for name in ADDRESS_SETTING.names().filter(|&name| name != "match") {
        let notes = read(&entry("#", &format!("{name}=${{unset}}"))).notes;
        let is_read = notes.iter().any(|note| note.verdict == Verdict::Refused);
        assert_eq!(
            is_read,
            matches!(ADDRESS_SETTING.fate(name), Some(Fate::Read(_))),
            "{name}"
        );
    }
}
