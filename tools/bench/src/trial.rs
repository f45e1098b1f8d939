//! Two clusters with one workload's backlog on the first, which replicators copy to the second, one run at a time.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Cluster, Options, Process, Profile, Scratch};

use crate::backlog::{self, Backlog};
use crate::client::Client;
use crate::digest::Digest;
use crate::measure::{self, Run};
use crate::replicator::{Job, Replicator};
use crate::workload::Workload;

pub struct Trial {
    pub backlog: Backlog,
    workload: &'static Workload,
    source_digest: Digest,
    source: Cluster,
    target: Cluster,
    // Last, so that it is deleted after the brokers have ended.
    _logs: Scratch,
}

impl Trial {
    pub fn prepare(workload: &'static Workload, scale: f64, data_dir: &Path) -> Result<Self> {
        let logs = Scratch::new_in(data_dir).context("--data-dir must be a directory")?;
        let [source, target] = Cluster::start_all(["source", "target"].map(|name| {
            Options { profile: Profile::Standard, ..Options::default() }
                .set("log.dirs", logs.path().join(name).display())
                .set("auto.create.topics.enable", false)
                .set("group.initial.rebalance.delay.ms", 0)
                // Frees a deleted copy's space before the next run, not in the middle of it.
                .set("log.segment.delete.delay.ms", 0)
        }))?;
        Client::new(source.bootstrap(), workload.partitions)?.reset()?;
        let backlog = backlog::write(source.bootstrap(), workload, scale)
            .with_context(|| format!("cannot write the backlog; is there room in {}?", data_dir.display()))?;
        let source_digest = Digest::read(source.bootstrap(), workload.partitions)?;
        Ok(Self { backlog, workload, source_digest, source, target, _logs: logs })
    }

    /// Times one copy into an emptied target, and checks it.
    pub fn run(&self, replicator: Replicator, round: usize) -> Result<Run> {
        let (source, target) = (self.source.bootstrap(), self.target.bootstrap());
        // Both replicators keep their positions in topics on the target, so this also makes them start afresh.
        Client::new(target, self.workload.partitions)?.reset()?;
        let client = Client::new(target, self.workload.partitions)?;

        let dir = Scratch::new_in(env::temp_dir())?;
        let job = Job { name: &format!("bench-{round}"), source, target, codec: self.workload.codec.name };
        let mut process = Process::spawn(&replicator.command(&job, dir.path())?, &dir.path().join("output"))?;
        let run = measure::drain(&mut process, &client, self.backlog.records)
            .with_context(|| format!("{replicator} could not be timed"))?;
        let status = process.stop().with_context(|| format!("cannot stop {replicator}"))?;
        // A JVM reports SIGTERM in its exit code, however cleanly it stops.
        ensure!(status.success() || replicator == Replicator::MirrorMaker, "{replicator} ended with {status}");

        let copy = Digest::read(target, self.workload.partitions)?;
        copy.ensure_copy_of(&self.source_digest).with_context(|| format!("{replicator} made a wrong copy"))?;
        Ok(run)
    }
}
