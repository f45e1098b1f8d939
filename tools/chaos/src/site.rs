//! One of the two clusters, as its applications see it: they do not go through the proxy.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use futures::executor::block_on;
use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use twinlog_rig::{Cluster, Proxy, patiently};

pub const BROKERS: usize = 3;
pub const TOPICS: [&str; 2] = ["orders", "payments"];
const PARTITIONS: i32 = 3;

/// How long one call may take.
pub const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: &'static str,
    pub index: i32,
}

pub type Offsets = BTreeMap<Partition, i64>;

pub struct Site {
    pub index: u8,
    pub cluster: Mutex<Cluster>,
    pub proxy: Proxy,
    config: ClientConfig,
    client: BaseConsumer,
}

impl Site {
    /// Creates the topics.
    pub fn prepare(index: u8, cluster: Cluster) -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap()).set("reconnect.backoff.max.ms", "1000");
        let admin: AdminClient<_> = config.create()?;
        let topics = TOPICS.map(|name| NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(BROKERS as i32)));
        for result in block_on(admin.create_topics(&topics, &AdminOptions::new()))? {
            result.map_err(|(topic, error)| anyhow!("cannot create {topic}: {error}"))?;
        }
        Ok(Self { index, proxy: cluster.proxy().clone(), cluster: cluster.into(), client: config.create()?, config })
    }

    pub fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    /// A consumer of committed records. It is no member of `group` unless it subscribes.
    pub fn consumer(&self, group: &str) -> ClientConfig {
        let mut config = self.config();
        config.set("group.id", group).set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
        // The default rests for a second whenever the queue is full.
        config.set("isolation.level", "read_committed").set("fetch.queue.backoff.ms", "20");
        config
    }

    /// Each partition's high watermark.
    pub fn ends(&self) -> Result<Offsets> {
        let end = |it: Partition| patiently(|| Ok((it, self.client.fetch_watermarks(it.topic, it.index, TIMEOUT)?.1)));
        Partition::all().map(end).collect()
    }

    /// The address of a partition's leader.
    pub fn leader(&self, partition: Partition) -> Result<String> {
        let metadata = self.client.fetch_metadata(Some(partition.topic), TIMEOUT)?;
        let state = metadata.topics().iter().flat_map(|topic| topic.partitions()).find(|it| it.id() == partition.index);
        let leader = state.and_then(|state| metadata.brokers().iter().find(|broker| broker.id() == state.leader()));
        leader.map(|it| format!("{}:{}", it.host(), it.port())).with_context(|| format!("{partition} has no leader"))
    }

    /// Waits until every replica is in sync.
    pub fn wait_for_replicas(&self) -> Result<()> {
        patiently(|| {
            let metadata = self.client.fetch_metadata(None, TIMEOUT)?;
            let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            ensure!(partitions.all(|it| it.isr().len() == it.replicas().len()), "a replica on {self} stays behind");
            Ok(())
        })
    }

    pub fn save_broker_logs(&self, dir: &Path) -> Result<()> {
        let mut cluster = self.cluster.lock();
        (1..=BROKERS as i32)
            .try_for_each(|id| Ok(fs::write(dir.join(format!("{self}-broker-{id}.txt")), cluster.log(id)?)?))
    }
}

impl Partition {
    pub fn all() -> impl Iterator<Item = Self> {
        TOPICS.into_iter().flat_map(|topic| (0..PARTITIONS).map(move |index| Self { topic, index }))
    }

    pub fn find(topic: &str, index: i32) -> Option<Self> {
        Self::all().find(|it| it.topic == topic && it.index == index)
    }
}

/// The offsets that a consumer's group has committed.
pub fn committed(consumer: &BaseConsumer) -> Result<Offsets> {
    let list = consumer.committed_offsets(list(Partition::all().map(|it| (it, 0)))?, TIMEOUT)?;
    let offsets = list.elements().into_iter().filter_map(|element| match element.offset() {
        Offset::Offset(offset) if element.error().is_ok() => {
            Partition::find(element.topic(), element.partition()).zip(Some(offset))
        }
        _ => None,
    });
    Ok(offsets.collect())
}

pub fn list(offsets: impl IntoIterator<Item = (Partition, i64)>) -> Result<TopicPartitionList> {
    let entries = offsets.into_iter().map(|(it, offset)| ((it.topic.into(), it.index), Offset::Offset(offset)));
    Ok(TopicPartitionList::from_topic_map(&entries.collect())?)
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "dc{}", self.index + 1)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.index)
    }
}
