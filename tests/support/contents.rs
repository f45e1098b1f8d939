//! Reading a topic back, and comparing it with what was written.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset};

use super::wait::{PATIENCE, eventually};
use super::{Record, Topic};

/// Waits until each of `topics` holds exactly what was written to all of them.
#[track_caller]
pub fn await_mirrored(topics: &[&Topic]) {
    for topic in topics {
        topic.await_writes_of(topics);
    }
}

impl Topic {
    /// Every record, aborted ones too, by partition and then by offset.
    pub fn read(&self) -> Vec<Record> {
        self.read_with_offsets().into_iter().map(|(_, record)| record).collect()
    }

    /// How many offsets the topic spans: its records, unless it has holes or transactions.
    pub fn size(&self) -> usize {
        self.spans().iter().map(|span| (span.end - span.start) as usize).sum()
    }

    /// Waits until the topic holds `expected`, each partition's records in that order, and nothing else.
    #[track_caller]
    pub fn await_records(&self, expected: &[Record]) {
        self.await_merge_of(&[expected]);
    }

    /// Waits until the topic holds what was written to `origins`, each origin's records in order, and nothing else.
    #[track_caller]
    pub fn await_writes_of(&self, origins: &[&Topic]) {
        let written: Vec<_> = origins.iter().map(|origin| origin.written()).collect();
        self.await_merge_of(&written.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }

    #[track_caller]
    pub fn await_at_least(&self, count: usize) {
        eventually(&format!("{count} records in {self}"), || {
            let size = self.size();
            ensure!(size >= count, "it has {size}");
            Ok(())
        });
    }

    /// For each partition, the latest offset from which a group that has seen `read` would skip nothing.
    pub fn first_unread(&self, read: &[Record]) -> Vec<i64> {
        let mut offsets = self.ends();
        for (offset, record) in self.read_with_offsets().into_iter().rev() {
            if !read.contains(&record) {
                offsets[record.partition as usize] = offset;
            }
        }
        offsets
    }

    #[track_caller]
    fn await_merge_of(&self, origins: &[&[Record]]) {
        self.await_at_least(origins.iter().map(|records| records.len()).sum());
        if let Err(difference) = check_merge(&self.read(), origins) {
            panic!("{self} is wrong: {difference:#}");
        }
    }

    fn read_with_offsets(&self) -> Vec<(i64, Record)> {
        let settings = [("enable.partition.eof", "true"), ("isolation.level", "read_uncommitted")];
        let consumer = self.client.consumer("never-commits", &settings);
        let mut unfinished: BTreeSet<_> = (0..self.partitions() as i32).collect();
        assert!(!unfinished.is_empty(), "{self} does not exist");
        consumer.assign(&self.positions(unfinished.iter().map(|_| Offset::Beginning))).unwrap();

        let mut records = Vec::new();
        let began = Instant::now();
        while !unfinished.is_empty() {
            match consumer.poll(PATIENCE).unwrap_or_else(|| panic!("reading {self} stalled")) {
                Ok(message) => records.push((message.offset(), Record::of(&message))),
                Err(KafkaError::PartitionEOF(partition)) => drop(unfinished.remove(&partition)),
                // One of the brokers in the address is stopped.
                Err(KafkaError::MessageConsumption(RDKafkaErrorCode::BrokerTransportFailure))
                    if began.elapsed() < PATIENCE => {}
                Err(error) => panic!("cannot read {self}: {error}"),
            }
        }
        records.sort_by_key(|(_, record)| record.partition);
        records
    }
}

/// Checks that each partition of `found` interleaves the records of `origins`, which must have none in common.
fn check_merge(found: &[Record], origins: &[&[Record]]) -> Result<()> {
    let all = origins.iter().copied().flatten().chain(found);
    for partition in all.map(|record| record.partition).collect::<BTreeSet<_>>() {
        let here = |record: &&Record| record.partition == partition;
        let mut rests: Vec<_> = origins.iter().map(|records| records.iter().filter(here).peekable()).collect();
        let stray = found
            .iter()
            .filter(here)
            .enumerate()
            .find(|(_, record)| !rests.iter_mut().any(|rest| rest.next_if_eq(record).is_some()));
        let due: Vec<_> = rests.iter_mut().filter_map(Iterator::next).collect();
        if let Some((index, record)) = stray {
            bail!("record {index} of partition {partition} is\n  {record:?}\nbut the next due were\n  {due:?}");
        }
        ensure!(due.is_empty(), "partition {partition} ends before {due:?}");
    }
    Ok(())
}

#[test]
fn the_comparison_notices_each_kind_of_damage() {
    let [a, b] = ["a", "b"].map(|label| super::numbered(label, 0..4, 2));
    let merged: Vec<_> = a.iter().zip(&b).flat_map(|(a, b)| [a.clone(), b.clone()]).collect();
    check_merge(&merged, &[&a, &b]).unwrap();

    let damages: [fn(&mut Vec<Record>); 7] = [
        |log| drop(log.pop()),
        |log| drop(log.remove(0)),
        |log| log.push(log[7].clone()),
        |log| log.swap(0, 4),
        |log| log[0].partition = 2,
        |log| log[0].timestamp += 1,
        |log| log[0].headers.swap(0, 2),
    ];
    for (index, damage) in damages.iter().enumerate() {
        let mut log = merged.clone();
        damage(&mut log);
        assert!(check_merge(&log, &[&a, &b]).is_err(), "damage {index} went unnoticed");
    }
}
