//! The commands that move consumer groups, or tell where one would land. They go by the same rules as group sync.

pub mod failover;
mod itinerary;
pub(crate) mod rehome;
pub mod switch;
pub mod translate;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use twinlog_engine::{Error, Offset};
use twinlog_kafka::Commit;

use crate::sites::Site;
use crate::state::{Arrival, GroupKey};

/// The record of one group's move in one partition.
#[derive(Clone, Serialize)]
pub struct Moved {
    pub topic: Arc<str>,
    pub partition: i32,
    /// The cluster that it left, and its offset there.
    pub from: String,
    pub left: Option<Offset>,
    /// Its offset on the new side before the move, and after.
    pub replaced: Option<Offset>,
    pub placed: Offset,
    pub replay: Option<Offset>,
}

impl Moved {
    pub(crate) fn new(key: &GroupKey, arrival: &Arrival) -> Self {
        let Arrival { left, replaced, placed, replay, .. } = *arrival;
        Self {
            topic: key.topic.clone(),
            partition: key.index,
            from: arrival.from.clone(),
            left,
            replaced,
            placed,
            replay,
        }
    }
}

/// Commits each group's offsets, and returns the groups that failed.
async fn commit_all(site: &Site, commits: impl IntoIterator<Item = (Arc<str>, Commit)>) -> BTreeMap<Arc<str>, Error> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    commits.into_iter().for_each(|(group, commit)| groups.entry(group).or_default().push(commit));
    let commit = async |(group, commits): (Arc<str>, _)| {
        Some((group.clone(), site.client.commit(&group, commits).await.err()?.into()))
    };
    join_all(groups.into_iter().map(commit)).await.into_iter().flatten().collect()
}

/// Such as `groups a, b`, with only the first few named.
pub(crate) fn name_groups<'a>(groups: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const NAMED: usize = 5;
    let groups: BTreeSet<_> = groups.into_iter().collect();
    let named = Vec::from_iter(groups.iter().copied().take(NAMED)).join(", ");
    match groups.len() {
        0 => None,
        1 => Some(format!("group {named}")),
        count if count <= NAMED => Some(format!("groups {named}")),
        count => Some(format!("groups {named} and {} more", count - NAMED)),
    }
}
