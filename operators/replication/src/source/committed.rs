//! Turns a fetched stretch of log into a batch of committed records. The broker sends aborted ones too.
//!
//! A batch's checksum leaves out its base offset, and one that is too high would skip the records below it. Compaction
//! leaves real gaps, so a batch that follows a gap is believed only once something confirms it.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::anyhow;
use twinlog_engine::batch::{Batch, Chunk, Header};
use twinlog_engine::operator::Partition;
use twinlog_engine::{Error, Offset};
use twinlog_kafka::{Fetched, Read, Reader};

/// What one fetch brought.
pub struct Committed {
    /// From the offset asked for up to the first damage.
    pub batch: Batch,
    pub damage: Option<Error>,
    /// The leader epochs within the batch, each with the offset at which it is first seen.
    pub epochs: Vec<(i32, Offset)>,
}

/// Reads the answer to a fetch from `offset`.
pub async fn sift(
    reader: &dyn Reader,
    partition: &Partition,
    offset: Offset,
    fetched: Fetched,
) -> twinlog_kafka::Result<Committed> {
    let (mut chunks, mut damage) = (Vec::<Chunk>::new(), None);
    let end_of = |chunks: &[Chunk]| chunks.last().map_or(offset, |last| last.header().end_offset);
    let mut is_contradicted = false;
    for chunk in Chunk::parse_all(fetched.records.clone()) {
        match chunk {
            Ok(chunk) if chunks.is_empty() || chunk.header().base_offset >= end_of(&chunks) => chunks.push(chunk),
            Ok(_) => {
                is_contradicted = true;
                break;
            }
            Err(error) => damage = Some(error),
        }
    }
    if let Some((last, before)) =
        chunks.split_last().filter(|(last, before)| last.header().base_offset > end_of(before))
    {
        let (bytes, end) = (last.wire().expect("it was just parsed"), last.header().end_offset);
        // With others before it, it is simply left for the next fetch, where it comes first.
        if is_contradicted || !before.is_empty() || !ends_at(reader, partition, bytes, end).await? {
            // Compaction may have rewritten it since the fetch. Then nothing is wrong, and the caller reads again.
            if !is_contradicted && before.is_empty() && !is_served_at(reader, partition, bytes, offset).await? {
                let batch = Batch::new(offset..offset, Vec::new()).with_source_end(fetched.end);
                return Ok(Committed { batch, damage: None, epochs: Vec::new() });
            }
            chunks.pop();
            damage = None;
        }
    }
    let end = end_of(&chunks).max(offset);
    if damage.is_none() && (is_contradicted || end == offset && !fetched.records.is_empty()) {
        damage = Some(anyhow!("the batch at offset {end} is corrupt: its offsets do not fit the log"));
    }

    let mut epochs: Vec<_> =
        chunks.iter().map(|chunk| (chunk.header().leader_epoch, chunk.header().base_offset)).collect();
    epochs.dedup_by_key(|(epoch, _)| *epoch);
    let mut is_committed = committed_filter(fetched.aborted);
    chunks.retain(|chunk| is_committed(chunk.header()));
    if let Some(Err(error)) = chunks.first_mut().map(|first| first.skip_below(offset)) {
        return Ok(Committed {
            batch: Batch::new(offset..offset, Vec::new()),
            damage: Some(error),
            epochs: Vec::new(),
        });
    }
    chunks.retain(|chunk| !chunk.is_empty());
    // Only what is left counts against the budget.
    if chunks.iter().map(Chunk::size).sum::<usize>() < fetched.records.len() / 2 {
        chunks.iter_mut().for_each(Chunk::detach);
    }
    // The broker notes its end before it reads, so records may well pass it.
    Ok(Committed { batch: Batch::new(offset..end, chunks).with_source_end(fetched.end.max(end)), damage, epochs })
}

/// Whether the broker's index, too, has this batch as the one that ends at `end`.
pub async fn ends_at(
    reader: &dyn Reader,
    partition: &Partition,
    batch: &[u8],
    end: Offset,
) -> twinlog_kafka::Result<bool> {
    is_served_at(reader, partition, batch, end - 1).await
}

async fn is_served_at(
    reader: &dyn Reader,
    partition: &Partition,
    batch: &[u8],
    offset: Offset,
) -> twinlog_kafka::Result<bool> {
    let read = Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes: batch.len(), wait: false };
    match reader.fetch(read).await {
        Err(error) if error.code() == Some(twinlog_kafka::ResponseError::OffsetOutOfRange) => Ok(false),
        fetched => Ok(fetched?.records.starts_with(batch)),
    }
}

/// Tells, for each batch in turn, whether it holds records that no abort has undone.
pub fn committed_filter(mut aborted: Vec<(i64, Offset)>) -> impl FnMut(&Header) -> bool {
    aborted.sort_unstable_by_key(|&(_, first_offset)| Reverse(first_offset));
    let mut aborting = HashSet::new();
    move |header| {
        while let Some((producer, _)) = aborted.pop_if(|(_, first_offset)| *first_offset < header.end_offset) {
            aborting.insert(producer);
        }
        if header.control {
            // A producer has one transaction at a time, so its next marker ends the aborted one.
            aborting.remove(&header.producer_id);
        }
        !(header.control || header.transactional && aborting.contains(&header.producer_id))
    }
}

#[cfg(test)]
mod tests;
