//! Finds how far MirrorMaker got in one partition. Its stored offset is only the least that it copied.

use tokio::sync::Semaphore;
use twinlog_engine::{Offset, Result};

use super::align::{Alignment, Found, MISSES_THAT_END_IT};
use super::log::{Log, digest};

/// The most offsets of one target that are compared. Each takes 16 bytes.
const MOST_COMPARED: u32 = 10_000_000;

/// Keeps all partitions together within the memory that the longest may take.
pub(super) struct Room(Semaphore);

impl Default for Room {
    fn default() -> Self {
        Self(Semaphore::new(MOST_COMPARED as usize))
    }
}

#[derive(Default)]
pub(super) struct Comparison {
    /// The first source offset that needs copying.
    pub next: Offset,
    pub found: Found,
    /// Why the logs cannot confirm `next`. It then rests on the stored offset alone.
    pub doubt: Option<String>,
}

pub(super) async fn compare(
    source: &Log<'_>,
    target: &Log<'_>,
    stored: Option<Offset>,
    room: &Room,
) -> Result<Comparison> {
    let unconfirmed = |next, doubt| Ok(Comparison { next, doubt, ..Comparison::default() });
    if let Some(stored) = stored.filter(|stored| *stored >= source.offsets.end) {
        let doubt = format!("the stored offset {stored} lies beyond the source's end, as if it had been re-created");
        return unconfirmed(source.offsets.start, Some(doubt));
    }
    let after_stored = stored.map_or(source.offsets.start, |stored| stored + 1);
    let Some(first) = source.read(stored.unwrap_or(0)).next().await? else { return unconfirmed(after_stored, None) };

    // Equal records have equal timestamps, so from there on none is taken for the copy of an earlier one.
    let time = first.record.timestamp;
    let (source_from, target_from) = tokio::try_join!(source.first_since(time), target.first_since(time))?;
    let length = u32::try_from(target.offsets.end - target_from).ok().filter(|length| *length <= MOST_COMPARED);
    let Some(length) = length else {
        let doubt = format!("the target has over {MOST_COMPARED} records since the time of the stored one");
        return unconfirmed(after_stored, Some(doubt));
    };
    let _room = room.0.acquire_many(length).await?;

    let (mut copies, mut digests) = (target.read(target_from), Vec::with_capacity(length as usize));
    while let Some(copy) = copies.next_committed().await? {
        digests.push((digest(&copy), copy.offset()));
    }
    let mut originals = source.read(source_from.min(first.record.offset()));
    let mut alignment = Alignment::new(digests, stored);
    while alignment.wants_more()
        && let Some(entry) = originals.next().await?
    {
        alignment.add(entry.record.offset(), digest(&entry.record), entry.is_aborted);
    }

    let has_expired = target.offsets.is_empty() && target.offsets.start > 0;
    if alignment.found.lacks_stored && !has_expired {
        let doubt = "the target has no copy of the record at the stored offset, as if records or their timestamps \
                     were changed on the way";
        return unconfirmed(after_stored, Some(doubt.into()));
    }
    let next = alignment.found.runs.last().map_or(after_stored, |last| last.source.end.max(after_stored));
    Ok(Comparison { next, found: alignment.found, doubt: None })
}

impl Comparison {
    /// Where the target's own records begin: after the last copy. If what follows could be copies whose originals have
    /// gone, that is a doubt, and nothing is copied back.
    pub(super) async fn own_records_from(&mut self, source: &Log<'_>, target: &Log<'_>) -> Result<Offset> {
        let after_copies = self.found.last_copy.map_or(target.offsets.start, |last| last + 1);
        if self.doubt.is_some() || target.read(after_copies).next_committed().await?.is_none() {
            return Ok(target.offsets.end);
        }
        let is_all_compared = self.next == 0 && source.offsets.end < MISSES_THAT_END_IT;
        if self.found.last_copy.is_none() && !is_all_compared || source.is_compacted().await? {
            self.doubt = Some(format!(
                "the target's records from offset {after_copies} on may be its own, or copies whose originals were \
                 not found"
            ));
            return Ok(target.offsets.end);
        }
        Ok(after_copies)
    }
}
