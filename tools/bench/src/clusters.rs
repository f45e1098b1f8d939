//! The two clusters that every workload runs on.

use std::path::Path;

use anyhow::{Context, Result};
use twinlog_rig::{Cluster, Options, Profile, Scratch};

pub struct Clusters {
    source: Cluster,
    target: Cluster,
    // Last, so that it is deleted after the brokers have ended.
    _logs: Scratch,
}

impl Clusters {
    pub fn start(data_dir: &Path) -> Result<Self> {
        let logs = Scratch::new_in(data_dir).context("--data-dir must be a directory")?;
        let [source, target] = Cluster::start_all(["source", "target"].map(|name| {
            Options { profile: Profile::Standard, ..Options::default() }
                .set("log.dirs", logs.path().join(name).display())
                .set("auto.create.topics.enable", false)
                .set("group.initial.rebalance.delay.ms", 0)
                // Frees a deleted copy's space before the next run, not in the middle of it.
                .set("log.segment.delete.delay.ms", 0)
        }))?;
        Ok(Self { source, target, _logs: logs })
    }

    /// The addresses of the source and the target.
    pub fn addresses(&self) -> (&str, &str) {
        (self.source.bootstrap(), self.target.bootstrap())
    }
}
