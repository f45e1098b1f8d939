//! What group sync does for groups that stand still, and that it notices when they no longer do.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use twinlog_engine::Offset;
use twinlog_kafka::Commit;

use crate::apps::{GROUP, TODAY, TOPIC, committed};
use crate::judge::{Duplicates, settle};
use crate::seeds;
use crate::world::World;

/// Two rounds and their calls. A group that nothing wakes rests for five.
const TWO_ROUNDS: Duration = Duration::from_millis(1000);

/// The group has read ten records on the first site, and has been placed on the second.
fn at_rest(seed: u64) -> Result<World> {
    let mut world = World::new(Rng::with_seed(seed), 2, 1);
    world.start_worker();
    world.produce(&(0, TOPIC.into(), 0), 10, *TODAY);
    settle(&mut world, Duplicates::FencesOnly)?;
    world.consume(usize::MAX);
    settle(&mut world, Duplicates::FencesOnly)?;
    world.run_for(Duration::from_millis(5000 + 100 * seed))?;
    Ok(world)
}

fn commit(world: &mut World, site: usize, offset: Offset) {
    let commit = Commit { topic: TOPIC.into(), index: 0, offset, metadata: String::new() };
    world.clusters[site].groups.entry(GROUP.into()).or_default().store(commit);
}

#[test]
fn most_rounds_pass_over_a_group_that_stands_still() {
    seeds::run(3, |seed| {
        let mut world = at_rest(seed)?;
        world.calls.clear();
        world.run_for(Duration::from_secs(60))?;

        let count = |label: &str| world.calls.get(label).copied().unwrap_or(0);
        // Each round lists the groups on two sides, and each look asks for the target's start.
        let (rounds, looks) = (count("groups") / 2, count(&format!("start of {TOPIC}/0")));
        ensure!(looks > 0 && looks * 4 < rounds, "{looks} of {rounds} rounds looked at it");
        Ok(())
    });
}

#[test]
fn a_log_start_that_passes_a_group_wakes_it() {
    seeds::run(20, |seed| {
        let mut world = at_rest(seed)?;
        commit(&mut world, 0, 0);
        world.run_for(TWO_ROUNDS * 2)?;
        world.change(&(1, TOPIC.into(), 0), |log, _| log.delete_below(log.end));
        world.run_for(TWO_ROUNDS)?;
        let (standby, start) = (committed(&world.clusters[1], 0), world.clusters[1].log(TOPIC, 0).start);
        ensure!(start > 0 && standby == Some(start), "the standby is at {standby:?}, and the log starts at {start}");
        Ok(())
    });
}

#[test]
fn a_commit_on_either_side_wakes_a_group() {
    seeds::run(20, |seed| {
        let mut world = at_rest(seed)?;
        for (site, offset) in [(0, 4), (1, 2)] {
            commit(&mut world, site, offset);
            world.run_for(TWO_ROUNDS)?;
            let standby = committed(&world.clusters[1], 0);
            ensure!(standby == Some(4), "the standby is at {standby:?} after a commit on site {site}");
            world.run_for(TWO_ROUNDS)?;
        }
        Ok(())
    });
}
