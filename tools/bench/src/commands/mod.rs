//! How long the commands take on a small input, on the usual one and on ten times that.

mod report;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::report::Table;
use crate::Args;
use crate::apps::command::{self, start_worker, time_status, time_switch};
use crate::apps::{self, A, APPS_PER_REQUEST, App, B, BOTH_WAYS, Broker, GROUPS, TOPICS, logs};
use crate::client::Client;
use crate::clusters::Clusters;
use crate::replicator::Replicator;

pub const NAME: &str = "commands";

/// How many topics, and how many groups.
const SIZES: [usize; 3] = [10, 1_000, 10_000];
/// What each of those topics holds, and where its group stands.
const RECORDS_PER_TOPIC: i64 = 10;
const POSITION: i64 = 5;

/// How many batches each partition of one long topic holds, for the audit of many records.
const BATCHES: [usize; 3] = [1, 300, 3_000];
const BATCH: i64 = 100;
const PARTITIONS: i32 = 10;
/// The default would time the throttle, and not the work.
const UNTHROTTLED: [&str; 2] = ["--max-rate", "100GiB"];

struct Bench<'a> {
    addresses: [&'a str; 2],
    pipeline: String,
    rounds: usize,
    table: Table,
}

/// Prints the results as Markdown.
pub fn run(args: &Args) -> Result<()> {
    if !args.replicators().contains(&Replicator::Twinlog) {
        return Ok(());
    }
    let clusters = Clusters::start(&args.data_dir)?;
    let addresses = clusters.addresses().into();
    let (pipeline, rounds) = (apps::pipeline(addresses, BOTH_WAYS), args.rounds.get());
    let mut bench = Bench { addresses, pipeline, rounds, table: Table::default() };
    let scaled = |size: usize| (size as f64 * args.scale).ceil() as usize;

    bench.time_long_topic(BATCHES.map(scaled))?;
    addresses.into_iter().try_for_each(|address| Client::new(address, 1)?.reset())?;
    let mut before = 0;
    for size in SIZES.map(scaled) {
        let apps = apps::numbered(size, 1);
        bench.add(&apps[before..])?;
        bench.time_many_topics(&apps).with_context(|| format!("cannot time the commands on {size} topics"))?;
        before = size;
    }
    print!("\n{}", bench.table.markdown(rounds)?);
    Ok(())
}

impl Bench<'_> {
    fn time_long_topic(&mut self, sizes: [usize; 3]) -> Result<()> {
        let long = [App { group: String::new(), topic: "events-long".into(), partitions: PARTITIONS }];
        apps::create(self.addresses, &long)?;
        let worker = start_worker(&self.pipeline, PARTITIONS as usize)?;
        let (mut source, mut target) = (Broker::open(self.addresses[A])?, Broker::open(self.addresses[B])?);
        let mut before = 0;
        for batches in sizes {
            (before..batches).try_for_each(|_| source.write(&long, BATCH).map(drop))?;
            logs::wait_for_records(&mut target, &long, |_| batches as i64 * BATCH)?;
            let records = batches * BATCH as usize * PARTITIONS as usize;
            self.time("`audit`", "record", records, |bench| bench.audit(records))?;
            before = batches;
        }
        worker.stop()
    }

    fn add(&self, apps: &[App]) -> Result<()> {
        apps::create(self.addresses, apps)?;
        let mut source = Broker::open(self.addresses[A])?;
        apps.chunks(APPS_PER_REQUEST).try_for_each(|apps| source.write(apps, RECORDS_PER_TOPIC).map(drop))?;
        apps::commit_all(self.addresses[A], apps, POSITION)
    }

    fn time_many_topics(&mut self, apps: &[App]) -> Result<()> {
        let (size, worker) = (apps.len(), start_worker(&self.pipeline, apps.len())?);
        logs::wait_for_records(&mut Broker::open(self.addresses[B])?, apps, |_| RECORDS_PER_TOPIC)?;
        let unit = "topic and group";
        self.time("`status`", unit, size, |bench| time_status(&bench.pipeline, size))?;
        self.time("`check`", unit, size, |bench| bench.check(size))?;
        // There and back, so that the next size finds all groups on one side.
        self.time("`switch`", unit, size, |bench| Ok((bench.switch(apps, B)? + bench.switch(apps, A)?) / 2))?;
        // The others need no worker, and its own load grows with the size too.
        worker.stop()?;
        self.time("`validate`", unit, size, |bench| bench.validate(apps))?;
        self.time("`audit`", "topic", size, |bench| bench.audit(size * RECORDS_PER_TOPIC as usize))
    }

    fn time(
        &mut self,
        command: &'static str,
        unit: &'static str,
        size: usize,
        once: impl Fn(&Self) -> Result<Duration>,
    ) -> Result<()> {
        let times = (0..self.rounds).map(|_| once(self)).collect::<Result<Vec<_>>>()?;
        eprintln!("{NAME}: {command} of {size}, by {unit}: {times:.2?}");
        self.table.add(command, unit, size, &times)
    }

    fn check(&self, size: usize) -> Result<Duration> {
        let (time, report) = command::time("check", &[], &self.pipeline)?;
        ensure!(report["topics"] == size && report["groups"] == size, "`check` did not see all topics and groups");
        Ok(time)
    }

    /// The file names every topic and group.
    fn validate(&self, apps: &[App]) -> Result<Duration> {
        let list = |name: fn(&App) -> &str| apps.iter().map(name).collect::<Vec<_>>().join("', '");
        let file = self.pipeline.replace(TOPICS, &list(|app| &app.topic)).replace(GROUPS, &list(|app| &app.group));
        Ok(command::time("validate", &[], &file)?.0)
    }

    fn audit(&self, records: usize) -> Result<Duration> {
        let (time, report) = command::time("audit", &UNTHROTTLED, &self.pipeline)?;
        let compared: u64 =
            report["links"].as_array().into_iter().flatten().flat_map(|it| it["compared"].as_u64()).sum();
        ensure!(compared == records as u64, "`audit` compared {compared} records of {records}");
        Ok(time)
    }

    /// Both logs begin at 0 and hold the same records, so a group has one offset in both.
    fn switch(&self, apps: &[App], to: usize) -> Result<Duration> {
        let time = time_switch(&self.pipeline, apps.len(), to)?;
        let offsets = Broker::open(self.addresses[to])?.offsets(apps)?;
        ensure!(offsets == Some(vec![POSITION; apps.len()]), "`switch` put a group in the wrong place");
        Ok(time)
    }
}
