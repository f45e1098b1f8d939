//! A `KafkaMirrorMaker2` resource, as the connectors that Strimzi makes of it.
//!
//! Before `v1`, mirrors name their ends from a list of `clusters`. Since, there is one `target`, and each has a `source`.

mod security;

use anyhow::{Context, Result};
use serde_json::Value;

use super::account::{Fate, Input, Setting};
use super::connector::{Connector, Kind, Settings};
use super::fields::Fields;
use super::vocabulary::RUNS_CONNECT;

/// The fields of a mirror that become keys of each of its connectors, and override theirs.
const PATTERNS: [(&str, &str); 6] = [
    ("topicsPattern", "topics"),
    ("topicsBlacklistPattern", "topics.exclude"),
    ("topicsExcludePattern", "topics.exclude"),
    ("groupsPattern", "groups"),
    ("groupsBlacklistPattern", "groups.exclude"),
    ("groupsExcludePattern", "groups.exclude"),
];
const CONNECTORS: [(&str, Kind); 3] = [
    ("sourceConnector", Kind::Source),
    ("checkpointConnector", Kind::Checkpoint),
    ("heartbeatConnector", Kind::Heartbeat),
];

const OF_DEPLOYMENT: [&str; 17] = [
    "version",
    "replicas",
    "image",
    "resources",
    "livenessProbe",
    "readinessProbe",
    "jvmOptions",
    "jmxOptions",
    "logging",
    "metrics",
    "metricsConfig",
    "tracing",
    "template",
    "externalConfiguration",
    "rack",
    "clientRackInitImage",
    "connectCluster",
];
const OF_CONNECT: [&str; 4] = ["groupId", "configStorageTopic", "statusStorageTopic", "offsetStorageTopic"];
const OF_TASKS: [&str; 7] = ["tasksMax", "pause", "state", "autoRestart", "listOffsets", "alterOffsets", "version"];

pub fn read(resource: &Value, input: Input) -> Result<Vec<Connector>> {
    input.account.note(
        "To take over from Strimzi, `twinlog adopt mm2` needs `--offsets-topic` and `--status-topic`. Unless the \
         resource names others, they are mirrormaker2-cluster-offsets and mirrormaker2-cluster-status.",
    );
    let name = resource["metadata"]["name"].as_str().map(|name| format!("{name}/")).unwrap_or_default();
    let mut spec = Fields::new(format!("{name}spec"), &resource["spec"], input);
    spec.dismiss(&OF_DEPLOYMENT, RUNS_CONNECT);
    let listed = spec.list("clusters").into_iter().map(cluster).collect::<Result<Vec<_>>>()?;
    let target = spec.map("target").map(cluster).transpose()?;

    let mut connectors = Vec::new();
    for mut mirror in spec.list("mirrors") {
        let source = mirror.map("source").map(cluster).transpose()?;
        let mut ends = Settings::new();
        for (field, prefix, own) in [("sourceCluster", "source", &source), ("targetCluster", "target", &target)] {
            let cluster = match own {
                Some(cluster) => cluster,
                None => find(&listed, &mirror.required(field)?)?,
            };
            ends.extend(cluster.iter().map(|(key, setting)| (format!("{prefix}.cluster.{key}"), setting.clone())));
        }
        let patterns = PATTERNS.iter().filter_map(|(field, key)| Some((key.to_string(), mirror.text(field)?)));
        let patterns: Settings = patterns.collect();
        for (field, kind) in CONNECTORS {
            let Some(mut connector) = mirror.map(field) else { continue };
            connector.dismiss(&OF_TASKS, RUNS_CONNECT);
            let layers = [ends.clone(), connector.config(), patterns.clone()];
            let ends = ["source", "target"].map(|end| ends[&format!("{end}.cluster.alias")].value.clone());
            connectors.push(Connector { kind, ends, settings: layers.into_iter().flatten().collect() });
        }
    }
    Ok(connectors)
}

/// A cluster's alias, and the keys of a Java client for it.
fn cluster(mut fields: Fields) -> Result<Settings> {
    fields.dismiss(&OF_CONNECT, RUNS_CONNECT);
    let mut keys = security::keys(&mut fields)?;
    keys.insert("alias".into(), fields.required("alias")?);
    keys.insert("bootstrap.servers".into(), fields.required("bootstrapServers")?);
    keys.extend(fields.config());
    Ok(keys)
}

fn find<'a>(clusters: &'a [Settings], alias: &Setting) -> Result<&'a Settings> {
    alias.mark(Fate::Mapped, "the choice of directions");
    let cluster = clusters.iter().find(|cluster| cluster["alias"].value == alias.value);
    cluster.with_context(|| format!("`{}` names `{}`, which `clusters` does not list", alias.name(), alias.value))
}
