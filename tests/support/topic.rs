//! One topic on one cluster: its administration. `writer`, `contents`, `batches` and `group` add the rest.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use rdkafka::admin::{AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::metadata::MetadataPartition;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Client, Settings, finish};
use super::wait::eventually;
use super::writer::Ledger;
use super::{Site, await_eq, await_true};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Settings under which a segment is compacted as soon as a record with a later timestamp follows it.
pub const EAGER_COMPACTION: Settings = &[
    ("cleanup.policy", "compact"),
    ("segment.ms", "100"),
    ("min.cleanable.dirty.ratio", "0"),
    ("delete.retention.ms", "0"),
];

/// Clones share their memory of what was written.
#[derive(Clone)]
pub struct Topic {
    pub(super) client: Client,
    pub(super) ledger: Arc<Mutex<Ledger>>,
    name: String,
}

impl Topic {
    /// Creates one of the calling test's topics on each of `sites`.
    pub fn on<const N: usize>(sites: [&Site; N], name: &str, partitions: usize) -> [Self; N] {
        sites.map(|site| site.topic(name).create(partitions, &[]))
    }

    pub(super) fn new(client: Client, name: &str) -> Self {
        Self { client, ledger: Arc::default(), name: name.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Creates the topic, with the brokers' default number of replicas.
    pub fn create(self, partitions: usize, settings: Settings) -> Self {
        let mut topic = NewTopic::new(&self.name, partitions as i32, TopicReplication::Fixed(-1));
        topic.config = settings.into();
        self.create_as(&topic);
        self
    }

    /// Creates the topic with each partition on the given brokers, of which the first leads.
    pub fn create_on(self, brokers: &[&[i32]]) -> Self {
        self.create_as(&NewTopic::new(&self.name, brokers.len() as i32, TopicReplication::Variable(brokers)));
        self
    }

    /// Deletes the topic, and returns a handle on a new one with the same name and number of partitions.
    pub fn recreate(&self) -> Self {
        let partitions = self.partitions();
        self.delete();
        Self::new(self.client.clone(), &self.name).create(partitions, &[])
    }

    fn create_as(&self, topic: &NewTopic) {
        finish(self.client.admin.create_topics([topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(topic.num_partitions as usize);
    }

    pub fn grow_to(&self, partitions: usize) {
        let request = NewPartitions::new(&self.name, partitions);
        finish(self.client.admin.create_partitions([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
    }

    pub fn delete(&self) {
        self.request_deletion();
        await_true(&format!("{self} to be gone"), || !self.exists());
    }

    /// Deletes a topic that may be created again before anyone sees it gone.
    pub fn request_deletion(&self) {
        finish(self.client.admin.delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Deletes the records of partition 0 that lie below `offset`.
    pub fn delete_below(&self, offset: i64) {
        let request = self.positions([Offset::Offset(offset)]);
        let answer = finish(self.client.admin.delete_records(&request, &AdminOptions::new())).unwrap();
        answer.elements()[0].error().unwrap();
    }

    /// Puts `settings` in place of all the topic's own.
    pub fn reconfigure(&self, settings: Settings) {
        let mut request = AlterConfig::new(ResourceSpecifier::Topic(&self.name));
        request.entries.extend(settings.iter().copied());
        finish(self.client.admin.alter_configs([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    pub fn setting(&self, key: &str) -> String {
        self.client.setting(ResourceSpecifier::Topic(&self.name), key)
    }

    pub fn exists(&self) -> bool {
        self.partitions() > 0
    }

    /// 0 if the topic does not exist.
    pub fn partitions(&self) -> usize {
        self.leaders().len()
    }

    #[track_caller]
    pub fn await_partitions(&self, expected: usize) {
        await_eq(&format!("the partitions of {self}"), || self.partitions(), expected);
    }

    /// The id of each partition's leader.
    pub fn leaders(&self) -> Vec<i32> {
        self.describe(MetadataPartition::leader)
    }

    pub fn replica_counts(&self) -> Vec<usize> {
        self.describe(|partition| partition.replicas().len())
    }

    pub fn in_sync_counts(&self) -> Vec<usize> {
        self.describe(|partition| partition.isr().len())
    }

    fn describe<T>(&self, fact: impl Fn(&MetadataPartition) -> T) -> Vec<T> {
        eventually(&format!("the metadata of {self}"), || {
            let metadata = self.client.admin.inner().fetch_metadata(Some(&self.name), REQUEST_TIMEOUT)?;
            let topic = &metadata.topics()[0];
            match topic.error().map(RDKafkaErrorCode::from) {
                None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
                Some(error) => bail!(error),
            }
            Ok(topic.partitions().iter().map(&fact).collect())
        })
    }

    /// Each partition's offsets, from its log start to its end.
    pub fn spans(&self) -> Vec<Range<i64>> {
        let span = |partition: usize| -> Result<Range<i64>> {
            let admin = self.client.admin.inner();
            let (start, end) = admin.fetch_watermarks(&self.name, partition as i32, REQUEST_TIMEOUT)?;
            Ok(start..end)
        };
        eventually(&format!("the offsets of {self}"), || (0..self.partitions()).map(span).collect())
    }

    pub fn ends(&self) -> Vec<i64> {
        self.spans().into_iter().map(|span| span.end).collect()
    }

    /// One offset for each partition, from partition 0 on.
    pub(super) fn positions(&self, offsets: impl IntoIterator<Item = Offset>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in (0..).zip(offsets) {
            list.add_partition_offset(&self.name, partition, offset).unwrap();
        }
        list
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {}", self.name, self.client.name)
    }
}
