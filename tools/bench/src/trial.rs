//! Two clusters with one workload's backlog on the first, which replicators copy to the second, one run at a time.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Process, Scratch};

use crate::backlog::{self, Backlog};
use crate::client::Client;
use crate::clusters::Clusters;
use crate::digest::Digest;
use crate::measure::{self, Run};
use crate::replicator::{Job, Replicator};
use crate::workload::Workload;

pub struct Trial {
    pub backlog: Backlog,
    workload: &'static Workload,
    source_digest: Digest,
    clusters: Clusters,
}

impl Trial {
    pub fn prepare(workload: &'static Workload, scale: f64, data_dir: &Path) -> Result<Self> {
        let clusters = Clusters::start(data_dir)?;
        let (source, _) = clusters.addresses();
        Client::new(source, workload.partitions)?.reset()?;
        let backlog = backlog::write(source, workload, scale)
            .with_context(|| format!("cannot write the backlog; is there room in {}?", data_dir.display()))?;
        let source_digest = Digest::read(source, workload.partitions)?;
        Ok(Self { backlog, workload, source_digest, clusters })
    }

    /// Times one copy into an emptied target, and checks it.
    pub fn run(&self, replicator: Replicator, round: usize) -> Result<Run> {
        let (source, target) = self.clusters.addresses();
        // Both replicators keep their positions in topics on the target, so this also makes them start afresh.
        Client::new(target, self.workload.partitions)?.reset()?;
        let client = Client::new(target, self.workload.partitions)?;

        let dir = Scratch::new_in(env::temp_dir())?;
        let name = &format!("bench-{round}");
        let mut job = Job { name, source, target, codec: self.workload.codec.name, ca: None, tuning: "" };
        if self.workload.is_encrypted {
            ((job.source, job.target), job.ca) = (self.clusters.tls_addresses(), Some(&*self.clusters.ca));
        }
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
