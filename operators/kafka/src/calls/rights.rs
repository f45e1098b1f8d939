//! Asks what we are allowed to do to a topic, a group or the cluster (KIP-430).

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::ResponseError::{GroupAuthorizationFailed, TopicAuthorizationFailed};
use kafka_protocol::messages::{DescribeClusterRequest, DescribeGroupsRequest};

use super::coalesce::{Answers, Question};
use super::topics::metadata_of;
use super::{Broker, Groups};
use crate::wire::{Connection, text};
use crate::{Operation, Resource, Result};

/// In place of the bits, where the broker has not worked them out.
const UNTOLD: i32 = i32::MIN;

impl Groups {
    pub async fn rights(&self, resource: &Resource) -> Result<BTreeSet<Operation>> {
        let bits = match resource {
            Resource::Topic(name) => self.cluster.ask_any(OnTopic(name.clone())).await,
            Resource::Group(name) => {
                self.at_coordinator(name, async |broker: Arc<Broker>| broker.ask(OnGroup(name.clone())).await).await
            }
            Resource::Cluster => self.cluster.ask_any(OnCluster).await,
        };
        let bits = match bits {
            Err(error) if matches!(error.code(), Some(TopicAuthorizationFailed | GroupAuthorizationFailed)) => 0,
            bits => bits?,
        };
        Ok(Operation::EACH.into_iter().filter(|&operation| bits & 1 << operation as i32 != 0).collect())
    }
}

#[derive(Clone, PartialEq)]
struct OnTopic(String);

#[derive(PartialEq)]
struct OnGroup(String);

#[derive(Clone, PartialEq)]
struct OnCluster;

/// The bits come even with some errors, such as that for a topic that does not exist.
fn told(connection: &Connection, resource: Resource, code: i16, bits: i32) -> Result<i32> {
    if bits != UNTOLD {
        return Ok(bits);
    }
    connection.cluster().check(code, &resource, None)?;
    Err(connection.cluster().unusable(format_args!("it does not tell our rights on {resource}")))
}

impl Question for OnTopic {
    type Subject = String;
    type Answer = i32;

    fn subject(&self) -> String {
        self.0.clone()
    }

    async fn ask(connection: &Connection, topics: &[Self]) -> Result<Answers<Self>> {
        let request = metadata_of(topics.iter().map(|topic| topic.0.as_str()));
        let response = connection.call(request.with_include_topic_authorized_operations(true)).await?;
        let answers = response.topics.iter().filter_map(|topic| {
            let (name, bits) = (topic.name.as_ref()?.to_string(), topic.topic_authorized_operations);
            Some((name.clone(), told(connection, Resource::Topic(name), topic.error_code, bits)))
        });
        Ok(answers.collect())
    }
}

impl Question for OnGroup {
    type Subject = String;
    type Answer = i32;

    fn subject(&self) -> String {
        self.0.clone()
    }

    /// Each group brings its members and their assignments.
    fn weight(&self) -> usize {
        10
    }

    async fn ask(connection: &Connection, groups: &[Self]) -> Result<Answers<Self>> {
        let request = DescribeGroupsRequest::default()
            .with_groups(groups.iter().map(|group| text(&group.0).into()).collect())
            .with_include_authorized_operations(true);
        let answers = connection.call(request).await?.groups.into_iter().map(|group| {
            let name = group.group_id.to_string();
            (name.clone(), told(connection, Resource::Group(name), group.error_code, group.authorized_operations))
        });
        Ok(answers.collect())
    }
}

impl Question for OnCluster {
    type Subject = ();
    type Answer = i32;

    fn subject(&self) {}

    async fn ask(connection: &Connection, _: &[Self]) -> Result<Answers<Self>> {
        let request = DescribeClusterRequest::default().with_include_cluster_authorized_operations(true);
        let response = connection.call(request).await?;
        let bits = response.cluster_authorized_operations;
        Ok([((), told(connection, Resource::Cluster, response.error_code, bits))].into())
    }
}
