//! Which worker owns each partition, as the coordinator of the workers' group sees it.

use anyhow::Result;
use bytes::Buf;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, DescribeGroupsRequest, GroupId,
};
use kafka_protocol::protocol::{Decodable, StrBytes};
use twinlog_engine::operator::slot_of;

use super::PARTITIONS;
use crate::wire::Connection;
use crate::workload::TOPIC;

/// A group that is being formed, or does not exist yet, has another state or none.
const STABLE: &str = "Stable";

pub struct Group {
    /// The cluster's one broker, which is therefore the coordinator.
    connection: Connection,
    id: GroupId,
    is_kip_848: bool,
}

#[derive(Clone, PartialEq)]
pub struct Owner {
    member_id: StrBytes,
    pub is_static: bool,
}

/// A member and its slots.
type Share = (Owner, Vec<i32>);

impl Group {
    pub fn new(bootstrap: &str, pipeline: &str, is_kip_848: bool) -> Result<Self> {
        let id = GroupId(format!("twinlog.{pipeline}.a_to_b_read").into());
        Ok(Self { connection: Connection::open(bootstrap)?, id, is_kip_848 })
    }

    /// The owner of each partition, if the group is at rest with this many members.
    pub fn owners(&mut self, members: usize) -> Result<Option<Vec<Owner>>> {
        let shares = if self.is_kip_848 { self.kip_848_shares()? } else { self.classic_shares()? };
        // A cooperative group is also stable between its two steps, while the slots that move have no owner.
        let owner = |partition| {
            let slot = slot_of(TOPIC, partition) as i32;
            shares.iter().find(|(_, slots)| slots.contains(&slot)).map(|(owner, _)| owner.clone())
        };
        let is_shared = shares.len() == members && shares.iter().all(|(_, slots)| !slots.is_empty());
        Ok(if is_shared { (0..PARTITIONS).map(owner).collect() } else { None })
    }

    fn classic_shares(&mut self) -> Result<Vec<Share>> {
        let request = DescribeGroupsRequest::default().with_groups(vec![self.id.clone()]);
        let groups = self.connection.call(&request, 5)?.groups;
        let members = groups.into_iter().filter(|group| &*group.group_state == STABLE).flat_map(|group| group.members);
        let shares = members.map(|mut member| {
            let version = member.member_assignment.try_get_i16()?;
            let topics = ConsumerProtocolAssignment::decode(&mut member.member_assignment, version)?;
            let slots = topics.assigned_partitions.into_iter().flat_map(|topic| topic.partitions).collect();
            Ok((Owner { member_id: member.member_id, is_static: member.group_instance_id.is_some() }, slots))
        });
        shares.collect()
    }

    fn kip_848_shares(&mut self) -> Result<Vec<Share>> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![self.id.clone()]);
        let groups = self.connection.call(&request, 0)?.groups;
        let members = groups.into_iter().filter(|group| &*group.group_state == STABLE).flat_map(|group| group.members);
        let shares = members.map(|member| {
            let slots = member.assignment.topic_partitions.into_iter().flat_map(|topic| topic.partitions).collect();
            (Owner { member_id: member.member_id, is_static: member.instance_id.is_some() }, slots)
        });
        Ok(shares.collect())
    }
}
