//! What applications ask of a cluster's one broker, for many topics and groups on one connection.
//!
//! Each answer has an item for each partition of each app, in their order.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    DescribeLogDirsRequest, FetchRequest, FindCoordinatorRequest, ListOffsetsRequest, OffsetCommitRequest,
    OffsetFetchRequest, ProduceRequest,
};
use kafka_protocol::protocol::StrBytes;
use twinlog_engine::batch::{Chunk, Codec, Record, encode};

use super::App;
use crate::client::{TIMEOUT, wait_for};
use crate::wire::Connection;
use crate::workload::order_event;

/// A version of each of these requests that goes by the names of topics, and not their ids.
const VERSION: i16 = 8;
const VALUE_BYTES: usize = 100;
const FETCH_BYTES: i32 = 1 << 20;
/// The timestamp by which ListOffsets asks for a log's end.
const LATEST: i64 = -1;
/// The replica id of a client that is no broker.
const CONSUMER: i32 = -1;

pub struct Broker(Connection);

impl Broker {
    /// Returns once the broker coordinates groups, which it begins to do when first asked.
    pub fn open(address: &str) -> Result<Self> {
        let mut connection = Connection::open(address)?;
        let request = FindCoordinatorRequest::default().with_key(text("any"));
        wait_for("a coordinator", || Ok(connection.call(&request, 3)?.error_code.ok()))?;
        Ok(Self(connection))
    }

    /// Writes a batch of `count` records to each partition. Returns the offset at which each begins.
    pub fn write(&mut self, apps: &[App], count: i64) -> Result<Vec<i64>> {
        let (mut rng, now) = (Rng::new(), now_ms()?);
        let mut record = |offset| {
            let (key, value) = order_event(&mut rng, VALUE_BYTES);
            Record::new(offset, now, Some(key.into()), Some(value.into()))
        };
        let mut partition = |index| {
            let batch = encode(&(0..count).map(&mut record).collect::<Vec<_>>(), Codec::None)?;
            Ok(PartitionProduceData::default().with_index(index).with_records(Some(batch)))
        };
        let topic = |app: &App| {
            let data = (0..app.partitions).map(&mut partition).collect::<Result<_>>()?;
            Ok(TopicProduceData::default().with_name(text(&app.topic)).with_partition_data(data))
        };
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT.as_millis().try_into()?);
        let request = request.with_topic_data(apps.iter().map(topic).collect::<Result<_>>()?);

        let mut offsets = Answers::default();
        for topic in self.0.call(&request, VERSION)?.responses {
            for partition in topic.partition_responses {
                partition.error_code.ok().with_context(|| format!("{} refused a batch", *topic.name))?;
                offsets.add(&topic.name, partition.index, partition.base_offset);
            }
        }
        offsets.in_order(apps, |app| &app.topic).context("a write has no answer")
    }

    /// Commits as a consumer does that assigns its own partitions, and like it waits for a coordinator that is loading.
    pub fn commit(&mut self, app: &App, offset: i64) -> Result<()> {
        let at = OffsetCommitRequestPartition::default().with_committed_offset(offset);
        let partitions = (0..app.partitions).map(|index| at.clone().with_partition_index(index)).collect();
        let topic = OffsetCommitRequestTopic::default().with_name(text(&app.topic)).with_partitions(partitions);
        let request = OffsetCommitRequest::default().with_group_id(text(&app.group)).with_topics(vec![topic]);
        wait_for("a commit", || {
            match self.0.call(&request, VERSION)?.topics[0].partitions.iter().find_map(|it| it.error_code.err()) {
                None => Ok(Some(())),
                Some(error) if error.is_retriable() => Ok(None),
                Some(error) => bail!("{} cannot commit: {error}", app.group),
            }
        })
    }

    /// The committed offsets, if none is missing.
    pub fn offsets(&mut self, apps: &[App]) -> Result<Option<Vec<i64>>> {
        let all_of = |app: &App| OffsetFetchRequestGroup::default().with_group_id(text(&app.group)).with_topics(None);
        let request = OffsetFetchRequest::default().with_groups(apps.iter().map(all_of).collect());
        let mut offsets = Answers::default();
        for group in self.0.call(&request, VERSION)?.groups {
            for partition in group.topics.iter().flat_map(|topic| &topic.partitions) {
                offsets.add(&group.group_id, partition.partition_index, partition.committed_offset);
            }
        }
        Ok(offsets.in_order(apps, |app| &app.group))
    }

    /// Where the logs end, if all have leaders.
    pub fn ends(&mut self, apps: &[App]) -> Result<Option<Vec<i64>>> {
        let partition = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(LATEST);
        let topic = |app: &App| {
            let partitions = (0..app.partitions).map(partition).collect();
            ListOffsetsTopic::default().with_name(text(&app.topic)).with_partitions(partitions)
        };
        let request = ListOffsetsRequest::default().with_replica_id(CONSUMER.into());
        let mut ends = Answers::default();
        for topic in self.0.call(&request.with_topics(apps.iter().map(topic).collect()), VERSION)?.topics {
            for partition in topic.partitions.iter().filter(|partition| partition.error_code == 0) {
                ends.add(&topic.name, partition.partition_index, partition.offset);
            }
        }
        Ok(ends.in_order(apps, |app| &app.topic))
    }

    /// The bytes in a topic's logs.
    pub fn size_of(&mut self, topic: &str) -> Result<i64> {
        let dirs = self.0.call(&DescribeLogDirsRequest::default().with_topics(None), 2)?.results;
        let found = dirs.iter().flat_map(|dir| &dir.topics).find(|it| **it.name == *topic);
        Ok(found.with_context(|| format!("there is no {topic}"))?.partitions.iter().map(|it| it.partition_size).sum())
    }

    /// The next records, as soon as there is one or `patience` has passed. Moves `positions` past them.
    pub fn read(&mut self, apps: &[App], positions: &mut [i64], patience: Duration) -> Result<Vec<Vec<Record>>> {
        let mut offsets = positions.iter();
        let partition = |(index, &offset)| {
            let partition = FetchPartition::default().with_partition(index);
            partition.with_fetch_offset(offset).with_partition_max_bytes(FETCH_BYTES)
        };
        let topic = |app: &App| {
            let partitions = (0..app.partitions).zip(&mut offsets).map(partition).collect();
            FetchTopic::default().with_topic(text(&app.topic)).with_partitions(partitions)
        };
        let request = FetchRequest::default().with_min_bytes(1).with_max_wait_ms(patience.as_millis().try_into()?);
        let request = request.with_topics(apps.iter().map(topic).collect());

        let mut logs = Answers::default();
        for topic in self.0.call(&request, VERSION)?.responses {
            for partition in topic.partitions {
                partition.error_code.ok().with_context(|| format!("{} cannot be read", *topic.topic))?;
                let chunks = Chunk::parse_all(partition.records.unwrap_or_default()).map(|chunk| chunk?.decode());
                let records: Vec<_> = chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
                logs.add(&topic.topic, partition.partition_index, records);
            }
        }
        let logs = logs.in_order(apps, |app| &app.topic).context("a read has no answer")?;
        for (position, records) in positions.iter_mut().zip(&logs) {
            *position = records.last().map_or(*position, |last| last.offset() + 1);
        }
        Ok(logs)
    }
}

/// By the name of a topic or a group, and a partition, since the broker answers in an order of its own.
#[derive(Default)]
struct Answers<T>(HashMap<(String, i32), T>);

impl<T> Answers<T> {
    fn add(&mut self, name: &str, partition: i32, answer: T) {
        self.0.insert((name.into(), partition), answer);
    }

    fn in_order(mut self, apps: &[App], name: fn(&App) -> &String) -> Option<Vec<T>> {
        let keys = apps.iter().flat_map(|app| (0..app.partitions).map(move |index| (name(app).clone(), index)));
        keys.map(|key| self.0.remove(&key)).collect()
    }
}

/// The time by the clock that the brokers use too.
pub fn now_ms() -> Result<i64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?)
}

fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.into()).into()
}
