//! What an operator implements: one small trait per role.
//!
//! Batches go from a [`Source`] through [`Transform`]s into [`Sink`]s. Receipts go from sinks through [`Tracker`]s
//! into the [`Store`]. Any error or panic discards the lane's operators and reopens it from its checkpoint.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use uuid::Uuid;

use crate::batch::Batch;
use crate::run::{Done, Feed, Lanes, Lease, Share, Tasks};
use crate::{Error, Offset, Result};

/// How many slots the workers of a pipeline share out.
pub const SLOTS: usize = 64;

/// One ordered log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition {
    /// The id of the cluster that holds it.
    pub cluster: Arc<str>,
    /// The topic's name.
    pub topic: Arc<str>,
    /// Tells a re-created topic from the earlier one. Nil where the system has no such id.
    pub topic_id: Uuid,
    /// The partition's number within the topic.
    pub index: i32,
}

/// The slot that a partition belongs to. Stored state depends on this, so it never changes.
pub fn slot_of(topic: &str, index: i32) -> usize {
    // 39 is coprime to 64, so a topic's partitions spread over all slots, and neighbours land far apart.
    (crc_fast::crc32_iscsi(topic.as_bytes()) as usize % SLOTS + 39 * (index as usize % SLOTS)) % SLOTS
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.index)
    }
}

/// A checkpoint: everything below `offset` has reached every sink.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The next offset to read.
    pub offset: Offset,
    /// What the source needs to go on from `offset`.
    pub source: Vec<u8>,
    /// How far each sink is. One that is ahead of the others is not given those records again.
    pub sinks: BTreeMap<String, SinkSaved>,
}

/// One sink's part of a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkSaved {
    /// It has finished everything below this.
    pub offset: Offset,
    /// What it needs to go on from there.
    pub state: Option<Vec<u8>>,
}

impl Saved {
    /// Goes back, so that every sink is given the records from `offset` on.
    pub fn rewind(&mut self, offset: Offset) {
        self.offset = self.offset.min(offset);
        self.sinks.values_mut().for_each(|sink| sink.offset = sink.offset.min(offset));
    }
}

/// Reads partitions. There is one per YAML node, and it runs on tokio.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Keeps [`Lanes::offer`] told which partitions exist. It is called again, after a pause, if it fails.
    async fn discover(&self, lanes: &Lanes) -> Result<()>;

    /// Decides where a lane starts, given its checkpoint.
    async fn locate(&self, _partition: &Partition, saved: Option<Saved>) -> Result<Saved> {
        Ok(saved.unwrap_or_default())
    }

    /// Pushes one partition's batches, in order, until it is dropped.
    async fn read(&self, feed: &mut Feed) -> Result<()>;

    /// Hears of each checkpoint, once it is durable.
    fn saved(&self, _partition: &Partition, _saved: &Saved) {}

    /// Hears that a partition is no longer this worker's, so that it does not speak for the next owner.
    fn let_go(&self, _partition: &Partition) {}

    /// Runs once at shutdown, after the last checkpoint.
    async fn close(&self) {}
}

/// What an operator knows of the lane that it opens: one source partition, during one period of ownership.
pub struct LaneInfo {
    /// The partition that the lane reads.
    pub partition: Partition,
    /// The first offset that this node will be given.
    pub start: Offset,
    /// Higher than that of any earlier lane of this partition, on any worker.
    pub term: u64,
    /// Whether this worker may still act for the partition.
    pub lease: Lease,
    /// What this sink last reported as its state.
    pub state: Option<Vec<u8>>,
    /// Runs work that lives and fails with the lane.
    pub tasks: Tasks,
}

/// Makes a transform, sink or tracker for each lane, and owns what they share. There is one per YAML node.
#[async_trait]
pub trait Operator: Send + Sync + 'static {
    /// A [`Transform`], [`Sink`] or [`Tracker`].
    type Lane;

    /// Prepares one lane. An error holds that partition, and the others go on.
    async fn open(&self, lane: &LaneInfo) -> Result<Self::Lane>;

    /// Does the work that belongs to no batch. It is called again, after a pause, if it fails.
    async fn serve(&self, _share: &Share) -> Result<()> {
        future::pending().await
    }
}

/// Changes or drops records. It runs on a worker thread, where it may compute but never wait.
pub trait Transform: Send + 'static {
    /// Edits one batch in place.
    fn apply(&mut self, batch: &mut Batch, partition: &Partition) -> Result<()>;
}

/// Delivers records. It runs on a worker thread, so it hands anything that waits to tokio.
pub trait Sink: Send + 'static {
    /// Starts to deliver a batch, which may be empty. Dropping `done` unanswered fails the lane.
    fn write(&mut self, batch: Batch, done: Done);

    /// Asked once, after opening: an offset to go back to, because the target has lost what it had taken.
    fn rewind(&self) -> Option<Offset> {
        None
    }
}

/// Makes receipts durable. They move on to the next tracker only when `commit` has returned.
#[async_trait]
pub trait Tracker: Send + 'static {
    /// The least time between two commits. A drain, or a sink that waits for a checkpoint, cuts it short.
    fn every(&self) -> Duration;

    /// Takes what has happened since the last commit.
    async fn commit(&mut self, receipt: &Receipt) -> Result<()>;
}

/// Keeps one source's checkpoints, and shares its partitions between workers.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Reports this worker's slots until `changes` is closed. It is called again, after a pause, if it fails.
    async fn share(&self, changes: mpsc::UnboundedSender<SlotChange>) -> Result<()>;

    /// Takes a partition over, so that no earlier owner can commit to it.
    async fn claim(&self, partition: &Partition) -> Result<Claim>;

    /// Records why a partition is held and at which offset, or that it is not.
    async fn set_held(&self, _partition: &Partition, _held: Option<(&Error, Option<Offset>)>) -> Result<()> {
        Ok(())
    }

    /// Returns once someone has asked for a held partition to be tried again.
    async fn released(&self, _partition: &Partition) {
        future::pending().await
    }

    /// Reads a checkpoint, without taking the partition over. A failed read is an error, never `None`.
    async fn peek(&self, partition: &Partition) -> Result<Option<Saved>>;

    /// The note that the source left with its last [`Store::seed`].
    async fn seeded(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Saves first checkpoints, and then a note. They never replace a checkpoint that a lane has saved.
    async fn seed(&self, _starts: Vec<(Partition, Saved)>, _note: Vec<u8>) -> Result<()> {
        anyhow::bail!("this store cannot save start positions")
    }
}

/// A partition that this worker has taken over.
pub struct Claim {
    /// See [`LaneInfo::term`].
    pub term: u64,
    /// The last checkpoint.
    pub saved: Option<Saved>,
    /// Saves [`Receipt::saved`], and fails if another worker has claimed the partition since.
    pub tracker: Box<dyn Tracker>,
}

/// A change in the slots that this worker owns.
#[derive(Debug)]
pub enum SlotChange {
    /// It now also owns these.
    Assigned(Vec<usize>),
    /// It must give these up. The sender is dropped once their lanes have drained.
    Revoked(Vec<usize>, oneshot::Sender<()>),
    /// Others may already own all of its slots.
    Lost,
    /// Nobody else can be given its slots before this time.
    Renewed(Instant),
}

/// A node that has no inputs and no outputs.
#[async_trait]
pub trait Service: Send + Sync + 'static {
    /// Runs on every worker. It is called again, after a pause, if it fails.
    async fn serve(&self) -> Result<()>;
}

/// What the sinks before a tracker have finished: always an unbroken prefix of the lane.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// How far they all are, with the state to go on from there.
    pub saved: Saved,
    /// Where records landed since the last receipt, for sinks that know.
    pub placements: Vec<Placement>,
}

/// Where a stretch of the source landed.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The partition that was written.
    pub partition: Partition,
    /// The source offsets accounted for, delivered or dropped.
    pub source: Range<Offset>,
    /// The target offsets accounted for. Later records will land at or above its end.
    pub target: Range<Offset>,
    /// Every record of this lane within `target`, in order.
    pub runs: Vec<Run>,
}

/// Source offsets, and the target offsets that they were written to.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// Where the records were read.
    pub source: Range<Offset>,
    /// Where they were written.
    pub target: Range<Offset>,
    /// Whether the two ranges pair up offset by offset.
    pub exact: bool,
}

/// Marks an error that should pass by itself, such as a change of leader: `error.context(Passing)`.
/// The partition counts as held only if such errors go on.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Passing;

/// A store's error for a lane whose partition has a later owner.
#[derive(Debug, thiserror::Error)]
#[error("another worker has claimed the partition")]
pub struct Superseded;

impl Placement {
    /// Adds a run, joined to the last one where it simply goes on from there.
    pub fn push(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last) if last.leads_into(&run) => {
                (last.source.end, last.target.end) = (run.source.end, run.target.end)
            }
            _ => self.runs.push(run),
        }
    }
}

impl Run {
    /// Whether the two could be one exact run.
    pub fn leads_into(&self, next: &Run) -> bool {
        self.exact && next.exact && self.source.end == next.source.start && self.target.end == next.target.start
    }
}
