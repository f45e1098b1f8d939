//! Topics for the records that are set aside, where a person can look at them.

use anyhow::Context;
use twinlog_engine::batch::{self, Codec, Record};
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Client;

use crate::sites::create_own_topic;

/// It must take what another topic refused, and keep it until someone has looked.
const SETTINGS: [(&str, &str); 7] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("max.message.bytes", "134217728"),
    ("message.timestamp.type", "CreateTime"),
    ("message.timestamp.before.max.ms", "9223372036854775807"),
    ("message.timestamp.after.max.ms", "9223372036854775807"),
];

pub struct SideTopic<'a> {
    client: &'a dyn Client,
    partition: Partition,
}

impl<'a> SideTopic<'a> {
    /// Creates the topic if it is not there.
    pub async fn open(client: &'a dyn Client, name: &str) -> Result<Self> {
        if !client.metadata().await?.topics.contains_key(name) {
            create_own_topic(client, name, 1, &SETTINGS).await?;
        }
        let partition = client.fresh_metadata().await?.partition(name, 0);
        Ok(Self {
            client,
            partition: partition.with_context(|| format!("{name} does not exist on {}", client.name()))?,
        })
    }

    pub async fn write(&self, records: &[Record], codec: Codec) -> Result<()> {
        self.client.produce(&self.partition, batch::encode(records, codec)?.into()).await?;
        Ok(())
    }
}

/// Adds the headers that say where a record came from, and why it is here.
pub fn label(record: &mut Record, partition: &Partition, offset: Offset, reason: &str) {
    let about = [
        ("twinlog.topic", partition.topic.to_string()),
        ("twinlog.partition", partition.index.to_string()),
        ("twinlog.offset", offset.to_string()),
        ("twinlog.reason", reason.to_owned()),
    ];
    record.headers.extend(about.map(|(key, value)| (key.into(), Some(value.into()))));
}
