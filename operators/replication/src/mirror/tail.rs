//! The tail: the link's copies on the target that lie beyond the checkpoint's mark.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use twinlog_engine::batch::Chunk;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place, Reader};

use super::position::{Position, Signature, Stamp};
use crate::scan::Scan;
use crate::sites::Site;
use crate::state::passing;

/// A fetch stops at the high watermark, so a copy that the leader knows of may take a moment to show.
const WAIT_FOR_REPLICAS: Duration = Duration::from_secs(3);

pub struct Tail {
    pub(super) scan: Scan,
    pub(super) signature: Signature,
    /// The last copy that has been passed.
    pub last: Option<Stamp>,
    /// The last copy that the leader had appended, where it says. It was asked after the scan's end.
    pub newest: Option<Stamp>,
    /// Set if no checkpoint stands behind the mark, so that resending might repeat the whole log.
    pub must_match: bool,
    /// Set if `last` does not tell what lies before the mark.
    pub starts_midway: bool,
    /// How many copies have been passed, going by sequence numbers, which outlast compaction.
    pub appended: u64,
    /// Set once the scan has been waiting for `newest`.
    give_up: Option<Instant>,
    /// Set while the last batch has yet to be read again.
    is_put_back: bool,
}

impl Tail {
    pub(super) fn new(scan: Scan, signature: Signature, last: Option<Stamp>) -> Self {
        Self {
            scan,
            signature,
            last,
            newest: None,
            must_match: false,
            starts_midway: false,
            appended: 0,
            give_up: None,
            is_put_back: false,
        }
    }

    /// The copies of `source` that a link has written to `target` since it saved `position`.
    pub async fn beyond(
        position: &Position,
        source: &Partition,
        target: Partition,
        site: &Site,
        reader: Arc<dyn Reader>,
    ) -> Result<Self> {
        let signature = Signature::between(source, &target);
        let end = site.client.offset(&target, Place::End(Isolation::Uncommitted)).await?;
        let newest = signature.newest(&site.client.producers(&target).await?);
        let scan = Scan::new(site.client.clone(), reader, target, position.mark..end);
        Ok(Self { newest, ..Self::new(scan, signature, position.last) })
    }

    /// The next batch of copies.
    pub async fn next(&mut self, client: &dyn Client) -> Result<Option<Chunk>> {
        // An end that was asked for later may have copies before it that are newer than `newest`.
        while self.newest.is_none() || self.last != self.newest || self.give_up.is_some() || self.is_put_back {
            if let Some(chunk) = self.scan.next().await? {
                let Some(stamp) = self.signature.last_stamp(chunk.header()) else { continue };
                let first = std::mem::take(&mut self.starts_midway).then_some(chunk.header().base_sequence);
                self.pass(stamp, first);
                self.is_put_back = false;
                return Ok(Some(chunk));
            } else if self.newest <= self.last {
                break;
            } else if Instant::now() < *self.give_up.get_or_insert(Instant::now() + WAIT_FOR_REPLICAS) {
                sleep(Duration::from_millis(50)).await;
                let end = client.offset(&self.scan.partition, Place::End(Isolation::Uncommitted)).await;
                self.scan.offsets.end = end.map_err(passing)?;
            } else {
                // If retention has not taken it, it is unreplicated, and the scan after the fence will meet it.
                let is_countable = self.scan.has_expired && (self.must_match || !self.starts_midway);
                if let Some(newest) = self.newest.filter(|_| is_countable) {
                    self.pass(newest, None);
                }
                break;
            }
        }
        Ok(None)
    }

    /// Frees what has been fetched. The batch that holds `offset`, which was the last one, will come again.
    pub(super) fn put_back(&mut self, offset: Offset) {
        self.scan.seek(offset);
        self.is_put_back = true;
    }

    fn pass(&mut self, stamp: Stamp, first: Option<i32>) {
        let follows =
            self.last.filter(|last| last.identity == stamp.identity).map(|last| last.sequence.wrapping_add(1));
        let count = i64::from(stamp.sequence) + 1 - i64::from(first.or(follows).unwrap_or(0));
        self.appended += count.max(0).unsigned_abs();
        self.last = Some(stamp);
    }

    /// Once there is no next batch: the offset below which no copy is left unseen.
    pub(super) fn end(&self) -> Offset {
        self.scan.offsets.end.max(self.scan.offsets.start)
    }
}
