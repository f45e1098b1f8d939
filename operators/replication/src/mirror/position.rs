//! A mirror's part of a checkpoint, and the producer identities that it writes under.

use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use twinlog_engine::batch::Header;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Producer;
use uuid::Uuid;

use crate::link_id::{LinkId, Origin};
use crate::source::Cursor;
use crate::state::{TopicIds, decode, encode};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The id of the target cluster.
    pub cluster: Arc<str>,
    pub topics: TopicIds,
    /// The next source offset to copy.
    pub source: Offset,
    /// The target mark: the copies of all earlier records lie below it, and no copy of a later one does.
    pub mark: Offset,
    /// The mark when this source topic was first copied. The link's copies below it are of an earlier topic.
    pub first_mark: Offset,
    /// The target's leader epoch when the lane opened. A later leader may have lost what lies below the mark.
    pub leader_epoch: i32,
    /// The highest identity that any owner may have written under.
    pub reserved: Option<Identity>,
    /// The last copy below the mark.
    pub last: Option<Stamp>,
    /// How many records have been written twice.
    pub duplicates: u64,
    /// Set if the target stored a copy under another producer id, so that it could be copied back.
    pub was_restamped: bool,
}

/// One writer's producer id and epoch. Each has one writer and one numbering, because a broker's duplicate check
/// ignores content: under a reused epoch, it acknowledges records that it does not store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub generation: u8,
    pub epoch: i16,
    pub is_relay: bool,
}

/// Names one copy on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub identity: Identity,
    pub sequence: i32,
}

/// Turns identities into producer ids and back, for one link.
#[derive(Clone)]
pub(super) struct Signature {
    pub origin: Origin,
    pub target: Arc<str>,
}

/// A mirror's key among a checkpoint's sinks.
const SINK: &str = "mirror";

impl Position {
    /// The mirror's part of a checkpoint.
    pub fn within(saved: &Saved) -> Result<Option<Self>> {
        saved.sinks.get(SINK).and_then(|sink| sink.state.as_deref()).map(decode).transpose()
    }
}

/// Changes a checkpoint so that its next lane goes back to `start` and takes no copy on the target for one of its own.
/// It counts the `repeats` that this will cause.
pub fn start_over(saved: Option<Saved>, source: &Partition, start: Offset, repeats: u64) -> Result<Saved> {
    let mut saved = saved.unwrap_or_else(|| Cursor::start_at(source, start));
    saved.rewind(start);
    Cursor::after_jump(&mut saved, |_| ())?;
    let position = Position::within(&saved)?.unwrap_or_default();
    // No topic has this id, so the lane starts as it does on a re-created source.
    let topics = TopicIds { source: Uuid::max(), ..position.topics };
    let position = Position { topics, duplicates: position.duplicates + repeats, was_restamped: false, ..position };
    saved.sinks.entry(SINK.into()).or_default().state = Some(encode(&position));
    Ok(saved)
}

impl Identity {
    /// The identity for a new writer, which fences all before it. `written` is the highest seen on the target.
    pub(super) fn after(reserved: Option<Self>, written: Option<Self>, is_relay: bool) -> Result<Self> {
        Ok(match reserved {
            None => Self { generation: 0, epoch: 0, is_relay },
            // Its one record is read back, so no writer can be misled by another's acknowledgement.
            Some(unwritten) if unwritten.is_last() && written < reserved => unwritten,
            Some(retired) if retired.is_last() => {
                let generation = retired.generation.checked_add(1).context("the link has used up its producer ids")?;
                Self { generation, epoch: 0, is_relay }
            }
            // A new id fences nobody, so the old one is first retired with one write.
            Some(other) if other.is_relay != is_relay => Self { epoch: i16::MAX, ..other },
            Some(earlier) => Self { epoch: earlier.epoch + 1, ..earlier },
        })
    }

    /// Whether it is the last of its producer id. Nothing could fence it, so it writes one record only.
    pub(super) fn is_last(self) -> bool {
        self.epoch == i16::MAX
    }
}

impl Signature {
    pub(super) fn between(source: &Partition, target: &Partition) -> Self {
        Self { origin: Origin::of(&source.cluster), target: target.cluster.clone() }
    }

    pub(super) fn producer_id(&self, identity: Identity) -> i64 {
        LinkId { origin: self.origin, is_relay: identity.is_relay, generation: identity.generation }.on(&self.target)
    }

    /// `None` if the producer is not this link.
    fn stamp(&self, producer_id: i64, epoch: i16, sequence: i32) -> Option<Stamp> {
        let link = LinkId::read(producer_id, &self.target).filter(|link| link.origin == self.origin)?;
        Some(Stamp { identity: Identity { generation: link.generation, epoch, is_relay: link.is_relay }, sequence })
    }

    /// The link's last copy, according to a partition's leader.
    pub(super) fn newest(&self, producers: &[Producer]) -> Option<Stamp> {
        producers.iter().filter_map(|producer| self.stamp(producer.id, producer.epoch, producer.last_sequence)).max()
    }

    /// That of a batch's last record, or `None` if the batch is not this link's.
    pub(super) fn last_stamp(&self, header: &Header) -> Option<Stamp> {
        let sequence = header.base_sequence.wrapping_add((header.end_offset - header.base_offset - 1) as i32);
        self.stamp(header.producer_id, header.producer_epoch, sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(generation: u8, epoch: i16, is_relay: bool) -> Identity {
        Identity { generation, epoch, is_relay }
    }

    #[test]
    fn an_id_is_retired_under_its_last_epoch_before_the_next_is_used() {
        let steps = [
            (identity(3, 7, false), false, identity(3, 8, false)),
            (identity(3, i16::MAX - 1, false), false, identity(3, i16::MAX, false)),
            (identity(3, 7, false), true, identity(3, i16::MAX, false)),
            (identity(3, i16::MAX, false), true, identity(4, 0, true)),
        ];
        for (reserved, is_relay, next) in steps {
            assert_eq!(Identity::after(Some(reserved), Some(reserved), is_relay).unwrap(), next);
            assert!(next > reserved);
        }
        let (last, final_one) = (identity(3, i16::MAX, false), Some(identity(255, i16::MAX, false)));
        assert_eq!(Identity::after(Some(last), Some(identity(3, 7, false)), false).unwrap(), last);
        assert!(Identity::after(final_one, final_one, false).is_err());
    }
}
