//! A JMS client id is unique among a broker's connections.

use crate::harness::*;

/// Enough for every shard to be the home of some.
const IDS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[track_caller]
fn assert_open(peer: &Peer) {
    assert_eq!((peer.opened, &peer.closed), (true, &None));
}

#[test]
fn a_second_use_is_refused_on_any_shard_and_does_not_free_the_id() {
    let mut sim = Sim::new("");
    let first = sim.sole_client(0, "desk");
    for shard in 0..3 {
        let second = sim.sole_client(shard, "desk");
        assert_error(&sim[second].closed, "amqp:invalid-field", "client id");
        sim.act(second, Peer::unplug);
    }
    let other = sim.sole_client(0, "other");
    assert_open(&sim[first]);
    assert_open(&sim[other]);
}

#[test]
fn connections_that_do_not_ask_to_be_alone_may_share_a_container_id() {
    let mut sim = Sim::new("");
    for peer in [0, 1].map(|shard| sim.client(shard, "desk")) {
        assert_open(&sim[peer]);
    }
}

#[test]
fn of_two_claims_at_once_exactly_one_wins() {
    let mut sim = Sim::new("");
    for id in IDS {
        sim.frozen = Some(HOME);
        let claimants = [0, 2].map(|shard| sim.sole_client(shard, id));
        sim.frozen = None;
        sim.run();
        let refused = claimants.iter().filter(|&&peer| sim[peer].closed.is_some());
        assert_eq!(refused.count(), 1);
    }
}

#[test]
fn an_id_can_be_used_again_as_soon_as_its_close_is_answered() {
    let (mut sim, mut waits) = (Sim::new(""), 0);
    for id in IDS {
        let first = sim.sole_client(SUBSCRIBERS, id);
        sim.frozen = Some(HOME);
        sim.act(first, Peer::close);
        if sim[first].closed.is_none() {
            waits += 1;
            sim.frozen = None;
            sim.run();
        }
        assert_eq!(sim[first].closed.as_deref(), Some(""));
        let second = sim.sole_client(PUBLISHERS, id);
        sim.frozen = None;
        sim.run();
        assert_open(&sim[second]);
    }
    assert!(waits > 0, "no close waited for the home of its id");
}

#[test]
fn a_connection_that_is_lost_frees_its_id_even_before_the_claim_is_answered() {
    let mut sim = Sim::new("");
    for id in IDS {
        sim.frozen = Some(HOME);
        let first = sim.sole_client(SUBSCRIBERS, id);
        sim.act(first, Peer::unplug);
        sim.frozen = None;
        sim.run();
        let second = sim.sole_client(PUBLISHERS, id);
        assert_open(&sim[second]);
    }
}
