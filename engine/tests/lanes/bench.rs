//! Runs a pipeline of toys over two partitions, and lets a test steer and watch them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use twinlog_engine::Offset;
use twinlog_engine::batch::Batch;
use twinlog_engine::operator::{SLOTS, Saved, SlotChange};
use twinlog_engine::pipeline::{Pipeline, Shared};
use twinlog_engine::run::{Done, run};

use crate::toys;

/// A sink that answers at once.
pub const QUICK: &str = "
  out: { inputs: [step], sink: { waits: false } }
  save: { inputs: [out], store: {} }";
/// A sink whose answers for partition 0 the test gives.
pub const BY_HAND: &str = "
  out: { inputs: [step], sink: { waits: true } }
  save: { inputs: [out], store: {} }";
pub const MEMORY: usize = 8 << 20;

#[derive(Clone, Default)]
pub struct Bench {
    /// Where each partition ends. The source reads one record at a time.
    pub ends: watch::Sender<[Offset; 2]>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub record_bytes: usize,
    /// Strikes whenever offset [`FAULTY`](crate::toys::FAULTY) of partition 0 comes by.
    pub fault: Option<(Spot, Fault)>,
    /// For each partition, when its lanes opened and where they started.
    pub opened: [Vec<(Instant, Offset)>; 2],
    /// By sink and partition, the offsets of the records that it was given.
    pub given: BTreeMap<(String, usize), Vec<Offset>>,
    /// By offset, the writes to partition 0 that wait for the test.
    pub unanswered: BTreeMap<Offset, (Batch, Done)>,
    /// What the tracker has made durable, for each partition.
    pub tracked: [Offset; 2],
    pub saved: [Saved; 2],
    pub changes: Option<mpsc::UnboundedSender<SlotChange>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Source,
    Transform,
    Sink,
    Tracker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Error,
    Panic,
    /// The sink drops its `Done`.
    Silence,
}

impl Bench {
    /// `rest` is the operators after the source `read` and the transform `step`.
    pub fn pipeline(rest: &str) -> Pipeline {
        let head = "operators:\n  read: { source: {} }\n  step: { inputs: [read], transform: {} }";
        let text = format!("name: toys\nworkers: {{ threads: 2, memory: {MEMORY}B }}\n{head}{rest}\n");
        Pipeline::parse("toys.yaml", &text, &toys::registry(), |_| None).unwrap()
    }

    /// Without threads, so that the paused clock moves only when all work is done.
    pub async fn start(rest: &str) -> Self {
        Self::start_with(Self::pipeline(rest).without_threads()).await
    }

    /// The worker owns all slots, for a day.
    pub async fn start_with(pipeline: Pipeline) -> Self {
        let (bench, shared) = (Self::default(), Shared::default());
        shared.insert("bench", bench.clone());
        tokio::spawn(async move { run(&pipeline, shared, CancellationToken::new()).await.unwrap() });
        while bench.state().changes.is_none() {
            pass(1).await;
        }
        bench.assign();
        bench
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn change(&self, change: SlotChange) {
        self.state().changes.as_ref().unwrap().send(change).unwrap();
    }

    pub fn assign(&self) {
        self.change(SlotChange::Assigned((0..SLOTS).collect()));
        self.change(SlotChange::Renewed(Instant::now() + Duration::from_secs(24 * 3600)));
    }

    /// Lets the partitions grow, and the pipeline run for a few seconds.
    pub async fn grow(&self, ends: [Offset; 2]) {
        self.ends.send_replace(ends);
        pass(3000).await;
    }

    /// Answers a write to partition 0.
    pub fn answer(&self, offset: Offset) {
        let (_, done) = self.state().unanswered.remove(&offset).expect("that write waits");
        done.finish(Ok(()));
    }

    pub fn checkpoints(&self) -> [Offset; 2] {
        self.state().saved.each_ref().map(|saved| saved.offset)
    }

    pub fn given(&self, sink: &str, partition: usize) -> Vec<Offset> {
        self.state().given.get(&(sink.to_owned(), partition)).cloned().unwrap_or_default()
    }
}

pub async fn pass(milliseconds: u64) {
    sleep(Duration::from_millis(milliseconds)).await;
}
