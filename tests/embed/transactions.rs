//! Sends and acknowledgements that take effect together.

use freshmq::ConsumeOptions;

use crate::*;

/// With the hash, some of these have their home on each of two shards.
const QUEUES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn consumer(broker: &Broker, queue: &str, shard: usize) -> Consumer {
    let options = ConsumeOptions::new(format!("queue://{queue}")).shard(shard);
    broker.consumer(options).unwrap()
}

#[test]
fn a_commit_returns_once_every_destination_of_every_shard_has_applied_it() {
    on_every_shard("", |broker, shard| {
        let mut subscriber = broker.subscriber("audit").unwrap();
        let mut consumers = QUEUES.map(|queue| consumer(broker, queue, shard));
        let mut transaction = broker.transaction();
        for (queue, consumer) in QUEUES.iter().zip(&mut consumers) {
            send(broker, consumer.address(), "A1");
            transaction.accept(take(consumer));
            transaction.publish(&format!("queue://out.{queue}"), price("B1"));
        }
        transaction.publish("audit", price("C1"));
        transaction.commit().unwrap();
        for queue in QUEUES {
            assert_eq!(counters_of(broker, queue).settled, 1);
            assert_eq!(counters_of(broker, &format!("out.{queue}")).pending, 1);
        }
        assert_eq!(next(&mut subscriber), "C1");
    });
}

#[test]
fn a_transaction_larger_than_the_shards_window_arrives_whole_and_in_order() {
    on_every_shard("", |broker, shard| {
        let (mut transaction, padding) = (broker.transaction(), "x".repeat(1000));
        for number in 0..6000_usize {
            let message = Message::text(number.to_string()).with_property("padding", &padding);
            transaction.publish(&format!("queue://{}", QUEUES[number % 6]), message);
        }
        transaction.commit().unwrap();
        let expected: Vec<_> = (5..6000).step_by(6).map(|n| n.to_string()).collect();
        assert_eq!(
            accept(&mut consumer(broker, "f", shard), 1000),
            expected.join(" ")
        );
    });
}

#[test]
fn a_dropped_transaction_sends_nothing_and_fails_its_deliveries() {
    on_every_shard("", |broker, shard| {
        send(broker, "queue://a", "A1");
        let mut consumer = consumer(broker, "a", shard);
        let mut transaction = broker.transaction();
        transaction.accept(take(&mut consumer));
        transaction.publish("queue://a", price("B1"));
        drop(transaction);
        assert_eq!(accept(&mut consumer, 1), "A1#2");
        assert_eq!(counters_of(broker, "a").entered, 1);
    });
}

#[test]
fn one_send_that_cannot_be_made_rolls_all_back() {
    let policies = "[[queue]]\nmatch = 'closed.>'\nauto-create = false";
    on_every_shard(policies, |broker, shard| {
        send(broker, "queue://a", "A1");
        let mut consumer = consumer(broker, "a", shard);
        let errors = ["queue://closed.shop", "queue://wild.*"].map(|address| {
            let mut transaction = broker.transaction();
            transaction.accept(take(&mut consumer));
            transaction.publish("queue://a", price("B1"));
            transaction.publish(address, price("B2"));
            kind(transaction.commit())
        });
        assert_eq!(errors, [ErrorKind::NotFound, ErrorKind::Invalid]);
        assert_eq!(accept(&mut consumer, 1), "A1#3");
        assert_eq!(counters_of(broker, "a").entered, 1);
    });
}

#[test]
fn a_delivery_that_has_gone_back_cannot_be_committed() {
    on_every_shard("", |broker, shard| {
        let mut consumers = ["a", "b"].map(|queue| consumer(broker, queue, shard));
        let mut transaction = broker.transaction();
        for consumer in &mut consumers {
            send(broker, consumer.address(), "A1");
            transaction.accept(take(consumer));
        }
        transaction.publish("queue://a", price("B1"));
        let [mut kept, dropped] = consumers;
        drop(dropped);
        assert_eq!(kind(transaction.commit()), ErrorKind::Closed);
        assert_eq!(accept(&mut kept, 1), "A1#2");
        assert_eq!(counters_of(broker, "a").entered, 1);
        assert_eq!(counters_of(broker, "b").pending, 1);
    });
}

#[test]
fn consumers_that_share_a_shard_only_by_chance_are_refused_even_on_one_shard() {
    let [broker, other] = [(); 2].map(|()| builder().shards(1).start().unwrap());
    let mut consumers = ["queue://a", "queue://b"].map(|queue| broker.consumer(queue).unwrap());
    let mut transaction = broker.transaction();
    for consumer in &mut consumers {
        send(&broker, consumer.address(), "A1");
        transaction.accept(take(consumer));
    }
    let error = transaction.commit().unwrap_err();
    assert_says(&error, ErrorKind::Invalid, "same `shard`");

    let mut foreign = other.transaction();
    foreign.accept(take(&mut consumers[0]));
    let error = foreign.commit().unwrap_err();
    assert_says(&error, ErrorKind::Invalid, "another broker");
    assert_eq!(accept(&mut consumers[0], 1), "A1#3");
}
