//! twinlog's command line, as a library, so that a binary of your own can add operators to it.
//!
//! ```no_run
#![doc = include_str!("../../pipelines/custom/drop_large.rs")]
//! ```
#![warn(missing_docs)]

mod adopt;
mod audit;
mod check;
mod completions;
mod demo;
mod failover;
mod graph;
mod import;
mod output;
mod rebuild;
mod rejoin;
mod resume;
mod run;
mod status;
mod switch;
mod translate;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::json;
pub use twinlog_engine as engine;
use twinlog_engine::pipeline::{Pipeline, Problems, Registry, Unknown};
pub use twinlog_kafka as kafka;
pub use twinlog_replication as replication;

use self::output::{Verdict, print, print_error, print_json};

/// What a custom operator needs.
pub mod prelude {
    pub use std::process::ExitCode;

    pub use schemars::JsonSchema;
    pub use serde::Deserialize;
    pub use twinlog_engine::batch::{Batch, Record};
    pub use twinlog_engine::operator::{LaneInfo, Operator, Partition, Service, Sink, Source, Tracker, Transform};
    pub use twinlog_engine::pipeline::{Config, Patterns, Period, Place, Problem, Registry};
    pub use twinlog_engine::run::Done;
    pub use twinlog_engine::{Result, async_trait};
}

/// Keeps Kafka clusters holding every record once, under the same topic names.
#[derive(Parser)]
#[command(name = "twinlog", version)]
#[command(after_help = "Exit codes: 0 good, 1 found a problem, 2 bad input, 3 could not tell.")]
enum Command {
    /// Mirror two embedded clusters, move a consumer group across, and count the result
    Demo {
        /// Print the counts as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a pipeline until SIGTERM or SIGINT, then drain and checkpoint
    Run {
        /// The pipeline file
        file: PathBuf,
        /// Run only the links that read this cluster
        #[arg(long, value_name = "CLUSTER")]
        from: Option<String>,
    },
    /// Report every problem that the clusters would give a pipeline, each with its fix, and write nothing
    Check(check::Args),
    /// Show each link's lag and held partitions, and how ready each group is to move
    Status(status::Args),
    /// Move consumer groups to another cluster, as planned
    Switch(switch::Args),
    /// Give up a lost cluster, and move its groups to a survivor
    Failover(failover::Args),
    /// Take a lost cluster back: show its stranded records, and then copy or divert them
    Rejoin(rejoin::Args),
    /// Refill a replaced cluster or a re-created topic
    Rebuild(rebuild::Args),
    /// Tell where a consumer that keeps its own offsets goes on, on another cluster
    Translate(translate::Args),
    /// Release a held partition, or set aside the record that holds it
    Resume(resume::Args),
    /// Take over from a stopped MirrorMaker 2, with no second copy, no gap and no echo
    Adopt(adopt::Args),
    /// Compare the logs themselves, and report records that are missing, duplicated, altered or out of order
    Audit(audit::Args),
    /// Make a pipeline from the configuration of another replicator
    #[command(subcommand)]
    Import(import::Import),
    /// Report everything that is wrong with a pipeline file, without reaching any cluster
    Validate {
        /// The pipeline file
        file: PathBuf,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a pipeline's operators and how they are joined, with `replicate` expanded
    Graph {
        /// The pipeline file
        file: PathBuf,
        /// The notation
        #[arg(long, value_enum, default_value_t)]
        format: graph::Format,
        /// Print the graph as JSON
        #[arg(long, conflicts_with = "format")]
        json: bool,
    },
    /// Print the JSON Schema of a pipeline file, for editors
    Schema,
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The built-in operators.
pub fn operators() -> Registry {
    twinlog_replication::register(Registry::default())
}

/// Runs the command that this process was given, with the operators in `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let command = Command::parse();
    let verdict = command.execute(&registry).unwrap_or_else(|error| match error.downcast_ref::<Problems>() {
        Some(problems) => command.refuse(problems),
        None if error.is::<Unknown>() => Verdict::BadInput.because(&error),
        None if error.is::<replication::Refusal>() => Verdict::FoundProblem.because(&error),
        None => Verdict::CouldNotTell.because(&error),
    });
    verdict.into()
}

impl Command {
    fn execute(&self, registry: &Registry) -> Result<Verdict> {
        match self {
            Self::Demo { json } => return demo::demo(registry, *json),
            Self::Run { file, from } => return run::run(load(file, registry)?, from.as_deref()),
            Self::Check(args) => return check::check(&load(&args.file, registry)?, args),
            Self::Status(args) => return status::status(&load(&args.file, registry)?, args),
            Self::Switch(args) => return switch::switch(&load(&args.file, registry)?, args),
            Self::Failover(args) => return failover::failover(&load(&args.file, registry)?, args),
            Self::Rejoin(args) => return rejoin::rejoin(&load(&args.file, registry)?, args),
            Self::Rebuild(args) => return rebuild::rebuild(&load(&args.file, registry)?, args),
            Self::Translate(args) => return translate::translate(&load(&args.file, registry)?, args),
            Self::Resume(args) => return resume::resume(&load(&args.file, registry)?, args),
            Self::Adopt(args) => return adopt::adopt(&load(&args.file, registry)?, args),
            Self::Audit(args) => return audit::audit(&load(&args.file, registry)?, args),
            Self::Import(args) => return import::import(args, registry),
            Self::Validate { file, json } => validate(file, &load(file, registry)?, *json)?,
            Self::Graph { file, json: true, .. } => print_json(&graph::json(&load(file, registry)?))?,
            Self::Graph { file, format, .. } => print(format.draw(&load(file, registry)?))?,
            Self::Schema => print_json(&registry.schema())?,
            Self::Completions { shell } => completions::completions(*shell)?,
        }
        Ok(Verdict::Good)
    }

    fn refuse(&self, problems: &Problems) -> Verdict {
        if let Self::Validate { json: true, .. } | Self::Graph { json: true, .. } = self {
            let report = json!({ "file": problems.file, "valid": false, "problems": problems.problems });
            print_json(&report).unwrap_or_else(print_error);
        } else {
            print_error(problems);
        }
        Verdict::BadInput
    }
}

fn load(file: &Path, registry: &Registry) -> Result<Pipeline, Problems> {
    let pipeline = Pipeline::load(file, registry)?;
    pipeline.notices().iter().for_each(|notice| print_error(notice.in_file(&file.to_string_lossy())));
    Ok(pipeline)
}

/// Runs a command's work on a runtime of its own.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // Nothing that matters is left, and a blocked look-up of a lost cluster must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn validate(file: &Path, pipeline: &Pipeline, json: bool) -> Result<()> {
    let (file, name, operators) = (file.to_string_lossy(), pipeline.name(), pipeline.nodes().count());
    if json {
        return print_json(&json!({
            "file": file, "valid": true, "problems": [], "notices": pipeline.notices(),
            "name": name, "operators": operators,
        }));
    }
    let plural = if operators == 1 { "" } else { "s" };
    print(format_args!("{file}: pipeline `{name}` is valid, with {operators} operator{plural}"))
}
