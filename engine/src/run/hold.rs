//! A partition's trouble: when it counts as held, what is said of it, and how long to wait before the next lane.

use std::time::Duration;

use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::retry::Backoff;
use crate::operator::{Partition, Passing};
use crate::{Error, Offset};

/// Errors that should pass by themselves hold a partition only after this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Hold {
    source: String,
    partition: Partition,
    offset: Option<Offset>,
    failing_since: Option<Instant>,
    reason: Option<String>,
    backoff: Backoff,
}

impl Hold {
    pub(super) fn new(source: &str, partition: &Partition) -> Self {
        let (source, partition) = (source.to_owned(), partition.clone());
        Self { source, partition, offset: None, failing_since: None, reason: None, backoff: Backoff::default() }
    }

    /// Notes how far the sinks are, and whether that shows the trouble to be over.
    pub(super) fn reached(&mut self, offset: Offset, is_flowing: bool) {
        self.offset = Some(offset);
        if is_flowing && self.failing_since.take().is_some() {
            self.backoff = Backoff::default();
            if self.set_reason(None) {
                info!("{}: resumed {}", self.source, self.partition);
            }
        }
    }

    /// Notes a failed lane, and returns the pause before the next.
    pub(super) fn failed(&mut self, error: &Error) -> Duration {
        let since = *self.failing_since.get_or_insert_with(Instant::now);
        let reason = format!("{error:#}");
        if error.is::<Passing>() && since.elapsed() < PATIENCE {
            debug!("{}: reopening {}: {reason}", self.source, self.partition);
        } else if self.set_reason(Some(reason.clone())) {
            let at = self.offset.map(|offset| format!(" at {offset}")).unwrap_or_default();
            warn!("{}: held {}{at}: {reason}", self.source, self.partition);
        }
        self.backoff.next_pause()
    }

    /// Returns whether it has changed.
    fn set_reason(&mut self, reason: Option<String>) -> bool {
        let change = f64::from(reason.is_some()) - f64::from(self.reason.is_some());
        if change != 0.0 {
            metrics::gauge!("twinlog_partitions_held", "source" => self.source.clone()).increment(change);
        }
        std::mem::replace(&mut self.reason, reason) != self.reason
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.set_reason(None);
    }
}
