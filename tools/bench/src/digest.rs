//! Checks a copy: an ordinary consumer reads the topic, and each partition is summed up in order.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use twinlog_rig::in_parallel;

use crate::client::{TIMEOUT, config, reader};

const READERS: i32 = 2;

/// A record count and a hash for each partition.
#[derive(Default)]
pub struct Digest(BTreeMap<i32, (u64, DefaultHasher)>);

impl Digest {
    /// Reads the whole topic.
    pub fn read(bootstrap: &str, partitions: i32) -> Result<Self> {
        let share = |first| Self::read_share(bootstrap, (first..partitions).step_by(READERS as usize));
        Ok(Self(in_parallel(0..READERS, share)?.into_iter().flat_map(|digest| digest.0).collect()))
    }

    pub fn ensure_copy_of(&self, source: &Self) -> Result<()> {
        for &partition in source.0.keys().chain(self.0.keys()) {
            let ((count, hash), (source_count, source_hash)) = (self.summary(partition), source.summary(partition));
            ensure!(count == source_count, "partition {partition} has {count} records instead of {source_count}");
            ensure!(hash == source_hash, "partition {partition} has altered or reordered records");
        }
        Ok(())
    }

    fn read_share(bootstrap: &str, partitions: impl ExactSizeIterator<Item = i32>) -> Result<Self> {
        let mut unfinished = partitions.len();
        let consumer = reader(config(bootstrap).set("enable.partition.eof", "true"), partitions)?;
        let mut digest = Self::default();
        while unfinished > 0 {
            match consumer.poll(TIMEOUT).context("the consumer stopped getting records")? {
                Err(KafkaError::PartitionEOF(_)) => unfinished -= 1,
                record => digest.add(&record?),
            }
        }
        Ok(digest)
    }

    fn add(&mut self, record: &impl Message) {
        let (count, hasher) = self.0.entry(record.partition()).or_default();
        *count += 1;
        let headers = record.headers().into_iter().flat_map(Headers::iter);
        let headers: Vec<_> = headers.map(|header| (header.key, header.value)).collect();
        (record.key(), record.payload(), record.timestamp().to_millis(), headers).hash(hasher);
    }

    fn summary(&self, partition: i32) -> (u64, u64) {
        self.0.get(&partition).map(|(count, hasher)| (*count, hasher.finish())).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::Timestamp;
    use rdkafka::message::{Header, OwnedHeaders, OwnedMessage};

    use super::*;

    /// Partition, key, value, timestamp and the value of a header.
    type Fields = (i32, &'static str, &'static str, i64, &'static str);

    const FIRST: Fields = (0, "k1", "v1", 1, "h1");
    const SECOND: Fields = (0, "k2", "v2", 2, "h2");

    fn digest(records: &[Fields]) -> Digest {
        let mut digest = Digest::default();
        for &(partition, key, value, time, header) in records {
            let headers = Some(OwnedHeaders::new().insert(Header { key: "trace", value: Some(header) }));
            let (key, value, time) = (Some(key.into()), Some(value.into()), Timestamp::CreateTime(time));
            digest.add(&OwnedMessage::new(value, key, String::new(), time, partition, 0, headers));
        }
        digest
    }

    #[test]
    fn only_an_exact_copy_passes() {
        let source = digest(&[FIRST, SECOND]);
        digest(&[FIRST, SECOND]).ensure_copy_of(&source).unwrap();
        let damaged: [&[Fields]; 9] = [
            &[],
            &[FIRST],
            &[FIRST, SECOND, SECOND],
            &[SECOND, FIRST],
            &[FIRST, SECOND, (1, "k2", "v2", 2, "h2")],
            &[FIRST, (0, "other", "v2", 2, "h2")],
            &[FIRST, (0, "k2", "other", 2, "h2")],
            &[FIRST, (0, "k2", "v2", 3, "h2")],
            &[FIRST, (0, "k2", "v2", 2, "other")],
        ];
        for copy in damaged {
            assert!(digest(copy).ensure_copy_of(&source).is_err(), "{copy:?} passed");
        }
    }
}
