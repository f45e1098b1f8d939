//! An ordinary consumer of the target, which checks each record and notes when it arrived.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rdkafka::Message;

use super::PARTITIONS;
use super::traffic::value;
use crate::client::{config, reader, wait_for};

const POLL: Duration = Duration::from_millis(100);

/// It stops when it is dropped.
pub struct Watcher(Arc<Mutex<Seen>>);

struct Seen {
    logs: Vec<Log>,
    /// All that were read, duplicates too.
    records: usize,
    failure: Option<anyhow::Error>,
}

/// When each record of one partition first arrived.
#[derive(Clone, Default)]
pub struct Log(Vec<Instant>);

impl Watcher {
    pub fn start(bootstrap: &str) -> Result<Self> {
        let consumer = reader(&mut config(bootstrap), 0..PARTITIONS)?;
        let logs = vec![Log::default(); PARTITIONS as usize];
        let seen = Arc::new(Mutex::new(Seen { logs, records: 0, failure: None }));
        let weak = Arc::downgrade(&seen);
        thread::spawn(move || {
            while let (record, Some(seen)) = (consumer.poll(POLL), weak.upgrade()) {
                let Some(record) = record else { continue };
                let seen = &mut *seen.lock();
                seen.records += 1;
                let added = record.map_err(Into::into).and_then(|record| {
                    let (partition, payload) = (record.partition(), record.payload().unwrap_or_default());
                    seen.logs[partition as usize].add(partition, payload, Instant::now())
                });
                seen.failure = seen.failure.take().or(added.err());
            }
        });
        Ok(Self(seen))
    }

    /// Waits until the first `count` records of every partition have arrived.
    pub fn wait_for_each(&self, count: usize) -> Result<()> {
        self.wait_until("every partition to be copied", |seen| seen.logs.iter().all(|log| log.0.len() >= count))
    }

    /// Waits until `count` records have been read in all.
    pub fn wait_for_total(&self, count: usize) -> Result<()> {
        self.wait_until("the whole copy to be read", |seen| seen.records == count)
    }

    /// One figure for each partition.
    pub fn look<T>(&self, figure: impl Fn(&Log) -> T) -> Vec<T> {
        self.0.lock().logs.iter().map(figure).collect()
    }

    fn wait_until(&self, what: &str, is_done: impl Fn(&Seen) -> bool) -> Result<()> {
        wait_for(what, || {
            let mut seen = self.0.lock();
            seen.failure.take().map_or(Ok(is_done(&seen).then_some(())), Err).context("cannot accept the copy")
        })
    }
}

impl Log {
    /// Takes the next record, or a duplicate of an earlier one.
    fn add(&mut self, partition: i32, payload: &[u8], now: Instant) -> Result<()> {
        let next = self.0.len();
        match (0..=next).rfind(|&number| value(partition, number).as_bytes() == payload) {
            Some(number) => self.0.extend((number == next).then_some(now)),
            None => bail!("record {next} of partition {partition} is lost, altered or out of order"),
        }
        Ok(())
    }

    /// The longest time between two records, among those that ended after `start`.
    pub fn longest_pause_since(&self, start: Instant) -> Duration {
        self.0.windows(2).filter(|pair| pair[1] > start).map(|pair| pair[1] - pair[0]).max().unwrap_or(Duration::MAX)
    }

    /// The time from `start` to the next record.
    pub fn wait_from(&self, start: Instant) -> Duration {
        self.0.iter().find(|&&arrival| arrival > start).map_or(Duration::MAX, |&arrival| arrival - start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The log of partition 7, from each record's number and the second in which it arrives.
    fn log(zero: Instant, records: &[(usize, u64)]) -> Result<Log> {
        let mut log = Log::default();
        for &(number, second) in records {
            log.add(7, value(7, number).as_bytes(), zero + Duration::from_secs(second))?;
        }
        Ok(log)
    }

    #[test]
    fn a_pause_counts_whole_and_a_duplicate_does_not_end_it() {
        let zero = Instant::now();
        let log = log(zero, &[(0, 0), (1, 10), (2, 11), (1, 14), (3, 16), (4, 17)]).unwrap();
        let start = zero + Duration::from_secs(12);
        assert_eq!(log.longest_pause_since(start), Duration::from_secs(5));
        assert_eq!(log.wait_from(start), Duration::from_secs(4));
    }

    #[test]
    fn a_missing_or_misplaced_record_is_refused() {
        assert!(log(Instant::now(), &[(0, 0), (2, 1)]).is_err());
        assert!(Log::default().add(7, value(8, 0).as_bytes(), Instant::now()).is_err());
    }
}
