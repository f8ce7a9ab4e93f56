//! Links that fail, and brokers that lose power, with messages on the way.

use super::*;

#[test]
fn a_message_whose_confirm_is_lost_crosses_once_and_is_kept_from_other_consumers() {
    for (near, far) in BOTH_WAYS {
        let mut net = up(&[&duplex(B), ""]);
        let (consumer, feed) = (
            net[far].consumer(from(QUEUE).presettled(), AMPLE),
            net[near].publisher(QUEUE),
        );
        lose_second_confirm(&mut net, (near, feed), far);
        net.deafen(near, far);
        net[near].persist(feed, "A3");
        net.cut(A, B);
        net.settle();
        net[near].persist(feed, "A4");
        assert_eq!(
            [net[far].got(consumer), net[near].collect(QUEUE)],
            ["A1 A2", "A4"]
        );
        net.mend(A, B);
        net.advance(seconds(3));
        assert_eq!(net[far].got(consumer), "A3");
        assert_eq!(net[near].counters_of(QUEUE).settled, 4);
    }
}

#[test]
fn a_repeat_is_known_after_either_broker_has_lost_power() {
    for want in [from(QUEUE), DURABLE] {
        for crashed in [A, B] {
            let mut net = up(&[&link(B, "send = '>'"), ""]);
            net[B].collect(want);
            let feed = net[A].publisher(want.address);
            net[A].persist(feed, "A1");
            net.advance(seconds(1));
            net.deafen(B, A);
            net[A].persist(feed, "A2 A2");
            net.settle();
            net.crash(crashed, 4);
            net.advance(seconds(3));
            let feed = net[A].publisher(want.address);
            net[A].persist(feed, "A2");
            net.settle();
            assert_eq!(net[B].collect(want), "A1 A2 A2 A2", "{want:?} {crashed}");
        }
    }
}

#[test]
fn messages_in_doubt_are_freed_once_the_link_has_been_away_too_long() {
    let mut net = up(&[&format!("link-absence-max = '10m'\n{}", duplex(B)), ""]);
    net[B].consumer(QUEUE, AMPLE);
    let feed = net[A].publisher(QUEUE);
    net[A].persist(feed, "A1");
    net.settle();
    net.deafen(A, B);
    net[A].persist(feed, "A2");
    net.cut(A, B);
    net.wait(seconds(599));
    assert_eq!(net[A].collect(QUEUE), "");
    net.wait(seconds(3));
    assert_eq!(net[A].collect(QUEUE), "A2");
}

#[test]
fn a_subscriber_beyond_is_remembered_for_a_minute_and_a_durable_one_for_longer() {
    for (want, seconds_away, expected) in [
        (from(TOPIC), 20, "A1"),
        (from(TOPIC), 70, ""),
        (DURABLE, 3600, "A1"),
    ] {
        for (near, far) in BOTH_WAYS {
            let mut net = up(&[&duplex(B), ""]);
            let (subscriber, feed) = (net[far].consumer(want, AMPLE), net[near].publisher(TOPIC));
            net.settle();
            net.cut(A, B);
            net.settle();
            net[near].persist(feed, "A1");
            net.wait(seconds(seconds_away));
            net.mend(A, B);
            net.wait(seconds(31));
            assert_eq!(
                net[far].got(subscriber),
                expected,
                "{want:?} {seconds_away}"
            );
        }
    }
}

#[test]
fn a_restarted_broker_keeps_a_durable_subscribers_messages_before_the_link_is_back() {
    for (near, far) in BOTH_WAYS {
        let mut net = up(&[&duplex(B), ""]);
        net[far].collect(DURABLE);
        net.settle();
        let feed = net[near].publisher(TOPIC);
        net.cut(A, B);
        net[near].persist(feed, "A1");
        net.crash(near, 5);
        let feed = net[near].publisher(TOPIC);
        net[near].persist(feed, "A2");
        net.mend(A, B);
        net.advance(seconds(4));
        assert_eq!(net[far].collect(DURABLE), "A1 A2");
    }
}

#[test]
fn a_restarted_broker_in_the_middle_has_nothing_dropped_for_a_subscriber_it_has_yet_to_hear_of() {
    let mut net = up(&[&link(B, ""), &link(C, ""), ""]);
    net[C].collect(DURABLE);
    net.advance(seconds(1));
    net.cut(B, C);
    net.crash(B, 4);
    net.advance(seconds(3));
    let feed = net[A].publisher(TOPIC);
    net[A].persist(feed, "A1");
    net.mend(B, C);
    net.advance(seconds(8));
    assert_eq!(net[C].collect(DURABLE), "A1");
}

#[test]
fn a_restarted_far_broker_keeps_a_new_topics_messages_for_a_link_that_is_not_back_yet() {
    for (lists, want) in [
        ("duplex = true", from("topic://a.>").durable("d")),
        ("receive = 'a.>'", from("topic://a.>")),
    ] {
        let mut net = up(&[&link(B, lists), ""]);
        let subscriber = net[A].consumer(want, AMPLE);
        net.advance(seconds(1));
        net.cut(A, B);
        net.crash(B, 5);
        let feed = net[B].publisher("topic://a.new");
        net[B].persist(feed, "A1");
        net.mend(A, B);
        net.advance(seconds(3));
        assert_eq!(net[A].got(subscriber), "A1");
    }
}

#[test]
fn a_commit_that_recovery_completes_reaches_a_subscriber_beyond() {
    let home = format!("[[topic]]\nmatch = '>'\nshard = {HOME}");
    let mut net = up(&[&duplex(B), &home]);
    let subscriber = net[A].consumer(from("topic://a.>").durable("d"), AMPLE);
    net.advance(seconds(1));
    net[B].freeze_disk(HOME);
    let feed = net[B].publisher("topic://a.new");
    let transaction = net[B].begin(feed);
    net[B].send_in(transaction, feed, Price::new("A1").persistent());
    assert_eq!(net[B].commit(transaction).unwrap(), "accepted");
    net.crash(B, 3);
    net.advance(seconds(3));
    assert_eq!(net[A].got(subscriber), "A1");
}

#[test]
fn the_outbox_of_a_link_that_is_no_more_goes_in_the_end() {
    let limit = "link-absence-max = '10m'\n";
    let mut net = up(&[&(limit.to_owned() + &link(B, "send = '>'")), ""]);
    net.cut(A, B);
    let feed = net[A].publisher(TOPIC);
    net[A].persist(feed, "A1");
    net.wait(seconds(1000));
    assert_eq!(net[A].totals().queues.pending, 1);
    net.reconfigure(A, &broker(limit));
    net.wait(seconds(601));
    assert_eq!(net[A].existing(), TOPIC);
}

#[test]
fn a_link_backs_off_tries_its_addresses_in_turn_and_starts_afresh_once_it_has_served() {
    let config = "[[link]]\nname = 'x'\naddress = ['broker:9', 'broker:2']\nretry-delay-max = '3s'";
    let mut net = net(&[config, ""]);
    net.cut(A, B);
    net.advance(seconds(10));
    net.mend(A, B);
    net.advance(seconds(10));
    net.cut(A, B);
    net.advance(ms(1500));
    let seconds: Vec<_> = net.dialled_at.iter().map(|ms| ms / 1000).collect();
    assert_eq!(seconds, [0, 1, 2, 4, 6, 9, 12, 15, 21]);
}

#[test]
fn a_link_that_has_gone_silent_is_replaced() {
    let mut net = Net::new(&[
        &format!("[limits]\nidle-timeout = '2s'\n{}", link(B, "send = '>'")),
        &broker(""),
    ]);
    net.settle();
    net.deafen(A, B);
    net.deafen(B, A);
    let feed = net[A].publisher(QUEUE);
    net[A].persist(feed, "A1");
    net.advance(seconds(5));
    assert_eq!(net[B].collect(QUEUE), "A1");
}

#[test]
fn a_link_to_itself_carries_nothing() {
    let mut net = up(&[&link(A, "send = '>'")]);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, "A1");
    net.advance(seconds(5));
    assert_eq!(
        (net.crossed(A), net[A].collect(QUEUE)),
        ((0, 0, 0), "A1".into())
    );
}

/// A queue and a durable subscription two hops away get each confirmed message once and in order.
#[test]
fn no_cut_or_crash_loses_doubles_or_reorders_a_confirmed_message() {
    for seed in seeds(0..sized(1, 4)) {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let lists = random.choice(["", "send = '>'"]).unwrap();
        let quick =
            format!("{lists}\nretry-delay = '20ms'\nretry-delay-max = '20ms'\nduplex = true");
        let mut net = net(&[&link(B, &quick), &link(C, &quick), ""]);
        net.set_wan(A, B, Wan::new(random.u64(1..20), 200_000));
        net.set_wan(B, C, Wan::new(random.u64(1..20), 100_000));
        net[C].collect(DURABLE);
        net.advance(seconds(1));
        let (mut sent, mut wants_queue) = (0, true);
        for _ in 0..60 {
            if std::mem::take(&mut wants_queue) {
                net[C].consumer(QUEUE, 0);
            }
            let count = random.usize(0..5);
            for address in [QUEUE, TOPIC] {
                let feed = net[A].publisher(address);
                net[A].persist(feed, &series("A", sent..sent + count));
                assert_eq!(net[A][feed].unanswered(), 0);
                net[A].act(feed, Peer::close);
            }
            sent += count;
            net.advance(ms(random.u64(0..120)));
            let (broker, near) = (random.usize(A..=C), random.usize(A..C));
            match random.u8(..8) {
                0 => {
                    net.crash(broker, random.usize(3..6));
                    wants_queue = broker == C;
                }
                1 | 2 => {
                    net.cut(near, near + 1);
                    net.mend(near, near + 1);
                }
                3 => net.deafen(near + 1, near),
                _ => {}
            }
        }
        for near in [A, B] {
            net.cut(near, near + 1);
            net.mend(near, near + 1);
        }
        net[C].consumer(QUEUE, 0);
        net.advance(seconds(3));
        for want in [from(QUEUE), DURABLE] {
            let (got, expected) = (net[C].collect(want), series("A", 0..sent));
            let same = got
                .bytes()
                .zip(expected.bytes())
                .take_while(|(one, other)| one == other);
            let rest = &got[same.count().saturating_sub(12)..];
            assert!(
                got == expected,
                "{} of {sent}, seed {seed}: …{rest}",
                want.address
            );
        }
    }
}

#[test]
fn a_message_in_doubt_crosses_though_a_local_consumer_now_has_its_group_or_the_queue() {
    for policy in ["", "exclusive = true"] {
        let near = format!("{}[[queue]]\nmatch = '>'\n{policy}", link(B, ""));
        let mut net = up(&[&near, ""]);
        let (far, feed) = (net[B].consumer(QUEUE, AMPLE), net[A].publisher(QUEUE));
        net[A].publish(feed, "B1");
        net.settle();
        net.deafen(A, B);
        net[A].send(feed, Price::new("A1").grouped());
        net.cut(A, B);
        let local = net[A].consumer(QUEUE, AMPLE);
        net[A].send(feed, Price::new("A2").grouped());
        net.mend(A, B);
        net.advance(seconds(2));
        assert_eq!([net[B].got(far), net[A].got(local)], ["B1 A1", "A2"]);
    }
}

#[test]
fn what_a_broker_sent_on_before_its_own_disk_had_it_does_not_arrive_twice() {
    for want in [from(QUEUE), DURABLE] {
        let mut net = up(&[&link(B, "send = '>'"), &link(C, "send = '>'"), ""]);
        net[C].collect(want);
        let feed = net[A].publisher(want.address);
        (0..3).for_each(|shard| net[B].freeze_disk(shard));
        let expiry_ms = net[A].wall_ms() + 60_000;
        net[A].persist(feed, "A1");
        net[A].send(feed, Price::new("A2").persistent().expires_at(expiry_ms));
        net.settle();
        net.set_clock_ahead(B, 500);
        net.crash(B, 3);
        net.advance(seconds(2));
        assert_eq!(net[C].collect(want), "A1 A2");
    }
}

#[test]
fn a_paged_or_scheduled_backlog_crosses_once_though_its_broker_loses_power() {
    for (delay_ms, count) in [(0, 30), (0, 55), (0, 80), (1100, 10)] {
        let small = "[[queue]]\nmatch = '>'\nmax-size-messages = 20";
        let mut net = net(&[&(link(B, "send = '>'") + small), ""]);
        net.set_wan(A, B, Wan::new(10, 1_000_000));
        net.cut(A, B);
        let (feed, labels) = (net[A].publisher(QUEUE), series("A", 0..100));
        for label in labels.split(' ') {
            net[A].send(feed, Price::new(label).persistent().delay_ms(delay_ms));
        }
        net.advance(ms(990));
        net.mend(A, B);
        while net.crossed(B).1 < count {
            assert!(net.now_ms < 5000, "they never cross");
            net.advance(ms(1));
        }
        net.crash(A, 3);
        net.advance(seconds(1));
        assert_eq!(net[B].collect(QUEUE), labels, "{delay_ms} {count}");
    }
}

/// Has `prepare` and `release` send `A1` from a home whose disk keeps nothing of the second.
fn assert_crosses_once<T>(
    want: Want<'_>,
    prepare: impl FnOnce(&mut Sim) -> T,
    release: impl FnOnce(&mut Sim, T),
) {
    let homes = ["queue", "topic"].map(|kind| format!("[[{kind}]]\nmatch = '>'\nshard = {HOME}\n"));
    let here = format!("[[queue]]\nmatch = 'here'\nshard = {PUBLISHERS}\n");
    let mut net = up(&[
        &(link(B, "send = '>'\nexclude = 'here'") + &homes.concat() + &here),
        "",
    ]);
    net[B].collect(want);
    let prepared = prepare(&mut net[A]);
    net[A].freeze_disk(HOME);
    release(&mut net[A], prepared);
    net.settle();
    net.crash(A, 3);
    net.advance(seconds(2));
    assert_eq!(
        net[B].collect(want).matches("A1").count(),
        1,
        "{}",
        want.address
    );
}

#[test]
fn a_message_that_enters_again_after_a_crash_crosses_once() {
    let price = Price::new("A1").persistent();
    for want in [from(QUEUE), DURABLE] {
        let enlist = |sim: &mut Sim| {
            let feed = sim.publisher(want.address);
            let transaction = sim.begin(feed);
            sim.send_in(transaction, feed, price);
            transaction
        };
        assert_crosses_once(want, enlist, |sim, own| drop(sim.commit(own)));
        let schedule = |sim: &mut Sim| {
            let feed = sim.publisher(want.address);
            sim.send(feed, price.delay_ms(20));
        };
        assert_crosses_once(want, schedule, |_, ()| {});
    }
    let take = |sim: &mut Sim| {
        let (feed, worker) = sim.pair(from("queue://here"), 1);
        sim.send(feed, price);
        worker
    };
    let reject = |sim: &mut Sim, worker| sim.settle(worker, "A1", REJECTED);
    assert_crosses_once(from(DLQ), take, reject);
}

/// A broker whose outbox conflates once two prices have waited for `grace_ms`.
fn conflating(grace_ms: u64) -> String {
    conflating_for(B, grace_ms)
}

fn conflating_for(to: usize, grace_ms: u64) -> String {
    let rest = "send = '>'\nretry-delay = '10ms'\nretry-delay-max = '10ms'";
    format!(
        "{}[[topic]]\nmatch = '>'\nshard = {HOME}\nkey = 'TICKER'\npending-limit = 1\n\
         socket-grace = '{grace_ms}ms'",
        link(to, rest)
    )
}

/// `A1` and `A2` are on disk in the outbox of a link that is cut. The subscriber is beyond it.
fn with_two_prices_waiting() -> (Net, PeerId) {
    let mut net = up(&[&conflating(500), ""]);
    let (feed, subscriber) = (net[A].publisher(TOPIC), net[B].subscriber(TOPIC, AMPLE));
    net.cut(A, B);
    net[A].persist(feed, "A1 A2");
    (net, subscriber)
}

#[test]
fn a_price_that_was_conflated_away_does_not_cross_after_its_successor() {
    for is_at_start in [false, true] {
        let (mut net, subscriber) = with_two_prices_waiting();
        if is_at_start {
            net.reconfigure(A, &broker(&conflating(0)));
        }
        net[A].freeze_disk(HOME);
        net.advance(ms(600));
        net.mend(A, B);
        net.settle();
        net.reconfigure(A, &broker(&conflating(500)));
        net.advance(seconds(1));
        assert_eq!(net[B].got(subscriber), "A1 A2", "{is_at_start}");
    }
}

#[test]
fn prices_that_crossed_before_a_crash_are_known_though_they_are_conflated_after_it() {
    for (later, expected) in [("", "A1 A2"), ("A3", "A1 A2 A3"), ("A1", "A1 A2 A1")] {
        let (mut net, subscriber) = with_two_prices_waiting();
        net[A].freeze_disk(HOME);
        net.mend(A, B);
        net.settle();
        net.cut(A, B);
        net.crash(A, 3);
        let feed = net[A].publisher(TOPIC);
        net[A].persist(feed, later);
        net.advance(ms(600));
        net.mend(A, B);
        net.advance(seconds(1));
        assert_eq!(net[B].got(subscriber), expected);
    }
}

#[test]
fn the_newest_price_comes_last_though_a_broker_between_forgets_that_it_has_passed_it_on() {
    // Only with two does the outbox conflate.
    for waiting in ["A1", "A1 A2"] {
        let between = conflating_for(C, 500);
        let mut net = up(&[&link(B, "send = '>'"), &between, ""]);
        let (feed, subscriber) = (net[A].publisher(TOPIC), net[C].subscriber(TOPIC, AMPLE));
        net.cut(B, C);
        net[A].persist(feed, waiting);
        net.advance(seconds(2));
        net[B].freeze_disk(HOME);
        net[A].persist(feed, "A3");
        net.advance(seconds(1));
        net.mend(B, C);
        net.advance(seconds(1));
        net.cut(A, B);
        net.crash(B, 3);
        net.advance(seconds(1));
        net.mend(A, B);
        net.advance(seconds(3));
        let got = net[C].got(subscriber);
        assert!(got.ends_with("A3"), "{waiting}: {got}");
    }
}

#[test]
fn what_a_stalled_shard_reads_late_from_a_replaced_connection_is_known_as_a_repeat() {
    // The first connection comes to shard 1, and the second to shard 2.
    let homes = ["queue", "topic"].map(|kind| format!("[[{kind}]]\nmatch = '>'\nshard = 0\n"));
    for want in [from(QUEUE), DURABLE] {
        let mut net = up(&[&link(B, "send = '>'"), &homes.concat()]);
        let consumer = net[B].consumer(want, AMPLE);
        let feed = net[A].publisher(want.address);
        net[A].persist(feed, "A1");
        net.settle();
        net[B].frozen = Some(1);
        net[A].persist(feed, "A2");
        net.settle();
        net.cut_one_end(A, B);
        net.advance(seconds(3));
        assert_eq!(net[B].got(consumer), "A1 A2");
        net[B].frozen = None;
        net[A].persist(feed, "A3");
        net.settle();
        assert_eq!(net[B].got(consumer), "A3", "{want:?}");
    }
}

const LAST_VALUES: &str = "[[queue]]\nmatch = '>'\nshard = 0\nlast-value-key = 'TICKER'\n";

#[test]
fn a_price_that_is_read_late_from_a_replaced_connection_does_not_follow_its_successor() {
    let mut net = up(&[&(link(B, "send = '>'") + LAST_VALUES), LAST_VALUES]);
    let feed = net[A].publisher(QUEUE);
    net[A].persist(feed, "B1");
    net.settle();
    net[B].frozen = Some(1);
    net[A].persist(feed, "A1");
    net.settle();
    net.cut_one_end(A, B);
    net[A].persist(feed, "A2");
    net.advance(seconds(3));
    assert_eq!(net[B].counters_of(QUEUE).entered, 2);
    net[B].frozen = None;
    net.settle();
    assert_eq!(net[B].collect(QUEUE), "B1 A2");
}

#[test]
fn a_price_that_waited_for_the_disk_does_not_follow_its_successor_of_the_next_connection() {
    // Each connection comes to another shard, and those take turns when the disk has room.
    for cuts in 1..=3 {
        let mut net = up(&[&(link(B, "send = '>'") + LAST_VALUES), LAST_VALUES]);
        let feed = net[A].publisher(QUEUE);
        for _ in 1..cuts {
            net.cut(A, B);
            net.mend(A, B);
            net.advance(seconds(3));
        }
        net[A].persist(feed, "B1");
        net.settle();
        net[B].disk().set_capacity(net[B].disk().used_bytes() / 2);
        net.advance(seconds(3));
        net[A].persist(feed, "A1");
        net.settle();
        net.cut(A, B);
        net[A].persist(feed, "A2");
        net.mend(A, B);
        net.advance(seconds(3));
        assert_eq!(net[B].counters_of(QUEUE).entered, 1);
        net[B].disk().set_capacity(DISK_BYTES);
        net.advance(seconds(3));
        assert_eq!(net[B].collect(QUEUE), "B1 A2", "{cuts}");
    }
}

#[test]
fn connecting_again_puts_no_more_into_a_full_queue() {
    let full = "[[queue]]\nmatch = '>'\nmax-size-messages = 5\nwhen-full = 'fail'";
    let mut net = up(&[&link(B, "send = '>'\nprefetch = 4"), full]);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, &series("A", 0..40));
    net.settle();
    let before = net[B].counters_of(QUEUE).pending;
    net.cut(A, B);
    net.mend(A, B);
    net.advance(seconds(2));
    assert_eq!(net[B].counters_of(QUEUE).pending, before);
}

/// How many crossings into the queue a broker's journal has, if it has a place for them.
fn arrivals_kept(sim: &mut Sim) -> Option<u64> {
    sim.rest_disks();
    let holders = freshmq::store::check(sim.disk().clone()).unwrap().holders;
    (holders.iter())
        .find(|own| own.holder.to_string() == "queue $link.queue.orders")
        .map(|own| own.journal_count)
}

#[test]
fn arrivals_are_forgotten_once_the_sender_knows_of_them() {
    let mut net = up(&[&link(B, "send = '>'"), ""]);
    let feed = net[A].publisher(QUEUE);
    for label in ["A1", "A2", "A3", "A4"] {
        net[A].persist(feed, label);
        net.advance(ms(300));
    }
    assert_eq!(net[B].counters_of(QUEUE).pending, 4);
    assert_eq!(arrivals_kept(&mut net[B]), Some(0));
}

#[test]
fn arrivals_that_a_cut_has_left_behind_go_once_the_link_has_been_away_too_long() {
    for restarts in [false, true] {
        let mut net = up(&[&link(B, "send = '>'"), "link-absence-max = '15m'"]);
        let feed = net[A].publisher(QUEUE);
        lose_second_confirm(&mut net, (A, feed), B);
        net.cut(A, B);
        let kept = arrivals_kept(&mut net[B]);
        assert!(kept > Some(0));
        if restarts {
            net.crash(B, 3);
        }
        // They are reviewed every ten minutes.
        for expected in [kept, None] {
            net[B].advance(seconds(601));
            assert_eq!(arrivals_kept(&mut net[B]), expected, "{restarts}");
        }
    }
}
