//! Compares the tail with what the source yields next, to skip what earlier owners have already copied.

use std::time::Duration;

use anyhow::anyhow;
use tokio::time::{Instant, timeout_at};
use tracing::warn;
use twinlog_engine::batch::Record;
use twinlog_engine::operator::{Passing, Run};
use twinlog_engine::{Offset, Result};

use super::tail::Tail;
use super::writer::Writer;
use crate::remedy::Remedy;

/// A new leader of the source may show a lower end for a moment, so a tail that is longer gets this much time.
const WAIT_FOR_SOURCE: Duration = Duration::from_secs(5);

impl Writer {
    /// Skips the records that the tail holds, if all of it is what the source yields next. A prefix proves nothing,
    /// as compaction can make a later record look like an earlier one. Returns `false` if the lane closed first.
    pub(super) async fn skip_copied(&mut self, mut tail: Tail) -> Result<bool> {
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

    pub(super) fn take_as_copied(&mut self, target: Offset) -> Record {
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
}

fn single(source: Offset, target: Offset) -> Run {
    Run { source: source..source + 1, target: target..target + 1, exact: true }
}
