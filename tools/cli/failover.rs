//! `twinlog failover`: its options, and its report as text.

use std::path::PathBuf;

use anyhow::Result;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::moves::failover::{self, Report, Request};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// The cluster that is gone
    #[arg(long, value_name = "CLUSTER")]
    lost: String,
    /// The cluster that takes its groups
    #[arg(long, value_name = "CLUSTER")]
    to: String,
    /// Confirm that nothing more is to be taken from the lost cluster until it rejoins
    #[arg(long, required_unless_present = "dry_run")]
    yes: bool,
    /// Go on even if the lost cluster answers
    #[arg(long)]
    force: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn failover(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let request = Request { lost: &args.lost, to: &args.to, force: args.force, dry_run: args.dry_run };
    let report = block_on(failover::failover(pipeline, &request))?;
    print_report(args.json, &report, |report| describe(report, args))?;
    Ok(if report.exceptions.is_empty() { Verdict::Good } else { Verdict::FoundProblem })
}

fn describe(report: &Report, Args { lost, to, .. }: &Args) -> Vec<String> {
    let contact = match report.last_contact.as_ref().zip(report.uncopied) {
        Some((time, records)) => {
            format!("last contact {time}; uncopied then: {}; later writes on {lost}: unknown", count(records, "record"))
        }
        None => format!("no worker has reported contact with {lost}, so what is uncopied is unknown"),
    };
    let mut groups =
        format!("{} {}placed on {to}", count(report.placed, "group"), if report.dry_run { "would be " } else { "" });
    groups.extend(
        report.offsets_age_seconds.map(|age| format!(" (offsets up to {:.0} s older than that)", age.max(1.0).ceil())),
    );
    let earliest = report
        .at_earliest
        .iter()
        .map(|group| format!("group {group} had no synced position in some partition: put at the earliest offset"));
    let details =
        [earliest.collect(), report.exceptions.clone()].into_iter().flat_map(|lines| first_few(lines, "--json"));
    let last = if report.dry_run {
        "Nothing was changed.".into()
    } else {
        format!("Move DNS and start the consumers on {to}. When {lost} is back, run `twinlog rejoin`.")
    };
    [report.seen.clone(), contact, groups]
        .into_iter()
        .chain(details.map(|line| format!("  {line}")))
        .chain([last])
        .collect()
}
