//! Sets each target beside what was measured.

use twinlog_engine::batch::Codec;

use super::cell::{Cell, Setup};
use super::outcome::{Figure, Outcome, Runs, fraction, percent, times};
use crate::report::Spread;

const START_SECONDS: f64 = 1.0;

/// A name, the figure of a cell, and how it is shown.
type Ratio = (&'static str, fn(&Outcome) -> Option<f64>, fn(f64) -> String);

const RATE: Ratio = ("rate", Outcome::rate_ratio, times);
const CPU: Ratio = ("CPU", Outcome::cpu_ratio, fraction);
const MEMORY: Ratio = ("memory", Outcome::memory_ratio, fraction);
const SHARE: Ratio = ("share of the limit", Outcome::share_of_limit, percent);

/// A name, and which cells belong.
type Group = (&'static str, fn(&Cell) -> bool);

const BATCHED: Group = ("Backlog", |cell| cell.has_limit() && cell.data.batch_size > 0);
const COMPRESSED: Group = ("Compressed backlog", |cell| {
    cell.setup == Setup::Direct && cell.data.batch_size > 0 && cell.data.codec != Codec::None
});
const SINGLE: Group = ("One-record batches", |cell| cell.has_limit() && cell.data.batch_size == 0);
const TWO_WAY: Group = ("Both directions", |cell| cell.setup == Setup::TwoWay);
const DISTANT: Group = ("Long round trips", |cell| matches!(cell.setup, Setup::Distant(..)));
const ALL: Group = ("All", Cell::is_compared);

#[derive(Clone, Copy)]
enum Judged {
    Worst,
    Median,
}

/// The least that each ratio should be.
const TARGETS: &[(Group, Ratio, Judged, f64)] = &[
    (BATCHED, RATE, Judged::Worst, 2.0),
    (COMPRESSED, RATE, Judged::Median, 4.0),
    (BATCHED, CPU, Judged::Worst, 8.0),
    (COMPRESSED, CPU, Judged::Median, 20.0),
    (BATCHED, SHARE, Judged::Worst, 0.8),
    (SINGLE, RATE, Judged::Worst, 2.0),
    (SINGLE, CPU, Judged::Worst, 4.0),
    (TWO_WAY, RATE, Judged::Worst, 2.0),
    (TWO_WAY, CPU, Judged::Worst, 8.0),
    (DISTANT, RATE, Judged::Worst, 1.0),
    (DISTANT, RATE, Judged::Median, 2.0),
    (ALL, MEMORY, Judged::Worst, 10.0),
];

pub fn markdown(outcomes: &[Outcome]) -> String {
    let rows: String = TARGETS.iter().filter_map(|target| row(outcomes, target)).chain(start(outcomes)).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Workload | Figure | Target | Measured | Met |\n|---|---|--:|--:|---|\n{rows}")
}

fn row(outcomes: &[Outcome], target: &(Group, Ratio, Judged, f64)) -> Option<String> {
    let &((group, belongs), (figure, of, show), judged, least) = target;
    let members = outcomes.iter().filter(|outcome| belongs(&outcome.cell));
    let ratios: Vec<_> = members.filter_map(|outcome| Some((of(outcome)?, outcome.cell))).collect();
    let count = ratios.len();
    let &(lowest, worst) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let (measured, which) = match judged {
        _ if count == 1 => (lowest, String::new()),
        Judged::Worst => (lowest, format!(", worst of {count} cells (`{}`)", worst.name())),
        Judged::Median => {
            (Spread::of(ratios.iter().map(|(ratio, _)| *ratio).collect())?.median, format!(", median of {count} cells"))
        }
    };
    let met = match judged {
        _ if measured >= least => "yes".into(),
        Judged::Worst if count > 1 => {
            format!("in {} of {count}", ratios.iter().filter(|(ratio, _)| *ratio >= least).count())
        }
        _ => "no".into(),
    };
    Some(format!("| {group} | {figure}{which} | {} | {} | {met} |\n", show(least), show(measured)))
}

fn start(outcomes: &[Outcome]) -> Option<String> {
    let spread = |runs: fn(&Outcome) -> &Runs| {
        let direct = outcomes.iter().filter(|outcome| outcome.cell.setup == Setup::Direct);
        let seconds: Figure = |run| run.start_seconds;
        Spread::of(direct.flat_map(|outcome| &runs(outcome).0).map(seconds).collect())
    };
    let own = spread(|outcome| &outcome.twinlog)?;
    let peer = spread(|outcome| &outcome.mirror_maker).map(|peer| format!("; MirrorMaker 2 takes {peer:.1}"));
    let (peer, met) = (peer.unwrap_or_default(), if own.median < START_SECONDS { "yes" } else { "no" });
    Some(format!("| Start | seconds to the first copied record{peer} | under {START_SECONDS} | {own:.2} | {met} |\n"))
}

#[cfg(test)]
mod tests {
    use super::super::cell;
    use super::super::meter::Run;
    use super::*;

    #[test]
    fn targets_are_judged_by_the_worst_and_the_median_cell() {
        let runs = |rates: &[f64]| {
            Runs(rates.iter().map(|&rate| Run { thousands_per_second: rate, ..Run::default() }).collect())
        };
        let distant = cell::all().into_iter().filter(DISTANT.1);
        let outcome = |(cell, rate)| Outcome {
            cell,
            twinlog: runs(&[1.0, rate, 9000.0]),
            mirror_maker: runs(&[50.0, 150.0]),
            limit: runs(&[]),
        };
        let text = markdown(&distant.zip([300.0, 90.0, 250.0]).map(outcome).collect::<Vec<_>>());
        assert!(text.contains("worst of 3 cells (`distant/target-100ms-1p-1KiB`) | 1.00x | 0.90x | in 2 of 3 |"));
        assert!(text.contains("rate, median of 3 cells | 2.00x | 2.50x | yes |"));
    }
}
