//! A feed and a strategy that both run on the shard's thread, so that a price crosses no ring.
//! Only the strategy's signals cross one, to the main thread.

use std::time::Duration;

use anyhow::{Context, ensure};
use freshmq::{Broker, Message, Next, Value};

const LAST_PRICE: i64 = 100_000;
const SIGNAL_EVERY: i64 = 25_000;

fn main() -> anyhow::Result<()> {
    let spin = Duration::from_millis(1);
    let broker = Broker::builder().shards(1).spin(spin).start()?;
    let mut signals = broker.subscriber("SIGNALS")?;

    // A function on a shard cannot open handles, so it is given the one it needs.
    let mut signaller = broker.publisher("SIGNALS")?;
    let strategy = broker.subscribe_on_shard("PRICES", move |quote| {
        if matches!(quote.property("price"), Some(Value::Long(price)) if price % SIGNAL_EVERY == 0)
        {
            // A panic here would end only this subscription.
            let signal = quote.into_message();
            signaller.try_publish(signal).expect("signals are rare");
        }
    })?;

    let mut prices = 1..=LAST_PRICE;
    let _feed = broker.publish_on_shard("PRICES", move |shard| {
        while shard.has_room() {
            let Some(price) = prices.next() else {
                return Next::Done;
            };
            let quote = Message::default().with_property("price", price);
            shard.try_publish(quote).expect("there is room");
        }
        Next::Turn
    })?;

    for price in (1..=LAST_PRICE / SIGNAL_EVERY).map(|count| count * SIGNAL_EVERY) {
        let signal = signals.recv_timeout(Duration::from_secs(30))?;
        let signal = signal.context("no signal came")?;
        ensure!(signal.property("price") == Some(Value::Long(price)));
        println!("signal at {price}");
    }
    ensure!(strategy.is_running()?);
    Ok(())
}
