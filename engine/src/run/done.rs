//! How a sink answers for a write. Silence counts as failure, so a record is never taken as delivered by default.

use std::ops::Range;

use anyhow::Context;
use tokio::sync::oneshot;

use super::ledger::{Event, Events, Finished};
use crate::operator::Placement;
use crate::{Offset, Result};

/// Stands for source offsets that a sink has yet to deliver. Any thread may answer it, in any order; the checkpoint
/// moves only over the unbroken prefix of what has been answered.
#[must_use = "dropping it unanswered fails the lane"]
pub struct Done {
    sink: usize,
    span: Range<Offset>,
    events: Events,
}

/// What a sink can add to its answer.
#[derive(Debug, Default)]
pub struct Delivery {
    /// Where the records landed.
    pub placement: Option<Placement>,
    /// Saved with the checkpoint, and handed back in [`LaneInfo::state`](crate::operator::LaneInfo::state).
    pub state: Option<Vec<u8>>,
}

impl Done {
    pub(super) fn new(sink: usize, span: Range<Offset>, events: Events) -> Self {
        Self { sink, span, events }
    }

    /// Answers for all that is left.
    pub fn finish(mut self, result: Result<()>) {
        match result {
            Ok(()) => self.report(self.span.end, Delivery::default()),
            Err(error) => {
                self.span.start = self.span.end;
                self.events.unbounded_send(Event::Failed(error)).ok();
            }
        }
    }

    /// Takes on the next write as well, for a sink that delivers a stream and not batch by batch.
    pub fn absorb(&mut self, mut next: Done) {
        assert_eq!((self.sink, self.span.end), (next.sink, next.span.start), "only the next write can be absorbed");
        self.span.end = next.span.end;
        next.span.start = next.span.end;
    }

    /// Answers for the offsets below `upto`, which may be none, and keeps the rest.
    pub fn report(&mut self, upto: Offset, delivery: Delivery) {
        self.answer(upto, delivery, None);
    }

    /// Like [`Done::report`], and waits until that is in a durable checkpoint which no other worker has superseded.
    pub async fn save(&mut self, upto: Offset, delivery: Delivery) -> Result<()> {
        let (waiter, saved) = oneshot::channel();
        self.answer(upto, delivery, Some(waiter));
        saved.await.context("the lane closed before its checkpoint was saved")
    }

    fn answer(&mut self, upto: Offset, delivery: Delivery, waiter: Option<oneshot::Sender<()>>) {
        assert!((self.span.start..=self.span.end).contains(&upto), "offset {upto} is not in {:?}", self.span);
        let span = std::mem::replace(&mut self.span.start, upto)..upto;
        self.events
            .unbounded_send(Event::Finished(Box::new(Finished { sink: self.sink, span, delivery, waiter })))
            .ok();
    }
}

impl Drop for Done {
    fn drop(&mut self) {
        if !self.span.is_empty() {
            self.events.unbounded_send(Event::Unanswered).ok();
        }
    }
}
