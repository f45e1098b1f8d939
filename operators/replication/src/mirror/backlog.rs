//! Decides when full batches are worth merging too.
//!
//! A request holds one batch of each partition, and a broker works on one request of a connection at a time. So a
//! backlog in a few partitions moves at one batch per write, however fast the line and the machines are.

use std::sync::Arc;
use std::time::Duration;

use twinlog_engine::batch::Batch;

use super::stream::is_recent;

/// About what a broker needs to replicate a write. Pipelining hides the rest of the round trip.
const PIPELINED_WRITE: Duration = Duration::from_millis(2);
/// A read that takes less than this to write is no backlog.
const BACKLOG_TIME: Duration = Duration::from_millis(100);
/// One thread merges several times as much, and above it the CPU is better saved.
const SLOW_BYTES_PER_SECOND: f64 = 32e6;

/// Counts the backlogs that one `mirror` is writing: each owns it once more.
#[derive(Default)]
pub(super) struct Backlogs(Arc<()>);

/// A long read. It counts as being written until this is dropped.
pub(super) struct Backlog {
    /// Whether all backlogs together would move slowly, batch by batch.
    pub is_slow: bool,
    _counted: Arc<()>,
}

impl Backlogs {
    /// `None` for a read that is soon written as it is, where one write takes as long as `write`.
    pub(super) fn add(&self, read: &Batch, write: Duration) -> Option<Backlog> {
        let is_pipelined = is_recent(read.chunks().first()?.header().max_timestamp);
        let time = if is_pipelined { write.min(PIPELINED_WRITE) } else { write } * read.chunks().len() as u32;
        (time >= BACKLOG_TIME).then(|| {
            let bytes = (read.size() * Arc::strong_count(&self.0)) as f64;
            Backlog { is_slow: bytes < SLOW_BYTES_PER_SECOND * time.as_secs_f64(), _counted: self.0.clone() }
        })
    }
}

#[cfg(test)]
mod tests {
    use twinlog_engine::batch::{Chunk, Record};

    use super::*;

    /// How many of a hundred reads, each of `batches` batches of 16 KiB and all under way together, are merged.
    fn merged(write_micros: u64, timestamp: i64, batches: usize) -> usize {
        let chunk = Chunk::from_records(vec![Record::new(0, timestamp, None, Some(vec![0; 16 << 10].into()))]);
        let (all, read) = (Backlogs::default(), Batch::new(0..1, vec![chunk; batches]));
        let backlogs: Vec<_> = (0..100).filter_map(|_| all.add(&read, Duration::from_micros(write_micros))).collect();
        backlogs.iter().filter(|backlog| backlog.is_slow).count()
    }

    #[test]
    fn only_a_backlog_that_waits_for_its_writes_is_merged() {
        let (recent, old) = (i64::MAX >> 20, 0);
        assert_eq!(merged(100, recent, 256), 0, "a target close by");
        assert_eq!(merged(100, old, 256), 0, "old batches for a target close by");
        assert_eq!(merged(100_000, recent, 20), 0, "live traffic for a distant target");
        assert_eq!(merged(100_000, recent, 256), 3, "with more backlogs at once, the requests are full enough");
        assert_eq!(merged(100_000, old, 20), 100, "old batches go one to a round trip");
    }
}
