//! A [`Client`] that takes and gives full names, and uses the real ones with the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use twinlog_engine::batch::Outgoing;
use twinlog_engine::operator::{Partition, SlotChange};
use twinlog_engine::run::Budget;
use twinlog_engine::{Offset, async_trait};
use twinlog_kafka::*;

use super::Names;

pub(super) struct Renamed {
    real: Arc<dyn Client>,
    names: Arc<Names>,
    /// The last real metadata, and how it was shown. Callers tell a change by the pointer.
    shown: Mutex<Option<(Arc<Metadata>, Arc<Metadata>)>>,
}

struct RenamedReader {
    real: Arc<dyn Reader>,
    names: Arc<Names>,
}

impl Names {
    fn real_partition(&self, partition: &Partition) -> Partition {
        Partition { topic: self.real(&partition.topic).into(), ..partition.clone() }
    }

    fn real_resource(&self, resource: &Resource) -> Resource {
        match resource {
            Resource::Topic(name) => Resource::Topic(self.real(name).into()),
            other => other.clone(),
        }
    }

    fn real_acl(&self, acl: &Acl) -> Acl {
        Acl { resource: self.real_resource(&acl.resource), ..acl.clone() }
    }

    fn full_acl(&self, acl: Acl) -> Option<Acl> {
        match &acl.resource {
            Resource::Topic(name) if name != "*" => {
                Some(Acl { resource: Resource::Topic(self.full(name)?.to_string()), ..acl })
            }
            _ => Some(acl),
        }
    }
}

impl Renamed {
    pub(super) fn new(real: Arc<dyn Client>, names: Arc<Names>) -> Self {
        Self { real, names, shown: Mutex::default() }
    }

    fn show(&self, real: Arc<Metadata>) -> Arc<Metadata> {
        let mut last = self.shown.lock();
        if let Some((_, shown)) = last.as_ref().filter(|(known, _)| Arc::ptr_eq(known, &real)) {
            return shown.clone();
        }
        let topics = real.topics.iter().filter_map(|(name, topic)| Some((self.names.full(name)?, topic.clone())));
        let shown = Metadata { cluster_id: real.cluster_id.clone(), brokers: real.brokers, topics: topics.collect() };
        last.insert((real, Arc::new(shown))).1.clone()
    }
}

#[async_trait]
impl Client for Renamed {
    fn name(&self) -> &str {
        self.real.name()
    }

    fn last_metadata(&self) -> Option<Arc<Metadata>> {
        Some(self.show(self.real.last_metadata()?))
    }

    async fn metadata(&self) -> Result<Arc<Metadata>> {
        Ok(self.show(self.real.metadata().await?))
    }

    async fn fresh_metadata(&self) -> Result<Arc<Metadata>> {
        Ok(self.show(self.real.fresh_metadata().await?))
    }

    fn reader(&self, isolation: Isolation, budget: Option<Budget>) -> Arc<dyn Reader> {
        Arc::new(RenamedReader { real: self.real.reader(isolation, budget), names: self.names.clone() })
    }

    fn produce(&self, partition: &Partition, batch: Outgoing) -> BoxFuture<'static, Result<Offset>> {
        self.real.produce(&self.names.real_partition(partition), batch)
    }

    fn quickest_write(&self) -> Option<Duration> {
        self.real.quickest_write()
    }

    async fn offset(&self, partition: &Partition, place: Place) -> Result<Offset> {
        self.real.offset(&self.names.real_partition(partition), place).await
    }

    async fn ends(&self, partitions: &[Partition], end: End) -> Vec<Option<Offset>> {
        self.real
            .ends(&Vec::from_iter(partitions.iter().map(|partition| self.names.real_partition(partition))), end)
            .await
    }

    async fn end_of_epoch(&self, partition: &Partition, leader_epoch: i32) -> Result<EpochEnd> {
        self.real.end_of_epoch(&self.names.real_partition(partition), leader_epoch).await
    }

    async fn producers(&self, partition: &Partition) -> Result<Vec<Producer>> {
        self.real.producers(&self.names.real_partition(partition)).await
    }

    async fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>> {
        self.real.topic_settings(self.names.real(topic)).await
    }

    async fn create_topic(&self, topic: NewTopic) -> Result<()> {
        self.real.create_topic(NewTopic { name: self.names.real(&topic.name).into(), ..topic }).await
    }

    async fn grow_topic(&self, topic: &str, partitions: i32) -> Result<()> {
        self.real.grow_topic(self.names.real(topic), partitions).await
    }

    async fn alter_topic_settings(&self, topic: &str, changes: BTreeMap<String, Option<String>>) -> Result<()> {
        self.real.alter_topic_settings(self.names.real(topic), changes).await
    }

    async fn acls(&self) -> Result<Option<BTreeSet<Acl>>> {
        Ok(self.real.acls().await?.map(|acls| acls.into_iter().filter_map(|acl| self.names.full_acl(acl)).collect()))
    }

    async fn create_acl(&self, acl: &Acl) -> Result<()> {
        self.real.create_acl(&self.names.real_acl(acl)).await
    }

    async fn delete_acl(&self, acl: &Acl) -> Result<()> {
        self.real.delete_acl(&self.names.real_acl(acl)).await
    }

    async fn rights(&self, resource: &Resource) -> Result<BTreeSet<Operation>> {
        self.real.rights(&self.names.real_resource(resource)).await
    }

    async fn groups(&self) -> Result<HashMap<String, bool>> {
        self.real.groups().await
    }

    async fn connect_groups(&self) -> Result<BTreeSet<String>> {
        self.real.connect_groups().await
    }

    async fn committed(&self, group: &str) -> Result<Vec<Commit>> {
        let commits = self.real.committed(group).await?.into_iter();
        Ok(commits.filter_map(|commit| Some(Commit { topic: self.names.full(&commit.topic)?, ..commit })).collect())
    }

    async fn commit(&self, group: &str, commits: Vec<Commit>) -> Result<()> {
        let real = |commit: Commit| Commit { topic: self.names.real(&commit.topic).into(), ..commit };
        self.real.commit(group, commits.into_iter().map(real).collect()).await
    }

    async fn join(&self, group: &str, topic: &str, changes: UnboundedSender<SlotChange>) -> Result<()> {
        self.real.join(group, self.names.real(topic), changes).await
    }
}

#[async_trait]
impl Reader for RenamedReader {
    async fn fetch(&self, read: Read) -> Result<Fetched> {
        self.real.fetch(Read { partition: self.names.real_partition(&read.partition), ..read }).await
    }
}
