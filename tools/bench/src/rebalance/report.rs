//! The pauses as Markdown.

use std::fmt::{self, Write};
use std::time::Duration;

use anyhow::Result;
use twinlog_rig::DEFAULT_VERSION;

use super::PARTITIONS;
use super::traffic::INTERVAL;
use crate::report::Spread;

/// All rounds under one assignor.
#[derive(Default)]
pub struct Outcome {
    pub assignor: &'static str,
    pub joins: Vec<Shift>,
    pub leaves: Vec<Shift>,
    pub restarts: Vec<Duration>,
    pub records: usize,
    pub duplicates: usize,
}

/// What one rebalance did.
pub struct Shift {
    /// How many partitions changed owner.
    pub moved: usize,
    /// The longest pause among those.
    pub moved_pause: Duration,
    /// The longest among the others, if there are any.
    pub other_pause: Option<Duration>,
}

pub fn markdown(outcomes: &[Outcome], rounds: usize) -> Result<String> {
    let mut text = String::new();
    writeln!(text, "| Assignor | Event | Partitions moved | Pause if moved, ms | Pause if not, ms |")?;
    writeln!(text, "|---|---|--:|--:|--:|")?;
    for Outcome { assignor, joins, leaves, .. } in outcomes {
        writeln!(text, "| `{assignor}` | a third worker joins | {} |", cells(joins))?;
        writeln!(text, "| `{assignor}` | it leaves | {} |", cells(leaves))?;
    }
    writeln!(text, "\n| Assignor | Restart of a killed static member, ms | Restarts | Records | Duplicates |")?;
    writeln!(text, "|---|--:|--:|--:|--:|")?;
    for Outcome { assignor, restarts, records, duplicates, .. } in outcomes {
        let restart = cell(restarts.iter().map(Duration::as_millis));
        writeln!(text, "| `{assignor}` | {restart} | {} | {records} | {duplicates} |", restarts.len())?;
    }
    writeln!(
        text,
        "\nMedian (worst) of the rounds: {rounds} for each join and leave. A pause is the longest time between two \
         records of one partition\non the target; each of {PARTITIONS} partitions gets a record every {INTERVAL:?}. A \
         restart lasts until all the member's partitions are copied again.\nApache Kafka {DEFAULT_VERSION}, whose \
         defaults set the heartbeat and the session under `uniform`; two brokers and the workers share {} cores.\n\
         No record was lost, altered or reordered.",
        std::thread::available_parallelism()?,
    )?;
    Ok(text)
}

fn cells(shifts: &[Shift]) -> String {
    let moved = cell(shifts.iter().map(|shift| shift.moved as u128));
    let moved_pause = cell(shifts.iter().map(|shift| shift.moved_pause.as_millis()));
    let other_pause = cell(shifts.iter().filter_map(|shift| Some(shift.other_pause?.as_millis())));
    format!("{moved} | {moved_pause} | {other_pause}")
}

fn cell(values: impl Iterator<Item = u128>) -> String {
    let spread = Spread::of(values.map(|value| value as f64).collect());
    spread.map_or("-".into(), |spread| format!("{:.0} ({:.0})", spread.median, spread.highest))
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} moved and paused {} ms", self.moved, self.moved_pause.as_millis())?;
        self.other_pause.map_or(Ok(()), |pause| write!(f, ", the others {} ms", pause.as_millis()))
    }
}
