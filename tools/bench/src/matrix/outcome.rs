//! The timed runs of one cell, and the ratios that follow from them.

use super::cell::Cell;
use super::meter::Run;
use crate::report::Spread;

pub struct Outcome {
    pub cell: Cell,
    pub twinlog: Runs,
    pub mirror_maker: Runs,
    pub limit: Runs,
}

#[derive(Default)]
pub struct Runs(pub Vec<Run>);

pub type Figure = fn(&Run) -> f64;

pub const RATE: Figure = |run| run.thousands_per_second;
pub const CPU: Figure = |run| run.cpu;
pub const MEMORY: Figure = |run| run.peak_mib;

impl Runs {
    pub fn spread(&self, figure: Figure) -> Option<Spread> {
        Spread::of(self.0.iter().map(figure).collect())
    }

    pub fn median(&self, figure: Figure) -> Option<f64> {
        Some(self.spread(figure)?.median)
    }

    /// The ratio of the medians, if both have runs.
    pub fn over(&self, other: &Self, figure: Figure) -> Option<f64> {
        Some(self.median(figure)? / other.median(figure)?)
    }
}

/// Each of these is better for twinlog the higher it is.
impl Outcome {
    pub fn rate_ratio(&self) -> Option<f64> {
        self.twinlog.over(&self.mirror_maker, RATE)
    }

    pub fn cpu_ratio(&self) -> Option<f64> {
        self.mirror_maker.over(&self.twinlog, CPU)
    }

    pub fn memory_ratio(&self) -> Option<f64> {
        self.mirror_maker.over(&self.twinlog, MEMORY)
    }

    pub fn share_of_limit(&self) -> Option<f64> {
        self.twinlog.over(&self.limit, RATE)
    }

    /// Those that are known, on one line.
    pub fn ratios(&self) -> String {
        let known = [
            self.rate_ratio().map(|ratio| format!("rate {}", times(ratio))),
            self.cpu_ratio().map(|ratio| format!("CPU {}", fraction(ratio))),
            self.memory_ratio().map(|ratio| format!("memory {}", fraction(ratio))),
            self.share_of_limit().map(|share| format!("{} of the limit", percent(share))),
        ];
        known.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

pub fn fraction(ratio: f64) -> String {
    format!("1/{ratio:.1}")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
