//! A worker's client for one cluster. It only posts calls: the network decides what becomes of them.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use twinlog_engine::Offset;
use twinlog_engine::batch::Chunk;
use twinlog_engine::batch::Outgoing;
use twinlog_engine::operator::{Partition, SlotChange};
use twinlog_engine::run::Budget;
use twinlog_kafka::ResponseError::NotLeaderOrFollower;
use twinlog_kafka::{
    Acl, Client, Commit, End, EpochEnd, Fetched, Isolation, Metadata, NewTopic, Operation, Place, Producer, Read,
    Reader, Resource, Result, Setting,
};

use super::{Cluster, Log};

const METADATA_AGE: Duration = Duration::from_secs(2);

pub type Answer = Result<Box<dyn Any + Send>>;
pub type Outbox = Arc<Mutex<Vec<Call>>>;
type Serve = Box<dyn FnOnce(&mut Cluster, Duration) -> Answer + Send>;
type Refresh = Shared<BoxFuture<'static, Result<Arc<Metadata>>>>;

pub struct Call {
    pub site: usize,
    /// Says what is asked, and nothing of who in the worker asks.
    pub label: String,
    pub request: Request,
    pub reply: oneshot::Sender<Answer>,
}

/// The number beside a partition is the leader epoch that the client knew.
pub enum Request {
    /// Anything that is answered at once, and that the judge need not see.
    Ask(Serve),
    Commit(String, Vec<Commit>),
    Fetch(Read, i32),
    Produce(Partition, i32, Bytes),
    /// A batch that is appended at these offsets, and waits for the replicas.
    Replicate(Partition, i32, Range<Offset>),
}

#[derive(Clone)]
pub struct Connection {
    pub(super) worker: usize,
    site: usize,
    name: Arc<str>,
    outbox: Outbox,
    view: Arc<Mutex<View>>,
}

#[derive(Default)]
struct View {
    /// When it was asked for, its version, and the metadata.
    seen: Option<(Instant, u64, Arc<Metadata>)>,
    refresh: Option<(Instant, Refresh)>,
}

impl Connection {
    pub fn new(worker: usize, site: usize, name: Arc<str>, outbox: Outbox) -> Self {
        Self { worker, site, name, outbox, view: Arc::default() }
    }

    fn call<T: 'static>(&self, label: String, request: Request) -> BoxFuture<'static, Result<T>> {
        let (reply, answer) = oneshot::channel();
        self.outbox.lock().push(Call { site: self.site, label, request, reply });
        async { Ok(*answer.await.expect("every call is answered")?.downcast().expect("the type asked for")) }.boxed()
    }

    pub(super) fn ask<T: Send + 'static>(
        &self,
        label: String,
        serve: impl FnOnce(&mut Cluster, Duration) -> Result<T> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        self.call(label, Request::Ask(Box::new(|cluster, now| Ok(Box::new(serve(cluster, now)?)))))
    }

    fn leader_epoch(&self, partition: &Partition) -> i32 {
        let metadata = self.last_metadata().expect("partitions come from metadata");
        metadata.topics[&partition.topic].leader_epochs[partition.index as usize]
    }

    /// Repeats a read while the partition's leader moves.
    async fn follow<T>(&self, partition: &Partition, call: impl Fn(i32) -> BoxFuture<'static, Result<T>>) -> Result<T> {
        loop {
            match call(self.leader_epoch(partition)).await {
                Err(error) if error.code() == Some(NotLeaderOrFollower) => self.fresh_metadata().await?,
                answer => return answer,
            };
        }
    }

    async fn look<T: Send + 'static>(
        &self,
        what: &str,
        partition: &Partition,
        look: impl Fn(&mut Log) -> T + Copy + Send + Sync + 'static,
    ) -> Result<T> {
        let call = |epoch| {
            let (label, partition) = (format!("{what} of {partition}"), partition.clone());
            self.ask(label, move |cluster, _| Ok(look(cluster.leader(&partition, epoch)?)))
        };
        self.follow(partition, call).await
    }

    /// Joins a refresh that is under way, if that was asked for at `since` or later.
    fn refresh(&self, since: Option<Instant>) -> Refresh {
        let mut view = self.view.lock();
        view.refresh.take_if(|(asked, refresh)| Some(*asked) < since || refresh.peek().is_some());
        let start = || {
            let (asked, view) = (Instant::now(), Arc::downgrade(&self.view));
            let described = self.ask("metadata".into(), |cluster, _| Ok(cluster.describe()));
            let refresh = async move {
                let (version, metadata) = described.await?;
                let view = view.upgrade().expect("the caller has the view");
                let seen = &mut view.lock().seen;
                seen.take_if(|(_, known, _)| *known <= version);
                Ok(seen.get_or_insert((asked, version, metadata)).2.clone())
            };
            (asked, refresh.boxed().shared())
        };
        view.refresh.get_or_insert_with(start).1.clone()
    }
}

#[async_trait]
impl Client for Connection {
    fn name(&self) -> &str {
        &self.name
    }

    fn last_metadata(&self) -> Option<Arc<Metadata>> {
        self.view.lock().seen.as_ref().map(|(.., metadata)| metadata.clone())
    }

    async fn metadata(&self) -> Result<Arc<Metadata>> {
        let seen = self.view.lock().seen.clone();
        match seen {
            Some((asked, _, metadata)) if asked.elapsed() <= METADATA_AGE => Ok(metadata),
            _ => self.refresh(None).await,
        }
    }

    async fn fresh_metadata(&self) -> Result<Arc<Metadata>> {
        self.refresh(Some(Instant::now())).await
    }

    fn reader(&self, _: Isolation, _: Option<Budget>) -> Arc<dyn Reader> {
        Arc::new(self.clone())
    }

    fn produce(&self, partition: &Partition, batch: Outgoing) -> BoxFuture<'static, Result<Offset>> {
        let batch = batch.to_bytes();
        // Several links of one worker may write to a partition.
        let producer = Chunk::parse_all(batch.clone()).flatten().next().expect("a sound batch").header().producer_id;
        let request = Request::Produce(partition.clone(), self.leader_epoch(partition), batch);
        let (answer, client) = (self.call(format!("produce {partition} as {producer:x}"), request), self.clone());
        Box::pin(async move {
            let answer = answer.await;
            if answer.as_ref().is_err_and(|error| error.code() == Some(NotLeaderOrFollower)) {
                client.fresh_metadata().await.ok();
            }
            answer
        })
    }

    fn quickest_write(&self) -> Option<Duration> {
        Some(Duration::from_millis(20))
    }

    async fn offset(&self, partition: &Partition, place: Place) -> Result<Offset> {
        match place {
            Place::Start => self.look("start", partition, |log| log.start).await,
            Place::End(_) => self.look("end", partition, |log| log.high_watermark).await,
            Place::Time(_) => unreachable!("the pipeline starts at the earliest record"),
        }
    }

    async fn ends(&self, partitions: &[Partition], end: End) -> Vec<Option<Offset>> {
        let ask = async |partition| match end {
            End::Oldest => self.look("starts", partition, |log| log.start).await,
            End::Newest => self.offset(partition, Place::End(Isolation::Uncommitted)).await,
        };
        join_all(partitions.iter().map(|it| ask(it).map(Result::ok))).await
    }

    async fn end_of_epoch(&self, partition: &Partition, epoch: i32) -> Result<EpochEnd> {
        self.look("epoch's end", partition, move |log| EpochEnd { epoch, offset: log.end_of_epoch(epoch) }).await
    }

    async fn producers(&self, partition: &Partition) -> Result<Vec<Producer>> {
        self.look("producers", partition, Log::describe_producers).await
    }

    async fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>> {
        self.ask(format!("settings of {topic}"), |_, _| Ok(BTreeMap::new())).await
    }

    async fn create_topic(&self, topic: NewTopic) -> Result<()> {
        self.ask(format!("create {}", topic.name), move |cluster, _| {
            cluster.create_topic(&topic.name, topic.partitions as usize);
            Ok(())
        })
        .await
    }

    async fn grow_topic(&self, _: &str, _: i32) -> Result<()> {
        unreachable!("no topic gains partitions")
    }

    async fn alter_topic_settings(&self, _: &str, _: BTreeMap<String, Option<String>>) -> Result<()> {
        unreachable!("no setting changes")
    }

    async fn acls(&self) -> Result<Option<BTreeSet<Acl>>> {
        unreachable!("no ACL is synced")
    }

    async fn create_acl(&self, _: &Acl) -> Result<()> {
        unreachable!("no ACL is synced")
    }

    async fn delete_acl(&self, _: &Acl) -> Result<()> {
        unreachable!("no ACL is synced")
    }

    async fn rights(&self, _: &Resource) -> Result<BTreeSet<Operation>> {
        unreachable!("no right is checked")
    }

    async fn groups(&self) -> Result<HashMap<String, bool>> {
        self.ask("groups".into(), |cluster, _| {
            Ok(cluster.groups.iter().map(|(name, group)| (name.clone(), group.has_members)).collect())
        })
        .await
    }

    async fn connect_groups(&self) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    async fn committed(&self, group: &str) -> Result<Vec<Commit>> {
        let group = group.to_owned();
        self.ask(format!("offsets of {group}"), move |cluster, _| {
            Ok(cluster.groups.get(&group).into_iter().flat_map(|group| group.offsets.values()).cloned().collect())
        })
        .await
    }

    async fn commit(&self, group: &str, commits: Vec<Commit>) -> Result<()> {
        let offsets: Vec<_> = commits.iter().map(|commit| (commit.index, commit.offset)).collect();
        self.call(format!("commit {group} {offsets:?}"), Request::Commit(group.to_owned(), commits)).await
    }

    async fn join(&self, group: &str, _: &str, changes: mpsc::UnboundedSender<SlotChange>) -> Result<()> {
        self.stay_in(group, changes).await;
        Ok(())
    }
}

#[async_trait]
impl Reader for Connection {
    async fn fetch(&self, read: Read) -> Result<Fetched> {
        let label = || format!("fetch {} from {}", read.partition, read.offset);
        self.follow(&read.partition, |epoch| self.call(label(), Request::Fetch(read.clone(), epoch))).await
    }
}
