//! Fifty subscribers join at random while a thousand keys update, under seeded interleavings.

use fastrand::Rng;
use freshmq::codec::amqp::SenderSettleMode;

use super::*;

const KEYS: usize = 1000;
const JOINERS: usize = 50;

struct Joiner {
    peer: PeerId,
    is_fast: bool,
    last: Vec<Option<usize>>,
    /// Whether a key has arrived live.
    is_live: Vec<bool>,
}

impl Joiner {
    fn observe(&mut self, sim: &mut Sim) {
        for delivery in sim[self.peer].news() {
            let (key, update) = parse(&delivery.label);
            let before = self.last[key].replace(update);
            assert!(before < Some(update), "{delivery} after {before:?}");
            if let Some(before) = before.filter(|_| self.is_fast) {
                assert_eq!(update, before + 1, "a gap before {delivery}");
            }
            assert!(!is_snapshot(delivery) || before.is_none());
            self.is_live[key] |= !is_snapshot(delivery);
        }
    }
}

#[test]
fn each_has_every_key_and_the_fast_ones_an_unbroken_sequence() {
    for seed in seeds(0..sized(1, 4)) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let entry = |shard| {
            format!(
                "[[topic]]\nmatch = 'fx.{shard}'\nshard = {shard}\n{RETAINED}\n\
                 pending-limit = 1\neviction-grace = '5ms'\nsocket-grace = '5ms'\n"
            )
        };
        let mut sim = Sim::with_config(2, 2 << random.usize(..6), &(entry(0) + &entry(1)));
        let feeds = [0, 1].map(|topic| {
            let address = format!("topic://fx.{topic}");
            sim.attach(random.usize(..2), &sender(Some(&address)))
        });
        let (mut newest, mut joiners) = (vec![None; KEYS], Vec::<Joiner>::new());
        let mut publish = |sim: &mut Sim, key: usize| {
            if sim[feeds[key % 2]].credit() == 0 {
                sim.run();
            }
            let update = newest[key].map_or(0, |last| last + 1);
            newest[key] = Some(update);
            sim[feeds[key % 2]].publish(&label(key, update));
        };
        (0..KEYS).for_each(|key| publish(&mut sim, key));
        while joiners.len() < JOINERS {
            match random.u8(..100) {
                0..50 => {
                    (0..random.usize(..4)).for_each(|_| publish(&mut sim, random.usize(..KEYS)))
                }
                50..90 => drop(sim.turn(random.usize(..2))),
                90..93 => {
                    let attach = receiver("topic://fx.*", SenderSettleMode::Settled);
                    let (peer, is_fast) = (sim.connect(random.usize(..2), &attach), random.bool());
                    sim[peer].grant(if is_fast { AMPLE } else { 0 });
                    joiners.push(Joiner {
                        peer,
                        is_fast,
                        last: vec![None; KEYS],
                        is_live: vec![false; KEYS],
                    });
                }
                93 => {
                    sim.run();
                    sim.advance(ms(random.u64(..10)));
                }
                _ if joiners.is_empty() => {}
                _ => {
                    let peer = &mut sim[joiners[random.usize(..joiners.len())].peer];
                    peer.grant(random.u32(..300));
                    peer.read(random.usize(..20_000));
                }
            }
        }
        joiners.iter().for_each(|own| sim[own.peer].grant(AMPLE));
        sim.advance(ms(10));
        for joiner in &mut joiners {
            joiner.observe(&mut sim);
            assert!(joiner.last == newest);
        }
        assert!(
            joiners[0].is_live.contains(&true) && joiners[JOINERS - 1].is_live.contains(&false)
        );
        assert!(sim.counters().evicted > 0, "nobody was slow");
    }
}
