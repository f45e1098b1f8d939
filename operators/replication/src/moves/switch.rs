//! `twinlog switch`: a planned move.
//!
//! Offsets are committed while the new side is still a standby, and only then does it become the active one.
//! So an interrupted switch leaves each group either where it was or moved, and can be run again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use serde::Serialize;
use tokio::time::{Instant, sleep};
use twinlog_engine::pipeline::{Patterns, Pipeline, Unknown};
use twinlog_engine::{Error, Offset, Result};

use super::itinerary::{Itinerary, Leg};
use super::{Moved, commit_all, name_groups};
use crate::mesh::Mesh;
use crate::offset_sync::Survey;
use crate::route::Route;
use crate::sites::Site;
use crate::state::{Entry, GroupKey};

const POLL: Duration = Duration::from_millis(200);
/// Once a move is safe, it waits this much longer for the runs that would make its replay least and exact.
const WAIT_FOR_RUNS: Duration = Duration::from_secs(3);
/// A worker's commit that was already on its way lands within this time.
const WAIT_FOR_WORKERS: Duration = Duration::from_millis(150);
const READ_BACKS: usize = 3;

pub struct Request<'a> {
    pub groups: &'a Patterns,
    pub to: &'a str,
    /// The cluster whose position counts for a group that is in conflict.
    pub from: Option<&'a str>,
    pub timeout: Duration,
    /// For all groups together.
    pub max_replay: Option<u64>,
    pub max_skip: u64,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub to: String,
    /// How many unread records the new side does not have.
    pub skip: Offset,
    pub replay: Offset,
    /// Whether the links had caught up far enough for the replay to be counted, and not estimated.
    pub is_exact: bool,
    /// Why groups were not moved.
    pub blocked: Vec<String>,
    /// Whether any offsets were written.
    pub has_moved: bool,
    pub groups: Vec<GroupMove>,
}

#[derive(Serialize)]
pub struct GroupMove {
    pub group: Arc<str>,
    pub replay: Offset,
    /// Whether it had nothing to move.
    pub was_there: bool,
    pub partitions: Vec<Moved>,
}

/// `on_wait` hears what the switch is waiting for, whenever that changes.
pub async fn switch(pipeline: &Pipeline, request: &Request<'_>, on_wait: impl FnMut(&str)) -> Result<Report> {
    let (deadline, mesh, to) = (Instant::now() + request.timeout, Mesh::of(pipeline)?, request.to);
    let (site, mut routes) = (mesh.site(to)?, mesh.routes_to(to));
    request.from.map(|from| mesh.site(from)).transpose()?;
    routes.retain(|route| route.group_sync().is_some());
    if routes.is_empty() {
        return Err(Unknown::because(format!("the pipeline syncs no groups to {to}; set `groups`")).into());
    }
    // The groups on a third cluster that is down are obstacles, and the others can still move.
    let mut down = mesh.load().await;
    let first_source = routes[0].link.from.name();
    routes.retain(|route| !down.contains_key(route.link.from.name()));
    if let Some(error) = down.remove(to).or(down.remove(first_source).filter(|_| routes.is_empty())) {
        return Err(error.context("a planned move needs both clusters; after a disaster, use `twinlog failover`"));
    }
    for route in &routes {
        route.link.check_ids().await?;
    }

    let (itinerary, waiting_for) = wait_until_ready(&routes, request, deadline, on_wait).await?;
    let mut report = Report::new(&itinerary, request);
    report.blocked.extend(waiting_for.map(|what| format!("timed out waiting for {what}")));
    if mesh.lost_at(to).is_some() {
        report.blocked.push(format!("{to} was declared lost; run `twinlog rejoin` first"));
    }
    if let Some(most) = request.max_replay.filter(|most| report.replay.unsigned_abs() > *most) {
        report.blocked.push(format!("the replay of {} records is above the limit of {most}", report.replay));
    }
    let skipping = name_groups(itinerary.groups_where(|leg| leg.skip > 0));
    if let Some(groups) = skipping.filter(|_| report.skip.unsigned_abs() > request.max_skip) {
        let skip = report.skip;
        report.blocked.push(format!(
            "{groups} would skip {skip} records that have expired on {to} or were never copied; read past them first, \
             or allow it with --max-skip"
        ));
    }
    if report.blocked.is_empty() && !request.dry_run {
        let failures = carry_out(site, &itinerary).await?;
        report.blocked.extend(failures.iter().map(|(group, error)| format!("group {group}: {error:#}")));
        report.has_moved = true;
    }
    Ok(report)
}

/// Returns the last look, and what it was still waiting for at the deadline.
async fn wait_until_ready(
    routes: &[&Route],
    request: &Request<'_>,
    deadline: Instant,
    mut on_wait: impl FnMut(&str),
) -> Result<(Itinerary, Option<String>)> {
    let mut last = Itinerary::look(routes, request, None).await?;
    Unknown::check_matches("group", request.groups, last.known.iter().map(String::as_str))?;
    let (mut told, mut safe_since) = (String::new(), None);
    loop {
        sleep(POLL).await;
        // A drill does not chase the groups that are still reading.
        let now = Itinerary::look(routes, request, request.dry_run.then_some(&last)).await?;
        let running = name_groups(now.running.iter().map(|group| &**group)).filter(|_| !request.dry_run);
        let is_committing = !request.dry_run && !now.commits().eq(last.commits());
        let waiting_for =
            (running.map(|groups| format!("the members of {groups} to leave")))
                .or(is_committing.then(|| "the commits to stop".to_owned()))
                .or(name_groups(now.groups_where(|leg| !leg.has_copied))
                    .map(|groups| format!("the copy to pass {groups}")));
        safe_since = safe_since.or(Some(Instant::now())).filter(|_| waiting_for.is_none());
        let is_final = now.legs.values().all(|leg| leg.is_final);
        let is_ready = safe_since.is_some_and(|since| is_final || since.elapsed() >= WAIT_FOR_RUNS);
        let is_stuck = !now.obstacles.is_empty() && !last.obstacles.is_empty();
        if is_stuck || is_ready && now.obstacles.is_empty() || Instant::now() >= deadline {
            return Ok((now, waiting_for.filter(|_| !is_stuck)));
        }
        if let Some(what) = waiting_for.filter(|what| *what != told) {
            on_wait(&what);
            told = what;
        }
        last = now;
    }
}

/// Returns the groups that failed.
async fn carry_out(site: &Site, itinerary: &Itinerary) -> Result<BTreeMap<Arc<str>, Error>> {
    let legs = &itinerary.legs;
    let record = |key: &GroupKey, record: &_| (key.slot(), Entry::Group(key.clone(), Clone::clone(record)));
    let commit = |(key, leg): (&GroupKey, &Leg)| (key.group.clone(), leg.commit.clone());

    site.state.write_all(legs.iter().map(|(key, leg)| record(key, &leg.before))).await?;
    let mut failures = commit_all(site, legs.iter().map(commit)).await;
    let moved: Vec<_> = legs.iter().filter(|(key, _)| !failures.contains_key(&key.group)).collect();
    let arrivals = moved.iter().flat_map(|&(key, leg)| {
        [record(key, &leg.after), (key.slot(), Entry::Arrival(key.clone(), leg.arrival.clone()))]
    });
    let rulings = itinerary.stays.iter().filter_map(|(key, stay)| Some(record(key, stay.ruling.as_ref()?)));
    site.state.write_all(arrivals.chain(rulings)).await?;

    for attempts_left in (0..READ_BACKS).rev() {
        sleep(WAIT_FOR_WORKERS).await;
        let mut survey = Survey::list(site).await?;
        survey.read_offsets(&moved.iter().map(|(key, _)| key.group.clone()).collect()).await;
        // Consumers that have started already may have read on.
        let differs = |(key, leg): &(&GroupKey, &Leg)| {
            survey.commits.get(key) != Some(&leg.commit) && !survey.has_members(&key.group)
        };
        let wrong: Vec<_> = moved.iter().copied().filter(differs).collect();
        if wrong.is_empty() || attempts_left == 0 {
            let unread = || anyhow!("its offsets on {} do not read back as they were written", site.name());
            failures.extend(wrong.iter().map(|(key, _)| (key.group.clone(), unread())));
            break;
        }
        commit_all(site, wrong.into_iter().map(commit)).await;
    }
    Ok(failures)
}

impl Report {
    fn new(itinerary: &Itinerary, request: &Request) -> Self {
        let unmoved = |group: &Arc<str>| {
            (group.clone(), GroupMove { group: group.clone(), replay: 0, was_there: true, partitions: Vec::new() })
        };
        let mut groups: BTreeMap<_, _> = itinerary.wanted.iter().map(unmoved).collect();
        let legs = itinerary.legs.iter().map(|(key, leg)| (key, &leg.arrival, false));
        let stays = itinerary.stays.iter().filter_map(|(key, stay)| Some((key, stay.arrival.as_ref()?, true)));
        for (key, arrival, was_there) in legs.chain(stays) {
            let group = groups.get_mut(&key.group).expect("only wanted groups have positions");
            group.replay += arrival.replay.unwrap_or(0);
            group.was_there &= was_there;
            group.partitions.push(Moved::new(key, arrival));
        }
        Self {
            dry_run: request.dry_run,
            to: request.to.to_owned(),
            skip: itinerary.legs.values().map(|leg| leg.skip).sum(),
            replay: groups.values().map(|group| group.replay).sum(),
            is_exact: itinerary.legs.values().all(|leg| leg.is_final),
            blocked: itinerary
                .obstacles
                .iter()
                .map(|(group, error)| format!("group {group}: {}", error.root_cause()))
                .collect(),
            has_moved: false,
            groups: groups.into_values().collect(),
        }
    }
}
