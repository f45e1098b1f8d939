//! Clients, topics and batches for the tests.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use twinlog_engine::batch::{Chunk, Codec, Outgoing, Record, encode};
use twinlog_engine::operator::Partition;
use twinlog_engine::pipeline::Assignor;
use twinlog_kafka::{Bootstrap, Client, ClusterConfig, Fetched, Member, NewTopic, Read, connect};

pub const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

pub fn shared() -> String {
    twinlog_rig::shared().unwrap()[0].bootstrap().into()
}

pub fn member(bootstrap: &str, assignor: Assignor, instance_id: Option<&str>) -> Arc<dyn Client> {
    let member = Member { instance_id: instance_id.map(Into::into), session_timeout: SESSION_TIMEOUT, assignor };
    connect("dc1", &ClusterConfig::from(bootstrap.parse::<Bootstrap>().unwrap()), member)
}

pub fn client(bootstrap: &str) -> Arc<dyn Client> {
    member(bootstrap, Assignor::Range, None)
}

pub fn unique_name() -> String {
    format!("client-{:x}", fastrand::u64(..))
}

pub fn new_topic(name: &str, partitions: i32) -> NewTopic {
    let settings = [("retention.ms".into(), "-1".into())].into();
    NewTopic { name: name.into(), partitions, replication_factor: 1, settings }
}

pub async fn partitions(client: &dyn Client, count: i32) -> Vec<Partition> {
    let name = unique_name();
    client.create_topic(new_topic(&name, count)).await.unwrap();
    client.metadata().await.unwrap().partitions(&name).collect()
}

/// A batch of one record.
pub fn batch(timestamp: i64, value: impl Into<Bytes>) -> Outgoing {
    encode(&[Record::new(0, timestamp, None, Some(value.into()))], Codec::None).unwrap().into()
}

pub fn read(partition: &Partition, offset: i64) -> Read {
    Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes: 10_000, wait: true }
}

pub fn values(fetched: Fetched) -> Vec<Bytes> {
    let records = Chunk::parse_all(fetched.records).flat_map(|chunk| chunk.unwrap().decode().unwrap());
    records.map(|record| record.value.unwrap()).collect()
}

pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it took too long")
}
