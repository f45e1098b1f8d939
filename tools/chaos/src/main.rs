//! Runs twinlog between two busy clusters under random faults, and judges the copy from their logs.
//!
//! It links none of twinlog's code. The seed fixes the random draws but not the timing, so a run repeats only roughly.

mod batches;
mod drain;
mod faults;
mod group;
mod judge;
mod log;
mod nemesis;
mod report;
mod site;
mod traffic;
mod worker;

use std::num::NonZeroU32;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;
use fastrand::Rng;
use twinlog_rig::{Cluster, Journal, Options, in_parallel, keeping_logs_on_failure};

use crate::group::Sample;
use crate::nemesis::{MEAN_GAP, Nemesis};
use crate::report::Report;
use crate::site::{BROKERS, Site};
use crate::traffic::Traffic;
use crate::worker::Worker;

#[derive(Parser)]
#[command(bin_name = "cargo xtask chaos", about, after_help = "For a long run, add --release to optimize the build.")]
struct Args {
    /// The least number of faults. They come at about three in two seconds
    #[arg(long, default_value = "40")]
    faults: NonZeroU32,
    /// The least number of records that the two sides commit between them
    #[arg(long, default_value = "100000")]
    records: NonZeroU32,
    /// The seed of the faults and the traffic [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How many workers. Every second one is a static member
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(2..))]
    workers: u8,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    println!("Seed {seed}");
    let outcome = keeping_logs_on_failure(&format!("chaos-{seed}"), |dir| run(&args, &mut Rng::with_seed(seed), dir));
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(args: &Args, rng: &mut Rng, dir: &Path) -> Result<()> {
    let journal = Journal::create(dir)?;
    journal.announce("Starting two clusters of three brokers");
    let options = Options { brokers: BROKERS, proxied: true, ..Options::default() }
        .set("default.replication.factor", BROKERS)
        .set("min.insync.replicas", 2)
        .set("broker.session.timeout.ms", 3000)
        // A broker that was killed gets partitions to lead again, so that its next death matters too.
        .set("leader.imbalance.check.interval.seconds", 10);
    let [first, second] = Cluster::start_all([options.clone(), options])?;
    let sites = [Site::prepare(0, first)?, Site::prepare(1, second)?];
    let outcome = exercise(args, rng, &sites, &journal, dir);
    if outcome.is_err() {
        sites.iter().try_for_each(|site| site.save_broker_logs(dir))?;
    }
    outcome
}

fn exercise(args: &Args, rng: &mut Rng, sites: &[Site; 2], journal: &Journal, dir: &Path) -> Result<()> {
    let workers = (0..args.workers).map(|index| Worker::start(index, sites, journal, dir)).collect::<Result<_>>()?;
    drain::wait_for_start(sites)?;

    journal.announce("Writing on both sides, under faults");
    let nemesis = Nemesis::new(sites, workers, journal);
    let samples = storm(args, rng, sites, &nemesis, journal)?;
    let ends_at_healing = [sites[0].ends()?, sites[1].ends()?];
    let (faults, mut workers) = nemesis.finish();

    journal.announce("All is healed; waiting for the copy to drain");
    if let Err(error) = drain::wait_for_end(sites, &mut workers) {
        journal.problem(format!("{error:#}"));
    }
    in_parallel(workers, |mut worker| worker.terminate(false))?;

    journal.announce("Reading both clusters");
    let report = Report::compile(sites, &samples, &ends_at_healing, dir)?;
    journal.announce("Done");
    report.conclude(&faults, args.records.get().into(), journal.problems())
}

/// Runs the applications and the faults until there are enough of both. Returns what each site's group noted.
fn storm(
    args: &Args,
    rng: &mut Rng,
    sites: &[Site; 2],
    nemesis: &Nemesis,
    journal: &Journal,
) -> Result<Vec<Vec<Sample>>> {
    let (faults, records) = (args.faults.get(), args.records.get());
    let planned = MEAN_GAP * faults;
    let traffic = Traffic::new(f64::from(records) / planned.as_secs_f64());
    let deadline = Instant::now() + 3 * planned + Duration::from_secs(60);
    let is_over = AtomicBool::new(false);
    let (traffic_rng, group_rngs) = (rng.fork(), [(0, rng.fork()), (1, rng.fork())]);
    thread::scope(|scope| {
        let writers = scope.spawn(|| traffic.run(sites, traffic_rng, &is_over));
        let groups =
            scope.spawn(|| in_parallel(group_rngs, |(at, rng)| group::run(&sites[at], &sites[1 - at], rng, &is_over)));
        nemesis.run(rng, || {
            let is_enough = nemesis.count() >= faults && traffic.committed() >= records.into();
            let is_late = Instant::now() > deadline;
            if is_late {
                journal.problem(format!(
                    "time ran out at {} faults and {} records",
                    nemesis.count(),
                    traffic.committed()
                ));
            }
            is_over.store(is_enough || is_late || writers.is_finished() || groups.is_finished(), Relaxed);
            is_over.load(Relaxed)
        });
        writers.join().expect("the traffic panicked")?;
        groups.join().expect("a group panicked")
    })
}
