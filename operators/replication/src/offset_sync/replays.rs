//! Tells, for a group that has stopped, how many records it would read again if it moved.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use twinlog_engine::Offset;

/// A group that assigns its own partitions has no members while it reads, and its figure never rests for long.
const QUIET_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Replays(BTreeMap<Arc<str>, Replay>);

#[derive(Default)]
struct Replay {
    last: Offset,
    told: Option<(Offset, Instant)>,
}

impl Replays {
    /// Takes one round's figures, and returns those worth telling: new ones that have held for two rounds.
    /// A group that is `resting` keeps its figure.
    pub(super) fn update(
        &mut self,
        figures: &BTreeMap<Arc<str>, Offset>,
        resting: &HashSet<Arc<str>>,
    ) -> Vec<(Arc<str>, Offset)> {
        for (group, _) in figures.iter().filter(|(_, records)| **records > 0) {
            self.0.entry(group.clone()).or_default();
        }
        self.0.retain(|group, _| figures.contains_key(group) || resting.contains(group));
        let mut news = Vec::new();
        for (group, replay) in &mut self.0 {
            let records = figures.get(group).copied().unwrap_or(replay.last);
            let is_due = replay.told.is_none_or(|(told, at)| told != records && at.elapsed() >= QUIET_TIME);
            if std::mem::replace(&mut replay.last, records) == records && records > 0 && is_due {
                replay.told = Some((records, Instant::now()));
                news.push((group.clone(), records));
            }
        }
        news
    }
}
