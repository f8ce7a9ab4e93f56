//! Durable and shared subscriptions, and selectors on plain ones.

use freshmq::{ConsumeOptions, SubscribeOptions};

use crate::*;

fn news(shard: usize) -> ConsumeOptions {
    ConsumeOptions::new("news.eu").shard(shard)
}

#[test]
fn a_durable_subscription_keeps_what_matches_until_it_is_unsubscribed() {
    on_every_shard("", |broker, shard| {
        let options = ConsumeOptions::new("news.*").shard(shard).durable("desk");
        let options = options.selector("TICKER = 'A'");
        drop(broker.consumer(options.clone()).unwrap());
        send(broker, "news.eu", "A1 B1 A2");

        let mut consumer = broker.consumer(options.clone()).unwrap();
        assert_eq!(accept(&mut consumer, 1), "A1");
        assert_eq!(take(&mut consumer).destination(), "news.eu");
        assert_eq!(kind(broker.consumer(options)), ErrorKind::InUse);
        assert_eq!(kind(broker.unsubscribe("desk")), ErrorKind::InUse);
        drop(consumer);

        let [own] = &broker.counters().unwrap().subscriptions[..] else {
            panic!("there is one");
        };
        assert_eq!(
            (&*own.topics, own.name.as_deref()),
            ("news.*", Some("desk"))
        );
        assert!(own.is_durable);
        let messages = own.messages;
        assert_eq!(
            (messages.entered, messages.settled, messages.pending),
            (2, 1, 1)
        );
        broker.unsubscribe("desk").unwrap();
        assert_eq!(broker.counters().unwrap().subscriptions, []);
        assert_eq!(kind(broker.unsubscribe("desk")), ErrorKind::NotFound);
    });
}

#[test]
fn a_name_can_be_opened_again_at_once_on_any_shard() {
    on_every_shard("", |broker, shard| {
        for round in 0..200 {
            // The names' homes differ, and some differ from the topic's.
            let name = format!("name{}", round / 20);
            let options = news(shard * (round % 2)).durable(&name);
            let opened = broker.consumer(options);
            assert!(opened.is_ok(), "round {round}: {opened:?}");
        }
    });
}

#[test]
fn consumers_of_a_shared_subscription_take_turns_and_only_a_durable_one_outlives_them() {
    on_every_shard("", |broker, shard| {
        let mut pair = [0, shard].map(|own| broker.consumer(news(own).shared("pool")).unwrap());
        let kept = [0, shard].map(|own| broker.consumer(news(own).shared_durable("pool")).unwrap());
        drop(kept);
        send(broker, "news.eu", "A1 A2 A3 A4");
        let mut got = pair.each_mut().map(|consumer| accept(consumer, 2));
        got.sort();
        assert_eq!(got, ["A1 A3", "A2 A4"]);
        drop(pair);

        assert_eq!(broker.counters().unwrap().subscriptions.len(), 1);
        let unshared = broker.consumer(news(shard).durable("pool"));
        assert_eq!(kind(unshared), ErrorKind::InUse);
        let mut back = broker.consumer(news(shard).shared_durable("pool")).unwrap();
        assert_eq!(accept(&mut back, 4), "A1 A2 A3 A4");
    });
}

#[test]
fn a_plain_subscriber_and_a_function_get_only_what_they_select() {
    on_every_shard("", |broker, shard| {
        let options = SubscribeOptions::new("news.eu").shard(shard);
        let mut all = broker.subscriber(options.clone().selector(" ")).unwrap();
        let mut some = broker.subscriber(options.selector("TICKER = 'B'")).unwrap();
        let (sender, called) = std::sync::mpsc::channel();
        let options = SubscribeOptions::new("news.>").selector("TICKER = 'C'");
        let _handle = broker.subscribe_on_shard(options, move |got| sender.send(got).unwrap());
        send(broker, "news.eu", &("A1 ".repeat(50) + "B1 C1 A2 B2"));
        assert_eq!([next(&mut some), next(&mut some)], ["B1", "B2"]);
        assert_eq!(next(&mut all), "A1");
        assert_eq!(called.recv_timeout(PATIENCE).unwrap().as_text(), Some("C1"));
    });
}

#[test]
fn a_subscriptions_name_is_never_taken_for_options() {
    let (broker, name) = (broker(), "desk?floor=3");
    drop(broker.consumer(news(0).durable(name)).unwrap());
    broker.unsubscribe(name).unwrap();
    assert_eq!(broker.counters().unwrap().subscriptions, []);
}
