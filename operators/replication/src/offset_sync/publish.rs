//! Publishes one lane's runs, together with their marks, before its checkpoint may pass them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::bail;
use parking_lot::Mutex;
use twinlog_engine::operator::{LaneInfo, Partition, Receipt, Tracker};
use twinlog_engine::{Result, async_trait};

use crate::runs::{Marks, Readers, Runs};
use crate::state::{AllRuns, Entry, LaneKey, Orphans, PartitionKey, RecentRuns, StateTopic, TopicIds};

const EVERY: Duration = Duration::from_millis(500);
/// The runs that a link's lanes on one worker share evenly, and the least and most that one of them gets.
const LINK_RUNS: usize = 256 << 10;
const LANE_RUNS: (usize, usize) = (64, 4096);

/// What the group sync knows that helps to thin runs well.
#[derive(Default)]
pub(super) struct Demand {
    pub lanes: AtomicUsize,
    readers: Mutex<HashMap<Partition, Readers>>,
}

impl Demand {
    /// Takes in the readers of some partitions, or of all.
    pub(super) fn note_readers(&self, readers: HashMap<Partition, Readers>, is_all: bool) {
        let mut known = self.readers.lock();
        if is_all { *known = readers } else { known.extend(readers) }
    }
}

pub struct PublishRuns {
    state: Arc<StateTopic>,
    demand: Arc<Demand>,
    source: Partition,
    term: u64,
    known: Option<(TopicIds, Runs)>,
    /// The marks when all runs were last written in this term, and how many of those runs still stand.
    base: Option<(Marks, usize)>,
}

impl PublishRuns {
    pub(super) fn new(state: Arc<StateTopic>, demand: Arc<Demand>, lane: &LaneInfo) -> Result<Self> {
        let published = state.read_lane(&LaneKey::mirrored(&lane.partition), |lane| lane.published.clone())?;
        let known = published.map(|published| (published.topics, Runs::clone(&published.runs)));
        Ok(Self { state, demand, source: lane.partition.clone(), term: lane.term, known, base: None })
    }
}

#[async_trait]
impl Tracker for PublishRuns {
    fn every(&self) -> Duration {
        EVERY
    }

    async fn commit(&mut self, receipt: &Receipt) -> Result<()> {
        let placement = match &receipt.placements[..] {
            [] => return Ok(()),
            [placement] => placement,
            _ => bail!("`offset_sync` follows one mirror only"),
        };
        let topics = TopicIds { source: self.source.topic_id, target: placement.partition.topic_id };
        if self.known.as_ref().is_some_and(|(known, runs)| {
            known.source != topics.source && known.target == topics.target && runs.len() > 0
        }) {
            // The source was re-created, and the runs of its earlier copies are about to go.
            let (key, below) = (PartitionKey::of(&self.source), placement.target.start);
            let orphans = Orphans { topic: topics.target, donor: None, below };
            self.state.write(key.slot(), vec![Entry::Orphans(key, orphans)]).await?;
        }
        let known = self.known.take().filter(|(known, _)| *known == topics);
        let (_, runs) = self.known.insert(known.unwrap_or((topics, Runs::default())));
        // A term's first commit is always written, so that readers no longer heed the last owner.
        let marks = Marks { source: placement.source.end, target: placement.target.end };
        if self.base.is_some() && placement.runs.is_empty() && runs.marks() == marks {
            return Ok(());
        }

        let mut untouched = runs.add(placement);
        let most = (LINK_RUNS / self.demand.lanes.load(Relaxed).max(1)).clamp(LANE_RUNS.0, LANE_RUNS.1);
        if runs.len() > most {
            let readers = self.demand.readers.lock().get(&self.source).cloned().unwrap_or_default();
            runs.thin(most * 3 / 4, &readers);
            untouched = 0;
        }

        // Most commits write only the last few runs, so that the cost follows what has changed.
        let lane = LaneKey::mirrored(&self.source);
        let base = self.base.map(|(marks, kept)| (marks, kept.min(untouched)));
        let entry = match base.filter(|(_, kept)| runs.len() - kept <= 16 + runs.len() / 32) {
            Some((base, kept)) => {
                self.base = Some((base, kept));
                Entry::RecentRuns(lane.clone(), self.term, RecentRuns { base, kept, runs: runs.pack(kept) })
            }
            None => {
                self.base = Some((runs.marks(), runs.len()));
                Entry::Runs(lane.clone(), self.term, AllRuns { topics, runs: runs.pack(0) })
            }
        };
        self.state.write(lane.slot(), vec![entry]).await
    }
}
