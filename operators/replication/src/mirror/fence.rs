//! A new owner's first write, which shuts out every earlier one.

use twinlog_engine::{Offset, Result};

use super::position::{Identity, Stamp};
use super::refusal::is_definite;
use super::tail::Tail;
use super::writer::Writer;
use crate::remedy::Remedy;

impl Writer {
    /// Writes one record under a new epoch, after which the broker refuses every earlier owner.
    /// Returns the identity that it wrote under, or `None` if the lane closed first.
    pub(super) async fn fence(&mut self) -> Result<Option<Identity>> {
        let reserved = self.position.reserved;
        let written = self.position.last.max(self.found_at_open).map(|stamp| stamp.identity);
        let identity = Identity::after(reserved, written, self.target.is_relay)?;
        self.position.reserved = Some(identity);
        self.save(self.inbox.next_offset()).await?;

        let piece = self.inbox.peek_single()?.expect("a fence is written only when a record waits");
        let (mut batch, sources, size) = (piece.batch.clone(), piece.contents.span(), piece.batch.size());
        batch.stamp(self.signature.producer_id(identity), identity.epoch, 0);
        self.lease.held().await;
        // Any leader takes a new epoch, even one that has lost the copies before it.
        self.check_leader()?;
        let offset = match self.target.site.client.produce(&self.landed.partition, batch).await {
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
        let found = self.target.scan(&self.landed.partition, offset..offset + 1).next().await?;
        // A new leader may have lost the record, and have given its offset to another.
        if found.as_ref().is_some_and(|chunk| chunk.header().leader_epoch != self.position.leader_epoch) {
            return Err(self.leader_has_changed());
        }
        self.position.was_restamped = found.is_some();
        if self.inbox.next_offset() == self.position.source && self.inbox.peek_record()?.is_some() {
            self.take_as_copied(offset);
        }
        self.position.last = Some(Stamp { identity, sequence: 0 });
        self.report(self.inbox.next_offset());
        self.check_id_is_kept()
    }

    pub(super) fn check_id_is_kept(&self) -> Result<()> {
        if self.position.was_restamped {
            let cluster = self.target.site.name();
            return Err(
                Remedy::CopyAgain(1).of(format!("{cluster} changed a copy's producer id, so it could be copied back"))
            );
        }
        Ok(())
    }
}
