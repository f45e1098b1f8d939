//! One of the two clusters.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::executor::block_on;
use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use twinlog_rig::{Cluster, Options, PATIENCE, patiently};

/// How long a killed consumer stays a member of its group.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(6);
const BROKER: i32 = 1;

pub struct Site {
    pub name: &'static str,
    pub bootstrap: String,
    cluster: Mutex<Cluster>,
    /// It keeps its records while the cluster is down, and writes them in order when that is back.
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Site {
    pub fn start_both() -> Result<[Self; 2]> {
        let options = Options::default()
            .set("group.consumer.heartbeat.interval.ms", 1000)
            .set("group.consumer.min.session.timeout.ms", SESSION_TIMEOUT.as_millis())
            .set("group.consumer.session.timeout.ms", SESSION_TIMEOUT.as_millis())
            // A restarted broker is turned away until its former self has timed out.
            .set("broker.session.timeout.ms", 3000);
        let [first, second] = Cluster::start_all([options.clone(), options])?;
        Ok([Self::new("dc1", first)?, Self::new("dc2", second)?])
    }

    fn new(name: &'static str, cluster: Cluster) -> Result<Self> {
        let producer = config(cluster.bootstrap()).set("enable.idempotence", "true").create()?;
        Ok(Self { name, bootstrap: cluster.bootstrap().into(), cluster: cluster.into(), producer })
    }

    /// Creates an empty topic, whose partitions begin at the offset `first`.
    pub fn create(&self, topic: &str, partitions: i32, first: i64) -> Result<()> {
        let (admin, options) = (config(&self.bootstrap).create::<AdminClient<_>>()?, AdminOptions::new());
        let request = NewTopic::new(topic, partitions, TopicReplication::Fixed(1));
        block_on(admin.create_topics([&request], &options))?
            .remove(0)
            .map_err(|(_, error)| anyhow!("cannot create {topic}: {error}"))?;
        patiently(|| Ok(admin.inner().fetch_watermarks(topic, 0, PATIENCE)?))?;

        for partition in 0..partitions {
            (0..first).try_for_each(|_| self.write(topic, partition, "padding"))?;
        }
        self.producer.flush(PATIENCE)?;
        let deleted = block_on(admin.delete_records(&positions(topic, partitions, first)?, &options))?;
        Ok(deleted.elements().iter().try_for_each(|partition| partition.error())?)
    }

    pub fn write(&self, topic: &str, partition: i32, value: &str) -> Result<()> {
        let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(value);
        Ok(self.producer.send(record).map_err(|(error, _)| error)?)
    }

    /// Gives a group an offset in partition 0 of a topic.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) -> Result<()> {
        let consumer: BaseConsumer = config(&self.bootstrap).set("group.id", group).create()?;
        patiently(|| Ok(consumer.commit(&positions(topic, 1, offset)?, CommitMode::Sync)?))
    }

    pub fn kill(&self) -> Result<()> {
        self.cluster.lock().kill(BROKER)
    }

    pub fn restart(&self) -> Result<()> {
        self.cluster.lock().restart(BROKER)
    }
}

fn config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap).set("reconnect.backoff.max.ms", "500");
    config
}

fn positions(topic: &str, partitions: i32, offset: i64) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition_range(topic, 0, partitions - 1);
    list.set_all_offsets(Offset::Offset(offset))?;
    Ok(list)
}
