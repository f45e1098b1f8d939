//! Looks at settings and ACLs every few seconds, and carries out what two looks in a row agree on.
//!
//! One look is not enough: brokers hear of a change at different times, and another link may be in the middle of one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use tokio::time::{Instant, sleep};
use tracing::info;
use twinlog_engine::{Error, Result};

use super::finding::shown;
use super::merge::{Baseline, BaselineKey, Item, Version};
use super::plan::{Plan, Step};
use super::settings::holder;
use super::{Finding, Mode, TopicSync};
use crate::state::{Entry, PIPELINE_SLOT, passing};
use crate::troubles::Troubles;

/// The rest after a look, which grows with what the look costs the brokers.
const REST: Duration = Duration::from_secs(2);
const REST_PER_TOPIC: Duration = Duration::from_millis(4);
const BEFORE_SECOND_LOOK: Duration = Duration::from_secs(1);
/// A worker that was frozen must not act on what it saw before.
const SHELF_LIFE: Duration = Duration::from_secs(30);

impl TopicSync {
    pub(super) async fn keep_following(&self) -> Result<()> {
        let (mut before, mut troubles) = (Plan::default(), Troubles::default());
        loop {
            let rest = match self.round(&before).await {
                Ok((plan, failures)) => {
                    let findings = plan.findings.intersection(&before.findings).cloned().map(Finding::into_trouble);
                    troubles.update(&self.name, findings.chain(failures));
                    let has_news = !plan.steps.is_subset(&before.steps) || !plan.findings.is_subset(&before.findings);
                    before = plan;
                    if has_news { BEFORE_SECOND_LOOK } else { REST + REST_PER_TOPIC * u32::try_from(before.topics)? }
                }
                Err(error) => {
                    troubles.update(&self.name, [("settings and ACLs are not followed".to_owned(), error)]);
                    before = Plan::default();
                    REST
                }
            };
            sleep(rest).await;
        }
    }

    /// Returns what it planned, and the changes that failed.
    async fn round(&self, before: &Plan) -> Result<(Plan, Vec<(String, Error)>)> {
        let began = Instant::now();
        let plan = self.plan().await?;
        let steps: Vec<_> = plan.steps.intersection(&before.steps).cloned().collect();
        self.record(&steps).await?;

        ensure!(began.elapsed() < SHELF_LIFE, "looking at them took over {SHELF_LIFE:?}");
        // Kafka checks some of a topic's settings against each other, so they change together.
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        for step in steps.into_iter().filter(|step| step.change().is_some()) {
            let subject = match &step.key.item {
                Item::Setting { topic, .. } => format!("the settings of topic {topic}"),
                acl => acl.to_string(),
            };
            by_subject.entry(subject).or_default().push(step);
        }
        let outcomes = join_all(by_subject.values().map(|steps| self.apply(steps))).await;

        let (mut made, mut failures) = (Vec::new(), Vec::new());
        for ((subject, steps), outcome) in by_subject.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => made.extend(steps),
                Err(error) => failures.push((subject, passing(error))),
            }
        }
        for Step { key, baseline } in &mut made {
            baseline.replacing = None;
            info!("{}: {} is now {} on {}", self.name, key.item, shown(&baseline.version.value), self.link.to.name());
        }
        self.record(&made).await?;
        Ok((plan, failures))
    }

    /// Makes the change of one ACL, or those of one topic's settings.
    async fn apply(&self, steps: &[Step]) -> twinlog_kafka::Result<()> {
        let (client, first) = (&self.link.to.client, &steps[0]);
        match &first.key.item {
            Item::Acl(acl) if first.baseline.version.value.is_some() => client.create_acl(acl).await,
            Item::Acl(acl) => client.delete_acl(acl).await,
            Item::Setting { topic, .. } => {
                let changes = steps.iter().filter_map(|step| match &step.key.item {
                    Item::Setting { key, .. } => Some((key.clone(), step.baseline.version.value.clone())),
                    Item::Acl(_) => None,
                });
                client.alter_topic_settings(topic, changes.collect()).await
            }
        }
    }

    /// Records that a new topic got its settings from the source, whose next change would otherwise be a conflict.
    pub(super) async fn record_creation(&self, topic: &Arc<str>, settings: BTreeMap<String, String>) -> Result<()> {
        let (source, target) = self.link.metadata().await?;
        let both = source.topics.get(topic).zip(target.topics.get(topic));
        let Some((source, target)) = both.filter(|_| self.settings != Mode::Off) else { return Ok(()) };
        let scope = self.scope_on_target(&[source, target].map(holder));
        let steps = settings.into_iter().map(|(key, value)| {
            let version = Version { value: Some(value), term: 1, origin: holder(source) };
            let key = BaselineKey { scope: scope.clone(), item: Item::Setting { topic: topic.clone(), key } };
            Step { key, baseline: Baseline { version, replacing: None } }
        });
        self.record(&steps.collect::<Vec<_>>()).await
    }

    /// Leaves out what is there already, so that a change that keeps failing does not fill the state topic.
    async fn record(&self, steps: &[Step]) -> Result<()> {
        let state = &self.link.to.state;
        let entries: Vec<_> = state.read(PIPELINE_SLOT, |view| {
            let new = steps.iter().filter(|step| view.baselines.get(&step.key) != Some(&step.baseline));
            new.map(|step| Entry::Baseline(step.key.clone(), step.baseline.clone())).collect()
        })?;
        state.write_all(entries.into_iter().map(|entry| (PIPELINE_SLOT, entry)).collect::<Vec<_>>()).await
    }
}
