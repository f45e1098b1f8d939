//! The two clusters that every workload runs on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twinlog_rig::{Authority, Cluster, Options, Profile, Scratch};

const TLS: &str = "TLS";

pub struct Clusters {
    source: Cluster,
    target: Cluster,
    /// The file of the CA that signed the brokers' certificate.
    pub ca: PathBuf,
    // Last, so that it is deleted after the brokers have ended.
    _logs: Scratch,
}

impl Clusters {
    pub fn start(data_dir: &Path) -> Result<Self> {
        let logs = Scratch::new_in(data_dir).context("--data-dir must be a directory")?;
        let (authority, ca) = (Authority::new("bench")?, logs.path().join("ca.pem"));
        fs::write(&ca, authority.0.chain_pem()?)?;
        let options = Options { profile: Profile::Standard, ..Options::default() };
        let options = options.listen(TLS, "SSL").present(None, &authority.issue("127.0.0.1")?)?;
        let [source, target] = Cluster::start_all(["source", "target"].map(|name| {
            options
                .clone()
                .set("log.dirs", logs.path().join(name).display())
                .set("auto.create.topics.enable", false)
                .set("group.initial.rebalance.delay.ms", 0)
                // Frees a deleted copy's space before the next run, not in the middle of it.
                .set("log.segment.delete.delay.ms", 0)
        }))?;
        Ok(Self { source, target, ca, _logs: logs })
    }

    /// The addresses of the source and the target.
    pub fn addresses(&self) -> (&str, &str) {
        (self.source.bootstrap(), self.target.bootstrap())
    }

    /// The same for their TLS listeners.
    pub fn tls_addresses(&self) -> (&str, &str) {
        (self.source.endpoint().listener(TLS), self.target.endpoint().listener(TLS))
    }
}
