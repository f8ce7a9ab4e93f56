use std::path::Path;

use tempfile::TempDir;

use crate::config::{ConfigError, Defines, Loaded, Verdict, load, read, read_text};
use crate::message::Name;

const XI: &str = "xmlns:xi='http://www.w3.org/2001/XInclude'";

fn directory(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    directory
}

fn load_main(directory: &TempDir) -> Result<Loaded, ConfigError> {
    load(&directory.path().join("main.xml"), &Defines::default())
}

fn including(inside: &str) -> String {
    format!("<policyEntries {XI}>\n{inside}</policyEntries>")
}

#[test]
fn a_value_from_an_included_file_names_that_file() {
    let files = directory(&[
        (
            "main.xml",
            "<beans><import resource='sub/broker.xml'/><import resource='jetty.xml'/></beans>",
        ),
        (
            "sub/broker.xml",
            &format!(
                "<beans {XI}><broker><destinationPolicy><xi:include href='a%20map.xml'/></destinationPolicy></broker></beans>"
            ),
        ),
        (
            "sub/a map.xml",
            "<policyMap><policyEntries><policyEntry queue='A'\n\
            prioritizedMessages='true'/></policyEntries></policyMap>",
        ),
    ]);
    let origins = load_main(&files).unwrap().origins;
    let entry = origins.queues.lookup(&Name::new("A").unwrap());
    let origin = &entry.values["priority-order"];
    assert!(origin.file.ends_with("sub/a map.xml"));
    assert_eq!((origin.line, &*origin.name), (2, "prioritizedMessages"));
    assert_eq!(entry.places[0].line, 1);
}

#[test]
fn an_include_that_cannot_be_followed_stops_start_up() {
    for (attributes, cause) in [
        ("href='absent.xml'", "there is no file"),
        ("href='.'", "there is no file"),
        ("href='main.xml'", "includes itself"),
        ("href='doctype.xml'", "DOCTYPE"),
        ("href='https://config.invalid/a.xml'", "not a local file"),
        ("href='${not.set}'", "has no value"),
        ("href='doctype.xml' xpointer='a'", "whole XML file"),
        ("", "needs `href`"),
    ] {
        let files = directory(&[
            (
                "main.xml",
                &including(&format!("<xi:include {attributes}/>")),
            ),
            ("doctype.xml", "<!DOCTYPE a [<!ENTITY b 'c'>]><a/>"),
        ]);
        let error = load_main(&files).unwrap_err().to_string();
        assert!(
            error.contains("main.xml:2: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_fallback_stands_in_for_a_missing_file() {
    let include = "<xi:include href='absent.xml'><xi:fallback><policyEntry queue='A'/></xi:fallback></xi:include>";
    let loaded = load_main(&directory(&[("main.xml", &including(include))])).unwrap();
    assert_eq!(loaded.config.queues.entries.len(), 1);
}

#[test]
fn includes_that_multiply_are_refused() {
    let files = directory(&[("main.xml", &including("<xi:include href='0.xml'/>"))]);
    for level in 0..20 {
        let next = format!("<xi:include href='{}.xml'/>", level + 1);
        let path = files.path().join(format!("{level}.xml"));
        std::fs::write(path, including(&next.repeat(10))).unwrap();
    }
    let error = read(&files.path().join("main.xml"), &Defines::default()).unwrap_err();
    assert!(error.to_string().contains("more than 256 files"), "{error}");
}

#[test]
fn reading_goes_on_after_a_mistake_and_the_first_entry_wins() {
    let files = directory(&[(
        "main.xml",
        "<policyEntries><policyEntry queue='A' prioritizedMessages='true'/>
         <policyEntry queue='A'/>
         <policyEntry queue='B' prioritizedMessages='maybe'/></policyEntries>",
    )]);
    let loaded = read(&files.path().join("main.xml"), &Defines::default()).unwrap();
    let lines: Vec<_> = loaded.refusals().map(|note| note.line).collect();
    assert_eq!(lines, [2, 3]);
    let first = loaded.config.queues.lookup(&Name::new("A").unwrap());
    assert!(first.handling.priority_order);
    assert_eq!(
        load_main(&files).unwrap_err().to_string().lines().count(),
        2
    );
}

#[test]
fn text_from_the_file_cannot_forge_a_line_of_the_report() {
    let text = "<policyEntry queue='A' prioritizedMessages='a&#10;b&#x9b;&#x202e;'/>";
    let loaded = read_text(Path::new("a\n.xml"), text, &Defines::default()).unwrap();
    let note = loaded.refusals().next().unwrap();
    assert_eq!(note.verdict, Verdict::Refused);
    let shown = note.to_string();
    assert!(
        shown.starts_with(r"a\n.xml:1: ") && shown.contains(r"a\nb\u009b\u202e"),
        "{shown}"
    );
}
