//! Tells, for a group that has stopped, how many records it would read again if it moved.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use twinlog_engine::Offset;

/// A group that assigns its own partitions has no members while it reads, and its figure never rests for long.
const QUIET_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Replays(BTreeMap<Arc<str>, Replay>);

struct Replay {
    last: Offset,
    told: Option<(Offset, Instant)>,
}

impl Replays {
    /// Takes one round's figures, and returns those worth telling: new ones that have held for two rounds.
    pub(super) fn update(&mut self, figures: BTreeMap<Arc<str>, Offset>) -> Vec<(Arc<str>, Offset)> {
        let (mut earlier, mut news) = (std::mem::take(&mut self.0), Vec::new());
        for (group, records) in figures {
            let mut replay = earlier.remove(&group).unwrap_or(Replay { last: 0, told: None });
            let is_due = replay.told.is_none_or(|(told, at)| told != records && at.elapsed() >= QUIET_TIME);
            if std::mem::replace(&mut replay.last, records) == records && records > 0 && is_due {
                replay.told = Some((records, Instant::now()));
                news.push((group.clone(), records));
            }
            self.0.insert(group, replay);
        }
        news
    }
}
