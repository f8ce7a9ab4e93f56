//! Publishers and subscribers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use freshmq::{Bytes, Message, PublishOptions, SubscribeOptions, Value};

use crate::*;

#[test]
fn a_body_is_never_copied_and_properties_keep_their_types() {
    let broker = broker();
    let mut subscribers = [0, 1].map(|shard| {
        let options = SubscribeOptions::new("keyed.*").credit(1).shard(shard);
        broker.subscriber(options).unwrap()
    });
    let mut publisher = broker.publisher("topic://keyed.one").unwrap();
    let body = Bytes::from(vec![7; 1000]);
    let message = Message::new(body.clone())
        .with_priority(8)
        .with_property("n", 1);
    let message = message
        .with_property("TICKER", "A")
        .with_property("n", 2_i64);
    let message = message.with_ttl(Duration::from_secs(3600));
    // The second waits in a backlog.
    publisher.publish(message.clone()).unwrap();
    publisher.publish(message).unwrap();
    publisher.flush().unwrap();
    for subscriber in &mut subscribers {
        for _ in 0..2 {
            let got = subscriber.recv().unwrap();
            assert_eq!(got.body().as_ptr(), body.as_ptr());
            assert_eq!(
                (got.topic(), got.priority(), got.as_text()),
                ("keyed.one", 8, None)
            );
            let expected = [("TICKER", Value::String("A")), ("n", Value::Long(2))];
            assert_eq!(got.properties().collect::<Vec<_>>(), expected);
            assert!(got.expires_at() > Some(SystemTime::now() + Duration::from_secs(3000)));
        }
    }
}

#[test]
fn every_way_of_waiting_gets_every_message_in_order_across_small_rings() {
    const COUNT: usize = 6000;
    let broker = broker();
    let readers = [0, 1, 2, 3].map(|way| {
        let options = SubscribeOptions::new("plain").credit(3).shard(way % 2);
        let mut subscriber = broker.subscriber(options).unwrap();
        thread::spawn(move || {
            for number in 0..COUNT {
                let delivery = match way {
                    0 => subscriber.recv().unwrap(),
                    1 => subscriber.recv_timeout(PATIENCE).unwrap().unwrap(),
                    2 => block_on(subscriber.recv_async()).unwrap(),
                    _ => loop {
                        match subscriber.try_recv().unwrap() {
                            Some(delivery) => break delivery,
                            None => thread::yield_now(),
                        }
                    },
                };
                assert_eq!(delivery.as_text(), Some(&*number.to_string()));
            }
        })
    });
    let options = PublishOptions::new("plain").capacity(2);
    let mut publisher = broker.publisher(options).unwrap();
    for number in 0..COUNT {
        let message = Message::text(number.to_string());
        match number % 3 {
            0 => publisher.publish(message),
            1 => publisher.publish_timeout(message, PATIENCE),
            _ => block_on(publisher.publish_async(message)),
        }
        .unwrap();
    }
    // What is still in its ring must arrive too.
    drop(publisher);
    readers
        .into_iter()
        .for_each(|reader| reader.join().unwrap());
}

#[test]
fn a_stalled_subscriber_ends_with_the_newest_price_and_slows_nobody() {
    let broker = broker();
    let subscribe = |credit| broker.subscriber(SubscribeOptions::new("keyed.all").credit(credit));
    let (mut stalled, mut fast) = (subscribe(5).unwrap(), subscribe(30_000).unwrap());
    let mut publisher = broker.publisher("keyed.all").unwrap();
    let labels = (0..26_000).map(|n| format!("{}{n}", (b'A' + (n % 26) as u8) as char));
    let labels: Vec<_> = labels.collect();
    for label in &labels {
        publisher.publish(price(label)).unwrap();
    }
    labels
        .iter()
        .for_each(|label| assert_eq!(next(&mut fast), *label));
    publisher.flush().unwrap();

    let got: Vec<_> = (0..5 + 26).map(|_| next(&mut stalled)).collect();
    assert_eq!(got[..5], labels[..5]);
    let last = |labels: &[String]| -> BTreeMap<_, _> {
        labels
            .iter()
            .map(|label| (label[..1].to_owned(), label.clone()))
            .collect()
    };
    assert_eq!(last(&got), last(&labels));
    assert!(stalled.recv_timeout(Duration::ZERO).unwrap().is_none());
}

#[test]
fn a_burst_reaches_one_subscriber_or_several_whole_but_for_what_has_expired() {
    for (subscribers, expired) in [(1, false), (3, false), (1, true)] {
        let broker = builder().shards(1).start().unwrap();
        let subscribe = |credit| broker.subscriber(SubscribeOptions::new("plain").credit(credit));
        let mut all: Vec<_> = [100, 30, 5].map(|credit| subscribe(credit).unwrap()).into();
        all.truncate(subscribers);
        let mut publisher = broker.publisher("plain").unwrap();
        let body = Bytes::from(vec![7; 100]);
        // The shard is held, so that it finds them all in one turn.
        let blockade = Blockade::new(&broker, 0);
        for number in 0..40 {
            let message = Message::new(body.clone()).with_property("n", number);
            publisher.publish(message.clone()).unwrap();
            if expired {
                publisher
                    .publish(message.with_ttl(Duration::from_millis(1)))
                    .unwrap();
            }
        }
        thread::sleep(Duration::from_millis(5));
        drop(blockade);
        for subscriber in &mut all {
            for number in 0..40 {
                let got = subscriber.recv().unwrap();
                assert_eq!(
                    (got.topic(), got.property("n")),
                    ("plain", Some(number.into()))
                );
                assert_eq!(got.into_message().body().as_ptr(), body.as_ptr());
            }
        }
    }
}

#[test]
fn a_full_ring_gives_the_message_back() {
    let broker = broker();
    let mut subscriber = broker.subscriber("plain").unwrap();
    let options = PublishOptions::new("plain").capacity(3).shard(0);
    let mut publisher = broker.publisher(options).unwrap();
    let blockade = Blockade::new(&broker, 0);
    for label in ["A1", "A2", "A3"] {
        publisher.try_publish(price(label)).unwrap();
    }
    let full = publisher.try_publish(price("A4")).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::Full);
    let still = publisher.publish_timeout(full.into_message(), Duration::from_millis(1));
    let still = still.unwrap_err();
    assert_eq!(still.kind(), ErrorKind::Full);
    drop(blockade);
    publisher.publish(still.into_message()).unwrap();
    assert_eq!(
        [(); 4].map(|()| next(&mut subscriber)),
        ["A1", "A2", "A3", "A4"]
    );
}

#[test]
fn a_dropped_subscriber_frees_its_ring_and_its_backlog() {
    let broker = builder().shards(1).start().unwrap();
    let subscriber = broker
        .subscriber(SubscribeOptions::new("plain").credit(2))
        .unwrap();
    let mut publisher = broker.publisher("plain").unwrap();
    let owner: Arc<[u8]> = Arc::new([0; 100]);
    for _ in 0..10 {
        publisher
            .publish(Message::new(Bytes::from_owner(owner.clone())))
            .unwrap();
    }
    publisher.flush().unwrap();
    // Once this is answered, the turn that answered the first has ended.
    publisher.flush().unwrap();
    assert_eq!(Arc::strong_count(&owner), 11);
    drop(subscriber);
    (0..2).for_each(|_| publisher.flush().unwrap());
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn a_mistake_is_an_error_that_names_its_cause() {
    let broker = broker();
    let invalid = |error, words| assert_says(&error, ErrorKind::Invalid, words);
    invalid(broker.publisher("a.*").unwrap_err(), "wildcard");
    invalid(broker.subscriber("").unwrap_err(), "empty");
    let options = SubscribeOptions::new("a");
    invalid(
        broker.subscriber(options.clone().credit(0)).unwrap_err(),
        "credit is 0",
    );
    invalid(
        broker.subscriber(options.shard(2)).unwrap_err(),
        "no shard 2",
    );
    invalid(builder().shards(0).start().unwrap_err(), "1 to 256");
    let endless = builder().spin(std::time::Duration::MAX);
    invalid(endless.start().unwrap_err(), "at most 1s");
    invalid(builder().cpus([100_000]).start().unwrap_err(), "CPU 100000");
    invalid(
        builder()
            .topic("a.>.b", TopicPolicy::new())
            .start()
            .unwrap_err(),
        "last word",
    );
    invalid(
        builder()
            .topic("a", TopicPolicy::new().shard(2))
            .start()
            .unwrap_err(),
        "shard 2",
    );
    invalid(
        Builder::from_file("/nonexistent.toml").unwrap_err(),
        "nonexistent",
    );
}

#[test]
fn a_config_files_limits_hold_for_handles() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let toml = "shards = 1\n[limits]\ntopics-max = 1\nmessage-bytes-max = 512\n\
                [[topic]]\nmatch = 'a'\nkey = 'TICKER'\npending-limit = 0\nkeys-max = 1";
    std::io::Write::write_all(&mut file, toml.as_bytes()).unwrap();
    let broker = Builder::from_file(&file).unwrap().start().unwrap();
    assert!(broker.listen_addresses().is_empty());
    let mut publisher = broker.publisher("a").unwrap();
    assert!(
        broker
            .publisher("b")
            .unwrap_err()
            .to_string()
            .contains("`topics-max`")
    );

    let refused = publisher.publish(Message::new(vec![0; 513])).unwrap_err();
    assert!(refused.to_string().contains("`message-bytes-max`"));
    assert_eq!(refused.into_message().body().len(), 513);

    let mut slow = broker
        .subscriber(SubscribeOptions::new("a").credit(1))
        .unwrap();
    for label in ["A1", "B1", "C1"] {
        publisher.publish(price(label)).unwrap();
    }
    (0..3).for_each(|_| publisher.flush().unwrap());
    let ended = slow.recv().unwrap_err();
    assert_says(&ended, ErrorKind::Limit, "`keys-max`");
}

#[test]
fn a_quiet_shard_lets_go_of_a_bursts_bodies_and_leaves_a_kept_delivery_as_it_is() {
    let broker = broker();
    let mut subscriber = broker.subscriber("plain").unwrap();
    let bodies = [1, 2, 3].map(|byte| Bytes::from(vec![byte; 10]));
    let [kept, ..] = bodies.each_ref().map(|body| {
        let mut burst = vec![Message::new(body.clone()); 20];
        let _source = broker.publish_on_shard("plain", move |out| {
            (burst.drain(..)).for_each(|message| out.try_publish(message).unwrap());
            freshmq::Next::Done
        });
        let deliveries = [(); 20].map(|()| subscriber.recv().unwrap());
        (body[0] == 1).then_some(deliveries)
    });
    until(|| bodies[1..].iter().all(Bytes::is_unique).then_some(()));
    assert!(kept.unwrap().iter().all(|own| own.body() == &bodies[0]));
}
