//! Conversations with bytes changed, or with steps swapped or repeated. Whatever the broker makes
//! of one, no shard panics and nothing is left behind.

use fastrand::Rng;
use freshmq::codec::amqp::Transfer;

use crate::harness::*;

const KEYED: &str = "key = 'TICKER'\npending-limit = 1\nredelivery-delay = '5ms'";

fn broker() -> Sim {
    Sim::with_entries("", "attempts-max = 2\nring-size = 3", KEYED)
}

/// Plays a client against a broker, and keeps the bytes of each step.
struct Recorder {
    sim: Sim,
    steps: Vec<Vec<u8>>,
}

impl Recorder {
    fn new() -> (Self, PeerId) {
        let (mut sim, steps) = (broker(), Vec::new());
        let peer = sim.socket(0);
        (Self { sim, steps }, peer)
    }

    fn step(&mut self, peer: PeerId, act: impl FnOnce(&mut Peer)) {
        act(&mut self.sim[peer]);
        let bytes = self.sim[peer].wire().to_broker.clone();
        self.steps.push(bytes.into());
        self.sim.run();
        assert_eq!(self.sim[peer].closed.as_deref().unwrap_or(""), "");
    }

    fn link(&mut self, beside: PeerId, attach: impl FnOnce(&mut Peer)) -> PeerId {
        let link = self.sim.link(beside);
        self.step(link, attach);
        assert!(self.sim[link].attached);
        link
    }
}

/// A client that publishes to itself, in two frames a message.
fn about_topics() -> Vec<Vec<u8>> {
    let (mut script, reader) = Recorder::new();
    script.step(reader, |peer| peer.open(Some(100)));
    script.step(reader, |peer| peer.consume("topic://>"));
    script.step(reader, |peer| peer.grant(3));
    let relay = script.link(reader, |peer| peer.attach(&sender(None)));
    for label in ["A1", "x1", "A2", "B1", "A3", "B2"] {
        let encoded = Price::new(label).to(TOPIC).ttl_ms(50).encode();
        let delivery_id = Some(script.sim[relay].start_delivery());
        for (more, part) in [(true, &encoded[..9]), (false, &encoded[9..])] {
            let transfer = Transfer {
                delivery_id,
                more,
                ..Transfer::default()
            };
            script.step(relay, |peer| peer.transfer(&transfer, part));
        }
    }
    script.step(reader, |peer| peer.settle(0, 1, RELEASED));
    script.step(reader, |peer| peer.flow(9, true));
    script.step(reader, |peer| peer.settle(2, 9, ACCEPTED));
    script.step(reader, Peer::detach);
    script.step(reader, Peer::end);
    script.steps
}

/// The same through a queue or a named subscription, with a transaction and every outcome.
fn about(want: Want<'_>) -> Vec<Vec<u8>> {
    let (mut script, worker) = Recorder::new();
    script.step(worker, |peer| peer.open_as("desk", true));
    script.step(worker, |peer| {
        peer.consume(want.selector("TICKER <> 'C'").priority(1))
    });
    script.step(worker, |peer| peer.grant(5));
    let browser = script.link(worker, |peer| {
        peer.consume(from(QUEUE).browsing().no_local())
    });
    let owner = script.link(worker, |peer| peer.attach(&creator("temporary-queue")));
    script.step(owner, |peer| peer.publish("T1"));
    let relay = script.link(worker, |peer| peer.attach(&sender(None)));
    let control = script.link(worker, |peer| peer.attach(&coordinator()));
    script.step(control, Peer::declare);
    let id = script.sim[control].declared[0];
    for price in [
        Price::new("A1")
            .grouped()
            .ttl_ms(50)
            .expires_at(u64::MAX >> 1),
        Price::new("B1").priority(9).persistent(),
        Price::new("C1").delay_ms(10),
        Price::new("A2").closing_its_group(),
    ] {
        let price = price.to(want.address);
        script.step(relay, |peer| peer.send(&price));
        script.step(relay, |peer| peer.send_in(&id, &price));
    }
    script.step(worker, |peer| peer.settle_in(&id, 0, ACCEPTED));
    script.step(worker, |peer| peer.settle(1, 1, FAILED));
    script.step(worker, |peer| peer.settle(2, 2, REJECTED));
    script.step(control, |peer| peer.discharge(&id, true));
    script.step(browser, |peer| peer.flow(9, true));
    script.step(worker, |peer| peer.flow(9, true));
    script.step(worker, |peer| peer.settle(3, 20, UNDELIVERABLE));
    script.step(worker, Peer::close_link);
    script.step(worker, Peer::close);
    script.steps
}

pub fn damage(random: &mut Rng, mut steps: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    for _ in 0..random.usize(1..4) {
        let [one, other] = [(); 2].map(|()| random.usize(..steps.len()));
        let place = random.usize(..steps[one].len());
        match random.u8(..5) {
            0 => steps.swap(one, other),
            1 => steps.insert(one, steps[other].clone()),
            2 => steps[one][place] = random.u8(..),
            3 => steps[one][place] ^= 1 << random.u8(..8),
            _ => steps[one][place] = random.choice([0, 0x40, 0x41, 0x43, 0xff]).unwrap(),
        }
    }
    steps
}

fn survives_damage_to(conversations: &[Vec<Vec<u8>>]) {
    for seed in seeds(0..sized(8, 60)) {
        println!("seed {seed}");
        let (mut random, mut sim) = (Rng::with_seed(seed), broker());
        for conversation in conversations.iter().cycle().take(18) {
            let peer = sim.socket(random.usize(..3));
            sim[peer].reads = false;
            for step in damage(&mut random, conversation.clone()) {
                sim[peer].write(&step);
                if random.u8(..8) > 0 {
                    sim.advance(ms(random.u64(..20)));
                }
            }
            sim.act(peer, Peer::unplug);
            assert!(sim[peer].is_dropped());
            sim.assert_nobody_is_left();
        }
    }
}

#[test]
fn no_damage_to_a_conversation_about_topics_panics_a_shard_or_leaks() {
    survives_damage_to(&[about_topics()]);
}

#[test]
fn no_damage_to_one_about_queues_subscriptions_and_transactions_does() {
    survives_damage_to(&[from(QUEUE), DURABLE, SHARED].map(about));
}
