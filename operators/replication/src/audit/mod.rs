//! `audit`: compares each link's source and target logs. It trusts none of twinlog's counters, and writes nothing.
//!
//! `docs/audit.md` says what it allows for.

mod compare;
mod keys;
mod log;
mod plan;
mod records;
mod report;

use std::cell::Cell;
use std::num::NonZeroU64;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use twinlog_engine::pipeline::{Patterns, Pipeline};
use twinlog_engine::{Offset, Result};

use self::log::{Expired, Throttle};
use self::plan::{Bounds, Job, Plan};
pub use self::report::*;
use crate::route::Route;

const PARTITIONS_AT_ONCE: usize = 8;
/// How often a partition is begun, if retention keeps overtaking the reader.
const ATTEMPTS: usize = 3;

pub struct Options {
    /// Leaves out older records, except in compacted topics.
    pub since: Option<Duration>,
    /// Narrows the pipeline's topics.
    pub topics: Option<Patterns>,
    /// Bytes a second, from all clusters together.
    pub max_rate: NonZeroU64,
    /// Whether the report holds the keys that differ, and their values.
    pub show_data: bool,
}

/// Audits every link. `progress` is told how many source offsets are done, and of how many.
pub async fn audit(pipeline: &Pipeline, options: &Options, progress: impl Fn(u64, u64)) -> Result<Report> {
    let (routes, throttle) = (Route::all(pipeline)?, Throttle::new(options.max_rate));
    let plans = join_all(routes.iter().map(|route| Plan::new(route, &routes, options, &throttle))).await;
    let bounds = plans.iter().flatten().flat_map(|plan| &plan.jobs).flat_map(|job| &job.bounds);
    let (total, done) = (bounds.map(|bounds| bounds.share_below(bounds.source_end)).sum(), Cell::new(0));
    let advance = |offsets| {
        done.update(|done| done + offsets);
        progress(done.get(), total);
    };

    let mut links = Vec::new();
    for (route, plan) in routes.iter().zip(plans) {
        let (partitions, error) = match plan {
            Ok(plan) => (audit_link(&plan, &advance).await, plan.failure.into_inner()),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        links.push(LinkReport::new(route.link.from.name(), route.link.to.name(), partitions, error));
    }
    Ok(Report::new(links))
}

async fn audit_link(plan: &Plan<'_>, advance: &dyn Fn(u64)) -> Vec<PartitionReport> {
    let jobs = stream::iter(plan.jobs.iter().take_while(|_| plan.failure.get().is_none()));
    let reports = jobs.map(async |job| {
        let tally = match &job.bounds {
            Ok(bounds) => audit_partition(plan, job, *bounds, advance).await,
            Err(error) => Err(error.clone()),
        };
        let tally = tally.unwrap_or_else(|error| Tally { error: Some(error), ..Tally::default() });
        PartitionReport { topic: job.partition.topic.clone(), partition: job.partition.index, tally }
    });
    let mut reports: Vec<_> = reports.buffer_unordered(PARTITIONS_AT_ONCE).collect().await;
    reports.sort_by_key(|report| (report.topic.clone(), report.partition));
    reports
}

async fn audit_partition(plan: &Plan<'_>, job: &Job, bounds: Bounds, advance: &dyn Fn(u64)) -> Result<Tally, String> {
    let done = Cell::new(0);
    let watcher = |offset| {
        let now = bounds.share_below(offset).max(done.get());
        advance(now - done.replace(now));
    };
    let mut tally = attempt(plan, job, bounds, &watcher).await;
    for _ in 1..ATTEMPTS {
        if tally.as_ref().is_err_and(|error| error.is::<Expired>()) {
            tally = attempt(plan, job, bounds, &watcher).await;
        }
    }
    watcher(bounds.source_end);
    // Each of the remaining partitions would take seconds to find that a cluster is gone.
    let link = &plan.route.link;
    if tally.is_err()
        && let Err(error) = tokio::try_join!(link.from.client.fresh_metadata(), link.to.client.fresh_metadata())
    {
        plan.failure.get_or_init(|| error.to_string());
    }
    tally.map_err(|error| format!("{error:#}"))
}

async fn attempt(plan: &Plan<'_>, job: &Job, bounds: Bounds, watcher: &dyn Fn(Offset)) -> Result<Tally> {
    let source = plan.source(&job.partition);
    match plan.target(&job.partition, bounds.policy).await? {
        None => records::count_as_missing(plan, &source, bounds).await,
        Some(target) if bounds.policy.is_compacted => keys::compare(plan, [&source, &target], bounds, watcher).await,
        Some(target) => records::compare(plan, [&source, &target], bounds, watcher).await,
    }
}
