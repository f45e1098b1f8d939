//! `max_bandwidth`: holds a source's reads to a rate, and shares that fairly. What is not read is not written either.
//!
//! A worker takes the same part of the limit as it has of the partitions. Within that:
//! - A partition that is behind waits for a turn before each read, and turns are given as fast as the rate pays for them.
//! - A partition at its log's end reads without a turn, for as long as all such reads stay within half of the rate.
//! - A read can be answered long after it was allowed, and many at once. Then a gate holds back the fetch requests.

mod lane;
mod line;
mod queue;
mod setting;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;
use twinlog_engine::run::Budget;
use twinlog_kafka::Reader;

use self::lane::LaneReader;
use self::line::Line;
pub use self::setting::Bandwidth;

pub struct Throttle {
    shared: Arc<Shared>,
    _clock: AbortOnDropHandle<()>,
}

struct Shared {
    line: Mutex<Line>,
    /// Tells the clock that someone waits.
    waiting: Notify,
}

impl Throttle {
    /// Allows this worker its `portion` of the limit.
    pub fn new(limit: Bandwidth, portion: watch::Receiver<f64>) -> Self {
        let shared = Arc::new(Shared { line: Mutex::new(Line::new(limit, portion)), waiting: Notify::new() });
        Self { _clock: AbortOnDropHandle::new(tokio::spawn(shared.clone().keep_serving())), shared }
    }

    /// The budget for the reader that the lanes share.
    pub fn limit(&self, budget: &Budget) -> Budget {
        budget.limited_by(self.shared.line.lock().gate.subscribe())
    }

    /// The reader for one lane, whose log now ends at `end`.
    pub fn lane(&self, reader: Arc<dyn Reader>, partition: Partition, end: Offset) -> LaneReader {
        LaneReader::new(self.shared.clone(), reader, partition, end)
    }
}

impl Shared {
    fn with<T>(&self, act: impl FnOnce(&mut Line) -> T) -> T {
        let mut line = self.line.lock();
        line.refill();
        let result = act(&mut line);
        if line.serve().is_some() {
            self.waiting.notify_one();
        }
        result
    }

    async fn keep_serving(self: Arc<Self>) {
        loop {
            let pause = {
                let mut line = self.line.lock();
                line.refill();
                line.serve()
            };
            match pause {
                Some(pause) => timeout(pause, self.waiting.notified()).await.unwrap_or_default(),
                None => self.waiting.notified().await,
            }
        }
    }
}
