//! Lists consumer groups, and reads and writes their offsets at their coordinators.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use futures::future::try_join_all;
use kafka_protocol::ResponseError::{CoordinatorNotAvailable, GroupIdNotFound};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{FindCoordinatorRequest, ListGroupsRequest, OffsetCommitRequest, OffsetFetchRequest};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::coalesce::{Answers, Question};
use super::topics::metadata_of;
use super::{Broker, COMMIT_LINKS};
use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::{Connection, by_topic, text, topic_name};
use crate::{Commit, Error, Result};

/// The protocols of groups that hold consumer offsets. A group that never had a member has none.
const CONSUMING: [&str; 3] = ["", "consumer", "streams"];
const MEMBERLESS: [&str; 2] = ["Empty", "Dead"];

pub struct Groups {
    pub(super) cluster: Arc<Cluster>,
    /// The id of each group's coordinator, until it fails.
    coordinators: Mutex<HashMap<String, i32>>,
}

impl Groups {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, coordinators: Mutex::default() }
    }

    pub async fn list(&self) -> Result<HashMap<String, bool>> {
        let groups = self.list_using(&CONSUMING).await?;
        self.coordinators.lock().retain(|group, _| groups.contains_key(group));
        Ok(groups)
    }

    pub async fn list_connect(&self) -> Result<BTreeSet<String>> {
        let groups = self.list_using(&["connect"]).await?.into_iter();
        Ok(groups.filter_map(|(group, has_members)| has_members.then_some(group)).collect())
    }

    async fn list_using(&self, protocols: &[&str]) -> Result<HashMap<String, bool>> {
        let list = async |broker: &Broker| {
            let response = broker.lookups.connection().await?.call(ListGroupsRequest::default()).await?;
            self.cluster.name().check(response.error_code, "to list its groups", None).map(|()| response.groups)
        };
        let list_all = async |mut view: Arc<View>| {
            // A broker that has just come back takes its groups with it. Asking for the brokers alone costs little.
            let now = view.controller()?.lookups.connection().await?.call(metadata_of([].into_iter())).await?;
            if now.brokers.iter().any(|broker| !view.brokers.contains_key(&broker.node_id.0)) {
                view = self.cluster.view(Some(Instant::now())).await?;
            }
            try_join_all(view.brokers.values().map(|broker| list(broker))).await
        };
        let listed = self.cluster.retrying(None, list_all).await?;
        let mut groups = HashMap::with_capacity(listed.iter().map(Vec::len).sum());
        for group in listed.into_iter().flatten() {
            if protocols.contains(&&*group.protocol_type) {
                // Two brokers may list a group while it moves.
                *groups.entry(group.group_id.to_string()).or_default() |= !MEMBERLESS.contains(&&*group.group_state);
            }
        }
        Ok(groups)
    }

    pub async fn committed(&self, group: &str) -> Result<Vec<Commit>> {
        match self.at_coordinator(group, async |broker: Arc<Broker>| broker.ask(Committed(group.into())).await).await {
            Err(error) if error.code() == Some(GroupIdNotFound) => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    pub async fn commit(&self, group: &str, mut commits: Vec<Commit>) -> Result<()> {
        commits.sort_by(|a, b| a.topic.cmp(&b.topic));
        let partitions = commits.into_iter().map(|commit| {
            let partition = OffsetCommitRequestPartition::default()
                .with_partition_index(commit.index)
                .with_committed_offset(commit.offset)
                .with_committed_leader_epoch(-1)
                .with_committed_metadata(Some(commit.metadata.into()));
            (commit.topic, partition)
        });
        let topics = by_topic(partitions)
            .map(|(name, all)| OffsetCommitRequestTopic::default().with_name(topic_name(&name)).with_partitions(all));
        let request = OffsetCommitRequest::default()
            .with_group_id(text(group).into())
            .with_generation_id_or_member_epoch(-1)
            .with_topics(topics.collect());

        // One group keeps to one connection, so its commits stay in order.
        let link = self.coordinators.lock().hasher().hash_one(group) as usize % COMMIT_LINKS;
        let commit = async |broker: Arc<Broker>| {
            let connection = broker.commits[link].connection().await?;
            for topic in connection.call(request.clone()).await?.topics {
                for partition in topic.partitions {
                    check_partition(&connection, group, &topic.name, partition.partition_index, partition.error_code)?;
                }
            }
            Ok(())
        };
        self.at_coordinator(group, commit).await
    }

    pub(super) async fn at_coordinator<T, F>(&self, group: &str, call: impl Fn(Arc<Broker>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let attempt = async |view: Arc<View>| {
            let outcome = async { call(self.coordinator(&view, group).await?).await }.await;
            if outcome.as_ref().is_err_and(Error::is_passing) {
                self.coordinators.lock().remove(group);
            }
            outcome
        };
        self.cluster.retrying(None, attempt).await
    }

    async fn coordinator(&self, view: &View, group: &str) -> Result<Arc<Broker>> {
        let known = self.coordinators.lock().get(group).copied();
        let id = match known {
            Some(id) => id,
            None => {
                let id = view.controller()?.ask(Coordinator(group.into())).await.map_err(Error::before_sending)?;
                self.coordinators.lock().insert(group.into(), id);
                id
            }
        };
        let absent = || self.cluster.name().refused(CoordinatorNotAvailable, format_args!("group {group}"), "");
        view.brokers.get(&id).cloned().ok_or_else(absent)
    }
}

fn check_group(connection: &Connection, group: &str, code: i16) -> Result<()> {
    connection.cluster().check(code, format_args!("group {group}"), None)
}

fn check_partition(connection: &Connection, group: &str, topic: &str, index: i32, code: i16) -> Result<()> {
    connection.cluster().check(code, format_args!("group {group} on {topic}/{index}"), None)
}

#[derive(PartialEq)]
struct Coordinator(String);

impl Question for Coordinator {
    type Subject = String;
    type Answer = i32;

    fn subject(&self) -> String {
        self.0.clone()
    }

    async fn ask(connection: &Connection, groups: &[Self]) -> Result<Answers<Self>> {
        let answer = |group: &str, code, id| (group.to_owned(), check_group(connection, group, code).map(|()| id));
        if connection.version::<FindCoordinatorRequest>()? < 4 {
            let singly = groups.iter().map(|Self(group)| async move {
                let found = connection.call(FindCoordinatorRequest::default().with_key(text(group))).await?;
                Ok(answer(group, found.error_code, found.node_id.0))
            });
            return try_join_all(singly).await.map(Answers::<Self>::from_iter);
        }
        let keys = groups.iter().map(|group| text(&group.0)).collect();
        let response = connection.call(FindCoordinatorRequest::default().with_coordinator_keys(keys)).await?;
        Ok(response.coordinators.iter().map(|found| answer(&found.key, found.error_code, found.node_id.0)).collect())
    }
}

#[derive(PartialEq)]
struct Committed(String);

/// Reads one group's part of a response. A macro, because the old and the new layout have equal fields in two types.
macro_rules! commits {
    ($connection:expr, $group:expr, $found:expr) => {
        check_group($connection, $group, $found.error_code).and_then(|()| {
            let mut commits = Vec::new();
            for topic in &$found.topics {
                let name: Arc<str> = topic.name.as_str().into();
                for partition in &topic.partitions {
                    let (index, offset) = (partition.partition_index, partition.committed_offset);
                    check_partition($connection, $group, &name, index, partition.error_code)?;
                    let metadata = partition.metadata.as_deref().unwrap_or_default().into();
                    commits.extend((offset >= 0).then(|| Commit { topic: name.clone(), index, offset, metadata }));
                }
            }
            Ok(commits)
        })
    };
}

impl Question for Committed {
    type Subject = String;
    type Answer = Vec<Commit>;

    fn subject(&self) -> String {
        self.0.clone()
    }

    /// A group may have offsets in thousands of partitions.
    fn weight(&self) -> usize {
        10
    }

    async fn ask(connection: &Connection, groups: &[Self]) -> Result<Answers<Self>> {
        if connection.version::<OffsetFetchRequest>()? < 8 {
            let singly = groups.iter().map(|Self(group)| async move {
                let request = OffsetFetchRequest::default().with_group_id(text(group).into()).with_topics(None);
                let found = connection.call(request).await?;
                Ok((group.clone(), commits!(connection, group, found)))
            });
            return try_join_all(singly).await.map(Answers::<Self>::from_iter);
        }
        let all_of =
            |group: &Self| OffsetFetchRequestGroup::default().with_group_id(text(&group.0).into()).with_topics(None);
        let response =
            connection.call(OffsetFetchRequest::default().with_groups(groups.iter().map(all_of).collect())).await?;
        let answers = response
            .groups
            .iter()
            .map(|found| (found.group_id.to_string(), commits!(connection, &found.group_id, found)));
        Ok(answers.collect())
    }
}
