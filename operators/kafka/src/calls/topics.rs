//! Reads topics' ids, creates topics and adds partitions.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_protocol::ResponseError::{self, InvalidPartitions, LeaderNotAvailable, TopicAlreadyExists, UnknownTopicId};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{CreatePartitionsRequest, CreateTopicsRequest, MetadataRequest};
use kafka_protocol::protocol::StrBytes;
use tokio::time::Instant;
use twinlog_engine::operator::Partition;
use uuid::Uuid;

use super::Broker;
use super::coalesce::{Answers, Question};
use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::{BROKER_TIMEOUT_MS, Connection, text, topic_name};
use crate::{NewTopic, Result};

impl Cluster {
    pub async fn create_topic(&self, topic: NewTopic) -> Result<()> {
        self.change(&topic.name, 1, topic.clone(), TopicAlreadyExists).await
    }

    pub async fn grow_topic(&self, topic: &str, partitions: i32) -> Result<()> {
        self.retrying(None, async |view: Arc<View>| view.topic(topic).map(drop)).await?;
        self.change(topic, partitions.max(1), Grow { topic: topic.into(), partitions }, InvalidPartitions).await
    }

    /// Asks for a change until the metadata shows that many partitions, so that the caller can use them at once.
    /// `already_done` is how the controller refuses a change that has been made.
    async fn change<Q>(&self, topic: &str, partitions: i32, change: Q, already_done: ResponseError) -> Result<()>
    where
        Q: Question<Answer = ()> + Clone,
    {
        let shows = |view: &View| view.metadata.partition(topic, partitions - 1).is_some();
        let ask = async |view: Arc<View>| match shows(&view) {
            true => Ok(()),
            false => view.controller()?.ask(change.clone()).await,
        };
        match self.retrying(Some(Instant::now()), ask).await {
            Err(error) if error.code() != Some(already_done) => return Err(error),
            _ => {}
        }
        let message = "the metadata does not show its partitions yet";
        let unseen = || self.name().refused(LeaderNotAvailable, format_args!("topic {topic}"), message);
        self.retrying(None, async |view: Arc<View>| shows(&view).then_some(()).ok_or_else(unseen)).await
    }
}

impl Broker {
    /// Succeeds if this broker has the partition's topic under the same id, which metadata may be too old to show.
    pub async fn confirm_topic(&self, partition: &Partition) -> Result<()> {
        self.ask(SameTopic(partition.topic.to_string(), partition.topic_id)).await
    }
}

#[derive(PartialEq)]
struct SameTopic(String, Uuid);

#[derive(Clone, PartialEq)]
struct Grow {
    topic: String,
    partitions: i32,
}

/// A request for some topics' metadata, which creates none of them.
pub(super) fn metadata_of<'a>(topics: impl Iterator<Item = &'a str>) -> MetadataRequest {
    let topics = topics.map(|topic| MetadataRequestTopic::default().with_name(Some(topic_name(topic))));
    MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false)
}

pub(super) fn outcome(
    connection: &Connection,
    topic: &str,
    code: i16,
    message: &Option<StrBytes>,
) -> (String, Result<()>) {
    (topic.into(), connection.cluster().check(code, format_args!("topic {topic}"), message.as_deref()))
}

impl Question for SameTopic {
    type Subject = String;
    type Answer = ();

    fn subject(&self) -> String {
        self.0.clone()
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let response = connection.call(metadata_of(questions.iter().map(|topic| topic.0.as_str()))).await?;
        let ids: HashMap<_, _> = questions.iter().map(|topic| (topic.0.as_str(), topic.1)).collect();
        let answers = response.topics.iter().filter_map(|topic| {
            let name = topic.name.as_deref()?.as_str();
            let is_other = topic.error_code == 0 && *ids.get(name)? != topic.topic_id;
            Some(outcome(connection, name, if is_other { UnknownTopicId.code() } else { topic.error_code }, &None))
        });
        Ok(answers.collect())
    }
}

impl Question for NewTopic {
    type Subject = String;
    type Answer = ();

    const IS_CHANGE: bool = true;

    fn subject(&self) -> String {
        self.name.clone()
    }

    fn weight(&self) -> usize {
        1 + self.partitions.max(1) as usize + self.settings.len()
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let topics = questions.iter().map(|topic| {
            let settings = topic.settings.iter();
            let configs = settings
                .map(|(key, value)| CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value))));
            CreatableTopic::default()
                .with_name(topic_name(&topic.name))
                .with_num_partitions(topic.partitions)
                .with_replication_factor(topic.replication_factor)
                .with_configs(configs.collect())
        });
        let request = CreateTopicsRequest::default().with_topics(topics.collect()).with_timeout_ms(BROKER_TIMEOUT_MS);
        let results = connection.call(request).await?.topics;
        Ok(results.iter().map(|made| outcome(connection, &made.name, made.error_code, &made.error_message)).collect())
    }
}

impl Question for Grow {
    type Subject = String;
    type Answer = ();

    const IS_CHANGE: bool = true;

    fn subject(&self) -> String {
        self.topic.clone()
    }

    fn weight(&self) -> usize {
        self.partitions.max(1) as usize
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let topics = questions.iter().map(|grow| {
            let topic = CreatePartitionsTopic::default().with_name(topic_name(&grow.topic));
            topic.with_count(grow.partitions).with_assignments(None)
        });
        let request =
            CreatePartitionsRequest::default().with_topics(topics.collect()).with_timeout_ms(BROKER_TIMEOUT_MS);
        let results = connection.call(request).await?.results;
        Ok(results
            .iter()
            .map(|grown| outcome(connection, &grown.name, grown.error_code, &grown.error_message))
            .collect())
    }
}
