//! `topic_sync`: gives each source topic its counterpart on the target, and follows added partitions.
//! Every worker runs it, since creating and growing a topic twice does no harm.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use tracing::info;
use twinlog_engine::operator::{Service, slot_of};
use twinlog_engine::pipeline::{Config, Patterns, Place, Problem};
use twinlog_engine::{Result, async_trait};
use twinlog_kafka::{Metadata, NewTopic, Topic};

use crate::link::Link;
use crate::selection::Selection;
use crate::sites::{check_cluster, create_topic};
use crate::state::{Entry, TopicKey, TopicPair, keep_sweeping, passing};
use crate::troubles::Troubles;

const POLL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Settings that name brokers or storage of their own site, that Kafka 4 has dropped, or that would refuse old copies.
const NOT_COPIED: [&str; 8] = [
    "leader.replication.throttled.",
    "follower.replication.throttled.",
    "confluent.",
    "remote.",
    "local.retention.",
    "message.format.",
    "message.downconversion.",
    "message.timestamp.",
];

/// Creates missing topics on the target, with the source's partitions, replication factor and settings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicSyncConfig {
    /// The cluster that has the topics.
    from: String,
    /// The cluster that should have them too.
    to: String,
    /// The topics to cover.
    topics: Patterns,
    /// Topics to leave out.
    #[serde(default)]
    exclude_topics: Patterns,
}

impl Config for TopicSyncConfig {
    type Node = TopicSync;

    fn check(&self, place: &Place) -> Vec<Problem> {
        check_cluster(place, "from", &self.from).into_iter().chain(check_cluster(place, "to", &self.to)).collect()
    }

    fn reads(&self) -> Option<&str> {
        Some(&self.from)
    }

    fn build(&self, place: &Place) -> Result<TopicSync> {
        let topics = Selection::of_topics(&self.topics, &self.exclude_topics).read_on(place, &self.from);
        Ok(TopicSync { name: place.name().to_owned(), link: Link::between(place, &self.from, &self.to)?, topics })
    }
}

pub struct TopicSync {
    name: String,
    link: Link,
    topics: Selection,
}

#[async_trait]
impl Service for TopicSync {
    async fn serve(&self) -> Result<()> {
        // Taken first, so that partitions added from now on count as added.
        let seen = self.link.metadata().await?;
        self.link.verify().await?;
        tokio::select! {
            biased;
            result = self.keep_in_step(seen) => result,
            result = keep_sweeping(&self.link) => result,
        }
    }
}

impl TopicSync {
    async fn keep_in_step(&self, mut seen: (Arc<Metadata>, Arc<Metadata>)) -> Result<()> {
        let mut troubles = Troubles::default();
        loop {
            let (source, target) = &seen;
            let topics = source.topics.iter().filter(|(name, _)| self.topics.covers(name));
            let failures = join_all(topics.map(|(name, topic)| async move {
                self.sync(source, name, topic, target).await.err().map(|error| (name.to_string(), error))
            }));
            troubles.update(&self.name, failures.await.into_iter().flatten());

            let retry_at = Instant::now() + RETRY_PAUSE;
            loop {
                sleep(POLL).await;
                let now = self.link.metadata().await?;
                let has_changed = !Arc::ptr_eq(&now.0, &seen.0) || !Arc::ptr_eq(&now.1, &seen.1);
                if has_changed || !troubles.is_empty() && Instant::now() >= retry_at {
                    seen = now;
                    break;
                }
            }
        }
    }

    async fn sync(&self, source: &Metadata, name: &Arc<str>, topic: &Topic, target: &Metadata) -> Result<()> {
        let (from, to) = (&self.link.from, &self.link.to);
        let (slot, key) = (slot_of(name, 0), TopicKey { origin: source.cluster_id.clone(), topic: name.clone() });
        let partitions = topic.leader_epochs.len();
        let on_target = target.topics.get(name).map(|topic| topic.leader_epochs.len());
        let recorded =
            || to.state.read(slot, |view| view.topics.get(&key).copied().filter(|pair| pair.source == topic.id));
        let matched = TopicPair { source: topic.id, had_same_partitions: true };
        if on_target >= Some(partitions) && recorded()? == Some(matched) {
            return Ok(());
        }
        to.state.catch_up(slot).await?;
        let pair = recorded()?;

        let has_same_partitions = match on_target {
            None if pair.is_some() => {
                // Another worker may have created it a moment ago.
                let exists = to.client.fresh_metadata().await.map_err(passing)?.topics.contains_key(name);
                ensure!(exists, "it was deleted on {}, so it is not created again", to.name());
                return Ok(());
            }
            None => self.create(name, topic).await.map(|()| true)?,
            Some(fewer) if fewer < partitions && pair == Some(matched) => {
                to.client.grow_topic(name, partitions.try_into()?).await.map_err(passing)?;
                to.client.fresh_metadata().await.map_err(passing)?;
                info!("{}: {name} now has {partitions} partitions on {}", self.name, to.name());
                true
            }
            Some(count) => count == partitions || pair == Some(matched),
        };
        let now = TopicPair { had_same_partitions: has_same_partitions, ..matched };
        if pair != Some(now) {
            to.state.write(slot, vec![Entry::Topic(key, now)]).await?;
        }
        // Adding partitions would move the keys that the target's own producers write.
        if let Some(fewer) = on_target.filter(|&count| count < partitions && !has_same_partitions) {
            let (from, to) = (from.name(), to.name());
            bail!(
                "it has had {partitions} partitions on {from} and {fewer} on {to} from the start; add the rest on {to}"
            );
        }
        Ok(())
    }

    async fn create(&self, name: &str, topic: &Topic) -> Result<()> {
        let (from, to) = (&self.link.from, &self.link.to);
        let settings = from.client.topic_settings(name).await.map_err(passing)?.into_iter();
        let mut settings: BTreeMap<_, _> = settings
            .filter(|(key, setting)| setting.is_own && !NOT_COPIED.iter().any(|prefix| key.starts_with(prefix)))
            .map(|(key, setting)| (key, setting.value))
            .collect();
        // Otherwise the target would give each copy the time of its arrival.
        settings.insert("message.timestamp.type".into(), "CreateTime".into());
        let (partitions, replication_factor) = (topic.leader_epochs.len().try_into()?, topic.replication_factor);
        create_topic(&*to.client, NewTopic { name: name.to_owned(), partitions, replication_factor, settings }).await?;
        to.client.fresh_metadata().await.map_err(passing)?;
        info!("{}: created {name} on {} with {partitions} partitions", self.name, to.name());
        Ok(())
    }
}
