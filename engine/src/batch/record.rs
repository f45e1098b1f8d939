//! One decoded record.

use std::fmt;

use bytes::Bytes;

use crate::Offset;

/// What a record's lengths, deltas and attributes usually take when encoded.
const RECORD_FRAMING: usize = 12;
/// The same for the two lengths of a record header.
const HEADER_FRAMING: usize = 3;

pub(super) type RecordHeader = (Bytes, Option<Bytes>);

/// A Kafka record. `None` is Kafka's null, which differs from empty.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    /// Milliseconds since the Unix epoch, or -1 for none.
    pub timestamp: i64,
    /// The key.
    pub key: Option<Bytes>,
    /// The value. A null one deletes its key from a compacted topic.
    pub value: Option<Bytes>,
    /// Keys and values, in order. A key may repeat, and need not be UTF-8.
    pub headers: Vec<(Bytes, Option<Bytes>)>,
    offset: Offset,
}

impl Record {
    /// A record with no headers.
    pub fn new(offset: Offset, timestamp: i64, key: Option<Bytes>, value: Option<Bytes>) -> Self {
        Self { timestamp, key, value, headers: Vec::new(), offset }
    }

    /// Its position in the source partition.
    pub fn offset(&self) -> Offset {
        self.offset
    }

    /// About how many bytes it takes when encoded, before compression.
    pub fn size(&self) -> usize {
        let len = |field: &Option<Bytes>| field.as_ref().map_or(0, Bytes::len);
        let headers: usize = self.headers.iter().map(|(key, value)| HEADER_FRAMING + key.len() + len(value)).sum();
        RECORD_FRAMING + len(&self.key) + len(&self.value) + headers
    }

    /// About how many bytes it takes in memory.
    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>() + self.headers.len() * size_of::<RecordHeader>() + self.size()
    }
}

/// Shows lengths only, so that users' data never reaches a log.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("offset", &self.offset)
            .field("timestamp", &self.timestamp)
            .field("key_len", &self.key.as_ref().map(Bytes::len))
            .field("value_len", &self.value.as_ref().map(Bytes::len))
            .field("headers", &self.headers.len())
            .finish()
    }
}
