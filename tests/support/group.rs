//! A consumer group's dealings with one topic on one cluster.

use std::fmt;
use std::time::Instant;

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

impl Topic {
    /// A handle on one of the calling test's groups, which need not exist.
    pub fn group(&self, name: &str) -> Group {
        self.group_named(&scoped(name))
    }

    pub fn group_named(&self, full_name: &str) -> Group {
        Group { name: full_name.into(), topic: self.clone(), outsider: self.client.consumer(full_name, &[]) }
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
        let consumer = self.topic.client.consumer(&self.name, &[]);
        consumer.subscribe(&[self.topic.name()]).unwrap();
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
        finish(self.topic.client.admin.delete_groups(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Each partition's committed offset.
    pub fn offsets(&self) -> Vec<Option<i64>> {
        let committed = eventually(&format!("the offsets of {self}"), || {
            let partitions = self.topic.positions(vec![Offset::Invalid; self.topic.partitions()]);
            let committed = self.outsider.committed_offsets(partitions, REQUEST_TIMEOUT)?;
            committed.elements().iter().try_for_each(|partition| partition.error())?;
            Ok(committed)
        });
        committed.elements().iter().map(|partition| partition.offset().to_raw().filter(|&raw| raw >= 0)).collect()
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
        let deadline = Instant::now() + PATIENCE;
        let mut records = Vec::new();
        while records.len() < count {
            assert!(Instant::now() < deadline, "the group read only {} records of {count}", records.len());
            records.extend(self.consumer.poll(REQUEST_TIMEOUT).map(|message| Record::of(&message.unwrap())));
        }
        self.consumer.commit_consumer_state(CommitMode::Sync).unwrap();
        records
    }
}
