//! Compares the two sites' logs of one partition. The truth is what a record's origin holds committed.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use regex::Regex;

/// Names a record, by its origin and a serial number. Every value begins with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub u64);

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub offset: i64,
    pub id: Id,
    /// Of the key, the value, the headers and the timestamp.
    pub digest: u64,
    pub writer: Writer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Application,
    /// twinlog, in a batch of one record that is the first of its producer epoch.
    Fence,
    /// twinlog, in any other batch.
    Mirror,
}

/// Where a group stood at one moment: how far it had read, and where it would have resumed on the other site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub active: i64,
    pub standby: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Lost,
    Altered,
    /// It came after the copy of a later record.
    Reordered,
    /// It was copied back to its origin.
    Echoed,
    /// The origin does not hold it committed in this partition.
    Invented,
    /// A duplicate that is no fence.
    Duplicated,
    /// The one duplicate that is allowed, if twinlog counts it.
    RepeatedByFence,
}

/// The offsets of each finding: on the source for lost records, and on the target for all others.
pub type Findings = BTreeMap<Finding, Vec<i64>>;

impl Id {
    const SERIAL_BITS: u32 = 56;

    pub fn new(origin: u8, serial: u64) -> Self {
        Self(u64::from(origin) << Self::SERIAL_BITS | serial)
    }

    fn origin(self) -> u8 {
        (self.0 >> Self::SERIAL_BITS) as u8
    }
}

impl Entry {
    pub fn is_copy(&self) -> bool {
        self.writer != Writer::Application
    }
}

/// Judges the copies in `target`, which is the log of the site `target_site`.
pub fn compare(source: &[Entry], target: &[Entry], target_site: u8) -> Findings {
    let originals: Vec<_> = source.iter().filter(|entry| !entry.is_copy()).collect();
    let places: HashMap<_, _> = originals.iter().enumerate().rev().map(|(place, it)| (it.id, place)).collect();
    let (mut is_copied, mut next) = (vec![false; originals.len()], 0);
    let mut findings = Findings::new();
    let mut find = |finding, entry: &Entry| findings.entry(finding).or_default().push(entry.offset);
    for copy in target.iter().filter(|entry| entry.is_copy()) {
        // The next original comes first, since an application may itself have written a record twice.
        let expected = originals.get(next).filter(|original| original.id == copy.id).map(|_| next);
        let Some(place) = expected.or_else(|| places.get(&copy.id).copied()) else {
            find(if copy.id.origin() == target_site { Finding::Echoed } else { Finding::Invented }, copy);
            continue;
        };
        if originals[place].digest != copy.digest {
            find(Finding::Altered, copy);
        }
        if std::mem::replace(&mut is_copied[place], true) {
            find(if copy.writer == Writer::Fence { Finding::RepeatedByFence } else { Finding::Duplicated }, copy);
        } else if place < next {
            find(Finding::Reordered, copy);
        }
        next = next.max(place + 1);
    }
    originals.iter().zip(is_copied).filter(|(_, is_copied)| !is_copied).for_each(|(it, _)| find(Finding::Lost, it));
    findings
}

/// The positions whose standby offset lies beyond a record that the group had not read.
pub fn skips(active: &[Entry], standby: &[Entry], positions: impl Iterator<Item = Position>) -> Vec<Position> {
    let first_offsets: HashMap<_, _> = active.iter().rev().map(|entry| (entry.id, entry.offset)).collect();
    // For each record of the standby, how far the group must have read to be placed after it.
    let needed = standby.iter().scan(0, |needed, entry| {
        *needed = first_offsets.get(&entry.id).map_or(i64::MAX, |offset| offset + 1).max(*needed);
        Some(*needed)
    });
    let needed: Vec<_> = needed.collect();
    let is_skip = |position: &Position| {
        let passed = standby.partition_point(|entry| entry.offset < position.standby);
        needed[..passed].last().is_some_and(|&needed| needed > position.active)
    };
    positions.filter(is_skip).collect()
}

/// How many duplicates the workers' logs own up to, for one mirror and partition.
///
/// This is the highest running total. A sum would be too lenient: a worker that is killed between logging a
/// duplicate and saving the total leaves its successor to log the same one again.
pub fn counted_duplicates(logs: &str, mirror: &str, partition: &str) -> usize {
    let subject = regex::escape(&format!("{mirror}: {partition}"));
    let line = Regex::new(&format!(r"{subject} has \d+ duplicate records \((\d+) so far\)")).expect("a valid pattern");
    line.captures_iter(logs).filter_map(|found| found[1].parse().ok()).max().unwrap_or(0)
}

/// The findings that fail a run, given how many duplicates twinlog has counted.
pub fn objections(findings: &Findings, counted: usize) -> Vec<String> {
    let objection = |(&finding, offsets): (&Finding, &Vec<i64>)| {
        let found = format!("{} {finding:?}, first at offsets {:?}", offsets.len(), &offsets[..offsets.len().min(5)]);
        match finding {
            Finding::RepeatedByFence => {
                (offsets.len() > counted).then(|| format!("{found}, but twinlog counted {counted}"))
            }
            _ => Some(found),
        }
    };
    findings.iter().filter_map(objection).collect()
}
