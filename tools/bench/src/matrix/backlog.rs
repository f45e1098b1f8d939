//! A backlog, made of a pool of batches that are compressed once and written many times.
//!
//! Each batch of a partition gets a time of its own, and each partition begins elsewhere in the pool. So no two
//! records are alike, and the place of each says what it must be.

use std::fmt;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use bytes::{BufMut, Bytes};
use fastrand::Rng;
use twinlog_engine::batch::{Record, encode, stamp};
use twinlog_rig::in_parallel;

use super::cell::Data;
use crate::wire::Connection;
use crate::workload::order_event;

pub const PRODUCER_ID: i64 = 1_000_000;

/// Far more than fits in a batch, so that a replicator which compresses anew finds no repeats.
const POOL_BYTES: usize = 8 << 20;
/// A broker serves one request at a time on each connection.
const CONNECTIONS: i32 = 3;
/// Where a batch's header has its first timestamp, followed by its highest.
const TIMESTAMPS: usize = 27;

pub struct Backlog {
    pub data: Data,
    /// How many batches each partition has.
    pub batches: usize,
    per_batch: usize,
    pool: Vec<Pooled>,
    first_time: i64,
}

/// A batch whose times count from 0.
struct Pooled {
    records: Vec<Record>,
    encoded: Bytes,
}

impl Backlog {
    pub fn new(data: Data, scale: f64, seed: u64) -> Result<Self> {
        let mut rng = Rng::with_seed(seed);
        // Like Java's producer, this fills a batch by how well the earlier ones compressed.
        let mut per_batch = 1;
        for _ in 0..5 {
            per_batch = (data.batch_size * per_batch / Pooled::new(&data, per_batch, &mut rng)?.encoded.len()).max(1);
        }
        let pooled = (POOL_BYTES / (per_batch * data.value_bytes)).max(data.partitions as usize);
        let pool = (0..pooled).map(|_| Pooled::new(&data, per_batch, &mut rng)).collect::<Result<_>>()?;
        let batches = (data.records as f64 * scale / f64::from(data.partitions) / per_batch as f64).ceil() as usize;
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
        Ok(Self { data, batches, per_batch, pool, first_time: now - batches as i64 })
    }

    /// How many records so many batches of each partition hold.
    pub fn records_in(&self, batches: usize) -> u64 {
        (batches * self.per_batch) as u64 * self.data.partitions as u64
    }

    pub fn records(&self) -> u64 {
        self.records_in(self.batches)
    }

    /// Writes these batches of each partition, as an idempotent producer.
    pub fn write(&self, address: &str, batches: Range<usize>) -> Result<()> {
        let write_share = |first| {
            let mut connection = Connection::open(address)?;
            for index in batches.clone() {
                let partitions = (first..self.data.partitions).step_by(CONNECTIONS as usize);
                connection
                    .produce(partitions.map(|partition| (partition, self.stamped(partition, index))).collect())?;
            }
            connection.finish()
        };
        in_parallel(0..CONNECTIONS.min(self.data.partitions), write_share).map(drop)
    }

    /// A batch of a partition, as it is written.
    pub fn stamped(&self, partition: i32, index: usize) -> Bytes {
        let (Pooled { records, encoded }, time) = self.batch(partition, index);
        let mut batch = encoded.to_vec();
        let mut times = &mut batch[TIMESTAMPS..];
        times.put_i64(time);
        times.put_i64(time + records[records.len() - 1].timestamp);
        stamp(&mut batch, PRODUCER_ID, 0, (index * self.per_batch) as i32);
        batch.into()
    }

    /// A partition's records in order, each with its true timestamp.
    pub fn expected(&self, partition: i32) -> impl Iterator<Item = (&Record, i64)> {
        (0..self.batches).flat_map(move |index| {
            let (pooled, time) = self.batch(partition, index);
            pooled.records.iter().map(move |record| (record, time + record.timestamp))
        })
    }

    pub fn mean_batch_bytes(&self) -> usize {
        self.pool.iter().map(|pooled| pooled.encoded.len()).sum::<usize>() / self.pool.len()
    }

    fn batch(&self, partition: i32, index: usize) -> (&Pooled, i64) {
        let first = self.pool.len() / self.data.partitions as usize * partition as usize;
        (&self.pool[(first + index) % self.pool.len()], self.first_time + index as i64)
    }
}

impl Pooled {
    /// Timestamps differ within a batch, and one record in a hundred has a header, so that the check covers both.
    fn new(data: &Data, count: usize, rng: &mut Rng) -> Result<Self> {
        let record = |offset| {
            let (key, value) = order_event(rng, data.value_bytes);
            let mut record = Record::new(offset, offset / 64, Some(key.into()), Some(value.into()));
            if rng.u8(..100) == 0 {
                record.headers.push(("trace".into(), Some(rng.u32(..).to_string().into())));
            }
            record
        };
        let records: Vec<_> = (0..count as i64).map(record).collect();
        Ok(Self { encoded: encode(&records, data.codec)?, records })
    }
}

impl fmt::Display for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (records, batch, per_batch) = (self.records(), self.mean_batch_bytes(), self.per_batch);
        let mib = (batch * self.batches * self.data.partitions as usize) >> 20;
        write!(f, "{records} records, {mib} MiB, in batches of {per_batch} records and {batch} bytes")
    }
}
