//! `kafka_source`: reads the committed records of the topics that match, as whole batches.

mod bandwidth;
pub mod committed;
mod cursor;
mod locate;
mod offsets_file;
mod progress;
mod readers;
mod seed;
mod start;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::sleep;
use tracing::{debug, info, warn};
use twinlog_engine::batch::Batch;
use twinlog_engine::operator::{Partition, Passing, Saved, Source};
use twinlog_engine::pipeline::{Config, Patterns, Place, Problem};
use twinlog_engine::run::{Feed, Lanes};
use twinlog_engine::{Result, async_trait};
use twinlog_kafka::{self as kafka, Isolation, Metadata, Read, ResponseError};

pub use self::bandwidth::Bandwidth;
use self::committed::Committed;
pub use self::cursor::Cursor;
pub use self::locate::locate;
pub use self::progress::Progress;
use self::readers::Readers;
pub use self::start::Start;
use crate::mirror::MirrorConfig;
use crate::remedy::Remedy;
use crate::selection::Selection;
use crate::sites::{Site, check_cluster};
use crate::state::{decode, encode, passing};
use crate::troubles::Troubles;

const POLL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Reads Kafka topics. Workers share their partitions, and records of aborted transactions are left out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSourceConfig {
    /// The cluster to read.
    pub cluster: String,
    /// The topics to read. New ones that match are found while it runs.
    topics: Patterns,
    /// Topics to leave out.
    #[serde(default)]
    exclude_topics: Patterns,
    /// Where to begin in the topics that exist when `topics` first covers them. Later ones are read from their earliest record.
    pub start: Option<Start>,
    /// The most that it may read, on all workers together. By default there is no limit.
    max_bandwidth: Option<Bandwidth>,
}

impl KafkaSourceConfig {
    /// The `kafka_source` that a node's records come from.
    pub fn feeding<'a>(place: &'a Place) -> Result<&'a Self> {
        place.flow::<Self>().next().with_context(|| format!("`{}` needs records from a `kafka_source`", place.name()))
    }

    pub fn selection(&self, place: &Place) -> Selection {
        let to = place.flow::<MirrorConfig>().next().map(|mirror| &*mirror.cluster);
        Selection::of_topics(&self.topics, &self.exclude_topics).read_on(place, &self.cluster, to)
    }

    pub fn check_feeds(place: &Place, key: &str) -> Option<Problem> {
        let error = Self::feeding(place).err()?;
        Some(Problem::new(key, error.to_string(), format!("make `{}` a `kafka_source`", place.source_name())))
    }
}

impl Config for KafkaSourceConfig {
    type Node = KafkaSource;

    fn check(&self, place: &Place) -> Vec<Problem> {
        let no_topics = || Problem::new("topics", "no topics are listed", "write `topics: \".*\"` to read all of them");
        check_cluster(place, "cluster", &self.cluster)
            .into_iter()
            .chain(self.topics.is_empty().then(no_topics))
            .chain(self.start.as_ref().and_then(|start| start.check(&self.cluster)))
            .collect()
    }

    fn reads(&self) -> Option<&str> {
        Some(&self.cluster)
    }

    fn build(&self, place: &Place) -> Result<KafkaSource> {
        let site = Site::named(place, &self.cluster)?;
        Ok(KafkaSource {
            name: place.name().to_owned(),
            progress: Progress::new(site.client.clone(), place),
            site,
            topics: self.selection(place),
            start: self.start.clone(),
            max_bandwidth: self.max_bandwidth,
            readers: OnceLock::new(),
        })
    }
}

pub struct KafkaSource {
    name: String,
    site: Site,
    topics: Selection,
    start: Option<Start>,
    progress: Progress,
    max_bandwidth: Option<Bandwidth>,
    readers: OnceLock<Readers>,
}

#[async_trait]
impl Source for KafkaSource {
    async fn discover(&self, lanes: &Lanes) -> Result<()> {
        self.readers.get_or_init(|| Readers::new(&*self.site.client, lanes, self.max_bandwidth));
        tokio::select! {
            result = self.offer_partitions(lanes) => result,
            never = self.progress.keep_committing() => never,
        }
    }

    async fn locate(&self, partition: &Partition, saved: Option<Saved>) -> Result<Saved> {
        let saved = match saved {
            Some(saved) => Some(saved),
            None => self.progress.load(partition).await?,
        };
        locate(&self.name, &*self.site.client, partition, saved).await
    }

    async fn read(&self, feed: &mut Feed) -> Result<()> {
        let readers = self.readers.get().expect("partitions are offered only after the readers are made");
        let reader = readers.for_lane(&*self.site.client, feed.partition()).await;
        let mut cursor: Cursor = decode(feed.state())?;
        // The first read does not wait, so that sinks hear of a partition that has nothing new.
        let mut wait = false;
        loop {
            let (partition, offset) = (feed.partition(), feed.offset());
            let (last_epoch, max_bytes) = (cursor.leader_epoch().unwrap_or(-1), feed.room().await);
            let sifted =
                match reader.fetch(Read { partition: partition.clone(), offset, last_epoch, max_bytes, wait }).await {
                    Ok(fetched) if fetched.diverged.is_some() => return Err(cut_back()),
                    Ok(fetched) => committed::sift(&*reader, partition, offset, fetched).await,
                    Err(error) => Err(error),
                };
            match sifted {
                Ok(Committed { mut batch, damage, epochs }) => {
                    cursor.amend(&mut batch, &partition.cluster)?;
                    epochs.into_iter().for_each(|(epoch, start)| cursor.note_epoch(epoch, start.max(offset)));
                    if damage.is_none() || !batch.span().is_empty() {
                        feed.push(batch, encode(&cursor));
                    }
                    damage.map_or(Ok(()), |damage| Err(Remedy::Skip(feed.offset()).of(damage)))?;
                    wait = true;
                }
                Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => {
                    Box::pin(self.leave_gap(feed, &mut cursor)).await?;
                }
                // The lane stays open, since nothing about it is in doubt. The client reports a cluster that is down.
                Err(error) if error.is_passing() => {
                    debug!("{}: {}: {error}", self.name, feed.partition());
                    sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn saved(&self, partition: &Partition, saved: &Saved) {
        self.progress.note(partition, saved);
    }

    fn let_go(&self, partition: &Partition) {
        self.progress.forget(partition);
    }

    async fn close(&self) {
        self.progress.commit().await;
    }
}

impl KafkaSource {
    async fn offer_partitions(&self, lanes: &Lanes) -> Result<()> {
        let (mut seen, mut to_seed, mut troubles) = (None::<Arc<Metadata>>, self.start.as_ref(), Troubles::default());
        let mut unseeded = HashSet::new();
        loop {
            let was_seeding = to_seed.is_some();
            if let Some(start) = to_seed {
                let pending = self.seed(start, lanes.store()).await?;
                to_seed.take_if(|_| pending.is_empty());
                unseeded = pending.iter().map(|(partition, _)| partition.clone()).collect();
                let held = pending.into_iter().map(|(partition, error)| (format!("held {partition}"), error));
                troubles.update(&self.name, held);
            }
            let metadata = self.site.client.metadata().await.map_err(passing)?;
            if was_seeding || !seen.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, &metadata)) {
                let mut partitions = self.topics.partitions(&metadata);
                partitions.retain(|partition| !unseeded.contains(partition));
                lanes.offer(self.site.client.name(), partitions);
                self.log_changes(seen.replace(metadata.clone()).as_deref(), &metadata);
            }
            sleep(POLL).await;
        }
    }

    fn log_changes(&self, before: Option<&Metadata>, now: &Metadata) {
        let (name, cluster) = (&self.name, self.site.client.name());
        let new = now.topics.keys().filter(|topic| !before.is_some_and(|before| before.topics.contains_key(*topic)));
        let passed_over: Vec<_> =
            new.filter(|topic| self.topics.passes_over(topic) && !topic.starts_with("__")).cloned().collect();
        if !passed_over.is_empty() {
            info!("{name}: internal topics are left out unless named literally: {}", passed_over.join(", "));
        }
        let known = before.iter().flat_map(|before| before.topics.keys()).filter(|topic| self.topics.covers(topic));
        for topic in known.filter(|topic| !now.topics.contains_key(*topic)) {
            warn!("{name}: {topic} was deleted on {cluster}, or twinlog is not authorized to see it any more");
        }
    }

    /// Goes on from the log's start, if retention has overtaken the lane.
    async fn leave_gap(&self, feed: &mut Feed, cursor: &mut Cursor) -> Result<()> {
        let (partition, offset) = (feed.partition(), feed.offset());
        let start = self.site.client.offset(partition, kafka::Place::Start).await.map_err(passing)?;
        let end = self.site.client.offset(partition, kafka::Place::End(Isolation::Committed)).await.map_err(passing)?;
        if start > offset {
            let lost = start.abs_diff(offset);
            cursor.counts.lost += lost;
            cursor.forget_epochs();
            metrics::counter!("twinlog_records_lost_total", "source" => self.name.clone()).increment(lost);
            let (name, last, total) = (&self.name, start - 1, cursor.counts.lost);
            warn!(
                "{name}: lost {partition} offsets {offset} to {last}, deleted before they were read ({total} so far)"
            );
            feed.push(Batch::new(offset..start, Vec::new()).with_source_end(end), encode(cursor));
        } else if end < offset {
            return Err(cut_back());
        }
        Ok(())
    }
}

/// After an unclean election, offsets that were read hold other records. The next lane finds out which.
fn cut_back() -> anyhow::Error {
    anyhow!("the log has lost records that were read").context(Passing)
}
