//! Keeps the groups that are active on a link's source placed on its target. Only this link commits there.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};
use twinlog_engine::operator::{Partition, slot_of};
use twinlog_engine::run::Share;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Commit, Place, ResponseError};

use super::OffsetSync;
use super::sides::{Side, Verdict, decide};
use super::survey::Survey;
use super::translate::Routes;
use crate::runs::Readers;
use crate::state::{Entry, GroupKey, Key, Ownership, PIPELINE_SLOT};

const PAUSE: Duration = Duration::from_millis(400);
/// A third cluster that takes longer than this is left out for a while, so that it cannot delay the other two.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(1);
const OTHERS_REST: Duration = Duration::from_secs(10);

/// The places of the link's own clusters among the surveys and sides.
const SOURCE: usize = 0;
const TARGET: usize = 1;

pub(super) struct GroupSync<'a> {
    node: &'a OffsetSync,
    share: &'a Share,
    /// For each third cluster, when to ask it next.
    rested: Vec<Instant>,
    /// The groups and partitions that the last round covered, and which of them had an offset on the target.
    last_round: Option<(Arc<[Partition]>, HashSet<GroupKey>)>,
    /// Those of the last round, so that a line is logged only when it is new.
    problems: BTreeSet<String>,
    /// Those of the last round, and whether each was the same in the round before.
    replays: HashMap<Arc<str>, (Offset, bool)>,
}

/// What one round is about to do.
#[derive(Default)]
struct Plan {
    entries: BTreeMap<usize, Vec<Entry>>,
    commits: BTreeMap<Arc<str>, Vec<Commit>>,
    /// The groups that have just moved to the target.
    moved: BTreeSet<Arc<str>>,
    /// For groups that have stopped, how many records they would read again on the target.
    replays: BTreeMap<Arc<str>, Offset>,
    problems: BTreeSet<String>,
}

/// A partition that groups have read, as the round sees it.
struct Covered {
    target: Partition,
    log_start: Offset,
    routes: Routes,
}

impl<'a> GroupSync<'a> {
    pub(super) fn new(node: &'a OffsetSync, share: &'a Share) -> Self {
        Self {
            node,
            share,
            rested: vec![Instant::now(); node.others.len()],
            last_round: None,
            problems: BTreeSet::new(),
            replays: HashMap::new(),
        }
    }

    pub(super) async fn run(mut self) -> Result<()> {
        loop {
            let (partitions, started) = (self.share.partitions(), Instant::now());
            self.node.demand.lanes.store(partitions.len(), Relaxed);
            if !partitions.is_empty() && !self.node.groups.is_empty() {
                self.round(partitions).await?;
            }
            sleep(PAUSE.saturating_sub(started.elapsed()).max(PAUSE / 2)).await;
        }
    }

    async fn round(&mut self, partitions: Arc<[Partition]>) -> Result<()> {
        let node = self.node;
        let owned: HashMap<_, _> = partitions.iter().map(|it| ((it.topic.clone(), it.index), it)).collect();
        let source_of = |key: &GroupKey| owned.get(&(key.topic.clone(), key.index)).copied();
        let mut keys = BTreeSet::new();
        for slot in partitions.iter().map(|it| slot_of(&it.topic, it.index)).collect::<BTreeSet<_>>() {
            let is_ours = |key: &&GroupKey| source_of(key).is_some() && node.groups.covers(&key.group);
            node.link.to.state.read(slot, |view| keys.extend(view.groups.keys().filter(is_ours).cloned())).ok();
        }

        let (mut source, mut target) = tokio::try_join!(Survey::list(&node.link.from), Survey::list(&node.link.to))?;
        let listed = source.groups.keys().chain(target.groups.keys()).filter(|group| node.groups.covers(group));
        let groups =
            listed.map(|group| group.as_str().into()).chain(keys.iter().map(|key| key.group.clone())).collect();
        tokio::join!(source.read_offsets(&groups), target.read_offsets(&groups));
        keys.extend(source.commits.keys().chain(target.commits.keys()).filter(|key| source_of(key).is_some()).cloned());

        let slots = keys.iter().map(GroupKey::slot).chain([PIPELINE_SLOT]).collect();
        let others = self.survey_others(&groups, &slots).await;
        let (source_state, target_state) = tokio::join!(source.read_state(&slots), target.read_state(&slots));
        target_state?;
        // A one-way link needs no right to read its source's state.
        source_state.or_else(|error| if node.has_reverse || !is_denied(&error) { Err(error) } else { Ok(()) })?;
        let surveys: Vec<_> = [source, target].into_iter().chain(others).collect();

        let read: BTreeSet<_> = keys.iter().filter_map(source_of).collect();
        let covered = join_all(read.iter().map(|source| self.cover(source, &surveys[TARGET]))).await;
        let covered: HashMap<_, _> = read.into_iter().zip(covered).collect();
        let (mut plan, mut readers) = (Plan::default(), HashMap::<Partition, Readers>::new());
        for (key, source) in keys.iter().filter_map(|key| Some((key, source_of(key)?))) {
            let readers = readers.entry(source.clone()).or_default();
            for (offsets, survey) in [&mut readers.source, &mut readers.target].into_iter().zip(&surveys) {
                offsets.extend(survey.commits.get(key).map(|commit| commit.offset));
            }
            let planned = match &covered[source] {
                Ok(Some(covered)) => self.plan(key, source, covered, &surveys, &mut plan),
                Ok(None) => Ok(()),
                Err(error) => Err(anyhow::anyhow!("{error:#}")),
            };
            plan.problems.extend(planned.err().map(|error| format!("groups are not synced on {source}: {error:#}")));
        }
        readers
            .values_mut()
            .flat_map(|it| [&mut it.source, &mut it.target])
            .for_each(|offsets| offsets.sort_unstable());
        *node.demand.readers.lock() = readers;

        // After a rebalance or a pause, another worker may already know better.
        if self.share.lease().is_held() && Arc::ptr_eq(&partitions, &self.share.partitions()) {
            self.carry_out(plan).await?;
            self.last_round = Some((partitions.clone(), surveys[TARGET].commits.keys().cloned().collect()));
        }
        Ok(())
    }

    async fn survey_others(&mut self, groups: &BTreeSet<Arc<str>>, slots: &BTreeSet<usize>) -> Vec<Survey<'a>> {
        let others = self.node.others.iter().zip(&mut self.rested).filter(|(_, rested)| **rested <= Instant::now());
        let surveys = others.map(|(other, rested)| async move {
            let survey = timeout(WAIT_FOR_OTHERS, async {
                let mut survey = Survey::list(&other.site).await?;
                survey.read_offsets(groups).await;
                survey.read_state(slots).await.map(|()| survey)
            });
            let survey = survey.await.ok().and_then(Result::ok);
            if survey.is_none() {
                *rested = Instant::now() + OTHERS_REST;
            }
            survey
        });
        join_all(surveys).await.into_iter().flatten().collect()
    }

    /// `None` if this link has nothing to place groups on.
    async fn cover(&self, source: &Partition, survey: &Survey<'_>) -> Result<Option<Covered>> {
        let Some(target) = survey.metadata.partition(&source.topic, source.index) else { return Ok(None) };
        let Some(routes) = self.node.routes(source, &target)? else { return Ok(None) };
        let log_start = survey.site.client.offset(&target, Place::Start).await?;
        Ok(Some(Covered { target, log_start, routes }))
    }

    fn plan(
        &self,
        key: &GroupKey,
        source: &Partition,
        covered: &Covered,
        surveys: &[Survey],
        plan: &mut Plan,
    ) -> Result<()> {
        let group = &key.group;
        if let Some(error) = surveys[..=TARGET].iter().find_map(|survey| survey.failures.get(group)) {
            plan.problems.insert(format!("group {group} is not synced: {error}"));
            return Ok(());
        }
        let seen = surveys.iter().filter(|survey| !survey.failures.contains_key(group));
        let sides: Vec<Side> = seen.map(|survey| survey.side(key)).collect::<Result<_>>()?;
        let standby = &sides[TARGET];
        let mut write = |entry| plan.entries.entry(key.slot()).or_default().push(entry);
        if sides.iter().all(|side| side.offset.is_none()) {
            write(Entry::Removed(Key::Group(key.clone())));
            return Ok(());
        }
        let (side, term) = match decide(&sides) {
            Verdict::Active { side, term } => (side, term),
            Verdict::Elsewhere => return Ok(()),
            Verdict::Conflict(conflict) => {
                plan.problems.insert(format!("group {group} {}", conflict.explain()));
                return Ok(());
            }
        };
        let active = &sides[side];
        let ceiling = standby.record.as_ref().and_then(|record| record.ceiling);
        let mut record = Ownership {
            term,
            active: active.cluster.clone(),
            active_offset: active.offset,
            ceiling,
            topic: covered.target.topic_id,
        };
        let is_new_term = standby.record.as_ref().is_none_or(|recorded| recorded.term < term);

        match (side, surveys[SOURCE].commits.get(key)) {
            (SOURCE, _)
                if sides.iter().all(|side| side.record.is_none()) && self.has_appeared(key, source, standby) => {}
            (SOURCE, Some(commit)) => {
                // Below the log's start, a consumer would jump to its end.
                let offset = covered.routes.translate(commit.offset).max(covered.log_start);
                record.ceiling = ceiling.max(standby.offset).max(Some(offset));
                if !active.has_members {
                    *plan.replays.entry(group.clone()).or_default() += covered.routes.replay(commit.offset, offset);
                }
                let wanted = Commit { offset, ..commit.clone() };
                if surveys[TARGET].commits.get(key) != Some(&wanted) {
                    plan.commits.entry(group.clone()).or_default().push(wanted);
                }
            }
            // Recorded here too, since there may be no link back.
            (TARGET, _) if is_new_term && standby.offset.is_some() => {
                plan.moved.extend(standby.record.is_some().then(|| group.clone()));
            }
            _ => return Ok(()),
        }
        if standby.record.as_ref() != Some(&record) {
            write(Entry::Group(key.clone(), record));
        }
        Ok(())
    }

    /// Whether the standby's offset has come since the last round. Those found at the start yield to members.
    fn has_appeared(&self, key: &GroupKey, source: &Partition, standby: &Side) -> bool {
        let was_absent = |(partitions, present): &(Arc<[Partition]>, HashSet<GroupKey>)| {
            !present.contains(key) && partitions.contains(source)
        };
        standby.offset.is_some() && self.last_round.as_ref().is_some_and(was_absent)
    }

    async fn carry_out(&mut self, plan: Plan) -> Result<()> {
        let (name, target) = (&self.node.name, &self.node.link.to);
        try_join_all(plan.entries.into_iter().map(|(slot, entries)| target.state.write(slot, entries))).await?;
        let commits =
            plan.commits.into_iter().filter(|_| self.share.lease().is_held()).map(|(group, commits)| async move {
                let error = target.client.commit(&group, commits).await.err()?;
                // Consumers have joined since the survey, and the next round will see them.
                let has_members =
                    matches!(error.code(), Some(ResponseError::UnknownMemberId | ResponseError::IllegalGeneration));
                (!has_members).then(|| format!("group {group} is not synced: {error}"))
            });
        let mut problems = plan.problems;
        problems.extend(join_all(commits).await.into_iter().flatten());

        problems.difference(&self.problems).for_each(|problem| warn!("{name}: {problem}"));
        self.problems = problems;
        plan.moved.iter().for_each(|group| info!("{name}: group {group} has moved to {}", target.name()));
        for (group, replay) in plan.replays.iter().filter(|(_, replay)| **replay > 0) {
            // Said once it has settled, since a group that assigns its own partitions has no members while it reads.
            if self.replays.get(group) == Some(&(*replay, false)) {
                info!("{name}: group {group} would replay {replay} records on {}", target.name());
            }
        }
        let was_same = |group: &Arc<str>, replay| self.replays.get(group).is_some_and(|(last, _)| *last == replay);
        self.replays =
            plan.replays.iter().map(|(group, &replay)| (group.clone(), (replay, was_same(group, replay)))).collect();
        Ok(())
    }
}

fn is_denied(error: &anyhow::Error) -> bool {
    error.downcast_ref::<twinlog_kafka::Error>().and_then(|it| it.code())
        == Some(ResponseError::TopicAuthorizationFailed)
}
