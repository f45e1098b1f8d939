//! Decides what is compared for one link, and fixes where each partition's comparison ends.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use futures::future::join_all;
use tokio::time::{Instant, sleep};
use twinlog_engine::batch::Header;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Metadata, Place, Reader};

use super::Options;
use super::log::{Side, Throttle};
use crate::link_id::{LinkId, Origin};
use crate::route::Route;
use crate::source::{Cursor, Start};
use crate::state::decode;

/// How long a copy may make no progress, and how long it may take in all. Both count from when the ends were fixed,
/// so the waits of many partitions do not add up.
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// What the partitions of one link share.
pub(super) struct Plan<'a> {
    pub route: &'a Route,
    pub options: &'a Options,
    throttle: &'a Throttle,
    /// The timestamp from which records are compared.
    pub since: Option<i64>,
    pub jobs: Vec<Job>,
    /// Why the remaining partitions are not tried.
    pub failure: OnceLock<String>,
    source_id: Arc<str>,
    target_id: Arc<str>,
    /// The origins whose copies on the source are not this link's to carry on.
    left_out: Vec<Origin>,
    source_reader: Arc<dyn Reader>,
    target_readers: [Arc<dyn Reader>; 2],
    fixed: Instant,
}

pub(super) struct Job {
    pub partition: Partition,
    pub bounds: Result<Bounds, String>,
}

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub policy: Policy,
    source_start: Offset,
    pub source_end: Offset,
    /// It is read before the source's, so the original of every copy below it lies below `source_end`.
    pub target_end: Offset,
}

/// What a topic's settings on the two sides mean for the comparison.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub is_compacted: bool,
    /// Whether the source, and the target, delete old records whatever their keys.
    pub deletes: [bool; 2],
    pub target_restamps: bool,
    pub target_retention: Option<Duration>,
}

impl<'a> Plan<'a> {
    pub(super) async fn new(
        route: &'a Route,
        all: &[Route],
        options: &'a Options,
        throttle: &'a Throttle,
    ) -> Result<Self> {
        let (from, to) = (&route.link.from.client, &route.link.to.client);
        let (source, target) = tokio::try_join!(from.metadata(), to.metadata())?;
        let mut left_out = vec![Origin::of(&target.cluster_id)];
        for direct in all.iter().filter(|other| route.is_relay && other.link.to.name() == to.name()) {
            left_out.push(Origin::of(&direct.link.from.client.metadata().await?.cluster_id));
        }
        let is_asked_for = |topic: &str| options.topics.as_ref().is_none_or(|topics| topics.matches(topic));
        let topics = source.topics.keys().filter(|topic| route.topics.covers(topic) && is_asked_for(topic));
        let jobs = join_all(topics.map(|topic| jobs([&**from, &**to], [&source, &target], topic))).await;
        Ok(Self {
            route,
            options,
            throttle,
            since: options.since.map(timestamp_before),
            jobs: jobs.into_iter().flatten().collect(),
            failure: OnceLock::new(),
            source_id: source.cluster_id.clone(),
            target_id: target.cluster_id.clone(),
            left_out,
            source_reader: from.reader(Isolation::Committed, None),
            target_readers: [Isolation::Committed, Isolation::Uncommitted].map(|isolation| to.reader(isolation, None)),
            fixed: Instant::now(),
        })
    }

    /// Whether the link copies a batch of the source.
    pub(super) fn carries(&self, header: &Header) -> bool {
        LinkId::read(header.producer_id, &self.source_id)
            .is_none_or(|link| self.route.is_relay && !self.left_out.contains(&link.origin))
    }

    /// Whether the link wrote a batch of the target.
    pub(super) fn wrote(&self, header: &Header) -> bool {
        LinkId::read(header.producer_id, &self.target_id).is_some_and(|link| link.origin == Origin::of(&self.source_id))
    }

    /// Whether the link was told to leave out the oldest records.
    pub(super) fn begins_late(&self) -> bool {
        self.route.start.as_ref().is_some_and(Start::is_late)
    }

    /// The offset below which another mirror copied a partition, whose copies cannot be told from other records.
    /// Only the checkpoint knows. Without it, everything is compared.
    pub(super) async fn taken_over_at(&self, partition: &Partition) -> Option<Offset> {
        let cursor: Cursor = decode(&self.route.checkpoint(partition).await.ok()??.source).ok()?;
        (cursor.topic == partition.topic_id).then_some(cursor.taken_over_at)
    }

    pub(super) fn start_time(&self) -> Option<i64> {
        if let Some(Start::At(Place::Time(time))) = self.route.start { Some(time) } else { None }
    }

    pub(super) fn source(&self, partition: &Partition) -> Side<'a> {
        let (client, reader) = (&*self.route.link.from.client, self.source_reader.clone());
        Side { client, reader, isolation: Isolation::Committed, partition: partition.clone(), throttle: self.throttle }
    }

    /// The partition that `source` is copied to, if it exists or soon does.
    pub(super) async fn target(&self, source: &Partition, policy: Policy) -> Result<Option<Side<'a>>> {
        let (client, isolation) = (&*self.route.link.to.client, policy.target_isolation());
        let reader = self.target_readers[usize::from(isolation == Isolation::Uncommitted)].clone();
        let mut wait = self.wait();
        loop {
            let partition = client.metadata().await?.partition(&source.topic, source.index);
            if partition.is_some() || !wait.goes_on(0).await {
                return Ok(partition.map(|partition| Side {
                    client,
                    reader,
                    isolation,
                    partition,
                    throttle: self.throttle,
                }));
            }
        }
    }

    pub(super) fn wait(&self) -> Wait {
        Wait { fixed: self.fixed, progress: None, moved: self.fixed }
    }
}

/// The wait for records in flight.
pub(super) struct Wait {
    fixed: Instant,
    progress: Option<u64>,
    moved: Instant,
}

impl Wait {
    /// Pauses and returns true if another look is worth it. `progress` is any figure that changes as copies arrive.
    pub(super) async fn goes_on(&mut self, progress: u64) -> bool {
        if self.progress.replace(progress).is_some_and(|before| before != progress) {
            self.moved = Instant::now();
        }
        let goes_on = self.moved.elapsed() < PATIENCE && self.fixed.elapsed() < LONGEST_WAIT;
        if goes_on {
            sleep(LOOK_EVERY).await;
        }
        goes_on
    }
}

impl Bounds {
    /// How many of the source's offsets lie below `offset`.
    pub(super) fn share_below(self, offset: Offset) -> u64 {
        (offset.min(self.source_end) - self.source_start).max(0) as u64
    }
}

impl Policy {
    async fn of(clients: [&dyn Client; 2], target: &Metadata, topic: &str) -> twinlog_kafka::Result<Self> {
        let on_source = clients[0].topic_settings(topic).await?;
        // A topic that is yet to be created gets the source's settings.
        let on_target = match target.topics.contains_key(topic) {
            true => clients[1].topic_settings(topic).await?,
            false => on_source.clone(),
        };
        let cleans = |way| {
            [&on_source, &on_target].map(|side| side.get("cleanup.policy").is_some_and(|it| it.value.contains(way)))
        };
        let of_target = |key| on_target.get(key).map(|setting| setting.value.as_str());
        Ok(Self {
            is_compacted: cleans("compact").contains(&true),
            deletes: cleans("delete"),
            target_restamps: of_target("message.timestamp.type") == Some("LogAppendTime"),
            target_retention: of_target("retention.ms").and_then(|ms| ms.parse().ok()).map(Duration::from_millis),
        })
    }

    /// Copies are in no transaction, and an application's open one must not hide them. But a key's latest value may
    /// be an application's, and then it must be committed.
    fn target_isolation(self) -> Isolation {
        if self.is_compacted { Isolation::Committed } else { Isolation::Uncommitted }
    }
}

/// Never negative, since Kafka gives such timestamps other meanings.
pub(super) fn timestamp_before(age: Duration) -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age).as_millis() as i64
}

async fn jobs(clients: [&dyn Client; 2], [source, target]: [&Metadata; 2], topic: &str) -> Vec<Job> {
    let policy = Policy::of(clients, target, topic).await;
    let bounds = async |partition: &Partition| {
        let policy = policy.clone()?;
        let target_end = match target.partition(topic, partition.index) {
            Some(copy) => clients[1].offset(&copy, Place::End(policy.target_isolation())).await?,
            None => 0,
        };
        let source_end = clients[0].offset(partition, Place::End(Isolation::Committed)).await?;
        let source_start = clients[0].offset(partition, Place::Start).await?;
        twinlog_kafka::Result::Ok(Bounds { policy, source_start, source_end, target_end })
    };
    let job = async |partition| Job { bounds: bounds(&partition).await.map_err(|error| error.to_string()), partition };
    join_all(source.partitions(topic).map(job)).await
}
