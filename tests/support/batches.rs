//! A partition's record batches as the broker stores them, which librdkafka can neither show nor choose.

use std::ops::Range;

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{DescribeProducersRequest, FetchRequest, ProduceRequest, TopicName};
use kafka_protocol::records::{self, Compression, RecordBatchEncoder, RecordEncodeOptions, TimestampType};

use super::{Record, Topic};

/// The last versions that name topics, and that Kafka 3.6 knows.
const FETCH_VERSION: i16 = 12;
const PRODUCE_VERSION: i16 = 9;

#[derive(Debug)]
pub struct StoredBatch {
    pub offsets: Range<i64>,
    pub stamp: Stamp,
    /// The name of its codec.
    pub codec: &'static str,
    /// Its records, still compressed.
    pub body: Bytes,
}

/// Who wrote a batch, and the number of its first record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub producer_id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

/// All of these need a cluster of one broker.
impl Topic {
    /// The batches of partition 0.
    pub fn batches(&self) -> Vec<StoredBatch> {
        self.batches_in(0, self.spans().remove(0))
    }

    /// The stamp of each partition's last batch.
    pub fn last_stamps(&self) -> Vec<Stamp> {
        let last = |(partition, end)| self.batches_in(partition, end - 1..end).pop().expect("a batch").stamp;
        (0..).zip(self.ends()).map(last).collect()
    }

    /// Appends one batch to partition 0, as a worker would have. The records must have no headers.
    pub fn plant(&self, stamp: Stamp, records: &[Record]) {
        let encode = |(index, record): (i32, &Record)| records::Record {
            transactional: false,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: -1,
            producer_id: stamp.producer_id,
            producer_epoch: stamp.epoch,
            timestamp_type: TimestampType::Creation,
            offset: index.into(),
            sequence: stamp.sequence + index,
            timestamp: record.timestamp,
            key: record.key.clone(),
            value: record.value.clone(),
            headers: Default::default(),
        };
        let (records, mut batch): (Vec<_>, _) = ((0..).zip(records).map(encode).collect(), BytesMut::new());
        let options = RecordEncodeOptions { version: 2, compression: Compression::None };
        RecordBatchEncoder::encode(&mut batch, &records, &options).unwrap();

        let partition = PartitionProduceData::default().with_records(Some(batch.freeze()));
        let topic = TopicProduceData::default().with_name(self.wire_name()).with_partition_data(vec![partition]);
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(10_000).with_topic_data(vec![topic]);
        let answer = self.client.call(&request, PRODUCE_VERSION).unwrap();
        assert_eq!(answer.responses[0].partition_responses[0].error_code, 0, "writing to {self} under {stamp:?}");
    }

    /// How many producers the broker remembers for partition 0.
    pub fn known_producers(&self) -> usize {
        let topic = TopicRequest::default().with_name(self.wire_name()).with_partition_indexes(vec![0]);
        let answer = self.client.call(&DescribeProducersRequest::default().with_topics(vec![topic]), 0).unwrap();
        let partition = &answer.topics[0].partitions[0];
        assert_eq!(partition.error_code, 0, "asking for the producers of {self}");
        partition.active_producers.len()
    }

    fn batches_in(&self, partition: i32, mut span: Range<i64>) -> Vec<StoredBatch> {
        let mut batches = Vec::new();
        while !span.is_empty() {
            let mut log = self.fetch(partition, span.start);
            batches.extend(std::iter::from_fn(|| take_batch(&mut log)));
            span.start = batches.last().expect("a batch").offsets.end;
        }
        batches
    }

    fn fetch(&self, partition: i32, offset: i64) -> Bytes {
        let partition = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
        let partitions = vec![partition.with_partition_max_bytes(i32::MAX)];
        let topic = FetchTopic::default().with_topic(self.wire_name()).with_partitions(partitions);
        let mut answer = self.client.call(&FetchRequest::default().with_topics(vec![topic]), FETCH_VERSION).unwrap();
        let answer = answer.responses.remove(0).partitions.remove(0);
        assert_eq!(answer.error_code, 0, "fetching {self}");
        answer.records.unwrap_or_default()
    }

    fn wire_name(&self) -> TopicName {
        TopicName(self.name().to_string().into())
    }
}

/// `None` at the end of `log`, and at a batch that the fetch cut off.
fn take_batch(log: &mut Bytes) -> Option<StoredBatch> {
    // Where the fields of a batch's header begin.
    const LENGTH: usize = 8;
    const LEADER_EPOCH: usize = 12;
    const ATTRIBUTES: usize = 21;
    const LAST_OFFSET_DELTA: usize = 23;
    const PRODUCER_ID: usize = 43;
    const PRODUCER_EPOCH: usize = 51;
    const SEQUENCE: usize = 53;
    const RECORDS: usize = 61;

    let size = LEADER_EPOCH + log.get(LENGTH..LEADER_EPOCH)?.get_u32() as usize;
    let batch = (size <= log.len()).then(|| log.split_to(size))?;
    let field = |at: usize| &batch[at..];
    let base = field(0).get_i64();
    Some(StoredBatch {
        offsets: base..base + i64::from(field(LAST_OFFSET_DELTA).get_i32()) + 1,
        stamp: Stamp {
            producer_id: field(PRODUCER_ID).get_i64(),
            epoch: field(PRODUCER_EPOCH).get_i16(),
            sequence: field(SEQUENCE).get_i32(),
        },
        codec: super::CODECS[usize::from(field(ATTRIBUTES).get_u16() & 7)],
        body: batch.slice(RECORDS..),
    })
}
