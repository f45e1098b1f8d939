//! Reads a stretch of one partition's committed records, at a limited rate.

use std::collections::VecDeque;
use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use twinlog_engine::batch::{Chunk, Header};
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place, Read, Reader, ResponseError};

use super::compare::Log;
use crate::source::committed::{self, Committed};

const READ_BYTES: u64 = 1 << 20;

/// The context of a read that retention has overtaken.
#[derive(Debug)]
pub(super) struct Expired;

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("records expire faster than they are read; use --since or a higher --max-rate")
    }
}

/// One limit for all that an audit reads.
pub(super) struct Throttle {
    bytes_per_second: NonZeroU64,
    /// When all that has been read is paid for.
    paid: Mutex<Instant>,
}

/// One partition on one cluster.
pub(super) struct Side<'a> {
    pub client: &'a dyn Client,
    pub reader: Arc<dyn Reader>,
    pub isolation: Isolation,
    pub partition: Partition,
    pub throttle: &'a Throttle,
}

pub(super) type Filter<'a> = &'a dyn Fn(&Header) -> bool;

pub(super) struct Stretch<'a> {
    side: &'a Side<'a>,
    keeps: Filter<'a>,
    offsets: Range<Offset>,
    fetched: VecDeque<Chunk>,
    /// Where the next fetch begins.
    position: Offset,
    steps_over_expiry: bool,
    /// Is told how far reading has come.
    watcher: Option<&'a dyn Fn(Offset)>,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: NonZeroU64) -> Self {
        Self { bytes_per_second, paid: Mutex::new(Instant::now()) }
    }

    /// Small enough that the reads under way at one time make no burst.
    fn read_bytes(&self) -> usize {
        READ_BYTES.min(self.bytes_per_second.get() / 16) as usize
    }

    async fn pay(&self, bytes: usize) {
        let price = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second.get() as f64);
        let paid = {
            let mut paid = self.paid.lock();
            *paid = Instant::now().max(*paid) + price;
            *paid
        };
        sleep_until(paid).await;
    }
}

impl<'a> Side<'a> {
    pub(super) async fn offset(&self, place: Place) -> Result<Offset> {
        Ok(self.client.offset(&self.partition, place).await?)
    }

    pub(super) async fn end(&self) -> Result<Offset> {
        self.offset(Place::End(self.isolation)).await
    }

    /// The batches in `offsets` whose header passes `keeps`.
    pub(super) fn read(&'a self, offsets: Range<Offset>, keeps: Filter<'a>) -> Stretch<'a> {
        let (position, fetched) = (offsets.start, VecDeque::new());
        Stretch { side: self, keeps, offsets, fetched, position, steps_over_expiry: false, watcher: None }
    }
}

impl<'a> Stretch<'a> {
    pub(super) fn watched_by(self, watcher: &'a dyn Fn(Offset)) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Takes in what has been written since.
    pub(super) async fn extend(&mut self) -> Result<()> {
        self.offsets.end = self.side.end().await?;
        Ok(())
    }

    /// Begins at the first record that has this timestamp or a later one.
    pub(super) async fn begin_at_time(&mut self, timestamp: i64) -> Result<()> {
        self.offsets.start = loop {
            let Some(chunk) = self.next().await? else { break self.offsets.end };
            if let Some(first) = chunk.decode()?.iter().find(|record| record.timestamp >= timestamp) {
                break first.offset();
            }
        };
        self.seek(self.offsets.start);
        Ok(())
    }

    async fn fetch(&mut self) -> Result<()> {
        let (Side { client, reader, partition, throttle, .. }, offset) = (self.side, self.position);
        let max_bytes = throttle.read_bytes();
        let read = Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes, wait: false };
        let fetched = match reader.fetch(read).await {
            Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => {
                self.position = self.side.offset(Place::Start).await?;
                ensure!(self.position > offset, error);
                return if self.steps_over_expiry { Ok(()) } else { Err(error).context(Expired) };
            }
            fetched => fetched?,
        };
        ensure!(!fetched.records.is_empty(), "the log on {} now ends at offset {}", client.name(), fetched.end);
        throttle.pay(fetched.records.len()).await;
        let Committed { batch, damage, .. } = committed::sift(&**reader, partition, offset, fetched).await?;
        damage.map_or(Ok(()), Err).with_context(|| format!("cannot read the log on {}", client.name()))?;
        self.fetched.extend(batch.chunks().iter().filter(|chunk| (self.keeps)(chunk.header())).cloned());
        self.position = batch.span().end;
        if let Some(watcher) = self.watcher {
            watcher(self.position);
        }
        Ok(())
    }
}

impl Log for Stretch<'_> {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        while self.fetched.is_empty() && self.position < self.offsets.end {
            self.fetch().await?;
        }
        Ok(self.fetched.pop_front_if(|chunk| chunk.header().base_offset < self.offsets.end))
    }

    fn seek(&mut self, offset: Offset) {
        self.fetched.clear();
        self.position = offset;
    }

    fn restart(&mut self) {
        self.steps_over_expiry = true;
        self.seek(self.offsets.start);
    }
}
