//! The replays and the times as Markdown.

use std::fmt::Write;

use anyhow::Result;
use twinlog_rig::DEFAULT_VERSION;

use super::crowd::{INTERVAL, Outcome, WINDOW};
use crate::apps::{milliseconds, percentile};

pub fn replays(records: i64, lags: &[i64], columns: &[(String, Vec<i64>)]) -> Result<String> {
    let heads: String = columns.iter().map(|(label, _)| format!(" {label} |")).collect();
    let mut text = format!("| Group's lag |{heads}\n|--:|{}\n", "--:|".repeat(columns.len()));
    for (row, lag) in lags.iter().enumerate() {
        let cells: String = columns.iter().map(|(_, replays)| format!(" {} |", replays[row])).collect();
        writeln!(text, "| {lag} |{cells}")?;
    }
    writeln!(
        text,
        "\nRecords read again after a move. One site wrote {records} to one partition, and no group would skip any.\n\
         MirrorMaker 2 is that of Apache Kafka {DEFAULT_VERSION}."
    )?;
    Ok(text)
}

pub fn crowd(Outcome { size, delays, statuses, switches, cores, peak_mib }: &Outcome) -> Result<String> {
    let mut text = format!("| With {size} topics and {size} groups | Measured | Target |\n|---|--:|--:|\n");
    for (name, percent, target) in [("p50", 50, ""), ("p99", 99, "2000"), ("worst", 100, "")] {
        let delay = percentile(delays, percent)?;
        writeln!(text, "| From a commit to its translation on the standby, {name}, ms | {delay} | {target} |")?;
    }
    writeln!(text, "| `status`, ms | {} | 5000 |", milliseconds(statuses)?)?;
    writeln!(text, "| `switch` of all groups, ms | {} | 5000 |", milliseconds(switches)?)?;
    writeln!(text, "| The worker's CPU, % of one core | {:.0} | |", cores * 100.0)?;
    writeln!(text, "| The worker's peak memory, MiB | {peak_mib:.0} | |")?;
    writeln!(
        text,
        "\n{} commits were timed in {WINDOW:?}. Each topic gets a record on both sites, and each group commits, every \
         {INTERVAL:?}.\nCommands: median (lowest to highest) of {} runs. Two brokers, the load and the worker share {} \
         cores.\nNo offset on the standby would have skipped a record.",
        delays.len(),
        statuses.len(),
        std::thread::available_parallelism()?,
    )?;
    Ok(text)
}
