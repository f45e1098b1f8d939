//! One partition's reads under the limit: how large each is, and whether it waits for a turn.

use std::sync::Arc;

use bytes::Buf;
use parking_lot::Mutex;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, async_trait};
use twinlog_kafka::{Fetched, Read, Reader, Result};

use super::Shared;
use super::line::Fare;

/// What a quiet partition asks for. It is small, since thousands of them may get a backlog in the same moment.
const QUIET_READ: usize = 32 << 10;
/// What a record is thought to take, until some have been read.
const RECORD_GUESS: usize = 1 << 10;

pub struct LaneReader {
    shared: Arc<Shared>,
    reader: Arc<dyn Reader>,
    partition: Partition,
    last: Mutex<Last>,
}

/// What the last read showed.
#[derive(Clone, Copy, Default)]
struct Last {
    /// `None` before the first read.
    offset: Option<Offset>,
    end: Offset,
    bytes: usize,
    largest_batch: usize,
}

impl LaneReader {
    pub(super) fn new(shared: Arc<Shared>, reader: Arc<dyn Reader>, partition: Partition, end: Offset) -> Self {
        Self { shared, reader, partition, last: Mutex::new(Last { end, ..Last::default() }) }
    }

    /// Waits until the read may be made, and cuts it down to size.
    async fn admit(&self, read: &mut Read, last: Last) -> Fare {
        let (size, has_room) = self.shared.with(|line| (line.read_size(), line.has_room_for_live()));
        let (is_behind, backlog) = (read.offset < last.end, last.backlog_from(read.offset));
        // More than is known to be there, since the log grows meanwhile.
        let wanted = if is_behind { backlog.saturating_mul(2) } else { 4 * last.bytes }.max(QUIET_READ).min(size);
        // A broker cuts the last batch off at the limit, and that part would cross the line for nothing.
        let batch = last.largest_batch.max(1);
        read.max_bytes = read.max_bytes.min((wanted / batch).max(1) * batch);
        if !is_behind && has_room {
            return Fare::Live;
        }
        // Thousands of lanes that open with little to read would be slow to start if each paid for all it may get.
        let expected = if last.bytes == 0 { read.max_bytes.min(backlog) } else { read.max_bytes };
        let turn = self.shared.with(|line| line.ask(&self.partition, expected));
        turn.await.map_or(Fare::Turn(0), |()| Fare::Turn(expected))
    }
}

#[async_trait]
impl Reader for LaneReader {
    async fn fetch(&self, mut read: Read) -> Result<Fetched> {
        let (last, offset) = (*self.last.lock(), read.offset);
        // Such a read confirms the last one, whose records should not stay in memory until another turn.
        let is_second_look = !read.wait && last.offset.is_some();
        let fare = if is_second_look { Fare::Turn(0) } else { self.admit(&mut read, last).await };
        let fetched = self.reader.fetch(read).await;
        // A read that failed gets its fare back.
        let records = fetched.as_ref().map_or(&[][..], |fetched| &fetched.records);
        let (bytes, largest_batch) = (records.len(), largest_batch(records));
        self.shared.with(|line| line.settle(&self.partition, fare, bytes, largest_batch));
        let fetched = fetched?;
        if !is_second_look {
            *self.last.lock() = Last { offset: Some(offset), end: fetched.end, bytes, largest_batch };
        }
        Ok(fetched)
    }
}

impl Drop for LaneReader {
    fn drop(&mut self) {
        self.shared.with(|line| line.forget(&self.partition));
    }
}

impl Last {
    /// About how many bytes the log holds from `offset` on.
    fn backlog_from(&self, offset: Offset) -> usize {
        let records_read = self.offset.map(|last| offset - last).filter(|&records| records > 0 && self.bytes > 0);
        let record = records_read.map_or(RECORD_GUESS, |records| self.bytes.div_ceil(records as usize));
        record.saturating_mul((self.end - offset).max(0) as usize)
    }
}

/// The size of the largest whole batch. Each begins with its offset, and the length of the rest.
fn largest_batch(mut log: &[u8]) -> usize {
    let sizes = std::iter::from_fn(|| {
        let size = 12 + log.get(8..)?.try_get_u32().ok()? as usize;
        log = log.get(size..)?;
        Some(size)
    });
    sizes.max().unwrap_or(0)
}
