//! `twinlog failover`: after a disaster. It needs only the survivor.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, bail};
use serde::Serialize;
use twinlog_engine::Result;
use twinlog_engine::pipeline::Pipeline;

use super::rehome::rehome;
use crate::clock;
use crate::mesh::{Mesh, Refusal, answers};
use crate::remedy::Remedy;
use crate::route::Route;
use crate::state::{Entry, PIPELINE_SLOT};
use crate::status::STALE_AGE;

pub struct Request<'a> {
    pub lost: &'a str,
    pub to: &'a str,
    /// Go on even if the lost cluster answers.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    /// What the lost cluster's address shows now.
    pub seen: String,
    /// When a worker last heard from the lost cluster, and how many of the records that it had then are uncopied.
    pub last_contact: Option<String>,
    pub uncopied: Option<u64>,
    /// How long before that the groups were last synced.
    pub offsets_age_seconds: Option<f64>,
    /// How many groups were moved.
    pub placed: usize,
    /// Those among them that had no synced position in some partition.
    pub at_earliest: BTreeSet<Arc<str>>,
    pub exceptions: Vec<String>,
}

pub async fn failover(pipeline: &Pipeline, request: &Request<'_>) -> Result<Report> {
    let (&Request { lost, to, dry_run, .. }, mesh) = (request, Mesh::of(pipeline)?);
    let (routes, survivor) = (mesh.routes_between(lost, to)?, mesh.site(to)?);
    let (loaded, has_answered) = tokio::join!(mesh.load_site(survivor), answers(&mesh.sites[lost]));
    loaded?;
    let lost_id = survivor.remembered_id(pipeline.name(), lost).await?;
    let lost_id = lost_id
        .with_context(|| format!("this pipeline has never copied from {lost} to the cluster at {to}'s address"))?;
    let (is_alive, seen) = match has_answered {
        Ok(()) if mesh.sites[lost].client.metadata().await?.cluster_id == lost_id => (true, format!("{lost} answers")),
        Ok(()) => (false, format!("{lost}'s address leads to another cluster")),
        // A cluster that refuses a login is running.
        Err(error) => {
            (error.downcast_ref::<twinlog_kafka::Error>().is_some_and(|it| !it.is_passing()), error.to_string())
        }
    };
    if is_alive && !request.force {
        bail!(Refusal(format!("{seen}, so it is not lost; use `twinlog switch`, or add --force")));
    }

    let mut report = Report { dry_run, seen, ..Report::default() };
    // First, so that no worker places a group any more.
    for route in mesh.routes_from(lost).into_iter().filter(|_| !dry_run) {
        match (declare_lost(route).await, route.link.to.name()) {
            (Err(error), other) if other != to => {
                report
                    .exceptions
                    .push(format!("{other} was not told that {lost} is lost, so run this again later: {error:#}"));
            }
            (declared, _) => declared?,
        }
    }
    report.note_last_contact(&routes)?;
    let mut moved = BTreeSet::new();
    for route in routes {
        report.exceptions.extend(earlier_troubles(route).await?);
        let rehomed = rehome(route, std::slice::from_ref(&lost_id), |_| true, dry_run).await?;
        report.exceptions.extend(rehomed.exceptions());
        report.at_earliest.extend(rehomed.at_earliest);
        moved.extend(rehomed.moved);
    }
    Ok(Report { placed: moved.len(), ..report })
}

async fn declare_lost(route: &Route) -> Result<()> {
    let link = &route.link;
    answers(&link.to).await?;
    link.to.state.catch_up(PIPELINE_SLOT).await?;
    let at = link.lost_at()?.unwrap_or_else(SystemTime::now);
    link.to.state.write(PIPELINE_SLOT, vec![Entry::Lost(link.key_of(&link.from), at)]).await
}

/// The partitions that were held, and the groups that were not being synced.
async fn earlier_troubles(route: &Route) -> Result<BTreeSet<String>> {
    // A hold that only the outage itself caused says nothing new.
    let held = route.held().await?.into_iter().filter(|(_, held)| held.remedy != Remedy::Wait).map(|(key, held)| {
        format!(
            "{}/{} was held, so {} lacks its later records: {}",
            key.topic,
            key.index,
            route.link.to.name(),
            held.reason
        )
    });
    let pulses = route.pulses()?;
    let unsynced = pulses
        .current()
        .flat_map(|pulse| pulse.groups.laggards().iter().filter(|group| group.since + STALE_AGE < pulse.contact));
    let unsynced = unsynced.map(|group| {
        let (name, since, reason) =
            (&group.name, clock::text(group.since), group.reason.as_deref().unwrap_or_default());
        format!("group {name} had not been synced since {since}: {reason}")
    });
    Ok(unsynced.chain(held).collect())
}

impl Report {
    fn note_last_contact(&mut self, routes: &[&Route]) -> Result<()> {
        let pulses: Vec<_> = routes.iter().map(|route| route.pulses()).collect::<Result<_>>()?;
        let current = || pulses.iter().flat_map(|pulses| pulses.current());
        let Some(contact) = current().map(|pulse| pulse.contact).min() else { return Ok(()) };
        let synced = current().filter_map(|pulse| pulse.groups.rest).min();
        self.last_contact = Some(clock::text(contact));
        self.uncopied = Some(current().map(|pulse| pulse.uncopied).sum());
        self.offsets_age_seconds =
            synced.map(|synced| contact.duration_since(synced).unwrap_or_default().as_secs_f64());
        Ok(())
    }
}
