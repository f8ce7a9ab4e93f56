//! The settings of queues and topics, given in code.

use freshmq::{ConsumeOptions, Eviction, SubscribeOptions};

use crate::*;

#[test]
fn exact_names_are_declared_and_nothing_else_is_created_without_auto_create() {
    let policies = "[[queue]]\nmatch = ['>', 'orders']\nauto-create = false
                    [[topic]]\nmatch = '>'\nauto-create = false";
    let builder = builder()
        .policies(policies)
        .topic("news", TopicPolicy::new());
    let broker = builder.start().unwrap();
    let counters = broker.counters().unwrap();
    assert!(counters.queues.keys().eq(["orders"]) && counters.topics.keys().eq(["news"]));
    let errors = [
        broker.publisher("queue://other").unwrap_err(),
        broker.consumer("queue://other").unwrap_err(),
        broker.publisher("other").unwrap_err(),
        broker.subscriber("other").unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.kind() == ErrorKind::NotFound),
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
        (
            builder().topic("queue://a", TopicPolicy::new()),
            "`policies`",
        ),
    ] {
        let error = builder.start().unwrap_err();
        assert_says(&error, ErrorKind::Invalid, words);
    }
    let idle = builder().policies("[[queue]]\nmatch = 'a'\nredelivery-jitter = 0.5");
    assert!(idle.notes()[0].starts_with("policies:3: `redelivery-jitter` has no effect"));
}

#[test]
fn a_topics_policy_is_checked_as_its_entry_in_a_file_is() {
    let (new, oldest) = (TopicPolicy::new, Eviction::Oldest);
    for (policy, words) in [
        (new().key(" "), "`key` cannot be"),
        (
            new().key("TICKER").eviction(oldest),
            "`eviction` contradicts",
        ),
        (
            new().pending_limit(usize::MAX - 1),
            "`pending-limit` cannot be",
        ),
        (new().pending_bytes_max(0), "`pending-bytes-max` cannot be"),
        (
            new().eviction_grace(Duration::MAX),
            "`eviction-grace` cannot be",
        ),
        (new().shard(usize::MAX), "`shard` cannot be"),
    ] {
        let error = builder().topic("P", policy).start().unwrap_err();
        assert_says(
            &error,
            ErrorKind::Invalid,
            &format!("the policy of \"P\": {words}"),
        );
    }
    let unlimited = new().pending_limit(usize::MAX).pending_bytes_max(1 << 20);
    let idle = builder().topic("P", unlimited.eviction_grace(Duration::from_micros(1500)));
    assert!(idle.notes()[0].contains("`eviction-grace` has no effect"));
    idle.start().unwrap();
}

#[test]
fn a_topics_name_and_key_stay_text() {
    let (name, key) = ("a'\"\\\n[[queue]]", "b'\"\nretain = 1");
    let policy = TopicPolicy::new().key(key).retain(true);
    let broker = builder().topic(name, policy).start().unwrap();
    let keyed = ["A", "B", "A"].map(|value| Message::default().with_property(key, value));
    send_all(&broker, name, keyed);
    assert_eq!(broker.counters().unwrap().topics[name].retained, 2);
}

#[test]
fn eviction_chooses_which_pending_message_goes() {
    for (eviction, left) in [
        (Eviction::Oldest, "C1"),
        (Eviction::OldestLowestPriority, "B1"),
    ] {
        let policy = TopicPolicy::new().eviction(eviction).pending_limit(1);
        let broker = builder().shards(1).topic("P", policy).start().unwrap();
        let mut slow = broker
            .subscriber(SubscribeOptions::new("P").credit(1))
            .unwrap();
        for message in [price("A1"), price("B1").with_priority(9), price("C1")] {
            send_all(&broker, "P", [message]);
        }
        until(|| (broker.counters().unwrap().subscriptions[0].messages.evicted == 1).then_some(()));
        assert_eq!([next(&mut slow), next(&mut slow)], ["A1", left]);
    }
}
