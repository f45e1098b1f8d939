//! Questions for a partition's leader.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use kafka_protocol::messages::{
    BrokerId, DescribeProducersRequest, ListOffsetsRequest, OffsetForLeaderEpochRequest, TopicName,
};
use tokio::time::timeout;
use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;

use super::coalesce::{Answers, Question};
use crate::cluster::Cluster;
use crate::view::{Leader, View};
use crate::wire::{Connection, by_topic, topic_name};
use crate::{End, EpochEnd, Isolation, Place, Producer, Result};

const CONSUMER: BrokerId = BrokerId(-1);
/// The timestamps that stand for a log's two ends.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;
const WAIT_FOR_ENDS: Duration = Duration::from_secs(3);

impl Cluster {
    pub async fn offset(&self, partition: &Partition, place: Place) -> Result<Offset> {
        let list = |timestamp, isolation| self.ask_leader(partition, OffsetAt { timestamp, isolation });
        match place {
            Place::Start => list(EARLIEST, Isolation::Uncommitted).await,
            Place::End(isolation) => list(LATEST, isolation).await,
            Place::Time(time) => {
                // The end comes first, or a record written between the two requests would be passed over.
                let end = list(LATEST, Isolation::Committed).await?;
                let found = list(time.max(0), Isolation::Committed).await?;
                Ok(if found < 0 { end } else { found })
            }
        }
    }

    /// One request to each leader, which costs far less than a call for each partition.
    pub async fn ends(&self, partitions: &[Partition], end: End) -> Vec<Option<Offset>> {
        let timestamp = if end == End::Oldest { EARLIEST } else { LATEST };
        let (mut ends, mut by_leader) = (vec![None; partitions.len()], BTreeMap::new());
        let Ok(view) = self.view(None).await else { return ends };
        for (place, partition) in partitions.iter().enumerate() {
            let Ok(leader) = view.leader(partition) else { continue };
            let (_, places, questions) =
                by_leader.entry(&leader.broker.address).or_insert((leader.broker, Vec::new(), Vec::new()));
            places.push(place);
            questions.push(leader.question(partition, OffsetAt { timestamp, isolation: Isolation::Uncommitted }));
        }
        let requests = by_leader.values().map(|(broker, _, questions)| {
            timeout(WAIT_FOR_ENDS, async { About::ask(&*broker.lookups.connection().await?, questions).await })
        });
        for ((_, places, questions), answers) in by_leader.values().zip(join_all(requests).await) {
            let Ok(Ok(answers)) = answers else { continue };
            for (&place, question) in places.iter().zip(questions) {
                ends[place] = answers.get(&question.subject()).and_then(|end| end.as_ref().ok()).copied();
            }
        }
        ends
    }

    pub async fn end_of_epoch(&self, partition: &Partition, leader_epoch: i32) -> Result<EpochEnd> {
        match self.ask_leader(partition, EndOfEpoch(leader_epoch)).await? {
            // The log knows no later epoch, nor this one.
            EpochEnd { offset: ..0, .. } => Ok(EpochEnd {
                epoch: leader_epoch,
                offset: self.offset(partition, Place::End(Isolation::Uncommitted)).await?,
            }),
            end => Ok(end),
        }
    }

    pub async fn producers(&self, partition: &Partition) -> Result<Vec<Producer>> {
        self.ask_leader(partition, Producers).await
    }

    async fn ask_leader<W: Copy, A>(&self, partition: &Partition, what: W) -> Result<A>
    where
        About<W>: Question<Answer = A>,
    {
        self.retrying(None, async |view: Arc<View>| view.leader(partition)?.ask(partition, what).await).await
    }
}

impl Leader<'_> {
    /// Succeeds once the broker serves the partition, which may be well after the metadata names it.
    pub async fn confirm(&self, partition: &Partition) -> Result<()> {
        self.ask(partition, OffsetAt { timestamp: EARLIEST, isolation: Isolation::Uncommitted }).await.map(drop)
    }

    async fn ask<W, A>(&self, partition: &Partition, what: W) -> Result<A>
    where
        About<W>: Question<Answer = A>,
    {
        self.broker.ask(self.question(partition, what)).await
    }

    fn question<W>(&self, partition: &Partition, what: W) -> About<W> {
        About { topic: partition.topic.clone(), index: partition.index, leader_epoch: self.epoch, what }
    }
}

#[derive(PartialEq)]
struct About<W> {
    topic: Arc<str>,
    index: i32,
    leader_epoch: i32,
    what: W,
}

#[derive(Clone, Copy, PartialEq)]
struct OffsetAt {
    timestamp: i64,
    isolation: Isolation,
}

#[derive(Clone, Copy, PartialEq)]
struct EndOfEpoch(i32);

#[derive(Clone, Copy, PartialEq)]
struct Producers;

type Subject = (Arc<str>, i32);

/// Lays questions out as requests want them: each topic's name, with what `entry` makes of its partitions.
fn topics<'a, W: 'a, P>(
    questions: impl IntoIterator<Item = &'a About<W>>,
    entry: impl Fn(&About<W>) -> P,
) -> impl Iterator<Item = (TopicName, Vec<P>)> {
    let entries: Vec<_> = questions.into_iter().map(|about| (&about.topic, entry(about))).collect();
    by_topic(entries).map(|(topic, partitions)| (topic_name(topic), partitions))
}

fn answer<A>(connection: &Connection, topic: &str, index: i32, code: i16, answer: A) -> (Subject, Result<A>) {
    let checked = connection.cluster().check(code, format_args!("{topic}/{index}"), None);
    ((topic.into(), index), checked.map(|()| answer))
}

impl Question for About<OffsetAt> {
    type Subject = Subject;
    type Answer = Offset;

    fn subject(&self) -> Subject {
        (self.topic.clone(), self.index)
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let mut answers = Answers::<Self>::new();
        for isolation in [Isolation::Committed, Isolation::Uncommitted] {
            let topics = topics(questions.iter().filter(|about| about.what.isolation == isolation), |about| {
                ListOffsetsPartition::default()
                    .with_partition_index(about.index)
                    .with_current_leader_epoch(about.leader_epoch)
                    .with_timestamp(about.what.timestamp)
            });
            let topics = topics.map(|(name, all)| ListOffsetsTopic::default().with_name(name).with_partitions(all));
            let request = ListOffsetsRequest::default()
                .with_replica_id(CONSUMER)
                .with_isolation_level(isolation.level())
                .with_topics(topics.collect());
            if request.topics.is_empty() {
                continue;
            }
            for topic in connection.call(request).await?.topics {
                answers.extend(topic.partitions.iter().map(|found| {
                    answer(connection, &topic.name, found.partition_index, found.error_code, found.offset)
                }));
            }
        }
        Ok(answers)
    }
}

impl Question for About<EndOfEpoch> {
    type Subject = Subject;
    type Answer = EpochEnd;

    fn subject(&self) -> Subject {
        (self.topic.clone(), self.index)
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        let topics = topics(questions, |about| {
            OffsetForLeaderPartition::default()
                .with_partition(about.index)
                .with_current_leader_epoch(about.leader_epoch)
                .with_leader_epoch(about.what.0)
        });
        let topics = topics.map(|(name, all)| OffsetForLeaderTopic::default().with_topic(name).with_partitions(all));
        let request = OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(topics.collect());
        let response = connection.call(request).await?;
        let answers = response.topics.iter().flat_map(|topic| {
            let ends = topic.partitions.iter();
            ends.map(|end| {
                let found = EpochEnd { epoch: end.leader_epoch, offset: end.end_offset };
                answer(connection, &topic.topic, end.partition, end.error_code, found)
            })
        });
        Ok(answers.collect())
    }
}

impl Question for About<Producers> {
    type Subject = Subject;
    type Answer = Vec<Producer>;

    fn subject(&self) -> Subject {
        (self.topic.clone(), self.index)
    }

    async fn ask(connection: &Connection, questions: &[Self]) -> Result<Answers<Self>> {
        if connection.version::<DescribeProducersRequest>().is_err() {
            return Ok(questions.iter().map(|about| (about.subject(), Ok(Vec::new()))).collect());
        }
        let topics = topics(questions, |about| about.index);
        let topics = topics.map(|(name, all)| TopicRequest::default().with_name(name).with_partition_indexes(all));
        let response = connection.call(DescribeProducersRequest::default().with_topics(topics.collect())).await?;
        let answers = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|found| {
                let producers = found.active_producers.iter().map(|producer| Producer {
                    id: producer.producer_id.0,
                    epoch: producer.producer_epoch as i16,
                    last_sequence: producer.last_sequence,
                });
                answer(connection, &topic.name, found.partition_index, found.error_code, producers.collect())
            })
        });
        Ok(answers.collect())
    }
}

impl Isolation {
    /// Its number on the wire.
    pub(crate) fn level(self) -> i8 {
        (self == Self::Committed).into()
    }
}
