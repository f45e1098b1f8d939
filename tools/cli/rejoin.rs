//! `twinlog rejoin`: its options, and its report as text.

use std::path::PathBuf;

use anyhow::Result;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::recovery::rejoin::{self, Action, Report, Request, STRANDED, Stretch};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// The cluster that is back
    #[arg(long)]
    cluster: String,
    /// Let its stranded records be copied, however old they are
    #[arg(long)]
    copy: bool,
    /// Put its stranded records into the topic twinlog.stranded instead
    #[arg(long, conflicts_with = "copy")]
    divert: bool,
    /// Show the keys and values of the first stranded records of each partition
    #[arg(long)]
    show_data: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON, with every partition
    #[arg(long)]
    json: bool,
}

pub fn rejoin(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let action = match (args.copy, args.divert) {
        (true, _) => Action::Copy,
        (_, true) => Action::Divert,
        _ => Action::Show,
    };
    let request = Request { cluster: &args.cluster, action, show_data: args.show_data, dry_run: args.dry_run };
    let report = block_on(rejoin::rejoin(pipeline, &request))?;
    print_report(args.json, &report, |report| describe(report, &args.cluster))?;
    Ok(if report.action == Action::Show { Verdict::FoundProblem } else { Verdict::Good })
}

fn describe(report: &Report, cluster: &str) -> Vec<String> {
    let records = count(report.stranded.iter().map(|stretch| stretch.records).sum::<u64>(), "stranded record");
    let is = if report.dry_run { "would be" } else { "is" };
    let last = match report.action {
        Action::None => format!("{cluster} does not count as lost; nothing was changed."),
        Action::Release => format!("{cluster} has no stranded records, and {is} back in the pipeline."),
        Action::Show => format!(
            "{cluster} has {records}. Run this again with --copy, or with --divert to put them into {STRANDED}."
        ),
        Action::Copy => {
            format!("{cluster} {is} back in the pipeline, with its {records} left for the workers to copy.")
        }
        Action::Divert => format!("{cluster} {is} back in the pipeline, with its {records} in {STRANDED}."),
    };
    let stretches = report.stranded.iter().map(|stretch| describe_stretch(stretch, cluster));
    first_few(stretches.collect(), "--json").into_iter().chain([last]).collect()
}

fn describe_stretch(stretch: &Stretch, from: &str) -> String {
    let Stretch { to, topic, partition, offsets, .. } = stretch;
    let (records, first, last) = (count(stretch.records, "record"), offsets.start, offsets.end - 1);
    let mut text = format!("{from} > {to}  {topic}/{partition}: {records} at offsets {first} to {last}");
    text.extend(
        stretch
            .oldest
            .as_ref()
            .zip(stretch.newest.as_ref())
            .map(|(oldest, newest)| format!(", stamped {oldest} to {newest}")),
    );
    let quote = |text: &Option<String>| text.as_ref().map_or("null".into(), |text| format!("{text:?}"));
    text.extend(
        stretch.data.iter().map(|data| format!("\n  {}: {} = {}", data.offset, quote(&data.key), quote(&data.value))),
    );
    text
}
