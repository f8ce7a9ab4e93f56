//! `pub` and `sub` on queues.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::process::Broker;

const Q: &str = "queue://Q";
const NOTHING: [&str; 0] = [];

fn broker_holding(bodies: &[&str]) -> Broker {
    let broker = Broker::start("");
    broker.publish(&[&[Q], bodies].concat()).exits_with(0);
    broker
}

#[test]
fn a_consumer_removes_only_what_it_prints_and_a_browser_nothing() {
    let broker = broker_holding(&["a", "b", "c", "d"]);
    assert_eq!(broker.read(&[Q, "--count=1"]), ["Q #1 | a"]);
    for credit in ["--credit=2", "--credit=100"] {
        assert_eq!(
            broker.read(&[Q, "--browse", credit]),
            ["Q #2 | b", "Q #3 | c", "Q #4 | d"]
        );
    }
}

#[test]
fn what_an_interrupted_consumer_had_not_printed_goes_back_unmarked() {
    let broker = broker_holding(&["a", "b", "c"]);
    let mut consumer = broker.subscribe(&[Q, "--read-rate=0.001", "--credit=10"]);
    assert_eq!(consumer.line(), "Q #1 | a");
    consumer.signal(Signal::INT);
    consumer.exits_with(0);
    assert_eq!(broker.read(&[Q, "--count=2"]), ["Q #2 | b", "Q #3 | c"]);
}

#[test]
fn a_closed_pipe_loses_no_message() {
    let broker = Broker::start("");
    let mut consumer = broker.subscribe(&[Q]);
    consumer.output = None;
    broker.publish(&[Q, "a", "b"]).exits_with(0);
    consumer.exits_with(0);
    assert_eq!(broker.read(&[Q, "--count=2"]), ["Q #1 | a", "Q #2 | b"]);
}

#[test]
fn priority_and_a_selector_choose_the_message_and_its_options_are_shown() {
    let broker = broker_holding(&["plain"]);
    broker
        .publish(&[Q, "eu", "--property=region=EU"])
        .exits_with(0);
    let urgent = [Q, "urgent", "--priority=9", "--persistent", "--group=g"];
    broker.publish(&urgent).exits_with(0);
    assert_eq!(
        broker.read(&[Q, "--selector=region = 'EU'", "--count=1"]),
        ["Q #1 region=EU | eu"]
    );
    let expected = json!({
        "queue": "Q", "message_id": 1, "priority": 9, "persistent": true, "group": "g",
        "properties": {}, "body": "urgent",
    });
    assert_eq!(broker.sub(&[Q, "--json", "--count=1"]).json(), expected);
    let log = broker.sub(&[Q, "--selector=region ="]).exits_with(1);
    assert!(log.contains("amqp:invalid-field"), "{log}");
}

#[test]
fn each_outcome_has_its_effect() {
    let broker = Broker::start("[[queue]]\nmatch = 'Q'\nundeliverable = 'dead-letter'");
    broker.publish(&[Q, "a", "b", "--persistent"]).exits_with(0);
    for (outcome, line) in [
        ("release", "Q #1 (persistent) | a"),
        ("fail", "Q #1 (persistent) | a"),
        ("reject", "Q #1 (persistent) (delivery count 2) | a"),
        ("undeliverable", "Q #2 (persistent) | b"),
    ] {
        assert_eq!(broker.read(&[Q, "--count=1", "--outcome", outcome]), [line]);
    }
    let mut dead = broker.sub(&["queue://DLQ", "--json"]);
    for reason in ["Rejected", "Undeliverable"] {
        assert_eq!(dead.json()["properties"]["DeadLetterReason"], reason);
    }
}

#[test]
fn an_option_in_the_address_reaches_the_broker() {
    let broker = Broker::start("");
    let _low = broker.subscribe(&[Q]);
    let mut exclusive = broker.subscribe(&["queue://Q?exclusive=true"]);
    broker.publish(&[Q, "a", "b"]).exits_with(0);
    assert_eq!(
        [exclusive.line(), exclusive.line()],
        ["Q #1 | a", "Q #2 | b"]
    );
}

#[test]
fn a_delayed_message_waits_its_time() {
    let broker = Broker::start("");
    broker.publish(&[Q, "tomorrow", "--delay=1d"]).exits_with(0);
    let started = Instant::now();
    broker.publish(&[Q, "soon", "--delay=300ms"]).exits_with(0);
    assert_eq!(broker.read(&[Q, "--count=1"]), ["Q #1 | soon"]);
    assert!(started.elapsed() > Duration::from_millis(250));
}

#[test]
fn a_transaction_sends_everything_or_nothing() {
    let broker = Broker::start("[limits]\nmessage-bytes-max = '1KiB'");
    let log = broker
        .publish(&[Q, "--transaction", "small", &"x".repeat(2000)])
        .exits_with(1);
    assert!(log.contains("kept none of 1 sent"), "{log}");
    assert_eq!(broker.read(&[Q, "--browse"]), NOTHING);
    broker
        .publish(&[Q, "--transaction", "a", "b"])
        .exits_with(0);
    assert_eq!(broker.read(&[Q, "--browse"]), ["Q #1 | a", "Q #2 | b"]);
}
