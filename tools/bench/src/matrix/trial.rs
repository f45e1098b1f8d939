//! The timed runs, one at a time, on one pair of brokers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::backlog::Backlog;
use super::cell::{Cell, Data, Setup};
use super::copy::Destination;
use super::launch::{Route, Running};
use super::limit;
use super::meter::{Meter, Run, TO_PERCENT};
use crate::Args;
use crate::client::{Client, wait_for};
use crate::clusters::Clusters;
use crate::replicator::Replicator;
use crate::workload::TOPIC;

pub struct Trials<'a> {
    args: &'a Args,
    clusters: Clusters,
    /// What the source holds, if it can be copied again.
    written: Option<Backlog>,
    runs: usize,
}

impl<'a> Trials<'a> {
    pub fn start(args: &'a Args) -> Result<Self> {
        Ok(Self { args, clusters: Clusters::start(&args.data_dir)?, written: None, runs: 0 })
    }

    pub fn limit(&mut self, cell: &Cell) -> Result<Run> {
        let backlog = self.prepare(cell.data)?;
        let route = Route::open(cell.setup, &self.clusters);
        let run = limit::measure(&backlog, &self.clusters, route.target, route.ca);
        self.written = Some(backlog);
        run.context("cannot measure the limit")
    }

    /// Times one copy, and checks it.
    pub fn run(&mut self, replicator: Replicator, cell: &Cell) -> Result<Run> {
        self.runs += 1;
        let run = if cell.setup == Setup::TwoWay {
            self.written = None;
            self.two_way(replicator, cell)
        } else {
            let backlog = self.prepare(cell.data)?;
            let run = self.one_way(replicator, cell, &backlog);
            self.written = Some(backlog);
            run
        };
        run.with_context(|| format!("cannot time {replicator}"))
    }

    fn one_way(&self, replicator: Replicator, cell: &Cell, backlog: &Backlog) -> Result<Run> {
        let mut destination = Destination::new(backlog, self.clusters.addresses().1, TOPIC)?;
        let (mut running, mut meter) = self.launch(replicator, cell)?;
        let cap = Duration::from_secs(self.args.copy_seconds.get());
        let counted = meter.watch(backlog.records(), cap, || running.ensure_running().and(destination.count()));
        let counted = counted.with_context(|| running.output())?;
        let run = meter.run(backlog.records() * TO_PERCENT / 100)?;
        running.stop()?;
        check(&destination, counted).map(|()| run)
    }

    /// Under equal names, a replicator must also read past the copies that the other direction makes. So the last
    /// batches are written behind those copies, and its window lasts until they arrive. By then any echo has too.
    fn two_way(&self, replicator: Replicator, cell: &Cell) -> Result<Run> {
        let (a, b) = self.clusters.addresses();
        let has_equal_names = replicator == Replicator::Twinlog;
        let (mut sides, mut destinations) = (Vec::new(), Vec::new());
        for (seed, address) in (0..).zip([a, b]) {
            self.empty(address, cell.data)?;
            let backlog = Backlog::new(cell.data, self.args.scale, seed)?;
            backlog.write(address, 0..backlog.batches - 1)?;
            sides.push((address, backlog));
        }
        for ((_, backlog), (alias, other)) in sides.iter().zip([("A", b), ("B", a)]) {
            let topic = if has_equal_names { TOPIC.into() } else { format!("{alias}.{TOPIC}") };
            if !has_equal_names {
                Client::new(other, cell.data.partitions)?.create([&*topic])?;
            }
            let mut destination = Destination::new(backlog, other, &topic)?;
            wait_for("the new topic", || Ok(destination.count().ok()))?;
            destinations.push(destination);
        }

        let (mut running, mut meter) = self.launch(replicator, cell)?;
        let mut watch = |written: u64| {
            let own = if has_equal_names { written } else { 0 };
            let held = |destinations: &mut [Destination]| destinations.iter_mut().map(Destination::count).sum();
            let counted = meter.watch(written, Duration::MAX, || {
                running.ensure_running().and(held(&mut destinations)).map(|held: u64| held - own)
            });
            counted.with_context(|| running.output())
        };
        watch(sides.iter().map(|(_, backlog)| backlog.records_in(backlog.batches - 1)).sum())?;
        sides.iter().try_for_each(|(address, backlog)| backlog.write(address, backlog.batches - 1..backlog.batches))?;
        let all = watch(sides.iter().map(|(_, backlog)| backlog.records()).sum())?;
        let run = meter.run(if has_equal_names { all } else { all * TO_PERCENT / 100 })?;
        running.stop()?;
        destinations.iter().zip(&sides).try_for_each(|(copy, (_, backlog))| check(copy, backlog.records()))?;
        Ok(run)
    }

    fn launch(&self, replicator: Replicator, cell: &Cell) -> Result<(Running, Meter)> {
        let route = Route::open(cell.setup, &self.clusters);
        let running = Running::start(replicator, cell, &format!("bench-{}", self.runs), &route)?;
        let meter = Meter::new(running.pids(), self.clusters.pids);
        Ok((running, meter))
    }

    /// Empties the target, and has the source hold this data.
    fn prepare(&mut self, data: Data) -> Result<Backlog> {
        let (source, target) = self.clusters.addresses();
        self.empty(target, data)?;
        if let Some(backlog) = self.written.take().filter(|backlog| backlog.data == data) {
            return Ok(backlog);
        }
        self.empty(source, data)?;
        let backlog = Backlog::new(data, self.args.scale, 0)?;
        let written = backlog.write(source, 0..backlog.batches);
        written
            .with_context(|| format!("cannot write the backlog; is there room in {}?", self.args.data_dir.display()))?;
        eprintln!("  wrote {backlog}");
        Ok(backlog)
    }

    /// Both replicators keep their positions in topics on the target, so this also makes them start afresh.
    fn empty(&self, address: &str, data: Data) -> Result<()> {
        Client::new(address, data.partitions)?.reset()?;
        self.clusters.wait_for_deletions()
    }
}

fn check(destination: &Destination, counted: u64) -> Result<()> {
    let copies = destination.check().context("the copy is wrong")?;
    ensure!(copies >= counted, "the copy has {copies} records instead of {counted}");
    Ok(())
}
