//! One look at both sides' settings and ACLs, and what follows from it. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use twinlog_engine::Result;
use twinlog_kafka::Metadata;

use super::merge::{Baseline, BaselineKey, Holder, Item, Scope, Side, Value, Verdict, decide};
use super::{Finding, Mode, TopicSync};
use crate::sites::Site;
use crate::state::{PIPELINE_SLOT, passing};

#[derive(Default)]
pub struct Plan {
    pub steps: BTreeSet<Step>,
    pub findings: BTreeSet<Finding>,
    /// How many topics were looked at.
    pub topics: usize,
}

/// A baseline for the target, which is a change if it replaces another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub key: BaselineKey,
    pub baseline: Baseline,
}

impl Step {
    /// The new value and the old.
    pub fn change(&self) -> Option<[&Value; 2]> {
        Some([&self.baseline.version.value, &self.baseline.replacing.as_ref()?.value])
    }
}

type Baselines = HashMap<Scope, BTreeMap<Item, Baseline>>;

/// A plan in the making. Each pair is the source's and the target's.
pub struct Planner<'a> {
    pub sync: &'a TopicSync,
    pub metadata: [Arc<Metadata>; 2],
    baselines: [Baselines; 2],
    pub plan: Plan,
}

impl TopicSync {
    pub(super) async fn plan(&self) -> Result<Plan> {
        let (metadata, ()) = tokio::try_join!(self.fresh_metadata(), self.catch_up(PIPELINE_SLOT))?;
        let on_source = if self.is_mutual { baselines(&self.link.from)? } else { Baselines::new() };
        let baselines = [on_source, baselines(&self.link.to)?];
        let mut planner = Planner { sync: self, metadata: metadata.into(), baselines, plan: Plan::default() };
        if self.settings != Mode::Off {
            planner.plan_settings().await?;
        }
        if self.acls != Mode::Off {
            planner.plan_acls().await?;
        }
        Ok(planner.plan)
    }

    pub(super) async fn fresh_metadata(&self) -> Result<(Arc<Metadata>, Arc<Metadata>)> {
        tokio::try_join!(self.link.from.client.fresh_metadata(), self.link.to.client.fresh_metadata()).map_err(passing)
    }

    /// A one-way link needs no right to read its source's state.
    pub(super) async fn catch_up(&self, slot: usize) -> Result<()> {
        let on_source = async { if self.is_mutual { self.link.from.state.catch_up(slot).await } else { Ok(()) } };
        tokio::try_join!(on_source, self.link.to.state.catch_up(slot)).map(drop)
    }

    pub(super) fn scope_on_target(&self, [source, target]: &[Holder; 2]) -> Scope {
        Scope { holder: target.clone(), one_way_from: (!self.is_mutual).then(|| source.clone()) }
    }
}

fn baselines(site: &Site) -> Result<Baselines> {
    site.state.read(PIPELINE_SLOT, |view| {
        let mut all = Baselines::new();
        for (key, baseline) in &view.baselines {
            all.entry(key.scope.clone()).or_default().insert(key.item.clone(), baseline.clone());
        }
        all
    })
}

impl Planner<'_> {
    /// Merges the covered items of two holders. Returns the changes that are due, for the caller to [`Self::admit`].
    pub fn merge(
        &mut self,
        mode: Mode,
        holders: &[Holder; 2],
        values: [BTreeMap<Item, String>; 2],
        covers: impl Fn(&Item) -> bool,
    ) -> Vec<Step> {
        let (sync, plan) = (self.sync, &mut self.plan);
        let (from, to) = (sync.link.from.name(), sync.link.to.name());
        let scopes = [Scope { holder: holders[0].clone(), one_way_from: None }, sync.scope_on_target(holders)];
        let baselines = [0, 1].map(|side| self.baselines[side].get(&scopes[side]));
        let recorded = baselines.into_iter().flatten().flat_map(BTreeMap::keys);
        let items: BTreeSet<_> = values.iter().flat_map(BTreeMap::keys).chain(recorded).collect();

        let mut changes = Vec::new();
        for item in items.into_iter().filter(|item| covers(item)) {
            let [source, target] = [0, 1].map(|side| Side {
                holder: &holders[side],
                value: values[side].get(item).cloned(),
                baseline: baselines[side].and_then(|all| all.get(item)),
            });
            let step = |baseline| Step { key: BaselineKey { scope: scopes[1].clone(), item: item.clone() }, baseline };
            let (why, fix) = match decide(&source, &target) {
                Verdict::Settled => continue,
                Verdict::TargetIsAhead if sync.is_mutual => continue,
                Verdict::Record(baseline) if baseline.replacing.is_none() => {
                    plan.steps.insert(step(baseline));
                    continue;
                }
                Verdict::Record(baseline) if mode == Mode::Sync => {
                    changes.push(step(baseline));
                    continue;
                }
                Verdict::Record(_) => {
                    (format!("it was changed on {from}, and the mode is `report`"), "make them alike")
                }
                Verdict::TargetIsAhead => {
                    (format!("it was changed on {to}, and nothing is copied back"), "make them alike")
                }
                Verdict::BothChanged => ("it was changed on both sides".to_owned(), "give one side the other's value"),
            };
            plan.findings.insert(sync.difference(item, [&source.value, &target.value], &why, fix));
        }
        changes
    }

    /// Plans a change, or reports it if it has a risk.
    pub fn admit(&mut self, change: Step, risk: Option<String>) {
        match risk {
            Some(risk) => self.plan.findings.extend(self.sync.withheld(&change, &risk)),
            None => drop(self.plan.steps.insert(change)),
        }
    }

    /// Reports what cannot be compared.
    pub fn blind_spot(&mut self, subject: String, message: String, fix: &str) {
        self.plan.findings.insert(Finding { subject, message, fix: fix.to_owned() });
    }
}
