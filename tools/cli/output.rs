//! Results go to stdout, everything else to stderr, and the verdict into the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::HumanCount;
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
    print_if_read(text).map(drop)
}

/// Returns `false` once a reader such as `head` has all that it wants.
pub fn print_if_read(text: impl Display) -> Result<bool> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write the result"),
    }
}

/// Prints a report as JSON, or else as the lines that `describe` makes of it.
pub fn print_report<R: Serialize>(as_json: bool, report: &R, describe: impl FnOnce(&R) -> Vec<String>) -> Result<()> {
    if as_json { print_json(report) } else { print(describe(report).join("\n")) }
}

/// Such as `1 group` or `1,200 groups`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Cuts a long list short, and names the option that shows all of it.
pub fn first_few(mut lines: Vec<String>, option: &str) -> Vec<String> {
    const SHOWN: usize = 10;
    if lines.len() > SHOWN + 1 {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("and {} more, which {option} lists", HumanCount(more as u64)));
    }
    lines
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
