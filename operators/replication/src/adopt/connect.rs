//! What Kafka Connect, which MirrorMaker runs on, keeps on a link's target: its offsets, and whether it is running.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use serde::Deserialize;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Operation, Resource};

use super::log::Logs;
use super::{ConnectTopics, Request};
use crate::Refusal;
use crate::link::Link;
use crate::sites::Site;

/// The states in which a connector or a task stays until a person acts.
const OFF: [&str; 4] = ["STOPPED", "PAUSED", "FAILED", "DESTROYED"];

/// The last offset that was recorded as copied, by topic and partition.
pub(super) type Stored = BTreeMap<Arc<str>, HashMap<i32, Offset>>;

/// Those of MirrorMaker's other connectors have other fields.
#[derive(Deserialize)]
struct SourcePartition {
    cluster: String,
    topic: String,
    partition: i32,
}

#[derive(Deserialize)]
struct SourceOffset {
    offset: Offset,
}

#[derive(Deserialize)]
struct Status {
    state: String,
}

/// What a stopped MirrorMaker has stored of the link's direction, or `None` if it shows no sign of having run it.
pub(super) async fn stored_offsets(link: &Link, request: &Request) -> Result<Option<Stored>> {
    let (connect, group) = (request.connect.as_ref(), request.group.as_deref());
    let Some(records) = latest_records(&link.to, &offsets_topic(link, connect)).await? else { return Ok(None) };
    let (mut stored, mut connectors) = (Stored::new(), BTreeSet::new());
    for (key, value) in records {
        let key = serde_json::from_slice::<(String, SourcePartition)>(&key).ok();
        // An empty alias was the way to keep topics' names, before Kafka had a policy for it.
        let Some((connector, source)) = key.filter(|(_, source)| [link.from.name(), ""].contains(&&*source.cluster))
        else {
            continue;
        };
        let SourceOffset { offset } = serde_json::from_slice(&value)
            .ok()
            .with_context(|| format!("MirrorMaker's offset of {}/{} is damaged", source.topic, source.partition))?;
        connectors.insert(connector);
        if let Some(topic) =
            link.from.full_name(&source.topic).filter(|topic| offset >= 0 && link.from.is_home_of(topic))
        {
            // Of several connectors' offsets, the lowest can leave no gap.
            let lowest = stored.entry(topic).or_default().entry(source.partition).or_insert(offset);
            *lowest = offset.min(*lowest);
        }
    }
    match connect {
        None => check_group_is_empty(link, group).await?,
        Some(_) if connectors.is_empty() => return Ok(None),
        Some(topics) => check_no_task_runs(&link.to, &topics.status, &connectors, group).await?,
    }
    Ok(Some(stored))
}

pub(super) fn offsets_topic(link: &Link, connect: Option<&ConnectTopics>) -> String {
    connect.map_or_else(|| format!("mm2-offsets.{}.internal", link.from.name()), |topics| topics.offsets.clone())
}

/// On its own, MirrorMaker has a group of workers for each direction.
async fn check_group_is_empty(link: &Link, group: Option<&str>) -> Result<()> {
    let (site, group) = (&link.to, group.map_or_else(|| format!("{}-mm2", link.from.name()), Into::into));
    let cluster = site.name();
    ensure!(
        !site.client.connect_groups().await?.contains(&group),
        Refusal(format!(
            "MirrorMaker 2 is still running: its group {group} has members on {cluster}; stop it, or if it was just \
             killed, wait 10 seconds"
        ))
    );
    ensure!(
        may_describe(site, Resource::Cluster).await? || may_describe(site, Resource::Group(group.clone())).await?,
        "cannot tell whether MirrorMaker 2 has stopped: twinlog may not describe the group {group} on {cluster}"
    );
    Ok(())
}

/// A Connect cluster may go on running other connectors. One that was killed leaves its tasks marked as running.
async fn check_no_task_runs(
    site: &Site,
    status_topic: &str,
    connectors: &BTreeSet<String>,
    group: Option<&str>,
) -> Result<()> {
    let cluster = site.name();
    let missing = || Refusal(format!("{cluster} has no topic {status_topic}"));
    let statuses = latest_records(site, status_topic).await?.ok_or_else(missing)?;
    let is_in = |states: &[&str], status: &[u8]| {
        serde_json::from_slice(status).is_ok_and(|it: Status| states.contains(&&*it.state))
    };
    // A task is unassigned during a rebalance too, so that counts only if its connector is off.
    let is_off = |connector: &str| {
        statuses.get(format!("status-connector-{connector}").as_bytes()).is_none_or(|it| is_in(&OFF, it))
    };
    let running = statuses.iter().find_map(|(key, status)| {
        let (connector, _task) = str::from_utf8(key).ok()?.strip_prefix("status-task-")?.rsplit_once('-')?;
        connectors
            .get(connector)
            .filter(|_| !(is_in(&OFF, status) || is_in(&["UNASSIGNED"], status) && is_off(connector)))
    });
    let Some(connector) = running else { return Ok(()) };
    let has_workers = site.client.connect_groups().await?.iter().any(|other| group.is_none_or(|group| group == other));
    ensure!(
        !has_workers,
        Refusal(format!(
            "MirrorMaker 2 is still running: {status_topic} on {cluster} shows a running task of {connector}; stop \
             that connector"
        ))
    );
    ensure!(
        may_describe(site, Resource::Cluster).await?,
        "cannot tell whether MirrorMaker 2 has stopped: {status_topic} shows a running task of {connector}, and twinlog \
         may not describe the cluster {cluster} to look for its workers"
    );
    Ok(())
}

/// Kafka leaves out of its lists, without a word, what the caller may not describe.
async fn may_describe(site: &Site, resource: Resource) -> Result<bool> {
    Ok(site.client.rights(&resource).await?.contains(&Operation::Describe))
}

/// Each key's value in a compacted topic, if the topic exists.
async fn latest_records(site: &Site, topic: &str) -> Result<Option<HashMap<Bytes, Bytes>>> {
    let (logs, metadata) = (Logs::of(site), site.client.metadata().await?);
    let (real, cluster) = (topic, site.name());
    let topic = site.full_name(real).with_context(|| format!("{real} is named like a copy of a copy"))?;
    if !metadata.topics.contains_key(&topic) {
        let is_visible = may_describe(site, Resource::Topic(topic.to_string())).await?;
        ensure!(is_visible, "cannot tell whether {cluster} has the topic {real}: twinlog may not describe it");
        return Ok(None);
    }
    let read = async |partition| {
        let (log, mut latest) = (logs.open(partition).await?, HashMap::new());
        let mut records = log.read(0);
        while let Some(record) = records.next_committed().await? {
            latest.insert(record.key, record.value);
        }
        anyhow::Ok(latest.into_iter().filter_map(|(key, value)| key.zip(value)))
    };
    Ok(Some(try_join_all(metadata.partitions(&topic).map(read)).await?.into_iter().flatten().collect()))
}
