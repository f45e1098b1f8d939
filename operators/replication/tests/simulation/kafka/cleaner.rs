//! What a broker throws away by itself: superseded keys, old segments and idle producers.

use std::collections::BTreeMap;

use bytes::BytesMut;
use twinlog_engine::Offset;
use twinlog_engine::batch::{Chunk, Codec, encode, stamp};

use super::log::{Entry, Log, placed, set_count};

const HEADER_BYTES: usize = 61;

impl Log {
    /// Keeps the last record of each key. The last replicated batch stands for the active segment, which is spared.
    pub fn compact(&mut self) {
        let Some(active) = self.count_below(self.high_watermark).checked_sub(1) else { return };
        let end = self.batches[active].header().base_offset;
        let mut latest = BTreeMap::new();
        for entry in self.history.iter_mut().filter(|entry| !entry.is_deleted && entry.record.offset() < end) {
            if let Some(superseded) = latest.insert(entry.record.key.clone(), entry) {
                superseded.is_deleted = true;
            }
        }
        let batches = std::mem::take(&mut self.batches);
        self.batches = batches.into_iter().filter_map(|batch| self.cleaned(batch)).collect();
    }

    /// The batch with holes for its deleted records. An empty one stays only as the last of its producer.
    fn cleaned(&self, batch: Chunk) -> Option<Chunk> {
        let header = *batch.header();
        let below = |offset| self.history.partition_point(|entry| entry.record.offset() < offset);
        let entries = &self.history[below(header.base_offset)..below(header.end_offset)];
        let count = entries.iter().filter(|entry| !entry.is_deleted).count() as i32;
        let last = self.producers.get(&header.producer_id).and_then(|written| written.last());
        if count == 0 && last.is_none_or(|last| last.base_offset != header.base_offset) {
            return None;
        } else if count == header.count {
            return Some(batch);
        }
        let mut bytes = with_holes(entries);
        set_count(&mut bytes, entries.len() as i32, count);
        stamp(&mut bytes, header.producer_id, header.producer_epoch, header.base_sequence);
        Some(placed(bytes, header.base_offset, header.leader_epoch))
    }

    /// Deletes the whole batches below an offset, as retention does.
    pub fn delete_below(&mut self, offset: Offset) {
        let deleted = self.batches.drain(..self.count_below(offset)).next_back();
        self.start = deleted.map_or(self.start, |batch| batch.header().end_offset);
        self.history.iter_mut().for_each(|entry| entry.is_deleted |= entry.record.offset() < self.start);
    }

    /// Forgets the producers whose last batch has no timestamp from `horizon` on.
    pub fn expire_producers(&mut self, horizon: i64) {
        self.producers.retain(|_, written| written.last().is_some_and(|last| last.max_timestamp >= horizon));
    }
}

/// Encodes all records and cuts the deleted ones out, so that the others keep their offsets.
fn with_holes(entries: &[Entry]) -> BytesMut {
    let records: Vec<_> = entries.iter().map(|entry| entry.record.clone()).collect();
    let first = |count: usize| encode(&records[..count], Codec::None).expect("there are records");
    let whole = first(records.len());
    let (mut bytes, mut start) = (BytesMut::from(&whole[..HEADER_BYTES]), HEADER_BYTES);
    for (count, entry) in (1..).zip(entries) {
        let end = first(count).len();
        if !entry.is_deleted {
            bytes.extend_from_slice(&whole[start..end]);
        }
        start = end;
    }
    bytes
}
