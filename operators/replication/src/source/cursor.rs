//! The source's part of a checkpoint.

use serde::{Deserialize, Serialize};
use twinlog_engine::Offset;
use twinlog_engine::operator::{Partition, Saved};
use uuid::Uuid;

use crate::state::encode;

#[derive(Serialize, Deserialize)]
pub struct Cursor {
    pub topic: Uuid,
    /// That of the last record read, or -1.
    pub leader_epoch: i32,
    /// How many offsets were deleted before they could be read.
    pub lost: u64,
    /// How many offsets were set aside as dead letters.
    pub skipped: u64,
}

impl Cursor {
    /// A first checkpoint.
    pub fn start_at(partition: &Partition, offset: Offset) -> Saved {
        let cursor = Self { topic: partition.topic_id, leader_epoch: -1, lost: 0, skipped: 0 };
        Saved { offset, source: encode(&cursor), ..Saved::default() }
    }
}
