//! Publishing to queues, and consuming from them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use freshmq::{ConsumeOptions, Next, PublishOptions, Value};

use crate::*;

const WORK: &str = "queue://work";
const THREE_ATTEMPTS: &str = "[[queue]]\nmatch = 'work'\nattempts-max = 3";
const SMALL: &str = "[[queue]]\nmatch = 'work'\nmax-size-bytes = '1KiB'";

fn work(shard: usize) -> ConsumeOptions {
    ConsumeOptions::new(WORK).shard(shard)
}

/// One of these fills a small queue.
fn large() -> Message {
    Message::new(vec![0; 2000])
}

#[test]
fn a_queue_keeps_messages_for_a_later_consumer_and_a_bare_name_is_a_topic() {
    on_every_shard("", |broker, shard| {
        send(broker, "work", "T1");
        send(broker, WORK, "A1 A2 A3");
        let mut consumer = broker.consumer(work(shard).credit(1)).unwrap();
        // Deliveries that are held use no credit.
        let first = block_on(consumer.recv_async()).unwrap();
        let second = consumer.recv().unwrap();
        assert_eq!((first.as_text(), first.destination()), (Some("A1"), "work"));
        assert_eq!(accept(&mut consumer, 1), "A3");
        assert!(consumer.try_recv().unwrap().is_none());
        assert_eq!(counters_of(broker, "work").consumers, 1);
        second.accept().unwrap();
        first.accept().unwrap();
        drop(consumer);
        let queue = counters_of(broker, "work");
        assert_eq!((queue.entered, queue.settled, queue.consumers), (3, 3, 0));
        let topic = broker.counters().unwrap().topics["work"];
        assert_eq!((topic.published, topic.unrouted), (1, 1));
    });
}

#[test]
fn competing_consumers_get_each_message_once_and_in_order() {
    const COUNT: u32 = 20_000;
    on_every_shard("", |broker, shard| {
        let consumers = [work(0).credit(1), work(shard).credit(20), work(shard)];
        let (seen, all_seen) = mpsc::channel();
        thread::scope(|scope| {
            for options in consumers {
                let (mut consumer, seen) = (broker.consumer(options).unwrap(), seen.clone());
                scope.spawn(move || {
                    let mut last = None;
                    while let Ok(delivery) = consumer.recv() {
                        let number: u32 = delivery.as_text().unwrap().parse().unwrap();
                        assert!(last.replace(number) < Some(number));
                        delivery.accept().unwrap();
                        seen.send(number).unwrap();
                    }
                });
            }
            send_all(
                broker,
                WORK,
                (0..COUNT).map(|n| Message::text(n.to_string())),
            );
            let numbers = (0..COUNT).map_while(|_| all_seen.recv_timeout(PATIENCE).ok());
            let mut numbers: Vec<_> = numbers.collect();
            broker.shutdown();
            numbers.sort_unstable();
            assert!(numbers.into_iter().eq(0..COUNT));
        });
    });
}

#[test]
fn releases_change_nothing_and_the_third_failure_dead_letters() {
    on_every_shard(THREE_ATTEMPTS, |broker, shard| {
        send(broker, WORK, "A1");
        let mut consumer = broker.consumer(work(shard)).unwrap();
        for _ in 0..10 {
            take(&mut consumer).release().unwrap();
        }
        for count in 1..=3 {
            let delivery = take(&mut consumer);
            assert_eq!(delivery.delivery_count(), count);
            // Dropping it is the same as failing it.
            if count != 2 {
                delivery.fail().unwrap();
            }
        }
        let letter = take(&mut broker.consumer("queue://DLQ").unwrap());
        let reason = Value::String("MaxDeliveryCountExceeded");
        assert_eq!(letter.property("DeadLetterReason"), Some(reason));
        assert_eq!(counters_of(broker, "work").dead_lettered, 1);
    });
}

#[test]
fn rejected_and_undeliverable_messages_are_dead_lettered_with_their_reason() {
    let policy = "[[queue]]\nmatch = 'work'\ndead-letter-non-persistent = false\nundeliverable = 'dead-letter'";
    on_every_shard(policy, |broker, shard| {
        let persistent = |label| price(label).with_persistent(true);
        let messages = [
            price("A1"),
            persistent("A2"),
            persistent("A3").with_id(3_u64),
        ];
        send_all(broker, WORK, messages);
        let mut consumer = broker.consumer(work(shard)).unwrap();
        take(&mut consumer).reject("not kept").unwrap();
        take(&mut consumer).reject("no such account").unwrap();
        take(&mut consumer).undeliverable().unwrap();

        let mut letters = broker.consumer("queue://DLQ").unwrap();
        let [second, third] = [(); 2].map(|()| take(&mut letters));
        let description = second.property("DeadLetterErrorDescription");
        assert_eq!(description, Some("no such account".into()));
        assert_eq!(
            third.property("DeadLetterReason"),
            Some("Undeliverable".into())
        );
        assert!(third.is_persistent() && third.id() == Some(Value::Ulong(3)));
        let queue = counters_of(broker, "work");
        assert_eq!((queue.discarded, queue.dead_lettered), (1, 2));
    });
}

#[test]
fn a_dropped_consumer_fails_what_it_received_and_releases_the_rest() {
    on_every_shard("", |broker, shard| {
        send(broker, WORK, "A1 A2 A3");
        let mut consumer = broker.consumer(work(shard)).unwrap();
        let held = take(&mut consumer);
        assert_eq!(accept(&mut consumer, 1), "A2");
        drop(consumer);
        assert_eq!(counters_of(broker, "work").pending, 2);
        let mut next = broker.consumer(work(shard)).unwrap();
        assert_eq!(kind(held.accept()), ErrorKind::Closed);
        assert_eq!(accept(&mut next, 2), "A1#2 A3");
    });
}

#[test]
fn a_message_that_panics_its_consumer_is_dead_lettered_and_the_next_is_not_blamed() {
    for drops_consumer_first in [false, true] {
        on_every_shard(THREE_ATTEMPTS, |broker, shard| {
            send(broker, WORK, "P1 A2");
            for _ in 0..3 {
                let crashed = catch_unwind(AssertUnwindSafe(|| {
                    let mut consumer = broker.consumer(work(shard)).unwrap();
                    let _delivery = take(&mut consumer);
                    if drops_consumer_first {
                        let _consumer = consumer;
                        std::panic::resume_unwind(Box::new("poison"));
                    }
                    std::panic::resume_unwind(Box::new("poison"));
                }));
                assert!(crashed.is_err());
            }
            assert_eq!(accept(&mut broker.consumer(WORK).unwrap(), 1), "A2");
            assert_eq!(
                accept(&mut broker.consumer("queue://DLQ").unwrap(), 1),
                "P1"
            );
        });
    }
}

#[test]
fn a_delivery_can_be_settled_on_a_shard_and_not_after_a_shutdown() {
    on_every_shard("", |broker, shard| {
        send(broker, WORK, "A1 A2");
        let mut consumer = broker.consumer(work(shard)).unwrap();
        let (mut first, second) = (Some(take(&mut consumer)), take(&mut consumer));
        let (result, results) = mpsc::channel();
        let _handle =
            broker.publish_on_shard(PublishOptions::new("unused").shard(shard), move |_| {
                result.send(first.take().unwrap().release()).unwrap();
                Next::Done
            });
        results.recv_timeout(PATIENCE).unwrap().unwrap();
        assert_eq!(accept(&mut consumer, 1), "A1");
        broker.shutdown();
        assert_eq!(kind(second.accept()), ErrorKind::Shutdown);
        assert_eq!(kind(consumer.recv()), ErrorKind::Shutdown);
        assert_eq!(kind(broker.counters()), ErrorKind::Shutdown);
    });
}

#[test]
fn a_selector_leaves_the_rest_for_others() {
    on_every_shard("", |broker, shard| {
        send(broker, WORK, "A1 B1 A2 B2");
        let mut choosy = broker
            .consumer(work(shard).selector("TICKER = 'B'"))
            .unwrap();
        assert_eq!(accept(&mut choosy, 2), "B1 B2");
        assert_eq!(accept(&mut broker.consumer(WORK).unwrap(), 2), "A1 A2");
    });
}

#[test]
fn a_browse_sees_every_waiting_message_and_then_its_end() {
    on_every_shard("", |broker, shard| {
        let browse = |options: ConsumeOptions| {
            let (mut browser, mut count) = (broker.consumer(options.browse(true)).unwrap(), 0);
            while let Ok(copy) = browser.recv_timeout(PATIENCE) {
                assert_eq!(kind(copy.unwrap().accept()), ErrorKind::Invalid);
                count += 1;
            }
            assert_eq!(kind(browser.try_recv()), ErrorKind::EndOfBrowse);
            count
        };
        assert_eq!(browse(work(shard)), 0);
        send(broker, WORK, &"A1 B1 ".repeat(2500));
        // Credit that runs out before the end, just at it, and never.
        for credit in [1, 7, 5000, 100_000] {
            assert_eq!(browse(work(shard).credit(credit)), 5000);
        }
        assert_eq!(browse(work(shard).selector("TICKER = 'B'")), 2500);
        assert_eq!(counters_of(broker, "work").pending, 5000);
    });
}

#[test]
fn a_higher_priority_goes_first_while_it_has_credit() {
    on_every_shard("", |broker, shard| {
        let mut low = broker.consumer(work(0)).unwrap();
        let mut high = broker
            .consumer(work(shard).consumer_priority(5).credit(2))
            .unwrap();
        send(broker, WORK, "A1 A2 A3 A4");
        assert_eq!(accept(&mut low, 2), "A3 A4");
        assert_eq!(accept(&mut high, 2), "A1 A2");
    });
}

#[test]
fn others_stand_by_until_the_exclusive_consumer_leaves() {
    on_every_shard("", |broker, shard| {
        let mut standby = broker.consumer(work(0)).unwrap();
        let mut only = broker
            .consumer(work(shard).exclusive(true).credit(1))
            .unwrap();
        send(broker, WORK, "A1 A2 A3 A4");
        assert_eq!(accept(&mut only, 3), "A1 A2 A3");
        drop(only);
        assert_eq!(accept(&mut standby, 1), "A4");
    });
}

#[test]
fn a_group_stays_with_one_consumer() {
    on_every_shard("", |broker, shard| {
        let mut consumers = [0, shard].map(|shard| broker.consumer(work(shard)).unwrap());
        let labels = ["A1", "B1", "B2", "A2", "A3", "B3"];
        send_all(
            broker,
            WORK,
            labels.map(|own| price(own).with_group(&own[..1])),
        );
        let mut got = consumers.each_mut().map(|consumer| accept(consumer, 3));
        got.sort();
        assert_eq!(got, ["A1 A2 A3", "B1 B2 B3"]);
    });
}

#[test]
fn a_delay_holds_a_message_once_and_its_other_headers_travel_on() {
    on_every_shard("", |broker, shard| {
        let never = price("A1").with_delay(Duration::MAX);
        let soon = Message::text("A2").with_delay(Duration::from_millis(5));
        let soon = soon
            .with_property("size", 7)
            .with_group("A")
            .with_reply_to("news");
        send_all(broker, WORK, [never, soon]);
        let mut consumer = broker.consumer(work(shard)).unwrap();
        let due = take(&mut consumer);
        assert_eq!(counters_of(broker, "work").pending, 1);

        // If it were delayed again, the next would overtake it.
        let mut subscriber = broker.subscriber("onward").unwrap();
        send_all(broker, "onward", [Message::clone(&due), price("B1")]);
        let again = subscriber.recv().unwrap();
        assert_eq!((again.as_text(), again.group()), (Some("A2"), Some("A")));
        assert_eq!(again.property("size"), Some(Value::Int(7)));
        assert_eq!(again.reply_to().as_deref(), Some("topic://news"));
        assert_eq!((again.id(), again.correlation_id()), (None, None));
    });
}

#[test]
fn flush_reports_each_refused_message_once() {
    on_every_shard(SMALL, |broker, shard| {
        let mut publisher = broker
            .publisher(PublishOptions::new(WORK).shard(shard))
            .unwrap();
        let blockade = Blockade::new(broker, shard);
        (0..4).for_each(|_| publisher.publish(large()).unwrap());
        drop(blockade);
        let error = publisher.flush().unwrap_err();
        assert_eq!((error.kind(), error.refused()), (ErrorKind::Refused, 3));
        assert_says(source(&error), ErrorKind::Limit, "`max-size-bytes`");
        publisher.flush().unwrap();
        let queue = counters_of(broker, "work");
        assert_eq!((queue.entered, queue.refused), (1, 3));
    });
}

#[test]
fn a_publisher_that_never_flushes_is_told_too() {
    on_every_shard(SMALL, |broker, shard| {
        let options = PublishOptions::new(WORK).shard(shard).capacity(1);
        let mut publisher = broker.publisher(options.clone()).unwrap();
        let failure = (0..100_000).find_map(|_| publisher.publish(large()).err());
        assert_eq!(failure.unwrap().kind(), ErrorKind::Refused);

        let (alive, dropped) = mpsc::channel::<()>();
        let source = broker.publish_on_shard(options, move |shard| {
            let _alive = &alive;
            shard.try_publish(large()).unwrap();
            Next::Done
        });
        assert_eq!(
            dropped.recv_timeout(PATIENCE),
            Err(mpsc::RecvTimeoutError::Disconnected)
        );
        // The shard answers only once it has finished ending the function.
        broker.counters().unwrap();
        let ended = source.unwrap().is_running().unwrap_err();
        assert_eq!((ended.kind(), ended.refused()), (ErrorKind::Refused, 1));
    });
}

#[test]
fn a_temporary_queue_ends_with_its_consumer() {
    on_every_shard("", |broker, shard| {
        let mut owner = broker
            .consumer(ConsumeOptions::temporary_queue().shard(shard))
            .unwrap();
        let address = owner.address().to_owned();
        let mut publisher = broker.publisher(&address).unwrap();
        publisher.publish(price("A1")).unwrap();
        assert_eq!(accept(&mut owner, 1), "A1");
        let mut guest = broker.consumer(&address).unwrap();
        drop(owner);

        assert_eq!(kind(guest.recv_timeout(PATIENCE)), ErrorKind::NotFound);
        assert_eq!(kind(broker.publisher(&address)), ErrorKind::NotFound);
        publisher.publish(price("A2")).unwrap();
        let error = publisher.flush().unwrap_err();
        assert_eq!(source::<Error>(&error).kind(), ErrorKind::NotFound);
    });
}

#[test]
fn what_makes_no_sense_is_refused_with_the_remedy() {
    let broker = broker();
    let refusal = |options: ConsumeOptions| broker.consumer(options).unwrap_err();
    let bad_id = broker
        .publisher(WORK)
        .unwrap()
        .publish(price("A1").with_correlation_id(1.5));
    for (error, words) in [
        (refusal("work".into()), "queue://NAME"),
        (refusal("queue://work.*".into()), "wildcard"),
        (refusal(work(0).durable("name")), "only a topic"),
        (
            refusal(ConsumeOptions::new("news").shared("name").browse(true)),
            "only a queue",
        ),
        (
            refusal(ConsumeOptions::temporary_queue().browse(true)),
            "`address`",
        ),
        (refusal(work(0).selector("TICKER =")), "selector"),
        (refusal(work(0).credit(0)), "credit"),
        (refusal(work(2)), "no shard 2"),
        (broker.subscriber(WORK).unwrap_err(), "`consumer`"),
        (bad_id.unwrap_err().into(), "u64"),
    ] {
        assert_says(&error, ErrorKind::Invalid, words);
    }
}
