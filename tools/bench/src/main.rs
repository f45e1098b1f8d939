//! Times twinlog beside a tuned MirrorMaker 2, and checks every copy. Each part prints its tables as Markdown.
//!
//! Rates depend on the machine and on what else it is doing, so only the ratios within one run mean much.

mod apps;
mod client;
mod clusters;
mod commands;
mod groups;
mod matrix;
mod measure;
mod rebalance;
mod replicator;
mod report;
mod scale;
mod soak;
mod steady;
mod wire;
mod worker;
mod workload;

use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::replicator::Replicator;

/// The usual tmpfs, which keeps the disk's speed out of the figures.
const TMPFS: &str = "/dev/shm";

struct Part {
    /// Its name, or those of its cells. It runs if a filter picks any of them.
    names: fn() -> Vec<String>,
    run: fn(&Args) -> Result<()>,
}

const PARTS: &[Part] = &[
    Part { names: matrix::names, run: matrix::run },
    Part { names: || vec![rebalance::NAME.into()], run: time_rebalances },
    Part { names: || vec![groups::NAME.into()], run: groups::run },
    Part { names: || vec![scale::NAME.into()], run: scale::run },
    Part { names: || vec![steady::NAME.into()], run: steady::run },
    Part { names: || vec![commands::NAME.into()], run: commands::run },
    Part { names: || vec![soak::NAME.into()], run: soak::run },
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about)]
struct Args {
    /// Run only the workloads whose names contain one of these
    filters: Vec<String>,
    /// Print the names of the workloads, and run none
    #[arg(long)]
    list: bool,
    /// How many times each figure is taken; 1 is for a quick look
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Multiply the backlog's size, and the numbers of topics and groups. Below 1 is for a quick look only: the JVM has no time to warm up
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Stop a replicator that has been copying a backlog for this long, and check what it has copied
    #[arg(long, value_name = "SECONDS", default_value = "15")]
    copy_seconds: NonZeroU64,
    /// How long `soak` lasts. It runs only if it is named
    #[arg(long, default_value = "30")]
    minutes: NonZeroU16,
    /// Run one replicator alone, such as for profiling
    #[arg(long, value_name = "REPLICATOR")]
    only: Option<Replicator>,
    /// Draw the matrix's ratios into this SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    chart: Option<PathBuf>,
    /// Where the brokers keep their logs
    #[arg(long, value_name = "DIR", default_value = TMPFS)]
    data_dir: PathBuf,
}

impl Args {
    fn replicators(&self) -> &[Replicator] {
        self.only.as_ref().map_or(Replicator::value_variants(), std::slice::from_ref)
    }

    fn picks(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }
}

fn main() -> Result<()> {
    let args = &Args::parse();
    ensure!(args.scale.is_finite() && args.scale > 0.0, "--scale must be above 0");
    let names: Vec<_> = PARTS.iter().flat_map(|part| (part.names)()).collect();
    for filter in &args.filters {
        ensure!(names.iter().any(|name| name.contains(filter)), "no workload matches `{filter}`; --list names them");
    }
    if args.list {
        names.iter().filter(|name| args.picks(name)).for_each(|name| println!("{name}"));
        return Ok(());
    }

    let picked = PARTS.iter().filter(|part| (part.names)().iter().any(|name| args.picks(name)));
    let failures = picked.filter_map(|part| (part.run)(args).err()).inspect(|error| eprintln!("Error: {error:#}"));
    ensure!(failures.count() == 0, "not every workload could be measured");
    Ok(())
}

fn time_rebalances(args: &Args) -> Result<()> {
    if args.replicators().contains(&Replicator::Twinlog) {
        print!("\n{}", rebalance::run(args.rounds.get(), &args.data_dir)?);
    }
    Ok(())
}
