//! Puts every partition before the judge, and prints the verdict.

use std::path::Path;

use anyhow::{Result, ensure};
use twinlog_rig::in_parallel;

use crate::group::Sample;
use crate::judge::{self, Finding, Findings, Writer};
use crate::nemesis::Tally;
use crate::site::{Offsets, Partition, Site};
use crate::{log, worker};

const COLUMNS: [(&str, Finding); 7] = [
    ("lost", Finding::Lost),
    ("altered", Finding::Altered),
    ("reordered", Finding::Reordered),
    ("echoed", Finding::Echoed),
    ("invented", Finding::Invented),
    ("other dup", Finding::Duplicated),
    ("fence dup", Finding::RepeatedByFence),
];

#[derive(Default)]
pub struct Report {
    rows: Vec<Row>,
    copied_before_healing: usize,
    fences: usize,
    positions: usize,
    skips: usize,
    problems: Vec<String>,
}

/// One partition of one origin.
struct Row {
    name: String,
    records: usize,
    findings: Findings,
    counted: usize,
}

impl Report {
    /// `samples` and `ends_at_healing` are in the order of `sites`.
    pub fn compile(
        sites: &[Site; 2],
        samples: &[Vec<Sample>],
        ends_at_healing: &[Offsets],
        dir: &Path,
    ) -> Result<Self> {
        let (mut report, worker_logs) = (Self::default(), worker::logs(dir)?);
        for partition in Partition::all() {
            let logs = in_parallel(sites, |site| log::read(site, partition, dir))?;
            for (from, to) in [(0, 1), (1, 0)] {
                let (source, target, name) = (&logs[from], &logs[to], format!("{} {partition}", sites[from]));
                let mirror = format!("{}_to_{}_copy", sites[from], sites[to]);
                let counted = judge::counted_duplicates(&worker_logs, &mirror, &partition.to_string());
                let findings = judge::compare(source, target, sites[to].index);
                report.problems.extend(judge::objections(&findings, counted).iter().map(|it| format!("{name}: {it}")));

                let positions: Vec<_> = samples[from].iter().filter(|it| it.0 == partition).map(|it| it.1).collect();
                let skips = judge::skips(source, target, positions.iter().copied());
                report.problems.extend(skips.first().map(|it| format!("{name}: its group would skip from {it:?}")));
                report.positions += positions.iter().filter(|position| position.standby > 0).count();
                report.skips += skips.len();

                let healed_at = ends_at_healing[to][&partition];
                report.copied_before_healing +=
                    target.iter().filter(|it| it.is_copy() && it.offset < healed_at).count();
                report.fences += target.iter().filter(|entry| entry.writer == Writer::Fence).count();
                let records = source.iter().filter(|entry| !entry.is_copy()).count();
                report.rows.push(Row { name, records, findings, counted });
            }
        }
        report.rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(report)
    }

    /// Prints the report, and fails if the copy is wrong or the run was too weak to tell.
    pub fn conclude(self, faults: &Tally, least_records: u64, mut problems: Vec<String>) -> Result<()> {
        println!();
        faults.iter().for_each(|(fault, count)| println!("{fault:<28}{count:>6}"));
        println!("{:<28}{:>6}\n", "all faults", faults.values().sum::<u32>());

        print_line("origin", ["records"].into_iter().chain(COLUMNS.map(|(title, _)| title)).chain(["counted"]));
        self.rows.iter().for_each(|row| print_line(&row.name, row.cells()));
        let total = |column: usize| self.rows.iter().map(|row| row.cells()[column]).sum::<usize>();
        print_line("all", (0..COLUMNS.len() + 2).map(total));
        println!("\nA fence dup is the lone first record of a new producer epoch; counted is twinlog's own figure.");
        let Self { copied_before_healing: copied, fences, positions, skips, .. } = self;
        println!("{copied} records were copied before the last fault was healed. The mirrors used {fences} epochs.");
        println!("{skips} of {positions} standby offsets would have skipped a record.\n");

        let weaknesses = [
            ((total(0) as u64) < least_records, "the origins hold fewer records than were asked for"),
            (copied == 0, "nothing was copied while the faults lasted"),
            (positions == 0, "no group was placed on its standby while the faults lasted"),
        ];
        problems.extend(weaknesses.into_iter().filter(|(applies, _)| *applies).map(|(_, weakness)| weakness.into()));
        problems.extend(self.problems);
        println!("Verdict: {}", if problems.is_empty() { "passed" } else { "FAILED" });
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(())
    }
}

impl Row {
    fn cells(&self) -> Vec<usize> {
        let found = COLUMNS.map(|(_, finding)| self.findings.get(&finding).map_or(0, Vec::len));
        [&[self.records][..], &found, &[self.counted]].concat()
    }
}

fn print_line(name: &str, cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!("{name:<16}{}", cells.into_iter().map(|cell| format!("{cell:>11}")).collect::<String>());
}
