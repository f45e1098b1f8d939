//! What a group has been given, known only from the records' own values.

use std::collections::{BTreeSet, HashMap};

use crate::traffic::Mark;

#[derive(Default)]
pub struct Tally {
    /// The numbers that were read, for each origin and partition.
    streams: HashMap<String, BTreeSet<usize>>,
    /// How many records the current consumer was given that the group had read before.
    pub replayed: usize,
    pub failure: Option<String>,
}

impl Tally {
    pub fn change_consumer(&mut self) {
        (self.replayed, self.failure) = (0, None);
    }

    /// Takes a line from the consumer's host.
    pub fn note(&mut self, line: &str) {
        match line.split_once(' ').and_then(|(stream, number)| Some((stream, number.parse().ok()?))) {
            Some((stream, number)) => {
                self.replayed += usize::from(!self.streams.entry(stream.into()).or_default().insert(number));
            }
            None => self.failure = Some(line.into()),
        }
    }

    /// Whether the group has got as far as all of `marks`, by reading or by skipping.
    pub fn has_reached(&self, marks: &[Mark]) -> bool {
        marks.iter().all(|mark| self.streams.get(&mark.stream).and_then(BTreeSet::last) >= Some(&mark.number))
    }

    /// How many different records were read.
    pub fn read(&self) -> usize {
        self.streams.values().map(BTreeSet::len).sum()
    }

    /// How many records were never read, though a later one of the same origin and partition was.
    pub fn skipped(&self) -> usize {
        self.streams.values().filter_map(BTreeSet::last).map(|last| last + 1).sum::<usize>() - self.read()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_repeats_and_failures_are_told_apart() {
        let mut tally = Tally::default();
        ["dc1/0 0", "dc1/0 3", "dc2/0 1", "dc1/0 3", "failed Timeout"].iter().for_each(|line| tally.note(line));
        assert_eq!((tally.read(), tally.skipped(), tally.replayed), (3, 3, 1));
        assert_eq!(tally.failure.as_deref(), Some("failed Timeout"));

        let has_reached = |stream: &str, number| tally.has_reached(&[Mark { stream: stream.into(), number }]);
        assert_eq!([has_reached("dc1/0", 2), has_reached("dc1/0", 4), has_reached("dc1/1", 0)], [true, false, false]);
    }
}
