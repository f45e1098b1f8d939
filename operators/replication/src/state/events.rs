//! What the state topic remembers of moves and disasters.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use twinlog_engine::Offset;
use twinlog_engine::operator::{Partition, slot_of};
use uuid::Uuid;

/// A group's last move to this cluster, in one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// The term that began with it.
    pub term: u64,
    pub how: Mover,
    pub at: SystemTime,
    /// The name of the cluster that it left, and its offset there.
    pub from: String,
    pub left: Option<Offset>,
    /// Its offset here before the move, and after.
    pub replaced: Option<Offset>,
    pub placed: Offset,
    pub replay: Option<Offset>,
    /// Whether its consumers came before its last commit had been copied and synced.
    pub is_early: bool,
    /// The first commit that was seen here afterwards.
    pub first: Option<FirstCommit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mover {
    Switch,
    Failover,
    Consumers,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstCommit {
    pub offset: Offset,
    pub jump: Option<Jump>,
}

/// Why a commit cannot have come from reading on at the placed offset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Jump {
    Back,
    PastTheEnd,
    /// It looks like the offset on the other cluster, which a consumer that was left running still has in memory.
    CarriedOver,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionKey {
    pub topic: Arc<str>,
    pub index: i32,
}

/// Says that a partition holds copies whose originals went with a topic or a cluster. No runs cover them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Orphans {
    /// The id of the topic on this cluster.
    pub topic: Uuid,
    /// On a rebuilt cluster, the id of the one that they are copied from.
    pub donor: Option<Arc<str>>,
    /// They lie below this offset: on the donor if there is one, or else here.
    pub below: Offset,
}

impl PartitionKey {
    pub fn of(partition: &Partition) -> Self {
        Self { topic: partition.topic.clone(), index: partition.index }
    }

    pub fn slot(&self) -> usize {
        slot_of(&self.topic, self.index)
    }
}
