//! Tests of the batch format, and the batches that they share.

mod damage;
mod format;
mod laziness;

use bytes::{BufMut, Bytes};
use fastrand::Rng;

use super::header::RECORDS;
use super::{Chunk, Codec, Record, encode};
use crate::Result;

// Where Kafka's documentation puts the fields that tests overwrite.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const FLAGS: usize = 22;
const LAST_OFFSET_DELTA: usize = 23;
const COUNT: usize = 57;

fn random_bytes(rng: &mut Rng, longest: usize) -> Bytes {
    // A small alphabet compresses, and a full one does not.
    let highest = if rng.bool() { 1 } else { u8::MAX };
    (0..rng.usize(..=longest)).map(|_| rng.u8(..=highest)).collect()
}

fn random_records(rng: &mut Rng, count: i64, longest: usize) -> Vec<Record> {
    let field = |rng: &mut Rng| (rng.u8(..4) > 0).then(|| random_bytes(rng, longest));
    let record = |offset| {
        let timestamps = [-1, 0, i64::MAX, rng.i64(0..1 << 41)];
        let mut record = Record::new(offset, timestamps[rng.usize(..4)], field(rng), field(rng));
        record.headers = (0..rng.u8(..3)).map(|_| (random_bytes(rng, 2), field(rng))).collect();
        record
    };
    (0..count).map(record).collect()
}

/// Records at offsets `0..count`, each with a value.
fn numbered(count: i64) -> Vec<Record> {
    (0..count).map(|n| Record::new(n, 1000 + n, None, Some(format!("value {n}").into()))).collect()
}

fn encoded(records: &[Record], codec: Codec) -> Vec<u8> {
    encode(records, codec).unwrap().into()
}

/// Overwrites part of `batch` and repairs its CRC.
fn patched(mut batch: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    batch[at..][..bytes.len()].copy_from_slice(bytes);
    let crc = crc_fast::crc32_iscsi(&batch[CRC + 4..]);
    (&mut batch[CRC..]).put_u32(crc);
    batch
}

/// Replaces what follows the header of `batch`.
fn with_body(batch: &[u8], body: &[u8]) -> Vec<u8> {
    let length = (RECORDS - LEADER_EPOCH + body.len()) as i32;
    patched([&batch[..RECORDS], body].concat(), LENGTH, &length.to_be_bytes())
}

fn parse(log: Vec<u8>) -> Result<Vec<Chunk>> {
    Chunk::parse_all(log.into()).collect()
}

fn chunk(batch: Vec<u8>) -> Chunk {
    let [chunk] = parse(batch).unwrap().try_into().unwrap();
    chunk
}

fn decode(log: Vec<u8>) -> Result<Vec<Record>> {
    Ok(parse(log)?.iter().map(Chunk::decode).collect::<Result<Vec<_>>>()?.concat())
}

fn offsets(records: &[Record]) -> Vec<i64> {
    records.iter().map(Record::offset).collect()
}
