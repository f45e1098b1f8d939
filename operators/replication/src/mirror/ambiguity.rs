//! Finds topics that another mirror may already have copied: those that, at start-up, have no saved state and hold
//! applications' records on both sides. Copying them from the start could double every record.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use twinlog_engine::Result;
use twinlog_engine::operator::Partition;
use twinlog_kafka::{Isolation, Metadata, Place, Reader};

use super::scan::Scan;
use crate::link_id::LinkId;
use crate::sites::{Link, Site};
use crate::state::{LaneKey, passing};

pub(super) struct Ambiguity {
    link: Link,
    readers: [Arc<dyn Reader>; 2],
    at_start: OnceCell<(Arc<Metadata>, Arc<Metadata>)>,
    /// One verdict for all partitions of a topic.
    verdicts: Mutex<HashMap<Arc<str>, Arc<OnceCell<bool>>>>,
}

impl Ambiguity {
    pub(super) fn new(link: Link) -> Self {
        let readers = [&link.from, &link.to].map(|site| site.client.reader(Isolation::Uncommitted, None));
        Self { link, readers, at_start: OnceCell::new(), verdicts: Mutex::default() }
    }

    /// The topics that the two sides had when both first answered.
    pub(super) async fn note_topics(&self) -> Result<&(Arc<Metadata>, Arc<Metadata>)> {
        self.at_start.get_or_try_init(|| self.link.metadata()).await
    }

    pub(super) async fn check(&self, topic: &Arc<str>) -> Result<()> {
        let (then, now) = (self.note_topics().await?, self.link.metadata().await?);
        let id = |metadata: &Metadata| metadata.topics.get(topic).map(|topic| topic.id);
        if id(&then.0) != id(&now.0) || id(&then.1) != id(&now.1) {
            return Ok(());
        }
        let verdict = self.verdicts.lock().entry(topic.clone()).or_default().clone();
        let is_ambiguous = verdict.get_or_try_init(|| self.is_ambiguous(topic, &now.0, &now.1)).await?;
        ensure!(
            !is_ambiguous,
            "{} and {} both have records in this topic, which another mirror may have copied; set `start` to \
             `earliest` to copy them all, or to `latest` or a time",
            self.link.from.name(),
            self.link.to.name()
        );
        Ok(())
    }

    async fn is_ambiguous(&self, topic: &str, source: &Metadata, target: &Metadata) -> Result<bool> {
        let state = &self.link.to.state;
        let has_state = |partition: Partition| async move {
            let key = LaneKey::mirrored(&partition);
            state.catch_up(key.slot()).await?;
            state.read_lane(&key, |lane| lane.saved().is_some())
        };
        Ok(has_own_records(&self.link.to, &self.readers[1], target, topic).await?
            && has_own_records(&self.link.from, &self.readers[0], source, topic).await?
            && !try_join_all(source.partitions(topic).map(has_state)).await?.contains(&true))
    }
}

async fn has_own_records(site: &Site, reader: &Arc<dyn Reader>, metadata: &Metadata, topic: &str) -> Result<bool> {
    let find = |partition: Partition| async {
        let end = site.client.offset(&partition, Place::End(Isolation::Uncommitted)).await.map_err(passing)?;
        let scan = Scan::new(site.client.clone(), reader.clone(), partition, 0..end);
        scan.find(|header| LinkId::read(header.producer_id, &metadata.cluster_id).is_none().then_some(())).await
    };
    Ok(try_join_all(metadata.partitions(topic).map(find)).await?.contains(&Some(())))
}
