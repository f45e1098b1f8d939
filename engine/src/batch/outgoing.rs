//! A batch on its way to a broker. Only its header is rewritten, so its records are neither copied nor read again.

use bytes::Bytes;

use super::header::{RECORDS, restamp};

/// One encoded record batch, with a header of its own and records that stay where they were read.
#[derive(Clone)]
pub struct Outgoing {
    header: [u8; RECORDS],
    records: Bytes,
}

impl Outgoing {
    /// Readies it to be produced under the given identity, outside any transaction.
    pub fn stamp(&mut self, producer_id: i64, epoch: i16, sequence: i32) {
        restamp(&mut self.header, self.records.len(), producer_id, epoch, sequence);
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        RECORDS + self.records.len()
    }

    /// Its header, and the bytes that follow.
    pub fn parts(&self) -> (&[u8], &Bytes) {
        (&self.header, &self.records)
    }

    /// A copy of it in one piece.
    pub fn to_bytes(&self) -> Bytes {
        [&self.header[..], &self.records].concat().into()
    }
}

/// Panics if `batch` is shorter than a header. What [`encode`](super::encode) and [`wire`](super::Chunk::wire) return
/// is not.
impl From<Bytes> for Outgoing {
    fn from(batch: Bytes) -> Self {
        Self { header: *batch.first_chunk().expect("a batch has a header"), records: batch.slice(RECORDS..) }
    }
}
