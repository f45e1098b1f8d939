//! A pipeline's mirrored directions, as commands see them. Commands talk to the clusters, and need no running worker.

use std::collections::BTreeMap;

use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Passing, Receipt, Saved, Store};
use twinlog_engine::pipeline::{Config, Pipeline, Shared};

use crate::checkpoint::{Checkpoint, CheckpointConfig, worker_group};
use crate::link::Link;
use crate::mirror::{ForeignCopies, MirrorConfig};
use crate::offset_sync::{OffsetSync, OffsetSyncConfig};
use crate::pulse::Pulses;
use crate::selection::Selection;
use crate::source::{KafkaSourceConfig, Progress, Start};
use crate::state::{Held, HeldKey, PartitionKey};

/// A worker's own retry can take a claim away at any moment.
const ATTEMPTS: usize = 10;

pub struct Route {
    pub link: Link,
    pub topics: Selection,
    pub start: Option<Start>,
    /// Whether it carries on copies from clusters outside the pipeline.
    pub is_relay: bool,
    pub store: Checkpoint,
    pub worker_group: String,
    pub sync: Option<OffsetSync>,
    pub progress: Progress,
}

impl Route {
    pub fn all(pipeline: &Pipeline) -> Result<Vec<Self>> {
        Self::sharing(pipeline, &Shared::default())
    }

    /// With the clients that `shared` has or will have.
    pub fn sharing(pipeline: &Pipeline, shared: &Shared) -> Result<Vec<Self>> {
        let routes = pipeline.places::<MirrorConfig>(shared).filter_map(|(mirror, place)| {
            let (source, checkpoint) =
                (place.flow::<KafkaSourceConfig>().next()?, place.flow::<CheckpointConfig>().next()?);
            Some(Link::between(&place, &source.cluster, &mirror.cluster).and_then(|link| {
                let is_relay = mirror.foreign_copies == ForeignCopies::Copy;
                Ok(Self {
                    progress: Progress::new(link.from.client.clone(), &place),
                    worker_group: worker_group(&place),
                    sync: place.flow::<OffsetSyncConfig>().next().map(|sync| sync.build(&place)).transpose()?,
                    link,
                    topics: source.selection(&place),
                    start: source.start.clone(),
                    is_relay,
                    store: checkpoint.build(&place)?,
                })
            }))
        });
        routes.collect()
    }

    /// The partitions of the source that it copies.
    pub async fn partitions(&self) -> Result<Vec<Partition>> {
        Ok(self.topics.partitions(&*self.link.from.client.metadata().await?))
    }

    /// Its `offset_sync`, if that places any groups.
    pub fn group_sync(&self) -> Option<&OffsetSync> {
        self.sync.as_ref().filter(|sync| !sync.groups.is_empty())
    }

    /// The partitions that are held, as far as the target's state has been read. The source may be down.
    pub async fn held(&self) -> Result<BTreeMap<PartitionKey, Held>> {
        let link = &self.link;
        let source = link.to.remembered_id(&link.pipeline, link.from.name()).await?;
        let is_ours = |key: &HeldKey| {
            key.pipeline == link.pipeline
                && Some(&key.lane.reader) == source.as_ref()
                && self.topics.covers(&key.lane.topic)
        };
        let held = link.to.state.gather(|view| {
            let held = view.held.iter().filter(|(key, _)| is_ours(key));
            held.map(|(key, held)| {
                (PartitionKey { topic: key.lane.topic.clone(), index: key.lane.index }, held.clone())
            })
            .collect()
        });
        Ok(held.into_iter().collect())
    }

    /// As far as the target's state has been read.
    pub fn pulses(&self) -> Result<Pulses> {
        Pulses::read(&self.link, &self.worker_group)
    }

    /// The checkpoint that a partition's next lane would find.
    pub async fn checkpoint(&self, partition: &Partition) -> Result<Option<Saved>> {
        self.or_progress(self.store.peek(partition).await?, partition).await
    }

    /// Changes a checkpoint as a worker does, under a claim, so it is safe beside running workers. `None` leaves it.
    pub async fn change_checkpoint(
        &self,
        partition: &Partition,
        change: impl Fn(Option<Saved>) -> Result<Option<Saved>>,
    ) -> Result<()> {
        keep_trying(async || {
            let mut claim = self.store.claim_from(partition, false).await?;
            let Some(saved) = change(self.or_progress(claim.saved, partition).await?)? else { return Ok(()) };
            claim.tracker.commit(&Receipt { saved, placements: Vec::new() }).await
        })
        .await
    }

    /// Takes a partition from another pipeline.
    pub async fn take_over(&self, partition: &Partition) -> Result<()> {
        keep_trying(async || self.store.claim_from(partition, true).await.map(drop)).await
    }

    async fn or_progress(&self, saved: Option<Saved>, partition: &Partition) -> Result<Option<Saved>> {
        if saved.is_some() { Ok(saved) } else { self.progress.load(partition).await }
    }
}

async fn keep_trying(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.is::<Passing>() => {}
            result => return result,
        }
    }
    attempt().await
}
