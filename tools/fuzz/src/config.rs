//! Config files of all three formats, and after separators the files that they can name.

use std::fs;
use std::path::Path;

use freshmq::config::{self, ConfigError, Defines, Format, Loaded, Migration, Note};

use crate::harness::transcript::SEPARATOR;
use crate::steps::split;

/// A part's first byte chooses its name.
const NAMES: [&str; 8] = [
    "users.toml",
    "more.xml",
    "more.properties",
    "login.config",
    "users.properties",
    "groups.properties",
    "artemis-users.properties",
    "artemis-roles.properties",
];

pub fn run(input: &[u8]) -> bool {
    let (main, parts) = split(input);
    // The process's own variables stay out of it.
    let defines = Defines::new([("port", "5673")]).with_environment([("HOME", "home")]);
    if let (Ok(text), []) = (str::from_utf8(main), &parts[..]) {
        return check(config::read_text(Path::new("absent/main"), text, &defines));
    }
    let directory = tempfile::tempdir().unwrap();
    for (number, bytes) in parts.iter().filter_map(|part| part.split_first()) {
        let name = NAMES[usize::from(*number) % NAMES.len()];
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let path = directory.path().join("main");
    fs::write(&path, main).unwrap();
    check(config::read(&path, &defines))
}

fn check(result: Result<Loaded, ConfigError>) -> bool {
    let loaded = match result {
        Ok(loaded) => loaded,
        Err(ConfigError::Mistake(note)) => return check_note(&note),
        Err(other) => panic!("it has no line: {other}"),
    };
    if !loaded.notes.iter().all(check_note) {
        return false;
    }
    // Migration hashes plain passwords, which takes as long as a thousand other inputs.
    if loaded.format == Format::Toml || loaded.config.access.users.is_empty() {
        let migration = Migration::new(&loaded, Path::new("main"));
        if let Err(cause) = migration.verify() {
            panic!(
                "what it migrates to is refused: {cause}\n{}",
                migration.toml
            );
        }
    }
    true
}

/// Returns whether the broker can start in spite of it.
fn check_note(note: &Note) -> bool {
    let is_one_line = !note.to_string().contains(char::is_control);
    assert!(
        note.line > 0 && !note.text.is_empty() && is_one_line,
        "{note:?}"
    );
    !note.verdict.stops_start_up()
}

pub fn seeds(_: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let with = |main: &str, files: &[(u8, &str)]| {
        let file = |&(name, text): &(u8, &str)| [SEPARATOR, &[name], text.as_bytes()].concat();
        let files = files.iter().flat_map(file);
        main.bytes().chain(files).collect()
    };
    let login = "activemq { org.apache.activemq.jaas.PropertiesLoginModule required /* a */ \n\
        org.apache.activemq.jaas.properties.user=\"users.properties\"\n\
        org.apache.activemq.jaas.properties.group=\"groups.properties\"; };";
    let mut seeds = crate::conversation::configs()
        .map(Vec::from)
        .collect::<Vec<_>>();
    seeds.extend([
        with(
            "users-file = 'users.toml'",
            &[(0, "[[user]]\nname = 'ann'\npassword-hash = 'ENC(1024:0A0B0C0D0E0F0A0B:0C0D0E0F0A0B0C0D0E0F0A0B0C0D0E0F)'")],
        ),
        with(
            "<beans><bean class='org.springframework.beans.factory.config.PropertyPlaceholderConfigurer'>\
             <property name='locations'><value>classpath:more.properties</value></property></bean>\
             <import resource='more.xml'/></beans>",
            &[(1, "<beans><broker brokerName='${name:b}'/></beans>"), (2, "name = ${HOME}\\\n\\u00e9")],
        ),
        with(
            "<broker><plugins><jaasAuthenticationPlugin configuration='activemq'/></plugins></broker>",
            &[(3, login), (4, "ann=secret"), (5, "admins=ann")],
        ),
        with(
            "<configuration><core xmlns='urn:activemq:core'><name>${port}</name></core></configuration>",
            &[(6, "ann=secret"), (7, "amq=ann")],
        ),
    ]);
    seeds
}

#[test]
fn properties_that_end_inside_a_character_are_refused() {
    let placeholders = seeds(&[]).into_iter().nth_back(2).unwrap();
    for cut_short in [&b"\xef"[..], b"\xff\xfea"] {
        assert!(!run(&[&placeholders, SEPARATOR, &[2], cut_short].concat()));
    }
}
