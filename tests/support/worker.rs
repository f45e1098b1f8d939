//! A `twinlog run` process and its log.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use twinlog_rig::{Process, Scratch};

use super::wait::eventually;
use super::{Site, Topic};

/// Dropping it kills the process and prints its log, which the harness shows if the test fails.
pub struct Worker {
    process: RefCell<Option<Process>>,
    log: PathBuf,
    _dir: Scratch,
}

impl Worker {
    pub fn of_yaml(pipeline: &str) -> Self {
        Self::of_command("run", pipeline, &[], &[])
    }

    pub(super) fn of_command(command: &str, pipeline: &str, arguments: &[&str], variables: &[(&str, String)]) -> Self {
        eprintln!("Running\n{pipeline}");
        let dir = scratch();
        let file = dir.path().join("pipeline.yaml");
        fs::write(&file, pipeline).unwrap();
        Self::spawn(command, &file, arguments, variables, dir)
    }

    /// Runs a file of the repository, with the address of dc1 in `DC1` and so on.
    pub fn of_sample(file: &str, sites: &[&Site]) -> Self {
        let variables: Vec<_> =
            sites.iter().map(|site| (site.client.name.to_uppercase(), site.bootstrap().into())).collect();
        Self::spawn("run", &Path::new(env!("CARGO_MANIFEST_DIR")).join(file), &[], &variables, scratch())
    }

    fn spawn(
        name: &str,
        file: &Path,
        arguments: &[&str],
        variables: &[(impl AsRef<OsStr>, String)],
        dir: Scratch,
    ) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_twinlog"));
        command.arg(name).arg(file).args(arguments);
        command.envs(variables.iter().map(|(name, value)| (name, value)));
        let log = dir.path().join("log");
        Self { process: Some(Process::spawn(&command, &log).unwrap()).into(), log, _dir: dir }
    }

    /// Sends SIGTERM, and expects the exit code 0.
    #[track_caller]
    pub fn stop(self) {
        self.stop_for_log();
    }

    /// The same, and gives all that it has logged.
    #[track_caller]
    pub fn stop_for_log(self) -> String {
        let status = self.process.take().expect("a process").stop().unwrap();
        assert!(status.success(), "after SIGTERM twinlog ended with {status}");
        self.log()
    }

    /// Checks that it has not ended by itself, and drops it, which sends SIGKILL.
    #[track_caller]
    pub fn kill(self) {
        self.assert_running();
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.process.borrow().as_ref().expect("a process").freeze().unwrap();
    }

    pub fn thaw(&self) {
        self.process.borrow().as_ref().expect("a process").thaw().unwrap();
    }

    /// Checks that no line of the log contains `part`.
    #[track_caller]
    pub fn assert_never_said(&self, part: &str) {
        assert_eq!(self.lines_with(&[part]), [""; 0]);
    }

    /// The lines of the log that contain all of `parts`.
    pub fn lines_with(&self, parts: &[&str]) -> Vec<String> {
        self.log().lines().filter(|line| parts.iter().all(|part| line.contains(part))).map(Into::into).collect()
    }

    #[track_caller]
    pub fn await_line(&self, parts: &[&str]) {
        self.await_lines(parts, 1);
    }

    /// Waits until a partition is held, for a reason that contains `reason`.
    #[track_caller]
    pub fn await_held(&self, topic: &Topic, partition: i32, reason: &str) {
        self.await_line(&[&format!("held {}/{partition}", topic.name()), reason]);
    }

    #[track_caller]
    pub fn await_resumed(&self, topic: &Topic, partition: i32) {
        self.await_line(&[&format!("resumed {}/{partition}", topic.name())]);
    }

    /// Waits until `count` directions are reading a cluster.
    #[track_caller]
    pub fn await_sources(&self, cluster: &str, count: usize) {
        self.await_lines(&["reading ", &format!(" partitions of {cluster}")], count);
    }

    /// How many of a cluster's partitions the worker last said it reads.
    pub fn share_of(&self, cluster: &str) -> usize {
        let suffix = format!(" partitions of {cluster}");
        self.lines_with(&["reading ", &suffix]).last().map_or(0, |line| {
            let count = line.split(&suffix).next().and_then(|start| start.rsplit(' ').next());
            count.and_then(|count| count.parse().ok()).unwrap_or_else(|| panic!("no count in {line:?}"))
        })
    }

    /// The processor time used so far, in user and kernel mode.
    pub fn cpu_time(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        self.proc_file("stat").split(' ').skip(13).take(2).map(|ticks| TICK * ticks.parse::<u32>().unwrap()).sum()
    }

    /// The most memory that has been resident so far, in bytes.
    pub fn peak_memory(&self) -> usize {
        let status = self.proc_file("status");
        let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).expect("a peak");
        kibibytes.parse::<usize>().unwrap() << 10
    }

    fn proc_file(&self, name: &str) -> String {
        let id = self.process.borrow().as_ref().expect("a process").id();
        fs::read_to_string(format!("/proc/{id}/{name}")).unwrap()
    }

    #[track_caller]
    fn await_lines(&self, parts: &[&str], count: usize) {
        eventually(&format!("{count} of twinlog's log lines to contain {parts:?}"), || {
            self.assert_running();
            let found = self.lines_with(parts).len();
            ensure!(found >= count, "{found} do");
            Ok(())
        });
    }

    #[track_caller]
    fn assert_running(&self) {
        let running = self.process.borrow_mut().as_mut().expect("a process").ensure_running();
        running.expect("twinlog should be running");
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }
}

/// Waits until each worker reads a part of `source`, and all of them the whole.
#[track_caller]
pub fn await_shares(workers: &[&Worker], source: &Topic) {
    eventually(&format!("the workers to share {source}"), || {
        let shares: Vec<_> = workers.iter().map(|worker| worker.share_of(source.client.name)).collect();
        ensure!(!shares.contains(&0) && shares.iter().sum::<usize>() == source.partitions(), "they read {shares:?}");
        Ok(())
    });
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.take();
        eprintln!("A worker logged\n{}", self.log());
    }
}

fn scratch() -> Scratch {
    Scratch::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
