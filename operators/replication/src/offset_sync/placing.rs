//! What it takes to place groups on one partition.

use anyhow::anyhow;
use twinlog_engine::operator::{Partition, Passing};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Place;

use super::OffsetSync;
use super::survey::Survey;
use super::translate::Routes;
use crate::source::Cursor;
use crate::state::{LaneKey, decode, passing};

pub struct Placing {
    pub target: Partition,
    pub(super) log_start: Offset,
    pub routes: Routes,
    /// Where the source's log starts, and where the link began to copy it. Only commands look these up.
    source_starts: (Offset, Offset),
}

impl Placing {
    /// For a partition of the link's source. `None` if another pipeline copies it.
    pub async fn find(
        node: &OffsetSync,
        source: &Partition,
        from: &Survey<'_>,
        to: &Survey<'_>,
    ) -> Result<Option<Self>> {
        let missing = || anyhow!("{} has no {source}", to.site.name()).context(Passing);
        let target = to.metadata.partition(&source.topic, source.index).ok_or_else(missing)?;
        let Some(routes) = node.routes(source, &target, from)? else { return Ok(None) };
        let log_start = to.site.client.offset(&target, Place::Start).await.map_err(passing)?;
        Ok(Some(Self { target, log_start, routes, source_starts: (0, 0) }))
    }

    /// Looks up what [`Placing::skipped`] needs for offsets from `lowest` on.
    pub async fn find_source_starts(&mut self, node: &OffsetSync, source: &Partition, lowest: Offset) -> Result<()> {
        let saved = node.link.to.state.read_lane(&LaneKey::mirrored(source), |lane| lane.saved())?;
        let cursor = saved.map(|saved| decode::<Cursor>(&saved.source)).transpose()?;
        let started_at = cursor.filter(|cursor| cursor.topic == source.topic_id).map_or(0, |cursor| cursor.started_at);
        self.source_starts = (0, started_at);
        // The log's start can only lessen the count.
        if self.skipped(lowest) > 0 {
            self.source_starts.0 = node.link.from.client.offset(source, Place::Start).await?;
        }
        Ok(())
    }

    /// The offset on the target for a group that has committed `offset` on the source.
    pub fn translate(&self, offset: Offset) -> Offset {
        // Below the log's start, a consumer would jump to its end.
        self.routes.translate(offset).max(self.log_start)
    }

    /// How many records that group could still read on the source, and never will on the target.
    pub fn skipped(&self, offset: Offset) -> Offset {
        let (source_start, started_at) = self.source_starts;
        self.routes.missing(offset.max(source_start), self.log_start, started_at)
    }
}
