//! The task behind one lane: it matches the tail, fences earlier owners and then streams, each in a file of its own.
//! Here is what they share: where the lane stands, and how it reports that.

use std::sync::Arc;

use anyhow::anyhow;
use metrics::Counter;
use twinlog_engine::operator::{LaneInfo, Partition, Passing, Placement};
use twinlog_engine::run::{Delivery, Lease};
use twinlog_engine::{Error, Offset, Result};

use super::Target;
use super::inbox::Inbox;
use super::position::{Position, Signature, Stamp};
use super::tail::Tail;
use crate::state::encode;

pub(super) struct Writer {
    pub target: Arc<Target>,
    pub source: Partition,
    pub signature: Signature,
    pub lease: Lease,
    pub inbox: Inbox,
    pub position: Position,
    /// The last copy that the leader knew of when the lane opened.
    pub found_at_open: Option<Stamp>,
    /// What has landed since the last report.
    pub landed: Placement,
    pub copied: Counter,
}

impl Writer {
    pub(super) fn new(target: Arc<Target>, lane: &LaneInfo, position: Position, tail: &Tail, inbox: Inbox) -> Self {
        let (partition, source, mark) = (tail.scan.partition.clone(), position.source, position.mark);
        Self {
            copied: metrics::counter!("twinlog_records_copied_total", "mirror" => target.node.clone()),
            target,
            source: lane.partition.clone(),
            signature: tail.signature.clone(),
            lease: lane.lease.clone(),
            inbox,
            position,
            found_at_open: tail.newest,
            landed: Placement { partition, source: source..source, target: mark..mark, runs: Vec::new() },
        }
    }

    /// The takeover's steps are boxed, so that a lane does not keep their memory for life.
    pub(super) async fn run(&mut self, tail: Box<Tail>) -> Result<()> {
        self.check_id_is_kept()?;
        if !self.inbox.receive().await || !Box::pin(self.skip_copied(*tail)).await? {
            return self.inbox.outcome();
        }
        // An idle lane uses up no epoch.
        let mut identity = None;
        while self.stream(identity).await? {
            let Some(fenced) = Box::pin(self.fence()).await? else { break };
            identity = Some(fenced).filter(|identity| !identity.is_last());
        }
        self.inbox.outcome()
    }

    /// What the lane knows of the target holds for one leader only. The next lane checks what a new one has.
    pub(super) fn check_leader(&self) -> Result<()> {
        if self.target.leader_epoch(&self.landed.partition) != Some(self.position.leader_epoch) {
            return Err(self.leader_has_changed());
        }
        Ok(())
    }

    pub(super) fn leader_has_changed(&self) -> Error {
        anyhow!("its leader on {} has changed", self.target.site.name()).context(Passing)
    }

    /// An offset below the mark means that the target lost records, or took the batch for a repeat.
    pub(super) fn check_ack(&self, offset: Offset) -> Result<Offset> {
        let (cluster, mark) = (self.target.site.name(), self.position.mark);
        if offset < mark {
            return Err(
                anyhow!("{cluster} put a copy at offset {offset}, below earlier ones at {mark}").context(Passing)
            );
        }
        Ok(offset)
    }

    /// Reports that all source offsets below `upto` are accounted for.
    pub(super) fn report(&mut self, upto: Offset) {
        let delivery = self.delivery(upto);
        self.inbox.done().report(upto, delivery);
    }

    pub(super) async fn save(&mut self, upto: Offset) -> Result<()> {
        let delivery = self.delivery(upto);
        self.inbox.done().save(upto, delivery).await
    }

    fn delivery(&mut self, upto: Offset) -> Delivery {
        let (landed, mark) = (&mut self.landed, self.position.mark);
        self.position.source = upto;
        let placement = Placement {
            partition: landed.partition.clone(),
            source: std::mem::replace(&mut landed.source, upto..upto).start..upto,
            target: std::mem::replace(&mut landed.target, mark..mark).start..mark,
            runs: std::mem::take(&mut landed.runs),
        };
        Delivery { placement: Some(placement), state: Some(encode(&self.position)) }
    }
}
