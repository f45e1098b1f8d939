//! Decodes the records of a batch. No length in it is trusted further than the bytes that are there.

use bytes::Bytes;

use super::fault::{Fault, check, check_cap, take, take_array};
use super::header::RECORDS;
use super::record::RecordHeader;
use super::{Header, Record};
use crate::Offset;

/// A record is seven fields of at least one byte.
const SMALLEST_RECORD: usize = 7;

/// A record whose fields are checked, and still lie in its batch's body.
pub(super) struct Encoded<'a> {
    pub offset: Offset,
    pub timestamp: i64,
    /// Its key, value and headers, which read the same in any batch.
    pub fields: &'a [u8],
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    header_count: usize,
    headers: &'a [u8],
}

/// The records of `wire`, as slices of it or of its decompressed body.
pub(super) fn records(header: &Header, wire: &Bytes) -> Result<Vec<Record>, Fault> {
    let mut records = Vec::new();
    if header.count == 0 {
        return Ok(records);
    }
    let body = header.codec.decompress(wire, RECORDS)?;
    let share = |field: &[u8]| body.slice_ref(field);
    each_record(header, &body, |mut encoded| {
        // Only now is the count known to be within the cap.
        records.reserve_exact(header.count as usize - records.len());
        let mut record =
            Record::new(encoded.offset, encoded.timestamp, encoded.key.map(share), encoded.value.map(share));
        record.headers.reserve_exact(encoded.header_count);
        for _ in 0..encoded.header_count {
            let (key, value) = record_header(&mut encoded.headers)?;
            record.headers.push((share(key), value.map(share)));
        }
        records.push(record);
        Ok(())
    })?;
    Ok(records)
}

/// Visits the records of a decompressed body, as long as they would also fit within the cap when decoded.
pub(super) fn each_record<'a>(
    header: &Header,
    body: &'a [u8],
    mut visit: impl FnMut(Encoded<'a>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let count = header.count as usize;
    check(count <= body.len() / SMALLEST_RECORD, "it holds fewer records than it counts")?;
    let mut reader = Reader { header, memory: body.len() };
    reader.reserve::<Record>(count)?;

    let (mut input, mut lowest) = (body, header.base_offset);
    for _ in 0..count {
        let size = length(&mut input)?;
        let record = reader.record(take(&mut input, size)?)?;
        check((lowest..header.end_offset).contains(&record.offset), "a record's offset is out of order")?;
        lowest = record.offset + 1;
        visit(record)?;
    }
    check(input.is_empty(), "it holds more records than it counts")
}

struct Reader<'a> {
    header: &'a Header,
    /// The bytes that decoding takes so far.
    memory: usize,
}

impl Reader<'_> {
    fn reserve<T>(&mut self, count: usize) -> Result<(), Fault> {
        self.memory = self.memory.saturating_add(count.saturating_mul(size_of::<T>()));
        check_cap(self.memory)
    }

    fn record<'a>(&mut self, mut input: &'a [u8]) -> Result<Encoded<'a>, Fault> {
        let (header, input) = (self.header, &mut input);
        let [_unused_attributes] = take_array(input)?;
        // Deltas start from the base timestamp even when that is a delete horizon, and wrap as Java's do.
        let created = header.base_timestamp.wrapping_add(varint(input)?);
        let timestamp = if header.log_append_time { header.max_timestamp } else { created };
        let offset = header.base_offset.saturating_add(varint(input)?);

        let fields = *input;
        let (key, value, header_count) = (nullable(input)?, nullable(input)?, length(input)?);
        let headers = *input;
        check(header_count <= headers.len() / 2, "a record holds fewer headers than it counts")?;
        self.reserve::<RecordHeader>(header_count)?;
        (0..header_count).try_for_each(|_| record_header(input).map(drop))?;
        check(input.is_empty(), "a record is longer than its fields")?;
        Ok(Encoded { offset, timestamp, fields, key, value, header_count, headers })
    }
}

fn record_header<'a>(input: &mut &'a [u8]) -> Result<(&'a [u8], Option<&'a [u8]>), Fault> {
    let key = nullable(input)?.ok_or_else(|| Fault::corrupt("a record header has a null key"))?;
    Ok((key, nullable(input)?))
}

/// Kafka reads any negative length as null.
fn nullable<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Fault> {
    usize::try_from(varint(input)?).ok().map(|len| take(input, len)).transpose()
}

fn length(input: &mut &[u8]) -> Result<usize, Fault> {
    usize::try_from(varint(input)?).map_err(|_| Fault::corrupt("a length is negative"))
}

/// A zigzag integer, seven bits to a byte, lowest first.
#[inline]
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
