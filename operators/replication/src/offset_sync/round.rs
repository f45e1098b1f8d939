//! One look at everything that group sync goes by: members first, then offsets, then twinlog's own records and runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout};
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, slot_of};
use twinlog_engine::pipeline::Patterns;

use super::OffsetSync;
use super::placing::Placing;
use super::sides::Side;
use super::survey::{Survey, ask_all, retell};
use crate::runs::Readers;
use crate::sites::Site;
use crate::state::{GroupKey, PIPELINE_SLOT, View, is_denied};

/// A third cluster that takes longer than this is left out for a while, so that it cannot delay the other two.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(1);
const OTHERS_REST: Duration = Duration::from_secs(10);

/// The places of the link's own clusters among the sides.
pub const SOURCE: usize = 0;
pub const TARGET: usize = 1;

pub struct Round<'a> {
    pub source: Survey<'a>,
    pub target: Survey<'a>,
    pub others: Vec<Survey<'a>>,
    /// The groups that were looked at.
    pub(super) groups: BTreeSet<Arc<str>>,
    /// Their partitions that this worker owns, with an offset or a record on either side.
    pub positions: BTreeMap<GroupKey, &'a Partition>,
    /// For each of those partitions: `None` if another pipeline copies it.
    placing: HashMap<&'a Partition, Result<Option<Placing>>>,
}

/// The partitions that rounds are about.
pub(super) struct Owned<'a> {
    by_name: HashMap<(&'a str, i32), &'a Partition>,
    slots: BTreeSet<usize>,
}

impl<'a> Owned<'a> {
    pub(super) fn new(partitions: &'a [Partition]) -> Self {
        Self {
            by_name: partitions.iter().map(|it| ((&*it.topic, it.index), it)).collect(),
            slots: partitions.iter().map(|it| slot_of(&it.topic, it.index)).collect(),
        }
    }
}

impl OffsetSync {
    /// How a round begins: the groups and their members, on the source and on the target.
    pub(super) async fn list_groups(&self) -> Result<[Survey<'_>; 2]> {
        tokio::try_join!(Survey::list(&self.link.from), Survey::list(&self.link.to)).map(Into::into)
    }
}

impl<'a> Round<'a> {
    /// One look for a command, at the groups that it wants among those that the node covers.
    pub async fn once(node: &'a OffsetSync, partitions: &'a [Partition], wanted: Option<&Patterns>) -> Result<Self> {
        let is_wanted = |group: &str| wanted.is_none_or(|wanted| wanted.matches(group));
        let (listed, mut rested) = (node.list_groups().await?, vec![Instant::now(); node.others.len()]);
        let mut round = Self::look(node, &Owned::new(partitions), listed, is_wanted, &mut rested).await;
        let readers = round.readers(|_| true);
        let complete = async |(source, placing): (&&Partition, &mut Result<Option<Placing>>)| {
            if let Ok(Some(found)) = placing
                && let Some(&lowest) = readers[*source].source.first()
                && let Err(error) = found.find_source_starts(node, source, lowest).await
            {
                *placing = Err(error);
            }
        };
        join_all(round.placing.iter_mut().map(complete)).await;
        Ok(round)
    }

    /// `rested` says when each third cluster may be asked again.
    pub(super) async fn look(
        node: &'a OffsetSync,
        owned: &Owned<'a>,
        [mut source, mut target]: [Survey<'a>; 2],
        is_wanted: impl Fn(&str) -> bool,
        rested: &mut [Instant],
    ) -> Self {
        let covers = |group: &str| is_wanted(group) && node.groups.covers(group);
        let position = |key: &GroupKey| Some((key.clone(), *owned.by_name.get(&(&*key.topic, key.index))?));
        let mut positions = BTreeMap::new();
        for &slot in &owned.slots {
            let is_covered = |key: &&GroupKey| covers(&key.group);
            let recorded = |view: &View| positions.extend(view.groups.keys().filter(is_covered).filter_map(position));
            // A damaged slot is reported below, for the groups that have offsets in it.
            node.link.to.state.read(slot, recorded).ok();
        }

        let listed = source.groups.keys().chain(target.groups.keys()).filter(|group| covers(group));
        let groups =
            listed.map(|group| group.as_str().into()).chain(positions.keys().map(|key| key.group.clone())).collect();
        tokio::join!(source.read_offsets(&groups), target.read_offsets(&groups));
        positions.extend(source.commits.keys().chain(target.commits.keys()).filter_map(position));

        let slots = positions.keys().map(GroupKey::slot).chain([PIPELINE_SLOT]).collect();
        let mut others = survey_others(node, rested, &groups, &slots).await;
        tokio::join!(source.read_state(&slots), target.read_state(&slots));
        // A one-way link needs no right to read its source's state.
        source.unread_slots.retain(|_, error| node.has_reverse || !is_denied(error));

        let declared = |site: &Site| site.state.read(PIPELINE_SLOT, |view| view.lost.clone()).unwrap_or_default();
        let lost = [declared(source.site), declared(target.site)];
        for survey in others.iter_mut().chain([&mut source, &mut target]) {
            survey.is_lost = lost.iter().any(|lost| lost.contains_key(&node.link.key_of(survey.site)));
        }

        let read: BTreeSet<_> = positions.values().copied().collect();
        let placing = ask_all(&read, |partition| Placing::find(node, partition, &source, &target)).await;
        let placing = placing.into_iter().map(|(partition, placing)| (*partition, placing)).collect();
        Self { source, target, others, groups, positions, placing }
    }

    /// The source's, the target's, and those of the third clusters that answered.
    pub fn surveys(&self) -> impl Iterator<Item = &Survey<'a>> {
        [&self.source, &self.target].into_iter().chain(&self.others)
    }

    /// The name of a cluster that was surveyed.
    pub fn name_of(&self, side: &Side) -> &'a str {
        let survey = self.surveys().find(|survey| survey.metadata.cluster_id == side.cluster);
        survey.expect("each side comes from a survey").site.name()
    }

    pub fn sides(&self, key: &GroupKey) -> Result<Vec<Side>> {
        let mut sides = vec![self.source.side(key)?, self.target.side(key)?];
        sides.extend(self.others.iter().filter_map(|other| other.side(key).ok()));
        Ok(sides)
    }

    /// `None` if another pipeline copies the partition.
    pub fn placing(&self, source: &'a Partition) -> Result<Option<&Placing>> {
        self.placing[source].as_ref().map(Option::as_ref).map_err(retell)
    }

    /// Where the groups stand in each partition of some topics.
    pub(super) fn readers(&self, is_wanted: impl Fn(&str) -> bool) -> HashMap<Partition, Readers> {
        let mut all = HashMap::<Partition, Readers>::new();
        for (key, &partition) in self.positions.iter().filter(|(key, _)| is_wanted(&key.topic)) {
            let readers = all.entry(partition.clone()).or_default();
            readers.source.extend(self.source.commits.get(key).map(|commit| commit.offset));
            readers.target.extend(self.target.commits.get(key).map(|commit| commit.offset));
        }
        all.values_mut().flat_map(|it| [&mut it.source, &mut it.target]).for_each(|offsets| offsets.sort_unstable());
        all
    }
}

async fn survey_others<'a>(
    node: &'a OffsetSync,
    rested: &mut [Instant],
    groups: &BTreeSet<Arc<str>>,
    slots: &BTreeSet<usize>,
) -> Vec<Survey<'a>> {
    let others = node.others.iter().zip(rested).filter(|(_, rested)| **rested <= Instant::now());
    let surveys = others.map(|(other, rested)| async move {
        let survey = timeout(WAIT_FOR_OTHERS, async {
            let mut survey = Survey::list(&other.site).await.ok()?;
            survey.read_offsets(groups).await;
            survey.read_state(slots).await;
            Some(survey)
        });
        let survey = survey.await.ok().flatten();
        if survey.is_none() {
            *rested = Instant::now() + OTHERS_REST;
        }
        survey
    });
    join_all(surveys).await.into_iter().flatten().collect()
}
