//! The broker's log, in both of its forms.

use std::io::ErrorKind;

use rustix::process::Signal;
use serde_json::Value;

use crate::process::{HOSTILE, Process, is_harmless};

/// The log after `ready` of a broker that has refused a client with `HOSTILE` in all that it sent.
fn log_of_a_refusal(format: &str) -> Vec<String> {
    let mut broker = Process::start(&[
        "serve",
        "--no-admin",
        "--no-data",
        "--listen=127.0.0.1:0",
        "--shards=1",
        "--log-level=debug",
        "--log-format",
        format,
    ]);
    let address = broker.await_log("ready on ");
    let url = format!("amqp://{}", address.split('"').next().unwrap());
    let (queue, selector) = (format!("queue://{HOSTILE}"), format!("a = 1 '{HOSTILE}'"));
    let flags = ["--client-id", HOSTILE, "--selector", &selector];
    let mut client = Process::start(&[&["sub", "--url", &url, &queue], &flags[..]].concat());
    assert!(is_harmless(&client.exits_with(1)));
    broker.signal(Signal::TERM);
    broker.rest_of_log()
}

#[test]
fn a_clients_text_cannot_break_a_line_or_drive_the_terminal() {
    let lines = log_of_a_refusal("text");
    for line in &lines {
        assert!(line.starts_with("20") && is_harmless(line), "{line:?}");
    }
    let refusal = lines.iter().find(|line| line.contains("refusing a link"));
    assert!(refusal.unwrap().contains(&format!("name={HOSTILE:?}")));
}

#[test]
fn json_names_the_client_just_as_it_named_itself() {
    let lines = log_of_a_refusal("json");
    assert!(lines.iter().all(|line| is_harmless(line)));
    let events: Vec<Value> = (lines.iter().map(|line| line.parse().unwrap())).collect();
    let at = |level: &str| events.iter().find(|event| event["level"] == level).unwrap();
    assert_eq!(at("DEBUG")["message"], "connected");
    assert_eq!(at("WARN")["client_name"], HOSTILE);
    assert_eq!(events.last().unwrap()["published"], 0);
}

#[test]
fn the_error_that_ends_the_broker_is_json_too() {
    let mut broker = Process::start(&["serve", "--log-format=json", "--config=missing.toml"]);
    let event: Value = broker.exits_with(1).parse().unwrap();
    assert_eq!(event["level"], "ERROR");
    assert!(event["message"].as_str().unwrap().contains("missing.toml"));
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(freshmq serve --log-f) COMP_CWORD=2
        _freshmq freshmq --log-f serve && echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    let bash = bash.args(["-c", script, env!("CARGO_BIN_EXE_freshmq")]);
    match bash.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => eprintln!("skipped: there is no bash"),
        output => assert_eq!(output.unwrap().stdout, b"--log-format\n"),
    }
}
