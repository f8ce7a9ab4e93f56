//! The flags that the manual names, beside those that the command has.

use std::collections::BTreeSet;
use std::process::Command;

use regex::Regex;

use crate::page::Page;
use crate::program::FRESHMQ;

/// What the manual's sentences say of cargo, and of the test binaries.
const OF_OTHER_PROGRAMS: [&str; 6] = [
    "cargo ",
    "--features",
    "--git",
    "--no-default-f",
    "curl ",
    "--test ",
];

/// The flags of `freshmq COMMAND`, and of all its subcommands.
fn flags_of(command: &[&str]) -> BTreeSet<String> {
    let output = Command::new(FRESHMQ).args(command).arg("-h").output();
    let help = String::from_utf8(output.unwrap().stdout).unwrap();
    let mut flags = BTreeSet::new();
    let mut heading = "";
    for line in help.lines() {
        let words = Vec::from_iter(line.split_whitespace().take(2));
        match words[..] {
            _ if !line.starts_with(' ') => heading = line,
            [name, ..] if heading == "Commands:" && name != "help" => {
                flags.extend(flags_of(&[command, &[name]].concat()));
            }
            [flag, ..] | [_, flag] if flag.starts_with("--") => drop(flags.insert(flag.to_owned())),
            _ => {}
        }
    }
    let bare = |flag: String| flag.split(['=', '[']).next().unwrap().to_owned();
    flags.into_iter().map(bare).collect()
}

#[test]
fn the_manual_names_every_flag_and_no_other() {
    let flag = Regex::new("--[a-z][a-z-]*").unwrap();
    let mut named = BTreeSet::new();
    for span in Page::manual().into_iter().flat_map(|page| page.spans) {
        if !OF_OTHER_PROGRAMS.iter().any(|own| span.contains(own)) {
            named.extend(flag.find_iter(&span).map(|own| own.as_str().to_owned()));
        }
    }
    let real = flags_of(&[]);
    let invented = Vec::from_iter(named.difference(&real));
    let missing = Vec::from_iter(real.difference(&named));
    assert!(
        invented.is_empty() && missing.is_empty(),
        "no command has {invented:?}, and no page names {missing:?}"
    );
}
