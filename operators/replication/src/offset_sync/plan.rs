//! What one round of group sync should record and commit. It reads nothing itself, and changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::bail;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Error, Offset, Result};
use twinlog_kafka::Commit;

use super::placing::Placing;
use super::round::{Round, SOURCE, TARGET};
use super::sides::{Side, Verdict, decide};
use super::survey::retell;
use crate::state::{Arrival, Entry, GroupKey, Key, Mover};

#[derive(Default)]
pub(super) struct Plan {
    /// What to record in each slot.
    pub entries: BTreeMap<usize, Vec<Entry>>,
    /// The groups that those entries are about.
    pub recorded: HashSet<Arc<str>>,
    /// For each group, its commits, each with the term that must have been recorded first.
    pub commits: BTreeMap<Arc<str>, Vec<(GroupKey, u64, Commit)>>,
    /// Whether it puts back an offset that has vanished from the target.
    pub restores: bool,
    /// The groups that have just moved to the target.
    pub moved: BTreeSet<Arc<str>>,
    /// For groups with no members, how many records they would read again on the target.
    pub replays: BTreeMap<Arc<str>, Offset>,
    pub failures: BTreeMap<Arc<str>, Error>,
}

/// What the last looks saw on the target, to tell an offset that has appeared from one that was there at the start.
#[derive(Default)]
pub(super) struct Seen {
    partitions: Arc<[Partition]>,
    /// Where each group had offsets, or `None` if they could not be read.
    offsets: HashMap<Arc<str>, Option<Vec<GroupKey>>>,
}

impl Seen {
    pub(super) fn update(&mut self, round: &Round, partitions: Arc<[Partition]>, resting: &HashSet<Arc<str>>) {
        self.partitions = partitions;
        self.offsets.retain(|group, _| resting.contains(group));
        for key in round.target.commits.keys() {
            self.offsets.entry(key.group.clone()).or_default().get_or_insert_default().push(key.clone());
        }
        self.offsets.extend(round.target.unread_groups.keys().map(|group| (group.clone(), None)));
    }

    fn lacked(&self, key: &GroupKey, source: &Partition) -> bool {
        let may_have_had = |keys: &Option<Vec<_>>| keys.as_ref().is_none_or(|keys| keys.contains(key));
        !self.offsets.get(&key.group).is_some_and(may_have_had) && self.partitions.contains(source)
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

    fn add<'a>(&mut self, key: &GroupKey, source: &'a Partition, round: &Round<'a>, before: &Seen) -> Result<()> {
        let sides = round.sides(key)?;
        if sides.iter().all(|side| side.offset.is_none()) {
            self.record(key, Entry::Removed(Key::Group(key.clone())));
            self.record(key, Entry::Removed(Key::Arrival(key.clone())));
            return Ok(());
        }
        let Some(placing) = round.placing(source)? else { return Ok(()) };
        let (side, term) = match decide(&sides) {
            Verdict::Active { side, term } => (side, term),
            Verdict::Elsewhere => return Ok(()),
            Verdict::Conflict(conflict) => bail!(conflict.explain()),
        };
        let (active, standby) = (&sides[side], &sides[TARGET]);
        let mut record = standby.next_record(term, active, &placing.target);
        let is_unplaced = standby.offset.is_some() && sides.iter().all(|side| side.record.is_none());
        let is_new_term = standby.record.as_ref().is_none_or(|recorded| recorded.term < term);

        match (side, round.source.commits.get(key)) {
            // A record with no ceiling marks the offset as someone else's.
            (SOURCE, _) if is_unplaced && before.lacked(key, source) => {}
            (SOURCE, Some(commit)) => {
                let offset = placing.translate(commit.offset);
                self.restores |= standby.offset.is_none() && record.placed.is_some();
                record.place(offset, standby.offset);
                if !active.has_members {
                    *self.replays.entry(key.group.clone()).or_default() += placing.routes.replay(commit.offset, offset);
                }
                let wanted = Commit { offset, ..commit.clone() };
                if round.target.commits.get(key) != Some(&wanted) {
                    self.commits.entry(key.group.clone()).or_default().push((key.clone(), term, wanted));
                }
            }
            // Recorded here too, since there may be no link back.
            (TARGET, _) if is_new_term && standby.offset.is_some() => {
                self.moved.extend(standby.record.is_some().then(|| key.group.clone()));
                if let Some(arrival) = unannounced_arrival(&sides, term, placing, round.source.site.name()) {
                    self.record(key, Entry::Arrival(key.clone(), arrival));
                }
            }
            _ => return Ok(()),
        }
        if standby.record.as_ref() != Some(&record) {
            self.record(key, Entry::Group(key.clone(), record));
        }
        Ok(())
    }

    fn record(&mut self, key: &GroupKey, entry: Entry) {
        self.recorded.insert(key.group.clone());
        self.entries.entry(key.slot()).or_default().push(entry);
    }
}

/// For a group whose consumers have come to the target by themselves. `None` unless they came from the source.
fn unannounced_arrival(sides: &[Side], term: u64, placing: &Placing, from: &str) -> Option<Arrival> {
    let (source, before) = (&sides[SOURCE], sides[TARGET].record.as_ref()?);
    let placed = before.placed.filter(|_| before.active == source.cluster)?;
    // The link back may have seen the move first, and have replaced the offset on the source.
    let left = source.record.as_ref().filter(|record| record.term == term).map_or(source.offset, |record| record.left);
    let is_early = left.is_some_and(|left| Some(left) != before.active_offset || !placing.routes.has_copied(left));
    Some(Arrival {
        term,
        how: Mover::Consumers,
        at: SystemTime::now(),
        from: from.to_owned(),
        left,
        replaced: Some(placed),
        placed,
        replay: left.map(|left| placing.routes.replay(left, placed)),
        is_early,
        first: None,
    })
}
