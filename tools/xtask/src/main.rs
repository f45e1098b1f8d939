//! The project's own commands, run as `cargo xtask`.

mod cargo;
mod dist;
mod fuzz;
mod kafka;
mod mutants;
mod try_install;

use std::num::NonZeroU32;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Start or stop two local Apache Kafka clusters, on the ports that the sample pipelines use
    #[command(subcommand)]
    Kafka(Kafka),
    /// Run the tests against Apache Kafka, installing and starting what they need
    Test {
        /// The version of Apache Kafka
        #[arg(long, value_name = "VERSION", default_value = twinlog_rig::DEFAULT_VERSION)]
        kafka: String,
        /// A filter, or other arguments for `cargo test`
        #[arg(allow_hyphen_values = true)]
        cargo_args: Vec<String>,
        /// Arguments for the test binaries, such as --nocapture
        #[arg(last = true)]
        test_args: Vec<String>,
    },
    /// Run twinlog under random faults, and judge the copy
    #[command(disable_help_flag = true)]
    Chaos {
        /// The options that `cargo xtask chaos --help` lists
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Move real consumers between two clusters, and count what they skip and replay
    #[command(disable_help_flag = true)]
    Drill {
        /// The options that `cargo xtask drill --help` lists
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Time twinlog beside MirrorMaker 2
    #[command(disable_help_flag = true)]
    Bench {
        /// A filter, and the options that `cargo xtask bench --help` lists
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Fuzz the batch reader and the decoders of saved state
    Fuzz {
        /// How long each target runs
        #[arg(default_value = "120")]
        seconds: NonZeroU32,
    },
    /// Take each safeguard out in turn, and see the simulation fail
    Mutants,
    /// Build a release archive with every feature, in target/dist
    Dist,
    /// Install both ways from a fresh clone, and run the demo and a real pipeline with each binary
    TryInstall,
}

#[derive(Subcommand)]
enum Kafka {
    /// Start the clusters and leave them running
    Up,
    /// Stop the clusters and delete their data
    Down,
    /// The background process that `up` starts
    #[command(hide = true)]
    Serve,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Kafka(Kafka::Up) => kafka::up(),
        Task::Kafka(Kafka::Down) => kafka::down(),
        Task::Kafka(Kafka::Serve) => kafka::serve(),
        Task::Test { kafka, cargo_args, test_args } => cargo::test(&kafka, &cargo_args, &test_args),
        Task::Chaos { args } => cargo::exercise("twinlog-chaos", &args),
        Task::Drill { args } => cargo::exercise("twinlog-drill", &args),
        Task::Bench { args } => cargo::bench(&args),
        Task::Fuzz { seconds } => fuzz::fuzz(seconds),
        Task::Mutants => mutants::mutants(),
        Task::Dist => dist::dist(),
        Task::TryInstall => try_install::try_install(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
