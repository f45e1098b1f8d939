//! One partition on its leader: the log, its high watermark, its leader epochs and what it remembers of producers.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::{BufMut, Bytes, BytesMut};
use twinlog_engine::Offset;
use twinlog_engine::batch::{Chunk, Header, Record};
use twinlog_kafka::ResponseError::{InvalidProducerEpoch, InvalidRecord, OffsetOutOfRange, OutOfOrderSequenceNumber};
use twinlog_kafka::{Fetched, Producer, Read, Result};

use super::refused;

/// How many of a producer's batches the duplicate check looks at.
const WINDOW: usize = 5;

#[derive(Default)]
pub struct Log {
    pub start: Offset,
    pub high_watermark: Offset,
    pub end: Offset,
    /// Every record that no election has undone, with those that were deleted since.
    pub history: Vec<Entry>,
    /// The batches of each producer that is remembered, oldest first.
    pub producers: BTreeMap<i64, Vec<Header>>,
    pub(super) batches: Vec<Chunk>,
    /// Where each leader epoch before the present one ends.
    epoch_ends: Vec<Offset>,
}

pub struct Entry {
    pub record: Record,
    pub batch: Header,
    pub is_deleted: bool,
    /// Whether anyone has been told of it, or of a later record of its epoch, as its producer's last.
    pub is_described: bool,
}

impl Log {
    pub fn leader_epoch(&self) -> i32 {
        self.epoch_ends.len() as i32
    }

    pub fn end_of_epoch(&self, epoch: i32) -> Offset {
        self.epoch_ends.get(epoch as usize).copied().unwrap_or(self.end)
    }

    /// What a consumer can read now.
    pub fn readable(&self) -> impl Iterator<Item = &Record> {
        let records = self.history.iter().filter(|entry| !entry.is_deleted).map(|entry| &entry.record);
        records.take_while(|record| record.offset() < self.high_watermark)
    }

    /// Returns the offsets of the batch, or of an earlier one that it is taken to repeat.
    pub fn append(&mut self, batch: &[u8]) -> Result<Range<Offset>> {
        let chunk = placed(batch.into(), self.end, self.leader_epoch());
        let header = *chunk.header();
        if header.count == 0 || i64::from(header.count) != header.end_offset - header.base_offset {
            return Err(refused(InvalidRecord));
        }
        if header.producer_id >= 0 {
            if let Some(earlier) = self.check_sequence(&header)? {
                return Ok(earlier.base_offset..earlier.end_offset);
            }
            self.producers.entry(header.producer_id).or_default().push(header);
        }
        // A batch that only claims its count has no records to remember.
        let records = chunk.decode().unwrap_or_default();
        let entry = |record| Entry { record, batch: header, is_deleted: false, is_described: false };
        self.history.extend(records.into_iter().map(entry));
        self.batches.push(chunk);
        self.end = header.end_offset;
        Ok(header.base_offset..header.end_offset)
    }

    /// Finds the batch that this one repeats. Content plays no part, and an unknown producer may start anywhere.
    fn check_sequence(&self, new: &Header) -> Result<Option<Header>> {
        let Some(written @ [.., last]) = self.producers.get(&new.producer_id).map(Vec::as_slice) else {
            return Ok(None);
        };
        if new.producer_epoch < last.producer_epoch {
            return Err(refused(InvalidProducerEpoch));
        }
        let numbers = |batch: &Header| (batch.producer_epoch, batch.base_sequence, last_sequence(batch));
        let repeated = written.iter().rev().take(WINDOW).find(|batch| numbers(batch) == numbers(new));
        let is_new_epoch = new.producer_epoch > last.producer_epoch;
        let expected = if is_new_epoch { 0 } else { last_sequence(last).wrapping_add(1) & i32::MAX };
        if repeated.is_none() && new.base_sequence != expected {
            return Err(refused(OutOfOrderSequenceNumber));
        }
        Ok(repeated.copied())
    }

    /// Includes appends that are not replicated yet.
    pub fn describe_producers(&mut self) -> Vec<Producer> {
        let describe = |last: &Header| Producer {
            id: last.producer_id,
            epoch: last.producer_epoch,
            last_sequence: last_sequence(last),
        };
        let producers: Vec<_> = self.producers.values().filter_map(|written| written.last()).map(describe).collect();
        for Entry { batch, is_described, .. } in &mut self.history {
            *is_described |= producers.iter().any(|it| (it.id, it.epoch) == (batch.producer_id, batch.producer_epoch));
        }
        producers
    }

    /// At most `most` batches, or `None` while the read has to wait.
    pub fn fetch(&self, read: &Read, most: usize) -> Result<Option<Fetched>> {
        let empty = Fetched { end: self.high_watermark, ..Fetched::default() };
        if read.last_epoch >= 0 && self.end_of_epoch(read.last_epoch) < read.offset {
            return Ok(Some(Fetched { diverged: Some(self.end_of_epoch(read.last_epoch)), ..empty }));
        }
        if !(self.start..=self.end).contains(&read.offset) {
            return Err(refused(OffsetOutOfRange));
        }
        let batches = &self.batches[self.count_below(read.offset)..];
        let replicated = batches.iter().take_while(|batch| batch.header().end_offset <= self.high_watermark);
        let records: Vec<&[u8]> = replicated.take(most).filter_map(Chunk::wire).map(|wire| &wire[..]).collect();
        Ok((!records.is_empty() || !read.wait).then(|| Fetched { records: records.concat().into(), ..empty }))
    }

    /// Makes a replica the leader that has the whole batches below `kept`. Below the high watermark, that is unclean.
    pub fn elect(&mut self, kept: Offset) {
        let lost = self.batches.split_off(self.count_below(kept));
        let end = lost.first().map_or(self.end, |batch| batch.header().base_offset);
        self.history.retain(|entry| entry.record.offset() < end);
        self.producers.values_mut().for_each(|written| written.retain(|batch| batch.base_offset < end));
        self.epoch_ends.push(end);
        self.epoch_ends.iter_mut().for_each(|epoch_end| *epoch_end = end.min(*epoch_end));
        (self.end, self.high_watermark) = (end, self.high_watermark.min(end));
    }

    /// How many batches lie wholly below an offset.
    pub(super) fn count_below(&self, offset: Offset) -> usize {
        self.batches.partition_point(|batch| batch.header().end_offset <= offset)
    }
}

fn last_sequence(batch: &Header) -> i32 {
    batch.base_sequence.wrapping_add((batch.end_offset - batch.base_offset - 1) as i32) & i32::MAX
}

/// Fills in the two fields that a broker sets, which the checksum leaves out.
pub(super) fn placed(mut batch: BytesMut, offset: Offset, leader_epoch: i32) -> Chunk {
    (&mut batch[..]).put_i64(offset);
    (&mut batch[12..]).put_i32(leader_epoch);
    Chunk::parse_all(Bytes::from(batch)).next().expect("a whole batch").expect("a sound batch")
}

/// Sets how many offsets a batch covers, and how many records it says it has. The checksum is left to `stamp`.
pub fn set_count(batch: &mut [u8], offsets: i32, records: i32) {
    let length = batch.len() as i32 - 12;
    (&mut batch[8..]).put_i32(length);
    (&mut batch[23..]).put_i32(offsets - 1);
    (&mut batch[57..]).put_i32(records);
}
