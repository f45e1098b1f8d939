//! From a YAML file to a checked graph of operators.
//!
//! `yaml` parses the text into values that know their position. `declare` picks the nodes out of them, with `repair`
//! and `decode` turning settings into each operator's [`Config`]. `plan` checks the graph, and `check` the settings.
//! No step stops at a mistake: it is reported and marked, and later steps keep quiet about what follows from it.

pub(crate) mod built;
mod check;
mod config;
mod declare;
mod decode;
mod files;
mod node;
mod one_or_many;
mod patterns;
mod period;
mod place;
mod plan;
mod problem;
pub mod properties;
mod registry;
mod repair;
mod schema;
mod shorthand;
#[cfg(test)]
mod tests;
mod unknown;
mod value;
mod variables;
mod workers;
mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Context;
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::json;

pub use self::config::{Cloned, Config};
pub use self::decode::WithBareKeys;
pub use self::files::Files;
pub use self::node::{Node, Role};
pub use self::one_or_many::one_or_many;
pub use self::patterns::Patterns;
pub use self::period::Period;
pub use self::place::{Place, Shared};
pub use self::problem::{Finding, Position, Problem, Problems, invalid, nearest, suggest};
pub use self::registry::Registry;
pub use self::shorthand::{Draft, Expansion, Setting, Shorthand};
pub use self::unknown::Unknown;
pub use self::variables::Template;
pub use self::workers::{Assignor, Workers};

use self::built::Built;
use self::declare::Header;
use self::problem::Report;
use crate::Result;

/// A pipeline file that has passed every check that needs no cluster.
pub struct Pipeline {
    header: Header,
    graph: DiGraph<Node, ()>,
    /// In the order of their sources.
    flows: Vec<Vec<NodeIndex>>,
    config_hash: OnceLock<String>,
    /// If set, only what reads this system runs.
    only: Option<String>,
}

impl Pipeline {
    /// Reads a file, with variables taken from the environment.
    pub fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Self, Problems> {
        let file = path.as_ref().display().to_string();
        // Just past the limit, so that an endless file is refused like a long one.
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(yaml::MAX_BYTES as u64 + 1)));
        let text = text.map_err(|error| Problems::unreadable(&file, &error))?;
        Self::parse(&file, &text, registry, |name| std::env::var(name).ok())
    }

    /// Reads a file's text. `env` gives the value of each `${NAME}`.
    pub fn parse(
        file: &str,
        text: &str,
        registry: &Registry,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Problems> {
        let mut report = Report::default();
        let pipeline = yaml::parse(text, &env, &mut report).and_then(|root| {
            let declared = declare::read(root, registry, &mut report)?;
            let plan = plan::draw(declared.nodes, declared.unusable, &mut report);
            let pipeline = Self {
                header: declared.header,
                graph: plan.graph,
                flows: plan.flows,
                config_hash: OnceLock::new(),
                only: None,
            };
            check::settings(&pipeline, plan.is_whole, &mut report);
            Some(pipeline)
        });
        pipeline.filter(|_| report.is_empty()).ok_or_else(|| report.into_problems(file))
    }

    /// The name that the workers' groups are derived from.
    pub fn name(&self) -> &str {
        &self.header.name
    }

    /// Tells workers that run different operators or settings apart. It leaves out `workers` and the other top-level
    /// keys, which may differ from host to host.
    pub fn config_hash(&self) -> String {
        self.config_hash.get_or_init(|| self.hash_nodes()).clone()
    }

    fn hash_nodes(&self) -> String {
        let describe =
            |node: &Node| json!([node.name, node.kind, node.inputs.as_read(), node.settings.value.as_read()]);
        let mut nodes: serde_json::Value = self.nodes().map(describe).collect();
        nodes.sort_all_objects();
        format!("{:08x}", crc_fast::crc32_iscsi(nodes.to_string().as_bytes()))
    }

    /// The `workers` key.
    pub fn workers(&self) -> &Workers {
        &self.header.workers
    }

    /// Runs transforms and sinks on tokio's own thread, so that a simulation can decide the order of everything.
    pub fn without_threads(mut self) -> Self {
        self.header.workers.threads = 0;
        self
    }

    /// What is worth saying about the file, though it is not wrong.
    pub fn notices(&self) -> &[Finding] {
        &self.header.notices
    }

    /// Every node, with shorthands expanded.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.graph.node_weights()
    }

    /// Each node with a config of this type, once for each source that reaches it. A service comes once.
    pub fn places<'a, C: Config>(&'a self, shared: &'a Shared) -> impl Iterator<Item = (&'a C, Place<'a>)> {
        let nodes = self.flows.iter().flat_map(|flow| flow.iter().map(|&node| (node, flow[0])));
        let services = self.graph.node_indices().filter(|&node| self.graph[node].role == Role::Service);
        nodes.chain(services.map(|node| (node, node))).filter_map(|(node, source)| {
            let config = self.graph[node].config.as_ref()?.as_any().downcast_ref()?;
            Some((config, Place::new(self, node, Some(source), shared)))
        })
    }

    /// Runs only the sources and services that read `system`. The other nodes can still be seen from a [`Place`].
    pub fn run_only_from(&mut self, system: &str) -> Result<(), Unknown> {
        let systems = self.graph.node_indices().filter_map(|node| self.reads(node));
        Unknown::check("cluster to read", system, systems)?;
        self.only = Some(system.to_owned());
        Ok(())
    }

    fn reads(&self, node: NodeIndex) -> Option<&str> {
        self.graph[node].config.as_ref()?.reads()
    }

    fn runs(&self, node: NodeIndex) -> bool {
        self.only.is_none() || self.only.as_deref() == self.reads(node)
    }

    pub(crate) fn graph(&self) -> &DiGraph<Node, ()> {
        &self.graph
    }

    /// Each source, followed by the nodes that it reaches, in topological order.
    pub(crate) fn flows(&self) -> Vec<Vec<NodeIndex>> {
        self.flows.iter().filter(|flow| self.runs(flow[0])).cloned().collect()
    }

    pub(crate) fn services(&self) -> Vec<NodeIndex> {
        self.graph.node_indices().filter(|&node| self.graph[node].role == Role::Service && self.runs(node)).collect()
    }

    /// Builds a node for one of the sources that reach it. A service has none.
    pub(crate) fn build(&self, node: NodeIndex, source: Option<NodeIndex>, shared: &Shared) -> Result<Built> {
        let Node { name, kind, config, .. } = &self.graph[node];
        let config = config.as_ref().expect("every node of a checked pipeline has its config");
        config.build(&Place::new(self, node, source, shared)).with_context(|| format!("{kind} `{name}`"))
    }
}
