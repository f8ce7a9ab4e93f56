//! Snapshots, rate limits, bounded staleness and skips.

use std::sync::mpsc::channel;
use std::thread::sleep;
use std::time::{Duration, Instant};

use freshmq::{
    Broker, ConsumeOptions, Delivery, SubscribeOptions, Subscriber, SubscriptionCounters,
    TopicPolicy,
};

use crate::*;

const RETAINED: &str = "[[topic]]\nmatch = 'P.>'\nkey = 'TICKER'\nretain = true";
const HOUR: Duration = Duration::from_hours(1);

fn receive(subscriber: &mut Subscriber) -> Delivery {
    let delivery = subscriber.recv_timeout(PATIENCE).unwrap();
    delivery.expect("a message")
}

/// So many, each as its text and marks: `*` of a snapshot, `!` deletes, `+2` replaced two.
fn marked(subscriber: &mut Subscriber, count: usize) -> String {
    let labels = (0..count).map(|_| {
        let own = receive(subscriber);
        let mut label = own.as_text().unwrap().to_owned();
        label.extend(own.is_snapshot().then_some('*'));
        label.extend(own.is_delete().then_some('!'));
        label.extend(own.skipped().map(|count| format!("+{count}")));
        label
    });
    labels.collect::<Vec<_>>().join(" ")
}

/// Of the only subscription.
fn counters(broker: &Broker) -> SubscriptionCounters {
    let [own] = broker.counters().unwrap().subscriptions.try_into().unwrap();
    own
}

fn updates(numbers: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = freshmq::Message> {
    numbers.map(|number| price(&format!("A{number}")))
}

#[test]
fn a_late_subscriber_gets_the_last_of_each_key_and_then_the_feed() {
    on_every_shard(RETAINED, |broker, shard| {
        send(broker, "P.FX", "A1 B1 C1 A2");
        let options = SubscribeOptions::new("P.>").shard(shard).credit(1);
        let mut late = broker.subscriber(options.clone()).unwrap();
        let mut choosy = (broker.subscriber(options.clone().selector("TICKER = 'B'"))).unwrap();
        let mut declining = broker.subscriber(options.snapshot(false)).unwrap();
        assert_eq!(marked(&mut late, 3), "B1* C1* A2*");
        assert_eq!(marked(&mut choosy, 1), "B1*");
        send(broker, "P.FX", "B2");
        for subscriber in [&mut late, &mut choosy, &mut declining] {
            assert_eq!(marked(subscriber, 1), "B2");
        }
    });
}

#[test]
fn a_deleted_key_is_shown_to_subscribers_and_left_out_of_snapshots() {
    let policy = TopicPolicy::new().key("TICKER").retain(true);
    let broker = builder().topic("P", policy).start().unwrap();
    let mut early = broker.subscriber("P").unwrap();
    send_all(&broker, "P", [price("A1"), price("B1")]);
    assert_eq!(broker.counters().unwrap().topics["P"].retained, 2);
    send_all(&broker, "P", [price("A2").with_delete()]);
    assert_eq!(marked(&mut early, 3), "A1 B1 A2!");
    assert_eq!(broker.counters().unwrap().topics["P"].retained, 1);

    let mut late = broker.subscriber("P").unwrap();
    send(&broker, "P", "C1");
    assert_eq!(marked(&mut late, 2), "B1* C1");
}

#[test]
fn a_named_subscription_can_ask_for_a_snapshot() {
    on_every_shard(
        &format!("{RETAINED}\nsnapshot = 'asked'"),
        |broker, shard| {
            send(broker, "P.FX", "A1 A2");
            let options = ConsumeOptions::new("P.FX").shard(shard);
            let mut plain = broker.consumer(options.clone().shared("plain")).unwrap();
            let mut asking = (broker.consumer(options.shared("asking").snapshot(true))).unwrap();
            let first = take(&mut asking);
            assert_eq!((first.as_text(), first.is_snapshot()), (Some("A2"), true));
            send(broker, "P.FX", "B1");
            assert_eq!(accept(&mut plain, 1), "B1");
        },
    );
}

#[test]
fn skips_and_counters_account_for_what_a_stalled_subscriber_missed() {
    let broker = crate::broker();
    let options = SubscribeOptions::new("keyed.a").credit(1).skips(true);
    let mut subscriber = broker.subscriber(options).unwrap();
    let started = Instant::now();
    send(&broker, "keyed.a", "A1");
    send(&broker, "keyed.a", "A2 A3 A4 B1");
    let pause = Duration::from_millis(30);
    sleep(2 * pause);
    let own = counters(&broker);
    assert_eq!((own.messages.settled, own.messages.evicted), (1, 2));
    assert_eq!(own.client.as_deref(), Some("embedded"));
    let age = own.oldest_pending.unwrap();
    assert!((pause..started.elapsed() + pause).contains(&age), "{age:?}");

    assert_eq!(marked(&mut subscriber, 3), "A1+0 A4+2 B1+0");
    let own = counters(&broker);
    assert_eq!((own.messages.settled, own.oldest_pending), (3, None));
}

#[test]
fn a_named_subscription_shows_the_age_of_the_oldest_that_is_left() {
    let broker = crate::broker();
    let options = ConsumeOptions::new("plain").durable("audit").credit(1);
    drop(broker.consumer(options.clone()).unwrap());
    assert_eq!(counters(&broker).oldest_pending, None);
    let pause = Duration::from_millis(50);
    send(&broker, "plain", "A1");
    // It is counted from the end of that turn.
    counters(&broker);
    sleep(2 * pause);
    let second = Instant::now();
    send(&broker, "plain", "A2 A3 A4");
    assert!(counters(&broker).oldest_pending.unwrap() >= pause);

    let mut consumer = broker.consumer(options).unwrap();
    assert_eq!(accept(&mut consumer, 1), "A1");
    let age = counters(&broker).oldest_pending.unwrap();
    assert!(age < second.elapsed() + pause, "{age:?}");
}

#[test]
fn an_interval_holds_back_each_of_the_subscribers_own_keys() {
    let broker = crate::broker();
    let options = SubscribeOptions::new("keyed.a").key("TICKER,side");
    let mut subscriber = broker.subscriber(options.interval(HOUR)).unwrap();
    let quotes = [("A1", "bid"), ("A2", "bid"), ("A3", "ask"), ("B1", "bid")];
    let quotes = quotes.map(|(label, side)| price(label).with_property("side", side));
    send_all(&broker, "keyed.a", quotes);
    assert_eq!(marked(&mut subscriber, 3), "A1 A3 B1");
}

#[test]
fn the_last_update_comes_through_a_ring_or_a_function_whatever_the_limit() {
    let time = Duration::from_millis(20);
    let options = SubscribeOptions::new("keyed.a").skips(true);
    for options in [
        options.clone().interval(time),
        options.clone().rate(50),
        options.max_staleness(time),
        "keyed.a?rate=50&skips=true".into(),
    ] {
        let (broker, (sender, called)) = (crate::broker(), channel());
        let mut subscriber = broker.subscriber(options.clone()).unwrap();
        let _handle = broker.subscribe_on_shard(options.clone(), move |own| drop(sender.send(own)));
        send_all(&broker, "keyed.a", updates(1..=500));
        let ways: [&mut dyn FnMut() -> Delivery; 2] =
            [&mut || receive(&mut subscriber), &mut || {
                called.recv_timeout(PATIENCE).unwrap()
            }];
        for way in ways {
            let mut number = 0;
            while number < 500 {
                let own = way();
                number += 1 + own.skipped().unwrap();
                assert_eq!(own.as_text().unwrap(), format!("A{number}"), "{options:?}");
            }
        }
    }
}

#[test]
fn a_rate_spaces_messages_out() {
    let broker = crate::broker();
    let options = SubscribeOptions::new("keyed.a").rate(20);
    let mut subscriber = broker.subscriber(options).unwrap();
    let started = Instant::now();
    send(&broker, "keyed.a", "A1 B1 C1 D1 E1");
    assert_eq!(marked(&mut subscriber, 5), "A1 B1 C1 D1 E1");
    assert!(started.elapsed() >= Duration::from_millis(150));
}

#[test]
fn a_bound_on_staleness_keeps_a_slow_readers_ring_short() {
    let policy = "[[topic]]\nmatch = 'bounded'\nkey = 'TICKER'\nmax-staleness = '50ms'";
    let asked = SubscribeOptions::new("keyed.a").max_staleness(Duration::from_millis(50));
    for (topic, options) in [("keyed.a", asked), ("bounded", "bounded".into())] {
        let broker = builder().policies(policy).start().unwrap();
        let mut subscriber = broker.subscriber(options).unwrap();
        // It reads at most five in 50 ms, and a ring that was simply filled would end with 1,024.
        for round in 0..40 {
            send_all(&broker, topic, updates(round * 50 + 1..=round * 50 + 50));
            next(&mut subscriber);
            sleep(Duration::from_millis(10));
        }
        let in_ring = counters(&broker).messages.settled - 40;
        assert!(in_ring < 100, "{in_ring} on {topic}");
        while next(&mut subscriber) != "A2000" {}
    }
}

#[test]
fn a_bound_on_staleness_widens_as_fast_as_the_ring_is_read() {
    // Nothing but the room that the subscriber frees can open its window in time.
    const COUNT: u32 = 5000;
    let broker = crate::broker();
    let options = SubscribeOptions::new("plain").max_staleness(HOUR);
    let mut subscriber = broker.subscriber(options).unwrap();
    send_all(&broker, "plain", updates(1..=COUNT));
    (1..=COUNT).for_each(|number| assert_eq!(next(&mut subscriber), format!("A{number}")));
}

#[test]
fn a_consumer_with_a_bound_on_staleness_leaves_the_queue_to_others() {
    let broker = crate::broker();
    let options = ConsumeOptions::new("queue://Q").max_staleness(HOUR);
    let mut bounded = broker.consumer(options).unwrap();
    send_all(&broker, "queue://Q", updates(1..=200));
    let _held = take(&mut bounded);
    assert!(crate::counters_of(&broker, "Q").pending > 100);
}

#[test]
fn a_wrong_option_refuses_the_subscription_by_name() {
    let policy = "[[topic]]\nmatch = 'P'\nkey = 'TICKER'\nsubscriber-rate-max = 10";
    let broker = builder().policies(policy).start().unwrap();
    let options = || SubscribeOptions::new("P");
    for (options, words) in [
        (options().interval(Duration::ZERO), "`interval`"),
        (options().max_staleness(Duration::MAX), "`max-staleness`"),
        (options().key("a,,b"), "`key`"),
        (options().rate(0), "`rate`"),
        (options().rate(11), "`rate`"),
        (options().snapshot(true), "retain"),
        ("P?snapshop=true".into(), "did you mean `snapshot`"),
    ] {
        let error = broker.subscriber(options).unwrap_err();
        assert_says(&error, ErrorKind::Invalid, words);
    }
}

#[test]
fn options_after_a_name_are_no_part_of_it_wherever_it_is_used() {
    let (broker, address) = (crate::broker(), "plain?skips=true");
    let mut subscriber = broker.subscriber(address).unwrap();
    send_all(&broker, address, [price("A1").with_reply_to(address)]);
    let mut transaction = broker.transaction();
    transaction.publish(address, price("B1"));
    transaction.commit().unwrap();
    let reply_to = receive(&mut subscriber).reply_to();
    assert_eq!(reply_to.as_deref(), Some("topic://plain"));
    assert_eq!(marked(&mut subscriber, 1), "B1+0");

    let misspelt = broker.publisher("plain?skip=true").unwrap_err();
    assert_says(&misspelt, ErrorKind::Invalid, "did you mean `skips`");
}
