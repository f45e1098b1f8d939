//! The source's part of a checkpoint.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use twinlog_engine::batch::Batch;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::EpochEnd;
use uuid::Uuid;

use crate::link_id::{LinkId, Origin};
use crate::state::{decode, encode};

/// An unclean election could only go unnoticed by undoing more changes of leader than this.
const EPOCHS_KEPT: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Cursor {
    pub topic: Uuid,
    /// The latest leader epochs of what was read, each with the offset at which it began.
    epochs: Vec<(i32, Offset)>,
    pub counts: Counts,
    /// The offsets that `rejoin` has sent to a side topic.
    pub diverted: Range<Offset>,
    /// Set by `rebuild`: the copies from each of these origins, below its offset, have lost their originals. So they
    /// count as the source's own records.
    pub orphans: Vec<(Origin, Offset)>,
    /// The records below this offset were another mirror's to copy.
    pub taken_over_at: Offset,
    /// The records below this offset were passed over, as `start` said.
    pub started_at: Offset,
}

/// Offsets that did not end up on both sides.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Deleted before they could be read.
    pub lost: u64,
    /// Read, and then lost by the source.
    pub orphaned: u64,
    /// Set aside as dead letters, or diverted.
    pub skipped: u64,
}

impl Cursor {
    /// A first checkpoint.
    pub fn start_at(partition: &Partition, offset: Offset) -> Saved {
        let cursor = Self { topic: partition.topic_id, started_at: offset, ..Self::default() };
        Saved { offset, source: encode(&cursor), ..Saved::default() }
    }

    /// A first checkpoint, where another mirror has left off.
    pub fn take_over_at(partition: &Partition, offset: Offset) -> Saved {
        let cursor = Self { topic: partition.topic_id, taken_over_at: offset, ..Self::default() };
        Saved { source: encode(&cursor), ..Self::start_at(partition, offset) }
    }

    /// Changes a checkpoint's cursor, after its offset was moved by other means than reading.
    pub fn after_jump(saved: &mut Saved, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut cursor: Self = decode(&saved.source)?;
        cursor.forget_epochs();
        cursor.taken_over_at = cursor.taken_over_at.min(saved.offset);
        cursor.started_at = cursor.started_at.min(saved.offset);
        change(&mut cursor);
        saved.source = encode(&cursor);
        Ok(())
    }

    /// Carries out on a batch from `cluster` what `rejoin` and `rebuild` have decided.
    pub fn amend(&self, batch: &mut Batch, cluster: &str) -> Result<()> {
        for &(origin, below) in &self.orphans {
            batch.forget_producers(|header| {
                header.base_offset < below
                    && LinkId::read(header.producer_id, cluster).is_some_and(|link| link.origin == origin)
            });
        }
        if batch.span().start < self.diverted.end && self.diverted.start < batch.span().end {
            batch.retain(|record| !self.diverted.contains(&record.offset()))?;
        }
        Ok(())
    }

    /// Forgets what was decided about the offsets from `end` on, which now hold other records.
    pub fn cut_back(&mut self, end: Offset) {
        self.started_at = self.started_at.min(end);
        self.diverted.end = self.diverted.end.min(end);
        self.taken_over_at = self.taken_over_at.min(end);
        self.orphans.iter_mut().for_each(|(_, below)| *below = end.min(*below));
    }

    /// A leader epoch whose log has all that was read.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.epochs.last().map(|(epoch, _)| *epoch)
    }

    /// Notes that the log goes on from `offset` under `epoch`.
    pub fn note_epoch(&mut self, epoch: i32, offset: Offset) {
        self.epochs.retain(|&(earlier, start)| earlier <= epoch && start <= offset);
        if epoch >= 0 && self.leader_epoch() != Some(epoch) {
            self.epochs.drain(..self.epochs.len().saturating_sub(EPOCHS_KEPT - 1));
            self.epochs.push((epoch, offset));
        }
    }

    pub fn forget_epochs(&mut self) {
        self.epochs.clear();
    }

    /// Where the log that was read parts from one that gave this answer about [`Cursor::leader_epoch`].
    pub fn shared_end(&self, theirs: EpochEnd) -> Offset {
        let ours = self.epochs.iter().find(|(epoch, _)| *epoch > theirs.epoch);
        ours.map_or(theirs.offset, |(_, start)| theirs.offset.min(*start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_part_where_either_left_the_last_epoch_that_they_share() {
        let mut cursor = Cursor::default();
        // Checked under leader 5, and then read: epoch 0 from offset 10, and epoch 2 from 50.
        [(5, 10), (0, 10), (0, 30), (2, 50), (2, 90)]
            .into_iter()
            .for_each(|(epoch, offset)| cursor.note_epoch(epoch, offset));

        assert_eq!(cursor.leader_epoch(), Some(2));
        assert_eq!(cursor.shared_end(EpochEnd { epoch: 2, offset: 70 }), 70);
        assert_eq!(cursor.shared_end(EpochEnd { epoch: 0, offset: 40 }), 40);
        assert_eq!(cursor.shared_end(EpochEnd { epoch: 0, offset: 100 }), 50);
    }
}
