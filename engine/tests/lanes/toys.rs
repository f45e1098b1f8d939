//! One toy for each role. They do what the [`Bench`] says, and note there what they see.

use std::future::pending;
use std::time::Duration;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use twinlog_engine::batch::{Batch, Record};
use twinlog_engine::operator::{
    Claim, LaneInfo, Operator, Partition, Receipt, Saved, Sink, SlotChange, Source, Store, Tracker, Transform,
};
use twinlog_engine::pipeline::{Config, Place, Registry};
use twinlog_engine::run::{Done, Feed, Lanes};
use twinlog_engine::{Offset, Result, async_trait};

use crate::bench::{Bench, Fault, Spot, pass};

pub const TOPIC: &str = "toys";
pub const FAULTY: Offset = 2;
pub const TRACKER_MS: u64 = 5000;
const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

pub fn registry() -> Registry {
    Registry::default()
        .source::<Settings>("source")
        .transform::<Settings>("transform")
        .sink::<Settings>("sink")
        .tracker::<Settings>("tracker")
        .store::<Settings>("store")
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Whether a sink leaves its answers for partition 0 to the test.
    #[serde(default)]
    waits: bool,
}

/// Plays whichever role it is registered for.
#[derive(Clone)]
struct Toy {
    bench: Bench,
    name: String,
    waits: bool,
    partition: usize,
}

impl Config for Settings {
    type Node = Toy;

    fn build(&self, place: &Place) -> Result<Toy> {
        let bench = place.shared("bench", Bench::default);
        Ok(Toy { bench, name: place.name().to_owned(), waits: self.waits, partition: 0 })
    }
}

impl Toy {
    fn on(&self, partition: &Partition) -> Self {
        Self { partition: partition.index as usize, ..self.clone() }
    }

    /// Fails or panics if the test has set that fault here. Returns whether to answer.
    fn reach(&self, here: Spot, offset: Offset) -> Result<bool> {
        let fault = self.bench.state().fault.filter(|(spot, _)| (*spot, self.partition, offset) == (here, 0, FAULTY));
        match fault {
            Some((_, Fault::Error)) => bail!("a planted error"),
            Some((_, Fault::Panic)) => panic!("a planted panic"),
            Some((_, Fault::Silence)) => Ok(false),
            None => Ok(true),
        }
    }
}

#[async_trait]
impl Source for Toy {
    async fn discover(&self, lanes: &Lanes) -> Result<()> {
        let partition = |index| Partition { cluster: "c".into(), topic: TOPIC.into(), topic_id: <_>::default(), index };
        lanes.offer("the bench", vec![partition(0), partition(1)]);
        pending().await
    }

    async fn read(&self, feed: &mut Feed) -> Result<()> {
        let (toy, mut ends) = (self.on(feed.partition()), self.bench.ends.subscribe());
        self.bench.state().opened[toy.partition].push((Instant::now(), feed.offset()));
        loop {
            let offset = feed.offset();
            let end = ends.wait_for(|ends| ends[toy.partition] > offset).await?[toy.partition];
            feed.room().await;
            toy.reach(Spot::Source, offset)?;
            let record = Record::new(offset, 0, None, Some(vec![0; self.bench.state().record_bytes].into()));
            feed.push(Batch::from_records(offset..offset + 1, vec![record]).with_source_end(end), Vec::new());
        }
    }
}

#[async_trait]
impl Operator for Toy {
    type Lane = Self;

    async fn open(&self, lane: &LaneInfo) -> Result<Self> {
        Ok(self.on(&lane.partition))
    }
}

impl Transform for Toy {
    fn apply(&mut self, batch: &mut Batch, _: &Partition) -> Result<()> {
        self.reach(Spot::Transform, batch.span().start).map(drop)
    }
}

impl Sink for Toy {
    fn write(&mut self, batch: Batch, done: Done) {
        let offset = batch.span().start;
        match self.reach(Spot::Sink, offset) {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => return done.finish(Err(error)),
        }
        let mut state = self.bench.state();
        let given = state.given.entry((self.name.clone(), self.partition)).or_default();
        given.extend(batch.records().unwrap().map(Record::offset));
        if self.waits && self.partition == 0 {
            state.unanswered.insert(offset, (batch, done));
        } else {
            done.finish(Ok(()));
        }
    }
}

#[async_trait]
impl Tracker for Toy {
    fn every(&self) -> Duration {
        Duration::ZERO
    }

    async fn commit(&mut self, receipt: &Receipt) -> Result<()> {
        pass(TRACKER_MS).await;
        self.reach(Spot::Tracker, receipt.saved.offset.min(FAULTY))?;
        self.bench.state().tracked[self.partition] = receipt.saved.offset;
        Ok(())
    }
}

#[async_trait]
impl Store for Toy {
    async fn share(&self, changes: UnboundedSender<SlotChange>) -> Result<()> {
        self.bench.state().changes = Some(changes.clone());
        changes.closed().await;
        Ok(())
    }

    async fn claim(&self, partition: &Partition) -> Result<Claim> {
        let toy = self.on(partition);
        let term = self.bench.state().opened[toy.partition].len() as u64;
        Ok(Claim { term, saved: self.peek(partition).await?, tracker: Box::new(Checkpoints(toy)) })
    }

    async fn peek(&self, partition: &Partition) -> Result<Option<Saved>> {
        Ok(Some(self.bench.state().saved[partition.index as usize].clone()))
    }
}

struct Checkpoints(Toy);

#[async_trait]
impl Tracker for Checkpoints {
    fn every(&self) -> Duration {
        CHECKPOINT_EVERY
    }

    async fn commit(&mut self, receipt: &Receipt) -> Result<()> {
        self.0.bench.state().saved[self.0.partition] = receipt.saved.clone();
        Ok(())
    }
}
