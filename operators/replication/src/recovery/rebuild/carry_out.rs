//! Creates the topics, and sets the links to refill them.

use futures::future::try_join_all;
use twinlog_engine::operator::{Partition, SLOTS, Saved, Store};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::survey::position_in;
use super::{Rebuild, Refill, Report};
use crate::link_id::Origin;
use crate::mirror::start_over;
use crate::recovery::release;
use crate::route::Route;
use crate::sites::Site;
use crate::source::Cursor;
use crate::state::{Entry, LaneKey, Orphans, PIPELINE_SLOT, PartitionKey};
use crate::topic_sync::create_like_source;

impl Rebuild<'_> {
    /// What tells a second run that there is work left, the donor's checkpoints and the cluster's old id, changes last.
    pub(super) async fn carry_out(&self, refills: &[Refill<'_>], report: &Report) -> Result<()> {
        self.site.state.create().await?;
        let stores = self.mesh.sites.values().filter(|site| !self.mesh.routes_to(site.name()).is_empty());
        let stores: Vec<_> = stores.collect();
        for site in stores.iter().filter(|_| !self.former_ids().is_empty()) {
            site.state.write(PIPELINE_SLOT, vec![Entry::FormerIds(self.key.clone(), self.former_ids().into())]).await?;
            let is_void =
                |lane: &LaneKey| self.former_ids().contains(&lane.reader) && report.topics.contains(&lane.topic);
            for slot in 0..SLOTS {
                let void = site.state.read(slot, |view| view.lane_keys(is_void))?;
                site.state.write_all(void.into_iter().map(|key| (slot, Entry::Removed(key)))).await?;
            }
        }
        let missing =
            refills.iter().filter(|refill| refill.source.index == 0 && report.created.contains(&refill.source.topic));
        try_join_all(missing.map(|refill| create_like_source(&refill.route.link, &refill.source.topic))).await?;
        self.site.client.fresh_metadata().await?;

        try_join_all(refills.iter().map(async |refill| {
            try_join_all(stores.iter().map(|site| self.note_orphans(site, refill))).await?;
            self.restart_other_links(refill.source).await?;
            self.restart(refill.route, refill.source, &refill.orphans).await
        }))
        .await?;

        for route in self.mesh.routes_from(self.site.name()) {
            let id = self.ids.last().expect("the present id").clone();
            route.link.to.state.write(PIPELINE_SLOT, vec![Entry::Site(self.key.clone(), id)]).await?;
            if !report.needs_rejoin {
                release(&route.link).await?;
            }
        }
        Ok(())
    }

    async fn note_orphans(&self, site: &Site, refill: &Refill<'_>) -> Result<()> {
        let (key, metadata) = (PartitionKey::of(refill.source), site.client.metadata().await?);
        let Some(topic) = metadata.topics.get(&key.topic).map(|topic| topic.id) else { return Ok(()) };
        let orphans = match metadata.partition(&key.topic, key.index) {
            _ if site.name() == self.site.name() => {
                Orphans { topic, donor: Some(refill.source.cluster.clone()), below: refill.end }
            }
            Some(here) => Orphans {
                topic,
                donor: None,
                below: site.client.offset(&here, Place::End(Isolation::Uncommitted)).await?,
            },
            None => return Ok(()),
        };
        site.state.write(key.slot(), vec![Entry::Orphans(key, orphans)]).await
    }

    /// Those from third clusters, and those out of the rebuilt one, which would otherwise wait for `start`.
    async fn restart_other_links(&self, like: &Partition) -> Result<()> {
        for route in self.mesh.routes.iter().filter(|route| route.topics.covers(&like.topic)) {
            let (from, to) = (route.link.from.name(), route.link.to.name());
            let Some(source) = route.link.from.client.metadata().await?.partition(&like.topic, like.index) else {
                continue;
            };
            if to == self.site.name() && from != self.donor.name() {
                self.restart(route, &source, &[]).await?;
            } else if from == self.site.name() {
                let start = route.link.from.client.offset(&source, Place::Start).await?;
                route
                    .change_checkpoint(&source, |saved| {
                        saved.is_none().then(|| start_over(None, &source, start, 0)).transpose()
                    })
                    .await?;
            }
        }
        Ok(())
    }

    /// Sends a lane into the cluster back to its source's earliest record, unless it has begun again already.
    async fn restart(&self, route: &Route, source: &Partition, orphans: &[(Origin, Offset)]) -> Result<()> {
        let start = route.link.from.client.offset(source, Place::Start).await?;
        let change = |saved: Option<Saved>| {
            if position_in(saved.as_ref())?.is_some_and(|position| !self.has_lost_copies(&position, source)) {
                return Ok(None);
            }
            let mut saved = start_over(saved, source, start, 0)?;
            Cursor::after_jump(&mut saved, |cursor| cursor.orphans = orphans.into())?;
            Ok(Some(saved))
        };
        route.change_checkpoint(source, change).await?;
        route.store.set_held(source, None).await
    }
}
