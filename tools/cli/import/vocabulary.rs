//! The keys that MirrorMaker 2 knows, and the fate of each unless a flow uses its value.

use twinlog_engine::pipeline::nearest;
use twinlog_kafka::properties::{self, translate};

use super::account::{Fate, Judgement};

pub const UNUSED: &str = "no flow copies by it: it is overridden, or is for a disabled flow or another client";
pub const NO_SUCH_KEY: &str = "twinlog knows no such key";
pub const RUNS_CONNECT: &str = "it is for running Kafka Connect";

/// Keys, apart by spaces, with the reason why they are not needed. A `*` stands for any ending.
type Table = [(&'static str, &'static str)];

/// A dedicated MirrorMaker 2 passes these from the top of its file to every flow.
const OF_CONNECTORS: &Table = &[
    (
        "enabled source.cluster.alias target.cluster.alias topics topics.exclude topics.blacklist groups \
         groups.exclude groups.blacklist sync.group.offsets.enabled sync.topic.configs.enabled \
         sync.topic.acls.enabled config.properties.exclude config.properties.blacklist replication.policy.class \
         replication.policy.separator replication.policy.internal.topic.separator.enabled topic.filter.class \
         group.filter.class config.property.filter.class key.converter value.converter header.converter transforms",
        UNUSED,
    ),
    ("replication.factor", "a new topic gets the replication factor of its source"),
    ("use.defaults.from", "settings that a topic inherits from its brokers are not copied"),
    ("tasks.max tasks.max.enforce", "workers share the partitions, however many you start"),
    (
        "refresh.topics.enabled refresh.topics.interval.seconds refresh.groups.enabled refresh.groups.interval.seconds",
        "new topics and groups are always found within seconds",
    ),
    (
        "sync.group.offsets.interval.seconds sync.topic.configs.interval.seconds sync.topic.acls.interval.seconds \
         admin.timeout.ms consumer.poll.timeout.ms use.incremental.alter.configs",
        "twinlog paces its own requests",
    ),
    (
        "emit.checkpoints.enabled emit.checkpoints.interval.seconds checkpoints.topic.replication.factor \
         emit.offset-syncs.enabled offset-syncs.topic.location offset-syncs.topic.replication.factor offset.lag.max",
        "twinlog translates offsets from its own state topic",
    ),
    (
        "emit.heartbeats.enabled emit.heartbeats.interval.seconds heartbeats.topic.replication.factor \
         heartbeats.replication.enabled",
        "twinlog sends no heartbeats",
    ),
    ("errors.*", "a record that cannot be copied holds its partition, and is never skipped"),
    ("config.providers*", "`${env:NAME}` and `${file:PATH:KEY}` always work"),
    (
        "name connector.class connector.plugin.version config.action.reload metric.reporters metric.names.formats \
         add.source.alias.to.metrics key.converter.* value.converter.* header.converter.* transforms.* predicates* \
         topic.creation.* offsets.storage.topic",
        RUNS_CONNECT,
    ),
    ("forwarding.admin.class", "twinlog creates and alters topics through Kafka's own API"),
];

const OF_WORKERS: &Table = &[
    (
        "exactly.once.support exactly.once.source.support transaction.boundary* transaction.timeout.ms",
        "twinlog writes each record once, without transactions",
    ),
    (
        "offset.storage.topic offset.storage.partitions offset.storage.replication.factor config.storage.topic \
         config.storage.replication.factor status.storage.topic status.storage.partitions \
         status.storage.replication.factor offset.flush.interval.ms offset.flush.timeout.ms",
        "twinlog keeps its own state topic",
    ),
    (
        "group.id dedicated.mode.enable.internal.rest listeners* rest.* plugin.path plugin.discovery connect.protocol \
         connector.client.config.override.policy scheduled.rebalance.max.delay.ms rebalance.timeout.ms worker.* \
         inter.worker.* task.shutdown.graceful.timeout.ms topic.tracking.* metrics.* interceptor.classes",
        RUNS_CONNECT,
    ),
    ("isolation.level", "twinlog always copies committed records only"),
    (
        "auto.offset.reset acks batch.size buffer.memory compression.type linger.ms max.request.size max.poll.records \
         fetch.max.bytes fetch.min.bytes max.partition.fetch.bytes request.timeout.ms enable.idempotence",
        "twinlog tunes its own clients",
    ),
];

/// The longer ones first.
const CLIENT_PREFIXES: &str = "source.cluster. target.cluster. source.consumer. source.producer. source.admin. \
    target.consumer. target.producer. target.admin. consumer.override. producer.override. admin.override. \
    consumer. producer. admin.";

/// Whether it says where a cluster is, or how to log in.
pub fn is_connection_key(key: &str) -> bool {
    ["bootstrap.servers", "security.protocol"].contains(&key) || key.starts_with("ssl.") || key.starts_with("sasl.")
}

pub fn is_connector_key(key: &str) -> bool {
    reason(OF_CONNECTORS, key).is_some()
}

/// Whether it decides what is copied, and so has no effect as a key of a cluster.
pub fn is_flow_key(key: &str) -> bool {
    reason(OF_CONNECTORS, key) == Some(UNUSED) && !key.ends_with(".converter")
}

pub fn has_client_prefix(key: &str) -> bool {
    without_client_prefix(key) != key
}

/// Judges a key that is spelt as a connector, a worker or a cluster takes it.
pub fn judge(key: &str) -> Judgement {
    let key = without_client_prefix(key);
    if let Some(reason) = reason(OF_CONNECTORS, key).or_else(|| reason(OF_WORKERS, key)) {
        return (Fate::NotNeeded, reason.into());
    }
    if is_connection_key(key) {
        return (Fate::NotNeeded, UNUSED.into());
    }
    let known = OF_CONNECTORS.iter().chain(OF_WORKERS).flat_map(|(keys, _)| keys.split(' '));
    match &translate([(key, "?")]).fates[0].1 {
        properties::Fate::Honoured | properties::Fate::Unknown => unknown(key, known.filter(|it| !it.ends_with('*'))),
        fate => of_translated(fate),
    }
}

pub fn unknown<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Judgement {
    (Fate::Unknown, nearest(key, known).map_or(NO_SUCH_KEY.into(), |meant| format!("did you mean `{meant}`?")))
}

/// The fate of a client's key, in the account's terms.
pub fn of_translated(fate: &properties::Fate) -> Judgement {
    match fate {
        properties::Fate::Honoured => (Fate::Mapped, "clusters".into()),
        properties::Fate::NotNeeded(reason) => (Fate::NotNeeded, reason.to_string()),
        properties::Fate::Refused(reason) => (Fate::Unsupported, reason.clone()),
        properties::Fate::Unknown => (Fate::Unknown, NO_SUCH_KEY.into()),
    }
}

fn without_client_prefix(key: &str) -> &str {
    CLIENT_PREFIXES
        .split(' ')
        .find_map(|prefix| key.strip_prefix(prefix))
        .filter(|_| !is_connector_key(key))
        .unwrap_or(key)
}

fn reason(table: &Table, key: &str) -> Option<&'static str> {
    let fits = |known: &str| known.strip_suffix('*').map_or(known == key, |start| key.starts_with(start));
    table.iter().find(|(keys, _)| keys.split(' ').any(fits)).map(|&(_, reason)| reason)
}
