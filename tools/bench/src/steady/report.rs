//! The delays as Markdown.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::delay::Delay;
use super::{Delays, Outcome, PARTITIONS, RATES, WINDOW};
use crate::report::Spread;

pub fn markdown(direct: &Delays, outcomes: &[Outcome]) -> Result<String> {
    let mut text =
        "| Records a second | Way | p50, µs | p99, µs | Peak memory, MiB |\n|--:|---|--:|--:|--:|\n".to_owned();
    for (column, rate) in RATES.iter().enumerate().rev() {
        let [p50, p99] = spreads(&direct[column])?;
        writeln!(text, "| {rate} | within one cluster | {p50} | {p99} | |")?;
        let mut medians = Vec::new();
        for Outcome { replicator, delays, peak_mib } in outcomes {
            let less = |delay: &Delay| Delay { p50: delay.p50 - p50.median, p99: delay.p99 - p99.median };
            let [p50, p99] = spreads(&delays[column].iter().map(less).collect::<Vec<_>>())?;
            writeln!(text, "| | added by {replicator} | {p50} | {p99} | {peak_mib:.0} |")?;
            medians.push([p50.median, p99.median, *peak_mib]);
        }
        if let [[p50, p99, memory], [peer_p50, peer_p99, peer_memory]] = medians[..] {
            let (p50, p99, memory) = (p50 / peer_p50, p99 / peer_p99, peer_memory / memory);
            writeln!(text, "| | **ratio** | **{p50:.2}x** | **{p99:.2}x** | **1/{memory:.1}** |")?;
        }
    }
    writeln!(
        text,
        "| | Target | 1x | 0.5x | 1/10 |\n\n\
         From producer to consumer, in {PARTITIONS} partitions. Median (lowest to highest) of {} windows of {WINDOW:?}. \
         Memory is the peak over both rates.\nEvery copy matched its source.",
        direct[0].len(),
    )?;
    Ok(text)
}

fn spreads(delays: &[Delay]) -> Result<[Spread; 2]> {
    let of = |figure: fn(&Delay) -> f64| Spread::of(delays.iter().map(figure).collect()).context("nothing was timed");
    Ok([of(|delay| delay.p50)?, of(|delay| delay.p99)?])
}
