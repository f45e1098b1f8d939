//! Samples a copy as it goes, and takes its rate and its costs from the steady part.

use std::time::{Duration, Instant};
use std::{fmt, fs, process, thread};

use anyhow::{Context, Result, ensure};

use crate::client::TIMEOUT;
use crate::measure::{cpu_time, peak_kib};

/// The window begins at this share of all that was copied, which leaves out the start and a JVM's warm-up.
const FROM_PERCENT: u64 = 40;
/// It ends at this share of the backlog, which leaves out the last partitions' tail.
pub const TO_PERCENT: u64 = 95;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);

/// The figures of one timed copy. CPU times are nanoseconds per record.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub thousands_per_second: f64,
    pub cpu: f64,
    pub source_cpu: f64,
    pub target_cpu: f64,
    /// That of the benchmark itself, with its proxy and its bare producer.
    pub own_cpu: f64,
    /// Of all cores.
    pub busy_percent: f64,
    pub peak_mib: f64,
    /// From the launch to the first record on the target.
    pub start_seconds: f64,
    pub window_seconds: f64,
    /// The rate in the window's second half, over that in all of it. A JVM that is still warming up is well above 1.
    pub late_gain: f64,
}

struct Sample {
    records: u64,
    time: Instant,
    workers: Vec<Duration>,
    /// The source's broker, the target's, and this process.
    others: Vec<Duration>,
    idle_ticks: u64,
    ticks: u64,
}

pub struct Meter {
    launched: Instant,
    workers: Vec<u32>,
    others: [u32; 3],
    /// Those since the first record arrived.
    samples: Vec<Sample>,
}

impl Meter {
    /// For the processes of a replicator that was launched just now.
    pub fn new(workers: Vec<u32>, [source, target]: [u32; 2]) -> Self {
        Self { launched: Instant::now(), workers, others: [source, target, process::id()], samples: Vec::new() }
    }

    /// Samples until `count` reaches `goal`, or records have been arriving for `cap`. Returns the last count.
    pub fn watch(&mut self, goal: u64, cap: Duration, mut count: impl FnMut() -> Result<u64>) -> Result<u64> {
        let (mut highest, mut last_progress) = (0, Instant::now());
        loop {
            let records = count()?;
            if records > 0 {
                self.samples.push(self.sample(records)?);
            }
            if records >= goal || self.samples.first().is_some_and(|first| first.time.elapsed() >= cap) {
                return Ok(records);
            }
            if records > highest {
                (highest, last_progress) = (records, Instant::now());
            }
            ensure!(last_progress.elapsed() < TIMEOUT, "it stalled at {records} records");
            thread::sleep(SAMPLE_INTERVAL);
        }
    }

    /// The figures of a window that ends at `end` records, or with the last sample if it never got there.
    pub fn run(&self, end: u64) -> Result<Run> {
        let last = self.samples.last().context("nothing was copied")?;
        let reaching = |records| self.samples.iter().find(|sample| sample.records >= records).unwrap_or(last);
        let (from, to) = (reaching(last.records * FROM_PERCENT / 100), reaching(end));
        ensure!(from.records < to.records, "too little was copied between two samples: raise --scale");
        let middle = self.samples.iter().rfind(|sample| sample.time <= from.time + (to.time - from.time) / 2);
        let rate = |from: &Sample| (to.records - from.records) as f64 / (to.time - from.time).as_secs_f64();
        let spent = |from: &[Duration], to: &[Duration]| -> Vec<_> {
            from.iter().zip(to).map(|(from, to)| (*to - *from).as_nanos() as f64).collect()
        };
        let records = (to.records - from.records) as f64;
        let (workers, others) = (spent(&from.workers, &to.workers), spent(&from.others, &to.others));
        let cpu: f64 = workers.iter().sum();
        let fair_share = cpu / workers.len() as f64;
        ensure!(workers.iter().all(|&worker| worker >= fair_share / 2.0), "a worker had too little of the work");
        Ok(Run {
            thousands_per_second: rate(from) / 1000.0,
            cpu: cpu / records,
            source_cpu: others[0] / records,
            target_cpu: others[1] / records,
            own_cpu: others[2] / records,
            busy_percent: 100.0 * (1.0 - (to.idle_ticks - from.idle_ticks) as f64 / (to.ticks - from.ticks) as f64),
            peak_mib: self.workers.iter().map(|&pid| peak_kib(pid)).sum::<Result<f64>>()? / 1024.0,
            start_seconds: (self.samples[0].time - self.launched).as_secs_f64(),
            window_seconds: (to.time - from.time).as_secs_f64(),
            late_gain: rate(middle.unwrap_or(from)) / rate(from),
        })
    }

    fn sample(&self, records: u64) -> Result<Sample> {
        let time = Instant::now();
        let cpu_times = |pids: &[u32]| pids.iter().map(|&pid| cpu_time(pid)).collect::<Result<_>>();
        let (workers, others) = (cpu_times(&self.workers)?, cpu_times(&self.others)?);
        // All cores' ticks as user, nice, system, idle, waiting for I/O, and in hard and soft interrupts.
        let stat = fs::read_to_string("/proc/stat")?;
        let ticks = stat.split_whitespace().skip(1).take(7).map(str::parse).collect::<Result<Vec<u64>, _>>()?;
        Ok(Sample { records, time, workers, others, idle_ticks: ticks[3], ticks: ticks.iter().sum() })
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { thousands_per_second, cpu, source_cpu, target_cpu, own_cpu, busy_percent, .. } = self;
        let Self { peak_mib, start_seconds, window_seconds, late_gain, .. } = self;
        write!(f, "{thousands_per_second:.1} k/s; ")?;
        // The limit has no replicator.
        if *cpu > 0.0 {
            write!(f, "{cpu:.0} ns, {peak_mib:.0} MiB, first record at {start_seconds:.2} s; ")?;
        }
        write!(
            f,
            "source {source_cpu:.0} ns, target {target_cpu:.0}, benchmark {own_cpu:.0}, {busy_percent:.0}% busy; \
             window {window_seconds:.1} s, its second half {late_gain:.2}x"
        )
    }
}
