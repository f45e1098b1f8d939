//! Finds topics that another mirror may already have copied: those that, at start-up, have no saved state and hold
//! applications' records on both sides. Copying them from the start could double every record.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place, Reader};
use uuid::Uuid;

use crate::link::Link;
use crate::link_id::LinkId;
use crate::scan::Scan;
use crate::selection::Selection;
use crate::state::{LaneKey, passing};

/// Where each partition of each topic ended at start-up, where that could be seen.
type Ends = HashMap<(Arc<str>, Uuid), Vec<(Partition, Option<Offset>)>>;
/// One for all partitions of a topic, by its name and its ids on the two sides.
type Verdicts = HashMap<(Arc<str>, Uuid, Uuid), Arc<OnceCell<bool>>>;

pub(super) struct Ambiguity {
    link: Link,
    topics: Selection,
    source: Side,
    target: Side,
    verdicts: Mutex<Verdicts>,
}

struct Side {
    client: Arc<dyn Client>,
    reader: Arc<dyn Reader>,
    ends: OnceCell<Ends>,
}

impl Ambiguity {
    pub(super) fn new(link: Link, topics: Selection) -> Self {
        let [source, target] = [&link.from, &link.to].map(|site| Side {
            client: site.client.clone(),
            reader: site.client.reader(Isolation::Uncommitted, None),
            ends: OnceCell::new(),
        });
        Self { link, topics, source, target, verdicts: Mutex::default() }
    }

    /// Called at start-up, so that what applications write while the workers find each other does not count.
    pub(super) async fn note_ends(&self) -> Result<()> {
        let (source, target) = tokio::join!(self.source.ends(&self.topics), self.target.ends(&self.topics));
        source.and(target).map(drop)
    }

    pub(super) async fn check(&self, source: &Partition, target: &Partition) -> Result<()> {
        let key = (source.topic.clone(), source.topic_id, target.topic_id);
        let verdict = self.verdicts.lock().entry(key).or_default().clone();
        ensure!(
            !verdict.get_or_try_init(|| self.is_ambiguous(source, target)).await?,
            "{} and {} both have records in this topic, which another mirror may have copied; set `start` to \
             `earliest` to copy them all, or to `latest` or a time",
            self.link.from.name(),
            self.link.to.name()
        );
        Ok(())
    }

    async fn is_ambiguous(&self, source: &Partition, target: &Partition) -> Result<bool> {
        if !self.target.had_own_records(target, &self.topics).await? {
            return Ok(false);
        }
        let (state, metadata) = (&self.link.to.state, self.source.client.metadata().await.map_err(passing)?);
        let has_state = |partition: Partition| async move {
            let key = LaneKey::mirrored(&partition);
            state.catch_up(key.slot()).await?;
            state.read_lane(&key, |lane| lane.saved().is_some())
        };
        Ok(!try_join_all(metadata.partitions(&source.topic).map(has_state)).await?.contains(&true)
            && self.source.had_own_records(source, &self.topics).await?)
    }
}

impl Side {
    async fn ends(&self, topics: &Selection) -> Result<&Ends> {
        let look = async {
            let metadata = self.client.metadata().await.map_err(passing)?;
            let partitions = topics.partitions(&metadata);
            let found = join_all(partitions.iter().map(|partition| self.end(partition))).await;
            let mut ends = Ends::new();
            for (partition, end) in partitions.into_iter().zip(found) {
                ends.entry((partition.topic.clone(), partition.topic_id)).or_default().push((partition, end.ok()));
            }
            Ok(ends)
        };
        self.ends.get_or_try_init(|| look).await
    }

    async fn end(&self, partition: &Partition) -> Result<Offset> {
        self.client.offset(partition, Place::End(Isolation::Uncommitted)).await.map_err(passing)
    }

    /// Whether any partition of this one's topic had a record that is no copy.
    async fn had_own_records(&self, of: &Partition, topics: &Selection) -> Result<bool> {
        for (partition, end) in self.ends(topics).await?.get(&(of.topic.clone(), of.topic_id)).into_iter().flatten() {
            let end = if let Some(end) = end { *end } else { self.end(partition).await? };
            let scan = Scan::new(self.client.clone(), self.reader.clone(), partition.clone(), 0..end);
            let own = scan.find(|header| LinkId::read(header.producer_id, &of.cluster).is_none().then_some(()));
            if own.await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
