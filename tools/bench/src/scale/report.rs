//! The costs at scale as Markdown.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::scene::{BUSY_ONE_IN, INTERVAL, RECORDS};
use super::{Outcome, PARTITIONS_PER_TOPIC, Usage, WINDOW};
use crate::report::Spread;

pub fn markdown(size: usize, outcomes: &[Outcome]) -> Result<String> {
    let partitions = size * PARTITIONS_PER_TOPIC as usize;
    let mut text = format!(
        "| {size} topics, {partitions} partitions, {size} groups | Restart until all flow, ms | CPU, ms a second \
         | Peak memory, MiB | Brokers' CPU, ms a second |\n|---|--:|--:|--:|--:|\n"
    );
    let mut medians = Vec::new();
    for Outcome { replicator, restarts, windows, peak_mib } in outcomes {
        let restart = thousandths(restarts.iter().map(|time| time.as_secs_f64()))?;
        let cpu = |of: fn(&Usage) -> f64| thousandths(windows.iter().map(of));
        let (own, brokers) = (cpu(|usage| usage.replicator)?, cpu(|usage| usage.brokers)?);
        writeln!(text, "| {replicator} | {restart} | {own} | {peak_mib:.0} | {brokers} |")?;
        medians.push([restart.median, own.median, *peak_mib, brokers.median]);
    }
    if let [own, peer] = medians[..] {
        let cells: String = own.iter().zip(peer).map(|(own, peer)| format!(" **1/{:.1}** |", peer / own)).collect();
        writeln!(text, "| **ratio** |{cells}")?;
    }
    writeln!(
        text,
        "| Target | 10000 | 1/5 | 256 | |\n\n\
         Median (lowest to highest) of the restarts, and of windows of {WINDOW:?}. Every partition begins with \
         {RECORDS} records; one in {BUSY_ONE_IN} gets another every {INTERVAL:?}.\n\
         twinlog is killed, and MirrorMaker 2 gets SIGTERM. Every copy matched its source, and every group was synced."
    )?;
    Ok(text)
}

fn thousandths(values: impl Iterator<Item = f64>) -> Result<Spread> {
    Spread::of(values.map(|value| value * 1000.0).collect()).context("nothing was timed")
}
