//! How requests name topics.

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use twinlog_engine::operator::Partition;
use uuid::Uuid;

/// A topic as Fetch and Produce name it: one field is set, and the other is blank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TopicKey {
    pub id: Uuid,
    pub name: TopicName,
}

pub type PartitionKey = (TopicKey, i32);

impl TopicKey {
    pub fn of(partition: &Partition, version: i16) -> Self {
        match Self::is_by_id(version) {
            true => Self { id: partition.topic_id, name: TopicName::default() },
            false => Self { id: Uuid::nil(), name: topic_name(&partition.topic) },
        }
    }

    /// Both requests changed from names to ids in their version 13.
    pub fn is_by_id(version: i16) -> bool {
        version >= 13
    }
}

pub fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

pub fn topic_name(name: &str) -> TopicName {
    text(name).into()
}

/// Gathers neighbours that share a topic, and keeps the order.
pub fn by_topic<T: PartialEq, P>(partitions: impl IntoIterator<Item = (T, P)>) -> impl Iterator<Item = (T, Vec<P>)> {
    let mut topics: Vec<(T, Vec<P>)> = Vec::new();
    for (topic, partition) in partitions {
        match topics.last_mut() {
            Some((last, partitions)) if *last == topic => partitions.push(partition),
            _ => topics.push((topic, vec![partition])),
        }
    }
    topics.into_iter()
}
