//! How long partitions pause when a worker joins, leaves or is killed, under each assignor.
//!
//! All is seen from outside: pauses by a consumer of the target, and ownership by asking the group's coordinator.

mod copy;
mod group;
mod report;
mod traffic;

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::copy::Watcher;
use self::group::{Group, Owner};
use self::report::{Outcome, Shift};
use self::traffic::Traffic;
use crate::client::{Client, wait_for};
use crate::clusters::Clusters;
use crate::replicator::pipeline;
use crate::worker::Worker;

pub const NAME: &str = "rebalance";

const PARTITIONS: i32 = 64;
const ASSIGNORS: [&str; 4] = ["range", "round-robin", "cooperative-sticky", KIP_848];
const KIP_848: &str = "uniform";

/// How long the copy is still watched once the group has settled, so that a late pause counts for its event.
/// It also keeps one event from delaying the next, since librdkafka joins a group at most once a second.
const AFTERMATH: Duration = Duration::from_secs(1);
/// How long a killed worker stays down, so that all it wrote has been read before it starts again.
const DOWNTIME: Duration = Duration::from_millis(500);

/// Returns the results as Markdown.
pub fn run(rounds: usize, data_dir: &Path) -> Result<String> {
    let clusters = Clusters::start(data_dir)?;
    let measure = |assignor| measure(assignor, rounds, &clusters).with_context(|| format!("cannot time {assignor}"));
    report::markdown(&ASSIGNORS.into_iter().map(measure).collect::<Result<Vec<_>>>()?, rounds)
}

fn measure(assignor: &'static str, rounds: usize, clusters: &Clusters) -> Result<Outcome> {
    eprintln!("{NAME}: {assignor}");
    let (source, target) = clusters.addresses();
    for cluster in [source, target] {
        Client::new(cluster, PARTITIONS)?.reset()?;
    }
    let file =
        |more| format!("{}workers: {{ assignor: {assignor}, {more} }}\n", pipeline(assignor, source, target, None));
    let (dynamic, fixed) = (file(""), file("instance_id: static"));
    let mut scene = Scene {
        group: Group::new(target, assignor, assignor == KIP_848)?,
        traffic: Traffic::start(source)?,
        watcher: Watcher::start(target)?,
        workers: vec![Worker::start(&dynamic)?, Worker::start(&fixed)?],
    };

    let mut outcome = Outcome { assignor, ..Outcome::default() };
    scene.settle()?;
    for round in 1..=rounds {
        let join = scene.shift(|workers| Worker::start(&dynamic).map(|third| workers.push(third)))?;
        let leave = scene.shift(|workers| workers.remove(2).stop())?;
        eprintln!("  round {round}, join: {join}\n  round {round}, leave: {leave}");
        outcome.joins.push(join);
        outcome.leaves.push(leave);
        // KIP-848 refuses the new process until the old one's session has ended, which takes too long to repeat.
        if assignor != KIP_848 || round == rounds {
            let restart = scene.restart(&fixed)?;
            eprintln!("  round {round}, restart: {} ms", restart.as_millis());
            outcome.restarts.push(restart);
        }
    }
    (outcome.records, outcome.duplicates) = scene.finish(&Client::new(target, PARTITIONS)?)?;
    Ok(outcome)
}

/// Steady traffic, and the workers that copy it. The second worker is a static member.
struct Scene {
    group: Group,
    traffic: Traffic,
    watcher: Watcher,
    workers: Vec<Worker>,
}

impl Scene {
    /// Waits until the workers share the partitions evenly and each partition's copy has caught up.
    /// Returns the owner of each.
    fn settle(&mut self) -> Result<Vec<Owner>> {
        let owners = wait_for("the group to settle", || {
            self.workers.iter_mut().try_for_each(Worker::ensure_running)?;
            self.group.owners(self.workers.len())
        })?;
        sleep(AFTERMATH);
        self.watcher.wait_for_each(self.traffic.written() + 1)?;
        Ok(owners)
    }

    /// Times the rebalance that `event` brings.
    fn shift(&mut self, event: impl FnOnce(&mut Vec<Worker>) -> Result<()>) -> Result<Shift> {
        let before = self.owners()?;
        let start = Instant::now();
        event(&mut self.workers)?;
        let after = self.settle()?;
        let pauses = self.watcher.look(|log| log.longest_pause_since(start));
        let (mut moved, mut stayed) = (Vec::new(), Vec::new());
        for ((before, after), pause) in before.iter().zip(&after).zip(pauses) {
            if before == after { &mut stayed } else { &mut moved }.push(pause);
        }
        Ok(Shift {
            moved: moved.len(),
            moved_pause: moved.into_iter().max().context("no partition moved")?,
            other_pause: stayed.into_iter().max(),
        })
    }

    /// Kills the static member, and returns the time from its restart until all its partitions are copied again.
    fn restart(&mut self, pipeline: &str) -> Result<Duration> {
        let before = self.owners()?;
        drop(self.workers.remove(1));
        sleep(DOWNTIME);
        let start = Instant::now();
        self.workers.push(Worker::start(pipeline)?);
        // Until the new process has joined, the coordinator shows the old one in its place.
        self.watcher.wait_for_each(self.traffic.written() + 1)?;
        self.settle()?;
        let waits = self.watcher.look(|log| log.wait_from(start));
        let own = before.iter().zip(waits).filter(|(owner, _)| owner.is_static).map(|(_, wait)| wait);
        own.max().context("the static member had no partitions")
    }

    fn owners(&mut self) -> Result<Vec<Owner>> {
        self.group.owners(self.workers.len())?.context("the group rebalanced by itself")
    }

    /// Checks that the copy is whole. Returns how many records were written, and how many duplicates were made.
    fn finish(self, target: &Client) -> Result<(usize, usize)> {
        let per_partition = self.traffic.stop()?;
        self.watcher.wait_for_each(per_partition)?;
        self.workers.into_iter().try_for_each(Worker::stop)?;
        let (records, held) = (per_partition * PARTITIONS as usize, target.count()? as usize);
        self.watcher.wait_for_total(held)?;
        Ok((records, held - records))
    }
}
