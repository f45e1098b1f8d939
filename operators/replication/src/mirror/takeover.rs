//! Works out where a new lane stands on the target, from its checkpoint and from what the target itself shows.

use anyhow::Context;
use twinlog_engine::operator::{LaneInfo, Partition};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::Target;
use super::position::{Position, Signature};
use super::survivors::Survivors;
use super::tail::Tail;
use crate::link_id::LinkId;
use crate::state::{TopicIds, passing};

pub(super) struct Takeover {
    pub position: Position,
    pub tail: Tail,
}

pub(super) async fn plan(
    target: &Target,
    lane: &LaneInfo,
    partition: &Partition,
    saved: Option<Position>,
) -> Result<Takeover> {
    let client = &target.site.client;
    let signature = Signature::between(&lane.partition, partition);
    // In this order, so that the epoch is no newer than the end, and the producers are no older.
    let leader_epoch = target.leader_epoch(partition).context("the topic has just been deleted")?;
    let end = client.offset(partition, Place::End(Isolation::Uncommitted)).await.map_err(passing)?;
    let newest = signature.newest(&client.producers(partition).await.map_err(passing)?);

    let topics = TopicIds { source: lane.partition.topic_id, target: partition.topic_id };
    let at_end = Position {
        cluster: partition.cluster.clone(),
        topics,
        source: lane.start,
        mark: end,
        first_mark: saved.as_ref().filter(|saved| saved.topics == topics).map_or(end, |saved| saved.first_mark),
        leader_epoch,
        reserved: saved.as_ref().and_then(|saved| saved.reserved).max(newest.map(|stamp| stamp.identity)),
        last: newest,
        duplicates: saved.as_ref().map_or(0, |saved| saved.duplicates),
        was_restamped: saved.as_ref().is_some_and(|saved| saved.was_restamped),
    };
    let must_match = saved.is_none();
    let position = match saved {
        // The source was re-created, so no copy that is there stands for what it yields.
        Some(saved) if saved.topics != topics => at_end,
        Some(saved) => {
            let mut position = Position { mark: saved.mark, last: saved.last, ..at_end.clone() };
            let survivors = Survivors::new(target, &lane.partition, partition, &signature, topics)?;
            let survived =
                if saved.leader_epoch == leader_epoch { end } else { survivors.below(&saved).await?.min(end) };
            if survived < saved.mark {
                survivors.go_back(&mut position, survived, newest)?;
            }
            // If the source was cut back, the copies from there on are of records that it no longer has.
            if saved.source > lane.start && position.source == lane.start { at_end } else { position }
        }
        None if newest.is_some() || starts_with_copy(target, partition, end, &signature).await? => {
            Position { mark: 0, first_mark: 0, last: None, ..at_end }
        }
        None => at_end,
    };
    let mut tail = Tail::new(target.scan(partition, position.mark..end), signature, position.last);
    (tail.newest, tail.must_match) = (newest, must_match);
    tail.starts_midway = position.source < lane.start || must_match;
    Ok(Takeover { position, tail })
}

/// A broker forgets a producer after a day, but the log may still show that the link has been here before.
async fn starts_with_copy(target: &Target, partition: &Partition, end: Offset, signature: &Signature) -> Result<bool> {
    let first =
        target.scan(partition, 0..end).find(|header| match LinkId::read(header.producer_id, &partition.cluster) {
            Some(link) => (link.origin == signature.origin).then_some(true),
            None => Some(false),
        });
    Ok(first.await? == Some(true))
}

impl Target {
    /// The partition's leader epoch, as last seen.
    pub(super) fn leader_epoch(&self, partition: &Partition) -> Option<i32> {
        self.site.client.last_metadata()?.leader_epoch(partition)
    }
}
