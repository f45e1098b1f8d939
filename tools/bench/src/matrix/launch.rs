//! Starts a replicator as a cell needs it.

use std::env;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Fate, Process, Proxy, Scratch};

use super::cell::{Cell, Setup, Side};
use crate::clusters::Clusters;
use crate::replicator::{Job, PROPERTIES, Replicator, pipeline, twinlog};
use crate::workload::TOPIC;

/// How a cell's replicator reaches the clusters.
pub struct Route<'a> {
    pub source: &'a str,
    pub target: &'a str,
    pub ca: Option<&'a Path>,
}

impl<'a> Route<'a> {
    pub fn open(setup: Setup, clusters: &'a Clusters) -> Self {
        let ((source, target), (before_source, before_target)) = (clusters.addresses(), clusters.proxies());
        let delayed = |proxy: &'a Proxy, ms| {
            proxy.intercept(move |_| Fate::Delay(Duration::from_millis(ms)));
            proxy.bootstrap()
        };
        let (source, target) = match setup {
            Setup::Encrypted => clusters.tls_addresses(),
            Setup::Distant(Side::Source, ms) => (delayed(before_source, ms), target),
            Setup::Distant(Side::Target, ms) => (source, delayed(before_target, ms)),
            _ => (source, target),
        };
        Self { source, target, ca: (setup == Setup::Encrypted).then_some(&*clusters.ca) }
    }
}

/// A replicator's processes. Dropping it kills them.
pub struct Running {
    replicator: Replicator,
    processes: Vec<Process>,
    _dir: Scratch,
}

impl Running {
    /// `name` must be new, so that the replicator finds no group from an earlier run.
    pub fn start(replicator: Replicator, cell: &Cell, name: &str, route: &Route) -> Result<Self> {
        let dir = Scratch::new_in(env::temp_dir())?;
        let command = match replicator {
            Replicator::Twinlog => twinlog("run", &pipeline_for(cell.setup, name, route), dir.path())?,
            Replicator::MirrorMaker => mirror_maker(cell, name, route, dir.path())?,
        };
        let workers = if let Setup::Growth { workers, .. } = cell.setup { workers } else { 1 };
        let spawn = |worker| Process::spawn(&command, &dir.path().join(format!("output-{worker}")));
        Ok(Self { replicator, processes: (0..workers).map(spawn).collect::<Result<_>>()?, _dir: dir })
    }

    pub fn pids(&self) -> Vec<u32> {
        self.processes.iter().map(Process::id).collect()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.processes.iter_mut().try_for_each(Process::ensure_running)
    }

    pub fn output(&self) -> String {
        self.processes.iter().filter_map(|process| process.log().ok()).collect()
    }

    /// twinlog must end cleanly. MirrorMaker 2 is killed, since it would take seconds.
    pub fn stop(self) -> Result<()> {
        for process in self.processes.into_iter().filter(|_| self.replicator == Replicator::Twinlog) {
            let status = process.stop().context("cannot stop twinlog")?;
            ensure!(status.success(), "twinlog ended with {status}");
        }
        Ok(())
    }
}

fn pipeline_for(setup: Setup, name: &str, route: &Route) -> String {
    let one_way = pipeline(name, route.source, route.target, route.ca);
    match setup {
        // With records on both sides and no `start`, twinlog would hold the topic, in case they are copies.
        Setup::TwoWay => one_way.replace("from: a, to: b", "between: [a, b], start: earliest"),
        // This assignor has the workers share the partitions soonest, well before the window.
        Setup::Growth { threads, .. } => format!("{one_way}workers: {{ threads: {threads}, assignor: range }}\n"),
        _ => one_way,
    }
}

fn mirror_maker(cell: &Cell, name: &str, &Route { source, target, ca }: &Route, dir: &Path) -> Result<Command> {
    let codec = &cell.data.codec_name();
    let tuning = &format!("A.group.id = {name}\nB.group.id = {name}\n{}", tuning(cell));
    let mut java = Replicator::MirrorMaker.command(&Job { name, source, target, codec, ca, tuning }, dir)?;
    if cell.setup == Setup::TwoWay {
        // Its last option lists the clusters that it writes to.
        java.arg("A");
    }
    Ok(java)
}

/// What serves MirrorMaker 2 better in this cell than its usual properties.
fn tuning(Cell { data, setup }: &Cell) -> String {
    match setup {
        Setup::TwoWay => {
            let swapped = |line: &str| match line.split_once('.')? {
                ("A", setting) => Some(format!("B.{setting}\n")),
                ("B", setting) => Some(format!("A.{setting}\n")),
                _ => None,
            };
            let way_back: String = PROPERTIES.lines().filter_map(swapped).collect();
            format!(
                "{way_back}\
                 B->A.enabled = true\n\
                 B->A.topics = {TOPIC}\n\
                 A.producer.compression.type = {}\n\
                 replication.policy.class = org.apache.kafka.connect.mirror.DefaultReplicationPolicy\n",
                data.codec_name()
            )
        }
        // A task has one fetch in flight, so each must bring as much as a broker will send.
        Setup::Distant(Side::Source, _) => "A.consumer.max.partition.fetch.bytes = 52428800\n".into(),
        // A partition has five batches in flight, so each must be as large as a broker will take.
        Setup::Distant(Side::Target, _) if data.partitions == 1 => "B.producer.batch.size = 1000000\n".into(),
        _ => String::new(),
    }
}
