//! Reads a partition back as an application would, for the judge.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use twinlog_rig::PATIENCE;

use crate::batches::{self, Batch};
use crate::judge::{Entry, Id, Writer};
use crate::site::{Partition, Site, TIMEOUT, list};

/// Brokers hand out producer ids from 0 upwards, and twinlog's begin here.
const FIRST_LINK_ID: i64 = 1 << 62;

/// The committed records. The batches' headers are also saved in `dir`, to explain a failure by.
pub fn read(site: &Site, partition: Partition, dir: &Path) -> Result<Vec<Entry>> {
    let batches = batches::read(site, partition, site.ends()?[&partition])?;
    let mut file =
        BufWriter::new(File::create(dir.join(format!("{site}-{}-{}.txt", partition.topic, partition.index)))?);
    batches.iter().try_for_each(|batch| writeln!(file, "{batch:?}"))?;
    let writers = writers(&batches);

    let consumer: BaseConsumer = site.consumer("judge").set("enable.partition.eof", "true").create()?;
    consumer.assign(&list([(partition, 0)])?)?;
    let (mut entries, mut at, mut heard) = (Vec::new(), 0, Instant::now());
    loop {
        match consumer.poll(TIMEOUT) {
            Some(Ok(message)) => {
                while batches.get(at).is_some_and(|batch| batch.offsets.end <= message.offset()) {
                    at += 1;
                }
                ensure!(at < batches.len(), "{partition} on {site} still grows after the workers have stopped");
                entries.push(entry(&message, writers[at]));
                heard = Instant::now();
            }
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(entries),
            other => ensure!(heard.elapsed() < PATIENCE, "cannot read {partition} on {site}: {other:?}"),
        }
    }
}

fn writers(batches: &[Batch]) -> Vec<Writer> {
    let mut epochs = HashSet::new();
    let writer = |batch: &Batch| {
        let opens_epoch = epochs.insert((batch.producer, batch.epoch)) && batch.sequence == 0;
        match batch.producer {
            ..FIRST_LINK_ID => Writer::Application,
            _ if opens_epoch && batch.offsets.end - batch.offsets.start == 1 => Writer::Fence,
            _ => Writer::Mirror,
        }
    };
    batches.iter().map(writer).collect()
}

fn entry(message: &impl Message, writer: Writer) -> Entry {
    let mut digest = DefaultHasher::new();
    (message.key(), message.payload(), message.timestamp().to_millis()).hash(&mut digest);
    for header in message.headers().into_iter().flat_map(Headers::iter) {
        (header.key, header.value).hash(&mut digest);
    }
    let id = message.payload().and_then(<[u8]>::first_chunk).map_or(u64::MAX, |id| u64::from_be_bytes(*id));
    Entry { offset: message.offset(), id: Id(id), digest: digest.finish(), writer }
}

#[cfg(test)]
mod tests {
    use super::Writer::{Application, Fence, Mirror};
    use super::*;

    #[test]
    fn only_a_lone_first_record_of_a_links_epoch_is_a_fence() {
        let link = FIRST_LINK_ID + 7;
        let batches = [
            (0..1, 5, 0, 0),
            (1..2, link, 0, 0),
            (2..3, link, 0, 1),
            (3..5, link, 1, 0),
            (5..6, link, 0, 0),
            (6..7, link, 2, 0),
        ];
        let batches = batches.map(|(offsets, producer, epoch, sequence)| Batch { offsets, producer, epoch, sequence });
        assert_eq!(writers(&batches), [Application, Fence, Mirror, Mirror, Mirror, Fence]);
    }
}
