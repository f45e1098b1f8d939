//! A record as applications see it, and records to test with.

use std::ops::Range;
use std::sync::LazyLock;

use bytes::Bytes;
use rdkafka::message::{BorrowedMessage, Headers, Message, Timestamp};

/// The values of `compression.type`.
pub const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

/// In the past, so that a copy stamped afresh differs from its original.
static FIRST_TIMESTAMP: LazyLock<i64> = LazyLock::new(|| now_ms() - 30 * 60_000);

/// Everything about a record that a copy must keep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub partition: i32,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    /// -1 for none.
    pub timestamp: i64,
}

impl Record {
    /// A record for partition 0, with no headers.
    pub fn new(key: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        let (key, value) = (Some(key.into()), Some(value.into()));
        Self { partition: 0, key, value, headers: Vec::new(), timestamp: *FIRST_TIMESTAMP }
    }

    pub(super) fn of(message: &BorrowedMessage) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: message.partition(),
            key: message.key().map(Bytes::copy_from_slice),
            value: message.payload().map(Bytes::copy_from_slice),
            headers: headers.map(|header| (header.key.into(), header.value.map(Bytes::copy_from_slice))).collect(),
            timestamp: message.timestamp().to_millis().unwrap_or(-1),
        }
    }
}

/// Distinct records, dealt to `partitions` in turn. Among them are tombstones, null keys, repeated header keys,
/// null and empty header values, and timestamps that run backwards.
pub fn numbered(label: &str, numbers: Range<usize>, partitions: usize) -> Vec<Record> {
    let record = |n: usize| {
        let mut record = Record::new(format!("{label}-{n}"), format!("record {n} of {label}"));
        record.partition = (n % partitions) as i32;
        record.timestamp += (n ^ 3) as i64;
        match n % 10 {
            3 => record.key = None,
            6 => record.value = None,
            _ => {}
        }
        if n.is_multiple_of(7) {
            let headers: [(&str, Option<&[u8]>); 4] =
                [("hop", Some(b"first")), ("null", None), ("hop", Some(b"\xff\0")), ("empty", Some(b""))];
            record.headers = headers.map(|(key, value)| (key.into(), value.map(Bytes::from_static))).into();
        }
        record
    };
    numbers.map(record).collect()
}

/// Distinct records for partition 0, with no headers.
pub fn plain(label: &str, numbers: Range<usize>) -> Vec<Record> {
    numbers.map(|n| Record::new(format!("{label}-{n}"), format!("record {n} of {label}"))).collect()
}

/// Bytes that no codec can shrink.
pub fn noise(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

pub fn now_ms() -> i64 {
    Timestamp::now().to_millis().expect("a clock")
}
