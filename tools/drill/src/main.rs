//! Moves real consumers between two clusters that are both written to, and counts what they skip and replay.
//!
//! It links none of twinlog's code, and judges by the records that the consumers were given.

mod address;
mod apps;
mod flips;
mod moves;
mod site;
mod traffic;
mod twinlog;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use twinlog_rig::{Journal, keeping_logs_on_failure};

use crate::apps::{Launcher, librdkafka};
use crate::site::Site;

#[derive(Parser)]
#[command(bin_name = "cargo xtask drill", about)]
struct Args {
    /// How often Java consumers are stopped and moved, by `switch` or by killing their cluster
    #[arg(long, default_value_t = 4)]
    moves: usize,
    /// How often consumers are left running while their address flips. Every second flip comes before `failover`
    #[arg(long, default_value_t = 1)]
    flips: usize,
    /// Be the process that runs librdkafka's consumers
    #[arg(long, hide = true, value_name = "PORT")]
    host: Option<u16>,
}

/// What the parts of the drill share.
struct Stage {
    sites: [Site; 2],
    launcher: Launcher,
    journal: Journal,
    dir: PathBuf,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = match args.host {
        Some(port) => librdkafka::host(port),
        None => keeping_logs_on_failure("drill", |dir| run(&args, dir)),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(args: &Args, dir: &Path) -> Result<()> {
    let journal = Journal::create(dir)?;
    journal.announce("Starting two clusters");
    let stage = Stage { launcher: Launcher::prepare(dir)?, sites: Site::start_both()?, journal, dir: dir.into() };
    if args.moves > 0 {
        moves::run(&stage, args.moves)?;
    }
    (0..args.flips).try_for_each(|round| flips::run(&stage, round))?;

    stage.journal.announce("Done");
    let problems = stage.journal.problems();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

impl Stage {
    /// The site that the consumers leave and the one that they go to, in a series of moves back and forth.
    fn direction(&self, round: usize) -> [&Site; 2] {
        [&self.sites[round % 2], &self.sites[1 - round % 2]]
    }
}
