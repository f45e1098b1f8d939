//! `twinlog rebuild`: refills a replaced cluster or a re-created topic.
//!
//! Every link into the cluster starts again from its source's earliest record. The link from the *donor* also carries
//! the *orphans*: the copies whose originals are gone, which no link would otherwise bring.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::ensure;
use futures::future::try_join_all;
use serde::Serialize;
use twinlog_engine::operator::{Partition, SLOTS, Saved, Store};
use twinlog_engine::pipeline::{Patterns, Pipeline, Unknown};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::release;
use crate::link_id::Origin;
use crate::mesh::Mesh;
use crate::mirror::{Position, start_over};
use crate::moves::rehome::rehome;
use crate::route::Route;
use crate::sites::Site;
use crate::source::Cursor;
use crate::state::{Entry, LaneKey, Orphans, PIPELINE_SLOT, PartitionKey, SiteKey, TopicIds, View};
use crate::topic_sync::create_like_source;

pub struct Request<'a> {
    pub cluster: &'a str,
    pub from: &'a str,
    pub topics: Option<&'a Patterns>,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    /// Whether the cluster has a new id, which running workers refuse.
    pub has_new_id: bool,
    /// The topics to refill, and those among them that had to be created.
    pub topics: BTreeSet<Arc<str>>,
    pub created: BTreeSet<Arc<str>>,
    /// How many offsets the donor has in them.
    pub records: Offset,
    /// How many other topics have lost nothing, or are being refilled already.
    pub intact: usize,
    /// How many groups are now active on the donor.
    pub groups: usize,
    /// Whether the cluster still counts as lost, since some of its own logs have survived.
    pub needs_rejoin: bool,
    pub exceptions: Vec<String>,
}

struct Rebuild<'a> {
    mesh: &'a Mesh,
    site: &'a Site,
    donor: &'a Site,
    /// The cluster's name in the state, and the ids that it has had, the present one last.
    key: SiteKey,
    ids: Vec<Arc<str>>,
}

pub async fn rebuild(pipeline: &Pipeline, request: &Request<'_>) -> Result<Report> {
    let (&Request { cluster, from, dry_run, .. }, mesh) = (request, Mesh::of(pipeline)?);
    let routes = mesh.routes_between(from, cluster)?;
    if let Some((_, error)) = mesh.load().await.pop_first() {
        return Err(error);
    }
    let (rebuild, has_new_id) = Rebuild::new(&mesh, pipeline.name(), &mesh.sites[cluster], &mesh.sites[from]).await?;
    let mut candidates = Vec::new();
    for route in routes {
        candidates.extend(route.partitions().await?.into_iter().map(|partition| (route, partition)));
    }
    if let Some(pattern) = request.topics {
        Unknown::check_matches("topic", pattern, candidates.iter().map(|(_, partition)| &*partition.topic))?;
        candidates.retain(|(_, partition)| pattern.matches(&partition.topic));
    }
    let found = try_join_all(candidates.iter().map(|(route, partition)| rebuild.refill_of(route, partition))).await?;
    let refills: Vec<_> = found.into_iter().flatten().collect();

    let existing = rebuild.site.client.metadata().await?;
    let topics: BTreeSet<_> = refills.iter().map(|refill| refill.source.topic.clone()).collect();
    let intact =
        BTreeSet::from_iter(candidates.iter().map(|(_, it)| &it.topic).filter(|topic| !topics.contains(*topic))).len();
    let is_lost = mesh.lost_at(cluster).is_some();
    let mut report = Report {
        dry_run,
        has_new_id,
        created: topics.iter().filter(|topic| !existing.topics.contains_key(*topic)).cloned().collect(),
        records: refills.iter().map(|refill| refill.end - refill.start).sum(),
        needs_rejoin: is_lost && !has_new_id && (intact > 0 || request.topics.is_some()),
        topics,
        intact,
        ..Report::default()
    };
    for route in mesh.routes_between(cluster, from).unwrap_or_default() {
        let rehomed = rehome(route, &rebuild.ids, |topic| report.topics.contains(topic), dry_run).await?;
        report.groups += rehomed.moved.len();
        report.exceptions.extend(
            rehomed
                .failures
                .iter()
                .map(|(group, error)| format!("group {group} was not placed: {}", error.root_cause())),
        );
    }
    if !dry_run {
        rebuild.carry_out(&refills, &report).await?;
    }
    Ok(report)
}

/// One partition of the donor that is to be copied again.
struct Refill<'a> {
    route: &'a Route,
    source: &'a Partition,
    start: Offset,
    end: Offset,
    orphans: Vec<(Origin, Offset)>,
}

impl<'a> Rebuild<'a> {
    /// Also returns whether any cluster knows this one under another id.
    async fn new(mesh: &'a Mesh, pipeline: &str, site: &'a Site, donor: &'a Site) -> Result<(Self, bool)> {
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
    async fn refill_of(&self, route: &'a Route, source: &'a Partition) -> Result<Option<Refill<'a>>> {
        let offset = |place| self.donor.client.offset(source, place);
        // Before the checkpoints, so that a link which has saved none has no copy below the end.
        let (start, end) = tokio::try_join!(offset(Place::Start), offset(Place::End(Isolation::Uncommitted)))?;
        let former_ids = self.donor.state.read(PIPELINE_SLOT, |view| view.former_ids_in(&self.key.pipeline))?;
        let mut orphans: Vec<_> = former_ids.iter().chain(self.former_ids()).map(|id| (Origin::of(id), end)).collect();
        let mut has_lost_own = false;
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
            has_lost_own |= inbound.link.from.name() == self.site.name()
                && current.is_none()
                && (position.is_some() || topics.is_none());
        }
        orphans.retain(|(_, below)| *below > start);
        let is_needed = match position_in(route.checkpoint(source).await?.as_ref())? {
            Some(position) => self.has_lost_copies(&position, source),
            None => has_lost_own || !self.former_ids().is_empty(),
        };
        Ok(is_needed.then_some(Refill { route, source, start, end, orphans }))
    }

    fn former_ids(&self) -> &[Arc<str>] {
        &self.ids[..self.ids.len() - 1]
    }

    fn has_lost_copies(&self, position: &Position, source: &Partition) -> bool {
        let metadata = self.site.client.last_metadata().expect("the cluster has answered");
        position.cluster != metadata.cluster_id
            || metadata.topics.get(&source.topic).is_none_or(|topic| topic.id != position.topics.target)
    }

    /// What tells a second run that there is work left, the donor's checkpoints and the cluster's old id, changes last.
    async fn carry_out(&self, refills: &[Refill<'_>], report: &Report) -> Result<()> {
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

async fn id_of(site: &Site) -> Result<Arc<str>> {
    Ok(site.client.metadata().await?.cluster_id.clone())
}

fn position_in(saved: Option<&Saved>) -> Result<Option<Position>> {
    saved.map_or(Ok(None), Position::within)
}
