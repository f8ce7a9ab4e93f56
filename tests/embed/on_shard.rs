//! A program's functions on a shard's thread.

use std::sync::{Arc, mpsc};
use std::thread;

use freshmq::{Next, PublishOptions, SubscribeOptions};

use crate::*;

#[test]
fn a_source_and_a_callback_on_one_shard_share_its_thread() {
    let broker = broker();
    let (sender, received) = mpsc::channel();
    let _callback = broker.subscribe_on_shard("plain", move |delivery| {
        let there = format!("{:?}", thread::current().id());
        sender.send((delivery, there)).unwrap();
    });
    let mut numbers = (0..1000).peekable();
    let source = broker.publish_on_shard("plain", move |out| {
        let here = format!("{:?}", thread::current().id());
        while let Some(&number) = numbers.peek() {
            match out.try_publish(Message::text(&here).with_property("n", number)) {
                Err(error) if error.kind() == ErrorKind::Full && number % 2 == 0 => {
                    return Next::Turn;
                }
                Err(_) => return Next::After(Duration::from_millis(1)),
                Ok(()) => numbers.next(),
            };
            if number == 500 {
                return Next::After(Duration::from_millis(1));
            }
        }
        Next::Done
    });
    for number in 0..1000 {
        let (delivery, there) = received.recv_timeout(PATIENCE).unwrap();
        assert_eq!(delivery.property("n"), Some(number.into()));
        assert_eq!(delivery.as_text(), Some(&*there));
    }
    assert!(!source.unwrap().is_running().unwrap());
}

#[test]
fn a_callback_that_panics_loses_only_its_own_subscription() {
    struct PanicsWhenDropped;

    impl Drop for PanicsWhenDropped {
        fn drop(&mut self) {
            panic!("and again");
        }
    }

    let broker = builder().shards(1).start().unwrap();
    let ((sender, calls), captured) = (mpsc::channel(), PanicsWhenDropped);
    let broken = broker.subscribe_on_shard("plain", move |delivery| {
        let _ = &captured;
        sender.send(()).unwrap();
        assert_ne!(delivery.as_text(), Some("A2"));
    });
    let mut healthy = broker.subscriber("plain").unwrap();
    let mut publisher = broker.publisher("plain").unwrap();
    for label in ["A1", "A2", "A3"] {
        publisher.publish(price(label)).unwrap();
    }
    assert_eq!(calls.iter().count(), 2);
    publisher.publish(price("A4")).unwrap();
    assert_eq!(
        [(); 4].map(|()| next(&mut healthy)),
        ["A1", "A2", "A3", "A4"]
    );
    assert_eq!(kind(broken.unwrap().is_running()), ErrorKind::Panicked);
}

#[test]
fn what_a_source_published_before_it_panicked_is_delivered() {
    let broker = broker();
    let mut subscriber = broker.subscriber("plain").unwrap();
    let source = broker.publish_on_shard("plain", |out| {
        out.try_publish(price("A1")).unwrap();
        panic!("a bug in the program");
    });
    assert_eq!(next(&mut subscriber), "A1");
    assert_eq!(kind(source.unwrap().is_running()), ErrorKind::Panicked);
}

#[test]
fn a_waker_that_panics_loses_only_its_own_subscription() {
    struct Broken;

    impl std::task::Wake for Broken {
        fn wake(self: Arc<Self>) {
            panic!("a bug in the executor");
        }
    }

    let broker = broker();
    let [mut broken, mut healthy] = [(); 2].map(|()| broker.subscriber("plain").unwrap());
    let waker = Arc::new(Broken).into();
    assert!(
        broken
            .poll_recv(&mut std::task::Context::from_waker(&waker))
            .is_pending()
    );
    let mut publisher = broker.publisher("plain").unwrap();
    for label in ["A1", "A2"] {
        publisher.publish(price(label)).unwrap();
        assert_eq!(next(&mut healthy), label);
    }
    assert_eq!(kind(broken.try_recv()), ErrorKind::Panicked);
}

#[test]
fn dropping_the_handle_drops_the_function() {
    let broker = broker();
    let (sender, closed) = mpsc::channel::<()>();
    let (one, two) = (sender.clone(), sender);
    let callback = broker.subscribe_on_shard("plain", move |_| drop(one.clone()));
    let source = broker.publish_on_shard("plain", move |_| {
        let _ = &two;
        Next::After(Duration::MAX)
    });
    drop((callback.unwrap(), source.unwrap()));
    assert_eq!(
        closed.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[test]
fn a_callback_can_publish_but_is_refused_any_wait() {
    let broker = Arc::new(broker());
    let mut orders = broker.subscriber("orders").unwrap();
    let options = PublishOptions::new("orders").capacity(1).shard(0);
    let mut publisher = broker.publisher(options).unwrap();
    let mut quiet = broker.subscriber("quiet").unwrap();
    let (own, (sender, errors)) = (broker.clone(), mpsc::channel());
    let options = SubscribeOptions::new("plain").shard(0);
    let _handle = broker.subscribe_on_shard(options, move |delivery| {
        publisher.publish(delivery.into_message()).unwrap();
        sender.send(kind(publisher.publish(price("B1")))).unwrap();
        sender.send(kind(publisher.flush())).unwrap();
        sender.send(kind(quiet.recv())).unwrap();
        sender.send(kind(own.subscriber("more"))).unwrap();
    });
    broker
        .publisher("plain")
        .unwrap()
        .publish(price("A1"))
        .unwrap();
    assert_eq!(next(&mut orders), "A1");
    assert_eq!(
        errors.try_iter().collect::<Vec<_>>(),
        [ErrorKind::OnShard; 4]
    );
    broker.shutdown();
}
