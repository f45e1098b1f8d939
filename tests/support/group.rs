//! A consumer group's dealings with one topic on one cluster.

use std::fmt;
use std::time::{Duration, Instant};

use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::client::finish;
use super::topic::REQUEST_TIMEOUT;
use super::wait::{PATIENCE, eventually};
use super::{Record, Topic, await_eq, scoped};

pub struct Group {
    name: String,
    topic: Topic,
    /// Reads and commits offsets without joining.
    outsider: BaseConsumer,
}

/// How a consumer comes by its partitions.
#[derive(Clone, Copy, PartialEq)]
pub enum Assignment {
    Classic,
    Kip848,
    /// It takes them all and never joins, so the group has no members.
    ByHand,
}

impl Topic {
    /// A handle on one of the calling test's groups, which need not exist.
    pub fn group(&self, name: &str) -> Group {
        self.group_named(&scoped(name))
    }

    pub fn group_named(&self, full_name: &str) -> Group {
        Group { name: full_name.into(), topic: self.clone(), outsider: self.client.consumer(full_name, &[]) }
    }

    pub fn delete_group(&self, full_name: &str) {
        finish(self.client.admin.delete_groups(&[full_name], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }
}

impl Group {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Joins, reads `count` records from where the group stands, commits and leaves.
    pub fn read(&self, count: usize) -> Vec<Record> {
        self.join().read(count)
    }

    /// Adds a member, which leaves when it is dropped.
    pub fn join(&self) -> Member {
        self.join_by(Assignment::Classic)
    }

    pub fn join_by(&self, assignment: Assignment) -> Member {
        let protocol = if assignment == Assignment::Kip848 { "consumer" } else { "classic" };
        let consumer = self.topic.client.consumer(&self.name, &[("group.protocol", protocol)]);
        match assignment {
            Assignment::ByHand => consumer.assign(&self.topic.positions(vec![Offset::Stored; self.topic.partitions()])),
            Assignment::Classic | Assignment::Kip848 => consumer.subscribe(&[self.topic.name()]),
        }
        .unwrap();
        Member { consumer }
    }

    /// Commits one offset for each partition, as an operator's tool does.
    pub fn commit(&self, offsets: &[i64]) {
        self.commit_positions(&self.topic.positions(offsets.iter().copied().map(Offset::Offset)));
    }

    /// Commits an offset of partition 0 with a note, which Kafka calls metadata.
    pub fn commit_with_note(&self, offset: i64, note: &str) {
        let positions = self.topic.positions([Offset::Offset(offset)]);
        positions.elements()[0].set_metadata(note);
        self.commit_positions(&positions);
    }

    fn commit_positions(&self, positions: &TopicPartitionList) {
        eventually(&format!("a commit of {self}"), || Ok(self.outsider.commit(positions, CommitMode::Sync)?));
    }

    /// Deletes the group, with its offsets in all topics.
    pub fn delete(&self) {
        self.topic.delete_group(&self.name);
    }

    /// Each partition's committed offset.
    pub fn offsets(&self) -> Vec<Option<i64>> {
        let committed = self.committed();
        committed.elements().iter().map(|partition| partition.offset().to_raw().filter(|&raw| raw >= 0)).collect()
    }

    /// The note that was committed with the offset of partition 0.
    pub fn note(&self) -> String {
        self.committed().elements()[0].metadata().into()
    }

    fn committed(&self) -> TopicPartitionList {
        eventually(&format!("the offsets of {self}"), || {
            let partitions = self.topic.positions(vec![Offset::Invalid; self.topic.partitions()]);
            let committed = self.outsider.committed_offsets(partitions, REQUEST_TIMEOUT)?;
            committed.elements().iter().try_for_each(|partition| partition.error())?;
            Ok(committed)
        })
    }

    /// The id of the broker that leads the group's partition of the offsets topic, which Java's string hash picks.
    pub fn coordinator(&self) -> i32 {
        let hash = self.name.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let leaders = self.offsets_topic().leaders();
        leaders[hash.unsigned_abs() as usize % leaders.len()]
    }

    /// Whether the broker has ever dropped one of the group's offsets. It reads every commit on the cluster.
    pub fn has_lost_an_offset(&self) -> bool {
        let tombstones = self.offsets_topic().read().into_iter().filter(|record| record.value.is_none());
        let mut keys = tombstones.map(|record| String::from_utf8_lossy(&record.key.unwrap()).into_owned());
        keys.any(|key| key.contains(&self.name) && key.contains(self.topic.name()))
    }

    fn offsets_topic(&self) -> Topic {
        Topic::new(self.topic.client.clone(), "__consumer_offsets")
    }

    #[track_caller]
    pub fn await_offsets(&self, expected: &[i64]) {
        let expected: Vec<_> = expected.iter().copied().map(Some).collect();
        await_eq(&format!("the offsets of {self}"), || self.offsets(), expected);
    }

    /// Waits until the group stands at the end of each partition that has records.
    #[track_caller]
    pub fn await_no_lag(&self) {
        let lags = || {
            let positions = self.offsets().into_iter().zip(self.topic.spans());
            positions.map(|(offset, span)| span.end - offset.unwrap_or(span.start)).collect::<Vec<_>>()
        };
        await_eq(&format!("the lag of {self}"), lags, vec![0; self.topic.partitions()]);
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "group {} in {}", self.name, self.topic)
    }
}

pub struct Member {
    consumer: BaseConsumer,
}

impl Member {
    /// Reads `count` records and commits.
    pub fn read(&self, count: usize) -> Vec<Record> {
        let records = self.read_without_commit(count);
        self.consumer.commit_consumer_state(CommitMode::Sync).unwrap();
        records
    }

    pub fn read_without_commit(&self, count: usize) -> Vec<Record> {
        let deadline = Instant::now() + PATIENCE;
        let mut records = Vec::new();
        while records.len() < count {
            assert!(Instant::now() < deadline, "the group read only {} records of {count}", records.len());
            records.extend(self.consumer.poll(REQUEST_TIMEOUT).map(|message| Record::of(&message.unwrap())));
        }
        records
    }

    #[track_caller]
    pub fn assert_reads_nothing_for(&self, period: Duration) {
        let polled = self.consumer.poll(period);
        assert!(!matches!(polled, Some(Ok(_))), "it has read {polled:?}");
    }
}
