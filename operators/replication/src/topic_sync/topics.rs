//! Creates missing topics and adds partitions. It never deletes a topic, or brings a deleted one back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::join_all;
use tokio::time::{Instant, sleep};
use tracing::info;
use twinlog_engine::Result;
use twinlog_engine::operator::slot_of;
use twinlog_kafka::{Metadata, NewTopic, Topic};

use super::settings::portable;
use super::{Finding, TopicSync};
use crate::link::Link;
use crate::sites::create_topic;
use crate::state::{Entry, TopicKey, TopicPair, passing};
use crate::troubles::Troubles;

const POLL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// One name, as the two sides have it and as it was last recorded.
struct Look<'a> {
    name: &'a Arc<str>,
    source: Option<&'a Topic>,
    target: Option<&'a Topic>,
    recorded: Option<TopicPair>,
    /// Whether the opposite link has recorded that this very source topic had a counterpart.
    is_known_in_reverse: bool,
}

impl Look<'_> {
    /// What should be on record, where both sides have the topic.
    fn pair(&self) -> Option<TopicPair> {
        let (source, target) = (self.source?, self.target?);
        let matched = TopicPair { source: source.id, target: target.id, had_same_partitions: true };
        let had_same_partitions = partitions(source) == partitions(target) || self.recorded == Some(matched);
        Some(TopicPair { had_same_partitions, ..matched })
    }

    fn was_deleted_on_target(&self) -> bool {
        let had_counterpart = |source: &Topic| self.recorded.is_some_and(|pair| pair.source == source.id);
        self.target.is_none() && (self.source.is_some_and(had_counterpart) || self.is_known_in_reverse)
    }

    fn was_deleted_on_source(&self) -> bool {
        self.source.is_none() && self.target.zip(self.recorded).is_some_and(|(target, pair)| pair.target == target.id)
    }

    fn is_missing(&self) -> bool {
        self.source.is_some() && self.target.is_none() && !self.was_deleted_on_target()
    }

    /// The number of partitions that the target should grow to.
    fn growth(&self) -> Option<usize> {
        let wanted = partitions(self.source?);
        (self.pair()?.had_same_partitions && partitions(self.target?) < wanted).then_some(wanted)
    }

    fn needs_work(&self) -> bool {
        self.is_missing() || self.growth().is_some() || self.pair().is_some_and(|pair| self.recorded != Some(pair))
    }
}

fn partitions(topic: &Topic) -> usize {
    topic.leader_epochs.len()
}

fn key(origin: &Metadata, topic: &Arc<str>) -> TopicKey {
    TopicKey { origin: origin.cluster_id.clone(), topic: topic.clone() }
}

impl TopicSync {
    pub(super) async fn keep_topics_in_step(&self, mut seen: (Arc<Metadata>, Arc<Metadata>)) -> Result<()> {
        let mut troubles = Troubles::default();
        loop {
            let (source, target) = &seen;
            let failures = join_all(self.covered(source, target).into_iter().map(|name| async move {
                match self.sync(name, source, target).await {
                    Ok(finding) => finding.map(Finding::into_trouble),
                    Err(error) => Some((format!("topic {name}"), error)),
                }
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

    pub(super) async fn topic_findings(&self) -> Result<Vec<Finding>> {
        let on_source = async { if self.is_mutual { self.link.from.state.catch_up_all().await } else { Ok(()) } };
        tokio::try_join!(on_source, self.link.to.state.catch_up_all())?;
        let (source, target) = self.link.metadata().await?;
        let looks = self.covered(&source, &target).into_iter().map(|name| self.look(name, &source, &target));
        looks.filter_map(|look| look.map(|look| self.finding(&look)).transpose()).collect()
    }

    fn covered<'a>(&self, source: &'a Metadata, target: &'a Metadata) -> BTreeSet<&'a Arc<str>> {
        source.topics.keys().chain(target.topics.keys()).filter(|name| self.topics.covers(name)).collect()
    }

    fn look<'a>(&self, name: &'a Arc<str>, source: &'a Metadata, target: &'a Metadata) -> Result<Look<'a>> {
        let slot = slot_of(name, 0);
        let recorded = self.link.to.state.read(slot, |view| view.topics.get(&key(source, name)).copied())?;
        let in_reverse = match self.is_mutual {
            true => self.link.from.state.read(slot, |view| view.topics.get(&key(target, name)).copied())?,
            false => None,
        };
        let (source, target) = (source.topics.get(name), target.topics.get(name));
        let is_known_in_reverse = in_reverse.zip(source).is_some_and(|(pair, source)| pair.target == source.id);
        Ok(Look { name, source, target, recorded, is_known_in_reverse })
    }

    fn finding(&self, look: &Look) -> Option<Finding> {
        let (from, to) = (self.link.from.name(), self.link.to.name());
        let deleted = |gone, left| {
            let message = format!("it was deleted on {gone}, and is neither created again there nor deleted on {left}");
            (message, format!("delete it on {left} too, or refill it on {gone} with `twinlog rebuild`"))
        };
        let (message, fix) = if look.was_deleted_on_target() {
            deleted(to, from)
        } else if look.was_deleted_on_source() {
            deleted(from, to)
        } else if !look.pair()?.had_same_partitions {
            let [source, target] = [look.source?, look.target?].map(partitions);
            let counts = self.contrast(&source.to_string(), &target.to_string());
            let fewer = if source < target { from } else { to };
            let fix = format!("add the rest on {fewer}, which moves the keys that its producers write");
            (format!("its partitions have differed from the start: {counts}"), fix)
        } else {
            return None;
        };
        Some(Finding { subject: format!("topic {}", look.name), message, fix })
    }

    /// Does what one topic needs, and returns what is left to a person.
    async fn sync(&self, name: &Arc<str>, source: &Metadata, target: &Metadata) -> Result<Option<Finding>> {
        let (slot, to) = (slot_of(name, 0), &self.link.to);
        let look = self.look(name, source, target)?;
        if look.pair().is_some() && !look.needs_work() {
            return Ok(self.finding(&look));
        }
        self.catch_up(slot).await?;
        let look = self.look(name, source, target)?;
        if look.is_missing() {
            let settings = create(&self.link, name, source).await?;
            return self.record_creation(name, settings).await.map(|()| None);
        }
        if let Some(pair) = look.pair().filter(|pair| look.recorded != Some(*pair)) {
            to.state.write(slot, vec![Entry::Topic(key(source, name), pair)]).await?;
        }
        if let Some(partitions) = look.growth() {
            to.client.grow_topic(name, partitions.try_into()?).await.map_err(passing)?;
            to.client.fresh_metadata().await.map_err(passing)?;
            info!("{}: {name} now has {partitions} partitions on {}", self.name, to.name());
        }
        if look.was_deleted_on_target() || look.was_deleted_on_source() {
            // Another worker may have created it a moment ago.
            let (source, target) = self.fresh_metadata().await?;
            return Ok(self.finding(&self.look(name, &source, &target)?));
        }
        Ok(self.finding(&look))
    }
}

/// Creates a topic on a link's target like that on its source, even if it was once deleted there. One that exists is
/// left as it is. The target must have its state topic.
pub async fn create_like_source(link: &Link, topic: &str) -> Result<()> {
    let source = link.from.client.metadata().await.map_err(passing)?;
    create(link, &topic.into(), &source).await.map(drop)
}

/// Returns the settings that it took from the source.
async fn create(link: &Link, name: &Arc<str>, source: &Metadata) -> Result<BTreeMap<String, String>> {
    let (from, to) = (&link.from, &link.to);
    let topic = source.topics.get(name).with_context(|| format!("there is no topic {name} on {}", from.name()))?;
    let taken = portable(&from.client.topic_settings(name).await.map_err(passing)?);
    let mut settings = taken.clone();
    // Otherwise the target would give each copy the time of its arrival.
    settings.insert("message.timestamp.type".into(), "CreateTime".into());
    let (count, replication_factor) = (partitions(topic), topic.replication_factor);
    let new = NewTopic { name: name.to_string(), partitions: count.try_into()?, replication_factor, settings };
    create_topic(&*to.client, new).await?;

    let target = to.client.fresh_metadata().await.map_err(passing)?;
    let made = target.topics.get(name).with_context(|| format!("{name} has gone again from {}", to.name()))?;
    let pair = TopicPair { source: topic.id, target: made.id, had_same_partitions: partitions(made) == count };
    to.state.write(slot_of(name, 0), vec![Entry::Topic(key(source, name), pair)]).await?;
    info!("created {name} on {} with {count} partitions", to.name());
    Ok(taken)
}
