//! The readers that one source's lanes share.
//!
//! A broker serves a connection's partitions in rotation, and one with a backlog can fill a whole response. So those
//! that are behind have connections of their own, and a live partition never waits for a round of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use twinlog_engine::operator::Partition;
use twinlog_engine::run::Lanes;
use twinlog_engine::{Offset, async_trait};
use twinlog_kafka::{Client, Fetched, Isolation, Place, Read, Reader, Result};

use super::bandwidth::{Bandwidth, Throttle};

/// Leaves room in a response for the others, when a partition turns out to have a backlog.
const LIVE_READ: usize = 1 << 20;

pub struct Readers {
    pair: Arc<Pair>,
    throttle: Option<Throttle>,
}

struct Pair {
    live: Arc<dyn Reader>,
    behind: Arc<dyn Reader>,
}

/// One lane's choice between the two.
struct Switch {
    pair: Arc<Pair>,
    /// Where the log ended at the last read.
    end: AtomicI64,
}

impl Readers {
    pub fn new(client: &dyn Client, lanes: &Lanes, limit: Option<Bandwidth>) -> Self {
        let throttle = limit.map(|limit| Throttle::new(limit, lanes.portion()));
        let budget = throttle.as_ref().map_or_else(|| lanes.budget().clone(), |it| it.limit(lanes.budget()));
        let reader = || client.reader(Isolation::Committed, Some(budget.clone()));
        Self { pair: Arc::new(Pair { live: reader(), behind: reader() }), throttle }
    }

    pub async fn for_lane(&self, client: &dyn Client, partition: &Partition) -> Arc<dyn Reader> {
        let switch = |end: Offset| Arc::new(Switch { pair: self.pair.clone(), end: end.into() });
        let Some(throttle) = &self.throttle else { return switch(0) };
        // A partition whose end is unknown counts as far behind, and its first read reports the trouble.
        let end = client.offset(partition, Place::End(Isolation::Committed)).await.unwrap_or(Offset::MAX);
        Arc::new(throttle.lane(switch(end), partition.clone(), end))
    }
}

#[async_trait]
impl Reader for Switch {
    async fn fetch(&self, read: Read) -> Result<Fetched> {
        let fetching = if read.offset < self.end.load(Relaxed) {
            self.pair.behind.fetch(read)
        } else {
            self.pair.live.fetch(Read { max_bytes: read.max_bytes.min(LIVE_READ), ..read })
        };
        fetching.await.inspect(|fetched| self.end.store(fetched.end, Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    /// Notes each read's offset and size, in a log that ends at 30.
    #[derive(Default)]
    struct Noting(Mutex<Vec<(Offset, usize)>>);

    #[async_trait]
    impl Reader for Noting {
        async fn fetch(&self, read: Read) -> Result<Fetched> {
            self.0.lock().push((read.offset, read.max_bytes));
            Ok(Fetched { end: 30, ..Fetched::default() })
        }
    }

    #[tokio::test]
    async fn a_lane_keeps_off_the_live_connections_while_it_is_behind() {
        let (live, behind) = (Arc::new(Noting::default()), Arc::new(Noting::default()));
        let switch = Switch { pair: Arc::new(Pair { live: live.clone(), behind: behind.clone() }), end: 0.into() };
        let partition = Partition { cluster: "c".into(), topic: "t".into(), topic_id: uuid::Uuid::nil(), index: 0 };
        let read = Read { partition, offset: 0, last_epoch: -1, max_bytes: 4 << 20, wait: true };
        for offset in [0, 10, 20, 30] {
            switch.fetch(Read { offset, ..read.clone() }).await.unwrap();
        }
        assert_eq!(*live.0.lock(), [(0, LIVE_READ), (30, LIVE_READ)]);
        assert_eq!(*behind.0.lock(), [(10, 4 << 20), (20, 4 << 20)]);
    }
}
