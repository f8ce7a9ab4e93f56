//! A subscriber that reads nothing during 100,000 updates still ends with every newest price.

use freshmq::{Broker, Message, SubscribeOptions, TopicPolicy};

fn main() -> Result<(), freshmq::Error> {
    let newest = TopicPolicy::new().key("TICKER").pending_limit(1);
    let broker = Broker::builder().topic("PRICES", newest).start()?;
    let mut slow = broker.subscriber(SubscribeOptions::new("PRICES").credit(1))?;
    let mut feed = broker.publisher("PRICES")?;

    for (price, ticker) in (1..=100_000).zip(["ACME", "BOLT"].into_iter().cycle()) {
        let quote = Message::text(format!("{ticker} {price}"));
        feed.publish(quote.with_property("TICKER", ticker))?;
    }
    feed.publish(Message::default())?; // Having no text, this marks the end.
    feed.flush()?;

    // First the one price that its credit let through, then the newest of each ticker.
    while let Some(quote) = slow.recv()?.as_text() {
        println!("{quote}");
    }
    Ok(())
}
