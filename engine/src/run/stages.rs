//! The half of a lane that handles batches: a tree of transforms with sinks as its leaves. Every edge is a call.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio_util::sync::CancellationToken;

use super::done::Done;
use super::ledger::{Event, Events};
use super::retry::panic_error;
use crate::batch::Batch;
use crate::operator::{Partition, Sink, Transform};
use crate::{Offset, Result};

pub(super) struct Stages {
    pub roots: Vec<Stage>,
    pub partition: Partition,
    pub events: Events,
    /// Cancelled when the lane has failed or been lost. Batches that are still queued then go nowhere.
    pub ended: CancellationToken,
}

pub(super) enum Stage {
    Transform { transform: Box<dyn Transform>, outputs: Vec<Stage> },
    Sink { sink: Box<dyn Sink>, number: usize, start: Offset },
}

impl Stages {
    pub(super) fn run(&mut self, batch: Batch) {
        if self.ended.is_cancelled() {
            return;
        }
        let run = AssertUnwindSafe(|| fan_out(&mut self.roots, batch, &self.partition, &self.events));
        if let Err(error) = catch_unwind(run).unwrap_or_else(|panic| Err(panic_error(panic))) {
            // No later batch may pass the one that failed, but the sinks may finish the earlier ones.
            self.roots.clear();
            self.events.unbounded_send(Event::Stopped(error)).ok();
        }
    }
}

fn fan_out(stages: &mut [Stage], batch: Batch, partition: &Partition, events: &Events) -> Result<()> {
    let batches = std::iter::repeat_n(batch, stages.len());
    for (stage, mut batch) in stages.iter_mut().zip(batches) {
        match stage {
            Stage::Transform { transform, outputs } => {
                transform.apply(&mut batch, partition)?;
                fan_out(outputs, batch, partition, events)?;
            }
            Stage::Sink { start, .. } if batch.span().end < *start => {}
            Stage::Sink { sink, number, start } => {
                let batch = without_records_below(*start, batch)?;
                let done = Done::new(*number, batch.span(), events.clone());
                sink.write(batch, done);
            }
        }
    }
    Ok(())
}

/// After a restart, a sink that was ahead of the others must not be given its records again.
fn without_records_below(start: Offset, batch: Batch) -> Result<Batch> {
    if batch.span().start >= start {
        return Ok(batch);
    }
    let mut chunks = batch.chunks().to_vec();
    chunks.iter_mut().try_for_each(|chunk| chunk.skip_below(start))?;
    chunks.retain(|chunk| !chunk.is_empty());
    let mut rest = Batch::new(start..batch.span().end, chunks).with_source_end(batch.source_end());
    rest.set_charge(batch.charge().clone());
    Ok(rest)
}
