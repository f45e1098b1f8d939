//! The sizes that a soak watches, and the verdict on them.

use std::array;
use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, ensure};

/// Each size, with how many times its highest in the middle third of the run it may reach in the last.
/// What grows steadily from nothing reaches 1.5. A compacted log rises and falls, so it needs more room.
const WATCHED: [(&str, f64); 3] =
    [("The worker's peak memory", 1.05), ("The state topic on a", 1.2), ("The state topic on b", 1.2)];
/// The table's rows, of which each third has two.
const ROWS: usize = 6;

/// In KiB.
pub type Sample = [f64; WATCHED.len()];

/// Evenly spaced in time, and a multiple of the rows in number.
#[derive(Default)]
pub struct Samples(Vec<Sample>);

impl Samples {
    pub fn add(&mut self, sample: Sample) {
        self.0.push(sample);
    }

    pub fn markdown(&self, length: Duration) -> Result<String> {
        let heads: String = WATCHED.iter().map(|(name, _)| format!(" {name}, KiB |")).collect();
        let mut text = format!("| Highest in the minutes up to |{heads}\n|--:|{}\n", "--:|".repeat(WATCHED.len()));
        for (row, highest) in (1..).zip(self.highest(ROWS)) {
            let cells: String = highest.iter().map(|kib| format!(" {kib:.0} |")).collect();
            writeln!(text, "| {:.1} |{cells}", (length * row).as_secs_f64() / 60.0 / ROWS as f64)?;
        }
        Ok(text)
    }

    /// The first third is left out, since caches fill in it and the brokers begin to compact.
    pub fn ensure_level(&self) -> Result<()> {
        let thirds = self.highest(3);
        for (column, (name, allowed)) in WATCHED.into_iter().enumerate() {
            let (middle, last) = (thirds[1][column], thirds[2][column]);
            ensure!(last <= middle * allowed, "{name} still grew in the last third, from {middle:.0} to {last:.0} KiB");
        }
        Ok(())
    }

    fn highest(&self, parts: usize) -> Vec<Sample> {
        let highest = |part: &[Sample]| array::from_fn(|column| part.iter().map(|it| it[column]).fold(0.0, f64::max));
        self.0.chunks(self.0.len() / parts).map(highest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_level(sample: fn(f64) -> Sample) -> bool {
        Samples((1..=60).map(|time| sample(time.into())).collect()).ensure_level().is_ok()
    }

    #[test]
    fn a_warm_up_and_a_compacted_log_pass_but_steady_growth_does_not() {
        assert!(is_level(|time| [time.min(15.0), time % 7.0, time % 9.0]));
        assert!(!is_level(|time| [200.0 + time, 1.0, 1.0]));
        assert!(!is_level(|time| [1.0, time, 1.0]));
        assert!(!is_level(|time| [1.0, 1.0, time % 7.0 + time / 2.0]));
    }
}
