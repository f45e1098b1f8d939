//! The source's part of a checkpoint.

use serde::{Deserialize, Serialize};
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::{Offset, Result};
use uuid::Uuid;

use crate::state::{decode, encode};

#[derive(Serialize, Deserialize)]
pub struct Cursor {
    pub topic: Uuid,
    /// A leader epoch whose log has all that was read, or -1.
    pub leader_epoch: i32,
    pub counts: Counts,
}

/// Offsets that did not end up on both sides.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Deleted before they could be read.
    pub lost: u64,
    /// Read, and then lost by the source.
    pub orphaned: u64,
    /// Set aside as dead letters.
    pub skipped: u64,
}

impl Cursor {
    /// A first checkpoint.
    pub fn start_at(partition: &Partition, offset: Offset) -> Saved {
        let cursor = Self { topic: partition.topic_id, leader_epoch: -1, counts: Counts::default() };
        Saved { offset, source: encode(&cursor), ..Saved::default() }
    }

    /// Changes a checkpoint's cursor, after its offset was moved by other means than reading.
    pub fn after_jump(saved: &mut Saved, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut cursor = Self { leader_epoch: -1, ..decode(&saved.source)? };
        change(&mut cursor);
        saved.source = encode(&cursor);
        Ok(())
    }
}
