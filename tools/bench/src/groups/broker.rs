//! What applications ask of a cluster's one broker, for many topics and groups on one connection.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FindCoordinatorRequest, OffsetCommitRequest, OffsetFetchRequest, ProduceRequest};
use kafka_protocol::protocol::StrBytes;
use twinlog_engine::batch::{Codec, Record, encode};

use crate::client::{TIMEOUT, wait_for};
use crate::wire::Connection;
use crate::workload::order_event;

/// A version of Produce, OffsetCommit and OffsetFetch that goes by the names of topics, and not their ids.
const VERSION: i16 = 8;
const VALUE_BYTES: usize = 100;

/// A group, and the topic of one partition that it reads.
#[derive(Clone)]
pub struct App {
    pub group: String,
    pub topic: String,
}

pub struct Broker(Connection);

impl Broker {
    /// Returns once the broker coordinates groups, which it begins to do when first asked.
    pub fn open(address: &str) -> Result<Self> {
        let mut connection = Connection::open(address)?;
        let request = FindCoordinatorRequest::default().with_key(text("any"));
        wait_for("a coordinator", || Ok(connection.call(&request, 3)?.error_code.ok()))?;
        Ok(Self(connection))
    }

    /// Writes a batch of `count` records to each app's topic. Returns the offset at which each begins.
    pub fn write(&mut self, apps: &[App], count: i64) -> Result<Vec<i64>> {
        let (mut rng, now) = (Rng::new(), now_ms()?);
        let record = |offset| {
            let (key, value) = order_event(&mut rng, VALUE_BYTES);
            Record::new(offset, now, Some(key.into()), Some(value.into()))
        };
        let batch = encode(&(0..count).map(record).collect::<Vec<_>>(), Codec::None)?;
        let data = vec![PartitionProduceData::default().with_records(Some(batch))];
        let topic =
            |app: &App| TopicProduceData::default().with_name(text(&app.topic)).with_partition_data(data.clone());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT.as_millis().try_into()?);
        let answers = self.0.call(&request.with_topic_data(apps.iter().map(topic).collect()), VERSION)?.responses;

        // The broker answers in an order of its own.
        let offset = |app: &App| {
            let answer = answers.iter().find(|answer| **answer.name == app.topic).context("a write has no answer")?;
            let partition = &answer.partition_responses[0];
            partition.error_code.ok().with_context(|| format!("{} refused a batch", app.topic))?;
            Ok(partition.base_offset)
        };
        apps.iter().map(offset).collect()
    }

    /// Commits as a consumer does that assigns its own partitions, and like it waits for a coordinator that is loading.
    pub fn commit(&mut self, app: &App, offset: i64) -> Result<()> {
        let partitions = vec![OffsetCommitRequestPartition::default().with_committed_offset(offset)];
        let topic = OffsetCommitRequestTopic::default().with_name(text(&app.topic)).with_partitions(partitions);
        let request = OffsetCommitRequest::default().with_group_id(text(&app.group)).with_topics(vec![topic]);
        wait_for("a commit", || match self.0.call(&request, VERSION)?.topics[0].partitions[0].error_code.err() {
            None => Ok(Some(())),
            Some(error) if error.is_retriable() => Ok(None),
            Some(error) => bail!("{} cannot commit: {error}", app.group),
        })
    }

    /// Each app's committed offset, if they all have one.
    pub fn offsets(&mut self, apps: &[App]) -> Result<Option<Vec<i64>>> {
        let all_of = |app: &App| OffsetFetchRequestGroup::default().with_group_id(text(&app.group)).with_topics(None);
        let request = OffsetFetchRequest::default().with_groups(apps.iter().map(all_of).collect());
        let answers = self.0.call(&request, VERSION)?.groups;
        let offset = |app: &App| {
            let answer = answers.iter().find(|answer| **answer.group_id == app.group)?;
            Some(answer.topics.first()?.partitions[0].committed_offset)
        };
        Ok(apps.iter().map(offset).collect())
    }
}

/// The time by the clock that the brokers use too.
pub fn now_ms() -> Result<i64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?)
}

fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.into()).into()
}
