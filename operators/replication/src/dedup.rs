//! `dedup`: drops, unopened, the copies that came from other clusters of the mesh.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use twinlog_engine::batch::Batch;
use twinlog_engine::operator::{LaneInfo, Operator, Partition, Transform};
use twinlog_engine::pipeline::{Config, Place, Problem};
use twinlog_engine::run::Share;
use twinlog_engine::{Result, async_trait};

use crate::link_id::{LinkId, Origin};
use crate::sites::{Site, check_cluster};
use crate::source::KafkaSourceConfig;
use crate::state::PIPELINE_SLOT;

/// How long a cluster that is down may delay the start of links that do not use it.
const WAIT_FOR_ID: Duration = Duration::from_secs(1);

/// Drops the copies that twinlog wrote from other clusters, so that each record is carried by its origin's links only.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DedupConfig {
    /// What makes a record a duplicate.
    by: By,
    /// The clusters whose copies are dropped.
    drop: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum By {
    /// The cluster that it was first written to.
    Origin,
}

impl Config for DedupConfig {
    type Node = Dedup;

    fn check(&self, place: &Place) -> Vec<Problem> {
        let unknown = self.drop.iter().filter_map(|name| check_cluster(place, "drop", name));
        unknown.chain(KafkaSourceConfig::check_feeds(place, "by")).collect()
    }

    fn build(&self, place: &Place) -> Result<Dedup> {
        let By::Origin = self.by;
        Ok(Dedup {
            pipeline: place.pipeline().to_owned(),
            source: Site::named(place, &KafkaSourceConfig::feeding(place)?.cluster)?,
            dropped: self.drop.iter().map(|name| Site::named(place, name)).collect::<Result<_>>()?,
            origins: watch::Sender::new(None),
        })
    }
}

pub struct Dedup {
    pipeline: String,
    source: Site,
    dropped: Vec<Site>,
    origins: watch::Sender<Option<Vec<Origin>>>,
}

impl Dedup {
    /// A link records its cluster's id on the target before it copies, so a cluster that is down is still known.
    async fn id_of(&self, site: &Site) -> Option<Arc<str>> {
        match timeout(WAIT_FOR_ID, site.client.metadata()).await {
            Ok(Ok(metadata)) => Some(metadata.cluster_id.clone()),
            _ => self.source.remembered_id(&self.pipeline, site.name()).await.ok()?,
        }
    }

    /// The ids of the pipeline's clusters that have been replaced. Only `rebuild` carries their records on.
    async fn former_ids(&self) -> Result<Vec<Arc<str>>> {
        if !self.source.state.catch_up_if_allowed(PIPELINE_SLOT).await? {
            return Ok(Vec::new());
        }
        self.source.state.read(PIPELINE_SLOT, |view| view.former_ids_in(&self.pipeline))
    }
}

#[async_trait]
impl Operator for Dedup {
    type Lane = DropCopies;

    async fn open(&self, _: &LaneInfo) -> Result<DropCopies> {
        let mut origins = self.origins.subscribe();
        origins.wait_for(Option::is_some).await?;
        Ok(DropCopies(origins))
    }

    async fn serve(&self, _: &Share) -> Result<()> {
        loop {
            let ids = join_all(self.dropped.iter().map(|site| self.id_of(site))).await;
            let former = self.former_ids().await?;
            self.origins.send_replace(Some(ids.iter().flatten().chain(&former).map(|id| Origin::of(id)).collect()));
            if ids.iter().all(Option::is_some) {
                return Ok(());
            }
            sleep(WAIT_FOR_ID / 4).await;
        }
    }
}

pub struct DropCopies(watch::Receiver<Option<Vec<Origin>>>);

impl Transform for DropCopies {
    fn apply(&mut self, batch: &mut Batch, partition: &Partition) -> Result<()> {
        let origins = self.0.borrow();
        let is_dropped = |link: LinkId| origins.iter().flatten().any(|origin| *origin == link.origin);
        batch.retain_chunks(|header| !LinkId::read(header.producer_id, &partition.cluster).is_some_and(is_dropped));
        Ok(())
    }
}
