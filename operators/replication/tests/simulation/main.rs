//! The real pipeline, on clusters in memory, under a seeded scheduler.
//!
//! A `storm` throws faults at a `world` of workers and clusters, and the `judge` then compares the logs with what the
//! `apps` wrote and read. A failure prints its seed. `TWINLOG_SEED=N` replays that one with its logs, and
//! `RUST_LOG=debug` adds every call. `TWINLOG_SEEDS=N` runs N seeds of each test.

mod apps;
mod counters;
mod fate;
mod judge;
mod kafka;
mod limits;
mod rest;
mod seeds;
mod storm;
mod worker;
mod world;

use std::hash::Hasher;

use anyhow::{Result, ensure};

use self::judge::Duplicates;
use self::storm::Damage;
use self::world::World;

/// Returns the world once it has converged, and the duplicates in it.
fn survive(seed: u64, damage: Damage) -> Result<(World, u64)> {
    let mut world = World::random(seed);
    world.storm(damage)?;
    let allowed = if damage == Damage::None { Duplicates::FencesOnly } else { Duplicates::Counted };
    let duplicates = judge::settle(&mut world, allowed)?;
    Ok((world, duplicates))
}

fn survive_all(seeds: u64, damage: Damage) {
    let duplicates = seeds::run(seeds, |seed| Ok(survive(seed, damage)?.1));
    println!("{} seeds ended with {} counted duplicates", duplicates.len(), duplicates.iter().sum::<u64>());
}

#[test]
fn takeovers_lose_nothing_and_repeat_only_a_fence() {
    survive_all(1000, Damage::None);
}

#[test]
fn compaction_causes_only_counted_duplicates() {
    survive_all(250, Damage::Compaction);
}

#[test]
fn retention_causes_only_counted_losses_and_duplicates() {
    survive_all(250, Damage::Retention);
}

#[test]
fn forgotten_producers_cause_only_counted_duplicates() {
    survive_all(250, Damage::Expiry);
}

#[test]
fn copies_that_an_unclean_election_loses_are_made_again() {
    survive_all(250, Damage::UncleanElections);
}

#[test]
fn a_seed_repeats_its_run() {
    seeds::run(40, |seed| {
        let trace = || counters::record(|| survive(seed, Damage::None).map(|(world, _)| world.trace.finish()));
        ensure!(trace()? == trace()?, "two runs made different calls");
        Ok(())
    });
}
