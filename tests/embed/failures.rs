//! What a program sees of a broker that fails, and what one leaves behind.

#[path = "../support/denial.rs"]
mod denial;

use std::net::TcpStream;
use std::process::Command;
use std::{env, fs};

use denial::{apart, deny, deny_sleep_to_shards};
use freshmq::{Io, Next, PublishOptions, SubscribeOptions};

use crate::*;

fn durable(number: usize) -> Message {
    Message::text(number.to_string()).with_persistent(true)
}

#[test]
fn a_shards_panic_stops_the_whole_broker_with_its_reason_and_loses_nothing_confirmed() {
    for (io, broken) in [(Io::Auto, 0), (Io::Auto, 1), (Io::Epoll, 0), (Io::Epoll, 1)] {
        let data = tempfile::tempdir().unwrap();
        let builder = builder().io(io).listen("127.0.0.1:0").data(data.path());
        let broker = builder.start().unwrap();
        let subscribe = |shard| broker.subscriber(SubscribeOptions::new("quiet").shard(shard));
        let subscribers = [0, 1].map(|shard| subscribe(shard).unwrap());
        let mut publisher = broker.publisher("queue://Q").unwrap();
        let client = TcpStream::connect(broker.listen_addresses()[0]).unwrap();
        broker.health().unwrap();

        let (mut confirmed, mut handles) = (0, Vec::new());
        while publisher.publish(durable(confirmed)).is_ok() && publisher.flush().is_ok() {
            confirmed += 1;
            if confirmed == 3 {
                let options = PublishOptions::new("other").shard(broken);
                handles.push(broker.publish_on_shard(options, |_| {
                    deny_sleep_to_shards();
                    Next::Done
                }));
            }
        }
        let error = broker.health().unwrap_err();
        let words = format!("the broker has stopped, since the thread shard-{broken} has panicked");
        assert!(error.to_string().starts_with(&words), "{error}");
        assert!(error.to_string().contains("Bad file descriptor"), "{error}");
        let is_same = |other| assert_says(&other, ErrorKind::Failed, &error.to_string());
        for mut subscriber in subscribers {
            is_same(subscriber.recv_timeout(PATIENCE).unwrap_err());
        }
        is_same(publisher.flush().unwrap_err());
        is_same(broker.counters().unwrap_err());
        is_same(broker.subscriber("quiet").unwrap_err());

        // It gives the directory up by itself.
        drop(client);
        let successor = until(|| crate::builder().data(data.path()).start().ok());
        let numbers = Vec::from_iter((0..confirmed).map(|number| number.to_string()));
        let mut consumer = successor.consumer("queue://Q").unwrap();
        assert_eq!(accept(&mut consumer, confirmed), numbers.join(" "));
    }
}

#[test]
fn a_panic_inside_the_broker_does_not_pass_for_that_of_the_function_which_publishes() {
    struct Body;

    impl AsRef<[u8]> for Body {
        fn as_ref(&self) -> &[u8] {
            b"nobody wants it"
        }
    }

    impl Drop for Body {
        fn drop(&mut self) {
            panic!("amid the engine's work");
        }
    }

    let broker = builder().shards(1).start().unwrap();
    let mut bystander = broker.subscriber("quiet").unwrap();
    let _source = broker.publish_on_shard("plain", move |out| {
        let _ = out.try_publish(Message::new(bytes::Bytes::from_owner(Body)));
        Next::Done
    });
    let reason = "the thread shard-0 has panicked: amid the engine's work";
    let error = bystander.recv_timeout(PATIENCE).unwrap_err();
    assert_says(&error, ErrorKind::Failed, reason);
}

#[test]
fn a_failed_sync_is_the_error_of_the_flush_that_waited_for_it() {
    let data = tempfile::tempdir().unwrap();
    // An empty store that exists opens without that call.
    drop(builder().data(data.path()).start().unwrap());
    let broker = apart(|| {
        deny(&[(libc::SYS_fdatasync, None)], libc::EIO);
        builder().data(data.path()).start().unwrap()
    });
    let flushed = broker.publisher("queue://Q").and_then(|mut publisher| {
        let _ = publisher.publish(durable(0));
        publisher.flush()
    });
    for error in [flushed.unwrap_err(), broker.health().unwrap_err()] {
        assert_says(
            &error,
            ErrorKind::Failed,
            "since the store has failed: cannot sync",
        );
    }
}

#[test]
fn a_broker_that_is_shut_down_closes_its_descriptors() {
    const ALONE: &str = "FRESHMQ_TEST_IS_ALONE";
    if env::var_os(ALONE).is_none() {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([
            "--exact",
            "failures::a_broker_that_is_shut_down_closes_its_descriptors",
        ]);
        let printed = String::from_utf8(command.env(ALONE, "1").output().unwrap().stdout).unwrap();
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    // glommio never closes the eventfd of an executor that has had a task.
    for (io, kept) in [(Io::Epoll, 0), (Io::Auto, 2)] {
        let before = descriptors();
        let broker = builder().io(io).listen("127.0.0.1:0").start().unwrap();
        let subscriber = broker.subscriber("plain").unwrap();
        send(&broker, "plain", "A1");
        drop((subscriber, broker));
        until(|| (descriptors() <= before + kept).then_some(()));
    }
}
