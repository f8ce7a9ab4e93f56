//! Damaged conversations, in which frames, bytes and WebSocket's own frames go wrong.

use fastrand::Rng;
use freshmq::codec::amqp::Value;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use super::client::*;
use crate::damage::damage;
use crate::harness::*;

/// In 1.1 the client names messages by their ids, which here it knows beforehand.
const SCRIPT: [&str; 22] = [
    "CONNECT|accept-version:1.1|client-id:c|heart-beat:100,100",
    "SUBSCRIBE|id:1|destination:/queue/orders,/topic/prices|ack:client|receipt:1",
    "SUBSCRIBE|id:2|destination:/topic/>|activemq.subscriptionName:d|ack:client-individual",
    "SUBSCRIBE|id:3|destination:/temp-queue/t|consumer-window-size:9|ack:client|selector:n > 1",
    "SEND|destination:/queue/orders,/topic/prices|reply-to:/temp-topic/r|receipt:2",
    "BEGIN|transaction:t",
    "SEND|destination:/temp-queue/t|n:2|transaction:t|persistent:true|content-length:2",
    "ACK|message-id:ID:0|transaction:t",
    "ABORT|transaction:t|receipt:3",
    "BEGIN|transaction:t",
    "ACK|message-id:ID:1|subscription:1|transaction:t",
    "NACK|message-id:ID:2|transaction:t",
    "SEND|destination:/temp-queue/t|n:2|transaction:t|expires:1",
    "COMMIT|transaction:t|receipt:4",
    "SUBSCRIBE|id:4|destination:/queue/orders|browser:true|ack:client",
    "ACK|message-id:ID:3|receipt:5",
    "NACK|message-id:ID:4",
    "UNSUBSCRIBE|id:2",
    "UNSUBSCRIBE|id:2|activemq.subscriptionName:d|receipt:6",
    "UNSUBSCRIBE|id:1|receipt:7",
    "SEND|destination:/topic/prices|AMQ_SCHEDULED_DELAY:5",
    "DISCONNECT|receipt:8",
];

fn masked(payload: Vec<u8>) -> Vec<u8> {
    let (mut frame, mut out) = (
        Frame::message(payload, OpCode::Data(Data::Binary), true),
        vec![],
    );
    frame.header_mut().mask = Some([1, 2, 3, 4]);
    frame.format(&mut out).unwrap();
    out
}

fn conversation() -> Vec<Vec<u8>> {
    let body = |text: &str| if text.starts_with("SEND") { "A1" } else { "" };
    SCRIPT.map(|text| frame(text, body(text))).into()
}

/// Leaves five messages in the queue, and nothing else.
fn stock(sim: &mut Sim) {
    sim.collect(QUEUE);
    let feed = sim.publisher(QUEUE);
    for id in ["ID:0", "ID:1", "ID:2", "ID:3", "ID:4"] {
        let mut price = Price::new("A1");
        price.properties.get_or_insert_default().message_id = Value::String(id);
        sim.send(feed, price);
    }
    sim.act(feed, Peer::unplug);
}

#[test]
fn the_conversation_is_sound_before_it_is_damaged() {
    let mut sim = Sim::with_handling("");
    stock(&mut sim);
    let mut client = Stomp::new(&mut sim, 0, false);
    for step in conversation() {
        client.write(&mut sim, step);
        sim.run();
    }
    let answers = client.got(&mut sim);
    assert!(
        answers.ends_with("ok:8") && !answers.contains("ERROR"),
        "{answers}"
    );
}

#[test]
fn no_damage_to_a_stomp_conversation_panics_a_shard_or_leaks() {
    for seed in seeds(0..sized(4, 30)) {
        println!("seed {seed}");
        let (mut random, mut sim) = (Rng::with_seed(seed), Sim::with_handling(""));
        for round in 0..12 {
            stock(&mut sim);
            let in_tunnel = |steps: Vec<Vec<u8>>| -> Vec<Vec<u8>> {
                let request = upgrade("Origin: http://localhost\r\n").into_bytes();
                [request]
                    .into_iter()
                    .chain(steps.into_iter().map(masked))
                    .collect()
            };
            let steps = match round % 3 {
                0 => damage(&mut random, conversation()),
                1 => in_tunnel(damage(&mut random, conversation())),
                _ => damage(&mut random, in_tunnel(conversation())),
            };
            let peer = raw(&mut sim, random.usize(..3));
            for step in &steps[..random.usize(1..2 * steps.len()).min(steps.len())] {
                sim[peer].write(step);
                match random.u8(..8) {
                    0 => {}
                    1 => _ = sim.turn(random.usize(..3)),
                    _ => sim.advance(ms(random.u64(..60))),
                }
            }
            sim.act(peer, Peer::unplug);
            assert!(sim[peer].is_dropped());
            sim.assert_nobody_is_left();
        }
    }
}
