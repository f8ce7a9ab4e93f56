//! `sub` on durable and shared subscriptions.

use crate::process::{Broker, Process};

#[test]
fn a_durable_subscription_keeps_messages_until_it_is_unsubscribed() {
    let broker = Broker::start("");
    for (kind, owner) in [
        ("--durable=d", &["--client-id=desk"][..]),
        ("--shared-durable=d", &["--client-id=desk"]),
        ("--shared-durable=d", &[]),
    ] {
        let read = |until| broker.read(&[&["T", kind, until], owner].concat());
        let unsubscribe = || broker.sub(&[&["--unsubscribe=d"], owner].concat());
        read("--idle-exit=1ms");
        broker.publish(&["T", "a", "b"]).exits_with(0);
        assert_eq!(read("--count=1"), ["T #1 | a"]);
        assert_eq!(read("--count=1"), ["T #2 | b"]);
        unsubscribe().exits_with(0);
        let log = unsubscribe().exits_with(1);
        assert!(log.contains("amqp:not-found"), "{log}");
    }
}

#[test]
fn the_readers_of_a_shared_subscription_get_each_message_once() {
    let broker = Broker::start("");
    let readers = [(); 2].map(|()| broker.subscribe(&["T", "--shared=s", "--count=1"]));
    broker.publish(&["T", "a", "b"]).exits_with(0);
    let mut lines = readers.map(|mut reader| reader.line());
    lines.sort();
    assert_eq!(lines, ["T #1 | a", "T #2 | b"]);
}

#[test]
fn a_way_of_reading_that_cannot_work_is_refused_before_connecting() {
    for (options, code, words) in [
        (&["T", "--durable=d"][..], 2, "--client-id"),
        (&["T", "--shared=a|b"], 2, "no `|`"),
        (&["T", "--unsubscribe=d"], 2, "cannot be used with"),
        (&["T", "--browse"], 1, "only a queue"),
        (&["queue://Q", "--shared=s"], 1, "only a topic"),
    ] {
        let log = Process::start(&[&["sub", "--url=unused"], options].concat()).exits_with(code);
        assert!(log.contains(words), "{log}");
    }
}
