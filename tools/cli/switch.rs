//! `twinlog switch`: its options, and its report as text.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use twinlog_engine::pipeline::{Patterns, Pipeline};
use twinlog_replication::moves::switch::{self, Report, Request};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_error, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// The groups to move, as a regular expression
    #[arg(long, value_name = "PATTERN")]
    groups: Patterns,
    /// The cluster to move them to
    #[arg(long, value_name = "CLUSTER")]
    to: String,
    /// For groups that are in conflict, the cluster whose position counts
    #[arg(long, value_name = "CLUSTER")]
    from: Option<String>,
    /// How long to wait for the members to leave and for the copy to pass their commits
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Move nothing if the groups together would read more records than this again
    #[arg(long, value_name = "RECORDS")]
    max_replay: Option<u64>,
    /// Move them even if the new side lacks up to this many records that they have not read
    #[arg(long, value_name = "RECORDS", default_value_t = 0)]
    max_skip: u64,
    /// Tell what a move would replay now, without waiting for members, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON, with each offset before and after
    #[arg(long)]
    json: bool,
}

pub fn switch(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let Args { groups, to, timeout, max_replay, dry_run, .. } = args;
    let request = Request {
        groups,
        to,
        from: args.from.as_deref(),
        timeout: *timeout,
        max_replay: *max_replay,
        max_skip: args.max_skip,
        dry_run: *dry_run,
    };
    let started = Instant::now();
    let report = block_on(switch::switch(pipeline, &request, |what| print_error(format_args!("waiting for {what}"))))?;
    print_report(args.json, &report, |report| describe(report, started.elapsed()))?;
    Ok(if report.blocked.is_empty() { Verdict::Good } else { Verdict::FoundProblem })
}

fn describe(report: &Report, time: Duration) -> Vec<String> {
    let about = if report.is_exact { "" } else { "about " };
    let mut summary = format!(
        "{}: skip {}, replay {about}{}",
        count(report.groups.len(), "group"),
        report.skip,
        count(report.replay.unsigned_abs(), "record")
    );
    let there = report.groups.iter().filter(|group| group.was_there).count();
    summary.extend((there > 0).then(|| format!("; {there} had nothing to move to {}", report.to)));

    let mut replaying: Vec<_> = report.groups.iter().filter(|group| group.replay > 0).collect();
    replaying.sort_by_key(|group| -group.replay);
    let replays =
        replaying.iter().map(|it| format!("{} replays {}", it.group, count(it.replay.unsigned_abs(), "record")));
    let details = [replays.collect(), report.blocked.clone()].into_iter().flat_map(|lines| first_few(lines, "--json"));
    let verdict = match (report.blocked.is_empty(), report.dry_run, report.has_moved) {
        (true, true, _) => "Ready to move; nothing was changed.".into(),
        (true, false, _) => format!("Ready in {:.1} s: move DNS and start the consumers.", time.as_secs_f64()),
        (false, _, false) => "Not ready; nothing was changed.".into(),
        (false, _, true) => "The other groups were moved. Mend these, and run it again.".into(),
    };
    [summary].into_iter().chain(details.map(|line| format!("  {line}"))).chain([verdict]).collect()
}
