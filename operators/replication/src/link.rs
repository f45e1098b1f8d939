//! One direction of a pipeline, and the checks that come before it writes anything.

use std::sync::Arc;

use anyhow::{bail, ensure};
use twinlog_engine::Result;
use twinlog_engine::pipeline::Place;
use twinlog_kafka::Metadata;

use crate::link_id::Origin;
use crate::sites::Site;
use crate::state::{Entry, PIPELINE_SLOT, SiteKey, passing};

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

    /// Checks that the two addresses lead to the clusters that they did before. It comes before any write.
    pub async fn verify(&self) -> Result<()> {
        let (from, to) = self.metadata().await?;
        let (from_name, to_name) = (self.from.name(), self.to.name());
        ensure!(
            Origin::of(&from.cluster_id) != Origin::of(&to.cluster_id),
            "{from_name} (cluster id {}) and {to_name} (cluster id {}) cannot be told apart; check their addresses",
            from.cluster_id,
            to.cluster_id
        );
        let sides = [(from_name, &from.cluster_id), (to_name, &to.cluster_id)];
        let source_was = self.to.remembered_id(&self.pipeline, from_name).await?;
        // Either address may lead to the cluster that has the record.
        for (site, (name, is)) in [&self.from, &self.to].into_iter().flat_map(|site| sides.map(|side| (site, side))) {
            let was = site.remembered_id(&self.pipeline, name).await;
            // A one-way link needs no right to read its source's state.
            let was = if std::ptr::eq(site, &self.to) { was? } else { was.unwrap_or(None) };
            if let Some(was) = was.filter(|was| was != is) {
                bail!(
                    "{name} had cluster id {was} and now has {is}; check its address, or give it a new name in the \
                     file if it was replaced"
                );
            }
        }
        self.to.state.create().await?;
        if source_was.is_none() {
            let key = SiteKey { pipeline: self.pipeline.clone(), name: from_name.to_owned() };
            self.to.state.write(PIPELINE_SLOT, vec![Entry::Site(key, from.cluster_id.clone())]).await?;
        }
        Ok(())
    }
}
