//! Conversations with bytes changed, or with steps swapped or repeated. Whatever the broker makes
//! of one, no shard panics and nothing is left behind.

use AckKind::*;
use fastrand::Rng;

use super::*;
use crate::damage::damage;

fn broker(seed: u64) -> Sim {
    let queues = "attempts-max = 2\nring-size = 3\nunsettled-max = 4";
    let slow = "slow-consumer = 'silence'\nslow-silence = '30ms'\nslow-duration-max = '10ms'\n\
        slow-check-period = '10ms'";
    let topics = "key = 'TICKER'\npending-limit = 1\nredelivery-delay = '5ms'";
    match seed % 2 {
        0 => Sim::with_entries("", queues, topics),
        _ => Sim::with_entries(
            "",
            &format!("{queues}\n{slow}"),
            &format!("{topics}\n{slow}"),
        ),
    }
}

/// A client that sends to itself, and uses every command.
fn converse(sim: &mut Sim, (address, name): (&str, Option<&str>)) -> Client {
    let mut client = Client::failover(sim, 0, "desk", true);
    client.watch(sim);
    client.change(sim, DestinationOperation::Add, "temp-queue://desk:1");
    let worker = client.consume_as(sim, (address, 4), |info| {
        (info.subscription_name, info.pending_max) = (name.map(Text::from), 2);
        info.selector = Some("TICKER <> 'C'".into());
    });
    let puller = client.consume(sim, "queue://side,temp-queue://desk:1,topic://>", 0);
    client.pull(sim, puller, 15);
    client.produce(sim, Some(address), 4000);
    client.send(sim, address, "A1 B1");
    client.post(sim, address, "D1 E1 C1");
    client.post(sim, "queue://side,temp-queue://desk:1", "x1");
    client.consume_as(sim, (QUEUE, 1), |info| info.is_browser = true);
    client.ack(sim, Delivered, "A1 B1");
    for commits in [false, true] {
        client.begin(sim);
        client.post(sim, address, "A2");
        client.ack(sim, Standard, "A1 B1");
        match commits {
            true => assert_eq!(client.commit(sim), OK),
            false => client.roll_back(sim),
        }
    }
    client.ack(sim, Poison, "D1");
    client.ack(sim, Expired, "E1");
    client.pull(sim, puller, -1);
    client.close_consumer(sim, worker, "A2");
    client.call(
        sim,
        RemoveSubscriptionInfo {
            name: "audit".into(),
            ..Default::default()
        },
    );
    client.change(sim, DestinationOperation::Remove, "temp-queue://desk:1");
    client.remove(sim, ObjectId::Producer(client.producer_id(0)), "");
    client.log_out(sim, "");
    client.tell(sim, Command::ShutdownInfo);
    client
}

#[test]
fn no_damage_to_a_conversation_panics_a_shard_or_leaks() {
    for seed in seeds(0..sized(8, 75)) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        for kind in KINDS {
            // A new broker deals the same tokens, so the acknowledgements find their messages.
            let steps = converse(&mut broker(seed), kind).written;
            let mut sim = broker(seed);
            for shard in [0, random.usize(..3)] {
                let mut client = Client::socket(&mut sim, shard, "desk");
                let mut steps = damage(&mut random, steps.clone());
                steps.truncate(random.usize(10..2 * steps.len()));
                for (count, step) in steps.iter().enumerate() {
                    sim[client.peer].write(step);
                    if random.u8(..8) > 0 {
                        sim.advance(ms(if count < 2 { 0 } else { random.u64(..5) }));
                    }
                }
                client.unplug(&mut sim);
                sim.advance(ms(100));
                assert!(sim[client.peer].is_dropped());
                sim.assert_nobody_is_left();
            }
        }
    }
}
