//! How requests name topics.

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use twinlog_engine::operator::Partition;
use uuid::Uuid;

/// A topic as Fetch and Produce name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TopicKey {
    Id(Uuid),
    Name(TopicName),
}

pub type PartitionKey = (TopicKey, i32);

impl TopicKey {
    pub fn of(partition: &Partition, version: i16) -> Self {
        if Self::is_by_id(version) { Self::Id(partition.topic_id) } else { Self::Name(topic_name(&partition.topic)) }
    }

    /// From a message's two fields, of which one is blank.
    pub fn from_fields(id: Uuid, name: &TopicName) -> Self {
        if name.is_empty() { Self::Id(id) } else { Self::Name(name.clone()) }
    }

    pub fn into_fields(self) -> (Uuid, TopicName) {
        match self {
            Self::Id(id) => (id, TopicName::default()),
            Self::Name(name) => (Uuid::nil(), name),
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
