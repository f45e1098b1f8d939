//! Encodes records as one batch.

use anyhow::{Context, ensure};
use bytes::Bytes;

use super::header::RECORDS;
use super::{Codec, Header, Record};
use crate::Result;

/// Encodes one batch as a producer with no id sends it: offsets from 0 with no holes, and each record's own time.
///
/// Fails if there are no records, since brokers refuse an empty batch.
pub fn encode(records: &[Record], codec: Codec) -> Result<Bytes> {
    ensure!(!records.is_empty(), "a record batch needs at least one record");
    let header = Header::plain(records, codec);
    let mut batch = Vec::with_capacity(RECORDS + records.iter().map(Record::size).sum::<usize>());
    batch.resize(RECORDS, 0);
    for (offset_delta, record) in (0..).zip(records) {
        let timestamp_delta = record.timestamp.wrapping_sub(header.base_timestamp);
        let mut size = Size(0);
        size.record(record, timestamp_delta, offset_delta);
        batch.varint(size.0 as i64);
        batch.record(record, timestamp_delta, offset_delta);
    }
    let mut batch = codec.compress(batch, RECORDS)?;
    header.write_plain(&mut batch).context("a record batch cannot exceed 2 GiB")?;
    Ok(batch.into_boxed_slice().into())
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

    fn record(&mut self, record: &Record, timestamp_delta: i64, offset_delta: i64) {
        let unused_attributes = [0];
        self.bytes(&unused_attributes);
        self.varint(timestamp_delta);
        self.varint(offset_delta);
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
