//! One embedded cluster, and what applications do with it through ordinary clients.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use tokio::runtime::Runtime;
use twinlog_engine::operator::SLOTS;
use twinlog_replication::STATE_TOPIC;

use super::front;

pub const TOPIC: &str = "orders";
pub const PARTITIONS: i32 = 4;
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Site {
    pub name: &'static str,
    address: String,
    producer: Arc<ThreadedProducer<DefaultProducerContext>>,
}

impl Site {
    /// The cluster runs until its handle is dropped.
    pub fn start(
        name: &'static str,
        runtime: &Runtime,
    ) -> Result<(MockCluster<'static, DefaultProducerContext>, Self)> {
        let cluster = MockCluster::new(1)?;
        // The mock has no CreateTopics.
        cluster.create_topic(TOPIC, PARTITIONS, 1)?;
        cluster.create_topic(STATE_TOPIC, SLOTS as i32, 1)?;
        let address = runtime.block_on(front::start(cluster.bootstrap_servers()))?.to_string();
        let producer = Arc::new(ClientConfig::new().set("bootstrap.servers", &address).create()?);
        Ok((cluster, Self { name, address, producer }))
    }

    pub fn address(&self) -> String {
        self.address.clone()
    }

    /// Queues the records with these numbers for each partition, and gives their values, which are all different.
    pub fn write(&self, numbers: Range<usize>) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for partition in 0..PARTITIONS {
            for number in numbers.clone() {
                let value = format!("order {number} of partition {partition}, taken in {}", self.name);
                let record = BaseRecord::<(), _>::to(TOPIC).partition(partition).payload(&value);
                self.producer.send(record).map_err(|(error, _)| error)?;
                values.push(value);
            }
        }
        Ok(values)
    }

    pub fn await_records(&self, count: usize, deadline: Instant) -> Result<()> {
        let size = |partition| anyhow::Ok(self.producer.client().fetch_watermarks(TOPIC, partition, TIMEOUT)?.1);
        wait(deadline, || Ok((0..PARTITIONS).map(size).sum::<Result<i64>>()? >= count as i64))
    }

    /// Waits until a group has an offset of at least `least` in every partition.
    pub fn await_offsets(&self, group: &str, least: usize, deadline: Instant) -> Result<()> {
        let consumer = self.consumer(group, "latest")?;
        let has_reached = |offset| matches!(offset, Offset::Offset(offset) if offset >= least as i64);
        wait(deadline, || Ok(consumer.committed(TIMEOUT)?.elements().iter().all(|it| has_reached(it.offset()))))
    }

    /// Reads the first `count` records of each partition as a group, and commits.
    pub fn read_part(&self, group: &str, count: usize) -> Result<Vec<String>> {
        let consumer = self.consumer(group, "earliest")?;
        let (values, positions) = read(&consumer, count)?;
        consumer.commit(&positions, CommitMode::Sync)?;
        Ok(values)
    }

    /// Reads on from a group's offsets. Where it has none it skips to the end, as a consumer does by default.
    pub fn read_on(&self, group: &str) -> Result<Vec<String>> {
        Ok(read(&self.consumer(group, "latest")?, usize::MAX)?.0)
    }

    pub fn read_all(&self) -> Result<Vec<String>> {
        Ok(read(&self.consumer("judge", "earliest")?, usize::MAX)?.0)
    }

    /// Its partitions are assigned by hand, since the mock refuses outside commits for a group that has had members.
    fn consumer(&self, group: &str, reset: &str) -> Result<BaseConsumer<Quiet>> {
        let consumer: BaseConsumer<Quiet> = ClientConfig::new()
            .set("bootstrap.servers", &self.address)
            .set("group.id", group)
            .set("auto.offset.reset", reset)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .create_with_context(Quiet)?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(TOPIC, 0, PARTITIONS - 1);
        consumer.assign(&partitions)?;
        Ok(consumer)
    }
}

/// By default the end of a partition is logged as an error. Real ones still come out of `poll`.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Quiet {}

/// Takes up to `limit` records of each partition, and gives the offsets to go on from.
fn read(consumer: &BaseConsumer<Quiet>, limit: usize) -> Result<(Vec<String>, TopicPartitionList)> {
    let mut taken = [const { Vec::new() }; PARTITIONS as usize];
    let mut has_ended = [false; PARTITIONS as usize];
    while has_ended.contains(&false) {
        match consumer.poll(TIMEOUT).context("an embedded cluster does not answer")? {
            Ok(record) => {
                let value = String::from_utf8_lossy(record.payload().unwrap_or_default()).into_owned();
                taken[record.partition() as usize].push((record.offset(), value));
            }
            Err(KafkaError::PartitionEOF(partition)) => has_ended[partition as usize] = true,
            Err(error) => return Err(error.into()),
        }
    }
    let mut positions = TopicPartitionList::new();
    for (records, partition) in taken.iter_mut().zip(0..) {
        records.truncate(limit);
        if let Some((last, _)) = records.last() {
            positions.add_partition_offset(TOPIC, partition, Offset::Offset(last + 1))?;
        }
    }
    Ok((taken.into_iter().flatten().map(|(_, value)| value).collect(), positions))
}

fn wait(deadline: Instant, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    while !is_done()? && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
