//! Everything that operators ask of a cluster, as one trait, so that a simulation can stand in for Kafka.
//!
//! Calls that are made at about the same time share requests, so thousands of lanes may each ask for themselves.
//! Calls that only read retry by themselves while leaders or coordinators move, for a few seconds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use twinlog_engine::Offset;
use twinlog_engine::batch::Outgoing;
use twinlog_engine::operator::{Partition, SlotChange};
use twinlog_engine::run::Budget;
use uuid::Uuid;

use crate::{Acl, Operation, Resource, Result};

/// One Kafka cluster.
#[async_trait]
pub trait Client: Send + Sync {
    /// The cluster's name in the pipeline file.
    fn name(&self) -> &str;

    /// The last metadata seen, however old, or `None` if the cluster has never answered.
    fn last_metadata(&self) -> Option<Arc<Metadata>>;

    /// Metadata that is at most two seconds old.
    async fn metadata(&self) -> Result<Arc<Metadata>>;

    /// Metadata that was asked for after this call began.
    async fn fresh_metadata(&self) -> Result<Arc<Metadata>>;

    /// A reader with connections of its own. Each request waits for room in `budget`, and stays within it.
    fn reader(&self, isolation: Isolation, budget: Option<Budget>) -> Arc<dyn Reader>;

    /// Queues one record batch with `acks=all`, and yields its base offset. Batches for one partition are sent in
    /// call order, without waiting for each other's answers. None is ever sent twice, or after its future is dropped.
    fn produce(&self, partition: &Partition, batch: Outgoing) -> BoxFuture<'static, Result<Offset>>;

    /// The least time that a write has taken so far, if there was one.
    fn quickest_write(&self) -> Option<Duration>;

    /// The offset at a place in a partition.
    async fn offset(&self, partition: &Partition, place: Place) -> Result<Offset>;

    /// One end of many partitions, for a caller that asks again soon. It tries once, and gives `None` where
    /// the leader refuses or is slow to answer.
    async fn ends(&self, partitions: &[Partition], end: End) -> Vec<Option<Offset>>;

    /// Where the partition's records of `leader_epoch` and earlier end.
    async fn end_of_epoch(&self, partition: &Partition, leader_epoch: i32) -> Result<EpochEnd>;

    /// The producers that the partition's leader remembers: none, where the broker cannot be asked.
    async fn producers(&self, partition: &Partition) -> Result<Vec<Producer>>;

    /// Every setting of a topic: none, where the broker cannot be asked.
    async fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>>;

    /// Creates a topic. One that already exists is left as it is.
    async fn create_topic(&self, topic: NewTopic) -> Result<()>;

    /// Raises a topic's partition count. One that already has as many is left as it is.
    async fn grow_topic(&self, topic: &str, partitions: i32) -> Result<()>;

    /// Sets some of a topic's own settings, removes those given as `None`, and leaves the rest.
    async fn alter_topic_settings(&self, topic: &str, changes: BTreeMap<String, Option<String>>) -> Result<()>;

    /// Every ACL on topics, groups and the cluster, or `None` if the cluster has no authorizer.
    async fn acls(&self) -> Result<Option<BTreeSet<Acl>>>;

    /// Creates an ACL, unless it is there.
    async fn create_acl(&self, acl: &Acl) -> Result<()>;

    /// Deletes an ACL, if it is there.
    async fn delete_acl(&self, acl: &Acl) -> Result<()>;

    /// What we may do to a resource, which need not exist. Without the right to describe it, Kafka tells of none.
    async fn rights(&self, resource: &Resource) -> Result<BTreeSet<Operation>>;

    /// The groups that can hold consumer offsets, and whether each has members. Fails unless every broker answers.
    async fn groups(&self) -> Result<HashMap<String, bool>>;

    /// The groups of Kafka Connect workers that have members.
    async fn connect_groups(&self) -> Result<BTreeSet<String>>;

    /// All of a group's committed offsets.
    async fn committed(&self, group: &str) -> Result<Vec<Commit>>;

    /// Commits from outside the group, which the broker refuses while the group has members.
    async fn commit(&self, group: &str, commits: Vec<Commit>) -> Result<()>;

    /// Shares a topic's partitions as slots through a consumer group, and leaves it once `changes` is closed.
    async fn join(&self, group: &str, topic: &str, changes: mpsc::UnboundedSender<SlotChange>) -> Result<()>;
}

/// Fetches whole record batches, for many partitions at once.
#[async_trait]
pub trait Reader: Send + Sync {
    /// Yields at least one whole batch, unless the logs have diverged or `read.wait` is off and there is none.
    /// Several calls may read one partition at once. Dropping the future withdraws the read.
    async fn fetch(&self, read: Read) -> Result<Fetched>;
}

/// Whether reading stops at the first open transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isolation {
    Committed,
    Uncommitted,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub partition: Partition,
    pub offset: Offset,
    /// The leader epoch of the record before `offset`, or -1. It lets the broker see that the logs have diverged.
    pub last_epoch: i32,
    /// A first batch that is larger still comes whole.
    pub max_bytes: usize,
    /// Whether to wait at the end of the log for more.
    pub wait: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// The first batch may start before the offset asked for, and the last may be cut off.
    pub records: Bytes,
    /// Where reading stops for now: the high watermark, or the last stable offset.
    pub end: Offset,
    /// The producer id and first offset of each aborted transaction in `records`.
    pub aborted: Vec<(i64, Offset)>,
    /// Set if the log no longer holds all that was read: it is unchanged only below this offset.
    pub diverged: Option<Offset>,
}

/// A log's start, or its high watermark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Oldest,
    Newest,
}

/// A place in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Start,
    End(Isolation),
    /// The first committed record with this timestamp or a later one, or else the committed end.
    Time(i64),
}

#[derive(Debug, PartialEq)]
pub struct Metadata {
    /// A client refuses any broker that gives another id than the first did.
    pub cluster_id: Arc<str>,
    pub brokers: usize,
    pub topics: BTreeMap<Arc<str>, Topic>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub id: Uuid,
    pub replication_factor: i16,
    /// One entry per partition.
    pub leader_epochs: Vec<i32>,
}

impl Metadata {
    /// A partition by name, if it exists.
    pub fn partition(&self, topic: &str, index: i32) -> Option<Partition> {
        let (name, topic) = self.topics.get_key_value(topic)?;
        topic.leader_epochs.get(usize::try_from(index).ok()?)?;
        Some(Partition { cluster: self.cluster_id.clone(), topic: name.clone(), topic_id: topic.id, index })
    }

    /// A partition's leader epoch, if it still exists.
    pub fn leader_epoch(&self, partition: &Partition) -> Option<i32> {
        let topic = self.topics.get(&partition.topic).filter(|topic| topic.id == partition.topic_id)?;
        topic.leader_epochs.get(usize::try_from(partition.index).ok()?).copied()
    }

    /// All partitions of a topic.
    pub fn partitions(&self, topic: &str) -> impl Iterator<Item = Partition> {
        (0..).map_while(move |index| self.partition(topic, index))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EpochEnd {
    /// The latest epoch that the log has, up to the one asked for. If it is an earlier one, a log that did have the
    /// one asked for may have parted from this one below `offset` (KIP-279).
    pub epoch: i32,
    pub offset: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub last_sequence: i32,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: String,
    /// Set on the topic itself, and not inherited from the broker.
    pub is_own: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewTopic {
    pub name: String,
    pub partitions: i32,
    pub replication_factor: i16,
    pub settings: BTreeMap<String, String>,
}

/// A group's position in one partition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Commit {
    pub topic: Arc<str>,
    pub index: i32,
    pub offset: Offset,
    pub metadata: String,
}
