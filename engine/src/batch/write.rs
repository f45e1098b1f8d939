//! Encodes records as one batch.

use std::ops::Range;

use anyhow::{Context, ensure};
use bytes::Bytes;

use super::header::RECORDS;
use super::{Chunk, Codec, Header, Record, read};
use crate::{Offset, Result};

/// Encodes one batch as a producer with no id sends it: offsets from 0 with no holes, and each record's own time.
///
/// Fails if there are no records, since brokers refuse an empty batch.
pub fn encode(records: &[Record], codec: Codec) -> Result<Bytes> {
    records.iter().collect::<Builder>().finish(codec)
}

/// Gathers records for one batch, like that of [`encode`].
pub struct Builder {
    /// Room for the header, and the records so far.
    batch: Vec<u8>,
    count: i64,
    base_timestamp: i64,
    max_timestamp: i64,
    offsets: Vec<Range<Offset>>,
}

impl Default for Builder {
    fn default() -> Self {
        Self { batch: vec![0; RECORDS], count: 0, base_timestamp: -1, max_timestamp: i64::MIN, offsets: Vec::new() }
    }
}

impl<'a> FromIterator<&'a Record> for Builder {
    fn from_iter<I: IntoIterator<Item = &'a Record>>(records: I) -> Self {
        let mut builder = Self::default();
        records.into_iter().for_each(|record| builder.push(record));
        builder
    }
}

impl Builder {
    /// Adds all of a chunk's records, or none. Those that are still encoded are copied as they are, through `scratch`.
    pub fn append(&mut self, chunk: &Chunk, scratch: &mut Vec<u8>) -> Result<()> {
        let header = chunk.header();
        let Some(wire) = chunk.wire().filter(|_| header.count > 0) else {
            chunk.opened().iter().for_each(|record| self.push(record));
            return Ok(());
        };
        scratch.clear();
        let checked = header.codec.decompress_into(wire, RECORDS, scratch);
        let checked = checked.and_then(|()| read::each_record(header, scratch, |_| Ok(())));
        let copy = |record: read::Encoded| {
            self.begin_record(record.offset, record.timestamp, record.fields.len());
            self.batch.bytes(record.fields);
            Ok(())
        };
        checked.and_then(|()| read::each_record(header, scratch, copy)).map_err(|fault| fault.at(header.base_offset))
    }

    /// The bytes that its records take before compression.
    pub fn size(&self) -> usize {
        self.batch.len() - RECORDS
    }

    /// The offsets that its records had, in order.
    pub fn offsets(&self) -> &[Range<Offset>] {
        &self.offsets
    }

    /// The highest timestamp among its records.
    pub fn max_timestamp(&self) -> i64 {
        self.max_timestamp
    }

    /// Fails if there are no records.
    pub fn finish(self, codec: Codec) -> Result<Bytes> {
        ensure!(self.count > 0, "a record batch needs at least one record");
        let Self { batch, count, base_timestamp, max_timestamp, .. } = self;
        let header = Header { count: count.try_into()?, base_timestamp, max_timestamp, ..Header::plain(&[], codec) };
        let mut batch = codec.compress(batch, RECORDS)?;
        header.write_plain(&mut batch).context("a record batch cannot exceed 2 GiB")?;
        Ok(batch.into_boxed_slice().into())
    }

    fn push(&mut self, record: &Record) {
        let mut fields = Size(0);
        fields.fields(record);
        self.begin_record(record.offset(), record.timestamp, fields.0);
        self.batch.fields(record);
    }

    /// Writes all of a record but its last `fields` bytes.
    fn begin_record(&mut self, offset: Offset, timestamp: i64, fields: usize) {
        if self.count == 0 {
            self.base_timestamp = timestamp;
        }
        let (timestamp_delta, mut size) = (timestamp.wrapping_sub(self.base_timestamp), Size(fields));
        size.opening(timestamp_delta, self.count);
        self.batch.varint(size.0 as i64);
        self.batch.opening(timestamp_delta, self.count);
        (self.count, self.max_timestamp) = (self.count + 1, self.max_timestamp.max(timestamp));
        match self.offsets.last_mut() {
            Some(last) if last.end == offset => last.end += 1,
            _ => self.offsets.push(offset..offset + 1),
        }
    }
}

/// Takes a record's fields. A record opens with its size, so they are given twice: to be measured, then written.
trait Output {
    fn bytes(&mut self, bytes: &[u8]);

    fn unsigned_varint(&mut self, number: u64);

    fn varint(&mut self, number: i64) {
        self.unsigned_varint(((number << 1) ^ (number >> 63)) as u64);
    }

    fn nullable(&mut self, field: Option<&[u8]>) {
        self.varint(field.map_or(-1, |bytes| bytes.len() as i64));
        self.bytes(field.unwrap_or_default());
    }

    fn opening(&mut self, timestamp_delta: i64, offset_delta: i64) {
        let unused_attributes = [0];
        self.bytes(&unused_attributes);
        self.varint(timestamp_delta);
        self.varint(offset_delta);
    }

    fn fields(&mut self, record: &Record) {
        self.nullable(record.key.as_deref());
        self.nullable(record.value.as_deref());
        self.varint(record.headers.len() as i64);
        for (key, value) in &record.headers {
            self.nullable(Some(key));
            self.nullable(value.as_deref());
        }
    }
}

struct Size(usize);

impl Output for Size {
    fn bytes(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    fn unsigned_varint(&mut self, number: u64) {
        self.0 += (number | 1).ilog2() as usize / 7 + 1;
    }
}

impl Output for Vec<u8> {
    fn bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn unsigned_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }
}
