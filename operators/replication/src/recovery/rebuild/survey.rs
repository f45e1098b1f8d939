//! Finds what a cluster has lost. It changes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{bail, ensure};
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_kafka::{Isolation, Place};

use super::{Rebuild, Refill};
use crate::link_id::Origin;
use crate::mesh::{Mesh, Refusal};
use crate::mirror::Position;
use crate::route::Route;
use crate::sites::Site;
use crate::state::{PIPELINE_SLOT, PartitionKey, SiteKey, TopicIds, View};
use crate::topic_sync::unfit_for_copies;

impl<'a> Rebuild<'a> {
    /// Also returns whether any cluster knows this one under another id.
    pub(super) async fn new(mesh: &'a Mesh, pipeline: &str, site: &'a Site, donor: &'a Site) -> Result<(Self, bool)> {
        let (key, id) = (SiteKey { pipeline: pipeline.to_owned(), name: site.name().to_owned() }, id_of(site).await?);
        let (mut ids, mut has_new_id) = (BTreeSet::new(), false);
        for other in mesh.sites.values().filter(|other| other.name() != site.name()) {
            let (name, other_name) = (site.name(), other.name());
            ensure!(
                Origin::of(&id) != Origin::of(&id_of(other).await?),
                "{name} and {other_name} cannot be told apart; check their addresses"
            );
            let known = |view: &View| (view.sites.get(&key).cloned(), view.former_ids.get(&key).cloned());
            let (last, former) = other.state.read(PIPELINE_SLOT, known)?;
            has_new_id |= last.as_ref().is_some_and(|last| *last != id);
            ids.extend(former.into_iter().flatten().chain(last).filter(|former| *former != id));
        }
        Ok((Self { mesh, site, donor, key, ids: ids.into_iter().chain([id]).collect() }, has_new_id))
    }

    /// `None` if the cluster has lost nothing of this partition.
    pub(super) async fn refill_of(&self, route: &'a Route, source: &'a Partition) -> Result<Option<Refill<'a>>> {
        let offset = |place| self.donor.client.offset(source, place);
        // Before the checkpoints, so that a link which has saved none has no copy below the end.
        let (start, end) = tokio::try_join!(offset(Place::Start), offset(Place::End(Isolation::Uncommitted)))?;
        let former_ids = self.donor.state.read(PIPELINE_SLOT, |view| view.former_ids_in(&self.key.pipeline))?;
        let mut orphans: Vec<_> = former_ids.iter().chain(self.former_ids()).map(|id| (Origin::of(id), end)).collect();
        for inbound in self.mesh.routes_to(self.donor.name()).into_iter().filter(|it| it.topics.covers(&source.topic)) {
            let origin = inbound.link.from.client.metadata().await?;
            let original = origin.partition(&source.topic, source.index);
            let position = match &original {
                Some(original) => position_in(inbound.checkpoint(original).await?.as_ref())?,
                None => None,
            };
            let topics = original.map(|original| TopicIds { source: original.topic_id, target: source.topic_id });
            let current = position.as_ref().filter(|position| Some(position.topics) == topics);
            orphans.push((Origin::of(&origin.cluster_id), current.map_or(end, |position| position.first_mark)));
        }
        orphans.retain(|(_, below)| *below > start);
        let is_needed = match position_in(route.checkpoint(source).await?.as_ref())? {
            Some(position) => self.has_lost_copies(&position, source),
            None => match self.site.client.metadata().await?.partition(&source.topic, source.index) {
                Some(target) => !self.former_ids().is_empty() || route.link.has_orphans(source, &target).await?,
                None => true,
            },
        };
        Ok(is_needed.then_some(Refill { route, source, start, end, orphans }))
    }

    /// Refuses a refill that would leave records out.
    pub(super) async fn check(&self, Refill { route, source, .. }: &Refill<'_>) -> Result<()> {
        let (key, name, donor) = (PartitionKey::of(source), self.site.name(), self.donor.name());
        let refilled = self.donor.state.read(key.slot(), |view| view.orphans.get(&key).cloned())?;
        // Such records look like the third cluster's, which would drop them as copies.
        if refilled
            .is_some_and(|it| it.topic == source.topic_id && it.donor.is_some_and(|third| !self.ids.contains(&third)))
        {
            bail!(Refusal(format!(
                "{} on {donor} was itself refilled from another cluster, so rebuild from that one",
                key.topic
            )));
        }
        if source.index == 0
            && let Some(flaw) = unfit_for_copies(&route.link, &key.topic).await?
        {
            bail!(Refusal(format!("{} on {name} {flaw}; make it like that on {donor}, or delete it", key.topic)));
        }
        Ok(())
    }

    pub(super) fn former_ids(&self) -> &[Arc<str>] {
        &self.ids[..self.ids.len() - 1]
    }

    pub(super) fn has_lost_copies(&self, position: &Position, source: &Partition) -> bool {
        let metadata = self.site.client.last_metadata().expect("the cluster has answered");
        position.cluster != metadata.cluster_id
            || metadata.topics.get(&source.topic).is_none_or(|topic| topic.id != position.topics.target)
    }
}

async fn id_of(site: &Site) -> Result<Arc<str>> {
    Ok(site.client.metadata().await?.cluster_id.clone())
}

pub(super) fn position_in(saved: Option<&Saved>) -> Result<Option<Position>> {
    saved.map_or(Ok(None), Position::within)
}
