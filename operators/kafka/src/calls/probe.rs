//! The questions that only a check of the set-up asks.

use std::time::Duration;

use futures::future::join_all;
use kafka_protocol::ResponseError::TopicAuthorizationFailed;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::{ApiVersionsRequest, CreateTopicsRequest, DescribeProducersRequest};
use tokio::time::Instant;

use super::Broker;
use super::coalesce::{Answers, Question};
use crate::cluster::Cluster;
use crate::error::ClusterName;
use crate::wire::{BROKER_TIMEOUT_MS, Connection, Dialer, topic_name};
use crate::{ClusterConfig, Result};

/// The quickest of this many requests counts as the round trip.
const PINGS: usize = 3;

/// A way to one cluster that changes nothing there.
pub struct Probe(Cluster);

pub struct BrokerFacts {
    pub address: String,
    pub round_trip: Duration,
    /// Whether it can list a partition's producers, as Kafka can from 2.8 on. No request tells the version itself.
    pub describes_producers: bool,
    /// Whether it has the consumer group protocol of KIP-848.
    pub assigns_partitions: bool,
}

impl Probe {
    /// This must be called within a tokio runtime.
    pub fn new(name: &str, config: &ClusterConfig) -> Self {
        Self(Cluster::new(Dialer::new(ClusterName(name.into()), config.clone())))
    }

    /// Calls on each broker, at the address that the cluster gives for it.
    pub async fn brokers(&self) -> Result<Vec<Result<BrokerFacts>>> {
        Ok(join_all(self.0.view(None).await?.brokers.values().map(|broker| broker.facts())).await)
    }

    /// Whether we may create a topic. Its rights do not tell, since the right on the cluster allows it too.
    pub async fn may_create(&self, topic: &str) -> Result<bool> {
        self.0.ask_any(MayCreate(topic.into())).await
    }
}

impl Broker {
    async fn facts(&self) -> Result<BrokerFacts> {
        let (connection, mut round_trip) = (self.lookups.connection().await?, Duration::MAX);
        for _ in 0..PINGS {
            let sent = Instant::now();
            connection.call(ApiVersionsRequest::default()).await?;
            round_trip = round_trip.min(sent.elapsed());
        }
        Ok(BrokerFacts {
            address: self.address.to_string(),
            round_trip,
            describes_producers: connection.version::<DescribeProducersRequest>().is_ok(),
            assigns_partitions: self.assigns_partitions().await?,
        })
    }
}

#[derive(Clone, PartialEq)]
struct MayCreate(String);

impl Question for MayCreate {
    type Subject = String;
    type Answer = bool;

    fn subject(&self) -> String {
        self.0.clone()
    }

    async fn ask(connection: &Connection, topics: &[Self]) -> Result<Answers<Self>> {
        let topics = topics.iter().map(|topic| {
            CreatableTopic::default().with_name(topic_name(&topic.0)).with_num_partitions(1).with_replication_factor(1)
        });
        let request = CreateTopicsRequest::default().with_topics(topics.collect()).with_validate_only(true);
        let results = connection.call(request.with_timeout_ms(BROKER_TIMEOUT_MS)).await?.topics;
        // The right is checked before anything else about the topic.
        Ok(results
            .iter()
            .map(|it| (it.name.to_string(), Ok(it.error_code != TopicAuthorizationFailed.code())))
            .collect())
    }
}
