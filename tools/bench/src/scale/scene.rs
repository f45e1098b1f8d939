//! The topics, their groups and one replicator, with the steps of a run.

use std::env;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Process, Scratch};

use super::Usage;
use crate::apps::{self, A, APPS_PER_REQUEST, App, B, Broker, GROUPS, TOPICS, logs};
use crate::client::wait_for;
use crate::clusters::Clusters;
use crate::measure::{cpu_time, peak_kib};
use crate::replicator::{Job, Replicator, twinlog};

/// What each partition holds at first. Its group has read them all.
pub const RECORDS: i64 = 3;
/// One app in this many is busy.
pub const BUSY_ONE_IN: usize = 100;
/// Each busy partition gets a record this often. Its group commits once a second.
pub const INTERVAL: Duration = Duration::from_millis(100);
const WRITES_PER_COMMIT: usize = 10;

/// Small batches, or its buffer would serve only 256 partitions at once; no search for new groups while it is timed;
/// and time to save all its offsets when it stops.
const TUNING: &str = "\
    B.producer.batch.size = 8192\n\
    A->B.refresh.groups.interval.seconds = 600\n\
    A->B.producer.linger.ms = 0\n\
    B.offset.flush.timeout.ms = 30000\n\
    B.task.shutdown.graceful.timeout.ms = 30000\n";
/// MirrorMaker 2 notes where one record in 100 has landed, and its last note may wait for more records.
const PEER_REPLAY: i64 = 200;

pub struct Scene<'a> {
    replicator: Replicator,
    apps: &'a [App],
    clusters: &'a Clusters,
    brokers: [Broker; 2],
    command: Command,
    dir: Scratch,
    /// The records written to all partitions, and those written to the busy ones alone.
    everywhere: i64,
    extra: i64,
}

impl<'a> Scene<'a> {
    pub fn prepare(replicator: Replicator, apps: &'a [App], clusters: &'a Clusters) -> Result<Self> {
        let addresses @ [source, target] = clusters.addresses().into();
        apps::create(addresses, apps)?;
        let dir = Scratch::new_in(env::temp_dir())?;
        let command = if replicator == Replicator::Twinlog {
            let pipeline = apps::pipeline(addresses, apps::ONE_WAY) + "workers: { instance_id: only }\n";
            twinlog("run", &pipeline, dir.path())?
        } else {
            let tuning = &format!("{TUNING}A->B.topics = {TOPICS}\nA->B.groups = {GROUPS}\n");
            replicator.command(&Job { name: "scale", source, target, codec: "none", ca: None, tuning }, dir.path())?
        };
        let brokers = [Broker::open(source)?, Broker::open(target)?];
        let mut scene = Self { replicator, apps, clusters, brokers, command, dir, everywhere: 0, extra: 0 };
        scene.write_everywhere(RECORDS)?;
        apps::commit_all(source, apps, RECORDS)?;
        Ok(scene)
    }

    /// Returns once all is copied, and every group has been placed.
    pub fn start_first(&mut self) -> Result<Process> {
        let (process, time) = self.start()?;
        eprintln!("  first start: {time:.1?}");
        // MirrorMaker 2 sends its notes of where records landed only ten at a time, as more records come.
        for apps in self.apps.chunks(APPS_PER_REQUEST) {
            wait_for("the groups to be placed", || self.step().and_then(|()| self.brokers[B].offsets(apps)))?;
        }
        Ok(process)
    }

    /// Gives every partition a record while no replicator runs, and times one from its start until all are copied.
    pub fn restart(&mut self) -> Result<(Process, Duration)> {
        self.write_everywhere(1)?;
        self.start()
    }

    /// Kills twinlog. MirrorMaker 2 gets SIGTERM, or it would copy records again. Returns the peak memory in MiB.
    pub fn end(&self, mut process: Process) -> Result<f64> {
        process.ensure_running()?;
        let peak = peak_kib(process.id())? / 1024.0;
        if self.replicator == Replicator::MirrorMaker {
            process.stop()?;
        }
        Ok(peak)
    }

    /// Writes and commits for the busy apps, and tells what the replicator and the brokers used meanwhile.
    pub fn keep_busy(&mut self, process: &mut Process, time: Duration) -> Result<Usage> {
        let (start, own, brokers) = (Instant::now(), cpu_time(process.id())?, self.brokers_cpu()?);
        for step in 0..time.div_duration_f64(INTERVAL) as u32 {
            self.step()?;
            sleep((start + INTERVAL * (step + 1)).saturating_duration_since(Instant::now()));
        }
        process.ensure_running()?;
        let share = |cpu: Duration| cpu.div_duration_f64(start.elapsed());
        let replicator = share(cpu_time(process.id())? - own);
        Ok(Usage { replicator, brokers: share(self.brokers_cpu()? - brokers) })
    }

    /// Waits until every group is where it is on the source, as nearly as the replicator can tell, and never past it.
    /// Both logs begin at 0 and hold the same records, so a record has one offset in both.
    pub fn ensure_synced(&mut self) -> Result<()> {
        self.wait_for_copy()?;
        let allowed = if self.replicator == Replicator::Twinlog { 0 } else { PEER_REPLAY };
        for apps in self.apps.chunks(APPS_PER_REQUEST) {
            let made = self.brokers[A].offsets(apps)?.context("a group has lost its offset")?;
            wait_for("the groups to be synced", || {
                let Some(placed) = self.brokers[B].offsets(apps)? else { return Ok(None) };
                let mut replays = made.iter().zip(&placed).map(|(made, placed)| made - placed);
                ensure!(replays.clone().all(|replay| replay >= 0), "a group would skip records");
                Ok(replays.all(|replay| replay <= allowed).then_some(()))
            })?;
        }
        Ok(())
    }

    /// A record for each busy partition, and the commits whose turn it is.
    fn step(&mut self) -> Result<()> {
        let busy: Vec<_> = self.apps.iter().step_by(BUSY_ONE_IN).cloned().collect();
        self.brokers[A].write(&busy, 1)?;
        self.extra += 1;
        let mut due = busy.iter().skip(self.extra as usize % WRITES_PER_COMMIT).step_by(WRITES_PER_COMMIT);
        due.try_for_each(|app| self.brokers[A].commit(app, self.everywhere + self.extra))
    }

    fn start(&mut self) -> Result<(Process, Duration)> {
        let start = Instant::now();
        let process = Process::spawn(&self.command, &self.dir.path().join("output"))?;
        self.wait_for_copy().with_context(|| process.log().unwrap_or_default())?;
        Ok((process, start.elapsed()))
    }

    fn brokers_cpu(&self) -> Result<Duration> {
        self.clusters.pids.into_iter().map(cpu_time).sum()
    }

    fn wait_for_copy(&mut self) -> Result<()> {
        let count = |place: usize| self.everywhere + if place.is_multiple_of(BUSY_ONE_IN) { self.extra } else { 0 };
        logs::wait_for_records(&mut self.brokers[B], self.apps, count)
    }

    fn write_everywhere(&mut self, count: i64) -> Result<()> {
        self.everywhere += count;
        self.apps.chunks(APPS_PER_REQUEST).try_for_each(|apps| self.brokers[A].write(apps, count).map(drop))
    }
}
