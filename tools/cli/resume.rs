//! `twinlog resume`: what is held and why, and what was done about it.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::resume::{self, Action, Outcome, Request};

use crate::block_on;
use crate::output::{Verdict, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[/PARTITION]")]
    held: String,
    /// Only where it is read from this cluster
    #[arg(long, value_name = "CLUSTER")]
    from: Option<String>,
    /// Move the record that holds the partition to the dead-letter topic
    #[arg(long)]
    skip_record: bool,
    /// Show the reasons and what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn resume(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let Args { held, from, skip_record, dry_run, .. } = args;
    if *skip_record && !held.contains('/') {
        return Ok(Verdict::BadInput.because(&anyhow::anyhow!("--skip-record needs one partition, as in {held}/0")));
    }
    let request = Request { held, from: from.as_deref(), skip_record: *skip_record, dry_run: *dry_run };
    let outcomes = block_on(resume::resume(pipeline, &request))?;
    if args.json {
        print_json(&json!({ "dry_run": dry_run, "held": outcomes }))?;
    } else if outcomes.is_empty() {
        print(format_args!("{held} is not held; nothing was changed"))?;
    } else {
        outcomes.iter().try_for_each(|outcome| print(describe(outcome, *dry_run)))?;
    }
    let is_refused = outcomes.iter().any(|outcome| outcome.action.is_refusal());
    Ok(if is_refused { Verdict::FoundProblem } else { Verdict::Good })
}

fn describe(outcome: &Outcome, dry_run: bool) -> String {
    let Outcome { from, to, topic, partition, offset, reason, action } = outcome;
    let at = offset.map(|offset| format!(" at {offset}")).unwrap_or_default();
    let is = if dry_run { "would be" } else { "is" };
    let action = match action {
        Action::Retry => format!("it {is} tried again"),
        Action::TakeOver => format!("it {is} taken over by this pipeline"),
        Action::CopyAgain { duplicates } => {
            format!("it {is} copied again from its earliest record, repeating {duplicates} that {to} has")
        }
        Action::Skip { offsets } => {
            let (first, last, topic) = (offsets.start, offsets.end - 1, resume::DEAD_LETTERS);
            let what =
                if first == last { format!("offset {first}") } else { format!("the batch at {first} to {last}") };
            format!("{what} {is} skipped, and kept in {topic} on {from}")
        }
        Action::NeedsRebuild => format!("nothing is changed; run `twinlog rebuild --cluster {to} --from {from}`"),
        Action::NoRecordAtFault => "nothing is skipped, since no one record is at fault".into(),
    };
    format!("{from} > {to}  held {topic}/{partition}{at}: {reason}\n  {action}")
}
