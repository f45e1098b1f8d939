//! `twinlog graph`: the expanded pipeline, drawn in several notations. In each, a user's name is only ever text.

use std::collections::HashMap;

use clap::ValueEnum;
use serde_json::{Value, json};
use twinlog_engine::pipeline::{Node, Pipeline, Role};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    /// YAML that can stand in the file, in place of `replicate`
    #[default]
    Text,
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
}

impl Format {
    pub fn draw(self, pipeline: &Pipeline) -> String {
        let lines = match self {
            Self::Text => text(pipeline),
            Self::Dot => dot(pipeline),
            Self::Mermaid => mermaid(pipeline),
        };
        lines.join("\n")
    }
}

pub fn json(pipeline: &Pipeline) -> Value {
    let describe = |node: &Node| {
        let inputs: Vec<&str> = node.inputs().collect();
        json!({ "name": node.name, "kind": node.kind, "role": node.role, "inputs": inputs, "settings": node.settings() })
    };
    json!({ "name": pipeline.name(), "operators": pipeline.nodes().map(describe).collect::<Value>() })
}

fn text(pipeline: &Pipeline) -> Vec<String> {
    let label = |node: &Node| format!("{}:", yaml_text(&node.name));
    let width = pipeline.nodes().map(|node| label(node).len()).max().unwrap_or_default().min(40);
    let line = |node: &Node| {
        let mut parts = json!({});
        if node.inputs().next().is_some() {
            parts["inputs"] = node.inputs().collect();
        }
        parts[&node.kind] = node.settings();
        format!("  {:width$} {}", label(node), yaml(&parts))
    };
    ["operators:".into()].into_iter().chain(pipeline.nodes().map(line)).collect()
}

fn yaml(value: &Value) -> String {
    match value {
        Value::String(text) => yaml_text(text),
        Value::Array(items) => format!("[{}]", items.iter().map(yaml).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", yaml_text(key), yaml(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// A word stays bare, and anything else is quoted as in JSON.
fn yaml_text(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_word && !text.eq_ignore_ascii_case("null") { text.into() } else { json!(text).to_string() }
}

fn dot(pipeline: &Pipeline) -> Vec<String> {
    // Graphviz reads both backslash escapes and HTML entities in a label.
    let escape = |name: &str| name.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut lines = vec![format!("digraph \"{}\" {{", pipeline.name()), "  rankdir=LR; node [shape=box];".into()];
    let nodes = pipeline.nodes().enumerate();
    lines.extend(nodes.map(|(id, node)| format!(r#"  n{id} [label="{}\n{}"];"#, escape(&node.name), node.kind)));
    let style = |receipts| if receipts { " [style=dashed]" } else { "" };
    lines.extend(edges(pipeline).map(|(from, to, receipts)| format!("  n{from} -> n{to}{};", style(receipts))));
    lines.push("}".into());
    lines
}

fn mermaid(pipeline: &Pipeline) -> Vec<String> {
    let is_inert = |c: char| c.is_alphanumeric() || " ._-".contains(c);
    let escape = |name: &str| -> String {
        name.chars().map(|c| if is_inert(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    let nodes = pipeline.nodes().enumerate();
    lines.extend(nodes.map(|(id, node)| format!(r#"  n{id}["{}<br>{}"]"#, escape(&node.name), node.kind)));
    let arrow = |receipts| if receipts { "-.->" } else { "-->" };
    lines.extend(edges(pipeline).map(|(from, to, receipts)| format!("  n{from} {} n{to}", arrow(receipts))));
    lines
}

/// The numbers of the nodes at each edge's ends, and whether it carries receipts.
fn edges(pipeline: &Pipeline) -> impl Iterator<Item = (usize, usize, bool)> {
    let ids: HashMap<&str, usize> = pipeline.nodes().map(|node| node.name.as_str()).zip(0..).collect();
    let inputs = pipeline.nodes().flat_map(|node| node.inputs().map(move |input| (input, node)));
    inputs.map(move |(from, to)| (ids[from], ids[to.name.as_str()], matches!(to.role, Role::Tracker | Role::Store)))
}
