//! Keeps the groups that are active on a link's source placed on its target. Only this link commits there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};
use tracing::info;
use twinlog_engine::run::Share;
use twinlog_engine::{Error, Result};
use twinlog_kafka::ResponseError::{IllegalGeneration, UnknownMemberId};

use super::OffsetSync;
use super::plan::{Plan, Seen};
use super::replays::Replays;
use super::round::Round;
use super::survey::{ask_all, retell};
use crate::pulse::Pulses;
use crate::state::{Freshness, GroupKey, Laggard, View, passing};
use crate::troubles::Troubles;

const EVERY: Duration = Duration::from_millis(400);

impl OffsetSync {
    pub(super) async fn keep_groups_placed(&self, share: &Share) -> Result<()> {
        let (name, target) = (&self.name, self.link.to.name());
        let mut rested = vec![Instant::now(); self.others.len()];
        let (mut seen, mut troubles, mut replays) = (Seen::default(), Troubles::default(), Replays::default());
        loop {
            let (partitions, started) = (share.partitions(), Instant::now());
            self.demand.lanes.store(partitions.len(), Relaxed);
            // Whatever appears while nobody looks is taken as having been there from the start.
            let before = std::mem::take(&mut seen);
            if !partitions.is_empty() && !self.groups.is_empty() {
                let looked = SystemTime::now();
                let round = Round::look(self, &partitions, None, &mut rested).await?;
                *self.demand.readers.lock() = round.readers();
                // After a rebalance or a pause, another worker may already know better.
                if share.lease().is_held() && Arc::ptr_eq(&partitions, &share.partitions()) {
                    let plan = Plan::new(&round, &before);
                    seen = Seen::in_round(&round, partitions.clone());
                    let mut failures = self.carry_out(&plan, share).await;
                    failures.extend(plan.failures);
                    self.note_freshness(looked, &failures);
                    let subjects =
                        failures.into_iter().map(|(group, error)| (format!("group {group} is not synced"), error));
                    troubles.update(name, subjects);
                    plan.moved.iter().for_each(|group| info!("{name}: group {group} has moved to {target}"));
                    for (group, records) in replays.update(plan.replays) {
                        info!("{name}: group {group} would replay {records} records on {target}");
                    }
                }
            }
            sleep(EVERY.saturating_sub(started.elapsed()).max(EVERY / 2)).await;
        }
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
        let written = ask_all(&slots, |slot| site.state.write(*slot, plan.entries[slot].clone())).await;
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
