//! The tail: the link's copies on the target that lie beyond the checkpoint's mark.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use twinlog_engine::batch::Chunk;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place};

use super::position::{Signature, Stamp};
use crate::scan::Scan;
use crate::state::passing;

/// A fetch stops at the high watermark, so a copy that the leader knows of may take a moment to show.
const WAIT_FOR_REPLICAS: Duration = Duration::from_secs(3);

pub(super) struct Tail {
    pub scan: Scan,
    pub signature: Signature,
    /// The last copy that has been passed.
    pub last: Option<Stamp>,
    /// The last copy that the leader has appended, where it says.
    pub newest: Option<Stamp>,
    /// Set if no checkpoint stands behind the mark, so that resending might repeat the whole log.
    pub must_match: bool,
}

impl Tail {
    /// The next batch of copies.
    pub(super) async fn next(&mut self, client: &dyn Client) -> Result<Option<Chunk>> {
        let mut give_up = None;
        while self.newest.is_none() || self.last != self.newest {
            if let Some(chunk) = self.scan.next().await? {
                if let Some(stamp) = self.signature.last_stamp(chunk.header()) {
                    self.last = Some(stamp);
                    return Ok(Some(chunk));
                }
            } else if self.newest > self.last
                && Instant::now() < *give_up.get_or_insert(Instant::now() + WAIT_FOR_REPLICAS)
            {
                sleep(Duration::from_millis(50)).await;
                let end = client.offset(&self.scan.partition, Place::End(Isolation::Uncommitted)).await;
                self.scan.offsets.end = end.map_err(passing)?;
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// Once there is no next batch: the offset below which no copy is left unseen.
    pub(super) fn end(&self) -> Offset {
        self.scan.offsets.end.max(self.scan.offsets.start)
    }
}
