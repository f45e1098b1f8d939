//! Writes a workload's backlog in the batches that a Java producer would make.
//!
//! librdkafka cannot: it limits a batch by its size before compression, and sends one that does not shrink uncompressed.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use kafka_protocol::records::{Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
use twinlog_rig::in_parallel;

use crate::wire::Connection;
use crate::workload::{Workload, order_event};

/// A broker serves one request at a time on each connection.
const CONNECTIONS: i32 = 2;

#[derive(Clone, Copy)]
pub struct Backlog {
    pub records: u64,
    batches: u64,
    bytes: u64,
}

pub fn write(bootstrap: &str, workload: &Workload, scale: f64) -> Result<Backlog> {
    let per_partition = (workload.records as f64 * scale / f64::from(workload.partitions)).ceil() as i32;
    let shares = in_parallel(0..CONNECTIONS, |share| {
        let partitions = (share..workload.partitions).step_by(CONNECTIONS as usize);
        let mut logs: Vec<_> = partitions.map(|partition| Log::new(partition, per_partition)).collect();
        let mut connection = Connection::open(bootstrap)?;
        while logs.iter().any(Log::has_more) {
            let unfinished = logs.iter_mut().filter(|log| log.has_more());
            let batches = unfinished.map(|log| Ok((log.partition, log.next_batch(workload)?)));
            connection.produce(batches.collect::<Result<_>>()?)?;
        }
        connection.finish()?;
        Ok(logs)
    })?;
    let total = |of: fn(&Log) -> u64| shares.iter().flatten().map(of).sum();
    Ok(Backlog {
        records: total(|log| log.written as u64),
        batches: total(|log| log.batches),
        bytes: total(|log| log.bytes),
    })
}

/// One partition's share of the backlog.
struct Log {
    partition: i32,
    rng: Rng,
    records: i32,
    written: i32,
    batches: u64,
    bytes: u64,
}

impl Log {
    fn new(partition: i32, records: i32) -> Self {
        Self { partition, rng: Rng::with_seed(partition as u64), records, written: 0, batches: 0, bytes: 0 }
    }

    fn has_more(&self) -> bool {
        self.written < self.records
    }

    /// Like Java's producer, this fills a batch by how well the earlier ones compressed.
    fn next_batch(&mut self, workload: &Workload) -> Result<Bytes> {
        let fitting = (workload.batch_size as u64 * self.written as u64).checked_div(self.bytes).unwrap_or(0);
        let count = (fitting as i32).clamp(1, self.records - self.written);
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
        let records: Vec<_> = (0..count).map(|index| self.record(index, now, workload)).collect();

        let mut batch = BytesMut::new();
        let options = RecordEncodeOptions { version: 2, compression: workload.codec.attribute };
        let compress = |input: &mut BytesMut, output: &mut BytesMut, _| (workload.codec.compress)(input, output);
        RecordBatchEncoder::encode_with_custom_compression(&mut batch, &records, &options, Some(compress))?;
        self.written += count;
        self.batches += 1;
        self.bytes += batch.len() as u64;
        Ok(batch.freeze())
    }

    /// Timestamps differ within a batch, and one record in a hundred has a header, so that the check covers both.
    fn record(&mut self, index: i32, now: i64, workload: &Workload) -> Record {
        let (key, value) = order_event(&mut self.rng, workload.value_bytes);
        let sequence = self.written + index;
        let header = (sequence % 100 == 0).then(|| ("trace".into(), Some(sequence.to_string().into())));
        Record {
            transactional: false,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: -1,
            producer_id: 1_000_000,
            producer_epoch: 0,
            timestamp_type: TimestampType::Creation,
            offset: index.into(),
            sequence,
            timestamp: now + i64::from(index / 64),
            key: Some(key.into()),
            value: Some(value.into()),
            headers: header.into_iter().collect(),
        }
    }
}

impl fmt::Display for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { records, batches, bytes } = *self;
        write!(f, "{records} records, {} MiB on the wire; ", bytes >> 20)?;
        write!(f, "mean batch {} bytes, mean records per batch {:.0}", bytes / batches, records as f64 / batches as f64)
    }
}
