//! The `clusters` section. MirrorMaker 2 may connect each of its clients in its own way; twinlog has one way to a cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use twinlog_kafka::Bootstrap;
use twinlog_kafka::properties::translate;

use super::account::{Account, Fate, Setting};
use super::connector::{Connector, Settings};
use super::flow::Flow;
use super::vocabulary::{self, is_connection_key};

/// The prefixes that set up the clients which read and write the copy. A later one wins.
const READER: [&str; 3] = ["source.cluster.", "consumer.", "source.consumer."];
const WRITER: [&str; 2] = ["target.cluster.", "producer.override."];

#[derive(Default)]
pub struct Clusters {
    pub section: Map<String, Value>,
    /// The keys from which each was made.
    chosen: BTreeMap<String, Settings>,
}

impl Clusters {
    pub fn add(&mut self, flow: &Flow, connector: &Connector, account: &Account) -> Result<()> {
        for (name, prefixes) in [(&flow.from, &READER[..]), (&flow.to, &WRITER[..])] {
            let keys = connection(name, connector, prefixes);
            let servers =
                keys.get("bootstrap.servers").with_context(|| format!("`{name}` has no `bootstrap.servers`"))?;
            match self.chosen.get(name) {
                Some(chosen) => {
                    ensure!(
                        share_a_broker(servers, &chosen["bootstrap.servers"]),
                        "`{name}` has two different `bootstrap.servers`: give each cluster one alias and one address"
                    );
                    compare(name, &keys, chosen, account);
                }
                None => {
                    self.section.insert(name.clone(), describe(name, &keys, account));
                    self.chosen.insert(name.clone(), keys);
                }
            }
        }
        Ok(())
    }
}

fn connection(name: &str, connector: &Connector, prefixes: &[&str]) -> Settings {
    let under =
        |prefix| connector.settings.iter().filter_map(move |(key, setting)| Some((key.strip_prefix(prefix)?, setting)));
    let keys = prefixes.iter().copied().flat_map(under).filter(|(key, _)| is_connection_key(key));
    let mut keys: Settings = keys.map(|(key, setting)| (key.to_owned(), setting.clone())).collect();
    // Keys at the top of a file reach every cluster, even one whose protocol has no use for them.
    let protocol = keys.get("security.protocol").map_or("PLAINTEXT".into(), |it| it.value.to_uppercase());
    for layer in ["SSL", "SASL"].into_iter().filter(|layer| !protocol.contains(layer) && !protocol.contains("${")) {
        for (_, unused) in keys.extract_if(.., |key, _| key.to_uppercase().starts_with(layer)) {
            unused.mark(Fate::NotNeeded, format!("the `security.protocol` of {name} has no {layer}"));
        }
    }
    keys
}

fn share_a_broker(one: &Setting, other: &Setting) -> bool {
    let brokers: Vec<&str> = one.value.split(',').map(str::trim).collect();
    other.value.split(',').any(|broker| brokers.contains(&broker.trim()))
}

fn describe(name: &str, keys: &Settings, account: &Account) -> Value {
    let translation = translate(keys.iter().map(|(key, setting)| (key.as_str(), setting.value.as_str())));
    for (key, fate) in &translation.fates {
        let (fate, reason) = vocabulary::of_translated(fate);
        keys[key].mark(fate, reason);
    }
    let (cluster, hidden) = translation.cluster(name);
    if keys.get("sasl.jaas.config").is_some_and(|jaas| jaas.value.starts_with("${")) {
        account.note(format!("The login for {name} was read once from where `sasl.jaas.config` refers to. To keep reading it there, use `properties`."));
    }
    for secret in hidden {
        account.needs_variable(&secret.variable, format!("the secret in `{}`", keys[&secret.key].name()));
    }
    let (servers, printed) = (&keys["bootstrap.servers"], cluster.to_string());
    if let (false, Err(advice)) = (servers.value.contains("${"), servers.value.parse::<Bootstrap>()) {
        servers.mark(Fate::Unsupported, advice);
    }
    for setting in keys.values().filter(|it| foreign_references(&it.value).any(|it| printed.contains(it))) {
        setting.mark(Fate::Unsupported, "twinlog has only the config providers `env` and `file`");
    }
    cluster
}

/// What stands within each `${provider:...}` that a pipeline cannot resolve.
fn foreign_references(value: &str) -> impl Iterator<Item = &str> {
    let references = value.split("${").skip(1).filter_map(|rest| rest.split('}').next());
    references.filter(|it| {
        it.split_once(':')
            .is_some_and(|(provider, rest)| !["env", "file"].contains(&provider) && !rest.starts_with('-'))
    })
}

/// Accounts for the keys of a second client of a cluster.
fn compare(name: &str, keys: &Settings, chosen: &Settings, account: &Account) {
    let fates = translate(keys.iter().map(|(key, setting)| (key.as_str(), setting.value.as_str()))).fates;
    let protocol =
        |keys: &Settings| keys.get("security.protocol").map_or("PLAINTEXT".into(), |it| it.value.to_uppercase());
    let is_stricter =
        ["SSL", "SASL"].iter().any(|layer| protocol(keys).contains(layer) && !protocol(chosen).contains(layer));
    for (key, fate) in &fates {
        let (setting, (fate, reason)) = (&keys[key], vocabulary::of_translated(fate));
        if let Some(same) = chosen.get(key).filter(|it| it.value == setting.value) {
            setting.follow(same);
        } else if fate == Fate::Unsupported {
            setting.mark(fate, reason);
        } else if is_stricter && key == "security.protocol" {
            setting.mark(
                Fate::Unsupported,
                format!("twinlog connects to {name} in one way; give all its clients this protocol"),
            );
        } else {
            setting.mark(Fate::NotNeeded, format!("twinlog connects to {name} in one way, that of its first flow"));
            account.note(format!(
                "The clients of {name} differ in their settings. The pipeline's one login needs the rights of them all."
            ));
        }
    }
}
