//! The project's own commands, run as `cargo xtask`.

mod cargo;
mod kafka;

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
    /// Time twinlog beside MirrorMaker 2
    #[command(disable_help_flag = true)]
    Bench {
        /// A filter, and the options that `cargo xtask bench --help` lists
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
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
        Task::Bench { args } => cargo::bench(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
