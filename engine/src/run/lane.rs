//! One lane, from its claim to its last checkpoint.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::feed::Feed;
use super::flow::Flow;
use super::hold::Hold;
use super::ledger::{Event, Ledger, Step};
use super::retry::catch_panic;
use super::share::Lease;
use super::stages::{Stage, Stages};
use super::tasks::Tasks;
use crate::operator::{LaneInfo, Partition, SinkSaved};
use crate::pipeline::built::Opened;
use crate::{Error, Offset, Result};

/// How long sinks get to finish what they were given. What is left is read again by the next lane.
const DRAIN_TIME: Duration = Duration::from_secs(4);
/// How long the last checkpoint may take after that.
const LAST_COMMIT_TIME: Duration = Duration::from_secs(3);
/// A task that fails drops its `Done` just before its error arrives.
const WAIT_FOR_REASON: Duration = Duration::from_millis(100);

pub(super) struct Lane<'a> {
    flow: &'a Flow,
    partition: &'a Partition,
    lease: &'a Lease,
    start: Offset,
    ledger: Ledger,
    events: UnboundedReceiver<Event>,
    alive: Option<DropGuard>,
}

impl<'a> Lane<'a> {
    /// Both halves are boxed, since a future keeps room for a value in each place that it moves through.
    pub(super) async fn open(
        flow: &'a Flow,
        partition: &'a Partition,
        lease: &'a Lease,
    ) -> Result<(Box<Self>, Box<Feed>)> {
        lease.held().await;
        let claim = flow.store.claim(partition).await?;
        let mut saved = flow.source.locate(partition, claim.saved).await?;

        let (sender, events) = mpsc::unbounded();
        let (sender, ended) = (Arc::new(sender), CancellationToken::new());
        let alive = Some(ended.clone().drop_guard());
        let (mut stages, mut sinks, mut sink_places, mut steps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (place, node) in flow.nodes.iter().enumerate() {
            let own = saved.sinks.get(&node.state_key).cloned().unwrap_or_default();
            let start = own.offset.max(saved.offset);
            let tasks = Tasks { events: Arc::downgrade(&sender), ended: ended.clone() };
            let (partition, lease) = (partition.clone(), lease.clone());
            let info = LaneInfo { partition, start, term: claim.term, lease, state: own.state, tasks };
            match node.operator.open(&info).await? {
                Opened::Transform(transform) => {
                    stages.push((place, Stage::Transform { transform, outputs: Vec::with_capacity(1) }))
                }
                Opened::Sink(sink) => {
                    let start = sink.rewind().unwrap_or(start).min(start);
                    stages.push((place, Stage::Sink { sink, number: sinks.len(), start }));
                    sinks.push((node.state_key.clone(), SinkSaved { offset: start, state: info.state }));
                    sink_places.push(place);
                }
                Opened::Tracker(tracker) => {
                    let before = (0..sinks.len()).filter(|&sink| node.upstream.contains(&sink_places[sink]));
                    steps.push(Step::new(tracker, before.collect()));
                }
            }
        }
        steps.push(Step::new(claim.tracker, (0..sinks.len()).collect()));

        sinks.iter().for_each(|(_, sink)| saved.rewind(sink.offset));
        let ledger = Ledger::new(&saved, sinks, steps);
        let stages = Stages { roots: wire(flow, stages), partition: partition.clone(), events: sender.clone(), ended };
        let feed = Feed {
            partition: partition.clone(),
            offset: saved.offset,
            state: saved.source,
            allowance: flow.budget.allowance(),
            seat: flow.workers.seat(stages),
            events: sender,
        };
        Ok((Box::new(Self { flow, partition, lease, start: saved.offset, ledger, events, alive }), Box::new(feed)))
    }

    /// Runs until something fails or `stop` is cancelled. Either way it saves what was finished, if it can.
    /// The outer error is that of the checkpoint, and the inner one that of an operator.
    pub(super) async fn run(
        mut self: Box<Self>,
        mut feed: Box<Feed>,
        stop: &CancellationToken,
        hold: &mut Hold<'_>,
    ) -> Result<Result<()>> {
        let source = &self.flow.source;
        let draining = stop.child_token();
        let read = async {
            let result = draining.run_until_cancelled(catch_panic(source.read(&mut feed))).await;
            draining.cancel();
            // This drops the sinks, after the batches that are still queued.
            drop(feed);
            result.unwrap_or(Ok(()))
        };
        let settle = async {
            let settled = async {
                let result = self.settle(&draining, hold).await;
                draining.cancel();
                self.alive.take();
                let outcome = result?;
                timeout(LAST_COMMIT_TIME, Box::pin(self.commit(true)))
                    .await
                    .context("the last checkpoint timed out")??;
                Ok(outcome)
            };
            tokio::select! {
                biased;
                result = settled => result,
                () = overdue(&draining, DRAIN_TIME + LAST_COMMIT_TIME) => Err(anyhow!("a checkpoint was still not saved when the lane had to close")),
            }
        };
        let (read, settled): (_, Result<Result<()>>) = tokio::join!(biased; read, settle);
        Ok(settled?.and(read))
    }

    /// Takes answers and commits them, until the lane has drained or a sink has failed.
    /// What does not last is boxed, so that an idle lane keeps no memory for it.
    async fn settle(&mut self, draining: &CancellationToken, hold: &mut Hold<'_>) -> Result<Result<()>> {
        let deadline = overdue(draining, DRAIN_TIME);
        tokio::pin!(deadline);
        let (mut outcome, mut source_end) = (Ok(()), Offset::MAX);
        loop {
            let next_commit = self.ledger.next_commit();
            let event = tokio::select! {
                biased;
                () = &mut deadline => None,
                () = reached(next_commit) => {
                    Box::pin(self.commit(false)).await?;
                    continue;
                }
                event = self.events.next() => event,
            };
            match event {
                None => return Ok(outcome),
                Some(Event::Read { upto, source_end: end, state }) => {
                    source_end = end;
                    self.ledger.read(upto, state);
                }
                Some(Event::Finished(answer)) => {
                    self.ledger.finish(answer);
                    let finished = self.ledger.finished();
                    hold.reached(finished, finished > self.start || finished >= source_end).await?;
                }
                Some(Event::Stopped(error)) => {
                    outcome = Err(error);
                    draining.cancel();
                }
                Some(Event::Failed(error)) => return Ok(Err(error)),
                Some(Event::Unanswered) => return Ok(Box::pin(self.unanswered(outcome, draining.is_cancelled())).await),
            }
        }
    }

    /// Looks for the reason behind a dropped write. In a drain, a sink may give up without one.
    async fn unanswered(&mut self, outcome: Result<()>, is_draining: bool) -> Result<()> {
        let reason = async {
            while let Some(event) = self.events.next().await {
                if let Event::Failed(error) | Event::Stopped(error) = event {
                    return Some::<Error>(error);
                }
            }
            None
        };
        match timeout(WAIT_FOR_REASON, reason).await {
            Ok(Some(error)) => Err(error),
            _ if is_draining => outcome,
            _ => Err(anyhow!("a sink dropped a write without answering it")),
        }
    }

    async fn commit(&mut self, is_last: bool) -> Result<()> {
        if self.ledger.next_commit().is_some() {
            self.lease.held().await;
        }
        if let Some(saved) = catch_panic(self.ledger.commit(self.flow.started, is_last)).await? {
            self.flow.source.saved(self.partition, &saved);
        }
        Ok(())
    }
}

/// Returns once a drain has lasted for `time`.
async fn overdue(draining: &CancellationToken, time: Duration) {
    draining.cancelled().await;
    Box::pin(sleep(time)).await;
}

async fn reached(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => {}
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

/// Hangs each stage under the transform that feeds it, and returns those that the source feeds.
fn wire(flow: &Flow, mut stages: Vec<(usize, Stage)>) -> Vec<Stage> {
    let mut roots = Vec::new();
    while let Some((place, stage)) = stages.pop() {
        let input = flow.nodes[place].upstream.first();
        match stages.iter_mut().find(|(other, _)| Some(other) == input) {
            Some((_, Stage::Transform { outputs, .. })) => outputs.push(stage),
            _ => roots.push(stage),
        }
    }
    roots.shrink_to_fit();
    roots
}
