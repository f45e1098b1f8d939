//! Light traffic both ways for a long time: does the worker's memory stay flat, and its state topic bounded?

mod samples;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::samples::{Sample, Samples};
use crate::Args;
use crate::apps::command::start_worker;
use crate::apps::{self, A, App, B, BOTH_WAYS, Broker, History, Load, logs};
use crate::client::wait_for;
use crate::clusters::Clusters;
use crate::measure::peak_kib;

pub const NAME: &str = "soak";

/// How many topics, and how many groups.
const SIZE: f64 = 6.0;
/// A worker remembers up to 4,096 runs of copies for a partition. At this pace it has them in the first ten minutes.
const INTERVAL: Duration = Duration::from_millis(100);
const STATE_TOPIC: &str = "__twinlog_state";
const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);

/// Prints the results as Markdown. It runs only if it is asked for by its whole name.
pub fn run(args: &Args) -> Result<()> {
    if !args.filters.iter().any(|filter| filter == NAME) {
        return Ok(());
    }
    let clusters = Clusters::start(&args.data_dir)?;
    let (addresses, apps) = (clusters.addresses().into(), apps::numbered((SIZE * args.scale).ceil() as usize, 1));
    apps::create(addresses, &apps)?;
    let mut worker = start_worker(&apps::pipeline(addresses, BOTH_WAYS), apps.len())?;
    let mut brokers = [Broker::open(addresses[A])?, Broker::open(addresses[B])?];
    let load = Load::start(addresses, &apps, INTERVAL)?;

    let (start, length) = (Instant::now(), Duration::from_mins(args.minutes.get().into()));
    let mut samples = Samples::default();
    for number in 1..=length.div_duration_f64(SAMPLE_INTERVAL) as u32 {
        sleep((start + SAMPLE_INTERVAL * number).saturating_duration_since(Instant::now()));
        worker.ensure_running()?;
        let mut state_kib = |site: usize| brokers[site].size_of(STATE_TOPIC).map(|bytes| bytes as f64 / 1024.0);
        let sample: Sample = [peak_kib(worker.id())?, state_kib(A)?, state_kib(B)?];
        samples.add(sample);
    }
    print!("\n{}", samples.markdown(length)?);

    let histories = load.stop()?;
    wait_for_copies(&mut brokers, &apps, &histories)?;
    worker.stop()?;
    logs::ensure_mirrored(addresses, &apps, &histories)?;
    println!(
        "\n{} topics got a record on both sites, and as many groups committed, every {INTERVAL:?}. Both logs hold all \
         {} records once and in order, and every group is in its place.",
        apps.len(),
        histories.iter().map(History::records).sum::<i64>(),
    );
    samples.ensure_level()
}

/// Those of the records, and those of the groups' offsets.
fn wait_for_copies(brokers: &mut [Broker; 2], apps: &[App], histories: &[History]) -> Result<()> {
    for broker in &mut *brokers {
        logs::wait_for_records(broker, apps, |place| histories[place].records())?;
    }
    let made = brokers[A].offsets(apps)?.context("a group has lost its offset")?;
    let due: Vec<_> = histories.iter().zip(made).map(|(history, offset)| history.translate(offset, B)).collect();
    wait_for("the groups to be synced", || {
        let Some(placed) = brokers[B].offsets(apps)? else { return Ok(None) };
        ensure!(placed.iter().zip(&due).all(|(placed, due)| placed <= due), "a group would skip records");
        Ok((placed == due).then_some(()))
    })
}
