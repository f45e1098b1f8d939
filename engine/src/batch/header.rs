//! The 61 bytes that open a record batch, as Kafka's `DefaultRecordBatch` lays them out.

use bytes::{Buf, BufMut};

use super::fault::{Fault, check};
use super::{Codec, Record, crc};
use crate::Offset;

// Where each field starts. The base offset comes first.
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const PRODUCER_ID: usize = 43;
pub(super) const RECORDS: usize = 61;

// The bits of the attributes.
const CODEC: u16 = 0b111;
const LOG_APPEND_TIME: u16 = 1 << 3;
const TRANSACTIONAL: u16 = 1 << 4;
const CONTROL: u16 = 1 << 5;
const DELETE_HORIZON: u16 = 1 << 6;

const FORMAT: u8 = 2;

/// What a record batch says of itself without being opened. It describes the batch as read, before any change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The first offset it covers. Compaction may have removed that record.
    pub base_offset: Offset,
    /// One past the last offset it covers.
    pub end_offset: Offset,
    /// The number of records: fewer than the offsets it covers if compaction left holes.
    pub count: i32,
    /// The epoch of the leader that appended it, or -1.
    pub leader_epoch: i32,
    /// How its records are compressed.
    pub codec: Codec,
    /// Whether `max_timestamp` is the broker's time of append, which replaces every record's own.
    pub log_append_time: bool,
    /// Whether it is part of a transaction.
    pub transactional: bool,
    /// Whether it holds a marker, such as the end of a transaction, in place of data.
    pub control: bool,
    /// Whether the log cleaner has set `base_timestamp` to the time when its tombstones may go.
    pub delete_horizon: bool,
    /// What the records' timestamp deltas are added to.
    pub base_timestamp: i64,
    /// The highest timestamp in it.
    pub max_timestamp: i64,
    /// Its producer's id, or -1.
    pub producer_id: i64,
    /// Its producer's epoch, or -1.
    pub producer_epoch: i16,
    /// Its producer's sequence number for `base_offset`, or -1.
    pub base_sequence: i32,
}

impl Header {
    /// The header for `records` from a producer with no id.
    pub(super) fn plain(records: &[Record], codec: Codec) -> Self {
        Self {
            base_offset: records.first().map_or(0, Record::offset),
            end_offset: records.last().map_or(0, |last| last.offset() + 1),
            count: records.len().try_into().unwrap_or(i32::MAX),
            leader_epoch: -1,
            codec,
            log_append_time: false,
            transactional: false,
            control: false,
            delete_horizon: false,
            base_timestamp: records.first().map_or(-1, |first| first.timestamp),
            max_timestamp: records.iter().map(|record| record.timestamp).max().unwrap_or(-1),
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
        }
    }

    /// Checks the first batch in `log` and returns its header and its size, or `None` if it is cut off.
    pub(super) fn parse(log: &[u8]) -> crate::Result<Option<(Self, usize)>> {
        if log.len() <= MAGIC {
            return Ok(None);
        }
        let base_offset = (&log[..]).get_i64();
        let parse = || {
            let size = declared_size(log)?;
            log.get(..size).map(|batch| Ok((Self::read(base_offset, batch)?, size))).transpose()
        };
        parse().map_err(|fault: Fault| fault.at(base_offset))
    }

    fn read(base_offset: Offset, batch: &[u8]) -> Result<Self, Fault> {
        let mut fields = &batch[CRC..RECORDS];
        check(fields.get_u32() == checksum(batch), "its CRC does not match")?;
        let attributes = fields.get_u16();
        let offsets = i64::from(fields.get_i32()) + 1;
        check((0..=Offset::MAX - offsets.max(0)).contains(&base_offset), "its offsets are out of range")?;
        let header = Self {
            base_offset,
            end_offset: base_offset + offsets,
            leader_epoch: (&batch[LEADER_EPOCH..]).get_i32(),
            codec: Codec::from_id(attributes & CODEC)?,
            log_append_time: attributes & LOG_APPEND_TIME != 0,
            transactional: attributes & TRANSACTIONAL != 0,
            control: attributes & CONTROL != 0,
            delete_horizon: attributes & DELETE_HORIZON != 0,
            base_timestamp: fields.get_i64(),
            max_timestamp: fields.get_i64(),
            producer_id: fields.get_i64(),
            producer_epoch: fields.get_i16(),
            base_sequence: fields.get_i32(),
            count: fields.get_i32(),
        };
        check((0..=offsets).contains(&header.count.into()), "its record count does not fit its offsets")?;
        Ok(header)
    }

    /// Fills in the start of `batch`, whose records are in place and numbered from 0, for a producer with no id.
    pub(super) fn write_plain(&self, batch: &mut [u8]) -> crate::Result<()> {
        let length = i32::try_from(batch.len() - LEADER_EPOCH)?;
        (&mut batch[LENGTH..]).put_i32(length);
        batch[MAGIC] = FORMAT;
        let mut fields = &mut batch[ATTRIBUTES..PRODUCER_ID];
        fields.put_u16(self.codec as u16);
        fields.put_i32(self.count - 1);
        fields.put_i64(self.base_timestamp);
        fields.put_i64(self.max_timestamp);
        (&mut batch[RECORDS - size_of::<i32>()..]).put_i32(self.count);
        stamp(batch, self.producer_id, self.producer_epoch, self.base_sequence);
        Ok(())
    }
}

/// Readies one encoded batch to be produced under the given identity, outside any transaction, and checksums it anew.
///
/// # Panics
/// If `batch` is shorter than a header.
pub fn stamp(batch: &mut [u8], producer_id: i64, epoch: i16, sequence: i32) {
    set_producer(batch, producer_id, epoch, sequence);
    let crc = checksum(batch);
    (&mut batch[CRC..]).put_u32(crc);
}

/// Like [`stamp`], for a header that `records` more bytes follow. Since the old CRC is amended, the broker also
/// notices damage done after it was checked.
pub(super) fn restamp(header: &mut [u8; RECORDS], records: usize, producer_id: i64, epoch: i16, sequence: i32) {
    let before = *header;
    set_producer(header, producer_id, epoch, sequence);
    let crc = crc::amended((&before[CRC..]).get_u32(), &before[ATTRIBUTES..], &header[ATTRIBUTES..], records);
    (&mut header[CRC..]).put_u32(crc);
}

fn set_producer(header: &mut [u8], producer_id: i64, epoch: i16, sequence: i32) {
    header[..LENGTH].fill(0);
    (&mut header[LEADER_EPOCH..]).put_i32(-1);
    let attributes = (&header[ATTRIBUTES..]).get_u16();
    (&mut header[ATTRIBUTES..]).put_u16(attributes & !TRANSACTIONAL);
    let mut producer = &mut header[PRODUCER_ID..RECORDS];
    producer.put_i64(producer_id);
    producer.put_i16(epoch);
    producer.put_i32(sequence);
}

/// The bytes of the first batch in `log` and the offset after it, for setting aside a batch that cannot be read.
/// A damaged header may claim too much, so the next batch's own offset counts first.
pub fn salvage(log: &[u8]) -> Option<(&[u8], Offset)> {
    let (batch, mut rest) = log.split_at_checked(declared_size(log.get(..RECORDS)?).ok()?)?;
    let last_delta = (&batch[ATTRIBUTES + size_of::<u16>()..]).get_i32();
    let claimed = (&batch[..]).get_i64().checked_add(i64::from(last_delta) + 1)?;
    Some((batch, rest.try_get_i64().unwrap_or(claimed)))
}

/// The size of the first batch in `log`. Every format keeps its length and its magic byte in the same place.
fn declared_size(log: &[u8]) -> Result<usize, Fault> {
    match (log[MAGIC], usize::try_from((&log[LENGTH..]).get_i32())) {
        (FORMAT, Ok(length)) if LEADER_EPOCH + length >= RECORDS => Ok(LEADER_EPOCH + length),
        (FORMAT, _) => Err(Fault::corrupt("its length is less than a header's")),
        (old @ ..FORMAT, _) => Err(Fault::OldFormat(old)),
        (magic, _) => Err(Fault::corrupt(format_args!("its magic byte is {magic}"))),
    }
}

fn checksum(batch: &[u8]) -> u32 {
    crc::of(&batch[ATTRIBUTES..])
}
