//! Decodes the records of a batch. No length in it is trusted further than the bytes that are there.

use bytes::Bytes;

use super::fault::{Fault, check, check_cap, take, take_array};
use super::header::RECORDS;
use super::record::RecordHeader;
use super::{Header, Record};

/// A record is seven fields of at least one byte.
const SMALLEST_RECORD: usize = 7;

/// The records of `wire`, as slices of it or of its decompressed body.
pub(super) fn records(header: &Header, wire: &Bytes) -> Result<Vec<Record>, Fault> {
    let count = header.count as usize;
    if count == 0 {
        return Ok(Vec::new());
    }
    let body = header.codec.decompress(wire, RECORDS)?;
    check(count <= body.len() / SMALLEST_RECORD, "it holds fewer records than it counts")?;
    let mut reader = Reader { header, body: &body, memory: body.len() };
    reader.reserve::<Record>(count)?;

    let (mut input, mut lowest) = (&body[..], header.base_offset);
    let mut records = Vec::with_capacity(count);
    for _ in 0..count {
        let size = length(&mut input)?;
        let record = reader.record(take(&mut input, size)?)?;
        check((lowest..header.end_offset).contains(&record.offset()), "a record's offset is out of order")?;
        lowest = record.offset() + 1;
        records.push(record);
    }
    check(input.is_empty(), "it holds more records than it counts")?;
    Ok(records)
}

struct Reader<'a> {
    header: &'a Header,
    body: &'a Bytes,
    /// The bytes that decoding has taken so far.
    memory: usize,
}

impl Reader<'_> {
    fn reserve<T>(&mut self, count: usize) -> Result<(), Fault> {
        self.memory = self.memory.saturating_add(count.saturating_mul(size_of::<T>()));
        check_cap(self.memory)
    }

    fn record(&mut self, mut input: &[u8]) -> Result<Record, Fault> {
        let (header, input) = (self.header, &mut input);
        let [_unused_attributes] = take_array(input)?;
        // Deltas start from the base timestamp even when that is a delete horizon, and wrap as Java's do.
        let created = header.base_timestamp.wrapping_add(varint(input)?);
        let timestamp = if header.log_append_time { header.max_timestamp } else { created };
        let offset = header.base_offset.saturating_add(varint(input)?);
        let mut record = Record::new(offset, timestamp, self.nullable(input)?, self.nullable(input)?);

        let headers = length(input)?;
        if headers > 0 {
            check(headers <= input.len() / 2, "a record holds fewer headers than it counts")?;
            self.reserve::<RecordHeader>(headers)?;
            record.headers.reserve_exact(headers);
        }
        for _ in 0..headers {
            let key = self.nullable(input)?.ok_or_else(|| Fault::corrupt("a record header has a null key"))?;
            record.headers.push((key, self.nullable(input)?));
        }
        check(input.is_empty(), "a record is longer than its fields")?;
        Ok(record)
    }

    /// Kafka reads any negative length as null.
    fn nullable(&self, input: &mut &[u8]) -> Result<Option<Bytes>, Fault> {
        let Ok(len) = usize::try_from(varint(input)?) else { return Ok(None) };
        Ok(Some(self.body.slice_ref(take(input, len)?)))
    }
}

fn length(input: &mut &[u8]) -> Result<usize, Fault> {
    usize::try_from(varint(input)?).map_err(|_| Fault::corrupt("a length is negative"))
}

/// A zigzag integer, seven bits to a byte, lowest first.
fn varint(input: &mut &[u8]) -> Result<i64, Fault> {
    let mut zigzag = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let [byte] = take_array(input)?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(Fault::corrupt("a number is too long"))
}
