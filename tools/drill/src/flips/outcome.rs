//! What became of each consumer that was left running.

use std::fmt;

use anyhow::{Result, ensure};

use super::variant::{NEAR, SHIFTS, Settings, Variant};
use crate::apps::App;
use crate::traffic::Mark;
use crate::twinlog::Report;

pub struct Outcome {
    pub variant: Variant,
    /// It read nothing from the new cluster until it was restarted.
    has_stayed: bool,
    pub skipped: usize,
    replayed: usize,
    failure: Option<String>,
    /// What `status` said of it.
    arrival: Option<String>,
}

impl Outcome {
    pub fn of(variant: Variant, app: &App, marks: &[Mark], status: &Report) -> Result<Self> {
        let arrival = status.group(&app.spec.group)?["arrival"].as_str().map(Into::into);
        let tally = app.tally();
        let has_stayed = !tally.has_reached(marks) && tally.failure.is_none();
        let (skipped, replayed, failure) = (tally.skipped(), tally.replayed, tally.failure.clone());
        Ok(Self { variant, has_stayed, skipped, replayed, failure, arrival })
    }

    /// Holds it against what the runbook says of such a consumer.
    pub fn judge(&self, is_before_failover: bool) -> Result<()> {
        let Variant { settings, shift, .. } = self.variant;
        let has_jumped = self.arrival.as_deref() == Some("jumped");
        if settings == Settings::Runbook {
            ensure!(self.has_stayed && self.arrival.is_none(), "it did not wait for its restart");
        }
        if self.variant.is_safe() {
            ensure!(self.skipped == 0, "it skipped records");
            ensure!(!has_jumped, "status reports a jump that it did not commit");
        } else if shift.abs() == NEAR {
            ensure!((self.skipped > 0) == (shift < 0), "it did not take its position along");
            ensure!(has_jumped || is_before_failover && self.arrival.is_some(), "status misses its jump");
        }
        Ok(())
    }
}

pub fn print_table(outcomes: &[Outcome]) {
    println!("A column is how much higher the new cluster's offsets are. In brackets is what `status` reported.");
    println!("\n| Client | Partitions | Settings | {} |", SHIFTS.map(|shift| format!("{shift:+}")).join(" | "));
    println!("|---|---|---|{}", "---|".repeat(SHIFTS.len()));
    for row in outcomes.chunks(SHIFTS.len()) {
        let Variant { client, mode, settings, .. } = row[0].variant;
        let cells: Vec<_> = row.iter().map(Outcome::to_string).collect();
        println!("| {client:?} | {mode:?} | {settings:?} | {} |", cells.join(" | "));
    }
    println!();
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            self.has_stayed.then(|| "stays".into()),
            self.failure.clone(),
            (self.skipped > 0).then(|| format!("SKIPS {}", self.skipped)),
            (self.replayed > 0).then(|| format!("replays {}", self.replayed)),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        f.write_str(&if parts.is_empty() { "exact".into() } else { parts.join(", ") })?;
        self.arrival.iter().try_for_each(|arrival| write!(f, " ({arrival})"))
    }
}
