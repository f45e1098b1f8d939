//! One twinlog worker through all its lives, each of which has a log of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Journal, Process, patiently};

use crate::site::{Site, TOPICS};

pub const PIPELINE: &str = "chaos";
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(2);
const UNSAVED: &str = "was not saved; the next start goes on";

pub struct Worker<'a> {
    name: String,
    pipeline: PathBuf,
    journal: &'a Journal,
    lives: u32,
    process: Option<Process>,
}

impl<'a> Worker<'a> {
    pub fn start(index: u8, [a, b]: &[Site; 2], journal: &'a Journal, dir: &Path) -> Result<Self> {
        let is_static = index.is_multiple_of(2);
        let name = format!("{}-{index}", if is_static { "static" } else { "dynamic" });
        let instance_id = if is_static { format!(", instance_id: {name}") } else { String::new() };
        let yaml = format!(
            "name: {PIPELINE}\n\
             clusters: {{ {a}: {{ bootstrap: '{}' }}, {b}: {{ bootstrap: '{}' }} }}\n\
             replicate: {{ between: [{a}, {b}], topics: {TOPICS:?}, groups: ['readers-.*'] }}\n\
             workers: {{ session_timeout: {SESSION_TIMEOUT:?}{instance_id} }}\n",
            a.proxy.bootstrap(),
            b.proxy.bootstrap(),
        );
        let pipeline = dir.join(format!("{name}.yaml"));
        fs::write(&pipeline, yaml)?;
        let mut worker = Self { name, pipeline, journal, lives: 0, process: None };
        worker.running()?;
        Ok(worker)
    }

    /// The process, which is started if there is none. One that has ended by itself fails the run.
    pub fn running(&mut self) -> Result<&Process> {
        if self.process.take_if(|process| process.ensure_running().is_err()).is_some() {
            self.journal.problem(format!("{self} ended by itself"));
        }
        let process = match self.process.take() {
            Some(process) => process,
            None => self.spawn()?,
        };
        Ok(self.process.insert(process))
    }

    pub fn kill(&mut self) -> Result<()> {
        self.running()?;
        self.process = None;
        Ok(())
    }

    /// Sends SIGTERM, and expects the exit code 0. Under faults, it may also say that a checkpoint was not saved.
    pub fn terminate(&mut self, is_under_faults: bool) -> Result<()> {
        self.running()?;
        match self.process.take().context("it has just been started")?.stop() {
            Ok(status) if status.success() => {}
            Ok(status) if is_under_faults && status.code() == Some(1) && self.has_logged(UNSAVED)? => {
                self.journal.announce(format_args!("{self} could not save its last checkpoint, and said so"));
            }
            Ok(status) => self.journal.problem(format!("after SIGTERM, {self} ended with {status}")),
            Err(_) => self.journal.problem(format!("SIGTERM did not end {self} in good order")),
        }
        Ok(())
    }

    fn log_file(&self) -> PathBuf {
        self.pipeline.with_file_name(format!("{self}.log"))
    }

    fn has_logged(&self, text: &str) -> Result<bool> {
        Ok(fs::read_to_string(self.log_file())?.contains(text))
    }

    fn spawn(&mut self) -> Result<Process> {
        self.lives += 1;
        self.journal.note(format_args!("start of {self}"));
        let mut twinlog = Command::new(env::current_exe()?.with_file_name("twinlog"));
        twinlog.arg("run").arg(&self.pipeline);
        let process = Process::spawn(&twinlog, &self.log_file())?;
        // From then on it handles signals.
        patiently(|| {
            ensure!(self.has_logged("starting pipeline")?, "{self} did not start");
            Ok(())
        })?;
        Ok(process)
    }
}

/// All that the workers have logged, in no order.
pub fn logs(dir: &Path) -> Result<String> {
    let paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let logs = paths.iter().filter(|path| path.extension().is_some_and(|it| it == "log"));
    logs.map(|path| Ok(fs::read_to_string(path)? + "\n")).collect()
}

impl fmt::Display for Worker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.name, self.lives)
    }
}
