//! Replays a CSV feed through an embedded broker, to a fast and a slow subscriber of its own and to
//! whoever attaches. It prints the numbers of the rows that each of its own received.
//!
//! A message on `CONTROL` starts the feed, and the program then serves until it is killed.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use freshmq::{Broker, Message, Publisher, SubscribeOptions, Subscriber, TopicPolicy, Value};

const TOPIC: &str = "PRD.STOCK.PRICES";
const KEY: &str = "TICKER";
const OFFSET: &str = "offset_us";
/// Counts from 1. The message that marks the end has 0.
const NUMBER: &str = "row_number";
const SLOW_CREDIT: usize = 10;
const SLOW_PAUSE: Duration = Duration::from_millis(20);

struct Row {
    offset: Duration,
    message: Message,
}

fn main() -> Result<()> {
    let rows = read_rows(&env::args().nth(1).context("usage: embedder FEED.csv")?)?;
    let broker = Broker::builder()
        .shards(2)
        .listen("127.0.0.1:0")
        .topic(TOPIC, TopicPolicy::new().key(KEY).pending_limit(5))
        .start()?;
    let mut control = broker.subscriber("CONTROL")?;
    // One on each shard, so that one of them is away from the topic's home.
    let options = |credit, shard| SubscribeOptions::new(TOPIC).credit(credit).shard(shard);
    let fast = broker.subscriber(options(rows.len() + 1, 0))?;
    let slow = broker.subscriber(options(SLOW_CREDIT, 1))?;
    println!("ready on {}", broker.listen_addresses()[0]);

    control.recv()?;
    thread::scope(|scope| {
        let fast = scope.spawn(|| receive(fast, Duration::ZERO, &rows));
        let slow = scope.spawn(|| receive(slow, SLOW_PAUSE, &rows));
        // Without the end marker, only a shutdown wakes the readers.
        replay(broker.publisher(TOPIC)?, &rows).inspect_err(|_| broker.shutdown())?;
        for (name, reader) in [("fast", fast), ("slow", slow)] {
            let numbers = reader.join().expect("reading does not panic")?;
            println!("{name} received {numbers:?}");
        }
        anyhow::Ok(())
    })?;
    // Remote subscribers may still be reading.
    loop {
        thread::park();
    }
}

fn read_rows(path: &str) -> Result<Vec<Row>> {
    let mut reader = csv::Reader::from_path(path)?;
    let header = reader.headers()?.clone();
    let offset = header.iter().position(|name| name == OFFSET);
    let offset = offset.with_context(|| format!("{path} has no column {OFFSET}"))?;
    let mut rows = Vec::new();
    for (number, record) in (1_i64..).zip(reader.records()) {
        let record = record?;
        let mut message = Message::text(Vec::from_iter(&record).join(","));
        for (name, text) in header.iter().zip(&record) {
            message = message.with_property(name, text);
        }
        rows.push(Row {
            offset: Duration::from_micros(record[offset].parse()?),
            message: message.with_property(NUMBER, number),
        });
    }
    Ok(rows)
}

fn replay(mut publisher: Publisher, rows: &[Row]) -> Result<()> {
    let started = Instant::now();
    for row in rows {
        thread::sleep(row.offset.saturating_sub(started.elapsed()));
        publisher.publish(row.message.clone())?;
    }
    // It has no key, so nothing replaces it and it stays last in line.
    Ok(publisher.publish(Message::text("end").with_property(NUMBER, 0_i64))?)
}

fn receive(mut subscriber: Subscriber, pause: Duration, rows: &[Row]) -> Result<Vec<i64>> {
    let mut numbers = Vec::new();
    loop {
        let delivery = subscriber.recv()?;
        let number = match delivery.property(NUMBER) {
            Some(Value::Long(0)) => return Ok(numbers),
            Some(Value::Long(number)) => number,
            _ => bail!("{delivery:?} is no row"),
        };
        let sent = &rows[usize::try_from(number - 1)?].message;
        let is_same = delivery.body() == sent.body() && delivery.properties().eq(sent.properties());
        ensure!(is_same, "{sent:?} arrived as {delivery:?}");
        numbers.push(number);
        thread::sleep(pause);
    }
}
