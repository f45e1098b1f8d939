//! The cells' figures as Markdown tables.

use super::outcome::{CPU, Figure, MEMORY, Outcome, RATE, Runs, fraction, percent, times};

/// A heading, and a cell's entry if it has one.
type Column = (&'static str, fn(&Outcome) -> Option<String>);

const BUSY: Figure = |run| run.busy_percent;

const COMPARISON: &[Column] = &[
    ("twinlog, k/s", |it| rate(&it.twinlog)),
    ("MirrorMaker 2, k/s", |it| rate(&it.mirror_maker)),
    ("Rate", |it| it.rate_ratio().map(times).map(bold)),
    ("twinlog, ns", |it| Some(it.twinlog.spread(CPU)?.to_string())),
    ("MirrorMaker 2, ns", |it| Some(it.mirror_maker.spread(CPU)?.to_string())),
    ("CPU", |it| it.cpu_ratio().map(fraction).map(bold)),
    ("twinlog, MiB", |it| whole(&it.twinlog, MEMORY)),
    ("MirrorMaker 2, MiB", |it| whole(&it.mirror_maker, MEMORY)),
    ("Memory", |it| it.memory_ratio().map(fraction).map(bold)),
];

const BROKERS: &[Column] = &[
    ("Limit, k/s", |it| rate(&it.limit)),
    ("twinlog's share", |it| it.share_of_limit().map(percent).map(bold)),
    ("Limit over MirrorMaker 2", |it| it.limit.over(&it.mirror_maker, RATE).map(times)),
    ("Target at the limit, ns", |it| whole(&it.limit, |run| run.target_cpu)),
    ("Source + target under twinlog, ns", |it| brokers(&it.twinlog)),
    ("under MirrorMaker 2", |it| brokers(&it.mirror_maker)),
    ("Cores busy at the limit, %", |it| whole(&it.limit, BUSY)),
    ("under twinlog", |it| whole(&it.twinlog, BUSY)),
    ("under MirrorMaker 2", |it| whole(&it.mirror_maker, BUSY)),
];

pub fn markdown(outcomes: &[Outcome]) -> String {
    let (compared, alone): (Vec<_>, Vec<_>) = outcomes.iter().partition(|outcome| outcome.cell.is_compared());
    [table(&compared, COMPARISON), table(&compared, BROKERS), table(&alone, &[COMPARISON, BROKERS].concat())].concat()
}

/// Leaves out the columns in which no cell has an entry.
fn table(outcomes: &[&Outcome], columns: &[Column]) -> String {
    let columns: Vec<_> = columns.iter().filter(|(_, entry)| outcomes.iter().any(|it| entry(it).is_some())).collect();
    if columns.is_empty() {
        return String::new();
    }
    let headings: Vec<_> = columns.iter().map(|(heading, _)| *heading).collect();
    let mut text = format!("\n| Cell | {} |\n|---|{}\n", headings.join(" | "), "--:|".repeat(columns.len()));
    for outcome in outcomes {
        let entries: Vec<_> = columns.iter().map(|(_, entry)| entry(outcome).unwrap_or_default()).collect();
        text += &format!("| `{}` | {} |\n", outcome.cell.name(), entries.join(" | "));
    }
    text
}

fn rate(runs: &Runs) -> Option<String> {
    let spread = runs.spread(RATE)?;
    Some(format!("{spread:.*}", usize::from(spread.median < 100.0)))
}

fn whole(runs: &Runs, figure: Figure) -> Option<String> {
    Some(format!("{:.0}", runs.median(figure)?))
}

fn brokers(runs: &Runs) -> Option<String> {
    Some(format!("{} + {}", whole(runs, |run| run.source_cpu)?, whole(runs, |run| run.target_cpu)?))
}

fn bold(text: String) -> String {
    format!("**{text}**")
}
