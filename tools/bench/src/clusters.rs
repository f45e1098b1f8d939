//! The two clusters that every workload runs on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twinlog_rig::{Authority, Cluster, Options, Profile, Proxy, Scratch};

use crate::client::wait_for;

const TLS: &str = "TLS";
const NAMES: [&str; 2] = ["source", "target"];

pub struct Clusters {
    source: Cluster,
    target: Cluster,
    /// The file of the CA that signed the brokers' certificate.
    pub ca: PathBuf,
    /// The process ids of the source's broker and the target's.
    pub pids: [u32; 2],
    // Last, so that it is deleted after the brokers have ended.
    logs: Scratch,
}

impl Clusters {
    pub fn start(data_dir: &Path) -> Result<Self> {
        let logs = Scratch::new_in(data_dir).context("--data-dir must be a directory")?;
        let (authority, ca) = (Authority::new("bench")?, logs.path().join("ca.pem"));
        fs::write(&ca, authority.0.chain_pem()?)?;
        let options = Options { profile: Profile::Standard, proxied: true, ..Options::default() };
        let options = options.listen(TLS, "SSL").present(None, &authority.issue("127.0.0.1")?)?;
        let [mut source, mut target] = Cluster::start_all(NAMES.map(|name| {
            options
                .clone()
                .set("log.dirs", logs.path().join(name).display())
                .set("auto.create.topics.enable", false)
                .set("group.initial.rebalance.delay.ms", 0)
                // Frees a deleted copy's space soon. With no delay at all, a broker looks for one every millisecond.
                .set("log.segment.delete.delay.ms", 100)
                .set("log.initial.task.delay.ms", 0)
        }))?;
        Ok(Self { pids: [source.pid(1)?, target.pid(1)?], source, target, ca, logs })
    }

    /// The addresses of the source and the target.
    pub fn addresses(&self) -> (&str, &str) {
        (self.source.bootstrap(), self.target.bootstrap())
    }

    /// The same for their TLS listeners.
    pub fn tls_addresses(&self) -> (&str, &str) {
        (self.source.endpoint().listener(TLS), self.target.endpoint().listener(TLS))
    }

    /// The proxies before the source and the target.
    pub fn proxies(&self) -> (&Proxy, &Proxy) {
        (self.source.proxy(), self.target.proxy())
    }

    /// Waits until the files of deleted topics are gone, so that their removal falls into no timed run.
    pub fn wait_for_deletions(&self) -> Result<()> {
        NAMES.into_iter().try_for_each(|name| {
            wait_for("deleted logs to be removed", || {
                let logs = fs::read_dir(self.logs.path().join(name))?.collect::<Result<Vec<_>, _>>()?;
                Ok(logs.iter().all(|log| !log.file_name().to_string_lossy().ends_with("-delete")).then_some(()))
            })
        })
    }
}
