//! Writes flows as a pipeline: with `replicate` if that can say it, and as operators if the directions differ.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};
use twinlog_engine::pipeline::{Pipeline, Registry};

use super::account::Account;
use super::flow::Flow;
use crate::graph::Format;

pub fn write(flows: &[Flow], clusters: Map<String, Value>, account: &Account, registry: &Registry) -> Result<String> {
    let mut members = Vec::new();
    for name in flows.iter().flat_map(|flow| [&flow.from, &flow.to]) {
        if !members.contains(&name.as_str()) {
            members.push(name.as_str());
        }
    }
    flows.iter().for_each(|flow| note_chains(flow, flows, account));
    let check = |key: &str, body: Value| load(&members, key, body, registry);
    let head = yaml(&json!({ "name": members.join("-"), "clusters": clusters }))?;

    let is_mesh = flows.len() == members.len() * (members.len() - 1);
    let replicate = match flows {
        [only] => one_way(only),
        [first, ..] if is_mesh && flows.iter().all(|flow| settings(flow) == settings(first)) => {
            with_settings(json!({ "between": members }), first)
        }
        _ => {
            let mut operators = Map::new();
            for flow in flows {
                operators.extend(written_out(&check("replicate", one_way(flow))?, flow, flows));
            }
            return Ok(format!("{head}{}\n", Format::Text.draw(&check("operators", operators.into())?)));
        }
    };
    check("replicate", replicate.clone())?;
    Ok(head + &yaml(&json!({ "replicate": replicate }))?)
}

fn one_way(flow: &Flow) -> Value {
    with_settings(json!({ "from": flow.from, "to": flow.to }), flow)
}

fn with_settings(mut ends: Value, flow: &Flow) -> Value {
    settings(flow).into_iter().for_each(|(key, value)| ends[key] = value);
    ends
}

fn settings(Flow { topics, groups, options, .. }: &Flow) -> Map<String, Value> {
    let lists = json!({
        "topics": topics.include, "exclude_topics": topics.exclude,
        "groups": groups.include, "exclude_groups": groups.exclude,
    });
    let options = json!(options);
    let entries = [&lists, &options].into_iter().filter_map(Value::as_object).flatten();
    let is_given = |value: &Value| !value.is_null() && *value != json!([]);
    entries.filter(|(_, value)| is_given(value)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The operators of one direction, told what to do with the copies that other directions leave on its source.
fn written_out(alone: &Pipeline, flow: &Flow, flows: &[Flow]) -> Map<String, Value> {
    let reaching_target = flows.iter().filter(|other| other.to == flow.to && other.from != flow.from);
    let dropped: Vec<&String> = [&flow.to].into_iter().chain(reaching_target.map(|other| &other.from)).collect();
    let is_relay = flow.options.rename.is_none() && feeders(flow, flows).any(|feeder| !dropped.contains(&&feeder.from));
    let operators = alone.nodes().map(|node| {
        let mut settings = node.settings();
        match node.kind.as_str() {
            "dedup" => settings["drop"] = json!(dropped),
            "mirror" if is_relay => settings["foreign_copies"] = json!("copy"),
            _ => {}
        }
        (node.name.clone(), json!({ "inputs": node.inputs().collect::<Value>(), &node.kind: settings }))
    });
    operators.collect()
}

/// The flows that bring a third cluster's records to the source of `flow`.
fn feeders<'a>(flow: &'a Flow, flows: &'a [Flow]) -> impl Iterator<Item = &'a Flow> {
    flows.iter().filter(|other| other.to == flow.from && other.from != flow.to)
}

/// Names the copies that MirrorMaker 2 carried on, and that the pipeline may not bring.
fn note_chains(flow: &Flow, flows: &[Flow], account: &Account) {
    let Flow { from, to, .. } = flow;
    for Flow { from: origin, topics, .. } in feeders(flow, flows) {
        let direct = flows.iter().find(|other| other.from == *origin && other.to == *to);
        if direct.map_or(flow.options.rename.is_some(), |direct| direct.topics != *topics) {
            account.note(format!(
                "MirrorMaker 2 could carry the topics of {origin} on from {from} to {to}. The pipeline does not: if \
                 {to} needs them, let a direction from {origin} cover them."
            ));
        }
    }
}

/// Checks all but the clusters' own settings, whose key stores and variables may be only where the pipeline will run.
fn load(members: &[&str], key: &str, body: Value, registry: &Registry) -> Result<Pipeline> {
    let clusters: Value = members.iter().map(|name| (*name, json!({ "bootstrap": "unchecked:9092" }))).collect();
    let text = json!({ "name": members.join("-"), "clusters": clusters, key: body }).to_string();
    Pipeline::parse("", &text, registry, |_| None).map_err(|problems| {
        let messages: Vec<_> = problems.problems.into_iter().map(|problem| problem.message).collect();
        anyhow!("a pipeline cannot say this: {}", messages.join("; "))
    })
}

fn yaml(value: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}
