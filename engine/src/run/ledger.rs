//! The half of a lane that handles receipts. Sinks' answers are released only for the unbroken finished prefix, and
//! then pass through the trackers in graph order, the store last. So a checkpoint never passes what is not durable.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use futures::channel::mpsc;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::done::Delivery;
use crate::operator::{Placement, Receipt, Saved, SinkSaved, Tracker};
use crate::{Error, Offset, Result};

/// The channel closes when nothing of the lane is left that could answer. Unlike tokio's, which keeps kilobytes, it
/// takes no memory while it is empty.
pub(super) type Events = Arc<mpsc::UnboundedSender<Event>>;

pub(super) enum Event {
    /// The source has pushed everything below `upto`.
    Read {
        upto: Offset,
        source_end: Offset,
        state: Vec<u8>,
    },
    Finished(Box<Finished>),
    /// No further batch will reach the sinks, but what they already have is sound.
    Stopped(Error),
    Failed(Error),
    Unanswered,
}

pub(super) struct Finished {
    pub sink: usize,
    pub span: Range<Offset>,
    pub delivery: Delivery,
    pub waiter: Option<oneshot::Sender<()>>,
}

pub(super) struct Ledger {
    sinks: Box<[Prefix]>,
    steps: Box<[Step]>,
    /// The source's state after each read, from the read that holds the last checkpoint.
    reads: VecDeque<(Offset, Vec<u8>)>,
}

struct Prefix {
    name: String,
    finished: SinkSaved,
    /// Answers that wait for an earlier one, in the order of their offsets.
    early: VecDeque<Box<Finished>>,
}

pub(super) struct Step {
    tracker: Box<dyn Tracker>,
    /// The sinks that come before this tracker in the graph.
    sinks: Vec<usize>,
    pending: Option<Progress>,
    not_before: Instant,
}

#[derive(Default)]
struct Progress {
    sinks: Vec<SinkSaved>,
    placements: Vec<(usize, Placement)>,
    waiters: Vec<oneshot::Sender<()>>,
}

impl Step {
    pub(super) fn new(tracker: Box<dyn Tracker>, sinks: Vec<usize>) -> Self {
        Self { tracker, sinks, pending: None, not_before: Instant::now() }
    }
}

impl Progress {
    fn place(&mut self, sink: usize, later: Placement) {
        match self.placements.iter_mut().find(|(placer, _)| *placer == sink) {
            None => {
                self.placements.reserve_exact(1);
                self.placements.push((sink, later));
            }
            Some((_, placement)) => {
                (placement.source.end, placement.target.end) = (later.source.end, later.target.end);
                later.runs.into_iter().for_each(|run| placement.push(run));
            }
        }
    }

    fn extend(&mut self, later: Progress) {
        self.sinks = later.sinks;
        self.waiters.extend(later.waiters);
        later.placements.into_iter().for_each(|(sink, placement)| self.place(sink, placement));
    }
}

impl Ledger {
    pub(super) fn new(start: &Saved, sinks: Vec<(String, SinkSaved)>, steps: Vec<Step>) -> Self {
        let sinks = sinks.into_iter().map(|(name, finished)| Prefix { name, finished, early: VecDeque::new() });
        Self { sinks: sinks.collect(), steps: steps.into(), reads: [(start.offset, start.source.clone())].into() }
    }

    /// Every sink has finished everything below this.
    pub(super) fn finished(&self) -> Offset {
        self.sinks.iter().map(|sink| sink.finished.offset).min().expect("a source reaches a sink")
    }

    pub(super) fn read(&mut self, upto: Offset, state: Vec<u8>) {
        match self.reads.back_mut() {
            Some((end, same)) if *same == state => *end = upto,
            _ => self.reads.push_back((upto, state)),
        }
    }

    pub(super) fn finish(&mut self, answer: Box<Finished>) {
        let sink = &mut self.sinks[answer.sink];
        let order = |answer: &Finished| (answer.span.start, answer.span.end);
        sink.early.insert(sink.early.partition_point(|other| order(other) <= order(&answer)), answer);

        let mut released = Progress::default();
        let mut is_any_released = false;
        while let Some(next) = sink.early.pop_front_if(|next| next.span.start <= sink.finished.offset) {
            is_any_released = true;
            released.waiters.extend(next.waiter);
            // An answer for no offsets can be overtaken by later ones, whose state is then the newer.
            if next.span.start == sink.finished.offset {
                sink.finished.offset = next.span.end;
                sink.finished.state = next.delivery.state.or(sink.finished.state.take());
                next.delivery.placement.into_iter().for_each(|placement| released.place(next.sink, placement));
            }
        }
        if is_any_released {
            released.sinks = self.sinks.iter().map(|sink| sink.finished.clone()).collect();
            self.steps[0].pending.get_or_insert_default().extend(released);
        }
    }

    /// When a tracker next has something to commit.
    pub(super) fn next_commit(&self) -> Option<Instant> {
        let due = |step: &Step| {
            step.pending
                .as_ref()
                .map(|pending| if pending.waiters.is_empty() { step.not_before } else { Instant::now() })
        };
        self.steps.iter().filter_map(due).min()
    }

    /// Commits what is due, or everything if `is_last`. Returns the checkpoint, if one was saved.
    /// Commits fall on a grid counted from `origin`, so that those of many lanes share requests.
    pub(super) async fn commit(&mut self, origin: Instant, is_last: bool) -> Result<Option<Saved>> {
        let mut passed: Option<(Progress, Saved)> = None;
        for step in self.steps.iter_mut() {
            if let Some((progress, _)) = passed.take() {
                step.pending.get_or_insert_default().extend(progress);
            }
            let now = Instant::now();
            let is_due = |pending: &mut Progress| is_last || !pending.waiters.is_empty() || now >= step.not_before;
            let Some(progress) = step.pending.take_if(is_due) else { continue };

            let sinks = step.sinks.iter().map(|&sink| (self.sinks[sink].name.clone(), progress.sinks[sink].clone()));
            let sinks: BTreeMap<_, _> = sinks.collect();
            let offset = sinks.values().map(|sink| sink.offset).min().expect("a tracker comes after a sink");
            let read = self.reads.iter().find(|(upto, _)| *upto >= offset).or(self.reads.back());
            let source = read.map(|(_, state)| state.clone()).unwrap_or_default();
            let placed = |sink: &usize| progress.placements.iter().find(|(placer, _)| placer == sink);
            let placements = step.sinks.iter().filter_map(placed).map(|(_, placement)| placement.clone()).collect();
            let receipt = Receipt { saved: Saved { offset, source, sinks }, placements };
            step.tracker.commit(&receipt).await?;

            let every = step.tracker.every();
            let into_period = (now - origin).as_nanos().checked_rem(every.as_nanos()).unwrap_or(0);
            step.not_before = now + every - std::time::Duration::from_nanos(into_period as u64);
            passed = Some((progress, receipt.saved));
        }
        let Some((progress, saved)) = passed else { return Ok(None) };
        for waiter in progress.waiters {
            waiter.send(()).ok();
        }
        while self.reads.len() > 1 && self.reads[0].0 < saved.offset {
            self.reads.pop_front();
        }
        Ok(Some(saved))
    }
}
