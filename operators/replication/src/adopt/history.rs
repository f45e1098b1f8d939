//! Runs for what MirrorMaker copied, so that a group which stands there need not go back to the log's start.
//!
//! Comparing all that a slow group has yet to read could take hours. So each group gets a *landmark*: a record just
//! below it whose copy is found by its timestamp. Between landmarks the runs are inexact.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::try_join_all;
use twinlog_engine::batch::Record;
use twinlog_engine::operator::{Placement, Run};
use twinlog_engine::{Offset, Result};

use super::log::{Log, digest};
use crate::route::Route;
use crate::runs::{Marks, Readers, Runs};
use crate::sites::Site;

/// How far below a group a landmark is looked for, in turn.
const STEPS_BACK: [Offset; 6] = [0, 2, 16, 256, 4096, 65_536];
/// How many other records may lie between a timestamp's place in a log and the record that is looked for.
const SEARCHED: usize = 1000;
const RUNS_KEPT: usize = 1024;

/// The synced groups that have an offset in each partition of one cluster.
#[derive(Default)]
pub(super) struct Positions(HashMap<(Arc<str>, i32), Vec<Position>>);

pub(super) type Position = (Arc<str>, Offset);

impl Positions {
    pub(super) async fn on(site: &Site, route: &Route) -> Result<Self> {
        let mut positions = Self::default();
        let Some(sync) = route.group_sync() else { return Ok(positions) };
        let groups = site.client.groups().await?.into_keys().filter(|group| sync.groups.covers(group));
        let read = async |group: String| anyhow::Ok((site.client.committed(&group).await?, Arc::<str>::from(group)));
        for (commits, group) in try_join_all(groups.map(read)).await? {
            for commit in commits {
                positions.0.entry((commit.topic, commit.index)).or_default().push((group.clone(), commit.offset));
            }
        }
        Ok(positions)
    }

    pub(super) fn within(&self, log: &Log) -> &[Position] {
        self.0.get(&(log.partition.topic.clone(), log.partition.index)).map_or(&[], Vec::as_slice)
    }
}

/// The runs of a link that has copied all below `next`, given the `exact` last ones and the groups on the two sides.
pub(super) async fn runs(
    [source, target]: [&Log<'_>; 2],
    next: Offset,
    exact: &[Run],
    groups: [&[Position]; 2],
) -> Result<Runs> {
    let end = Marks { source: next, target: target.offsets.end };
    let exact_from = exact.first().map_or(end, |run| Marks { source: run.source.start, target: run.target.start });
    let [on_source, on_target] =
        groups.map(|groups| Vec::from_iter(groups.iter().map(|(_, offset)| *offset).collect::<BTreeSet<_>>()));

    let from_source = on_source.iter().filter(|at| **at < exact_from.source).map(|at| (source, *at));
    let from_target = on_target.iter().filter(|at| **at < exact_from.target).map(|at| (target, *at));
    let mut landmarks = Vec::new();
    for (log, offset) in from_source.chain(from_target) {
        landmarks.extend(landmark_below([source, target], log, offset).await?);
    }
    landmarks.sort_unstable_by_key(|mark| std::cmp::Reverse(mark.source));

    let (mut runs, mut from) = (Vec::new(), exact_from);
    for mark in landmarks {
        if mark.source < from.source && mark.target < from.target {
            runs.push(Run { source: mark.source..from.source, target: mark.target..from.target, exact: false });
            from = mark;
        }
    }
    runs.reverse();
    runs.extend_from_slice(exact);
    let (mut all, partition) = (Runs::default(), target.partition.clone());
    // It takes all below the placement for one more inexact run.
    all.add(&Placement { partition, source: from.source..end.source, target: from.target..end.target, runs });
    all.thin(RUNS_KEPT, &Readers { source: on_source, target: on_target });
    Ok(all)
}

/// A record and its copy, of which the one in `log` lies at or below `offset`.
async fn landmark_below([source, target]: [&Log<'_>; 2], log: &Log<'_>, offset: Offset) -> Result<Option<Marks>> {
    for step in STEPS_BACK {
        let Some(near) = log.read(offset - step).next_committed().await? else { continue };
        let mark = landmark_since(source, target, near.timestamp).await?;
        let is_below = |mark: &Marks| offset >= if std::ptr::eq(log, source) { mark.source } else { mark.target };
        if mark.as_ref().is_some_and(is_below) || offset - step <= log.offsets.start {
            return Ok(mark);
        }
    }
    Ok(None)
}

/// The source offset of the target's first record, if that is a copy.
pub(super) async fn first_copied(source: &Log<'_>, target: &Log<'_>) -> Result<Option<Offset>> {
    let Some(first) = target.read(0).next_committed().await? else { return Ok(None) };
    find(source, &first, first.timestamp).await
}

async fn landmark_since(source: &Log<'_>, target: &Log<'_>, time: i64) -> Result<Option<Marks>> {
    let Some(original) = source.read(source.first_since(time).await?).next_committed().await? else { return Ok(None) };
    Ok(find(target, &original, time).await?.map(|copy| Marks { source: original.offset(), target: copy }))
}

/// The offset of a record's equal, which is no older than `time`.
async fn find(log: &Log<'_>, record: &Record, time: i64) -> Result<Option<Offset>> {
    let (mut others, wanted) = (log.read(log.first_since(time).await?), digest(record));
    for _ in 0..SEARCHED {
        let Some(other) = others.next_committed().await? else { break };
        if digest(&other) == wanted {
            return Ok(Some(other.offset()));
        }
    }
    Ok(None)
}
