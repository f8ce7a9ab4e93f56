//! `sub` with a feed's options, and the counters that `serve` logs.

use rustix::process::Signal;
use serde_json::json;

use crate::process::{Broker, Process};

const RETAINED: &str = "[[topic]]\nmatch = 'P'\nkey = 'TICKER'\npending-limit = 0\nretain = true";

fn publish(broker: &Broker, ticker: &str, more: &[&str]) {
    let property = format!("--property=TICKER={ticker}");
    (broker.publish(&[&["P", &property], more].concat())).exits_with(0);
}

#[test]
fn a_snapshot_is_marked_and_lacks_deleted_keys() {
    let broker = Broker::start(RETAINED);
    publish(&broker, "B", &["1"]);
    publish(&broker, "A", &["1", "2"]);
    publish(&broker, "B", &["gone", "--property=FreshmqDelete=true"]);
    let lines = broker.read(&["--snapshot", "P", "--count=1"]);
    assert_eq!(lines, ["P #2 (snapshot) TICKER=A | 2"]);

    let mut late = broker.subscribe(&["P;skips=true", "--max-staleness=1s", "--json"]);
    let expected = json!({
        "topic": "P", "message_id": 2, "priority": 4, "snapshot": true, "skipped": 0,
        "properties": { "TICKER": "A" }, "body": "2",
    });
    assert_eq!(late.json(), expected);

    let mut declining = broker.subscribe(&["P", "--snapshot=false"]);
    publish(&broker, "A", &["3"]);
    assert_eq!(declining.line(), "P #1 TICKER=A | 3");
}

#[test]
fn a_limited_subscriber_shows_what_it_skipped() {
    let broker = Broker::start(RETAINED);
    for limit in ["--interval=300ms", "--rate=3"] {
        let mut limited = broker.subscribe(&["P", limit, "--skips", "--snapshot=false"]);
        publish(&broker, "A", &["x", "--count=200"]);
        let (mut id, mut lines) = (0, 0);
        while id < 200 {
            let line = limited.line();
            let shown = line.split_once("(skipped ").map(|(_, rest)| rest);
            let shown = shown.map_or("0", |rest| rest.split_once(')').unwrap().0);
            id += 1 + shown.parse::<u32>().unwrap();
            assert!(line.starts_with(&format!("P #{id} ")), "{line}");
            lines += 1;
        }
        assert!(lines < 200);
    }
}

#[test]
fn a_wrong_option_is_named() {
    for (arguments, words) in [
        (&["P", "--interval=5"][..], "`interval`"),
        (&["P", "--key=a&skips=true"], "--key"),
        (&["--unsubscribe=S", "--skips"], "--skips"),
    ] {
        let log = Process::start(&[&["sub", "--url=unused"], arguments].concat()).exits_with(2);
        assert!(log.contains(words), "{log}");
    }
    let broker = Broker::start("");
    let log = broker.sub(&["queue://Q", "--skips"]).exits_with(1);
    assert!(log.contains("`skips`"), "{log}");
}

#[test]
fn a_signal_logs_each_subscription_with_the_stalest_first() {
    let mut broker = Broker::start(RETAINED);
    let _idle = broker.subscribe(&["IDLE", "--client-id=idle"]);
    let options = [
        "P",
        "--key=TICKER,side",
        "--interval=1h",
        "--client-id=a\nb",
    ];
    let mut limited = broker.subscribe(&options);
    publish(&broker, "A", &["--property=side=bid", "1", "2", "3", "4"]);
    publish(&broker, "A", &["--property=side=ask", "5"]);
    assert!(limited.line().ends_with("| 1") && limited.line().ends_with("| 5"));

    broker.process.signal(Signal::USR1);
    let mut logged = |words| broker.process.await_log_line(words);
    let line = logged("INFO subscription ");
    let start = r#"topics="P" client="a\nb" received=2 evicted=2 pending=1 oldest_pending_ms="#;
    assert!(line.starts_with(start), "{line}");
    assert_eq!(
        logged("INFO subscription "),
        r#"topics="IDLE" client="idle" received=0 evicted=0 pending=0"#
    );
    assert_eq!(logged("counted "), "subscriptions=2 unlogged=0 retained=1");

    broker.process.signal(Signal::TERM);
    broker.process.exits_with(0);
}

#[test]
fn evicting_for_want_of_the_key_is_logged_with_the_key() {
    for (key, warnings) in [("TIKCER", 1), ("TICKER", 0)] {
        let mut broker = Broker::start(&format!(
            "[[topic]]\nmatch = 'P'\nkey = '{key}'\npending-limit = 2"
        ));
        let _slow = ["a", "b"].map(|_| broker.subscribe(&["P", "--read-rate=0.001", "--credit=1"]));
        publish(&broker, "A", &["x", "--count=50"]);
        let mut log = String::new();
        while log.matches("is skipping messages").count() < 2 {
            log += &broker.process.await_log_line("WARN");
        }
        let words = format!("that they have topic=\"P\" key=\"{key}\"");
        // The two may be on different shards, each of which warns.
        assert!(
            (warnings..=2 * warnings).contains(&log.matches(&words).count()),
            "{log}"
        );
    }
}
