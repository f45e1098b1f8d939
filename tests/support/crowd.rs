//! The offsets of thousands of groups in partition 0 of one topic, for which librdkafka would need a client each.

use std::collections::HashMap;

use anyhow::ensure;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{GroupId, OffsetCommitRequest, OffsetFetchRequest, TopicName};

use super::Topic;
use super::wait::eventually;

/// Versions that name topics, and that Kafka 3.6 knows.
const COMMIT_VERSION: i16 = 8;
const FETCH_VERSION: i16 = 8;

/// These need a cluster of one broker, that already has its offsets topic.
impl Topic {
    pub fn commit_for(&self, group: &str, offset: i64) {
        let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
        let topic = OffsetCommitRequestTopic::default().with_name(TopicName(self.name().to_owned().into()));
        let request = OffsetCommitRequest::default().with_group_id(id(group));
        let request = request.with_topics(vec![topic.with_partitions(vec![partition])]);
        eventually(&format!("a commit of {group} in {self}"), || {
            let code = self.client.call(&request, COMMIT_VERSION)?.topics[0].partitions[0].error_code;
            ensure!(code == 0, "error {code}");
            Ok(())
        });
    }

    /// The offset of each of `groups` that has one. They must read no other topic.
    pub fn offsets_of<'g>(&self, groups: impl IntoIterator<Item = &'g String>) -> HashMap<String, i64> {
        let all_of = |group: &String| OffsetFetchRequestGroup::default().with_group_id(id(group)).with_topics(None);
        let request = OffsetFetchRequest::default().with_groups(groups.into_iter().map(all_of).collect());
        let found = self.client.call(&request, FETCH_VERSION).unwrap().groups;
        let offsets = found.into_iter().filter_map(|group| {
            assert_eq!(group.error_code, 0, "asking for {:?} in {self}", group.group_id);
            Some((group.group_id.to_string(), group.topics.first()?.partitions[0].committed_offset))
        });
        offsets.collect()
    }
}

fn id(group: &str) -> GroupId {
    GroupId(group.to_owned().into())
}
