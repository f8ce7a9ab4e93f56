//! A client that reconnects, perhaps on another shard, and says again what was not answered.

use AckKind::*;

use super::*;

fn first(sim: &mut Sim) -> Client {
    let mut client = Client::failover(sim, 0, "desk", false);
    client.is_persistent = true;
    client
}

/// Its next message has this sequence number.
fn back(sim: &mut Sim, shard: usize, sequence: i64) -> Client {
    let mut client = Client::failover(sim, shard, "desk", true);
    (client.is_persistent, client.sequence) = (true, sequence - 1);
    client
}

#[test]
fn a_repeated_send_is_confirmed_and_dropped_on_whichever_shard_it_comes() {
    for want in EVERY_KIND {
        let mut sim = Sim::with_queue("");
        let consumer = sim.consumer(want, AMPLE);
        first(&mut sim).send(&mut sim, want.address, "A1 A2");
        assert_eq!(back(&mut sim, 1, 2).send(&mut sim, want.address, "A2"), OK);
        assert_eq!(
            back(&mut sim, 2, 1).send(&mut sim, want.address, "A1 A2 A3"),
            OK
        );
        assert_eq!(sim.got(consumer), "A1 A2 A3");
    }
}

#[test]
fn so_is_a_whole_cache_of_them_through_composites_and_forwards() {
    let forward = "[[forward]]\nfrom = 'queue://a'\nto = ['queue://copy']";
    let (mut sim, all) = (Sim::with_config(3, 2, forward), series("A", 1..400));
    first(&mut sim).post(&mut sim, "queue://a,b", &series("A", 1..300));
    back(&mut sim, 2, 1).post(&mut sim, "queue://a,b", &all);
    for address in ["queue://a", "queue://b", "queue://copy"] {
        assert_eq!(sim.collect(address), all);
    }
}

#[test]
fn other_senders_and_messages_out_of_order_are_no_repeats() {
    let mut sim = Sim::with_queue("");
    let mut client = back(&mut sim, 0, 500);
    for (sequence, label) in [(500, "A1"), (499, "A2"), (7, "A3"), (499, "A2")] {
        client.sequence = sequence - 1;
        client.send(&mut sim, QUEUE, label);
    }
    let mut other = Client::failover(&mut sim, 0, "other", true);
    other.sequence = 499;
    other.send(&mut sim, QUEUE, "B1");
    assert_eq!(sim.collect(QUEUE), "A1 A2 A3 B1");
}

#[test]
fn a_send_that_was_refused_is_no_repeat_however_long_ago_that_was() {
    for later in [1, 200] {
        let mut sim = Sim::with_queue("max-size-messages = 1\nwhen-full = 'fail'");
        let mut client = first(&mut sim);
        assert_ne!(client.send(&mut sim, QUEUE, "A1 A2"), OK);
        let consumer = sim.consumer(from(QUEUE).presettled(), AMPLE);
        assert_eq!(client.send(&mut sim, QUEUE, &series("B", 0..later)), OK);
        sim.got(consumer);
        assert_eq!(back(&mut sim, 2, 2).send(&mut sim, QUEUE, "A2"), OK);
        assert_eq!(sim.got(consumer), "A2");
    }
}

#[test]
fn a_repeat_of_a_send_that_still_waits_for_room_waits_too_and_one_of_them_enters() {
    for shards in [(0, 2), (2, 0)] {
        let mut sim = Sim::with_queue("max-size-messages = 1\nwhen-full = 'block'");
        Client::writer(&mut sim).send(&mut sim, QUEUE, "B1");
        assert_eq!(
            back(&mut sim, shards.0, 1).send(&mut sim, QUEUE, "A1"),
            WAITING
        );
        let mut client = back(&mut sim, shards.1, 1);
        assert_eq!(client.send(&mut sim, QUEUE, "A1"), WAITING);
        let consumer = sim.consumer(from(QUEUE).presettled(), AMPLE);
        sim.advance(ms(100));
        assert_eq!(
            (sim.got(consumer), client.last_answer(&mut sim)),
            ("B1 A1".into(), OK.into())
        );
    }
}

#[test]
fn a_repeat_is_not_confirmed_before_the_first_is_on_disk() {
    let mut sim = Sim::with_queue("").stored();
    let mut client = first(&mut sim);
    sim.freeze_disk(HOME);
    client.send(&mut sim, QUEUE, "A1");
    let mut other = Client::failover(&mut sim, 2, "other", true);
    (other.name, other.is_persistent) = ("desk", true);
    assert_eq!(other.send(&mut sim, QUEUE, "A1"), WAITING);
    sim.thaw_disk(HOME);
    assert_eq!(other.last_answer(&mut sim), OK);
    assert_eq!(sim.collect(QUEUE), "A1");
}

#[test]
fn across_a_crash_a_persistent_message_enters_once_whether_or_not_it_had_been_written() {
    for (want, seed) in LASTING
        .into_iter()
        .flat_map(|want| seeds(0..sized(4, 8)).map(move |seed| (want, seed)))
    {
        let mut sim = Sim::with_queue("").stored_on(seed, DISK_BYTES);
        sim.collect(want);
        let mut client = first(&mut sim);
        client.send(&mut sim, want.address, "A1");
        client.write_message(&mut sim, (want.address, "A2", true), |_| {});
        for _ in 0..seed % 4 {
            for shard in 0..3 {
                sim.turn(shard);
                sim.turn_disk(shard);
            }
        }
        sim.cut_power();
        assert_eq!(
            back(&mut sim, 2, 1).send(&mut sim, want.address, "A1 A2 A3"),
            OK
        );
        assert_eq!(sim.collect(want), "A1 A2 A3", "seed {seed}");
    }
}

#[test]
fn that_holds_after_the_message_is_consumed_and_under_another_count_of_shards() {
    let mut sim = Sim::with_config(3, 2, "").stored();
    first(&mut sim).send(&mut sim, QUEUE, "A1 A2");
    assert_eq!(sim.collect(QUEUE), "A1 A2");
    for shards in [5, 4] {
        sim.rest_disks();
        sim.restart(shards).unwrap();
        back(&mut sim, 0, 2).send(&mut sim, QUEUE, "A2 A3");
    }
    assert_eq!(
        (sim.collect(QUEUE), sim.existing()),
        ("A3".into(), QUEUE.into())
    );
}

#[test]
fn a_home_forgets_idle_senders_first_when_it_has_too_many() {
    let mut sim = Sim::with_config(1, 2, "").stored();
    first(&mut sim).send(&mut sim, QUEUE, "C1");
    let mut client = Client::failover(&mut sim, 0, "desk", true);
    let mut send_as = |sim: &mut Sim, sender, label| {
        client.write_message(sim, (TOPIC, label, false), |own| {
            (
                own.message_id.producer_id.value,
                own.message_id.producer_sequence,
            ) = (sender, 1);
        });
    };
    for sender in 0..66_000 {
        send_as(&mut sim, sender, "A1");
        if sender % 10_000 == 0 {
            send_as(&mut sim, 0, "A1");
        }
    }
    sim.run();
    let subscriber = sim.consumer(from(TOPIC).on(0), AMPLE);
    for (sender, label) in [(0, "B1"), (1, "B2"), (65_000, "B3")] {
        send_as(&mut sim, sender, label);
    }
    assert_eq!(sim.got(subscriber), "B2");

    // The store has forgotten too.
    sim.rest_disks();
    sim.restart(1).unwrap();
    back(&mut sim, 0, 1).send(&mut sim, QUEUE, "C1");
    assert_eq!(sim.collect(from(QUEUE).on(0)), "C1 C1");
}

#[test]
fn a_client_takes_over_from_its_dead_connection_and_finds_all_of_it_free() {
    let mut sim = Sim::with_queue("");
    let mut old = first(&mut sim);
    old.subscribe(&mut sim, KINDS[1], 5);
    old.change(&mut sim, DestinationOperation::Add, "temp-queue://desk:1");
    old.send(&mut sim, TOPIC, "A1");
    old.begin(&mut sim);
    old.post(&mut sim, QUEUE, "B1");

    // It replays all that at once, and waits for no answer.
    let mut new = Client::socket(&mut sim, 2, "desk");
    for bytes in &old.written {
        sim[new.peer].write(bytes);
    }
    assert_eq!(new.got(&mut sim), "A1#1");
    assert!((2..=5).all(|id| new.answer(&mut sim, id) == OK));
    assert!(old.is_closed(&mut sim) && old.errors.is_empty());
    new.transaction = old.transaction;
    new.tell(&mut sim, new.transaction_info(TransactionOperation::Commit));
    assert_eq!(sim.collect(QUEUE), "B1");
}

#[test]
fn of_two_that_wait_for_a_stalled_connection_the_later_gets_the_id() {
    let mut sim = Sim::with_queue("");
    for (stalled, name) in [(0, "desk"), (1, "desk"), (2, "desk")] {
        let mut old = Client::connect(&mut sim, stalled, name);
        sim.frozen = Some(stalled);
        let [mut second, mut third] = [(); 2].map(|()| {
            let mut client = Client::socket(&mut sim, (stalled + 1) % 3, name);
            client.greet(&mut sim, 12, 0);
            assert_eq!(client.call(&mut sim, client.login()), WAITING);
            client
        });
        sim.frozen = None;
        assert_eq!(third.last_answer(&mut sim), OK);
        assert!(old.is_closed(&mut sim) && second.is_closed(&mut sim));
        third.log_out(&mut sim, "");
    }
}

#[test]
fn an_acknowledgement_from_before_counts_only_for_the_very_same_messages() {
    let mut sim = Sim::with_queue("");
    let (mut old, feed) = (first(&mut sim), sim.publisher(QUEUE));
    let other = sim.consumer(from(QUEUE).priority(9), 0);
    old.consume(&mut sim, QUEUE, 3);
    sim.publish(feed, "A1");
    Client::writer(&mut sim).send(&mut sim, QUEUE, "A2");
    sim.grant(other, 1);
    sim.publish(feed, "B1 A3");
    let taken = sim.got(other);
    sim.act(other, Peer::detach);
    assert_eq!((taken, old.got(&mut sim)), ("B1".into(), "A1 A2 A3".into()));

    let mut new = back(&mut sim, 2, 1);
    new.consume(&mut sim, QUEUE, 9);
    assert_eq!(new.got(&mut sim), "A1#1 A2#1 B1 A3#1");
    let ends = ["A1", "A3"].map(|label| old.dispatch(label));
    new.tell(&mut sim, new.ack_of(Standard, &ends, 3));
    assert_eq!(sim.counters_of(QUEUE).settled, 0);
    new.begin(&mut sim);
    new.tell(&mut sim, new.ack_of(Standard, &ends, 3));
    assert_thrown(&new.commit(&mut sim), "TransactionRolledBackException", "");

    let ends = ["A1", "A2"].map(|label| old.dispatch(label));
    new.tell(&mut sim, new.ack_of(Standard, &ends, 2));
    new.log_out(&mut sim, "");
    assert_eq!(sim.collect(QUEUE), "B1 A3#1");
}

#[test]
fn a_batch_that_began_before_makes_room_and_on_a_plain_subscription_is_settled() {
    for (kind, in_flight) in KINDS.into_iter().zip([3, 3, 1]) {
        let mut sim = Sim::with_queue("");
        let (mut old, feed) = (first(&mut sim), sim.publisher(kind.0));
        old.subscribe(&mut sim, kind, 2);
        sim.publish(feed, "A1");
        old.read(&mut sim);
        old.ack(&mut sim, Individual, "A1");

        let mut new = back(&mut sim, 2, 1);
        new.subscribe(&mut sim, kind, 2);
        sim.publish(feed, "A2 A3 A4");
        assert_eq!(new.got(&mut sim), "A2 A3");
        let ends = [old.dispatch("A1"), new.dispatch("A3")];
        new.tell(&mut sim, new.ack_of(Standard, &ends, 3));
        assert_eq!((&*new.got(&mut sim), new.errors.len()), ("A4", 0));
        assert_eq!(sim.counters_of(kind.0).in_flight, in_flight);
    }
}

#[test]
fn a_restart_leaves_no_vast_gap_in_the_numbers_of_any_one_producer() {
    let mut sim = Sim::with_queue("").stored();
    for label in ["A1", "A2"] {
        sim.cut_power();
        let feed = sim.publisher(QUEUE);
        sim.persist(feed, label);
        sim.run();
    }
    let mut client = first(&mut sim);
    client.consume(&mut sim, QUEUE, 2);
    assert_eq!(client.got(&mut sim), "A1 A2");
    let dispatches = ["A1", "A2"].map(|label| client.dispatch(label));
    let [before, after] = dispatches.each_ref().map(|own| own.message().message_id);
    assert!(after.producer_sequence - before.producer_sequence > 1 << 24);
    assert_ne!(before.producer_id, after.producer_id);
}

#[test]
fn what_a_replay_says_twice_or_to_no_purpose_does_no_harm() {
    let mut sim = Sim::with_queue("");
    let mut client = back(&mut sim, 0, 1);
    let consumer = client.consumer_info(QUEUE, 1);
    for command in [
        client.login().into(),
        consumer.into(),
        consumer.into(),
        Command::Response(Response::default()),
    ] {
        assert_eq!(client.call(&mut sim, command), OK);
    }
    client.send(&mut sim, QUEUE, "A1 A2");
    assert_eq!(client.got(&mut sim), "A1");
}

#[test]
fn a_message_that_the_broker_took_back_does_not_look_like_a_duplicate() {
    let slow = "slow-consumer = 'silence'\nslow-silence = '1s'\nslow-duration-max = '1s'\n\
        slow-check-period = '1s'";
    for policy in ["lock-duration = '1500ms'", slow] {
        let mut sim = Sim::with_queue(policy);
        let mut client = first(&mut sim);
        let consumers = [(); 2].map(|()| client.consume(&mut sim, QUEUE, 0));
        client.send(&mut sim, QUEUE, "A1");
        assert_eq!(client.pull(&mut sim, consumers[0], -1), "A1");
        let before = client.dispatch("A1");
        sim.advance(ms(2500));
        assert_eq!(client.pull(&mut sim, consumers[1], -1), "A1#1");
        let after = client.dispatch("A1");
        let [before, after] = [&before, &after].map(|own| own.message().message_id);
        assert_ne!(before.producer_id, after.producer_id);
        assert_eq!(
            after.to_string().trim_start_matches("ID:"),
            before.to_string()
        );
        client.ack(&mut sim, Standard, "A1");
        assert_eq!(sim.counters_of(QUEUE).settled, 1);
    }
}
