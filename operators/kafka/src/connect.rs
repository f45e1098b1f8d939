//! The [`Client`] for a real cluster, put together from its parts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use twinlog_engine::Offset;
use twinlog_engine::batch::Outgoing;
use twinlog_engine::operator::{Partition, SlotChange};
use twinlog_engine::pipeline::Assignor;
use twinlog_engine::run::Budget;

use crate::calls::Groups;
use crate::client::*;
use crate::cluster::Cluster;
use crate::error::ClusterName;
use crate::fetch::Fetcher;
use crate::produce::Writer;
use crate::view::View;
use crate::wire::Dialer;
use crate::{Acl, ClusterConfig, Member, Operation, Resource, Result};

const METADATA_AGE: Duration = Duration::from_secs(2);

/// A client that connects when it is first used. This must be called within a tokio runtime.
pub fn connect(name: &str, config: &ClusterConfig, member: Member) -> Arc<dyn Client> {
    let cluster = Arc::new(Cluster::new(Dialer::new(ClusterName(name.into()), config.clone())));
    let closed = CancellationToken::new();
    let (writer, groups) = (Writer::new(cluster.clone(), closed.clone()), Groups::new(cluster.clone()));
    Arc::new(Kafka { cluster, writer, groups, member, _close: closed.drop_guard() })
}

struct Kafka {
    cluster: Arc<Cluster>,
    writer: Arc<Writer>,
    groups: Groups,
    member: Member,
    _close: DropGuard,
}

#[async_trait]
impl Client for Kafka {
    fn name(&self) -> &str {
        &self.cluster.name().0
    }

    fn last_metadata(&self) -> Option<Arc<Metadata>> {
        self.cluster.last_view().map(|view| view.metadata.clone())
    }

    async fn metadata(&self) -> Result<Arc<Metadata>> {
        Ok(self.cluster.view(Instant::now().checked_sub(METADATA_AGE)).await?.metadata.clone())
    }

    async fn fresh_metadata(&self) -> Result<Arc<Metadata>> {
        Ok(self.cluster.view(Some(Instant::now())).await?.metadata.clone())
    }

    fn reader(&self, isolation: Isolation, budget: Option<Budget>) -> Arc<dyn Reader> {
        Arc::new(Fetcher::new(self.cluster.clone(), isolation, budget))
    }

    fn produce(&self, partition: &Partition, batch: Outgoing) -> BoxFuture<'static, Result<Offset>> {
        self.writer.produce(partition, batch)
    }

    fn quickest_write(&self) -> Option<Duration> {
        self.writer.quickest_write()
    }

    async fn offset(&self, partition: &Partition, place: Place) -> Result<Offset> {
        self.cluster.offset(partition, place).await
    }

    async fn ends(&self, partitions: &[Partition], end: End) -> Vec<Option<Offset>> {
        self.cluster.ends(partitions, end).await
    }

    async fn end_of_epoch(&self, partition: &Partition, leader_epoch: i32) -> Result<EpochEnd> {
        self.cluster.end_of_epoch(partition, leader_epoch).await
    }

    async fn producers(&self, partition: &Partition) -> Result<Vec<Producer>> {
        self.cluster.producers(partition).await
    }

    async fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>> {
        self.cluster.topic_settings(topic).await
    }

    async fn create_topic(&self, topic: NewTopic) -> Result<()> {
        self.cluster.create_topic(topic).await
    }

    async fn grow_topic(&self, topic: &str, partitions: i32) -> Result<()> {
        self.cluster.grow_topic(topic, partitions).await
    }

    async fn alter_topic_settings(&self, topic: &str, changes: BTreeMap<String, Option<String>>) -> Result<()> {
        self.cluster.alter_topic_settings(topic, changes).await
    }

    async fn acls(&self) -> Result<Option<BTreeSet<Acl>>> {
        self.cluster.acls().await
    }

    async fn create_acl(&self, acl: &Acl) -> Result<()> {
        self.cluster.create_acl(acl).await
    }

    async fn delete_acl(&self, acl: &Acl) -> Result<()> {
        self.cluster.delete_acl(acl).await
    }

    async fn rights(&self, resource: &Resource) -> Result<BTreeSet<Operation>> {
        self.groups.rights(resource).await
    }

    async fn groups(&self) -> Result<HashMap<String, bool>> {
        self.groups.list().await
    }

    async fn connect_groups(&self) -> Result<BTreeSet<String>> {
        self.groups.list_connect().await
    }

    async fn committed(&self, group: &str) -> Result<Vec<Commit>> {
        self.groups.committed(group).await
    }

    async fn commit(&self, group: &str, commits: Vec<Commit>) -> Result<()> {
        self.groups.commit(group, commits).await
    }

    async fn join(&self, group: &str, topic: &str, changes: mpsc::UnboundedSender<SlotChange>) -> Result<()> {
        // librdkafka would wait for such a broker in silence.
        let assigns = async |view: Arc<View>| view.controller()?.assigns_partitions().await;
        if self.member.assignor == Assignor::Uniform && !self.cluster.retrying(None, assigns).await? {
            return Err(self
                .cluster
                .name()
                .unusable("`assignor: uniform` needs Kafka 4 or later; use `cooperative-sticky`"));
        }
        self.member.join(&self.cluster.dialer, group, topic, changes).await
    }
}
