//! One direction of a pipeline, and the checks that come before it writes anything.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{anyhow, bail, ensure};
use twinlog_engine::operator::Partition;
use twinlog_engine::pipeline::Place;
use twinlog_engine::{Error, Result};
use twinlog_kafka::Metadata;

use crate::link_id::Origin;
use crate::sites::Site;
use crate::state::{Entry, LaneKey, Orphans, PIPELINE_SLOT, PartitionKey, Published, SiteKey, passing};

/// One direction of a pipeline.
#[derive(Clone)]
pub struct Link {
    pub pipeline: String,
    pub from: Site,
    pub to: Site,
}

impl Link {
    pub fn between(place: &Place, from: &str, to: &str) -> Result<Self> {
        Ok(Self { pipeline: place.pipeline().to_owned(), from: Site::named(place, from)?, to: Site::named(place, to)? })
    }

    /// That of the source, and that of the target.
    pub async fn metadata(&self) -> Result<(Arc<Metadata>, Arc<Metadata>)> {
        tokio::try_join!(self.from.client.metadata(), self.to.client.metadata()).map_err(passing)
    }

    /// The key under which any cluster keeps what it knows of `site`.
    pub fn key_of(&self, site: &Site) -> SiteKey {
        SiteKey { pipeline: self.pipeline.clone(), name: site.name().to_owned() }
    }

    /// When a failover declared the source lost, as far as the target's state has been read.
    pub fn lost_at(&self) -> Result<Option<SystemTime>> {
        self.to.state.read(PIPELINE_SLOT, |view| view.lost.get(&self.key_of(&self.from)).copied())
    }

    /// Returns once the source is declared lost. Whatever takes anything from there must then stop.
    pub async fn lost(&self) -> Error {
        let key = self.key_of(&self.from);
        self.to.state.until(PIPELINE_SLOT, |view| view.lost.contains_key(&key)).await;
        self.loss()
    }

    pub async fn check_not_lost(&self) -> Result<()> {
        self.to.state.catch_up(PIPELINE_SLOT).await?;
        self.lost_at()?.map_or(Ok(()), |_| Err(self.loss()))
    }

    fn loss(&self) -> Error {
        let from = self.from.name();
        anyhow!("{from} was declared lost, so nothing is taken from there until `twinlog rejoin` or `rebuild`")
    }

    /// Checks that the link may run, and prepares its target. It comes before any other write.
    pub async fn verify(&self) -> Result<()> {
        self.check_not_lost().await?;
        self.check_ids().await?;
        self.to.state.create().await?;
        if self.to.remembered_id(&self.pipeline, self.from.name()).await?.is_none() {
            let entry = Entry::Site(self.key_of(&self.from), self.metadata().await?.0.cluster_id.clone());
            self.to.state.write(PIPELINE_SLOT, vec![entry]).await?;
        }
        Ok(())
    }

    /// Whether a partition of the source holds copies of records that the target, whose topic is `target`, has lost.
    /// Goes by the source's state, where the link may read that.
    pub async fn has_orphans(&self, source: &Partition, target: &Partition) -> Result<bool> {
        let (key, inbound) = (PartitionKey::of(source), LaneKey::mirrored(target));
        if !self.from.state.catch_up_if_allowed(key.slot()).await? {
            return Ok(false);
        }
        self.from.state.read(key.slot(), |view| {
            let published = view.lanes.get(&inbound).and_then(|lane| lane.published.as_ref());
            let is_void = |it: &Published| {
                it.topics.target == source.topic_id && it.topics.source != target.topic_id && it.runs.len() > 0
            };
            let is_noted = |it: &Orphans| it.topic == source.topic_id && it.donor.is_none();
            published.is_some_and(is_void) || view.orphans.get(&key).is_some_and(is_noted)
        })
    }

    /// Checks that the two addresses lead to the clusters that they did before.
    pub async fn check_ids(&self) -> Result<()> {
        let (from, to) = self.metadata().await?;
        let (from_name, to_name) = (self.from.name(), self.to.name());
        ensure!(
            Origin::of(&from.cluster_id) != Origin::of(&to.cluster_id),
            "{from_name} (cluster id {}) and {to_name} (cluster id {}) cannot be told apart; check their addresses",
            from.cluster_id,
            to.cluster_id
        );
        let sides = [(from_name, &from.cluster_id), (to_name, &to.cluster_id)];
        // Either address may lead to the cluster that has the record.
        for (site, (name, is)) in [&self.from, &self.to].into_iter().flat_map(|site| sides.map(|side| (site, side))) {
            let was = site.remembered_id(&self.pipeline, name).await;
            // A one-way link needs no right to read its source's state.
            let was = if std::ptr::eq(site, &self.to) { was? } else { was.unwrap_or(None) };
            if let Some(was) = was.filter(|was| was != is) {
                bail!(
                    "{name} had cluster id {was} and now has {is}; check its address, or run `twinlog rebuild` if it \
                     was replaced"
                );
            }
        }
        Ok(())
    }
}
