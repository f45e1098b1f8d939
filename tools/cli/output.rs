//! Results go to stdout, everything else to stderr, and the verdict into the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy)]
pub enum Verdict {
    Good = 0,
    FoundProblem = 1,
    BadInput = 2,
    CouldNotTell = 3,
}

impl Verdict {
    /// Prints the reason for this verdict.
    pub fn because(self, error: &anyhow::Error) -> Self {
        print_error(format_args!("twinlog: {error:#}"));
        self
    }
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(verdict as u8)
    }
}

pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

pub fn print_error(text: impl Display) {
    // If stderr is gone, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Logs at `level`, unless `RUST_LOG` says otherwise.
pub fn start_logging(level: LevelFilter) {
    let asked = EnvFilter::builder().with_default_directive(level.into()).from_env_lossy();
    // The HTTP clients' traces show whole requests, secrets included.
    let filter = ["ureq=off", "aws=off"].iter().flat_map(|it| it.parse()).fold(asked, EnvFilter::add_directive);
    let _already_started = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .try_init();
}
