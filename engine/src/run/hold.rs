//! A partition's trouble: when it counts as held, what is said and saved of it, and when the next lane may open.

use tokio::time::sleep;
use tracing::{debug, info, warn};

use super::flow::Flow;
use super::retry::Backoff;
use super::trouble::Trouble;
use crate::operator::Partition;
use crate::{Error, Offset, Result};

pub(super) struct Hold<'a> {
    flow: &'a Flow,
    partition: &'a Partition,
    offset: Option<Offset>,
    trouble: Option<Trouble>,
    /// Whether the store may show the partition as held, if only from an earlier owner.
    may_be_saved: bool,
    backoff: Backoff,
}

impl<'a> Hold<'a> {
    pub(super) fn new(flow: &'a Flow, partition: &'a Partition) -> Self {
        let backoff = Backoff::default();
        Self { flow, partition, offset: None, trouble: None, may_be_saved: true, backoff }
    }

    /// Notes how far the sinks are, and whether that shows the trouble to be over.
    pub(super) async fn reached(&mut self, offset: Offset, is_flowing: bool) -> Result<()> {
        self.offset = Some(offset);
        if is_flowing && (self.trouble.is_some() || self.may_be_saved) {
            self.flow.store.set_held(self.partition, None).await?;
            (self.may_be_saved, self.backoff) = (false, Backoff::default());
            if self.end_trouble() {
                info!("{}: resumed {}", self.flow.name, self.partition);
            }
        }
        Ok(())
    }

    /// Notes a failed lane, and waits until it is time for the next.
    pub(super) async fn failed(&mut self, error: &Error) {
        let (Flow { name, store, .. }, partition) = (self.flow, self.partition);
        let (trouble, pause) = (self.trouble.get_or_insert_default(), self.backoff.next_pause());
        if !trouble.is_serious(error) {
            debug!("{name}: reopening {partition}: {error:#}");
            return sleep(pause).await;
        }
        // Saved first, so that whoever reads the line can act on it.
        self.may_be_saved = true;
        let is_saved = store.set_held(partition, Some((error, self.offset))).await.is_ok();
        if !trouble.was_told() {
            held_partitions(name).increment(1);
        }
        if let Some(reason) = trouble.news(error) {
            let at = self.offset.map(|offset| format!(" at {offset}")).unwrap_or_default();
            warn!("{name}: held {partition}{at}: {reason}");
        }
        tokio::select! {
            biased;
            () = sleep(pause) => {}
            () = store.released(partition), if is_saved => self.backoff = Backoff::default(),
        }
    }

    /// Returns whether the partition was held.
    fn end_trouble(&mut self) -> bool {
        let was_held = self.trouble.take().is_some_and(|trouble| trouble.was_told());
        if was_held {
            held_partitions(&self.flow.name).decrement(1);
        }
        was_held
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.end_trouble();
    }
}

fn held_partitions(source: &str) -> metrics::Gauge {
    metrics::gauge!("twinlog_partitions_held", "source" => source.to_owned())
}
