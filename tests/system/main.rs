//! The whole system from one seed: brokers, their clients and links, and faults of every kind.
//! `docs/testing.md` says how to run it and what it checks.

// The scenarios of `tests/sim` use more of these than a random history does.
#[allow(dead_code, unused_imports)]
#[path = "../sim/harness/mod.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../sim/openwire/client.rs"]
mod openwire;
#[allow(dead_code)]
#[path = "../sim/stomp/client.rs"]
mod stomp;

mod audit;
mod chronicle;
mod client;
mod dialects;
mod ending;
mod faults;
mod ledger;
mod plan;
mod world;

use std::process::Command;
use std::{env, panic};

use chronicle::{Chronicle, Coverage};
use harness::seeds;
use world::World;

fn live(seed: u64) -> Chronicle {
    World::new(seed, env::var_os("FRESHMQ_HISTORY").is_some()).live()
}

#[test]
fn every_history_keeps_the_promises() {
    let (mut coverage, mut failed) = (Coverage::default(), Vec::new());
    let range = seeds(0..80);
    for seed in range.clone() {
        match panic::catch_unwind(|| live(seed)) {
            Ok(chronicle) => coverage.add(&chronicle.coverage),
            Err(_) => {
                let end = seed + 1;
                println!(
                    "seed {seed} failed. To replay it: FRESHMQ_SEEDS={seed}..{end} \
                     FRESHMQ_HISTORY=1 cargo test --test system every_history -- --nocapture"
                );
                failed.push(seed);
            }
        }
        if (seed + 1) % 5000 == 0 {
            println!("up to seed {seed}, {} have failed", failed.len());
        }
    }
    println!("{coverage}");
    assert!(failed.is_empty(), "of {range:?}, these failed: {failed:?}");
    if env::var_os("FRESHMQ_SEEDS").is_none() {
        assert_eq!(coverage.gaps(), [], "these never happened");
    }
}

/// Hashers are seeded for each table and for each process, and addresses differ between processes.
#[test]
fn a_seed_gives_the_same_history_in_another_process() {
    const IS_TWIN: &str = "FRESHMQ_TWIN";
    let digests = seeds(1..7).map(|seed| format!("seed {seed}: {:016x}", live(seed).digest()));
    if env::var_os(IS_TWIN).is_some() {
        return digests.for_each(|line| println!("\n{line}"));
    }
    let twin = Command::new(env::current_exe().unwrap())
        .args(["a_seed_gives_the_same_history", "--nocapture"])
        .env(IS_TWIN, "1")
        .output()
        .unwrap();
    let output = String::from_utf8(twin.stdout).unwrap();
    let is_missing = |line: &String| !output.lines().any(|own| own == line);
    assert_eq!(digests.filter(is_missing).collect::<Vec<_>>(), [""; 0]);
}
