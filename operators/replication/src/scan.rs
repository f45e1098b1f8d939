//! Reads a stretch of one partition, batch by batch.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use anyhow::anyhow;
use twinlog_engine::batch::{self, Chunk, Header};
use twinlog_engine::operator::{Partition, Passing};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Place, Read, Reader, ResponseError};

use crate::state::passing;

/// Small, since many lanes may scan at once.
const READ_BYTES: usize = 128 << 10;

pub struct Scan {
    client: Arc<dyn Client>,
    reader: Arc<dyn Reader>,
    pub partition: Partition,
    /// What is left to read.
    pub offsets: Range<Offset>,
    /// Whether part of the stretch lay below the log's start.
    pub has_expired: bool,
    fetched: VecDeque<Chunk>,
}

impl Scan {
    pub fn new(client: Arc<dyn Client>, reader: Arc<dyn Reader>, partition: Partition, offsets: Range<Offset>) -> Self {
        Self { client, reader, partition, offsets, has_expired: false, fetched: VecDeque::new() }
    }

    pub async fn next(&mut self) -> Result<Option<Chunk>> {
        while !self.offsets.is_empty() {
            match self.fetched.pop_front() {
                Some(chunk) if chunk.header().base_offset >= self.offsets.end => {
                    self.offsets.start = self.offsets.end;
                    self.fetched.clear();
                }
                Some(chunk) => {
                    self.offsets.start = chunk.header().end_offset;
                    return Ok(Some(chunk));
                }
                None => self.fetch().await?,
            }
        }
        Ok(None)
    }

    /// Frees what has been fetched, and goes on from the batch that holds `offset`.
    pub fn seek(&mut self, offset: Offset) {
        (self.offsets.start, self.offsets.end) = (offset, self.offsets.end.max(offset + 1));
        self.fetched = VecDeque::new();
    }

    /// The first batch of records for which `answer` has one.
    pub async fn find<T>(mut self, answer: impl Fn(&Header) -> Option<T>) -> Result<Option<T>> {
        while let Some(chunk) = self.next().await? {
            if let Some(found) = answer(chunk.header()).filter(|_| !chunk.header().control && !chunk.is_empty()) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn fetch(&mut self) -> Result<()> {
        let (partition, offset) = (self.partition.clone(), self.offsets.start);
        match self.reader.fetch(Read { partition, offset, last_epoch: -1, max_bytes: READ_BYTES, wait: false }).await {
            Ok(fetched) => {
                self.fetched = Chunk::parse_all(fetched.records.clone()).map_while(Result::ok).collect();
                // A corrupt batch is stepped over. If it was a copy, the sequence numbers around it tell.
                let after_damage = batch::salvage(&fetched.records).map(|(_, end)| end).filter(|end| *end > offset);
                match after_damage {
                    _ if !self.fetched.is_empty() => return Ok(()),
                    Some(end) if end <= fetched.end => {
                        self.offsets.start = end;
                        return Ok(());
                    }
                    _ => {}
                }
            }
            Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => {
                let start = self.client.offset(&self.partition, Place::Start).await.map_err(passing)?;
                if start > offset {
                    (self.offsets.start, self.has_expired) = (start, true);
                    return Ok(());
                }
            }
            Err(error) => return Err(passing(error)),
        }
        Err(anyhow!("the log on {} cannot be read up to offset {}", self.client.name(), self.offsets.end)
            .context(Passing))
    }
}
