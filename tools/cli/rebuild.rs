//! `twinlog rebuild`: its options, and its report as text.

use std::path::PathBuf;

use anyhow::Result;
use twinlog_engine::pipeline::{Patterns, Pipeline};
use twinlog_replication::recovery::rebuild::{self, Report, Request};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// The cluster that was replaced, or on which topics were deleted
    #[arg(long)]
    cluster: String,
    /// The cluster that gives it its own records back
    #[arg(long, value_name = "CLUSTER")]
    from: String,
    /// Refill only those of the pipeline's topics that this regular expression matches
    #[arg(long, value_name = "PATTERN")]
    topics: Option<Patterns>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn rebuild(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let request =
        Request { cluster: &args.cluster, from: &args.from, topics: args.topics.as_ref(), dry_run: args.dry_run };
    let report = block_on(rebuild::rebuild(pipeline, &request))?;
    print_report(args.json, &report, |report| describe(report, args))?;
    Ok(if report.exceptions.is_empty() { Verdict::Good } else { Verdict::FoundProblem })
}

fn describe(report: &Report, Args { cluster, from, .. }: &Args) -> Vec<String> {
    let (topics, records) = (count(report.topics.len(), "topic"), count(report.records.unsigned_abs(), "record"));
    let mut lines =
        vec![format!("{cluster}: {topics} to refill with up to {records} from {from}; {} intact", report.intact)];
    let topics =
        report.topics.iter().map(|it| format!("{it}{}", if report.created.contains(it) { " (created)" } else { "" }));
    let details =
        [topics.collect(), report.exceptions.clone()].into_iter().flat_map(|lines| first_few(lines, "--json"));
    lines.extend(details.map(|line| format!("  {line}")));
    let groups = count(report.groups, "group");
    lines.extend(
        (report.groups > 0)
            .then(|| format!("{groups} moved to {from}; `twinlog switch` moves them back after the refill")),
    );
    lines.extend(report.needs_rejoin.then(|| format!("{cluster} still counts as lost, until `twinlog rejoin`")));
    lines.push(match () {
        () if report.dry_run => "Nothing was changed.".into(),
        () if report.has_new_id => {
            format!("Restart the workers, since {cluster} has a new id. `twinlog status` then shows the refill.")
        }
        () if report.topics.is_empty() => "There is nothing to refill.".into(),
        () => "The workers do the copying, and `twinlog status` shows how far they are.".into(),
    });
    lines
}
