//! The task behind one lane. It first skips what earlier owners have copied, and fences them before it streams.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use metrics::Counter;
use tokio::time::{Instant, timeout_at};
use tracing::warn;
use twinlog_engine::batch::{self, Record};
use twinlog_engine::operator::{LaneInfo, Partition, Passing, Placement, Run};
use twinlog_engine::run::{Delivery, Lease};
use twinlog_engine::{Offset, Result};

use super::Target;
use super::inbox::Inbox;
use super::position::{Identity, Position, Signature, Stamp};
use super::refusal::is_definite;
use super::tail::Tail;
use crate::remedy::Remedy;
use crate::state::encode;

/// A new leader of the source may show a lower end for a moment, so a tail that is longer gets this much time.
const WAIT_FOR_SOURCE: Duration = Duration::from_secs(5);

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
    pub(super) async fn run(&mut self, tail: Tail) -> Result<()> {
        self.check_id_is_kept()?;
        if !self.inbox.receive().await || !Box::pin(self.skip_copied(tail)).await? {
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

    /// Writes one record under a new epoch, after which the broker refuses every earlier owner.
    /// Returns the identity that it wrote under, or `None` if the lane closed first.
    async fn fence(&mut self) -> Result<Option<Identity>> {
        let reserved = self.position.reserved;
        let written = self.position.last.max(self.found_at_open).map(|stamp| stamp.identity);
        let identity = Identity::after(reserved, written, self.target.is_relay)?;
        self.position.reserved = Some(identity);
        self.save(self.inbox.next_offset()).await?;

        let piece = self.inbox.peek_single()?.expect("a fence is written only when a record waits");
        let (mut bytes, sources, size) = (piece.bytes.clone(), piece.contents.span(), piece.bytes.len());
        batch::stamp(&mut bytes, self.signature.producer_id(identity), identity.epoch, 0);
        self.lease.held().await;
        // Any leader takes a new epoch, even one that has lost the copies before it.
        self.check_leader()?;
        let offset = match self.target.site.client.produce(&self.landed.partition, bytes.freeze()).await {
            Ok(offset) => self.check_ack(offset)?,
            Err(error) => {
                // Nothing was written, so a partition that stays held uses up no epochs.
                if is_definite(&error) {
                    self.position.reserved = reserved;
                    self.report(sources.start);
                }
                return Err(self.explain(error, sources, size));
            }
        };

        // The last owner's writes may have landed just before. This also reads the record back.
        let scan = self.target.scan(&self.landed.partition, self.position.mark..offset + 1);
        if !self.skip_copied(Tail::new(scan, self.signature.clone(), self.position.last)).await? {
            return Ok(None);
        }
        if self.position.last.map(|stamp| stamp.identity) != Some(identity) {
            self.account_for_unseen_fence(identity, offset).await?;
        }
        self.copied.increment(1);
        Ok(Some(identity))
    }

    /// Old timestamps make a copy expire as soon as it is written. If it is there, the broker has changed its id.
    async fn account_for_unseen_fence(&mut self, identity: Identity, offset: Offset) -> Result<()> {
        self.position.was_restamped =
            self.target.scan(&self.landed.partition, offset..offset + 1).next().await?.is_some();
        if self.inbox.next_offset() == self.position.source && self.inbox.peek_record()?.is_some() {
            self.take_as_copied(offset);
        }
        self.position.last = Some(Stamp { identity, sequence: 0 });
        self.report(self.inbox.next_offset());
        self.check_id_is_kept()
    }

    fn check_id_is_kept(&self) -> Result<()> {
        if self.position.was_restamped {
            let cluster = self.target.site.name();
            return Err(
                Remedy::CopyAgain(1).of(format!("{cluster} changed a copy's producer id, so it could be copied back"))
            );
        }
        Ok(())
    }

    /// Skips the records that the tail holds, if all of it is what the source yields next. A prefix proves nothing,
    /// as compaction can make a later record look like an earlier one. Returns `false` if the lane closed first.
    async fn skip_copied(&mut self, mut tail: Tail) -> Result<bool> {
        let (mut first, mut writer, mark) = (None, None, self.position.mark);
        let (mut copies, mut repeats, mut is_equal) = (0, 0, true);
        while let Some(chunk) = tail.next(&*self.target.site.client).await? {
            let header = chunk.header();
            let identity = tail.last.map(|stamp| stamp.identity);
            let is_fence = std::mem::replace(&mut writer, identity) != identity && header.base_sequence == 0;
            // Copies that cannot be opened are missed by the count below, which makes the tail a mismatch.
            for copy in chunk.decode().unwrap_or_default().iter().filter(|copy| copy.offset() >= mark) {
                copies += 1;
                let is_copy_of = |record: &Record| {
                    (&record.key, &record.value, &record.headers) == (&copy.key, &copy.value, &copy.headers)
                        && (record.timestamp == copy.timestamp || header.log_append_time)
                };
                // An owner fences with the first record after its checkpoint, which the one before may have written.
                if let Some(first) = first.as_ref().filter(|first| is_fence && is_copy_of(first)) {
                    self.landed.push(single(first.offset(), copy.offset()));
                    repeats += 1;
                } else if is_equal {
                    if !self.wait_for_record().await {
                        return Ok(false);
                    }
                    is_equal = self.inbox.peek_record()?.is_some_and(is_copy_of);
                    if is_equal {
                        let record = self.take_as_copied(copy.offset());
                        first.get_or_insert(record);
                    }
                }
            }
        }
        self.position.mark = tail.end();
        self.position.last = tail.last;
        self.position.reserved = self.position.reserved.max(tail.last.map(|stamp| stamp.identity));
        if !is_equal || tail.appended > copies {
            if tail.must_match {
                let cluster = self.target.site.name();
                let reason = format!(
                    "no checkpoint is left, and the copies on {cluster} do not match the source from its start"
                );
                return Err(Remedy::CopyAgain(copies.max(tail.appended)).of(reason));
            }
            return Err(self.give_up_matching(copies.max(tail.appended)).await?);
        }
        self.count_duplicates(repeats, "its last owner's write landed during the takeover");
        Ok(true)
    }

    /// Waits until a record is there or the source has none. Returns `false` if the lane closed first.
    async fn wait_for_record(&mut self) -> bool {
        let mut give_up = None;
        while self.inbox.is_empty() {
            // One deadline, since batches of dropped copies may keep coming.
            give_up = give_up.or(self.inbox.is_caught_up().then(|| Instant::now() + WAIT_FOR_SOURCE));
            let is_open = match give_up {
                Some(deadline) if Instant::now() >= deadline && self.inbox.is_caught_up() => break,
                Some(deadline) if self.inbox.is_caught_up() => timeout_at(deadline, self.inbox.receive()).await,
                _ => Ok(self.inbox.receive().await),
            };
            match is_open {
                Ok(true) => {}
                Ok(false) => return false,
                Err(_) => break,
            }
        }
        true
    }

    fn take_as_copied(&mut self, target: Offset) -> Record {
        let record = self.inbox.take_record();
        self.landed.push(single(record.offset(), target));
        record
    }

    /// Moves the mark past a tail that no longer matches, so that the next lane sends its records again.
    async fn give_up_matching(&mut self, copies: u64) -> Result<anyhow::Error> {
        let start = self.landed.source.start;
        let source = start..self.inbox.source_end.max(start + 1);
        self.landed.runs = vec![Run { source, target: self.landed.target.start..self.position.mark, exact: false }];
        self.count_duplicates(
            copies,
            "the copies since its checkpoint no longer match the source, so it is sent again",
        );
        self.save(start).await?;
        Ok(anyhow!("the lane starts again from its checkpoint").context(Passing))
    }

    fn count_duplicates(&mut self, count: u64, cause: &str) {
        if count > 0 {
            self.position.duplicates += count;
            let (node, total) = (&self.target.node, self.position.duplicates);
            metrics::counter!("twinlog_records_duplicated_total", "mirror" => node.clone()).increment(count);
            warn!("{node}: {} has {count} duplicate records ({total} so far): {cause}", self.source);
        }
    }

    /// What the lane knows of the target holds for one leader only. The next lane checks what a new one has.
    pub(super) fn check_leader(&self) -> Result<()> {
        if self.target.leader_epoch(&self.landed.partition) != Some(self.position.leader_epoch) {
            return Err(anyhow!("its leader on {} has changed", self.target.site.name()).context(Passing));
        }
        Ok(())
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

    async fn save(&mut self, upto: Offset) -> Result<()> {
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

fn single(source: Offset, target: Offset) -> Run {
    Run { source: source..source + 1, target: target..target + 1, exact: true }
}
