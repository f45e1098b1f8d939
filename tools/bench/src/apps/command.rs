//! Runs twinlog's commands as a user does, and checks what they report.

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use twinlog_rig::Scratch;

use super::GROUPS;
use crate::client::wait_for;
use crate::replicator::twinlog;
use crate::worker::Worker;

const SITES: [&str; 2] = ["a", "b"];

/// Runs a command that must succeed. Returns the time from its start to its exit, and its report.
pub fn time(name: &str, arguments: &[&str], pipeline: &str) -> Result<(Duration, Value)> {
    let dir = Scratch::new_in(env::temp_dir())?;
    let mut command = twinlog(name, pipeline, dir.path())?;
    let start = Instant::now();
    let output = command.args(arguments).arg("--json").output()?;
    let time = start.elapsed();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "`{name}` ended with {}:\n{stdout}{stderr}", output.status);
    Ok((time, serde_json::from_str(&stdout)?))
}

/// Starts a worker, and returns once `status` finds nothing wrong and this many partitions flow on each link.
pub fn start_worker(pipeline: &str, partitions: usize) -> Result<Worker> {
    let mut worker = Worker::start(pipeline)?;
    let flows = |status: Value| count(&status["links"], |link| link["flowing"] != partitions) == 0;
    wait_for("every partition to flow", || {
        worker.ensure_running()?;
        sleep(Duration::from_secs(1));
        Ok(time("status", &[], pipeline).is_ok_and(|(_, status)| flows(status)).then_some(()))
    })?;
    Ok(worker)
}

pub fn time_status(pipeline: &str, groups: usize) -> Result<Duration> {
    let (time, status) = time("status", &[], pipeline)?;
    let ready = count(&status["groups"], |group| group["state"] == "ready");
    ensure!(ready == groups, "`status` shows {ready} groups of {groups} as ready");
    Ok(time)
}

pub fn time_switch(pipeline: &str, groups: usize, to: usize) -> Result<Duration> {
    let (time, report) = time("switch", &["--groups", GROUPS, "--to", SITES[to]], pipeline)?;
    let moved = count(&report["groups"], |group| group["was_there"] == false);
    ensure!(moved == groups, "`switch` moved {moved} groups of {groups}");
    Ok(time)
}

fn count(list: &Value, test: impl Fn(&Value) -> bool) -> usize {
    list.as_array().into_iter().flatten().filter(|item| test(item)).count()
}
