//! Where one link put one partition's records: runs of offsets, and the two marks that they reach up to.
//!
//! Every copy below the target mark is in a run, and everything from the source mark on will land at or above it.
//! Runs rise and never overlap, on either side. Where that cannot be exact, a run is merged into an inexact one,
//! which only ever moves a group back.

use std::ops::Range;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use twinlog_engine::operator::{Placement, Run};
use twinlog_engine::{Offset, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub source: Offset,
    pub target: Offset,
}

/// The default is a link that has published nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    runs: Vec<Run>,
    marks: Marks,
}

/// Where consumer groups stand on the two sides, each sorted.
#[derive(Clone, Default)]
pub struct Readers {
    pub source: Vec<Offset>,
    pub target: Vec<Offset>,
}

/// Runs as differences, which take a few bytes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedRuns {
    /// The gap and length on the source, the gap on the target, and the length there if the run is inexact.
    runs: Vec<(u64, u64, u64, Option<u64>)>,
    marks: Marks,
}

impl Runs {
    pub fn marks(&self) -> Marks {
        self.marks
    }

    pub fn len(&self) -> usize {
        self.runs.len()
    }

    /// A target offset that no copy of `source` or a later record lies below.
    pub fn forward(&self, source: Offset) -> Offset {
        match self.runs.get(self.runs.partition_point(|run| run.source.end <= source)) {
            Some(run) if run.exact => run.target.start + (source - run.source.start).max(0),
            Some(run) => run.target.start,
            None => self.marks.target,
        }
    }

    /// A source offset below which no record has its copy at `target` or later.
    pub fn back(&self, target: Offset) -> Offset {
        let source = match self.first_ending_above(target) {
            Some(run) if run.exact => run.source.start + (target - run.target.start).max(0),
            Some(run) => run.source.start,
            None => self.marks.source,
        };
        source.min(self.marks.source)
    }

    /// Marks that a lane can start from again, no higher on the target than `target`.
    pub fn restart_below(&self, target: Offset) -> Marks {
        let inexact_start = self.first_ending_above(target).filter(|run| !run.exact).map(|run| run.target.start);
        Marks { source: self.back(target), target: target.min(inexact_start.unwrap_or(self.marks.target)) }
    }

    /// The place of the last copy below `target`, if its run is exact.
    pub fn last_exact_below(&self, target: Offset) -> Option<Offset> {
        let run = self.runs[..self.runs.partition_point(|run| run.target.start < target)].last()?;
        run.exact.then(|| run.target.end.min(target) - 1)
    }

    /// Whether any copy may lie at `target` or later.
    pub fn reaches(&self, target: Offset) -> bool {
        self.first_ending_above(target).is_some()
    }

    /// If `target` is known to hold a copy, where that stretch of copies ends.
    pub fn end_of_copies(&self, target: Offset) -> Option<Offset> {
        self.first_ending_above(target).filter(|run| run.exact && run.target.start <= target).map(|run| run.target.end)
    }

    /// How many of these target offsets are in runs.
    pub fn copies_in(&self, target: Range<Offset>) -> Offset {
        self.covered(target, |run| &run.target)
    }

    /// How many of these source offsets are in runs.
    pub fn originals_in(&self, source: Range<Offset>) -> Offset {
        self.covered(source, |run| &run.source)
    }

    fn covered(&self, within: Range<Offset>, side: fn(&Run) -> &Range<Offset>) -> Offset {
        let from = self.runs.partition_point(|run| side(run).end <= within.start);
        let ranges = self.runs[from..].iter().map(side).take_while(|range| range.start < within.end);
        ranges.map(|range| (range.end.min(within.end) - range.start.max(within.start)).max(0)).sum()
    }

    fn first_ending_above(&self, target: Offset) -> Option<&Run> {
        self.runs.get(self.runs.partition_point(|run| run.target.end <= target))
    }

    /// Takes in a receipt, and returns how many of the earlier runs are untouched.
    pub fn add(&mut self, placement: &Placement) -> usize {
        // A new lane starts from its checkpoint, which is behind the runs, and reports that stretch again.
        let from = placement.target.start;
        let mut untouched = self.runs.partition_point(|run| run.target.end <= from);
        let cut = self.runs.drain(untouched..).next().filter(|run| run.target.start < from);
        self.runs.extend(cut.map(|run| split(run.clone(), from - run.target.start).0));

        // Nothing is known of what came before the first receipt, or between the runs and a later checkpoint.
        let (source, target) = (self.marks.source..placement.source.start, self.marks.target..from);
        let unknown = Run { source, target, exact: false };
        for run in [&unknown].into_iter().chain(&placement.runs) {
            if !run.source.is_empty() && !run.target.is_empty() {
                untouched = untouched.min(self.push(run.clone()));
            }
        }
        self.marks = Marks { source: placement.source.end, target: placement.target.end };
        untouched
    }

    /// Returns the index of the first run that changed.
    fn push(&mut self, run: Run) -> usize {
        let first = self.runs.partition_point(|earlier| earlier.source.end <= run.source.start);
        let Some(last) = self.runs.last_mut() else {
            self.runs.push(run);
            return 0;
        };
        if last.leads_into(&run) {
            (last.source.end, last.target.end) = (run.source.end, run.target.end);
            return first - 1;
        }
        // Records that were written twice have no one place, so the stretch between the two copies becomes inexact.
        let overlap = last.source.end - run.source.start;
        let overlapped = self.runs.drain(first..).next();
        match overlapped {
            None => self.runs.push(run),
            Some(earliest) => {
                let exact_part = if earliest.exact { (run.source.start - earliest.source.start).max(0) } else { 0 };
                let end = run.source.start + overlap;
                let (before, earliest) = split(earliest, exact_part);
                let repeated = if run.exact { overlap } else { Offset::MAX };
                let (repeat, after) = split(run, repeated);
                let source = earliest.source.start.min(repeat.source.start)..end.max(repeat.source.end);
                let both = Run { source, target: earliest.target.start..repeat.target.end, exact: false };
                self.runs.extend([before, both, after].into_iter().filter(|run| !run.target.is_empty()));
            }
        }
        first
    }

    /// Merges runs until there are at most `most`: first those that all groups have passed, and last those that a
    /// group stands in. Among equals, the error that a merge brings is kept small against its age.
    pub fn thin(&mut self, most: usize, readers: &Readers) {
        let stands_in = |offsets: &[Offset], start, end| {
            offsets.get(offsets.partition_point(|&offset| offset <= start)).is_some_and(|&offset| offset < end)
        };
        let has_passed = |offsets: &[Offset], end| offsets.first().is_none_or(|&slowest| slowest >= end);
        while self.runs.len() > most.max(1) {
            let cost = |index: usize| {
                let Run { source, target, .. } = merged(&self.runs[index], &self.runs[index + 1]);
                let is_stood_in = stands_in(&readers.source, source.start, source.end)
                    || stands_in(&readers.target, target.start, target.end);
                let is_ahead = !(has_passed(&readers.source, source.end) && has_passed(&readers.target, target.end));
                let share = (target.end - target.start) as f64 / (self.marks.target - target.start).max(1) as f64;
                (is_stood_in, is_ahead, share.to_bits())
            };
            let mut pairs: Vec<_> = (0..self.runs.len() - 1).collect();
            pairs.sort_by_cached_key(|&index| cost(index));
            pairs.truncate((self.runs.len() - most).min(self.runs.len().div_ceil(4)));
            pairs.sort_unstable();

            let mut thinned: Vec<Run> = Vec::with_capacity(self.runs.len());
            let mut merged_into = None;
            for (index, run) in self.runs.drain(..).enumerate() {
                // A run takes part in one merge per pass, as the costs assume.
                if index > 0 && merged_into != Some(index - 1) && pairs.binary_search(&(index - 1)).is_ok() {
                    let last = thinned.last_mut().expect("the run before this one");
                    (*last, merged_into) = (merged(last, &run), Some(index));
                } else {
                    thinned.push(run);
                }
            }
            self.runs = thinned;
        }
    }

    /// The marks, and all runs but the first `kept`.
    pub fn pack(&self, kept: usize) -> PackedRuns {
        let mut at = self.end_of_first(kept);
        let pack = |run: &Run| {
            let gaps = (run.source.start.abs_diff(at.source), run.target.start.abs_diff(at.target));
            at = Marks { source: run.source.end, target: run.target.end };
            let target_length = (!run.exact).then(|| run.target.end.abs_diff(run.target.start));
            (gaps.0, run.source.end.abs_diff(run.source.start), gaps.1, target_length)
        };
        PackedRuns { runs: self.runs[kept..].iter().map(pack).collect(), marks: self.marks }
    }

    /// The reverse of [`Runs::pack`].
    pub fn unpack(&mut self, kept: usize, packed: &PackedRuns) -> Result<()> {
        const DAMAGED: &str = "the saved state is damaged: its runs do not fit together";
        ensure!(kept <= self.runs.len(), DAMAGED);
        self.runs.truncate(kept);
        let range = |from: Offset, gap, length| {
            let start = from.checked_add_unsigned(gap)?;
            Some(start..start.checked_add_unsigned(length)?).filter(|range| !range.is_empty())
        };
        for &(source_gap, length, target_gap, target_length) in &packed.runs {
            let at = self.end_of_first(self.runs.len());
            let source = range(at.source, source_gap, length).context(DAMAGED)?;
            let target = range(at.target, target_gap, target_length.unwrap_or(length)).context(DAMAGED)?;
            self.runs.push(Run { source, target, exact: target_length.is_none() });
        }
        ensure!(packed.marks.source >= 0 && packed.marks.target >= self.end_of_first(self.runs.len()).target, DAMAGED);
        self.marks = packed.marks;
        Ok(())
    }

    fn end_of_first(&self, count: usize) -> Marks {
        self.runs[..count]
            .last()
            .map(|run| Marks { source: run.source.end, target: run.target.end })
            .unwrap_or_default()
    }
}

fn merged(first: &Run, second: &Run) -> Run {
    Run { source: first.source.start..second.source.end, target: first.target.start..second.target.end, exact: false }
}

/// Cuts a run after `length` target offsets. Each part of an inexact run may hold any of its source.
fn split(run: Run, length: Offset) -> (Run, Run) {
    let length = length.min(run.target.end - run.target.start);
    let (mut head, mut tail) = (run.clone(), run);
    head.target.end = head.target.start + length;
    tail.target.start = head.target.end;
    if head.exact {
        head.source.end = head.source.start + length;
        tail.source.start = head.source.end;
    }
    (head, tail)
}
