//! `twinlog adopt mm2`: turns what a stopped MirrorMaker 2 has copied into first checkpoints.
//!
//! Everything is worked out before anything is saved, since a topic with some checkpoints no longer looks as if another
//! mirror had copied it. A partition that has a checkpoint is left alone. `docs/mirrormaker.md` has the rules.

mod align;
mod beginning;
mod compare;
mod connect;
mod flow;
mod history;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use futures::future::try_join_all;
use serde::Serialize;
use twinlog_engine::pipeline::{Pipeline, Unknown};
use twinlog_engine::{Offset, Result};

use self::beginning::Beginning;
use self::flow::Flow;
use crate::Refusal;
use crate::route::Route;

pub struct Request {
    /// Set if MirrorMaker ran on a Connect cluster.
    pub connect: Option<ConnectTopics>,
    /// The group of its workers, if that is known or is not the usual one.
    pub group: Option<String>,
    /// Leaves out what it copied from other clusters.
    pub from: Option<String>,
    /// Whether to go on where the logs cannot confirm its offsets.
    pub trust_offsets: bool,
    pub dry_run: bool,
}

pub struct ConnectTopics {
    pub offsets: String,
    pub status: String,
}

#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    /// Whether doubts keep anything from being saved.
    pub refused: bool,
    pub partitions: Vec<Adopted>,
    /// Topics that MirrorMaker copied, and the pipeline does not cover.
    pub left_out: BTreeSet<Arc<str>>,
    /// Topics that are on both sides, with no sign of which was copied to which.
    pub undecided: BTreeSet<Arc<str>>,
}

/// Where one link begins in one partition.
#[derive(Default, Serialize)]
pub struct Adopted {
    pub from: String,
    pub to: String,
    pub topic: Arc<str>,
    pub partition: i32,
    /// Whether it is the side that MirrorMaker wrote to, so that `start` lies past the copies.
    pub reads_copies: bool,
    /// The last offset that MirrorMaker recorded as copied.
    pub stored: Option<Offset>,
    pub start: Offset,
    /// The records between the two, which it had copied without recording it.
    pub beyond_stored: u64,
    /// Records from `start` on that the target has already.
    pub duplicates: u64,
    /// Groups whose place among the copies was not found, so that they would move to the log's start.
    pub groups_at_start: BTreeSet<Arc<str>>,
    pub doubt: Option<String>,
}

pub async fn adopt(pipeline: &Pipeline, request: &Request) -> Result<Report> {
    let routes = Route::all(pipeline)?;
    let flows = stopped_flows(&routes, request).await?;
    let (copied, undecided) = directions(&flows)?;
    let plans = try_join_all(copied.into_iter().map(|(flow, topic)| flow.plan(topic))).await?;
    let beginnings: Vec<_> = plans.into_iter().flatten().collect();

    let refused = !request.trust_offsets && beginnings.iter().any(|beginning| beginning.report.doubt.is_some());
    if !refused && !request.dry_run {
        for route in routes.iter().filter(|route| beginnings.iter().any(|it| std::ptr::eq(it.route, *route))) {
            route.link.verify().await?;
        }
        let saved = try_join_all(beginnings.iter().map(Beginning::save)).await;
        saved.context("only some partitions were adopted; run this again before any worker starts")?;
    }
    let left_out =
        flows.iter().flat_map(|flow| flow.stored.keys().filter(|topic| flow.route.topics.omits(topic)).cloned());
    let partitions = beginnings.into_iter().map(|beginning| beginning.report).collect();
    Ok(Report { dry_run: request.dry_run, refused, partitions, left_out: left_out.collect(), undecided })
}

async fn stopped_flows<'a>(routes: &'a [Route], request: &Request) -> Result<Vec<Flow<'a>>> {
    let (from, connect) = (request.from.as_deref(), request.connect.as_ref());
    if let Some(from) = from {
        Unknown::check("cluster to read", from, routes.iter().map(|route| route.link.from.name()))?;
    }
    let (mut flows, mut searched) = (Vec::new(), Vec::new());
    for route in routes {
        route.link.check_ids().await?;
        // Every direction must have stopped, even one that is not adopted.
        let (link, stored) = (&route.link, connect::stored_offsets(&route.link, request).await?);
        match stored {
            _ if from.is_some_and(|from| from != link.from.name()) => {}
            Some(stored) => flows.push(Flow::new(route, routes, stored).await?),
            None => {
                let topic = connect::offsets_topic(link, connect);
                searched.push(format!("of the alias {} in {topic} on {}", link.from.name(), link.to.name()));
            }
        }
    }
    ensure!(
        !flows.is_empty(),
        Refusal(format!(
            "found no offsets {}; name the clusters as MirrorMaker 2 does, and for Kafka Connect give --offsets-topic",
            searched.join(", or ")
        ))
    );
    Ok(flows)
}

type Copied<'a, 'b> = Vec<(&'b Flow<'a>, &'b Arc<str>)>;

/// Each topic with the flows that copied it, and the topics for which that is not known.
fn directions<'a, 'b>(flows: &'b [Flow<'a>]) -> Result<(Copied<'a, 'b>, BTreeSet<Arc<str>>)> {
    let mut candidates = BTreeMap::<_, Vec<_>>::new();
    for flow in flows {
        flow.topics().into_iter().for_each(|topic| candidates.entry(topic).or_default().push(flow));
    }
    let (mut copied, mut undecided) = (Vec::new(), BTreeSet::new());
    for (topic, candidates) in candidates {
        let origins = |test: &dyn Fn(&Flow) -> bool| {
            let names = candidates.iter().filter(|flow| test(flow)).map(|flow| flow.route.link.from.name());
            Vec::from_iter(names.collect::<BTreeSet<_>>())
        };
        // MirrorMaker makes an offsets topic for a direction that only sends heartbeats, too.
        let origin = match (&origins(&|flow| flow.stored.contains_key(topic))[..], &origins(&|_| true)[..]) {
            ([origin], _) | ([], [origin]) => *origin,
            ([], _) => {
                undecided.insert(topic.clone());
                continue;
            }
            (several, _) => bail!(Refusal(format!(
                "MirrorMaker 2 has copied {topic} from {}; if it copied from all of them to the end, run this with --from for \
                 each, and otherwise only for the last",
                several.join(" and from ")
            ))),
        };
        copied
            .extend(candidates.iter().filter(|flow| flow.route.link.from.name() == origin).map(|flow| (*flow, topic)));
    }
    Ok((copied, undecided))
}
