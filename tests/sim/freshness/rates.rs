use std::collections::BTreeSet;

use freshmq::engine::Tally;

use super::*;

#[test]
fn the_first_update_of_a_key_goes_at_once_and_the_last_when_its_interval_ends() {
    for (policy, options) in [
        ("", "?interval=100ms&skips=true"),
        ("key-interval = '100ms'", "?skips=true"),
    ] {
        let (mut sim, feed) = broker(&format!("{KEYED}\n{policy}"));
        let peer = subscribe(&mut sim, options, AMPLE);
        sim.publish(feed, "A1 A2 B1 A3 x1 x2 A4");
        assert_eq!(marks(&mut sim, peer), "A1+0 B1+0 x1+0 x2+0");
        sim.advance(ms(99));
        assert_eq!(marks(&mut sim, peer), "");
        sim.advance(ms(1));
        assert_eq!(marks(&mut sim, peer), "A4+2");
        sim.publish(feed, "A5 B2");
        assert_eq!(marks(&mut sim, peer), "B2+0");
        sim.advance(seconds(1));
        assert_eq!(marks(&mut sim, peer), "A5+0");
        assert_eq!((sim.counters().evicted, sim.totals().held_bytes), (2, 0));
    }
}

#[test]
fn one_subscribers_limits_are_nothing_to_another() {
    let (mut sim, feed) = broker(KEYED);
    subscribe(&mut sim, "?interval=1s&skips=true", AMPLE);
    subscribe(&mut sim, "?rate=1", AMPLE);
    let peer = subscribe(&mut sim, "", AMPLE);
    sim.publish(feed, "A1 A2 A3");
    assert_eq!(marks(&mut sim, peer), "A1 A2 A3");
}

#[test]
fn a_subscriber_can_conflate_by_a_key_of_its_own() {
    let (mut sim, feed) = broker("");
    let peer = subscribe(&mut sim, "?key=TICKER,side&interval=1s", AMPLE);
    for (label, side) in [("A1", "bid"), ("A2", "ask"), ("A3", "bid"), ("A4", "bid")] {
        sim.send(feed, Price::new(label).with("side", Value::String(side)));
    }
    sim.advance(seconds(2));
    assert_eq!(marks(&mut sim, peer), "A1 A2 A4");
}

#[test]
fn a_rate_spaces_the_messages_and_ends_with_the_newest() {
    for (policy, options) in [("", "?rate=10"), ("subscriber-rate-max = 10", "")] {
        let (mut sim, feed) = broker(&format!("{KEYED}\n{policy}"));
        let peer = subscribe(&mut sim, options, AMPLE);
        sim.advance(seconds(5));
        sim.publish(feed, "A1 A2 B1 A3 B2");
        let mut got = vec![marks(&mut sim, peer)];
        for _ in 0..3 {
            sim.advance(ms(100));
            got.push(marks(&mut sim, peer));
        }
        assert_eq!(got, ["A1", "A3", "B2", ""], "{policy}{options}");
    }
}

#[test]
fn a_rate_is_kept_to_and_reached() {
    for rate in [7, 200, 2500] {
        let (mut sim, feed) = broker("pending-limit = 100000");
        let peer = subscribe(&mut sim, &format!("?rate={rate}"), AMPLE);
        for _ in 0..6 {
            sim.act(feed, |feed| feed.publish(&series("A", 0..500)));
        }
        sim.advance(seconds(1));
        let count = sim[peer].labels().len();
        assert!(
            (rate..=rate + 1 + rate / 100).contains(&count),
            "{count} at {rate}"
        );
    }
}

#[test]
fn a_slow_subscriber_is_told_how_many_updates_each_delivery_replaced() {
    let (mut sim, feed) = broker(&format!("{KEYED}\npending-limit = 1\neviction-grace = 0"));
    let peer = subscribe(&mut sim, "?skips=true", 0);
    sim.publish(feed, "A1 B1 A2 A3 C1 B2");
    sim.advance(ms(40));
    let oldest = sim.tallies().into_iter().find_map(|tally| match tally {
        Tally::Subscription {
            oldest_pending,
            counters,
            ..
        } => Some((oldest_pending, counters)),
        _ => None,
    });
    let (oldest, counters) = oldest.unwrap();
    assert_eq!(
        (oldest, counters.entered, counters.evicted),
        (Some(ms(40)), 6, 3)
    );
    sim.grant(peer, AMPLE);
    let got = marks(&mut sim, peer);
    assert_eq!(
        BTreeSet::from_iter(got.split(' ')),
        ["A3+2", "B2+1", "C1+0"].into()
    );
}

/// One key updates thousands of times a second and 99 once a second, to a reader of 200 a second.
#[test]
fn a_hot_key_does_not_crowd_out_the_quiet_ones() {
    let per_step = sized(10, 50);
    for (options, is_slow) in [("?rate=200&skips=true", false), ("?skips=true", true)] {
        let (mut sim, feed) = broker(&format!("{KEYED}\npending-limit = 1\neviction-grace = 0"));
        let peer = subscribe(&mut sim, options, if is_slow { 0 } else { AMPLE });
        let mut hot = 0..;
        for step in 0..800 {
            let updates = hot.by_ref().take(per_step);
            updates.for_each(|update| sim[feed].send(&Price::new(&label(0, update)).presettled()));
            if step % 200 == 0 {
                (1..100).for_each(|key| sim[feed].publish(&label(key, step / 200)));
            }
            sim.grant(peer, is_slow.into());
            sim.advance(ms(5));
        }
        sim.grant(peer, 1);
        sim.advance(ms(5));
        let got = sim[peer].news();
        assert!((800..=802).contains(&got.len()), "{}", got.len());
        let (hot, quiet): (Vec<_>, Vec<_>) = got.iter().partition(|own| parse(&own.label).0 == 0);
        let expected = (0..4).flat_map(|update| (1..100).map(move |key| (key, update)));
        assert!(quiet.iter().map(|own| parse(&own.label)).eq(expected));
        // Nor do they crowd it out, and each of its updates is delivered or counted.
        assert!((got.windows(101)).all(|pass| pass.iter().any(|own| parse(&own.label).0 == 0)));
        let seen: i64 = hot.iter().map(|own| 1 + skipped(own).unwrap()).sum();
        assert_eq!(
            (seen as usize, &hot.last().unwrap().label),
            (800 * per_step, &label(0, 800 * per_step - 1))
        );
    }
}

#[test]
fn a_throttle_that_would_hold_too_many_keys_ends_its_subscription() {
    let (mut sim, feed) = broker(&format!("{KEYED}\nkeys-max = 2"));
    let peer = subscribe(&mut sim, "?interval=1s", AMPLE);
    sim.publish(feed, "A1 B1 C1");
    assert_error(&sim[peer].detached, OVER_LIMIT, "keys-max");
    assert_eq!(sim.totals().held_bytes, 0);
}

#[test]
fn a_throttle_is_bounded_in_bytes_by_what_it_holds_now() {
    let (mut sim, feed) = broker(&format!("{KEYED}\nkey-bytes-max = '10KiB'"));
    let peer = subscribe(&mut sim, "?interval=1s", AMPLE);
    let update = |sim: &mut Sim, labels: &str| {
        for label in labels.split(' ') {
            sim.send(feed, Price::new(label).padding(4000));
        }
    };
    update(&mut sim, "A1 A2 A3 A4 B1 B2");
    sim.advance(seconds(1));
    update(&mut sim, "A5 B3 C1");
    assert_eq!(sim[peer].detached, None);
    update(&mut sim, "C2");
    assert_error(&sim[peer].detached, OVER_LIMIT, "key-bytes-max");
}

#[test]
fn what_a_throttle_holds_is_pending_until_it_is_sent_or_its_subscriber_leaves() {
    let (mut sim, feed) = broker(&format!("{KEYED}\nkeys-max = 2"));
    let peer = subscribe(&mut sim, "?interval=1s", AMPLE);
    let counts = |sim: &Sim| {
        let all = sim.counters();
        [all.entered, all.pending, all.evicted, all.discarded]
    };
    sim.publish(feed, "A1 A2 A3 B1 B2");
    assert_eq!(counts(&sim), [5, 2, 1, 0]);
    assert!(sim.totals().held_bytes > 0);
    sim.advance(seconds(1));
    assert_eq!(counts(&sim), [5, 0, 1, 0]);
    sim.publish(feed, "A4 A5");
    sim.act(peer, Peer::detach);
    assert_eq!(counts(&sim), [7, 0, 2, 1]);
}
