//! Finds which of a link's copies a new leader of the target still has. After an unclean election, some are gone.

use std::sync::Arc;

use anyhow::bail;
use tracing::warn;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};

use super::Target;
use super::position::{Position, Signature, Stamp};
use crate::runs::Runs;
use crate::state::{LaneKey, TopicIds, passing};

pub(super) struct Survivors<'a> {
    target: &'a Target,
    source: &'a Partition,
    partition: &'a Partition,
    signature: &'a Signature,
    runs: Option<Arc<Runs>>,
}

impl<'a> Survivors<'a> {
    pub(super) fn new(
        target: &'a Target,
        source: &'a Partition,
        partition: &'a Partition,
        signature: &'a Signature,
        topics: TopicIds,
    ) -> Result<Self> {
        let runs = target.site.state.read_lane(&LaneKey::mirrored(source), |lane| lane.runs(topics))?;
        Ok(Self { target, source, partition, signature, runs })
    }

    /// An offset below which the log still has every copy that it had when `saved` was made.
    pub(super) async fn below(&self, saved: &Position) -> Result<Offset> {
        let end = self.target.site.client.end_of_epoch(self.partition, saved.leader_epoch).await.map_err(passing)?;
        let Some(runs) = self.runs.as_ref().filter(|_| end.epoch < saved.leader_epoch) else { return Ok(end.offset) };
        // A leader that never saw the saved epoch gives only an upper bound, so copies are looked for, ever further back.
        let (mut bound, mut step) = (end.offset, 0);
        while let Some(copy) = runs.last_exact_below((bound - step).min(saved.mark)) {
            match self.target.scan(self.partition, copy..copy + 1).next().await?.map(|chunk| *chunk.header()) {
                Some(header) if self.signature.last_stamp(&header).is_none() => (bound, step) = (copy, step * 2 + 1),
                Some(header) if step > 0 => return Ok(header.end_offset),
                // A gap is the work of compaction or retention.
                _ => break,
            }
        }
        Ok((bound - step).max(0))
    }

    /// Goes back to the last copy below `survived`. Matching the tail then skips whatever else is still in the log.
    pub(super) fn go_back(&self, position: &mut Position, survived: Offset, newest: Option<Stamp>) -> Result<()> {
        let (node, cluster, source) = (&self.target.node, self.target.site.name(), self.source);
        let may_have_lost = newest < position.last;
        match self.runs.as_ref().map(|runs| runs.restart_below(survived)) {
            Some(marks) if marks.source >= position.source => position.mark = survived,
            Some(marks) => {
                if may_have_lost {
                    let (from, to) = (marks.source, position.source - 1);
                    warn!(
                        "{node}: {cluster} may have lost the copies of {source} offsets {from} to {to}; copying what \
                         is missing"
                    );
                }
                (position.source, position.mark, position.last) = (marks.source, marks.target, None);
            }
            None if may_have_lost => {
                bail!(
                    "{cluster} may have lost copies from offset {survived} on, and no `offset_sync` has recorded which"
                )
            }
            None => {}
        }
        Ok(())
    }
}
