//! JSON and YAML: connectors as Kafka Connect's REST API takes or lists them, and Kubernetes resources.

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::account::{Fate, Input};
use super::connector::Connector;
use super::fields::text_of;
use super::strimzi;

/// By content, since a file that comes from `curl` or `kubectl` may have any name.
pub fn is_document(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim_start);
    lines.clone().find(|line| !line.is_empty() && !line.starts_with('#')).is_some_and(|it| it.starts_with(['{', '[']))
        || lines.any(|line| line.starts_with("kind:") || line.starts_with(r#""connector.class""#))
}

pub fn read(bytes: &[u8], input: Input) -> Result<Vec<Connector>> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins, strict_booleans: true };
    // The parser's own message may quote a secret.
    let documents: Vec<Value> = serde_saphyr::from_slice_multiple_with_options(bytes, options).map_err(|error| {
        let at = error.location().map(|at| format!(", at line {}, column {}", at.line(), at.column()));
        anyhow!("it is not valid JSON or YAML in UTF-8{}", at.unwrap_or_default())
    })?;
    let mut connectors = Vec::new();
    for document in &documents {
        search(document, input, &mut connectors)?;
    }
    ensure!(!connectors.is_empty(), "it holds no connector of MirrorMaker 2, and no KafkaMirrorMaker2 with a mirror");
    Ok(connectors)
}

/// Looks through whatever wraps the connectors: `config`, a list, or an answer to `/connectors?expand=info`.
fn search(value: &Value, input: Input, found: &mut Vec<Connector>) -> Result<()> {
    let (class, config) = match (value["kind"].as_str(), value["connector.class"].as_str()) {
        (Some("KafkaMirrorMaker2"), _) => return strimzi::read(value, input).map(|more| found.extend(more)),
        (Some("KafkaConnector"), _) => (value["spec"]["class"].as_str().unwrap_or_default(), &value["spec"]["config"]),
        (_, Some(class)) => (class, value),
        (Some(kind), _) if !kind.ends_with("List") => (kind, &Value::Null),
        _ => {
            let values = value.as_object().into_iter().flat_map(|map| map.values());
            return values.chain(value.as_array().into_iter().flatten()).try_for_each(|it| search(it, input, found));
        }
    };
    let keys = config.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    match Connector::of_class(class, keys.map(|(key, value)| (key.as_str(), None, text_of(value))), input) {
        Some(connector) => found.push(connector),
        None => drop(input.enter(class, None, "", (Fate::NotNeeded, "it is no part of MirrorMaker 2".into()))),
    }
    Ok(())
}
