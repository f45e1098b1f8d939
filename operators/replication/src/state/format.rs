//! What the state topic holds. Each key and value is a format byte, then postcard.
//!
//! A lane's keys include the term that wrote them, so a former owner can never overwrite its successor.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twinlog_engine::operator::{Partition, Saved, slot_of};
use twinlog_engine::{Offset, Result};
use uuid::Uuid;

use super::events::{Arrival, Orphans, PartitionKey};
use super::pulse::{Pulse, PulseKey};
use crate::remedy::Remedy;
use crate::runs::{Marks, PackedRuns};
use crate::topic_sync::{Baseline, BaselineKey};

/// Raised by any change that an earlier release could misread.
const FORMAT: u8 = 1;

#[derive(Clone, Debug)]
pub enum Entry {
    Claim(LaneKey, Claim),
    /// Term 0 holds the `start` position, saved before any lane has opened.
    Checkpoint(LaneKey, u64, Saved),
    /// All of a lane's runs.
    Runs(LaneKey, u64, AllRuns),
    /// What has changed since that term's last [`Entry::Runs`].
    RecentRuns(LaneKey, u64, RecentRuns),
    Orphans(PartitionKey, Orphans),
    Pulse(PulseKey, Arc<Pulse>),
    /// When a failover declared a cluster lost. Nothing is taken from there until the entry is removed.
    Lost(SiteKey, SystemTime),
    /// The ids that a cluster had before it was replaced.
    FormerIds(SiteKey, Vec<Arc<str>>),
    Arrival(GroupKey, Arrival),
    Group(GroupKey, Ownership),
    Topic(TopicKey, TopicPair),
    /// The id of a cluster that copies come from.
    Site(SiteKey, Arc<str>),
    /// The source with this worker group has saved its `start` positions, and left this note.
    Seeded(String, Vec<u8>),
    Held(HeldKey, Held),
    Removed(Key),
    /// What a setting or an ACL was on this cluster when twinlog last set it, or found it alike on another.
    Baseline(BaselineKey, Baseline),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Key {
    Claim { lane: LaneKey, term: u64, claimant: u64 },
    Checkpoint { lane: LaneKey, term: u64 },
    Runs { lane: LaneKey, term: u64 },
    RecentRuns { lane: LaneKey, term: u64 },
    Orphans(PartitionKey),
    Pulse(PulseKey),
    Lost(SiteKey),
    FormerIds(SiteKey),
    Arrival(GroupKey),
    Group(GroupKey),
    Topic(TopicKey),
    Site(SiteKey),
    Seeded(String),
    Held(HeldKey),
    Baseline(BaselineKey),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LaneKey {
    /// For a mirror, the id of the source cluster. For any other lane, its worker group.
    pub reader: Arc<str>,
    pub topic: Arc<str>,
    pub index: i32,
}

/// The first claim of a term wins it.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub term: u64,
    pub claimant: u64,
    pub pipeline: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllRuns {
    pub topics: TopicIds,
    pub runs: PackedRuns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecentRuns {
    /// The marks of the [`AllRuns`] that this goes on from.
    pub base: Marks,
    /// How many of those runs still stand.
    pub kept: usize,
    pub runs: PackedRuns,
}

/// Offsets mean nothing once either topic has been re-created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopicIds {
    pub source: Uuid,
    pub target: Uuid,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKey {
    pub group: Arc<str>,
    pub topic: Arc<str>,
    pub index: i32,
}

/// Which side a group reads a partition on. It is recorded on a standby before any commit there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ownership {
    /// Raised by each change of side. The highest on any cluster rules.
    pub term: u64,
    /// The id of the active cluster.
    pub active: Arc<str>,
    pub active_offset: Option<Offset>,
    /// The highest offset that twinlog ever wrote or replaced on this cluster. Only a consumer goes above it.
    pub ceiling: Option<Offset>,
    /// The offset that twinlog last wrote on this cluster.
    pub placed: Option<Offset>,
    /// The offset on this cluster when the term began.
    pub left: Option<Offset>,
    /// The id of the topic on this cluster.
    pub topic: Uuid,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TopicKey {
    pub origin: Arc<str>,
    pub topic: Arc<str>,
}

/// Shows that a source topic has had its counterpart on this cluster.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicPair {
    pub source: Uuid,
    pub target: Uuid,
    pub had_same_partitions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteKey {
    pub pipeline: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeldKey {
    pub lane: LaneKey,
    pub pipeline: String,
}

/// Why a partition is held. Removing the entry asks its owner to try again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub offset: Option<Offset>,
    pub reason: String,
    pub remedy: Remedy,
}

impl LaneKey {
    pub fn mirrored(source: &Partition) -> Self {
        Self { reader: source.cluster.clone(), topic: source.topic.clone(), index: source.index }
    }

    pub fn slot(&self) -> usize {
        slot_of(&self.topic, self.index)
    }
}

impl GroupKey {
    pub fn slot(&self) -> usize {
        slot_of(&self.topic, self.index)
    }
}

impl Key {
    /// The lane and term, for the keys that a later term supersedes.
    pub fn term(&self) -> Option<(&LaneKey, u64)> {
        match self {
            Self::Claim { lane, term, .. }
            | Self::Checkpoint { lane, term }
            | Self::Runs { lane, term }
            | Self::RecentRuns { lane, term } => Some((lane, *term)),
            _ => None,
        }
    }
}

impl Entry {
    pub fn key(&self) -> Key {
        match self {
            Self::Claim(lane, claim) => Key::Claim { lane: lane.clone(), term: claim.term, claimant: claim.claimant },
            Self::Checkpoint(lane, term, _) => Key::Checkpoint { lane: lane.clone(), term: *term },
            Self::Runs(lane, term, _) => Key::Runs { lane: lane.clone(), term: *term },
            Self::RecentRuns(lane, term, _) => Key::RecentRuns { lane: lane.clone(), term: *term },
            Self::Orphans(key, _) => Key::Orphans(key.clone()),
            Self::Pulse(key, _) => Key::Pulse(key.clone()),
            Self::Lost(key, _) => Key::Lost(key.clone()),
            Self::FormerIds(key, _) => Key::FormerIds(key.clone()),
            Self::Arrival(key, _) => Key::Arrival(key.clone()),
            Self::Group(key, _) => Key::Group(key.clone()),
            Self::Topic(key, _) => Key::Topic(key.clone()),
            Self::Site(key, _) => Key::Site(key.clone()),
            Self::Seeded(group, _) => Key::Seeded(group.clone()),
            Self::Held(key, _) => Key::Held(key.clone()),
            Self::Removed(key) => key.clone(),
            Self::Baseline(key, _) => Key::Baseline(key.clone()),
        }
    }

    pub fn value(&self) -> Option<Vec<u8>> {
        Some(match self {
            Self::Claim(_, claim) => encode(&claim.pipeline),
            Self::Checkpoint(_, _, saved) => encode(saved),
            Self::Runs(_, _, runs) => encode(runs),
            Self::RecentRuns(_, _, runs) => encode(runs),
            Self::Orphans(_, orphans) => encode(orphans),
            Self::Pulse(_, pulse) => encode(pulse),
            Self::Lost(_, at) => encode(at),
            Self::FormerIds(_, ids) => encode(ids),
            Self::Arrival(_, arrival) => encode(arrival),
            Self::Group(_, ownership) => encode(ownership),
            Self::Topic(_, pair) => encode(pair),
            Self::Site(_, id) => encode(id),
            Self::Seeded(_, note) => encode(note),
            Self::Held(_, held) => encode(held),
            Self::Removed(_) => return None,
            Self::Baseline(_, baseline) => encode(baseline),
        })
    }

    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self> {
        let key = decode(key)?;
        let Some(value) = value else { return Ok(Self::Removed(key)) };
        Ok(match key {
            Key::Claim { lane, term, claimant } => {
                Self::Claim(lane, Claim { term, claimant, pipeline: decode(value)? })
            }
            Key::Checkpoint { lane, term } => Self::Checkpoint(lane, term, decode(value)?),
            Key::Runs { lane, term } => Self::Runs(lane, term, decode(value)?),
            Key::RecentRuns { lane, term } => Self::RecentRuns(lane, term, decode(value)?),
            Key::Orphans(key) => Self::Orphans(key, decode(value)?),
            Key::Pulse(key) => Self::Pulse(key, decode(value)?),
            Key::Lost(key) => Self::Lost(key, decode(value)?),
            Key::FormerIds(key) => Self::FormerIds(key, decode(value)?),
            Key::Arrival(key) => Self::Arrival(key, decode(value)?),
            Key::Group(key) => Self::Group(key, decode(value)?),
            Key::Topic(key) => Self::Topic(key, decode(value)?),
            Key::Site(key) => Self::Site(key, decode(value)?),
            Key::Held(key) => Self::Held(key, decode(value)?),
            Key::Seeded(group) => Self::Seeded(group, decode(value)?),
            Key::Baseline(key) => Self::Baseline(key, decode(value)?),
        })
    }
}

/// Encodes anything that twinlog saves.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![FORMAT]).expect("saved state is plain data")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes {
        [FORMAT, body @ ..] => match postcard::take_from_bytes(body).context("the saved state is damaged")? {
            (value, []) => Ok(value),
            _ => bail!("the saved state is damaged: it has bytes left over"),
        },
        [format, ..] if *format > FORMAT => {
            bail!("the saved state has format {format}, and this twinlog reads format {FORMAT}; upgrade it")
        }
        _ => bail!("the saved state is damaged: it names no format"),
    }
}
