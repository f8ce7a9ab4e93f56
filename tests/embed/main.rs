//! The library, through its public API, on real threads.

mod handles;
mod lifecycle;
mod on_shard;
mod remote;

use std::time::Duration;

use freshmq::{Broker, Builder, Message, Policy, Subscriber};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Two shards. Topics under `keyed` are conflated from the first pending message on.
fn builder() -> Builder {
    let policy = Policy::by_key("TICKER").pending_limit(0);
    Broker::builder().shards(2).topic("keyed.>", policy)
}

fn broker() -> Broker {
    builder().start().unwrap()
}

/// `A1` is update 1 of the key `A`.
fn price(label: &str) -> Message {
    Message::text(label).with_property("TICKER", &label[..1])
}

fn next(subscriber: &mut Subscriber) -> String {
    let delivery = subscriber
        .recv_timeout(PATIENCE)
        .unwrap()
        .expect("a message");
    delivery.as_text().unwrap().to_owned()
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let limited = async { tokio::time::timeout(PATIENCE, future).await };
    runtime.unwrap().block_on(limited).expect("it hangs")
}

/// Holds a shard's thread inside a callback until it is dropped.
struct Blockade {
    _release: std::sync::mpsc::Sender<()>,
    _handle: freshmq::ShardHandle,
}

impl Blockade {
    fn new(broker: &Broker, shard: usize) -> Self {
        use std::sync::mpsc::channel;
        let ((entered, has_entered), (release, released)) = (channel(), channel());
        let options = freshmq::SubscribeOptions::new("blockade").shard(shard);
        let handle = broker.subscribe_on_shard(options, move |_| {
            entered.send(()).unwrap();
            let _ = released.recv();
        });
        let mut publisher = broker.publisher("blockade").unwrap();
        publisher.publish(Message::default()).unwrap();
        has_entered.recv_timeout(PATIENCE).unwrap();
        Self {
            _release: release,
            _handle: handle.unwrap(),
        }
    }
}
