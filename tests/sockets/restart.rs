//! One broker after another on a data directory.

use fe2o3_amqp_types::messaging::Modified;

use crate::broker::{Broker, refusal};
use crate::client::Client;
use crate::numbered::{accept, drain, message, number, subscribe};
use crate::on_both_drivers;
use crate::store::Store;

on_both_drivers![
    messages_and_subscriptions_outlast_restarts_with_any_shard_count,
    a_delivery_count_outlasts_a_restart,
    a_message_that_is_not_durable_is_gone_even_if_it_was_paged,
    a_second_broker_is_refused_and_names_the_first,
    a_standby_takes_over_from_a_broker_that_is_killed,
];

const PAGED: &str = "[[queue]]\nmatch = 'paged'\nmax-size-messages = 10";

async fn messages_and_subscriptions_outlast_restarts_with_any_shard_count(driver: &str) {
    let addresses = ["queue://a", "queue://b", "queue://paged", "topic://news"];
    let store = Store::new(driver, PAGED);
    let mut broker = store.start(2);
    subscribe(&broker, "topic://news").await;
    let (mut sent, mut taken) = (0, 0);
    for (shards, is_killed) in [(2, false), (3, true), (1, false), (2, true)] {
        for address in addresses {
            let mut client = Client::connect(&broker, address).await;
            client.send(address, sent..sent + 50).await;
            let mut receiver = client.receiver(address).await;
            for expected in taken..taken + 5 {
                assert_eq!(accept(&mut receiver).await, expected, "{address}");
            }
            receiver.detach().await.unwrap();
            client.close().await;
        }
        (sent, taken) = (sent + 50, taken + 5);
        if !is_killed {
            broker.terminate();
            assert!(broker.wait().success());
        }
        drop(broker);
        broker = store.start(shards);
    }
    for address in addresses {
        let expected = Vec::from_iter(taken..sent);
        assert_eq!(drain(&broker, address).await, expected, "{address}");
    }
}

async fn a_delivery_count_outlasts_a_restart(driver: &str) {
    let store = Store::new(driver, "[[queue]]\nmatch = 'q'\nattempts-max = 3");
    let failed = Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: None,
    };
    for (failures, shards) in [(0, 2), (1, 3), (2, 1)] {
        let broker = store.start(shards);
        let mut client = Client::connect(&broker, "client").await;
        if failures == 0 {
            client.send("queue://q", [7]).await;
        }
        let mut receiver = client.receiver_of_one("queue://q").await;
        let delivery = receiver.recv().await.unwrap();
        let count = delivery.message().header.as_ref().unwrap().delivery_count;
        assert_eq!((number(&delivery), count), (7, failures));
        receiver.modify(&delivery, failed.clone()).await.unwrap();
        receiver.close().await.unwrap();
    }
    let broker = store.start(2);
    assert_eq!(drain(&broker, "queue://q").await, [0; 0]);
    assert_eq!(drain(&broker, "queue://DLQ").await, [7]);
}

async fn a_message_that_is_not_durable_is_gone_even_if_it_was_paged(driver: &str) {
    let store = Store::new(driver, PAGED);
    let broker = store.start(2);
    let mut client = Client::connect(&broker, "client").await;
    let mut sender = client.sender("queue://paged").await;
    for number in 0..40 {
        let mut message = message(number);
        message.header.as_mut().unwrap().durable = number % 2 == 1;
        assert!(sender.send(message).await.unwrap().is_accepted());
    }
    drop(broker);
    let durable = Vec::from_iter((1..40).step_by(2));
    assert_eq!(drain(&store.start(2), "queue://paged").await, durable);
}

async fn a_second_broker_is_refused_and_names_the_first(driver: &str) {
    let store = Store::new(driver, "");
    let first = store.start(2);
    let mut client = Client::connect(&first, "client").await;
    client.send("queue://q", [1]).await;
    let error = refusal(&mut store.serve(1));
    let holder = format!("in use by process {} ", first.pid());
    assert!(error.contains(&holder), "{error}");
    assert_eq!(drain(&first, "queue://q").await, [1]);
}

async fn a_standby_takes_over_from_a_broker_that_is_killed(driver: &str) {
    let store = Store::new(driver, "");
    let first = store.start(2);
    let mut standby = Broker::launch(store.serve(1).arg("--standby"));
    let line = standby.await_log("standing by");
    assert!(
        line.contains(&format!("process {} ", first.pid())),
        "{line}"
    );
    let mut client = Client::connect(&first, "client").await;
    client.send("queue://q", 0..100).await;
    drop(first);
    standby.await_ready();
    assert_eq!(drain(&standby, "queue://q").await, Vec::from_iter(0..100));
}
