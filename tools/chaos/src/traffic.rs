//! The applications that write: on each site, one producer for each codec, all to the same topics.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use twinlog_rig::{PATIENCE, in_parallel, patiently};

use crate::judge::Id;
use crate::site::{Site, TOPICS};

struct Style {
    codec: &'static str,
    records_per_batch: u32,
    /// Its part of a site's records.
    share: f64,
    is_transactional: bool,
}

const STYLES: [Style; 5] = [
    Style { codec: "none", records_per_batch: 1, share: 0.002, is_transactional: false },
    Style { codec: "gzip", records_per_batch: 20, share: 0.028, is_transactional: false },
    Style { codec: "snappy", records_per_batch: 200, share: 0.17, is_transactional: false },
    Style { codec: "lz4", records_per_batch: 10_000, share: 0.5, is_transactional: false },
    Style { codec: "zstd", records_per_batch: 1000, share: 0.3, is_transactional: true },
];

/// A producer that has fallen behind catches up by at most this many records at a time.
const LARGEST_BURST: u64 = 20_000;
const ABORTED_SHARE: f64 = 0.2;

pub struct Traffic {
    records_per_second: f64,
    committed: AtomicU64,
    serials: AtomicU64,
}

impl Traffic {
    pub fn new(records_per_second: f64) -> Self {
        Self { records_per_second, committed: AtomicU64::new(0), serials: AtomicU64::new(0) }
    }

    /// How many records are committed, or will be once the producers have flushed.
    pub fn committed(&self) -> u64 {
        self.committed.load(Relaxed)
    }

    /// Writes until `is_over`, and leaves no transaction open.
    pub fn run(&self, sites: &[Site], mut rng: Rng, is_over: &AtomicBool) -> Result<()> {
        let producers = sites.iter().flat_map(|site| STYLES.iter().map(move |style| (site, style)));
        let outcome = in_parallel(producers.map(|producer| (producer, rng.fork())), |((site, style), rng)| {
            let rate = self.records_per_second * style.share / sites.len() as f64;
            self.write(site, style, rate, rng, is_over)
                .with_context(|| format!("the {} producer on {site} failed", style.codec))
        });
        outcome.map(drop)
    }

    fn write(&self, site: &Site, style: &Style, rate: f64, mut rng: Rng, is_over: &AtomicBool) -> Result<()> {
        let (started, mut written) = (Instant::now(), 0);
        let mut producer = connect(site, style)?;
        while !is_over.load(Relaxed) {
            thread::sleep(Duration::from_millis(rng.u64(50..300)));
            let due = (started.elapsed().as_secs_f64() * rate) as u64;
            let count = due.saturating_sub(written).min(LARGEST_BURST);
            let is_committed = if style.is_transactional {
                self.transact(&producer, site, count, &mut rng).or_else(|_| {
                    // A successor ends whatever transaction the failure left open.
                    connect(site, style).map(|successor| producer = successor).map(|()| false)
                })?
            } else {
                self.send(&producer, site, count, &mut rng).map(|()| true)?
            };
            if is_committed {
                written += count;
                self.committed.fetch_add(count, Relaxed);
            }
        }
        Ok(())
    }

    /// Returns whether it committed. Aborted records reach the log too.
    fn transact(&self, producer: &BaseProducer, site: &Site, count: u64, rng: &mut Rng) -> Result<bool> {
        producer.begin_transaction()?;
        self.send(producer, site, count, rng)?;
        let commits = rng.f64() >= ABORTED_SHARE;
        if commits { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }?;
        Ok(commits)
    }

    fn send(&self, producer: &BaseProducer, site: &Site, count: u64, rng: &mut Rng) -> Result<()> {
        let (topic, first) = (TOPICS[rng.usize(..TOPICS.len())], self.serials.fetch_add(count, Relaxed));
        for serial in first..first + count {
            let key = rng.u16(..1000).to_be_bytes();
            let mut value = Id::new(site.index, serial).0.to_be_bytes().to_vec();
            value.resize(rng.usize(value.len()..150), rng.u8(..));
            let mut record = BaseRecord::to(topic).key(&key).payload(&value);
            if rng.u8(..8) == 0 {
                let header = Header { key: "trace", value: rng.bool().then_some(&key) };
                record = record.headers(OwnedHeaders::new().insert(header));
            }
            producer.send(record).map_err(|(error, _)| error)?;
        }
        Ok(producer.flush(PATIENCE)?)
    }
}

fn connect(site: &Site, style: &Style) -> Result<BaseProducer> {
    let mut config = site.config();
    config.set("enable.idempotence", "true").set("linger.ms", "20").set("compression.codec", style.codec);
    config.set("batch.num.messages", style.records_per_batch.to_string());
    if !style.is_transactional {
        return Ok(config.create()?);
    }
    config.set("transactional.id", style.codec).set("transaction.timeout.ms", "15000");
    patiently(|| {
        let producer: BaseProducer = config.create()?;
        producer.init_transactions(PATIENCE)?;
        Ok(producer)
    })
}
