//! What the benchmark asks of a cluster, through librdkafka.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::workload::TOPIC;

pub const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    partitions: i32,
    admin: AdminClient<DefaultClientContext>,
    consumer: BaseConsumer,
}

impl Client {
    /// A client of a cluster on which the topic is to have this many partitions.
    pub fn new(bootstrap: &str, partitions: i32) -> Result<Self> {
        let config = config(bootstrap);
        Ok(Self { partitions, admin: config.create()?, consumer: config.create()? })
    }

    /// Deletes every topic that is not the broker's own, then creates the topic with the broker's defaults.
    pub fn reset(&self) -> Result<()> {
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT));
        let doomed = self.topics()?;
        for topic in &doomed {
            accepted(block_on(self.admin.delete_topics(&[topic], &options))?)?;
        }
        wait_for("topics to be deleted", || Ok(self.topics()?.is_empty().then_some(())))?;
        self.create([TOPIC])?;
        wait_for("the new topic", || Ok(matches!(self.count(), Ok(0)).then_some(())))
    }

    /// Creates topics with the broker's defaults. They may take a moment more to have leaders.
    pub fn create<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT));
        let topic = |name| NewTopic::new(name, self.partitions, TopicReplication::Fixed(1));
        accepted(block_on(self.admin.create_topics(&names.into_iter().map(topic).collect::<Vec<_>>(), &options))?)
    }

    /// How many records the topic holds. It takes one ListOffsets request, so it is cheap enough to sample.
    pub fn count(&self) -> Result<u64> {
        let ends = self.consumer.offsets_for_times(positions(0..self.partitions, Offset::End)?, TIMEOUT)?;
        let ends = ends.elements();
        let offsets = ends.iter().map(|end| {
            end.error()?;
            end.offset().to_raw().and_then(|offset| u64::try_from(offset).ok()).context("a partition has no end offset")
        });
        offsets.sum()
    }

    fn topics(&self) -> Result<Vec<String>> {
        let metadata = self.admin.inner().fetch_metadata(None, TIMEOUT)?;
        let names = metadata.topics().iter().map(|topic| topic.name().to_owned());
        Ok(names.filter(|name| name != "__consumer_offsets").collect())
    }
}

pub fn config(bootstrap: &str) -> ClientConfig {
    ClientConfig::from_iter([("bootstrap.servers".to_owned(), bootstrap.to_owned())])
}

/// An ordinary consumer that reads some of the topic's partitions from their start.
pub fn reader(config: &mut ClientConfig, partitions: impl Iterator<Item = i32>) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = config
        // librdkafka assigns nothing without a group, which is never joined or committed to.
        .set("group.id", "reader")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("check.crcs", "true")
        .set("fetch.queue.backoff.ms", "1")
        .set("max.partition.fetch.bytes", "131072")
        .create()?;
    consumer.assign(&positions(partitions, Offset::Beginning)?)?;
    Ok(consumer)
}

/// Some of the topic's partitions, all at one offset.
fn positions(partitions: impl Iterator<Item = i32>, offset: Offset) -> Result<TopicPartitionList> {
    let positions = partitions.map(|partition| ((TOPIC.to_owned(), partition), offset)).collect();
    Ok(TopicPartitionList::from_topic_map(&positions)?)
}

fn accepted(results: Vec<rdkafka::admin::TopicResult>) -> Result<()> {
    results.into_iter().try_for_each(|result| result.map(drop).map_err(|(topic, error)| anyhow!("{topic}: {error}")))
}

/// Calls `look` until it finds something.
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = look()? {
            return Ok(found);
        }
        ensure!(Instant::now() < deadline, "waited {TIMEOUT:?} for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
