//! Keeps the groups that are active on a link's source placed on its target. Only this link commits there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};
use tracing::info;
use twinlog_engine::operator::{Partition, Passing};
use twinlog_engine::run::Share;
use twinlog_engine::{Error, Result};
use twinlog_kafka::ResponseError::{IllegalGeneration, UnknownMemberId};

use super::OffsetSync;
use super::plan::{Plan, Seen};
use super::replays::Replays;
use super::resting::Resting;
use super::round::{Owned, Round};
use super::survey::{ask_all, retell};
use crate::pulse::Pulses;
use crate::state::{Changed, Changes, Entry, Freshness, GroupKey, Laggard, StateTopic, View, passing};
use crate::troubles::Troubles;

/// The time from one round to the next grows with the work that is in vain. With the half second that runs take to be
/// published, the longest still brings a commit to the standby within two.
const SHORTEST_PERIOD: Duration = Duration::from_millis(400);
const LONGEST_PERIOD: Duration = Duration::from_secs(1);
const PERIOD_PER_RESTING_GROUP: Duration = Duration::from_micros(500);

/// What one round leaves for the next.
struct Memory {
    /// When each third cluster may be asked again.
    rested: Vec<Instant>,
    changes: [Changes; 2],
    resting: Resting,
    seen: Seen,
    troubles: Troubles,
    replays: Replays,
}

impl OffsetSync {
    pub(super) async fn keep_groups_placed(&self, share: &Share) -> Result<()> {
        let (rested, (resting, seen, troubles, replays)) =
            (vec![Instant::now(); self.others.len()], Default::default());
        let changes = [&self.link.from, &self.link.to].map(|site| site.state.changes());
        let mut memory = Memory { rested, changes, resting, seen, troubles, replays };
        loop {
            let partitions = share.partitions();
            let owned = Owned::new(&partitions);
            self.demand.lanes.store(partitions.len(), Relaxed);
            memory.resting = Resting::default();
            while Arc::ptr_eq(&partitions, &share.partitions()) {
                let started = Instant::now();
                let has_work = !partitions.is_empty() && !self.groups.is_empty();
                let passed_over =
                    if has_work { self.go_round(share, &partitions, &owned, &mut memory).await? } else { None };
                if passed_over.is_none() {
                    // Whatever appears while nobody looks is taken as having been there from the start.
                    (memory.seen, memory.resting) = Default::default();
                }
                let period =
                    (PERIOD_PER_RESTING_GROUP * passed_over.unwrap_or(0)).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
                sleep(period.saturating_sub(started.elapsed()).max(SHORTEST_PERIOD / 2)).await;
            }
        }
    }

    /// Returns how many groups it passed over, or `None` if it could not act on what it saw.
    async fn go_round(
        &self,
        share: &Share,
        partitions: &Arc<[Partition]>,
        owned: &Owned<'_>,
        memory: &mut Memory,
    ) -> Result<Option<u32>> {
        let (name, target, looked) = (&self.name, self.link.to.name(), SystemTime::now());
        let (listed, mut changed) = (self.list_groups().await?, Changed::take(&mut memory.changes));
        let resting = memory.resting.sift(&listed, &mut changed).await;
        let round = Round::look(self, owned, listed, |group| !resting.contains(group), &mut memory.rested).await;
        // Only in a topic that has changed were all groups looked at. Its runs are also the ones that grow.
        self.demand.note_readers(round.readers(|topic| changed.includes(topic)), changed.is_all);
        // After a rebalance or a pause, another worker may already know better.
        if !share.lease().is_held() || !Arc::ptr_eq(partitions, &share.partitions()) {
            return Ok(None);
        }

        let mut plan = Plan::new(&round, &memory.seen);
        // Offsets also vanish with their topic, and those of the old one must not be committed to its successor.
        if plan.restores && self.link.to.client.fresh_metadata().await.map_err(passing)? != round.target.metadata {
            return Ok(Some(0));
        }
        memory.seen.update(&round, partitions.clone(), &resting);
        let mut failures = self.carry_out(&plan, share).await;
        failures.append(&mut plan.failures);
        self.note_freshness(looked, &failures);
        memory.resting.add(&round, |group| {
            !(plan.recorded.contains(group) || plan.commits.contains_key(group) || failures.contains_key(group))
        });
        if failures.values().any(Error::is::<Passing>) {
            memory.resting = Resting::default();
        }

        let subjects = failures.into_iter().map(|(group, error)| (format!("group {group} is not synced"), error));
        memory.troubles.update(name, subjects);
        plan.moved.iter().for_each(|group| info!("{name}: group {group} has moved to {target}"));
        for (group, records) in memory.replays.update(&plan.replays, &resting) {
            info!("{name}: group {group} would replay {records} records on {target}");
        }
        Ok(Some(resting.len().try_into()?))
    }

    /// All groups but the failed ones are now as they were at `looked`.
    fn note_freshness(&self, looked: SystemTime, failures: &BTreeMap<Arc<str>, Error>) {
        let (mut freshness, pulses) =
            (self.freshness.lock(), Pulses::read(&self.link, &self.worker_group).unwrap_or_default());
        // It may have been failing for another worker, or before a restart.
        let told = |group| pulses.current().filter_map(move |pulse| Some(pulse.groups.laggard(group)?.since));
        let laggards = failures.iter().map(|(group, error)| Laggard {
            name: group.clone(),
            since: told(group).chain(freshness.of(group)).min().unwrap_or(looked),
            reason: Some(error.root_cause().to_string()),
        });
        *freshness = Freshness::new(laggards.collect(), looked);
    }

    /// Records, and then commits what is recorded. Returns the groups that failed.
    async fn carry_out(&self, plan: &Plan, share: &Share) -> BTreeMap<Arc<str>, Error> {
        let site = &self.link.to;
        let slots: BTreeSet<_> = plan.entries.keys().copied().collect();
        let written = ask_all(&slots, |slot| record(&site.state, *slot, &plan.entries[slot])).await;
        let unwritten: &HashMap<_, _> = &written.into_iter().filter_map(|(slot, it)| Some((slot, it.err()?))).collect();

        let groups: BTreeSet<_> = plan.commits.keys().filter(|_| share.lease().is_held()).cloned().collect();
        let committed = ask_all(&groups, |group| async move {
            let all = &plan.commits[group];
            // A later term means that a command has placed the group since the survey.
            let is_recorded = |(key, term, _): &&(GroupKey, u64, _)| {
                let is_current = |view: &View| view.groups.get(key).is_some_and(|record| record.term == *term);
                !unwritten.contains_key(&key.slot()) && site.state.read(key.slot(), is_current).unwrap_or(false)
            };
            let commits: Vec<_> = all.iter().filter(is_recorded).map(|(.., commit)| commit.clone()).collect();
            if !commits.is_empty()
                && let Err(error) = site.client.commit(group, commits).await
                // Consumers have joined since the survey, and the next round will see them.
                && !matches!(error.code(), Some(UnknownMemberId | IllegalGeneration))
            {
                return Err(passing(error));
            }
            all.iter().find_map(|(key, ..)| unwritten.get(&key.slot())).map_or(Ok(()), |error| Err(retell(error)))
        });
        committed.await.into_iter().filter_map(|(group, result)| Some((group.clone(), result.err()?))).collect()
    }
}

/// Compaction keeps a key's last write, so a command's record that landed just before one of these is written again.
async fn record(state: &StateTopic, slot: usize, entries: &[Entry]) -> Result<()> {
    state.write(slot, entries.to_vec()).await?;
    let overruled = |view: &View, entry: &Entry| {
        let Entry::Group(key, written) = entry else { return None };
        let ruling = view.groups.get(key).filter(|it| it.term > written.term || it.ceiling > written.ceiling)?;
        Some((slot, Entry::Group(key.clone(), ruling.clone())))
    };
    let again: Vec<_> = state.read(slot, |view| entries.iter().filter_map(|entry| overruled(view, entry)).collect())?;
    state.write_all(again).await
}
