//! Publishing and receiving in tokio tasks. The handles need no particular executor.

use std::collections::BTreeMap;
use std::time::Duration;

use freshmq::{Broker, Message, SubscribeOptions, TopicPolicy, Value};

const TICKERS: [&str; 3] = ["ACME", "BOLT", "CRUX"];
const LAST_PRICE: i64 = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // Starting a broker and opening a handle block briefly, so do both before the work begins.
    let newest = TopicPolicy::new().key("TICKER").pending_limit(1);
    let broker = Broker::builder().topic("PRICES", newest).start()?;
    let mut subscriber = broker.subscriber(SubscribeOptions::new("PRICES").credit(1))?;
    let mut publisher = broker.publisher("PRICES")?;

    let feed = tokio::spawn(async move {
        for price in 1..=LAST_PRICE {
            for ticker in TICKERS {
                let quote = Message::default().with_property("TICKER", ticker);
                let quote = quote.with_property("price", price);
                publisher.publish_async(quote).await?;
            }
        }
        anyhow::Ok(())
    });

    let (mut prices, mut received) = (BTreeMap::new(), 0);
    while !TICKERS
        .iter()
        .all(|&ticker| prices.get(ticker) == Some(&LAST_PRICE))
    {
        // A timeout or `select!` may drop this future: no message is lost by that.
        let next = subscriber.recv_async();
        let quote = tokio::time::timeout(Duration::from_secs(30), next).await??;
        if let (Some(Value::String(ticker)), Some(Value::Long(price))) =
            (quote.property("TICKER"), quote.property("price"))
        {
            prices.insert(ticker.to_owned(), price);
        }
        received += 1;
        // Stands for slow work. Meanwhile the broker keeps only the newest prices.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    feed.await??;

    let published = LAST_PRICE * TICKERS.len() as i64;
    println!("read {received} of {published} updates, and ended with {prices:?}");
    Ok(())
}
