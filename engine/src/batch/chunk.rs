//! One Kafka record batch: encoded, decoded or both.

use std::sync::{Arc, OnceLock};
use std::{fmt, iter};

use bytes::Bytes;

use super::{Codec, Header, Record, read};
use crate::{Offset, Result};

/// One Kafka record batch. It keeps its header, and so its producer id, when its records change.
#[derive(Clone)]
pub struct Chunk {
    header: Header,
    /// Once this is `None`, `records` is set.
    wire: Option<Bytes>,
    records: OnceLock<Arc<Vec<Record>>>,
}

impl Chunk {
    /// Splits fetched bytes into chunks, checking each header and CRC, without copying or decompressing.
    ///
    /// Ends after the first error, and before a last batch that is cut off, as a fetch may return.
    pub fn parse_all(mut bytes: Bytes) -> impl Iterator<Item = Result<Self>> {
        iter::from_fn(move || {
            let parsed = Header::parse(&bytes).inspect_err(|_| bytes.clear()).transpose()?;
            Some(parsed.map(|(header, size)| Self {
                header,
                wire: Some(bytes.split_to(size)),
                records: OnceLock::new(),
            }))
        })
    }

    /// A chunk of records in offset order, with no producer and no compression.
    pub fn from_records(records: Vec<Record>) -> Self {
        Self { header: Header::plain(&records, Codec::None), wire: None, records: Arc::new(records).into() }
    }

    /// Its header, as it was before any record was changed or dropped.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The number of records now in it.
    pub fn len(&self) -> usize {
        self.records.get().map_or(self.header.count as usize, |records| records.len())
    }

    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes it holds, encoded and decoded.
    pub fn size(&self) -> usize {
        self.wire.as_ref().map_or(0, Bytes::len) + self.decoded_size()
    }

    /// The bytes as read, or `None` once a record was changed or dropped.
    pub fn wire(&self) -> Option<&Bytes> {
        self.wire.as_ref()
    }

    /// Its records. The chunk keeps no copy of them, so it does not grow.
    pub fn decode(&self) -> Result<Vec<Record>> {
        match (&self.wire, self.records.get()) {
            (Some(wire), None) => read::records(&self.header, wire).map_err(|fault| fault.at(self.header.base_offset)),
            _ => Ok(self.opened().to_vec()),
        }
    }

    /// Drops the records below `offset`, since a fetch returns the whole batch that holds its starting point.
    pub fn skip_below(&mut self, offset: Offset) -> Result<()> {
        if self.header.base_offset < offset {
            self.open()?;
            self.retain(|record| record.offset() >= offset);
        }
        Ok(())
    }

    /// Copies its bytes, so that it does not keep the whole read in memory.
    pub fn detach(&mut self) {
        self.wire = self.wire.as_deref().map(Bytes::copy_from_slice);
    }

    pub(super) fn forget_producer(&mut self) {
        self.header.producer_id = -1;
    }

    /// Decodes the records and keeps them. Returns the bytes that this call added.
    pub(super) fn open(&self) -> Result<usize> {
        let added = self.records.get().is_none() && self.records.set(Arc::new(self.decode()?)).is_ok();
        Ok(if added { self.decoded_size() } else { 0 })
    }

    /// The records of an open chunk.
    pub(super) fn opened(&self) -> &[Record] {
        self.records.get().map_or(&[], |records| records)
    }

    /// Drops from an open chunk the records that fail `keep`.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Record) -> bool) {
        let Some(first_dropped) = self.opened().iter().position(|record| !keep(record)) else { return };
        let mut index = 0..;
        self.change().retain(|record| match index.next() {
            Some(seen) if seen <= first_dropped => seen < first_dropped,
            _ => keep(record),
        });
    }

    /// Changes each record of an open chunk.
    pub(super) fn edit(&mut self, change: impl FnMut(&mut Record)) {
        self.change().iter_mut().for_each(change);
    }

    fn change(&mut self) -> &mut Vec<Record> {
        self.wire = None;
        Arc::make_mut(self.records.get_mut().expect("a chunk is opened before it is changed"))
    }

    fn decoded_size(&self) -> usize {
        self.opened().iter().map(Record::footprint).sum()
    }
}

/// Leaves out the bytes, so that users' data never reaches a log.
impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("header", &self.header).field("len", &self.len()).finish_non_exhaustive()
    }
}
