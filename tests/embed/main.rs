//! The library, through its public API, on real threads.

mod data;
mod failures;
mod freshness;
mod handles;
mod lifecycle;
mod links;
mod locks;
mod on_shard;
#[path = "../support/patience.rs"]
mod patience;
mod policies;
mod queues;
mod remote;
mod subscriptions;
mod transactions;

use std::time::Duration;

use freshmq::{
    Broker, Builder, Consumer, Error, ErrorKind, Message, QueueCounters, Subscriber, TopicPolicy,
    Unsettled,
};
use patience::{PATIENCE, until};

/// Two shards. Topics under `keyed` are conflated from the first pending message on.
fn builder() -> Builder {
    let policy = TopicPolicy::new().key("TICKER").pending_limit(0);
    Broker::builder().shards(2).topic("keyed.>", policy)
}

fn broker() -> Broker {
    builder().start().unwrap()
}

#[track_caller]
fn kind<T: std::fmt::Debug>(result: Result<T, impl Into<Error>>) -> ErrorKind {
    result.unwrap_err().into().kind()
}

#[track_caller]
fn assert_says(error: &Error, kind: ErrorKind, words: &str) {
    let is_so = error.kind() == kind && error.to_string().contains(words);
    assert!(is_so, "{error:?}");
}

fn source<T: std::error::Error + 'static>(error: &Error) -> &T {
    let source = std::error::Error::source(error).expect("a source");
    source.downcast_ref().expect("a source of that type")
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

/// Runs a test on one shard, and then on two for each shard that it may put its handles on. With
/// three, a consumer, its subscription and that one's name can each have a shard of their own.
fn on_every_shard(policies: &str, test: impl Fn(&Broker, usize)) {
    for (shards, shard) in [(1, 0), (2, 0), (2, 1), (3, 2)] {
        let builder = Broker::builder().shards(shards).policies(policies);
        test(&builder.start().unwrap(), shard);
    }
}

/// Returns once the destination has a message for each word.
fn send(broker: &Broker, address: &str, labels: &str) {
    send_all(broker, address, labels.split_whitespace().map(price));
}

fn send_all(broker: &Broker, address: &str, messages: impl IntoIterator<Item = Message>) {
    let mut publisher = broker.publisher(address).unwrap();
    for message in messages {
        publisher.publish(message).unwrap();
    }
    publisher.flush().unwrap();
}

fn take(consumer: &mut Consumer) -> Unsettled {
    consumer.recv_timeout(PATIENCE).unwrap().expect("a message")
}

/// Accepts so many, each shown as its text and, if it is not the first, its delivery count.
fn accept(consumer: &mut Consumer, count: usize) -> String {
    let labels = (0..count).map(|_| {
        let delivery = take(consumer);
        let label = match (delivery.as_text().unwrap(), delivery.delivery_count()) {
            (text, 1) => text.to_owned(),
            (text, count) => format!("{text}#{count}"),
        };
        delivery.accept().unwrap();
        label
    });
    labels.collect::<Vec<_>>().join(" ")
}

/// A queue's counters, which must add up.
fn counters_of(broker: &Broker, queue: &str) -> QueueCounters {
    let own = broker.counters().unwrap().queues[queue];
    let gone = own.settled + own.evicted + own.expired + own.dead_lettered + own.discarded;
    assert_eq!(own.entered, gone + own.in_flight + own.pending, "{own:?}");
    own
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
