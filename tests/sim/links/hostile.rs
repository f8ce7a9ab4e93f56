//! Anyone can speak as a link. Whatever they say, no shard panics and nothing grows without limit.

use fastrand::Rng;
use freshmq::codec::amqp::{
    self, Attach, Body, Disposition, Fields, Flow, Open, Role, Transfer, Value, write_frame,
};
use serde_json::{Value as Json, json};

use super::*;

/// Writes a link's frames, and reads none.
struct Impostor {
    peer: PeerId,
    transfers: u32,
}

impl Impostor {
    fn new(sim: &mut Sim, hello: Json) -> Self {
        let peer = sim.socket(0);
        sim[peer].reads = false;
        sim[peer].open_with(Open {
            container_id: "impostor",
            properties: Fields::Slice(&[("freshmq:link", Value::Uint(1))]),
            ..Open::default()
        });
        let mut own = Self { peer, transfers: 0 };
        own.attach(sim, 0, sender(Some("$link")));
        own.say(sim, json!({ "hello": hello }));
        own
    }

    fn attach(&self, sim: &mut Sim, handle: u32, attach: Attach<'_>) {
        sim[self.peer].write_with(|out| write_frame(out, 0, &Attach { handle, ..attach }));
        sim.run();
    }

    /// Answers the broker's link of this name, and gives it credit.
    fn take(&self, sim: &mut Sim, handle: u32, name: &str) {
        let attach = Attach {
            name,
            role: Role::Receiver,
            ..sender(Some("any"))
        };
        self.attach(sim, handle, attach);
        let flow = Flow {
            incoming_window: 1 << 30,
            handle: Some(handle),
            link_credit: Some(AMPLE),
            ..Flow::default()
        };
        sim[self.peer].write_with(|out| write_frame(out, 0, &flow));
        sim.run();
    }

    /// The same for each that the broker has attached since the last call. They count from `handle`.
    fn take_all(&self, sim: &mut Sim, handle: &mut u32) {
        let said = Vec::from(std::mem::take(&mut sim[self.peer].wire().to_peer));
        let mut rest = said.strip_prefix(&amqp::AMQP_HEADER).unwrap_or(&said);
        while let Ok(Some(frame)) = amqp::parse_frame(rest, u32::MAX) {
            if let Ok((amqp::Performative::Attach(attach), _)) =
                amqp::Performative::decode(frame.body)
                && attach.role == Role::Sender
            {
                *handle += 1;
                self.take(sim, *handle, attach.name);
            }
            rest = &rest[frame.bytes..];
        }
    }

    fn send(&mut self, sim: &mut Sim, handle: u32, message: &[u8]) {
        let transfer = Transfer {
            handle,
            delivery_id: Some(self.transfers),
            ..Transfer::default()
        };
        self.transfers += 1;
        sim[self.peer].write_with(|out| {
            write_frame(out, 0, &transfer);
            out.extend_from_slice(message);
            let size = out.len() as u32;
            out[..4].copy_from_slice(&size.to_be_bytes());
        });
        sim.run();
    }

    fn say(&mut self, sim: &mut Sim, control: Json) {
        let (json, mut encoded) = (control.to_string(), Vec::new());
        let body = Some(Body::Data(json.as_bytes()));
        amqp::Message {
            body,
            ..amqp::Message::default()
        }
        .write(&mut encoded);
        self.send(sim, 0, &encoded);
    }

    fn advertise(&mut self, sim: &mut Sim, adverts: impl IntoIterator<Item = Json>) {
        let adverts: Vec<_> = adverts.into_iter().collect();
        self.say(
            sim,
            json!({"adverts": {"adverts": adverts, "is_partial": false}}),
        );
    }

    #[track_caller]
    fn assert_closed(&self, sim: &Sim, words: &str) {
        let said = Vec::from(sim[self.peer].wire().to_peer.clone());
        let end = String::from_utf8_lossy(&said[said.len().saturating_sub(300)..]);
        assert!(end.contains(words), "{end}");
    }
}

fn hello(name: &str, prefetch: u32, threshold: Json) -> Json {
    let all = json!([{"kind": null, "pattern": ">"}]);
    let scope = json!({"on_demand": all, "always": [], "exclude": [], "hops_max": 3});
    json!({
        "broker": 77, "name": name, "is_lasting": false, "scopes": [scope, scope],
        "prefetch": prefetch, "threshold": threshold,
    })
}

fn advert(kind: &str, pattern: &str, selector: Option<&str>, origin: u64) -> Json {
    let interest =
        json!({"kind": kind, "pattern": pattern, "selector": selector, "is_durable": false});
    json!([{"interest": interest, "origin": origin}, {"path": [77, origin], "is_cut": false}])
}

/// One that the broker has welcomed, and can send control messages to.
fn welcomed(sim: &mut Sim) -> Impostor {
    let link = Impostor::new(sim, hello("x", 100, Json::Null));
    link.take_all(sim, &mut 100);
    link
}

#[test]
fn a_link_that_ignores_its_credit_cannot_overfill_a_queue() {
    let mut sim = Sim::with_queue("max-size-messages = 10\nwhen-full = 'block'");
    let mut link = welcomed(&mut sim);
    link.attach(&mut sim, 1, sender(Some("orders")));
    link.say(&mut sim, json!({"p": [0, 0, 0, [[0, 0], [0, 0]], 0]}));
    for _ in 0..500 {
        link.send(&mut sim, 1, &Price::new("A1").encode());
    }
    assert!((10..=110).contains(&sim.totals().queues.pending));
    link.assert_closed(&sim, "without credit");
}

#[test]
fn a_link_that_never_reports_or_takes_no_control_messages_is_closed() {
    let mut sim = Sim::with_queue("");
    let silent = welcomed(&mut sim);
    let deaf = Impostor::new(&mut sim, hello("y", 100, Json::Null));
    sim.skip(seconds(3590));
    sim.advance(seconds(1));
    assert!(!sim[silent.peer].wire().finished);
    sim.advance(seconds(10));
    silent.assert_closed(&sim, "has reported nothing");
    deaf.assert_closed(&sim, "has reported nothing");
}

#[test]
fn adverts_are_held_to_what_a_broker_would_send() {
    let long = format!("TICKER = '{}'", "x".repeat(5000));
    let mut sim = Sim::with_queue("");
    let mut link = welcomed(&mut sim);
    link.advertise(&mut sim, [advert("Topic", ">", Some(&long), 9)]);
    link.assert_closed(&sim, "out of range");

    let mut link = welcomed(&mut sim);
    for first in (100..1200).step_by(25) {
        let origins = first..first + 25;
        link.advertise(&mut sim, origins.map(|own| advert("Topic", ">", None, own)));
    }
    link.assert_closed(&sim, "more than a link may");
}

#[test]
#[ignore = "it sends 32 MiB of selectors"]
fn the_bytes_of_a_links_adverts_are_bounded_too() {
    let mut sim = Sim::with_queue("");
    let mut link = Impostor::new(&mut sim, hello("y", 100, Json::Null));
    for first in (0..8704).step_by(32) {
        let advert = |own| advert("Topic", "x", Some(&format!("){own:03900}")), 9);
        link.advertise(&mut sim, (first..first + 32).map(advert));
    }
    link.assert_closed(&sim, "more than a link may");
}

#[test]
fn strangers_cannot_use_up_the_room_for_a_configured_link() {
    let mut net = net(&[&link(B, "send = '>'"), ""]);
    net.cut(A, B);
    for number in 0..1024 {
        let link = Impostor::new(&mut net[A], hello(&number.to_string(), 1, Json::Null));
        net[A].act(link.peer, Peer::unplug);
    }
    net.mend(A, B);
    let feed = net[A].publisher(QUEUE);
    net[A].publish(feed, "A1");
    net.advance(ms(50));
    assert_eq!(net[B].collect(QUEUE), "A1");
}

#[test]
fn no_extreme_value_panics_a_shard_or_leaks() {
    fn number(random: &mut Rng) -> u64 {
        let small = random.u64(..40);
        [
            small,
            small,
            0,
            1 << 32,
            u64::MAX >> 1,
            u64::MAX,
            random.u64(..),
        ][random.usize(..7)]
    }
    for seed in seeds(0..sized(8, 40)) {
        println!("seed {seed}");
        let (mut random, mut sim) = (Rng::with_seed(seed), Sim::with_queue("").stored());
        let random = &mut random;
        let fixed = json!({"fixed": {"secs": number(random), "nanos": 999_999_999}});
        let threshold = [json!("adaptive"), fixed][usize::from(random.u8(..4) == 0)].clone();
        let prefetch = [1, 100, 16_384][random.usize(..3)];
        let mut link = Impostor::new(&mut sim, hello("x", prefetch, threshold));
        let feeds = [QUEUE, TOPIC].map(|address| sim.publisher(address));
        link.attach(&mut sim, 1, sender(Some("back")));
        let mut handle = 100;
        link.take_all(&mut sim, &mut handle);
        link.say(&mut sim, json!({"p": [0, 0, 0, [[0, 0], [0, 0]], 0]}));
        for _ in 0..150 {
            let [a, b, c, d, e, f] = [(); 6].map(|()| number(random));
            let kind = ["Queue", "Topic"][random.usize(..2)];
            let name = ["orders", "prices", ">", "$temp.x", "$link.queue.x"][random.usize(..5)];
            match random.u8(..8) {
                0 | 1 => {
                    let arrivals = [[random.u64(..60), d], [c, e]];
                    link.say(&mut sim, json!({"p": [a, b, f as i64, arrivals, e]}));
                }
                2 if name != ">" => {
                    link.say(&mut sim, json!({"rest": [kind, name, a as u32, b as u32]}))
                }
                3 => {
                    let mut advert = advert(kind, name, random.bool().then_some("("), a);
                    advert[1] = [
                        json!({"path": [], "is_cut": true}),
                        Json::Null,
                        advert[1].clone(),
                    ][random.usize(..3)]
                    .clone();
                    link.advertise(&mut sim, [advert.clone(), advert]);
                }
                4 if prefetch > 1 => {
                    // Delivery annotations with an expiry, a crossing, a path and a target.
                    let mut message = b"\x00\x53\x71\xc1\x2e\x02\xa3\x07x-opt-j\xa0\x22".to_vec();
                    message.extend(a.to_le_bytes());
                    message.extend([random.u8(..2), random.u8(..3)]);
                    message.extend([b, c, d].into_iter().flat_map(u64::to_le_bytes));
                    message.extend(b"\x00\x53\x75\xa0\x01x");
                    link.send(&mut sim, 1, &message);
                }
                5 => {
                    let disposition = Disposition {
                        role: Role::Receiver,
                        first: random.u32(..40),
                        last: Some(a as u32),
                        settled: true,
                        state: random.choice(OUTCOMES),
                        batchable: false,
                    };
                    sim[link.peer].write_with(|out| write_frame(out, 0, &disposition));
                }
                _ => sim.send(feeds[random.usize(..2)], Price::new("A1").ttl_ms(a as u32)),
            }
            sim.advance(ms(random.u64(..60)));
            link.take_all(&mut sim, &mut handle);
        }
        assert!(handle > 100 && !sim[link.peer].wire().finished);
        sim.act(link.peer, Peer::unplug);
        sim.advance(seconds(61));
        sim.assert_nobody_is_left();
        sim.cut_power();
    }
}

#[test]
fn no_damage_to_a_links_conversation_does() {
    let mut net = net(&[&link(B, "duplex = true\nexpiry-threshold = 'adaptive'"), ""]);
    net.recording = Some(Vec::new());
    let take_part = |sim: &mut Sim, wants: &str, sends: &str| {
        let want = from(wants).selector("TICKER <> 'C'").presettled();
        (sim.consumer(want, AMPLE), sim.publisher(sends))
    };
    let feeds = [(A, TOPIC, QUEUE), (B, QUEUE, TOPIC)]
        .map(|(broker, wants, sends)| (broker, take_part(&mut net[broker], wants, sends).1));
    for _ in 0..3 {
        net.advance(ms(20));
        for (broker, feed) in feeds {
            net[broker].send(feed, Price::new("A1").persistent().ttl_ms(900));
        }
    }
    net.advance(ms(600));
    assert_eq!(net.crossed(B), (3, 3, 0));
    let steps = net.recording.take().unwrap();
    for seed in seeds(0..sized(10, 60)) {
        println!("seed {seed}");
        let (mut random, mut sim) = (Rng::with_seed(seed), Sim::with_queue(""));
        let (consumer, feed) = take_part(&mut sim, QUEUE, TOPIC);
        for _ in 0..6 {
            let peer = sim.socket(random.usize(..3));
            sim[peer].reads = false;
            for step in crate::damage::damage(&mut random, steps.clone()) {
                sim[peer].write(&step);
                sim.advance(ms(random.u64(..20)));
                sim.publish(feed, "A1");
            }
            sim.act(peer, Peer::unplug);
            assert!(sim[peer].is_dropped());
        }
        sim.act(consumer, Peer::close);
        sim.advance(seconds(61));
        sim.assert_nobody_is_left();
    }
}
