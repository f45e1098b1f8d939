//! `twinlog translate`: its options.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::moves::translate::{self, Request};

use crate::block_on;
use crate::output::{Verdict, count, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// One partition, such as orders/0
    #[arg(value_name = "TOPIC/PARTITION")]
    partition: String,
    /// The next offset to read, as a consumer commits it
    offset: i64,
    /// The cluster that the offset belongs to
    #[arg(long, value_name = "CLUSTER")]
    from: String,
    /// The cluster to go on reading from
    #[arg(long, value_name = "CLUSTER")]
    to: String,
    /// Print the result as JSON, with the replay
    #[arg(long)]
    json: bool,
}

pub fn translate(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let request = Request { partition: &args.partition, offset: args.offset, from: &args.from, to: &args.to };
    let translation = block_on(translate::translate(pipeline, &request))?;
    print_report(args.json, &translation, |translation| vec![translation.translated.to_string()])?;
    if translation.skip > 0 {
        let missing = count(translation.skip.unsigned_abs(), "unread record");
        return Ok(Verdict::FoundProblem.because(&anyhow!("this skips {missing} that {} does not have", args.to)));
    }
    Ok(Verdict::Good)
}
