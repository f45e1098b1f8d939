//! `mm2.properties`, the file of a dedicated MirrorMaker 2, read by the rules of Kafka's `MirrorMakerConfig`.
//!
//! A key applies to every flow, to one cluster (`A.key`) or to one flow (`A->B.key`), and the narrower one wins.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use twinlog_engine::pipeline::nearest;
use twinlog_kafka::properties::{self, Property};

use super::account::{Fate, Input, Judgement};
use super::connector::{Connector, Kind, Settings};
use super::vocabulary::{self, is_connection_key};

/// As many as a pipeline's `between` takes. The pairs grow with the square of this.
const MAX_CLUSTERS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope<'a> {
    Global,
    Cluster(&'a str),
    Flow(&'a str, &'a str),
}

pub fn read(bytes: &[u8], input: Input) -> Result<Vec<Connector>> {
    let properties = properties::parse(bytes)?;
    let value = |key: &str| properties.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    if let (None, Some(class)) = (value("clusters"), value("connector.class")) {
        let keys = properties.iter().map(|it| (it.key.as_str(), Some(it.line), it.value.clone()));
        return Ok(vec![Connector::of_class(class, keys, input).context("this connector is not MirrorMaker 2's")?]);
    }
    let Some(aliases) = value("clusters") else {
        bail!("it has no key `clusters` or `connector.class`, so it is not MirrorMaker 2's configuration");
    };
    ensure!(!aliases.contains(['"', '\'']), "`clusters` has quotes, which in this format are part of the value");
    let aliases: Vec<&str> = aliases.split(',').map(str::trim).filter(|alias| !alias.is_empty()).collect();
    ensure!(aliases.len() <= MAX_CLUSTERS, "`clusters` lists more than {MAX_CLUSTERS}");

    let mut scopes = BTreeMap::<Scope, Settings>::new();
    for property in &properties {
        let (scope, key) = scope_of(&property.key, &aliases);
        let setting = input.enter(&property.key, Some(property.line), &property.value, judge(property, &aliases));
        scopes.entry(scope).or_default().insert(key.into(), setting);
    }
    let pairs = aliases.iter().flat_map(|&from| aliases.iter().map(move |&to| (from, to)));
    Ok(pairs.filter(|(from, to)| from != to).flat_map(|(from, to)| connectors(&scopes, from, to)).collect())
}

/// A key's scope, and the rest of its name. An alias may hold dots, so the longest that fits is taken.
fn scope_of<'a>(key: &'a str, aliases: &[&'a str]) -> (Scope<'a>, &'a str) {
    let cluster = |text: &'a str| {
        let fitting = aliases.iter().filter_map(|&alias| Some((alias, text.strip_prefix(alias)?.strip_prefix('.')?)));
        fitting.max_by_key(|(alias, _)| alias.len())
    };
    let scoped = match key.split_once("->") {
        Some((from, rest)) if aliases.contains(&from) => cluster(rest).map(|(to, key)| (Scope::Flow(from, to), key)),
        // With a cluster called `source`, `source.cluster.alias` still is a key of every flow.
        _ if vocabulary::is_connector_key(key) => None,
        _ => cluster(key).map(|(alias, key)| (Scope::Cluster(alias), key)),
    };
    scoped.unwrap_or((Scope::Global, key))
}

fn judge(property: &Property, aliases: &[&str]) -> Judgement {
    match scope_of(&property.key, aliases) {
        (Scope::Flow(..), key) => vocabulary::judge(key),
        (Scope::Cluster(alias), key) if vocabulary::is_flow_key(key) => {
            (Fate::Unknown, format!("MirrorMaker 2 ignores it on a cluster: did you mean `{alias}->TARGET.{key}`?"))
        }
        (Scope::Cluster(_), key) => vocabulary::judge(key),
        (Scope::Global, "clusters") => (Fate::Mapped, "clusters".into()),
        (Scope::Global, _) if property.value.starts_with("->") => {
            (Fate::Unknown, "a space ends a key: remove those around `->`".into())
        }
        (Scope::Global, key) => match vocabulary::judge(key) {
            (fate @ (Fate::Unknown | Fate::Unsupported), advice) => {
                (fate, slip_of_alias(key, aliases).unwrap_or(advice))
            }
            (Fate::NotNeeded, _) if vocabulary::has_client_prefix(key) => {
                (Fate::NotNeeded, "MirrorMaker 2 ignores it too, with no cluster before it".into())
            }
            judgement => judgement,
        },
    }
}

fn slip_of_alias(key: &str, aliases: &[&str]) -> Option<String> {
    let (head, rest) = key.split_once('.')?;
    let meant: Option<Vec<_>> = head.split("->").map(|alias| nearest(alias, aliases.iter().copied())).collect();
    match meant {
        Some(meant) => Some(format!("did you mean `{}.{rest}`?", meant.join("->"))),
        None if head.contains("->") || is_connection_key(rest) => Some("`clusters` does not list this alias".into()),
        None => None,
    }
}

fn connectors(scopes: &BTreeMap<Scope, Settings>, from: &str, to: &str) -> Vec<Connector> {
    let keys = |scope| scopes.get(&scope).into_iter().flatten().map(|(key, setting)| (key.as_str(), setting.clone()));
    let global = keys(Scope::Global).filter(|(key, _)| vocabulary::is_connector_key(key));
    let mut settings: Settings = global.map(|(key, setting)| (key.into(), setting)).collect();
    // The copy is made by the source's consumer and the target's producer.
    for (alias, client, prefix) in [(from, "consumer.", "source.consumer."), (to, "producer.", "producer.override.")] {
        let of_all_clients = keys(Scope::Global).chain(keys(Scope::Cluster(alias)));
        let own = keys(Scope::Cluster(alias)).filter_map(|(key, setting)| Some((key.strip_prefix(client)?, setting)));
        let effective = of_all_clients.filter(|(key, _)| is_connection_key(key)).chain(own);
        settings.extend(effective.map(|(key, setting)| (format!("{prefix}{key}"), setting)));
    }
    settings.extend(keys(Scope::Flow(from, to)).map(|(key, setting)| (key.into(), setting)));
    // Unlike a connector of Kafka Connect, a flow is off until it is enabled.
    if !settings.contains_key("enabled") {
        return Vec::new();
    }
    let connector = |kind| Connector { kind, ends: [from, to].map(Into::into), settings: settings.clone() };
    vec![connector(Kind::Source), connector(Kind::Checkpoint)]
}
