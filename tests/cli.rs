//! `freshmq pub`, `sub` and `bench` against `freshmq serve`, each a real process.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Killed when dropped, so that a failed test leaves nothing running.
struct Process {
    child: Child,
    output: Option<Lines<BufReader<ChildStdout>>>,
    log: Lines<BufReader<ChildStderr>>,
}

impl Process {
    fn start(arguments: &[&str]) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_freshmq"))
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            output: Some(BufReader::new(child.stdout.take().unwrap()).lines()),
            log: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
        }
    }

    /// The word that follows `words` in the log.
    fn await_log(&mut self, words: &str) -> String {
        let mut seen = String::new();
        for line in self.log.by_ref().map(Result::unwrap) {
            if let Some((_, rest)) = line.split_once(words) {
                return rest.split_whitespace().next().unwrap().to_owned();
            }
            seen += &line;
        }
        panic!("the process ended without logging {words:?}: {seen}");
    }

    fn line(&mut self) -> String {
        self.output
            .as_mut()
            .unwrap()
            .next()
            .expect("another line")
            .unwrap()
    }

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    fn type_in(&mut self, text: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ends its input, and returns the rest of its log.
    #[track_caller]
    fn exits_with(&mut self, code: i32) -> String {
        self.child.stdin.take();
        let log: String = self.log.by_ref().map(Result::unwrap).collect();
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{log}");
        log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

struct Broker {
    process: Process,
    url: String,
}

impl Broker {
    fn start(config: &str) -> Self {
        let config = file(config);
        let mut process = Process::start(&[
            "serve",
            "--listen=127.0.0.1:0",
            "--shards=2",
            "--config",
            path(&config),
        ]);
        let url = format!("amqp://{}", process.await_log("ready on "));
        Self { process, url }
    }

    fn publish(&self, arguments: &[&str]) -> Process {
        Process::start(&[&["pub", "--url", &self.url], arguments].concat())
    }

    fn bench(&self, arguments: &[&str]) -> Process {
        let common = [
            "bench",
            "--url",
            &self.url,
            "--json",
            "--warmup=0s",
            "--duration=200ms",
        ];
        Process::start(&[&common, arguments].concat())
    }

    fn subscribe(&self, arguments: &[&str]) -> Process {
        let mut process = Process::start(&[&["sub", "--url", &self.url], arguments].concat());
        process.await_log("subscribed to ");
        process
    }
}

fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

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
            "topic": "NEWS.FX", "id": id, "priority": 7, "expires": null, "ttl_ms": null,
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
    let mut stalled = broker.subscribe(&["PRICES", "--json", "--rate=100"]);
    stalled.signal(Signal::STOP);
    let log = broker
        .publish(&["PRICES", "--csv", path(&feed)])
        .exits_with(0);
    assert!(log.contains("paced by offset_us"), "{log}");
    for id in 1..=ROWS {
        let message = fast.json();
        assert_eq!(
            (&message["id"], &message["body"]),
            (&json!(id), &json!(row(id)))
        );
        assert_eq!(message["properties"]["price"], format!("{id}.10"));
    }

    stalled.signal(Signal::CONT);
    let (mut newest, mut received) = (BTreeMap::new(), 0);
    while newest.values().filter(|&&id| id > ROWS - TICKERS).count() < TICKERS as usize {
        let id = stalled.json()["id"].as_u64().unwrap();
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
    assert!(log.contains("a message goes to one topic"), "{log}");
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

#[test]
fn a_bench_beside_a_stalled_subscriber_times_and_checks_its_deliveries() {
    let broker = Broker::start("");
    let pid = broker.process.child.id().to_string();
    let mut bench = broker.bench(&[
        "--rate=500",
        "--stalled=1",
        "--keys=3",
        "--settle=acknowledged",
        "--broker-pid",
        &pid,
    ]);
    let report = bench.json();
    bench.exits_with(0);
    assert_eq!(
        (&report["void"], &report["lost"]),
        (&json!(false), &json!(0))
    );
    assert!(
        report["latency_us"]["p50"].is_f64() && report["broker_cpu_seconds"].is_f64(),
        "{report}"
    );
}

#[test]
fn a_bench_in_which_the_broker_drops_messages_is_void() {
    let broker = Broker::start("[[topic]]\nmatch = 'bench'\npending-limit = 1");
    let mut bench = broker.bench(&["--credit=1", "--window=1000", "--subscribers=1"]);
    let report = bench.json();
    assert!(bench.exits_with(1).contains("the run is void"));
    assert!(
        report["void"] == true && report["lost"].as_u64() > Some(0),
        "{report}"
    );
}
