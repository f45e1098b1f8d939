//! Writes Fetch requests, within an incremental session where the broker grants one (KIP-227).

use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};

use super::reads::Position;
use crate::wire::{PartitionKey, by_topic};

/// The epoch that asks for no session, and closes the one that it names.
const NO_SESSION: i32 = -1;

/// The default asks for a new session, which takes a request with every partition.
#[derive(Default)]
pub struct Session {
    id: i32,
    epoch: i32,
}

impl Session {
    /// Whether the broker remembers the partitions of earlier requests.
    pub fn is_open(&self) -> bool {
        self.id != 0
    }

    /// Takes the session id from a response, which is 0 if the broker declines.
    pub fn answered(&mut self, id: i32) {
        *self = Self { id, epoch: if id == 0 { 0 } else { self.epoch.checked_add(1).unwrap_or(1) } };
    }

    pub fn request(
        &self,
        version: i16,
        wanted: Vec<(PartitionKey, Position)>,
        forgotten: Vec<PartitionKey>,
    ) -> FetchRequest {
        let forgotten = by_topic(forgotten).map(|(topic, partitions)| {
            let (id, name) = topic.into_fields();
            ForgottenTopic::default().with_topic(name).with_topic_id(id).with_partitions(partitions)
        });
        sessionless(version, wanted)
            .with_session_id(self.id)
            .with_session_epoch(self.epoch)
            .with_forgotten_topics_data(forgotten.collect())
    }

    pub fn closing_request(&self) -> FetchRequest {
        FetchRequest::default().with_session_id(self.id).with_session_epoch(NO_SESSION)
    }
}

/// A request that leaves the session as it is.
pub fn sessionless(version: i16, wanted: Vec<(PartitionKey, Position)>) -> FetchRequest {
    let partitions = wanted.into_iter().map(|((topic, index), position)| {
        let partition = FetchPartition::default()
            .with_partition(index)
            .with_current_leader_epoch(position.leader_epoch)
            .with_fetch_offset(position.offset)
            .with_last_fetched_epoch(if version >= 12 { position.last_epoch } else { -1 })
            .with_partition_max_bytes(position.max_bytes.try_into().unwrap_or(i32::MAX));
        (topic, partition)
    });
    let topics = by_topic(partitions).map(|(topic, partitions)| {
        let (id, name) = topic.into_fields();
        FetchTopic::default().with_topic(name).with_topic_id(id).with_partitions(partitions)
    });
    FetchRequest::default().with_session_epoch(NO_SESSION).with_min_bytes(1).with_topics(topics.collect())
}
