//! How destinations come and go, and the limits on them.

use freshmq::codec::amqp::Properties;
use freshmq::engine::Tally;

use crate::harness::*;

const TEMPORARY_KINDS: [&str; 2] = ["temporary-queue", "temporary-topic"];

fn temporary(sim: &mut Sim, kind: &str) -> (PeerId, String) {
    let owner = sim.attach(HOME, &creator(kind));
    (owner, sim[owner].address.clone().unwrap())
}

#[test]
fn without_auto_create_only_what_is_declared_exists() {
    let entry = |kind| format!("[[{kind}]]\nmatch = ['>', 'known']\nauto-create = false\n");
    let mut sim = Sim::with_config(3, 2, &(entry("queue") + &entry("topic")));
    let relay = sim.attach(PUBLISHERS, &sender(None));
    for want in EVERY_KIND {
        let (feed, worker) = sim.pair(want, 1);
        sim.send(relay, Price::new("A1").to(want.address));
        for error in [
            &sim[feed].detached,
            &sim[worker].detached,
            &sim[relay].last_outcome(),
        ] {
            assert_error(error, NOT_FOUND, "`auto-create`");
        }
    }
    assert_eq!(
        (&*sim.existing(), sim.totals().refused),
        ("queue://known topic://known", 5)
    );
    for address in ["queue://known", "topic://known"] {
        let (feed, worker) = sim.pair(address, 1);
        sim.publish(feed, "A1");
        assert_eq!(sim.got(worker), "A1");
    }
}

#[test]
fn a_destination_is_deleted_once_nobody_has_used_it_for_the_idle_time() {
    for address in [QUEUE, TOPIC] {
        for last in 0..2 {
            let mut sim = Sim::with_handling("idle-delete = '1s'");
            let users: [_; 2] = sim.pair(address, 1).into();
            sim.act(users[1 - last], Peer::detach);
            sim.advance(ms(5000));
            sim.act(users[last], Peer::unplug);
            sim.advance(ms(999));
            assert_eq!(sim.existing(), address);
            sim.advance(ms(1));
            assert_eq!(sim.existing(), "");
        }
    }
}

#[test]
fn messages_and_subscriptions_keep_a_destination_from_being_idle() {
    let mut sim = Sim::with_handling("idle-delete = '1s'");
    let relay = sim.attach(PUBLISHERS, &sender(None));
    sim.send(relay, Price::new("A1").to(QUEUE).ttl_ms(5000));
    sim.send(relay, Price::new("B1").to("topic://later").delay_ms(5000));
    sim.collect(DURABLE);
    sim.advance(ms(5999));
    assert_eq!(
        sim.existing(),
        "queue://orders sim:audit topic://later topic://prices"
    );
    sim.advance(ms(1));
    assert_eq!(sim.existing(), "sim:audit topic://prices");
}

#[test]
fn a_relayed_message_brings_back_a_destination_that_was_deleted() {
    let mut sim = Sim::with_queue("idle-delete = '1s'");
    let relay = sim.attach(PUBLISHERS, &sender(None));
    for label in ["A1", "A2"] {
        sim.send(relay, Price::new(label).to(QUEUE));
        assert_eq!(sim.collect(QUEUE), label);
        sim.advance(ms(1000));
        assert_eq!(sim.existing(), "");
    }
    assert_eq!(sim.totals().queues.settled, 2);
}

#[test]
fn a_wildcard_subscriber_keeps_the_topics_that_it_matches() {
    let mut sim = Sim::with_handling("idle-delete = '1s'");
    let all = sim.consumer("topic://>", AMPLE);
    let relay = sim.attach(PUBLISHERS, &sender(None));
    for label in ["A1", "A2"] {
        sim.send(relay, Price::new(label).to(TOPIC));
        sim.advance(ms(5000));
        assert_eq!([sim.got(all), sim.existing()], [label, TOPIC]);
    }
}

#[test]
fn an_exact_name_with_an_idle_time_is_not_declared() {
    let config = "[[queue]]\nmatch = 'kept'\n[[queue]]\nmatch = 'DLQ'\nidle-delete = '1s'";
    let mut sim = Sim::with_config(3, 2, config);
    assert_eq!(sim.existing(), "queue://kept");
    let (feed, worker) = sim.pair("queue://kept", 1);
    sim.publish(feed, "A1");
    sim.settle(worker, "A1", REJECTED);
    assert_eq!(sim.collect(DLQ), "A1:Rejected");
    sim.advance(ms(1000));
    assert_eq!(sim.existing(), "queue://kept");
}

#[test]
fn a_request_is_answered_over_a_temporary_queue_on_another_shard() {
    for shard in 0..3 {
        let mut sim = Sim::with_queue("");
        let asker = sim.consumer(from("").dynamic().on(shard), 1);
        let address = sim[asker].address.clone().unwrap();
        assert!(address.starts_with("$temp."), "{address}");
        let (feed, server) = sim.pair(from(QUEUE).on((shard + 1) % 3), 1);
        let mut request = Price::new("question");
        request.properties = Some(Properties {
            reply_to: Some(&address),
            ..Properties::default()
        });
        sim.send(feed, request);
        let reply_to = sim[server]
            .delivery("question")
            .properties()
            .reply_to
            .unwrap()
            .to_owned();
        let relay = sim.attach_beside(server, &sender(None));
        sim.send(relay, Price::new("answer").to(&reply_to));
        assert_eq!(sim.got(asker), "answer");
    }
}

#[test]
fn a_temporary_destination_goes_with_its_messages_when_its_creator_does() {
    for kind in TEMPORARY_KINDS {
        for leave in [Peer::close_link, Peer::close, Peer::unplug] {
            let mut sim = Sim::with_handling("");
            let (owner, address) = temporary(&mut sim, kind);
            let (feed, worker) = sim.pair(&*address, 1);
            sim.publish(feed, "A1 A2");
            sim.send(feed, Price::new("A3").delay_ms(1000));
            assert_eq!(sim.got(worker), "A1");
            sim.act(owner, leave);
            assert_error(&sim[worker].detached, "amqp:resource-deleted", "deleted");
            let totals = sim.totals();
            assert_eq!((&*sim.existing(), totals.held_bytes), ("", 0));
            assert_eq!(
                totals.queues.discarded + totals.subscriptions.discarded + totals.topics.unrouted,
                3
            );

            sim.publish(feed, "A4");
            let (late_feed, late) = sim.pair(&*address, 1);
            for error in [
                &sim[feed].last_outcome(),
                &sim[late_feed].detached,
                &sim[late].detached,
            ] {
                assert_error(error, NOT_FOUND, "temporary");
            }
        }
    }
}

#[test]
fn a_temporary_destination_is_never_idle_and_needs_no_auto_create() {
    for policy in ["idle-delete = '1s'", "auto-create = false"] {
        let entry = |kind| format!("[[{kind}]]\nmatch = ['>', '$temp.>']\n{policy}\n");
        let mut sim = Sim::with_config(3, 2, &(entry("queue") + &entry("topic")));
        let addresses = TEMPORARY_KINDS.map(|kind| temporary(&mut sim, kind).1);
        sim.advance(ms(5000));
        for address in addresses {
            let (feed, worker) = sim.pair(&*address, 1);
            sim.publish(feed, "A1");
            assert_eq!(sim.got(worker), "A1");
        }
    }
}

#[test]
fn no_wildcard_or_named_subscription_gets_a_temporary_topics_messages() {
    let mut sim = Sim::with_handling("");
    let early = sim.consumer("topic://>", AMPLE);
    let address = format!("topic://{}", temporary(&mut sim, "temporary-topic").1);
    let late = sim.consumer(from("topic://>").durable("all"), AMPLE);
    let (feed, named) = sim.pair(from(&address).durable("audit"), AMPLE);
    assert_error(&sim[named].detached, "amqp:not-implemented", "temporary");
    sim.publish(feed, "A1");
    assert_eq!([sim.got(early), sim.got(late)], ["", ""]);
    assert_eq!(sim.totals().topics.unrouted, 1);
}

#[test]
fn a_full_queue_refuses_messages_until_some_are_settled() {
    let mut sim = Sim::with_queue("max-size-bytes = '2KiB'");
    let (feed, worker) = sim.pair(QUEUE, AMPLE);
    for label in ["A1", "A2", "A3"] {
        sim.send(feed, Price::new(label).padding(1000));
    }
    assert_error(&sim[feed].last_outcome(), OVER_LIMIT, "`max-size-bytes`");
    sim.settle(worker, "A1", ACCEPTED);
    sim.publish(feed, "A4");
    assert_eq!(sim.got(worker), "A1 A2 A4");
    let [
        Tally::Queue {
            consumers,
            refused,
            counters,
            ..
        },
    ] = sim.tallies()[..]
    else {
        panic!("{:?}", sim.tallies());
    };
    assert_eq!((consumers, refused, counters.entered), (1, 1, 3));
}

#[test]
fn queues_and_named_subscriptions_share_one_limit_on_a_shard() {
    let mut sim = Sim::with_entries("queues-max = 2", "", "");
    sim.consumer(QUEUE, 1);
    let shared = sim.consumer(SHARED, 1);
    for want in [from("queue://more"), DURABLE] {
        let refused = sim.consumer(want, 1);
        assert_error(&sim[refused].detached, OVER_LIMIT, "`queues-max`");
    }
    sim.act(shared, Peer::detach);
    let admitted = sim.consumer(DURABLE, 1);
    assert_eq!(sim[admitted].detached, None);
}

#[test]
fn an_idle_queue_goes_with_a_few_messages_only_if_it_has_had_a_consumer() {
    let mut sim = Sim::with_queue("idle-delete = '1s'\nidle-delete-messages-max = 1");
    for (name, labels, is_consumed) in [
        ("few", "A1", true),
        ("many", "A1 A2", true),
        ("new", "A1", false),
    ] {
        let address = format!("queue://{name}");
        if is_consumed {
            sim.collect(&*address);
        }
        let feed = sim.publisher(&address);
        sim.publish(feed, labels);
        sim.act(feed, Peer::detach);
    }
    sim.advance(seconds(1));
    assert_eq!(sim.existing(), "queue://many queue://new");
    assert_eq!(sim.totals().queues.discarded, 1);
}
