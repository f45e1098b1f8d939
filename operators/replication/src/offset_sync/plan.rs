//! What one round of group sync should record and commit. It reads nothing itself, and changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::bail;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Error, Offset, Result};
use twinlog_kafka::Commit;

use super::round::Round;
use super::sides::{Verdict, decide};
use super::survey::retell;
use crate::state::{Entry, GroupKey, Key, Ownership};

/// The places of the link's own clusters among the sides.
const SOURCE: usize = 0;
const TARGET: usize = 1;

#[derive(Default)]
pub(super) struct Plan {
    /// What to record in each slot.
    pub entries: BTreeMap<usize, Vec<Entry>>,
    /// For each group, its commits, each with the slot that must have been written first.
    pub commits: BTreeMap<Arc<str>, Vec<(usize, Commit)>>,
    /// The groups that have just moved to the target.
    pub moved: BTreeSet<Arc<str>>,
    /// For groups with no members, how many records they would read again on the target.
    pub replays: BTreeMap<Arc<str>, Offset>,
    pub failures: BTreeMap<Arc<str>, Error>,
}

/// What the last round saw on the target, to tell an offset that has appeared from one that was there at the start.
#[derive(Default)]
pub(super) struct Seen {
    partitions: Arc<[Partition]>,
    offsets: HashSet<GroupKey>,
    unread: HashSet<Arc<str>>,
}

impl Seen {
    pub(super) fn in_round(round: &Round, partitions: Arc<[Partition]>) -> Self {
        let (offsets, unread) = (round.target.commits.keys().cloned(), round.target.unread_groups.keys().cloned());
        Self { partitions, offsets: offsets.collect(), unread: unread.collect() }
    }

    fn lacked(&self, key: &GroupKey, source: &Partition) -> bool {
        !self.offsets.contains(key) && !self.unread.contains(&key.group) && self.partitions.contains(source)
    }
}

impl Plan {
    pub(super) fn new(round: &Round, before: &Seen) -> Self {
        let mut plan = Self::default();
        for (key, source) in &round.positions {
            if let Err(error) = plan.add(key, source, round, before) {
                plan.failures.entry(key.group.clone()).or_insert(error);
            }
        }
        for (group, error) in &round.source.unread_groups {
            plan.failures.entry(group.clone()).or_insert_with(|| retell(error));
        }
        plan
    }

    fn add(&mut self, key: &GroupKey, source: &Partition, round: &Round, before: &Seen) -> Result<()> {
        let Some(placing) = round.placing[source].as_ref().map_err(retell)? else { return Ok(()) };
        let mut sides = vec![round.source.side(key)?, round.target.side(key)?];
        sides.extend(round.others.iter().filter_map(|other| other.side(key).ok()));
        if sides.iter().all(|side| side.offset.is_none()) {
            self.record(key, Entry::Removed(Key::Group(key.clone())));
            return Ok(());
        }
        let (side, term) = match decide(&sides) {
            Verdict::Active { side, term } => (side, term),
            Verdict::Elsewhere => return Ok(()),
            Verdict::Conflict(conflict) => bail!(conflict.explain()),
        };
        let (active, standby) = (&sides[side], &sides[TARGET]);
        let mut record = Ownership {
            term,
            active: active.cluster.clone(),
            active_offset: active.offset,
            ceiling: standby.record.as_ref().and_then(|record| record.ceiling),
            topic: placing.target.topic_id,
        };
        let is_unplaced = standby.offset.is_some() && sides.iter().all(|side| side.record.is_none());
        let is_new_term = standby.record.as_ref().is_none_or(|recorded| recorded.term < term);

        match (side, round.source.commits.get(key)) {
            // A record with no ceiling marks the offset as someone else's.
            (SOURCE, _) if is_unplaced && before.lacked(key, source) => {}
            (SOURCE, Some(commit)) => {
                // Below the log's start, a consumer would jump to its end.
                let offset = placing.routes.translate(commit.offset).max(placing.log_start);
                record.ceiling = record.ceiling.max(standby.offset).max(Some(offset));
                if !active.has_members {
                    *self.replays.entry(key.group.clone()).or_default() += placing.routes.replay(commit.offset, offset);
                }
                let wanted = Commit { offset, ..commit.clone() };
                if round.target.commits.get(key) != Some(&wanted) {
                    self.commits.entry(key.group.clone()).or_default().push((key.slot(), wanted));
                }
            }
            // Recorded here too, since there may be no link back.
            (TARGET, _) if is_new_term && standby.offset.is_some() => {
                self.moved.extend(standby.record.is_some().then(|| key.group.clone()));
            }
            _ => return Ok(()),
        }
        if standby.record.as_ref() != Some(&record) {
            self.record(key, Entry::Group(key.clone(), record));
        }
        Ok(())
    }

    fn record(&mut self, key: &GroupKey, entry: Entry) {
        self.entries.entry(key.slot()).or_default().push(entry);
    }
}
