//! Decides when full batches are worth merging too.
//!
//! A request holds one batch of each partition, and a broker works on one request of a connection at a time. So a
//! backlog in a few partitions moves at one batch per write, however fast the line and the machines are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use twinlog_engine::batch::Batch;

use super::stream::is_recent;

/// About what a broker needs to replicate a write. Pipelining hides the rest of the round trip.
const PIPELINED_WRITE: Duration = Duration::from_millis(2);
/// A read that takes less than this to write is no backlog.
const BACKLOG_TIME: Duration = Duration::from_millis(100);
/// One thread merges several times as much, and above it the CPU is better saved.
const SLOW_BYTES_PER_SECOND: f64 = 32e6;

/// One lane's part in counting the lanes of its `mirror` that are writing a backlog.
pub(super) struct Backlogs {
    all: Tally,
    own: Weak<Counted>,
}

/// What all lanes of one `mirror` share.
#[derive(Clone, Default)]
pub(super) struct Tally(Arc<AtomicUsize>);

struct Counted(Tally);

/// A read of a lane that is behind. The lane counts as such until all of these are dropped.
pub(super) struct Backlog {
    /// Whether all such lanes together would move slowly, batch by batch.
    pub is_slow: bool,
    _counted: Arc<Counted>,
}

impl Backlogs {
    pub(super) fn new(all: &Tally) -> Self {
        Self { all: all.clone(), own: Weak::new() }
    }

    /// `None` for a read that is soon written as it is, where one write takes as long as `write`.
    pub(super) fn add(&mut self, read: &Batch, write: Duration) -> Option<Backlog> {
        let is_pipelined = is_recent(read.chunks().first()?.header().max_timestamp);
        let time = if is_pipelined { write.min(PIPELINED_WRITE) } else { write } * read.chunks().len() as u32;
        if time < BACKLOG_TIME {
            return None;
        }
        let counted = self.own.upgrade().unwrap_or_else(|| {
            self.all.0.fetch_add(1, Relaxed);
            Arc::new(Counted(self.all.clone()))
        });
        self.own = Arc::downgrade(&counted);
        let bytes = (read.size() * self.all.0.load(Relaxed)) as f64;
        Some(Backlog { is_slow: bytes < SLOW_BYTES_PER_SECOND * time.as_secs_f64(), _counted: counted })
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use twinlog_engine::batch::{Chunk, Record};

    use super::*;

    /// How many of a hundred lanes merge their fifth read, where each has `batches` of 16 KiB and all are under way.
    fn merged(write_micros: u64, timestamp: i64, batches: usize) -> usize {
        let chunk = Chunk::from_records(vec![Record::new(0, timestamp, None, Some(vec![0; 16 << 10].into()))]);
        let (all, read) = (Tally::default(), Batch::new(0..1, vec![chunk; batches]));
        let five_reads = |mut lane: Backlogs| [(); 5].map(|()| lane.add(&read, Duration::from_micros(write_micros)));
        let lanes: Vec<_> = (0..100).map(|_| five_reads(Backlogs::new(&all))).collect();
        lanes.iter().filter(|[.., fifth]| fifth.as_ref().is_some_and(|backlog| backlog.is_slow)).count()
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
