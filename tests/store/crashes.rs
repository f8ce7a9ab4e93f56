//! Whatever befalls the disk, the store recovers as its model says.

use fastrand::Rng;
use freshmq::store::{self, StoreError};

use crate::harness::{self, files};
use crate::model::{SHARDS_MAX, World};
use crate::seeds::seeds;
use crate::size::sized;

fn run(world: &mut World, steps: usize) -> Result<(), StoreError> {
    (0..steps).try_for_each(|_| world.step())
}

/// Every operation, or at the usual size every third.
fn crash_points() -> impl Iterator<Item = u64> {
    (0..).step_by(sized(3, 1))
}

#[test]
fn a_power_cut_at_any_operation_keeps_whole_batches_and_all_that_was_synced() {
    for operations in crash_points() {
        let mut world = World::new(3, 2);
        world.disk.crash_after(operations);
        if run(&mut world, 45).is_ok() {
            let is_compacted = |name: &String| !name.ends_with("00000001");
            assert!(files(&world.disk, "snapshot").iter().all(is_compacted));
            assert!(operations > 200, "the run is too short to prove much");
            return;
        }
        assert!(world.disk.has_crashed());
        world.disk.cut_power();
        world.recover(2);
    }
}

#[test]
fn a_power_cut_at_any_operation_of_recovery_or_of_changing_the_shards_loses_nothing() {
    for (before, after) in [(2, 2), (2, 3), (3, 1)] {
        for operations in crash_points() {
            let mut world = World::new(5, before);
            run(&mut world, 25).unwrap();
            world.disk.cut_power();
            world.disk.crash_after(operations);
            let is_open = harness::open(&world.disk, harness::small(), after).is_ok();
            world.disk.cut_power();
            world.recover(if operations % 2 == 0 { before } else { after });
            if is_open {
                break;
            }
        }
    }
}

#[test]
fn a_store_survives_a_life_of_kills_power_cuts_and_failed_syncs() {
    for seed in seeds(0..sized(10, 25)) {
        println!("seed {seed}");
        let (mut world, mut rng) = (World::new(seed, 2), Rng::with_seed(!seed));
        let mut shards = 2;
        for _ in 0..6 {
            match rng.bool() {
                true => world.disk.crash_after(rng.u64(..200)),
                false => world.disk.fail_sync_after(rng.u64(..60)),
            }
            while world.step().is_ok() {}
            world.disk.revive();
            match rng.u8(..3) {
                0 => world.disk.cut_power(),
                1 => world.disk.evict(),
                _ => {}
            }
            assert_eq!(store::check(world.disk.clone()).unwrap().damages, []);
            if rng.u8(..3) == 0 {
                shards = rng.usize(1..=SHARDS_MAX);
            }
            world.recover(shards);
        }
    }
}

#[test]
fn running_out_of_space_or_descriptors_only_delays_the_work() {
    for seed in seeds(0..sized(8, 20)) {
        println!("seed {seed}");
        let (mut world, mut rng) = (World::new(seed, 2), Rng::with_seed(!seed));
        for _ in 0..6 {
            run(&mut world, 5).unwrap();
            match rng.u8(..4) {
                0 => world.disk.set_has_descriptors(false),
                1 => world.disk.set_capacity(0),
                _ => world
                    .disk
                    .set_capacity(world.disk.used_bytes() + rng.u64(..3000)),
            }
            run(&mut world, rng.usize(..30)).unwrap();
            world.disk.set_has_descriptors(true);
            world.disk.set_capacity(1 << 30);
            if rng.bool() {
                world.catch_up();
            }
            if rng.bool() {
                world.disk.cut_power();
                world.recover(2);
            }
        }
    }
}
