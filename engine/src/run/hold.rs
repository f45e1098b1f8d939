//! A partition's trouble: when it counts as held, what is said and saved of it, and when the next lane may open.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{debug, info, warn};

use super::flow::Flow;
use super::retry::Backoff;
use crate::operator::{Partition, Passing};
use crate::{Error, Offset, Result};

/// Errors that should pass by themselves hold a partition only after this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Hold<'a> {
    flow: &'a Flow,
    partition: &'a Partition,
    offset: Option<Offset>,
    failing_since: Option<Instant>,
    reason: Option<String>,
    /// Whether the store may show the partition as held, if only from an earlier owner.
    may_be_saved: bool,
    backoff: Backoff,
}

impl<'a> Hold<'a> {
    pub(super) fn new(flow: &'a Flow, partition: &'a Partition) -> Self {
        let backoff = Backoff::default();
        Self { flow, partition, offset: None, failing_since: None, reason: None, may_be_saved: true, backoff }
    }

    /// Notes how far the sinks are, and whether that shows the trouble to be over.
    pub(super) async fn reached(&mut self, offset: Offset, is_flowing: bool) -> Result<()> {
        self.offset = Some(offset);
        if is_flowing && (self.failing_since.take().is_some() || self.may_be_saved) {
            self.flow.store.set_held(self.partition, None).await?;
            (self.may_be_saved, self.backoff) = (false, Backoff::default());
            if self.set_reason(None) {
                info!("{}: resumed {}", self.flow.name, self.partition);
            }
        }
        Ok(())
    }

    /// Notes a failed lane, and waits until it is time for the next.
    pub(super) async fn failed(&mut self, error: &Error) {
        let (Flow { name, store, .. }, partition) = (self.flow, self.partition);
        let since = *self.failing_since.get_or_insert_with(Instant::now);
        let (reason, pause) = (format!("{error:#}"), self.backoff.next_pause());
        if error.is::<Passing>() && since.elapsed() < PATIENCE {
            debug!("{name}: reopening {partition}: {reason}");
            return sleep(pause).await;
        }
        // Saved first, so that whoever reads the line can act on it.
        self.may_be_saved = true;
        let is_saved = store.set_held(partition, Some((error, self.offset))).await.is_ok();
        if self.set_reason(Some(reason.clone())) {
            let at = self.offset.map(|offset| format!(" at {offset}")).unwrap_or_default();
            warn!("{name}: held {partition}{at}: {reason}");
        }
        tokio::select! {
            biased;
            () = sleep(pause) => {}
            () = store.released(partition), if is_saved => self.backoff = Backoff::default(),
        }
    }

    /// Returns whether it has changed.
    fn set_reason(&mut self, reason: Option<String>) -> bool {
        let change = f64::from(reason.is_some()) - f64::from(self.reason.is_some());
        if change != 0.0 {
            metrics::gauge!("twinlog_partitions_held", "source" => self.flow.name.clone()).increment(change);
        }
        std::mem::replace(&mut self.reason, reason) != self.reason
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.set_reason(None);
    }
}
