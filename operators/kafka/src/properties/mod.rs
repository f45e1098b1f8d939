//! Turns the properties of a Java or librdkafka client into a cluster's settings, and accounts for every key.
//!
//! A key about security is either honoured or refused. No message quotes a value.

mod jaas;
mod keys;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
pub use twinlog_engine::pipeline::properties::{Property, parse};
use twinlog_engine::pipeline::{Files, Template};

use crate::config::Settings;
use crate::security::is_inline;

const REFUSALS_SHOWN: usize = 5;
const SECRETS: [&str; 6] = [
    "tls.ca_password",
    "tls.password",
    "tls.key_password",
    "sasl.password",
    "sasl.client_secret",
    "sasl.token_ca_password",
];

/// What became of a key.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Honoured,
    /// With the reason.
    NotNeeded(&'static str),
    /// With the reason. The cluster cannot be reached as the properties ask.
    Refused(String),
    /// Not a key of Kafka's clients that we know, and not about security.
    Unknown,
}

/// One client's properties, understood.
#[derive(Default)]
pub struct Translation {
    /// One for each key, in the order given.
    pub fates: Vec<(String, Fate)>,
    /// By the name of the setting, such as `tls.ca`: its value, and the key that gave it.
    settings: BTreeMap<&'static str, (String, String)>,
    has_tls: bool,
}

/// A secret that was left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Hidden {
    /// The environment variable that must hold it.
    pub variable: String,
    /// The property that does now.
    pub key: String,
}

/// Variables stay as they are, but for those that decide what the other keys mean.
pub fn translate<'a>(properties: impl IntoIterator<Item = (&'a str, &'a str)>) -> Translation {
    translate::all(properties, &mut Files::default())
}

impl Translation {
    /// What to write under a cluster's name. Each secret is replaced by a variable whose name begins with `prefix`.
    pub fn cluster(&self, prefix: &str) -> (Value, Vec<Hidden>) {
        let mut hidden = Vec::new();
        let cluster = self.to_json(|setting, value, key| {
            if !is_secret(setting, value, key) || Template::is_reference(value) {
                return value.into();
            }
            let variable = format!("{prefix}_{setting}").to_uppercase();
            let variable = variable.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            hidden.push(Hidden { variable: variable.clone(), key: key.into() });
            format!("${{{variable}}}")
        });
        (cluster, hidden)
    }

    fn to_json(&self, mut spell: impl FnMut(&str, &str, &str) -> String) -> Value {
        let mut cluster = json!({});
        for (&setting, (value, key)) in &self.settings {
            let place = setting.split('.').fold(&mut cluster, |map, name| &mut map[name]);
            *place = if ["tls.verify_hostname", "sasl.default_chain"].contains(&setting) {
                json!(value == "true")
            } else {
                json!(spell(setting, value, key))
            };
        }
        if self.has_tls && cluster.get("tls").is_none() {
            cluster["tls"] = json!({});
        }
        cluster
    }
}

fn is_secret(setting: &str, value: &str, key: &str) -> bool {
    SECRETS.contains(&setting)
        || setting == "tls.key" && (is_inline(value) || !key.ends_with(".location"))
        || setting == "sasl.token_url" && value.contains(['@', '?'])
        || value.contains("PRIVATE KEY")
}

/// The settings in a file, and the keys that have no effect.
pub(crate) fn load(path: &str, files: &mut Files) -> Result<(Settings, Vec<String>)> {
    let mut read = || parse(&files.read(path)?);
    let properties = read().with_context(|| format!("cannot read {path}"))?;
    let translation = translate::all(properties.iter().map(|it| (&*it.key, &*it.value)), files);

    let (mut refusals, mut unused) = (Vec::new(), Vec::new());
    for (property @ Property { line, .. }, (key, fate)) in properties.iter().zip(&translation.fates) {
        match fate {
            Fate::Honoured => {}
            Fate::NotNeeded(_) => unused.push(key.clone()),
            _ if !looks_like_a_setting(property) => {
                refusals.push(format!(r"{path}:{line}: this is no setting (does the line before lack its `\`?)"));
            }
            Fate::Refused(reason) => refusals.push(format!("{path}:{line}: `{key}`: {reason}")),
            Fate::Unknown => unused.push(key.clone()),
        }
    }
    if !refusals.is_empty() {
        refusals.truncate(REFUSALS_SHOWN);
        bail!(refusals.join("; "));
    }
    let mut cluster = translation.to_json(|_, value, _| value.into());
    if let Some(Value::String(bootstrap)) = cluster.get_mut("bootstrap") {
        *bootstrap = Template::new(&**bootstrap).resolve(files).with_context(|| path.to_owned())?;
    }
    Ok((serde_json::from_value(cluster).with_context(|| path.to_owned())?, unused))
}

/// Any other line may be part of a secret that has come loose from its key.
fn looks_like_a_setting(Property { key, value, .. }: &Property) -> bool {
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    is_word && key.contains(['.', '_']) && (!value.is_empty() || keys::of_property(key).is_some())
}
