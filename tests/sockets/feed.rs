//! Messages through the broker, sent and received by fe2o3-amqp.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use fe2o3_amqp::Receiver;
use fe2o3_amqp_types::messaging::{AmqpValue, ApplicationProperties, Message, Properties};
use socket2::{Domain, Socket, Type};

use crate::broker::Broker;
use crate::client::Client;
use crate::on_both_drivers;

on_both_drivers![
    every_subscriber_ends_with_the_newest_price_of_every_instrument,
    large_messages_cross_in_small_frames,
    one_connection_can_relay_to_many_topics_and_subscribe_to_them,
    a_bad_frame_is_answered_with_an_error_and_disturbs_nobody,
    a_flood_between_shards_does_not_starve_a_new_client,
];

const FRAGMENT: &str = r#"
<destinationPolicy><policyMap><policyEntries>
  <policyEntry topic="PRD.STOCK.PRICES">
    <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="5"/></pendingMessageLimitStrategy>
    <slowConsumerStrategy><uniquePropertyMessageEvictionStrategy propertyName="TICKER"/></slowConsumerStrategy>
  </policyEntry>
</policyEntries></policyMap></destinationPolicy>"#;

const PRICES: &str = "topic://PRD.STOCK.PRICES";

async fn text(receiver: &mut Receiver) -> String {
    receiver.recv::<String>().await.unwrap().into_body()
}

fn price(ticker: &str, body: String) -> Message<AmqpValue<String>> {
    let properties = ApplicationProperties::builder().insert("TICKER", ticker);
    let message = Message::builder().application_properties(properties.build());
    message.value(body).build()
}

/// Reads `TICKER NUMBER` up to the end mark. Returns how many came, and the last of each ticker.
async fn read_feed(receiver: &mut Receiver) -> (usize, BTreeMap<String, usize>) {
    let (mut count, mut last) = (0, BTreeMap::new());
    loop {
        let body = text(receiver).await;
        let Some((ticker, number)) = body.trim_end().split_once(' ') else {
            return (count, last);
        };
        let number = number.parse().unwrap();
        assert!(last.insert(ticker.to_owned(), number) < Some(number));
        count += 1;
    }
}

/// A client whose connection passes a relay that reads nothing from the broker while it is locked.
async fn behind_valve(broker: &Broker) -> (Client, std::sync::Arc<tokio::sync::Mutex<()>>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let entrance = listener.local_addr().unwrap().to_string();
    let far = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    far.set_recv_buffer_size(16 << 10).unwrap();
    let address: std::net::SocketAddr = broker.address.parse().unwrap();
    far.connect(&address.into()).unwrap();
    let valve = std::sync::Arc::new(tokio::sync::Mutex::new(()));
    let (far, lock) = (TcpStream::from(far), valve.clone());
    std::thread::spawn(move || {
        let (near, _) = listener.accept().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &near, &mut &far));
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&far).read(&mut buffer) {
                drop(lock.blocking_lock());
                let _ = (&near).write_all(&buffer[..count]);
            }
        });
    });
    (Client::open(&entrance, "deaf", None).await, valve)
}

async fn every_subscriber_ends_with_the_newest_price_of_every_instrument(driver: &str) {
    // A mebibyte in all, which is many times what the sockets on the way can hold.
    const UPDATES: usize = 256;
    let broker = Broker::start(driver, FRAGMENT);
    let mut clients = Vec::new();
    for name in ["feed", "fast", "stalled\nclient"] {
        clients.push(Client::log_in(&broker, name).await);
    }
    let (mut deaf_client, valve) = behind_valve(&broker).await;
    let mut feed = clients[0].sender(PRICES).await;
    let mut fast = clients[1].subscriber(PRICES, 1 << 20).await;
    let mut stalled = clients[2].subscriber(PRICES, 0).await;
    let mut deaf = deaf_client.subscriber(PRICES, 1 << 20).await;
    let shut = valve.lock().await;

    let mut newest = BTreeMap::new();
    for number in 0..UPDATES {
        // Some instruments have one update, and one has half of them.
        let ticker = format!("T{}", (number + 1).trailing_zeros());
        let body = format!("{ticker} {number:<4096}");
        let outcome = feed.send(price(&ticker, body.clone())).await.unwrap();
        assert!(outcome.is_accepted());
        assert_eq!(text(&mut fast).await, body);
        newest.insert(ticker, number);
    }
    feed.send(price("END", "END".into())).await.unwrap();

    let line = broker.await_log(r#"name="stalled\nclient""#);
    assert!(line.contains("PRD.STOCK.PRICES") && line.contains("evicted="));
    broker.await_log(r#"name="deaf""#);
    drop(shut);
    stalled.set_credit(1000).await.unwrap();
    assert_eq!(
        read_feed(&mut stalled).await,
        (newest.len(), newest.clone())
    );
    let (count, last) = read_feed(&mut deaf).await;
    assert!(count < UPDATES / 2);
    assert_eq!(last, newest);
}

async fn large_messages_cross_in_small_frames(driver: &str) {
    let broker = Broker::start(driver, "");
    let mut from = Client::log_in(&broker, "from").await;
    let mut to = Client::log_in(&broker, "to").await;
    let mut sender = from.sender(PRICES).await;
    let mut receiver = to.subscriber(PRICES, 10).await;
    for bytes in [0, 990, 1024, 70_000, 3_000_000] {
        let body: String = ('a'..='z').cycle().take(bytes).collect();
        sender.send(body.clone()).await.unwrap();
        assert!(text(&mut receiver).await == body);
    }
}

async fn one_connection_can_relay_to_many_topics_and_subscribe_to_them(driver: &str) {
    let broker = Broker::start(driver, "");
    let mut client = Client::log_in(&broker, "both").await;
    let mut all = client.subscriber("topic://P.>", 100).await;
    let mut one = client.subscriber("topic://P.3", 100).await;
    let mut relay = client.relay().await;
    for number in 0..8 {
        let to = Properties::builder().to(format!("topic://P.{number}"));
        let message = Message::builder().properties(to.build());
        relay
            .send(message.value(number.to_string()).build())
            .await
            .unwrap();
        assert_eq!(text(&mut all).await, number.to_string());
    }
    assert_eq!(text(&mut one).await, "3");
    assert!(relay.send("to nowhere").await.unwrap().is_rejected());
}

async fn a_bad_frame_is_answered_with_an_error_and_disturbs_nobody(driver: &str) {
    let broker = Broker::start(driver, "[limits]\nlogin-timeout = '2s'");
    let oversized = [b"AMQP\0\x01\0\0", &[0x7f; 100_000][..]].concat();
    let mut client = Client::log_in(&broker, "healthy").await;
    let mut sender = client.sender(PRICES).await;
    let mut receiver = client.subscriber(PRICES, 10).await;
    for (bytes, words) in [
        (&oversized[..], "exceeds the limit"),
        (&oversized[..8], "login-timeout"),
    ] {
        let mut bad = TcpStream::connect(&broker.address).unwrap();
        bad.write_all(bytes).unwrap();
        let mut answer = Vec::new();
        bad.read_to_end(&mut answer).unwrap();
        assert!(String::from_utf8_lossy(&answer).contains(words));
        broker.await_log(words);
        sender.send(words).await.unwrap();
        assert_eq!(text(&mut receiver).await, words);
    }
}

async fn a_flood_between_shards_does_not_starve_a_new_client(driver: &str) {
    struct Flood(std::process::Child);

    impl Drop for Flood {
        fn drop(&mut self) {
            self.0.kill().unwrap();
            self.0.wait().unwrap();
        }
    }

    // The flood's connection is the second, so it goes to shard 1, and its topic lives on shard 0.
    let broker = Broker::start(
        driver,
        "[[topic]]\nmatch = '>'\nshard = 0\npending-limit = 1",
    );
    let mut witness = Client::log_in(&broker, "witness").await;
    let mut first = witness.subscriber("topic://flood", 1).await;
    let mut command = std::process::Command::new(crate::broker::BINARY);
    command.args([
        "pub",
        "flood",
        "x",
        "--count",
        "100000000",
        "--url",
        &format!("amqp://{}", broker.address),
    ]);
    let mut flood = Flood(command.spawn().unwrap());
    assert_eq!(text(&mut first).await, "x");

    let mut client = Client::log_in(&broker, "newcomer").await;
    let mut sender = client.sender(PRICES).await;
    let mut receiver = client.subscriber(PRICES, 100).await;
    for _ in 0..20 {
        sender.send("through").await.unwrap();
        assert_eq!(text(&mut receiver).await, "through");
    }
    assert!(flood.0.try_wait().unwrap().is_none());
}
