//! Makes a link's target the active side of the groups whose offsets on its source are gone or out of reach.
//!
//! It cannot translate afresh, since the runs of the link back are on the source. So it keeps the synced offsets, and
//! mends those from which a consumer would go to the end of the log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use futures::future::join_all;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Error, Offset, Result};
use twinlog_kafka::{Commit, Place};

use super::commit_all;
use crate::offset_sync::{Side, Survey};
use crate::route::Route;
use crate::state::{Arrival, Entry, GroupKey, Mover, Ownership, View};

/// Beyond any term that the source can have recorded unseen.
const TERMS_SKIPPED: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct Rehomed {
    /// The groups that were active on the source.
    pub moved: BTreeSet<Arc<str>>,
    /// Those among them that had no synced position in some partition.
    pub at_earliest: BTreeSet<Arc<str>>,
    /// Those among them whose consumers came first, in a way that may have skipped records.
    came_early: BTreeSet<Arc<str>>,
    failures: BTreeMap<Arc<str>, Error>,
}

impl Rehomed {
    pub(crate) fn exceptions(&self) -> impl Iterator<Item = String> {
        let early = |group| format!("group {group} was on the survivor already, and may have skipped records");
        let failed = |(group, error): (_, &Error)| format!("group {group} was not placed: {}", error.root_cause());
        self.came_early.iter().map(early).chain(self.failures.iter().map(failed))
    }
}

/// Raises the term of each group that is active on the link's target, so that nothing on its source counts as a move.
pub(crate) async fn confirm_groups(route: &Route) -> Result<()> {
    let mut failures = rehome(route, &[], |_| true, false).await?.failures;
    failures.pop_first().map_or(Ok(()), |(group, error)| Err(error.context(format!("group {group}"))))
}

struct Plan<'a> {
    route: &'a Route,
    /// The ids that the source has or had.
    source_ids: &'a [Arc<str>],
    survey: Survey<'a>,
    commits: Vec<(Arc<str>, Commit)>,
    entries: Vec<(GroupKey, Entry)>,
    outcome: Rehomed,
}

/// Covers the route's topics that pass `is_affected`. The target's state must have been read.
pub(crate) async fn rehome(
    route: &Route,
    source_ids: &[Arc<str>],
    is_affected: impl Fn(&str) -> bool,
    dry_run: bool,
) -> Result<Rehomed> {
    let (Some(sync), site) = (route.group_sync(), &route.link.to) else { return Ok(Rehomed::default()) };
    let mut survey = Survey::list(site).await?;
    let recorded = site.state.gather(|view: &View| view.groups.keys().cloned().collect());
    let listed = survey.groups.keys().map(|group| group.as_str().into());
    let groups = recorded.iter().map(|key| key.group.clone()).chain(listed).filter(|group| sync.groups.covers(group));
    let groups: BTreeSet<_> = groups.collect();
    survey.read_offsets(&groups).await;
    site.state.catch_up_all().await?;

    let is_covered =
        |key: &&GroupKey| groups.contains(&key.group) && route.topics.covers(&key.topic) && is_affected(&key.topic);
    let read: BTreeSet<_> = recorded
        .iter()
        .chain(survey.commits.keys())
        .filter(is_covered)
        .map(|key| (key.group.clone(), key.topic.clone()))
        .collect();
    let metadata = survey.metadata.clone();
    let partitions: BTreeSet<_> = read.iter().flat_map(|(_, topic)| metadata.partitions(topic)).collect();
    let starts = join_all(partitions.iter().map(|partition| site.client.offset(partition, Place::Start))).await;
    let starts: BTreeMap<_, _> = partitions.iter().zip(starts).collect();

    let mut plan =
        Plan { route, source_ids, survey, commits: Vec::new(), entries: Vec::new(), outcome: Rehomed::default() };
    for (group, topic) in read {
        let partitions = metadata.partitions(&topic).map(|partition| Ok((starts[&partition].clone()?, partition)));
        if let Err(error) =
            partitions.collect::<Result<Vec<_>>>().and_then(|partitions| plan.add_topic(&group, &partitions))
        {
            plan.outcome.failures.insert(group, error);
        }
    }
    let Plan { commits, entries, mut outcome, .. } = plan;
    if !dry_run {
        // Committed first, so that a second run still finds whatever the first left undone.
        let refused = commit_all(site, commits).await;
        let entries = entries.into_iter().filter(|(key, _)| !refused.contains_key(&key.group));
        site.state.write_all(entries.map(|(key, entry)| (key.slot(), entry))).await?;
        outcome.failures.extend(refused);
    }
    for groups in [&mut outcome.moved, &mut outcome.at_earliest] {
        groups.retain(|group| !outcome.failures.contains_key(group));
    }
    Ok(outcome)
}

impl Plan<'_> {
    /// Takes each partition of one topic, after its log's start.
    fn add_topic(&mut self, group: &Arc<str>, partitions: &[(Offset, Partition)]) -> Result<()> {
        let key = |partition: &Partition| GroupKey {
            group: group.clone(),
            topic: partition.topic.clone(),
            index: partition.index,
        };
        let sides: Vec<_> =
            partitions.iter().map(|(_, partition)| self.survey.side(&key(partition))).collect::<Result<_>>()?;
        let is_on_source = |record: &Ownership| self.source_ids.contains(&record.active);
        let was_on_source = sides.iter().any(|side| side.record.as_ref().is_some_and(is_on_source));
        for ((start, partition), side) in partitions.iter().zip(&sides) {
            match &side.record {
                Some(record) if is_on_source(record) => self.bring_over(key(partition), partition, side, *start),
                None if was_on_source => self.bring_over(key(partition), partition, side, *start),
                Some(record) if record.active != side.cluster => {}
                // The source may think that the group has moved there.
                _ if side.offset.is_some() => self.confirm(key(partition), partition, side)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn bring_over(&mut self, key: GroupKey, partition: &Partition, side: &Side, start: Offset) {
        let before = side.record.clone().unwrap_or_default();
        // An offset that twinlog never placed may lie beyond what the group has read.
        let synced = side.offset.filter(|_| before.placed.is_some());
        let offset = synced.unwrap_or(start).max(start);
        // A lower one may only be the last but one that was synced.
        let has_come = side.has_members || synced > before.ceiling;
        if !side.has_members && Some(offset) != side.offset {
            let metadata = self.survey.commits.get(&key).map(|commit| commit.metadata.clone()).unwrap_or_default();
            self.commits
                .push((key.group.clone(), Commit { topic: key.topic.clone(), index: key.index, offset, metadata }));
        }
        self.outcome.moved.insert(key.group.clone());
        self.outcome.at_earliest.extend((synced.is_none() && !side.has_members).then(|| key.group.clone()));
        // Members start from the synced offset if it is of use. Other consumers may have brought their own.
        let may_have_skipped =
            if side.has_members { synced.is_none() || before.placed < Some(start) } else { has_come };
        self.outcome.came_early.extend(may_have_skipped.then(|| key.group.clone()));

        let record = side.next_record(before.term + TERMS_SKIPPED, side, partition);
        let arrival = Arrival {
            term: record.term,
            how: Mover::Failover,
            at: SystemTime::now(),
            from: self.route.link.from.name().to_owned(),
            left: before.active_offset,
            replaced: side.offset,
            placed: before.placed.filter(|_| has_come).unwrap_or(offset),
            replay: None,
            is_early: has_come,
            first: None,
        };
        self.entries.extend(
            [Entry::Group(key.clone(), record), Entry::Arrival(key.clone(), arrival)].map(|entry| (key.clone(), entry)),
        );
    }

    /// Raises the term of a group that is on the target already.
    fn confirm(&mut self, key: GroupKey, partition: &Partition, side: &Side) -> Result<()> {
        let term = side.record.as_ref().map_or(0, |record| record.term);
        let arrival = self.route.link.to.state.read(key.slot(), |view| view.arrivals.get(&key).cloned())?;
        let record = side.next_record(term + TERMS_SKIPPED, side, partition);
        if let Some(arrival) = arrival.filter(|arrival| arrival.term == term) {
            self.entries.push((key.clone(), Entry::Arrival(key.clone(), Arrival { term: record.term, ..arrival })));
        }
        self.entries.push((key.clone(), Entry::Group(key, record)));
        Ok(())
    }
}
