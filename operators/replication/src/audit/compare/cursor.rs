//! A place in a log of records, which opens batches only when it must look inside.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use twinlog_engine::batch::{Chunk, Record};
use twinlog_engine::{Offset, Result};

/// The size of a record batch's header, which is all that the mirror rewrites.
const HEADER_BYTES: usize = 61;

/// One origin's committed records in one partition.
pub trait Log {
    /// The next batch, which is never empty.
    async fn next(&mut self) -> Result<Option<Chunk>>;

    /// Goes back to a record that it has yielded.
    fn seek(&mut self, offset: Offset);

    /// Goes back to the oldest record that is still there.
    fn restart(&mut self);
}

/// All that is kept of a record.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub offset: Offset,
    pub digest: u64,
}

pub(super) struct Cursor<L> {
    pub log: L,
    with_timestamps: bool,
    /// What comes next: first `opened`, then `unopened`, then `log`.
    opened: VecDeque<Entry>,
    unopened: Option<Chunk>,
}

pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl<L: Log> Cursor<L> {
    pub(super) fn new(log: L, with_timestamps: bool) -> Self {
        Self { log, with_timestamps, opened: VecDeque::new(), unopened: None }
    }

    /// The next `count` records, or as many as are left.
    pub(super) async fn peek(&mut self, count: usize) -> Result<&[Entry]> {
        while self.opened.len() < count {
            self.load().await?;
            let Some(chunk) = self.unopened.take() else { break };
            let entry = |record: Record| {
                let timestamp = self.with_timestamps.then_some(record.timestamp);
                Entry { offset: record.offset(), digest: digest((timestamp, record.key, record.value, record.headers)) }
            };
            self.opened.extend(chunk.decode()?.into_iter().map(entry));
        }
        let opened = self.opened.make_contiguous();
        Ok(&opened[..count.min(opened.len())])
    }

    pub(super) async fn first(&mut self) -> Result<Option<Entry>> {
        Ok(self.peek(1).await?.first().copied())
    }

    pub(super) async fn pop(&mut self) -> Result<Option<Entry>> {
        self.peek(1).await?;
        Ok(self.opened.pop_front())
    }

    /// If the next batch of both is the same but for its header, passes it and returns its number of records.
    pub(super) async fn pass_twins(&mut self, other: &mut Self) -> Result<Option<usize>> {
        if !self.opened.is_empty() || !other.opened.is_empty() {
            return Ok(None);
        }
        tokio::try_join!(self.load(), other.load())?;
        let contents = self.unopened_contents();
        if contents.is_none() || contents != other.unopened_contents() {
            return Ok(None);
        }
        other.unopened = None;
        Ok(self.unopened.take().map(|chunk| chunk.len()))
    }

    /// Forgets what it has read ahead, and gives the log to be moved.
    pub(super) fn reset(&mut self) -> &mut L {
        self.opened.clear();
        self.unopened = None;
        &mut self.log
    }

    async fn load(&mut self) -> Result<()> {
        if self.unopened.is_none() {
            self.unopened = self.log.next().await?;
        }
        Ok(())
    }

    /// Everything that the next batch's records are decoded from, their offsets aside.
    fn unopened_contents(&self) -> Option<impl PartialEq + use<L>> {
        let chunk = self.unopened.as_ref()?;
        let header = chunk.header();
        let times = (header.base_timestamp, header.log_append_time.then_some(header.max_timestamp));
        Some((header.count, header.codec, self.with_timestamps.then_some(times), chunk.wire()?.slice(HEADER_BYTES..)))
    }
}
