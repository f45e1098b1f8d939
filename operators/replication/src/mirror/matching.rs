//! Compares the tail with what the source yields next, to skip what earlier owners have already copied.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::anyhow;
use tokio::time::{Instant, timeout_at};
use tracing::warn;
use twinlog_engine::batch::{Header, Record};
use twinlog_engine::operator::{Passing, Run};
use twinlog_engine::{Offset, Result};

use super::position::Identity;
use super::tail::Tail;
use super::writer::Writer;
use crate::remedy::Remedy;

/// A new leader of the source may show a lower end for a moment, so a tail that is longer gets this much time.
const WAIT_FOR_SOURCE: Duration = Duration::from_secs(5);

/// How far a tail has been compared.
#[derive(Default)]
struct Comparison {
    /// The target offset to go on from.
    next: Offset,
    is_equal: bool,
    copies: u64,
    repeats: u64,
    /// Who wrote the last batch.
    writer: Option<Identity>,
    /// The source offset and a digest of the first record that matched.
    first: Option<(Offset, u64)>,
}

impl Writer {
    /// Skips the records that the tail holds, if all of it is what the source yields next. A prefix proves nothing,
    /// as compaction can make a later record look like an earlier one. Returns `false` if the lane closed first.
    pub(super) async fn skip_copied(&mut self, mut tail: Tail) -> Result<bool> {
        let mut comparison = Comparison { next: self.position.mark, is_equal: true, ..Comparison::default() };
        while !self.compare_while_records_last(&mut tail, &mut comparison).await? {
            if !self.wait_for_record().await {
                return Ok(false);
            }
            comparison.is_equal &= !self.inbox.is_empty();
        }
        let Comparison { copies, repeats, is_equal, .. } = comparison;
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

    /// Returns whether it reached the tail's end. It holds records only during its turn, and never waits for the
    /// source then, so the memory for thousands of takeovers at once is that of a few.
    async fn compare_while_records_last(&mut self, tail: &mut Tail, comparison: &mut Comparison) -> Result<bool> {
        let target = self.target.clone();
        let _turn = target.comparing.acquire().await?;
        while let Some(chunk) = tail.next(&*target.site.client).await? {
            let (header, from) = (chunk.header(), comparison.next);
            let identity = tail.last.map(|stamp| stamp.identity);
            let is_fence = std::mem::replace(&mut comparison.writer, identity) != identity && header.base_sequence == 0;
            let digest = |record: &Record| {
                let timestamp = (!header.log_append_time).then_some(record.timestamp);
                BuildHasherDefault::<DefaultHasher>::new().hash_one((
                    &record.key,
                    &record.value,
                    &record.headers,
                    timestamp,
                ))
            };
            // Copies that cannot be opened are missed by the count, which makes the tail a mismatch.
            for copy in chunk.decode().unwrap_or_default().iter().filter(|copy| copy.offset() >= from) {
                // An owner fences with the first record after its checkpoint, which the one before may have written.
                if let Some((offset, _)) = comparison.first.filter(|(_, first)| is_fence && *first == digest(copy)) {
                    self.landed.push(single(offset, copy.offset()));
                    comparison.repeats += 1;
                } else if comparison.is_equal {
                    let Some(record) = self.inbox.peek_record()? else {
                        tail.put_back(copy.offset());
                        return Ok(false);
                    };
                    comparison.is_equal = is_copy(copy, header, record);
                    if comparison.is_equal {
                        let offset = self.take_as_copied(copy.offset());
                        comparison.first.get_or_insert_with(|| (offset, digest(copy)));
                    }
                }
                (comparison.copies, comparison.next) = (comparison.copies + 1, copy.offset() + 1);
            }
        }
        // What is left of an opened piece is encoded again before the turn ends.
        self.inbox.peek_piece().map(|_| true)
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

    /// Returns the record's source offset.
    pub(super) fn take_as_copied(&mut self, target: Offset) -> Offset {
        let source = self.inbox.take_record().offset();
        self.landed.push(single(source, target));
        source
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
}

/// Whether `copy`, from a batch with this header, could have been made from `record`.
pub fn is_copy(copy: &Record, header: &Header, record: &Record) -> bool {
    (&record.key, &record.value, &record.headers) == (&copy.key, &copy.value, &copy.headers)
        && (record.timestamp == copy.timestamp || header.log_append_time)
}

fn single(source: Offset, target: Offset) -> Run {
    Run { source: source..source + 1, target: target..target + 1, exact: true }
}
