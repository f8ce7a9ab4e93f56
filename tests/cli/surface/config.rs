//! The keys of the TOML format, and the defaults that differ from theirs.

use std::path::Path;

use freshmq::config::{self, Setting};
use freshmq::message::{Kind, Pattern};

use super::{Lines, assert_snapshot};

/// What an entry has that says nothing more is a promise too.
const BLANKS: [(&str, &str); 3] = [
    ("activemq.xml", "<broker/>"),
    ("broker.xml", "<core/>"),
    ("a keyed topic's TOML", "[[topic]]\nmatch = '>'\nkey = 'K'"),
];

#[test]
fn the_config_is_as_promised() {
    let mut lines = Lines::new();
    for section in config::vocabulary() {
        for heading in section.headings {
            for term in &section.terms {
                let key = format!("{heading} {}", term.key).trim().to_owned();
                lines.insert(format!("{key} takes {}", term.values));
                lines.insert(format!("{key} defaults to {}", term.default));
            }
        }
    }
    for (name, text) in BLANKS {
        let config = config::parse(Path::new(name), text).unwrap().config;
        for kind in [Kind::Queue, Kind::Topic] {
            let all = Pattern::new(">").unwrap();
            let usual = Setting::of_destination(&Default::default(), kind, &all);
            for own in Setting::of_destination(&config, kind, &all) {
                let is_same = |other: &Setting| (other.key, &other.value) == (own.key, &own.value);
                if let Some(value) = own.value.as_ref().filter(|_| !usual.iter().any(is_same)) {
                    lines.insert(format!("under {name} a {kind} has {} = {value}", own.key));
                }
            }
        }
    }
    assert_snapshot("config", &lines);
}
