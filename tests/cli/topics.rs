//! `pub` and `sub` on topics, and how each command fails.

use std::collections::BTreeMap;

use rustix::process::Signal;
use serde_json::json;

use crate::process::{Broker, Process, file, path};

#[test]
fn bodies_reach_a_wildcard_subscriber_with_their_topic_and_options() {
    let broker = Broker::start("");
    let mut subscriber = broker.subscribe(&["NEWS.>", "--json", "--count=3"]);
    let options = [
        "--count=2",
        "--property=desk=a=b",
        "--priority=7",
        "--ttl=1h",
    ];
    let log = broker
        .publish(&[&["NEWS.FX", "up", "-1.5"], &options[..]].concat())
        .exits_with(0);
    assert!(log.contains("accepted 4 messages"), "{log}");

    for (id, body) in [(1, "up"), (2, "-1.5"), (3, "up")] {
        let mut message = subscriber.json();
        assert!(message["expires"].take().is_string());
        assert!(message["ttl_ms"].take().is_number());
        let expected = json!({
            "topic": "NEWS.FX", "message_id": id, "priority": 7, "expires": null, "ttl_ms": null,
            "properties": { "desk": "a=b" }, "body": body,
        });
        assert_eq!(message, expected);
    }
    subscriber.exits_with(0);
    assert_eq!(subscriber.output.take().unwrap().count(), 0);
}

#[test]
fn each_line_of_input_is_printed_before_the_next_is_typed() {
    let broker = Broker::start("");
    let mut subscriber = broker.subscribe(&["CHAT"]);
    let mut publisher = broker.publish(&["CHAT"]);
    publisher.type_in("one\r\n");
    assert_eq!(subscriber.line(), "CHAT #1 | one");
    publisher.type_in("\u{1b}two");
    publisher.exits_with(0);
    assert_eq!(subscriber.line(), r"CHAT #2 | \u001btwo");

    subscriber.signal(Signal::INT);
    assert_eq!(subscriber.exits_with(0), "");
}

#[test]
fn a_replayed_feed_reaches_a_fast_subscriber_whole_and_a_stalled_one_conflated() {
    const ROWS: u64 = 3000;
    const TICKERS: u64 = 20;
    let row = |id| format!("{id},T{},{id}.10", id % TICKERS);
    let rows: String = (1..=ROWS).map(|id| row(id) + "\n").collect();
    let feed = file(&format!("offset_us,TICKER,price\n{rows}"));

    let broker = Broker::start("[[topic]]\nmatch = 'PRICES'\nkey = 'TICKER'\npending-limit = 5");
    let mut fast = broker.subscribe(&["PRICES", "--json"]);
    let mut stalled = broker.subscribe(&["PRICES", "--json", "--read-rate=100"]);
    stalled.signal(Signal::STOP);
    let log = broker
        .publish(&["PRICES", "--csv", path(&feed)])
        .exits_with(0);
    assert!(log.contains("paced by offset_us"), "{log}");
    for id in 1..=ROWS {
        let message = fast.json();
        assert_eq!(
            (&message["message_id"], &message["body"]),
            (&json!(id), &json!(row(id)))
        );
        assert_eq!(message["properties"]["price"], format!("{id}.10"));
    }

    stalled.signal(Signal::CONT);
    let (mut newest, mut received) = (BTreeMap::new(), 0);
    while newest.values().filter(|&&id| id > ROWS - TICKERS).count() < TICKERS as usize {
        let id = stalled.json()["message_id"].as_u64().unwrap();
        assert!(newest.insert(id % TICKERS, id) < Some(id));
        received += 1;
    }
    assert!(received < ROWS / 10, "{received}");
}

#[test]
fn nothing_of_a_feed_with_a_bad_row_is_sent() {
    let broker = Broker::start("");
    let mut subscriber = broker.subscribe(&["PRICES"]);
    let feed = file("TICKER,price\nA,1\nB\n");
    let log = broker
        .publish(&["PRICES", "--csv", path(&feed)])
        .exits_with(1);
    assert!(log.contains(&format!("{}:3: ", path(&feed))), "{log}");
    broker.publish(&["PRICES", "after"]).exits_with(0);
    assert_eq!(subscriber.line(), "PRICES #1 | after");
}

#[test]
fn a_refusal_fails_the_publisher_with_the_reason() {
    let broker = Broker::start("[limits]\nmessage-bytes-max = '1KiB'");
    let log = broker.publish(&["A.*", "x"]).exits_with(1);
    assert!(log.contains("wildcard"), "{log}");
    let log = broker
        .publish(&["A", "small", &"x".repeat(2000)])
        .exits_with(1);
    assert!(
        log.contains("accepted 1 of 1 sent: message 2") && log.contains("1024"),
        "{log}"
    );
}

#[test]
fn an_option_that_would_have_no_effect_is_refused() {
    for options in [
        &["--speed=2"][..],
        &["x", "--speed=2"],
        &["--count=2"],
        &["--csv=f", "--count=2"],
    ] {
        let log = Process::start(&[&["pub", "--url=unused", "A"], options].concat()).exits_with(2);
        assert!(log.starts_with("error: "), "{log}");
    }
}

#[test]
fn a_closed_pipe_or_a_quiet_topic_ends_a_subscriber_quietly() {
    let broker = Broker::start("");
    let mut subscriber = broker.subscribe(&["A"]);
    subscriber.output = None;
    broker.publish(&["A", "x"]).exits_with(0);
    assert_eq!(subscriber.exits_with(0), "");
    assert_eq!(
        broker.subscribe(&["A", "--idle-exit=1ms"]).exits_with(0),
        ""
    );
}

#[test]
fn a_subscriber_fails_with_the_brokers_reason_for_closing() {
    let broker = Broker::start("");
    let mut subscriber = broker.subscribe(&["A"]);
    broker.process.signal(Signal::TERM);
    let log = subscriber.exits_with(1);
    assert!(log.contains("amqp:connection:forced"), "{log}");
}

#[test]
fn a_config_mistake_stops_the_broker_with_file_and_line() {
    let config = file("\nshard = 2");
    let log =
        Process::start(&["serve", "--listen=127.0.0.1:0", "--config", path(&config)]).exits_with(1);
    assert!(
        log.contains(&format!("{}:2: `shard`", path(&config))),
        "{log}"
    );
}
