//! The matrix of backlogs: how fast and how cheaply each replicator copies each, and what the brokers could take.

mod backlog;
mod cell;
mod chart;
mod copy;
mod launch;
mod limit;
mod meter;
mod outcome;
mod summary;
mod tables;
mod trial;

use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use twinlog_rig::DEFAULT_VERSION;

use self::cell::{Cell, Data, Setup, USUAL};
use self::outcome::{Outcome, Runs};
use self::trial::Trials;
use crate::Args;
use crate::replicator::Replicator;

/// Whatever the scale.
const WARM_UP_RECORDS: f64 = 15e6;

pub fn names() -> Vec<String> {
    cell::all().iter().map(full_name).collect()
}

/// A cell that fails is left out of the tables, and fails the run once they are printed.
pub fn run(args: &Args) -> Result<()> {
    let has_twinlog = args.replicators().contains(&Replicator::Twinlog);
    let cells = cell::all().into_iter().filter(|cell| args.picks(&full_name(cell)));
    let mut trials = Trials::start(args)?;
    warm_up(&mut trials, args).context("cannot warm the brokers up")?;

    let (mut outcomes, mut failed) = (Vec::new(), Vec::new());
    for cell in cells.filter(|cell| has_twinlog || cell.is_compared()) {
        let began = Instant::now();
        eprintln!("{}", cell.name());
        match measure(cell, &mut trials, args) {
            Ok(outcome) => {
                eprintln!("  done in {:.0?}  {}", began.elapsed(), outcome.ratios());
                outcomes.push(outcome);
            }
            Err(error) => {
                eprintln!("  failed: {error:#}");
                failed.push(cell.name());
            }
        }
    }

    print!("{}{}", summary::markdown(&outcomes), tables::markdown(&outcomes));
    println!(
        "\nMedian (lowest to highest) of the timed runs: {} for each figure. k/s is thousands of records a second, and \
         ns is CPU time per record.\nApache Kafka {DEFAULT_VERSION}, with logs in `{}`; two brokers and the \
         replicator share {} cores. Every copy in these tables matched its source.",
        args.rounds,
        args.data_dir.display(),
        thread::available_parallelism()?,
    );
    if let Some(file) = &args.chart {
        fs::write(file, chart::svg(&outcomes)).with_context(|| format!("cannot write {}", file.display()))?;
    }
    ensure!(failed.is_empty(), "these cells failed: {}", failed.join(", "));
    Ok(())
}

fn full_name(cell: &Cell) -> String {
    format!("matrix/{}", cell.name())
}

/// One untimed copy has the brokers' JVMs compile their paths, and creates their topics of groups.
fn warm_up(trials: &mut Trials, args: &Args) -> Result<()> {
    eprintln!("warming the brokers up");
    let data = Data { records: (WARM_UP_RECORDS / args.scale) as u64, ..USUAL };
    trials.run(args.replicators()[0], &Cell { data, setup: Setup::Direct }).map(drop)
}

/// They take turns, so that a slow spell of the machine falls on all.
fn measure(cell: Cell, trials: &mut Trials, args: &Args) -> Result<Outcome> {
    let mut outcome = Outcome { cell, twinlog: Runs::default(), mirror_maker: Runs::default(), limit: Runs::default() };
    for _ in 0..args.rounds.get() {
        // First, so that the target broker is warm for this codec when the replicators come.
        if cell.has_limit() {
            let run = trials.limit(&cell)?;
            eprintln!("  the limit: {run}");
            outcome.limit.0.push(run);
        }
        for &replicator in args.replicators() {
            let runs = match replicator {
                Replicator::Twinlog => &mut outcome.twinlog,
                Replicator::MirrorMaker if cell.is_compared() => &mut outcome.mirror_maker,
                Replicator::MirrorMaker => continue,
            };
            let run = trials.run(replicator, &cell)?;
            eprintln!("  {replicator}: {run}");
            runs.0.push(run);
        }
    }
    Ok(outcome)
}
