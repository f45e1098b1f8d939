//! What an audit found.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use twinlog_engine::Offset;

/// How many ranges or keys of one kind are listed for a partition.
pub(super) const LISTED: usize = 10;

#[derive(Serialize)]
pub struct Report {
    pub outcome: Outcome,
    pub links: Vec<LinkReport>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Clean,
    CouldNotTell,
    Damaged,
}

/// One origin's records on one target.
#[derive(Serialize)]
pub struct LinkReport {
    pub from: String,
    pub to: String,
    pub compared: u64,
    pub keys_compared: u64,
    #[serde(flatten)]
    pub totals: BTreeMap<Kind, u64>,
    /// Why some or all of its partitions were left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub partitions: Vec<PartitionReport>,
}

#[derive(Serialize)]
pub struct PartitionReport {
    pub topic: Arc<str>,
    pub partition: i32,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    /// The origin's records that were found on the target, or found to be missing or altered.
    pub compared: u64,
    /// In a compacted topic, this takes the place of `compared`, and every count is one of keys.
    pub keys_compared: u64,
    #[serde(flatten)]
    pub findings: BTreeMap<Kind, Finding>,
    /// The first of the keys that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyDifference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why some or all of the partition was left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A record with no copy, though later ones have theirs.
    Missing,
    /// A second copy of a record.
    Duplicated,
    /// A copy that stands in a record's place and differs from it.
    Altered,
    /// A copy that stands in the wrong place.
    Reordered,
    /// A copy of no record that the source holds.
    Extra,
    /// A key of a compacted topic whose latest value differs.
    DifferentKeys,
    /// A record after the last one that has a copy.
    NotYetCopied,
    /// A record from before the copies begin.
    OlderOnSource,
    /// A copy from before the source's records begin.
    OlderOnTarget,
}

#[derive(Debug, Default, Serialize)]
pub struct Finding {
    pub count: u64,
    pub offsets: Vec<Span>,
    /// How many of `count` are not listed.
    pub more: u64,
}

/// `count` records that lie between two offsets, both included. Other origins' records may lie among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Span {
    pub first: Offset,
    pub last: Offset,
    pub count: u64,
}

/// A key's latest record on each side that has one.
#[derive(Debug, Serialize)]
pub struct KeyDifference {
    pub source: Option<Version>,
    pub target: Option<Version>,
}

#[derive(Debug, Serialize)]
pub struct Version {
    pub offset: Offset,
    /// Only on request.
    #[serde(flatten)]
    pub data: Option<Data>,
}

#[derive(Debug, Serialize)]
pub struct Data {
    pub key: String,
    pub value: Option<String>,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Missing,
        Self::Duplicated,
        Self::Altered,
        Self::Reordered,
        Self::Extra,
        Self::DifferentKeys,
        Self::NotYetCopied,
        Self::OlderOnSource,
        Self::OlderOnTarget,
    ];

    pub fn outcome(self) -> Outcome {
        match self {
            Self::OlderOnSource | Self::OlderOnTarget => Outcome::Clean,
            Self::NotYetCopied => Outcome::CouldNotTell,
            _ => Outcome::Damaged,
        }
    }

    /// Whether its offsets are the source's. The others' are the target's.
    pub fn is_on_source(self) -> bool {
        matches!(self, Self::Missing | Self::NotYetCopied | Self::OlderOnSource)
    }
}

impl Report {
    pub(super) fn new(links: Vec<LinkReport>) -> Self {
        let partitions = links.iter().flat_map(|link| &link.partitions).map(|partition| partition.tally.outcome());
        let errors = links.iter().filter(|link| link.error.is_some()).map(|_| Outcome::CouldNotTell);
        // To have compared nothing is no proof of health.
        Self { outcome: partitions.chain(errors).max().unwrap_or(Outcome::CouldNotTell), links }
    }
}

impl LinkReport {
    pub(super) fn new(from: &str, to: &str, partitions: Vec<PartitionReport>, error: Option<String>) -> Self {
        let sum = |count: &dyn Fn(&Tally) -> u64| partitions.iter().map(|partition| count(&partition.tally)).sum();
        Self {
            from: from.into(),
            to: to.into(),
            compared: sum(&|tally| tally.compared),
            keys_compared: sum(&|tally| tally.keys_compared),
            totals: Kind::ALL.map(|kind| (kind, sum(&|tally| tally.count(kind)))).into(),
            error,
            partitions,
        }
    }
}

impl Tally {
    pub fn outcome(&self) -> Outcome {
        let error = self.error.as_ref().map(|_| Outcome::CouldNotTell);
        self.findings.keys().map(|kind| kind.outcome()).chain(error).max().unwrap_or(Outcome::Clean)
    }

    pub(super) fn count(&self, kind: Kind) -> u64 {
        self.findings.get(&kind).map_or(0, |finding| finding.count)
    }

    pub(super) fn add(&mut self, kind: Kind, span: Span) {
        if span.count == 0 {
            return;
        }
        let finding = self.findings.entry(kind).or_default();
        finding.count += span.count;
        let has_room = finding.offsets.len() < LISTED;
        match finding.offsets.last_mut() {
            Some(listed) if listed.last + 1 == span.first => listed.join(span),
            _ if has_room => finding.offsets.push(span),
            _ => finding.more += span.count,
        }
    }

    pub(super) fn add_key(&mut self, difference: KeyDifference) {
        let finding = self.findings.entry(Kind::DifferentKeys).or_default();
        finding.count += 1;
        if self.keys.len() < LISTED {
            self.keys.push(difference);
        } else {
            finding.more += 1;
        }
    }

    /// Files under `to`, which must have nothing yet, what was found as `from`.
    pub(super) fn refile(&mut self, from: Kind, to: Kind) {
        let finding = self.findings.remove(&from);
        self.findings.extend(finding.map(|finding| (to, finding)));
    }
}

impl Span {
    pub(super) fn at(offset: Offset) -> Self {
        Self { first: offset, last: offset, count: 1 }
    }

    pub(super) fn join(&mut self, later: Self) {
        let first = if self.count == 0 { later.first } else { self.first };
        *self = Self { first, last: later.last, count: self.count + later.count };
    }
}
