//! Reads one partition record by record, up to where it ended once MirrorMaker had stopped.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::{Instant, sleep};
use twinlog_engine::batch::{Chunk, Record};
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place, Read, Reader};

use crate::sites::Site;
use crate::source::committed::committed_filter;

const READ_BYTES: usize = 256 << 10;
/// Longer than the minute after which brokers abort a dead producer's transaction by default.
const WAIT_FOR_TRANSACTIONS: Duration = Duration::from_secs(75);

/// A cluster whose logs are read.
pub(super) struct Logs {
    client: Arc<dyn Client>,
    reader: Arc<dyn Reader>,
}

pub(super) struct Log<'a> {
    logs: &'a Logs,
    pub partition: Partition,
    pub offsets: Range<Offset>,
}

pub(super) struct Records<'a> {
    log: &'a Log<'a>,
    next_fetch: Offset,
    fetched: VecDeque<Entry>,
}

pub(super) struct Entry {
    pub record: Record,
    /// MirrorMaker copies these too, unless it is told otherwise.
    pub is_aborted: bool,
}

/// Stands for all that a copy keeps of its original.
pub(super) fn digest(record: &Record) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((record.timestamp, &record.key, &record.value, &record.headers))
}

impl Logs {
    pub(super) fn of(site: &Site) -> Self {
        Self { client: site.client.clone(), reader: site.client.reader(Isolation::Committed, None) }
    }

    /// Waits until the transactions that are open now have ended, since they hide what follows them.
    pub(super) async fn open(&self, partition: Partition) -> Result<Log<'_>> {
        let offset = |place| self.client.offset(&partition, place);
        let (start, end) = tokio::try_join!(offset(Place::Start), offset(Place::End(Isolation::Uncommitted)))?;
        let give_up = Instant::now() + WAIT_FOR_TRANSACTIONS;
        while offset(Place::End(Isolation::Committed)).await? < end {
            let cluster = self.client.name();
            ensure!(Instant::now() < give_up, "a transaction stays open in {partition} on {cluster}; let it end");
            sleep(Duration::from_millis(500)).await;
        }
        Ok(Log { logs: self, partition, offsets: start..end })
    }
}

impl Log<'_> {
    pub(super) fn read(&self, from: Offset) -> Records<'_> {
        Records { log: self, next_fetch: from.max(self.offsets.start), fetched: VecDeque::new() }
    }

    /// The offset of the first record that is as new as `timestamp`. It is the same record in a log and in its copy.
    pub(super) async fn first_since(&self, timestamp: i64) -> Result<Offset> {
        Ok(self.logs.client.offset(&self.partition, Place::Time(timestamp)).await?.min(self.offsets.end))
    }

    pub(super) async fn is_compacted(&self) -> Result<bool> {
        let settings = self.logs.client.topic_settings(&self.partition.topic).await?;
        Ok(settings.get("cleanup.policy").is_some_and(|policy| policy.value.contains("compact")))
    }
}

impl Records<'_> {
    pub(super) async fn next(&mut self) -> Result<Option<Entry>> {
        let Log { logs, partition, offsets } = self.log;
        while self.fetched.is_empty() && self.next_fetch < offsets.end {
            self.fetch().await.with_context(|| format!("cannot read {partition} on {}", logs.client.name()))?;
        }
        Ok(self.fetched.pop_front())
    }

    pub(super) async fn next_committed(&mut self) -> Result<Option<Record>> {
        loop {
            match self.next().await? {
                Some(Entry { is_aborted: true, .. }) => {}
                entry => return Ok(entry.map(|entry| entry.record)),
            }
        }
    }

    async fn fetch(&mut self) -> Result<()> {
        let (partition, wanted) = (self.log.partition.clone(), self.next_fetch..self.log.offsets.end);
        let read = Read { partition, offset: wanted.start, last_epoch: -1, max_bytes: READ_BYTES, wait: false };
        let fetched = self.log.logs.reader.fetch(read).await?;
        let mut is_committed = committed_filter(fetched.aborted);
        for chunk in Chunk::parse_all(fetched.records) {
            let chunk = chunk?;
            let is_aborted = !is_committed(chunk.header());
            if !chunk.header().control {
                let records = chunk.decode()?.into_iter().filter(|record| wanted.contains(&record.offset()));
                self.fetched.extend(records.map(|record| Entry { record, is_aborted }));
            }
            self.next_fetch = chunk.header().end_offset;
        }
        ensure!(self.next_fetch > wanted.start, "it has nothing at offset {}", wanted.start);
        Ok(())
    }
}
