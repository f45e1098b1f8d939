//! Times twinlog beside a tuned MirrorMaker 2 on the same backlog, and checks every copy. The `rebalance`
//! workload times twinlog's pauses instead, as its workers come and go, and `groups` measures the sync of groups.
//!
//! Rates depend on the machine and on what else it is doing, so only the ratios within one run mean much.

mod backlog;
mod client;
mod clusters;
mod digest;
mod groups;
mod measure;
mod rebalance;
mod replicator;
mod report;
mod trial;
mod wire;
mod worker;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::replicator::Replicator;
use crate::report::Outcome;
use crate::trial::Trial;
use crate::workload::{WORKLOADS, Workload};

/// The usual tmpfs, which keeps the disk's speed out of the figures.
const TMPFS: &str = "/dev/shm";

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about)]
struct Args {
    /// Run only the workloads whose names contain this
    #[arg(default_value = "", hide_default_value = true)]
    filter: String,
    /// How many times each figure is taken; 1 is for a quick look. A backlog is first copied once as a warm-up
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Multiply the backlog's size, and the numbers of topics and groups. Below 1 is for a quick look only: the JVM has no time to warm up
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Run one replicator alone, such as for profiling
    #[arg(long, value_name = "REPLICATOR")]
    only: Option<Replicator>,
    /// Where the brokers keep their logs
    #[arg(long, value_name = "DIR", default_value = TMPFS)]
    data_dir: PathBuf,
}

impl Args {
    fn replicators(&self) -> &[Replicator] {
        self.only.as_ref().map_or(Replicator::value_variants(), std::slice::from_ref)
    }
}

fn main() -> Result<()> {
    let args = &Args::parse();
    ensure!(args.scale.is_finite() && args.scale > 0.0, "--scale must be above 0");
    let workloads: Vec<_> = WORKLOADS.iter().filter(|workload| workload.name.contains(&args.filter)).collect();
    let has_rebalance = rebalance::NAME.contains(&args.filter) && args.only != Some(Replicator::MirrorMaker);
    let has_groups = groups::NAME.contains(&args.filter);
    let names = WORKLOADS.iter().map(|workload| workload.name).collect::<Vec<_>>().join(", ");
    ensure!(
        has_rebalance || has_groups || !workloads.is_empty(),
        "no workload matches `{}`; the workloads are {names}, {} and, for twinlog alone, {}",
        args.filter,
        groups::NAME,
        rebalance::NAME
    );

    if !workloads.is_empty() {
        let outcomes = workloads.into_iter().map(|workload| compare(workload, args)).collect::<Result<Vec<_>>>()?;
        print!("\n{}", report::markdown(&outcomes, args.rounds.get(), &args.data_dir)?);
    }
    if has_rebalance {
        print!("\n{}", rebalance::run(args.rounds.get(), &args.data_dir)?);
    }
    if has_groups {
        groups::run(args)?;
    }
    Ok(())
}

/// The replicators take turns, so that a slow spell of the machine falls on both.
fn compare(workload: &'static Workload, args: &Args) -> Result<Outcome> {
    eprintln!("{}: writing the backlog", workload.name);
    let trial = Trial::prepare(workload, args.scale, &args.data_dir)?;
    eprintln!("{}: {}", workload.name, trial.backlog);

    let mut outcome = Outcome { workload: workload.name, backlog: trial.backlog, runs: Vec::new() };
    for round in 0..=args.rounds.get() {
        for &replicator in args.replicators() {
            let label = if round == 0 { "warm-up".into() } else { format!("round {round}") };
            eprint!("  {label}, {replicator}: ");
            let run = trial.run(replicator, round)?;
            eprintln!("{run}");
            if round > 0 {
                outcome.runs.push((replicator, run));
            }
        }
    }
    Ok(outcome)
}
