//! One `twinlog run` process.

use std::env;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Process, Scratch};

use crate::replicator::twinlog;

/// Dropping it sends SIGKILL.
pub struct Worker {
    process: Process,
    _dir: Scratch,
}

impl Worker {
    pub fn start(pipeline: &str) -> Result<Self> {
        let dir = Scratch::new_in(env::temp_dir())?;
        let process = Process::spawn(&twinlog("run", pipeline, dir.path())?, &dir.path().join("output"))?;
        Ok(Self { process, _dir: dir })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.process.ensure_running().context("a worker failed")
    }

    /// Sends SIGTERM, and waits for it to end.
    pub fn stop(self) -> Result<()> {
        let status = self.process.stop().context("cannot stop a worker")?;
        ensure!(status.success(), "a worker ended with {status}");
        Ok(())
    }
}
