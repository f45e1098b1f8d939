//! A topic into which a backlog is copied: how much has arrived, and whether it is right.

use anyhow::{Context, Result, ensure};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest, TopicName};
use kafka_protocol::protocol::StrBytes;
use twinlog_engine::batch::{Chunk, Record};
use twinlog_rig::in_parallel;

use super::backlog::{Backlog, PRODUCER_ID};
use crate::wire::Connection;

const LIST_OFFSETS_VERSION: i16 = 5;
/// The last that goes by the names of topics.
const FETCH_VERSION: i16 = 12;
const LATEST: i64 = -1;
const READERS: i32 = 3;

pub struct Destination<'a> {
    backlog: &'a Backlog,
    address: &'a str,
    topic: TopicName,
    connection: Connection,
}

impl<'a> Destination<'a> {
    pub fn new(backlog: &'a Backlog, address: &'a str, topic: &str) -> Result<Self> {
        let topic = StrBytes::from_string(topic.into()).into();
        Ok(Self { backlog, address, topic, connection: Connection::open(address)? })
    }

    /// How many records the topic holds. It takes one request, so it is cheap enough to sample.
    pub fn count(&mut self) -> Result<u64> {
        let latest = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(LATEST);
        let partitions = (0..self.backlog.data.partitions).map(latest).collect();
        let topic = ListOffsetsTopic::default().with_name(self.topic.clone()).with_partitions(partitions);
        let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic]);
        let topics = self.connection.call(&request, LIST_OFFSETS_VERSION)?.topics;
        let ends = topics.iter().flat_map(|topic| &topic.partitions);
        ends.map(|end| granted(end.error_code).map(|()| end.offset as u64)).sum()
    }

    /// Fails unless each partition's copies are the backlog's first records, in order. Returns how many there are.
    pub fn check(&self) -> Result<u64> {
        let check_share = |first| {
            let mut connection = Connection::open(self.address)?;
            let partitions = (first..self.backlog.data.partitions).step_by(READERS as usize);
            let check = |index| self.check_one(index, &mut connection).with_context(|| format!("partition {index}"));
            partitions.map(check).sum::<Result<u64>>()
        };
        Ok(in_parallel(0..READERS, check_share)?.into_iter().sum())
    }

    fn check_one(&self, partition: i32, connection: &mut Connection) -> Result<u64> {
        let mut expected = self.backlog.expected(partition);
        let (mut offset, mut copies) = (0, 0);
        loop {
            let chunks = self.fetch(partition, offset, connection)?;
            let Some(last) = chunks.last() else { return Ok(copies) };
            offset = last.header().end_offset;
            // In a two-way run, the topic also holds this cluster's own backlog.
            for chunk in chunks.iter().filter(|chunk| chunk.header().producer_id != PRODUCER_ID) {
                compare(&chunk.decode()?, &mut expected)?;
                copies += chunk.len() as u64;
            }
        }
    }

    fn fetch(&self, partition: i32, offset: i64, connection: &mut Connection) -> Result<Vec<Chunk>> {
        let wanted = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
        let topic = FetchTopic::default().with_topic(self.topic.clone());
        let topic = topic.with_partitions(vec![wanted.with_partition_max_bytes(2 << 20)]);
        let topics = connection.call(&FetchRequest::default().with_topics(vec![topic]), FETCH_VERSION)?.responses;
        let answer = topics.into_iter().flat_map(|topic| topic.partitions).next().context("a fetch has no answer")?;
        granted(answer.error_code)?;
        Chunk::parse_all(answer.records.unwrap_or_default()).collect()
    }
}

fn granted(code: i16) -> Result<()> {
    code.err().map_or(Ok(()), |error| Err(error.into()))
}

fn compare<'a>(copies: &[Record], expected: &mut impl Iterator<Item = (&'a Record, i64)>) -> Result<()> {
    copies.iter().try_for_each(|copy| {
        let (record, timestamp) = expected.next().with_context(|| format!("offset {} is surplus", copy.offset()))?;
        ensure!(
            (&copy.key, &copy.value, &copy.headers, copy.timestamp)
                == (&record.key, &record.value, &record.headers, timestamp),
            "offset {} is not the record that comes next",
            copy.offset()
        );
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::super::cell::{Data, USUAL};
    use super::*;

    #[test]
    fn only_an_exact_copy_passes() {
        let backlog = Backlog::new(Data { records: 400, partitions: 2, value_bytes: 50_000, ..USUAL }, 1.0, 0).unwrap();
        let read = |partition| -> Vec<_> {
            let chunks = (0..backlog.batches).flat_map(|index| Chunk::parse_all(backlog.stamped(partition, index)));
            chunks.flat_map(|chunk| chunk.unwrap().decode().unwrap()).collect()
        };
        let passes = |copy: &[Record]| compare(copy, &mut backlog.expected(0)).is_ok();
        let exact = read(0);
        assert!(passes(&exact));
        assert!(!passes(&read(1)));

        let damages: [fn(&mut Vec<Record>); 9] = [
            |copy| drop(copy.remove(1)),
            |copy| copy.insert(1, copy[0].clone()),
            |copy| copy.push(copy[0].clone()),
            |copy| copy.swap(0, 1),
            |copy| copy[0].key = None,
            |copy| copy[0].value = None,
            |copy| copy[0].timestamp += 1,
            |copy| copy[0].headers.push(("more".into(), None)),
            // A whole turn of the pool is lost, so that only the times tell.
            |copy| {
                let turn = copy.iter().rposition(|record| record.value == copy[0].value).unwrap();
                copy.drain(..turn);
            },
        ];
        for (index, damage) in damages.into_iter().enumerate() {
            let mut copy = exact.clone();
            damage(&mut copy);
            assert!(!passes(&copy), "damage {index} passed");
        }
    }
}
