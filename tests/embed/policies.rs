//! The settings of queues and topics, given in code.

use freshmq::{ConsumeOptions, Error};

use crate::*;

#[test]
fn exact_names_are_declared_and_nothing_else_is_created_without_auto_create() {
    let policies = "[[queue]]\nmatch = ['>', 'orders']\nauto-create = false
                    [[topic]]\nmatch = '>'\nauto-create = false";
    let builder = builder().policies(policies).topic("news", Policy::oldest());
    let broker = builder.start().unwrap();
    let counters = broker.counters().unwrap();
    assert!(counters.queues.keys().eq(["orders"]) && counters.topics.keys().eq(["news"]));
    let errors = [
        broker.publisher("queue://other").unwrap_err(),
        broker.consumer("queue://other").unwrap_err(),
        broker.publisher("other").unwrap_err(),
        broker.subscribe("other").unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Error::NotFound(_))),
        "{errors:?}"
    );
}

#[test]
fn a_later_entry_replaces_an_earlier_one_and_its_declaration() {
    let builder = builder()
        .policies("[[queue]]\nmatch = ['kept', 'last']\nring-size = 1")
        .policies("[[queue]]\nmatch = 'last'\nlast-value-key = 'TICKER'\nidle-delete = '1h'");
    let broker = builder.start().unwrap();
    assert!(broker.counters().unwrap().queues.keys().eq(["kept"]));
    for (queue, count, left) in [("queue://kept", 1, "A2"), ("queue://last", 2, "A2 B1")] {
        send(&broker, queue, "A1 B1 A2");
        assert_eq!(accept(&mut broker.consumer(queue).unwrap(), count), left);
    }
}

#[test]
fn a_topics_entry_governs_its_subscriptions_and_a_queues_its_expiry() {
    let policies = "[[topic]]\nmatch = 'news'\nattempts-max = 1\ndead-letter = 'dead.{name}'
                    [[queue]]\nmatch = 'work'\nttl-max = '1ms'\nexpiry-address = 'late'";
    on_every_shard(policies, |broker, shard| {
        let options = ConsumeOptions::new("news").durable("desk").shard(shard);
        let mut consumer = broker.consumer(options).unwrap();
        send(broker, "news", "A1");
        take(&mut consumer).fail().unwrap();
        assert_eq!(
            accept(&mut broker.consumer("queue://dead.news").unwrap(), 1),
            "A1"
        );

        send(broker, "queue://work", "B1");
        assert_eq!(
            accept(&mut broker.consumer("queue://late").unwrap(), 1),
            "B1"
        );
        assert_eq!(counters_of(broker, "work").expired, 1);
    });
}

#[test]
fn forwards_and_virtual_topics_add_to_those_given_earlier() {
    let builder = builder()
        .policies("[[forward]]\nfrom = 'queue://in'\nto = 'queue://audit'")
        .policies("[[virtual-topic]]\nmatch = 'news'\n[[queue]]\nmatch = 'Consumer.A.news'")
        .policies("[[forward]]\nfrom = 'queue://in'\nto = 'topic://news'");
    let broker = builder.start().unwrap();
    send(&broker, "queue://in", "A1");
    for queue in ["queue://audit", "queue://Consumer.A.news"] {
        assert_eq!(accept(&mut broker.consumer(queue).unwrap(), 1), "A1");
    }
}

#[test]
fn mistakes_and_idle_settings_are_reported_as_a_files_are() {
    for (builder, words) in [
        (
            builder().policies("[[queue]]\nmatch = 'a'\nattempts-max = 0"),
            "policies:3: `attempts-max`",
        ),
        (
            builder().policies("[[queue]]\nmatch = 'a'\nshard = 2"),
            "pinned to shard 2",
        ),
        (
            builder().policies("\nshards = 1"),
            "policies:2: `shards` is outside",
        ),
        (builder().policies("[[queue"), "not valid TOML"),
        (builder().topic("queue://a", Policy::oldest()), "`policies`"),
    ] {
        let error = builder.start().unwrap_err();
        assert!(
            matches!(&error, Error::Invalid(text) if text.contains(words)),
            "{error}"
        );
    }
    let idle = builder().policies("[[queue]]\nmatch = 'a'\nredelivery-jitter = 0.5");
    assert!(idle.notes()[0].starts_with("policies:3: `redelivery-jitter` has no effect"));
}
