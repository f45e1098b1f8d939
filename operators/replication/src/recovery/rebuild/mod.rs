//! `twinlog rebuild`: refills a replaced cluster or a re-created topic.
//!
//! Every link into the cluster starts again from its source's earliest record. The link from the *donor* also carries
//! the *orphans*: the copies whose originals are gone, which no link would otherwise bring.

mod carry_out;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use serde::Serialize;
use twinlog_engine::operator::Partition;
use twinlog_engine::pipeline::{Patterns, Pipeline, Unknown};
use twinlog_engine::{Offset, Result};

use crate::link_id::Origin;
use crate::mesh::Mesh;
use crate::moves::rehome::rehome;
use crate::route::Route;
use crate::sites::Site;
use crate::state::SiteKey;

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

/// One partition of the donor that is to be copied again.
struct Refill<'a> {
    route: &'a Route,
    source: &'a Partition,
    start: Offset,
    end: Offset,
    orphans: Vec<(Origin, Offset)>,
}

pub async fn rebuild(pipeline: &Pipeline, request: &Request<'_>) -> Result<Report> {
    let (&Request { cluster, from, dry_run, .. }, mesh) = (request, Mesh::of(pipeline)?);
    mesh.site(cluster).and(mesh.site(from))?;
    let no_link = |unknown| Unknown::because(format!("{unknown}; list both under `between`, so that it does"));
    let routes = mesh.routes_between(from, cluster).map_err(no_link)?;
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
    try_join_all(refills.iter().map(|refill| rebuild.check(refill))).await?;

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
        report.exceptions.extend(rehomed.exceptions());
    }
    if !dry_run {
        rebuild.carry_out(&refills, &report).await?;
    }
    Ok(report)
}
