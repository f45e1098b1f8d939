//! What MirrorMaker 2's connectors do from one cluster to another. The defaults are those of Kafka 4.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};
use twinlog_engine::pipeline::Patterns;

use super::account::{Account, Fate};
use super::clusters::Clusters;
use super::connector::{Connector, Kind, simple_name};
use super::patterns::Filter;

const EXCLUDED_TOPICS: [&str; 3] = [r"mm2.*\.internal", r".*\.replica", "__.*"];
const EXCLUDED_GROUPS: [&str; 3] = ["console-consumer-.*", "connect-.*", "__.*"];

pub struct Flow {
    pub from: String,
    pub to: String,
    pub topics: Filter,
    pub groups: Filter,
    pub options: Options,
}

/// The keys of `replicate` that have these names.
#[derive(PartialEq, serde::Serialize)]
pub struct Options {
    pub rename: Option<String>,
    topic_settings: &'static str,
    acls: &'static str,
}

/// The enabled flows, and the `clusters` section for them.
pub fn of(connectors: &[Connector], account: &Account) -> Result<(Vec<Flow>, Map<String, Value>)> {
    let enabled = |kind| {
        let is_enabled = |it: &&Connector| it.flag("enabled", "the choice of directions").unwrap_or(true);
        connectors.iter().filter(move |it| it.kind == kind).filter(is_enabled)
    };
    let (mut flows, mut clusters) = (Vec::<Flow>::new(), Clusters::default());
    for connector in enabled(Kind::Source) {
        let new = Flow::new(connector, account);
        clusters.add(&new, connector, account)?;
        match flows.iter_mut().find(|flow| (&flow.from, &flow.to) == (&new.from, &new.to)) {
            Some(flow) => ensure!(flow.options == new.options && flow.topics.widen(&new.topics), clash(flow)),
            None => flows.push(new),
        }
    }
    for connector in enabled(Kind::Checkpoint) {
        let [from, to] = ends(connector);
        if let Some(flow) = flows.iter_mut().find(|flow| flow.from == from && flow.to == to) {
            ensure!(flow.groups.widen(&groups(connector, account)), clash(flow));
        } else {
            account.note(format!("Nothing copies {from} to {to}, so its MirrorCheckpointConnector is left out."));
        }
    }
    for Flow { from, to, .. } in flows.iter().filter(|flow| flow.groups.include.is_empty()) {
        account.note(format!("Group offsets were not synced from {from} to {to}. Add `groups` to sync them."));
    }
    flows.retain(|flow| !flow.topics.include.is_empty());
    if flows.is_empty() && !account.has(Fate::Unsupported) {
        bail!("nothing is copied: that takes `A->B.enabled = true` or a MirrorSourceConnector, and some `topics`");
    }
    Ok((flows, clusters.section))
}

fn clash(Flow { from, to, .. }: &Flow) -> String {
    format!("two connectors from {from} to {to} differ in more than `topics` or `groups`: import them one at a time")
}

impl Flow {
    fn new(connector: &Connector, account: &Account) -> Self {
        refuse_plug_ins(connector);
        let [from, to] = ends(connector);
        let separator = connector.take("replication.policy.separator", "rename").map_or(".", |it| &it.value);
        let rename = rename(connector, separator);
        let acls = acls(connector, rename.is_some(), account);
        note_start(connector, account);
        let options = Options { rename, topic_settings: topic_settings(connector), acls };
        Self { from, to, topics: topics(connector, separator, account), groups: Filter::default(), options }
    }
}

fn ends(connector: &Connector) -> [String; 2] {
    [("source.cluster.alias", 0), ("target.cluster.alias", 1)].map(|(key, end)| {
        let alias = connector.take(key, "the cluster's name").filter(|alias| !alias.value.is_empty());
        alias.map_or(&connector.ends[end], |alias| &alias.value).clone()
    })
}

fn refuse_plug_ins(connector: &Connector) {
    connector.expect_class("topic.filter.class", "DefaultTopicFilter");
    connector.expect_class("config.property.filter.class", "DefaultConfigPropertyFilter");
    for key in ["key.converter", "value.converter", "header.converter"] {
        connector.expect_class(key, "ByteArrayConverter");
    }
    for key in ["transforms", "producer.override.partitioner.class"] {
        if let Some(setting) = connector.settings.get(key).filter(|it| !it.value.is_empty()) {
            setting.mark(Fate::Unsupported, "twinlog would copy the records as they are, to the same partitions");
        }
    }
}

fn topics(connector: &Connector, separator: &str, account: &Account) -> Filter {
    let mut topics = Filter::of(connector, "topics", &EXCLUDED_TOPICS, account);
    for pattern in topics.include.iter().chain(&topics.exclude).filter(|it| it.contains(['"', '\'', '#', ' '])) {
        account.note(format!("`{pattern}` is kept, but no topic's name has a quote, a space or a `#`."));
    }
    // The replication policy leaves these out whatever the filter says. The pipeline's own rules cover the rest.
    topics.exclude.push(r"\..*".into());
    if separator != "."
        && connector.flag("replication.policy.internal.topic.separator.enabled", "exclude_topics") != Some(false)
    {
        let separator = regex_syntax::escape(separator);
        topics.exclude.push(format!("(mm2.*|.*{separator}checkpoints){separator}internal"));
    }
    let covers =
        |name| Patterns::from_texts(&topics.include).is_ok_and(|it| it.matches(name) && !it.names_literally(name));
    if covers("_schemas") || topics.include.iter().any(|it| it.starts_with('_') && it.contains(['*', '+', '['])) {
        account.note(
            "Unlike MirrorMaker 2, twinlog copies a topic that begins with `_`, such as `_schemas`, or one of Kafka \
             Connect's own, only if `topics` has its exact name.",
        );
    }
    topics
}

fn groups(connector: &Connector, account: &Account) -> Filter {
    let is_synced = connector.flag("sync.group.offsets.enabled", "groups").unwrap_or(false);
    // The task that emits checkpoints is the one that syncs.
    if !is_synced || !connector.flag("emit.checkpoints.enabled", "groups").unwrap_or(true) {
        let unused =
            ["groups", "groups.exclude", "groups.blacklist"].iter().filter_map(|it| connector.settings.get(*it));
        unused.for_each(|setting| setting.mark(Fate::NotNeeded, "group offsets were not synced"));
        return Filter::default();
    }
    connector.expect_class("group.filter.class", "DefaultGroupFilter");
    Filter::of(connector, "groups", &EXCLUDED_GROUPS, account)
}

fn rename(connector: &Connector, separator: &str) -> Option<String> {
    if let Some(policy) = connector.take("replication.policy.class", "rename") {
        match simple_name(&policy.value) {
            "DefaultReplicationPolicy" => {}
            "IdentityReplicationPolicy" => {
                policy.mark(Fate::Mapped, "topics keep their names");
                return None;
            }
            _ => policy.mark(
                Fate::Unsupported,
                "write DefaultReplicationPolicy or IdentityReplicationPolicy, if it is like one",
            ),
        }
    }
    match connector.settings.get("source.cluster.alias").filter(|alias| alias.value.is_empty()) {
        // How names were kept before Kafka had a policy for it.
        Some(_) if separator.is_empty() => return None,
        Some(alias) => alias.mark(Fate::Unsupported, "twinlog's prefix is the source's name, which cannot be empty"),
        None => {}
    }
    Some(format!("{{source}}{separator}{{topic}}"))
}

/// It is not written as `start`, with which a worker that is started before `adopt` would leave a gap.
fn note_start(connector: &Connector, account: &Account) {
    let mut keys = ["source.consumer.auto.offset.reset", "consumer.auto.offset.reset"].into_iter();
    let reset = keys.find_map(|key| connector.take(key, "a note on `start`"));
    if reset.is_some_and(|reset| reset.value.eq_ignore_ascii_case("latest")) {
        account.note(
            "MirrorMaker 2 began each topic at its end. For the same, add `start: latest`, and then start no worker \
             until `twinlog adopt mm2` has run.",
        );
    }
}

fn topic_settings(connector: &Connector) -> &'static str {
    if !connector.flag("sync.topic.configs.enabled", "topic_settings").unwrap_or(true) {
        return "off";
    }
    let place = "topic_settings: report, since twinlog cannot leave out chosen settings; a new topic gets them too";
    let mut lists = ["config.properties.exclude", "config.properties.blacklist"].into_iter();
    if lists.any(|key| connector.take(key, place).is_some()) { "report" } else { "sync" }
}

/// MirrorMaker 2 syncs ACLs by default, but never grants Write. More than that is granted only if the file asks for sync.
fn acls(connector: &Connector, is_renamed: bool, account: &Account) -> &'static str {
    let (mode, note) = match connector.flag("sync.topic.acls.enabled", "acls") {
        Some(false) => return "off",
        _ if is_renamed => (
            "report",
            "MirrorMaker 2 copied topics' ACLs. Under prefixed names twinlog only reports those that differ: grant \
             them by hand.",
        ),
        Some(true) => ("sync", "`acls: sync` also copies rights to write and rights on groups; MirrorMaker 2 did not."),
        None => (
            "report",
            "MirrorMaker 2 copied topics' ACLs by default, except Write. `acls: sync` copies Write and rights on \
             groups too, so the pipeline only reports until you set it.",
        ),
    };
    account.note(note);
    mode
}
