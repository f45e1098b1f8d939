//! The results as Markdown.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use twinlog_rig::DEFAULT_VERSION;

use crate::backlog::Backlog;
use crate::measure::{FROM_PERCENT, Run, TO_PERCENT};
use crate::replicator::Replicator;

/// The timed runs of one workload.
pub struct Outcome {
    pub workload: &'static str,
    pub backlog: Backlog,
    pub runs: Vec<(Replicator, Run)>,
}

pub fn markdown(outcomes: &[Outcome], rounds: usize, data_dir: &Path) -> Result<String> {
    let mut text = String::new();
    writeln!(text, "| Workload | Replicator | Thousand records a second | CPU per record, ns | Peak memory, MiB |")?;
    writeln!(text, "|---|---|--:|--:|--:|")?;
    text.extend(outcomes.iter().map(|outcome| rows(outcome.workload, &outcome.runs)));
    writeln!(
        text,
        "\nMedian (lowest to highest) of the timed runs: {rounds} for each row. Rate and CPU are taken from \
         {FROM_PERCENT}% to {TO_PERCENT}% of the backlog.\nApache Kafka {DEFAULT_VERSION}, with logs in `{}`; \
         two brokers and the replicator share {} cores. Every copy matched its source.\n",
        data_dir.display(),
        std::thread::available_parallelism()?,
    )?;
    for Outcome { workload, backlog, .. } in outcomes {
        writeln!(text, "- `{workload}`: {backlog}")?;
    }
    Ok(text)
}

fn rows(workload: &str, runs: &[(Replicator, Run)]) -> String {
    let mut rows = String::new();
    let mut medians = Vec::new();
    for replicator in [Replicator::Twinlog, Replicator::MirrorMaker] {
        if let Some(spreads @ [rate, cpu, memory]) = spreads(replicator, runs) {
            rows += &format!("| `{workload}` | {replicator} | {rate} | {cpu} | {memory} |\n");
            medians.push(spreads.map(|spread| spread.median));
        }
    }
    if let [[rate, cpu, memory], [peer_rate, peer_cpu, peer_memory]] = medians[..] {
        let (rate, cpu, memory) = (rate / peer_rate, peer_cpu / cpu, peer_memory / memory);
        rows += &format!("| `{workload}` | **ratio** | **{rate:.2}x** | **1/{cpu:.1}** | **1/{memory:.1}** |\n");
    }
    rows
}

/// Rate, CPU and memory, if the replicator was run.
fn spreads(replicator: Replicator, runs: &[(Replicator, Run)]) -> Option<[Spread; 3]> {
    let own = runs.iter().filter(|(who, _)| *who == replicator);
    let of = |figure: fn(&Run) -> f64| Spread::of(own.clone().map(|(_, run)| figure(run)).collect());
    Some([of(|run| run.records_per_second / 1000.0)?, of(|run| run.cpu_ns_per_record)?, of(|run| run.peak_mib)?])
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    lowest: f64,
    pub highest: f64,
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let (lowest, highest) = (*values.first()?, *values.last()?);
        Some(Self { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), lowest, highest })
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.0} ({:.0} to {:.0})", self.median, self.lowest, self.highest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_compare_medians() {
        let run = |rate, cpu, memory| Run { records_per_second: rate, cpu_ns_per_record: cpu, peak_mib: memory };
        let runs = [
            (Replicator::Twinlog, run(9e6, 50.0, 20.0)),
            (Replicator::MirrorMaker, run(1.5e6, 1000.0, 900.0)),
            (Replicator::Twinlog, run(2e6, 90.0, 25.0)),
            (Replicator::MirrorMaker, run(0.5e6, 2000.0, 1100.0)),
            (Replicator::Twinlog, run(3e6, 60.0, 10.0)),
        ];
        assert_eq!(
            rows("w", &runs),
            "| `w` | twinlog | 3000 (2000 to 9000) | 60 (50 to 90) | 20 (10 to 25) |\n\
             | `w` | MirrorMaker 2 | 1000 (500 to 1500) | 1500 (1000 to 2000) | 1000 (900 to 1100) |\n\
             | `w` | **ratio** | **3.00x** | **1/25.0** | **1/50.0** |\n"
        );
    }
}
