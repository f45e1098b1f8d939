//! One cluster: its topics, its consumer groups and the groups through which workers share slots.

use std::collections::BTreeMap;
use std::sync::Arc;

use twinlog_engine::operator::Partition;
use twinlog_kafka::ResponseError::{NotLeaderOrFollower, UnknownMemberId};
use twinlog_kafka::{Commit, Metadata, Result, Topic};
use uuid::Uuid;

use super::membership::Coordinator;
use super::{Log, refused};

pub struct Cluster {
    pub name: Arc<str>,
    pub topics: BTreeMap<Arc<str>, Vec<Log>>,
    pub groups: BTreeMap<String, Group>,
    pub(super) coordinators: BTreeMap<String, Coordinator>,
    /// The last metadata given out, and how often it has changed.
    described: (u64, Arc<Metadata>),
}

#[derive(Default)]
pub struct Group {
    pub has_members: bool,
    pub offsets: BTreeMap<(Arc<str>, i32), Commit>,
}

impl Cluster {
    pub fn new(name: &str) -> Self {
        let metadata = Metadata { cluster_id: format!("id-of-{name}").into(), brokers: 3, topics: BTreeMap::new() };
        let (topics, groups, coordinators) = Default::default();
        Self { name: name.into(), topics, groups, coordinators, described: (0, Arc::new(metadata)) }
    }

    pub fn create_topic(&mut self, name: &str, partitions: usize) {
        self.topics.entry(name.into()).or_insert_with(|| (0..partitions).map(|_| Log::default()).collect());
    }

    pub fn log(&mut self, topic: &str, index: i32) -> &mut Log {
        &mut self.topics.get_mut(topic).expect("no topic is deleted")[index as usize]
    }

    /// The log, for a request that was sent to the leader of `epoch`.
    pub fn leader(&mut self, partition: &Partition, epoch: i32) -> Result<&mut Log> {
        let log = self.log(&partition.topic, partition.index);
        if log.leader_epoch() == epoch { Ok(log) } else { Err(refused(NotLeaderOrFollower)) }
    }

    pub(super) fn describe(&mut self) -> (u64, Arc<Metadata>) {
        let describe = |(name, logs): (&Arc<str>, &Vec<Log>)| {
            let id = Uuid::from_u128(crc_fast::crc32_iscsi(format!("{} {name}", self.name).as_bytes()).into());
            let leader_epochs = logs.iter().map(Log::leader_epoch).collect();
            (name.clone(), Topic { id, replication_factor: 3, leader_epochs })
        };
        let topics = self.topics.iter().map(describe).collect();
        let (version, last) = &self.described;
        if topics != last.topics {
            self.described =
                (version + 1, Arc::new(Metadata { cluster_id: last.cluster_id.clone(), topics, ..**last }));
        }
        self.described.clone()
    }

    /// A commit from outside the group.
    pub fn commit(&mut self, group: &str, commits: &[Commit]) -> Result<()> {
        let group = self.groups.entry(group.into()).or_default();
        if group.has_members {
            return Err(refused(UnknownMemberId));
        }
        commits.iter().for_each(|commit| group.store(commit.clone()));
        Ok(())
    }
}

impl Group {
    pub fn store(&mut self, commit: Commit) {
        self.offsets.insert((commit.topic.clone(), commit.index), commit);
    }
}
