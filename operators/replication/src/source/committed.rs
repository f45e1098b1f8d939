//! Turns a fetched stretch of log into a batch of committed records. The broker sends aborted ones too.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::anyhow;
use twinlog_engine::batch::{Batch, Chunk};
use twinlog_engine::{Error, Offset};
use twinlog_kafka::Fetched;

/// The batch from `offset` up to the first damage, and that damage. Keeps `leader_epoch` at that of the batch's end.
pub fn batch(offset: Offset, fetched: Fetched, leader_epoch: &mut i32) -> (Batch, Option<Error>) {
    let (mut aborted, has_bytes) = (fetched.aborted, !fetched.records.is_empty());
    aborted.sort_unstable_by_key(|&(_, first_offset)| Reverse(first_offset));
    let (mut aborting, mut chunks, mut end) = (HashSet::new(), Vec::new(), offset);

    let result = Chunk::parse_all(fetched.records).try_for_each(|chunk| {
        let mut chunk = chunk?;
        let header = *chunk.header();
        if header.base_offset < end && end > offset {
            return Err(anyhow!(
                "the batch after offset {end} is corrupt: it claims to start at {}",
                header.base_offset
            ));
        }
        // The checksum leaves out the base offset, and one that is too high would skip the records below it.
        // A batch that follows on may well pass the reported end, which the broker notes before it reads.
        if header.base_offset > end.max(fetched.end) {
            return Err(anyhow!("the batch after offset {end} is corrupt: it claims to start beyond the log's end"));
        }
        while let Some((producer, _)) = aborted.pop_if(|(_, first_offset)| *first_offset < header.end_offset) {
            aborting.insert(producer);
        }
        if header.control {
            // A producer has one transaction at a time, so its next marker ends the aborted one.
            aborting.remove(&header.producer_id);
        } else if !(header.transactional && aborting.contains(&header.producer_id)) {
            chunk.skip_below(offset)?;
            chunks.extend((!chunk.is_empty()).then_some(chunk));
        }
        (end, *leader_epoch) = (end.max(header.end_offset), header.leader_epoch);
        Ok(())
    });
    let is_stuck = has_bytes && end == offset;
    let damage = result.err().or_else(|| is_stuck.then(|| anyhow!("the batch at offset {offset} is corrupt")));
    (Batch::new(offset..end, chunks).with_source_end(fetched.end.max(end)), damage)
}
