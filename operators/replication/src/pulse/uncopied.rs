//! How much of a partition a link has yet to copy, as far as the state topics have been read.

use std::ops::Range;

use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use crate::link::Link;
use crate::mirror::Position;
use crate::source::Cursor;
use crate::state::{LaneKey, TopicIds, View, decode};

impl Link {
    /// From the next offset to copy to the source's end. An open transaction counts, since it holds the copy up.
    pub async fn uncopied_span(&self, source: &Partition) -> Result<Range<Offset>> {
        let end = self.from.client.offset(source, Place::End(Isolation::Uncommitted)).await?;
        Ok(self.next_to_copy(source).await?..end)
    }

    pub(super) async fn next_to_copy(&self, source: &Partition) -> Result<Offset> {
        match self.copied(source)? {
            Some(copied) => Ok(copied),
            None => Ok(self.from.client.offset(source, Place::Start).await?),
        }
    }

    /// The next offset to copy. `None` if nothing is saved for the two topics as they are now.
    pub fn copied(&self, source: &Partition) -> Result<Option<Offset>> {
        let target = self.to.client.last_metadata().and_then(|metadata| Some(metadata.topics.get(&source.topic)?.id));
        let topics = TopicIds { source: source.topic_id, target: target.unwrap_or_default() };
        let (saved, runs) =
            self.to.state.read_lane(&LaneKey::mirrored(source), |lane| (lane.saved(), lane.runs(topics)))?;
        let Some(saved) = saved else { return Ok(None) };
        let is_current = match Position::within(&saved)? {
            Some(position) => position.topics == topics,
            None => decode::<Cursor>(&saved.source)?.topic == source.topic_id,
        };
        // Runs are published more often than checkpoints.
        Ok(is_current.then(|| saved.offset.max(runs.map_or(0, |runs| runs.marks().source))))
    }

    /// How many of these source offsets are not known to hold copies, which a link drops.
    pub fn own_records_in(&self, source: &Partition, span: Range<Offset>) -> u64 {
        if span.is_empty() {
            return 0;
        }
        let key = LaneKey::mirrored(source);
        let copies = |view: &View| {
            let lanes = view
                .origins
                .iter()
                .filter_map(|origin| view.lanes.get(&LaneKey { reader: origin.clone(), ..key.clone() }));
            let published = lanes.filter_map(|lane| lane.published.as_ref());
            published.filter(|it| it.topics.target == source.topic_id).map(|it| it.runs.copies_in(span.clone())).sum()
        };
        let copies: Offset = self.from.state.read(key.slot(), copies).unwrap_or(0);
        (span.end - span.start - copies).max(0).unsigned_abs()
    }
}
