//! An order that fails is tried again after a delay, and one that keeps failing is set aside.

use freshmq::{Broker, Message, Value};

const POLICIES: &str = "
    [[queue]]
    match = 'ORDERS'
    attempts-max = 3
    redelivery-delay = '10ms'
    dead-letter = 'DLQ.{name}'
";

/// The exchange is busy the first time it is asked for BOLT, and has never heard of ZINC.
fn place(ticker: &str, attempt: u32) -> bool {
    ticker == "ACME" || (ticker == "BOLT" && attempt > 1)
}

fn main() -> Result<(), freshmq::Error> {
    let broker = Broker::builder().policies(POLICIES).start()?;
    let mut desk = broker.publisher("queue://ORDERS")?;
    for ticker in ["ACME", "BOLT", "ZINC"] {
        desk.publish(Message::text(ticker))?;
    }
    desk.flush()?; // An error here would say that the queue has refused some.

    let mut orders = broker.consumer("queue://ORDERS")?;
    // One delivery of ACME, two of BOLT and three of ZINC.
    for _ in 0..6 {
        let order = orders.recv()?;
        let (ticker, attempt) = (order.as_text().unwrap_or_default(), order.delivery_count());
        if place(ticker, attempt) {
            println!("{ticker} placed at attempt {attempt}");
            order.accept()?;
        } else {
            order.fail()?;
        }
    }

    let mut dead = broker.consumer("queue://DLQ.ORDERS")?;
    let letter = dead.recv()?;
    let reason = letter.property("DeadLetterReason").and_then(Value::as_str);
    println!(
        "{} set aside: {}",
        letter.as_text().unwrap_or_default(),
        reason.unwrap_or_default()
    );
    letter.accept()?;

    let counters = broker.counters()?.queues["ORDERS"];
    assert_eq!((counters.settled, counters.dead_lettered), (2, 1));
    Ok(())
}
