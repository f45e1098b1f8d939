//! Watches a replicator drain the backlog, and takes its rate, CPU time and memory.

use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use twinlog_rig::Process;

use crate::client::{Client, TIMEOUT};

/// The slope is taken between these shares of the backlog, which leaves out start-up and the last partitions' tail.
pub const FROM_PERCENT: u64 = 40;
pub const TO_PERCENT: u64 = 95;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Run {
    pub records_per_second: f64,
    pub cpu_ns_per_record: f64,
    pub peak_mib: f64,
}

struct Sample {
    records: u64,
    time: Instant,
    cpu: Duration,
}

/// Returns once the target holds as many records as the backlog.
pub fn drain(replicator: &mut Process, target: &Client, backlog: u64) -> Result<Run> {
    let from = wait_for(backlog * FROM_PERCENT / 100, replicator, target)?;
    let to = wait_for(backlog * TO_PERCENT / 100, replicator, target)?;
    ensure!(from.records < backlog * TO_PERCENT / 100, "the backlog drained between two samples: raise --scale");
    wait_for(backlog, replicator, target)?;
    let records = (to.records - from.records) as f64;
    Ok(Run {
        records_per_second: records / (to.time - from.time).as_secs_f64(),
        cpu_ns_per_record: (to.cpu - from.cpu).as_nanos() as f64 / records,
        peak_mib: peak_kib(replicator.id())? / 1024.0,
    })
}

/// The first sample in which the target holds at least `goal` records.
fn wait_for(goal: u64, replicator: &mut Process, target: &Client) -> Result<Sample> {
    let (mut last_count, mut last_progress) = (0, Instant::now());
    loop {
        replicator.ensure_running()?;
        let (records, time) = (target.count()?, Instant::now());
        if records >= goal {
            return Ok(Sample { records, time, cpu: cpu_time(replicator.id())? });
        }
        if records > last_count {
            (last_count, last_progress) = (records, time);
        }
        ensure!(time - last_progress < TIMEOUT, "it stalled at {records} records:\n{}", replicator.log()?);
        thread::sleep(SAMPLE_INTERVAL);
    }
}

/// User plus system time of all threads, past and present. `/proc/PID/stat` has the same sum, but only in 10 ms ticks.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    Ok(clock_getcpuclockid(Pid::from_raw(pid.try_into()?))?.now()?.into())
}

pub fn peak_kib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the process reports no peak memory")?.trim().parse()?)
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { records_per_second, cpu_ns_per_record, peak_mib } = self;
        write!(f, "{:.0} k/s, {cpu_ns_per_record:.0} ns, {peak_mib:.0} MiB", records_per_second / 1000.0)
    }
}
