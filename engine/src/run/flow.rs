//! One source with all the nodes that it reaches, built and wired, ready to open lanes.

use std::sync::Arc;

use petgraph::algo::has_path_connecting;
use petgraph::graph::NodeIndex;
use tokio::time::Instant;

use super::budget::Budget;
use super::workers::Workers;
use crate::Result;
use crate::operator::{Operator, Source, Store};
use crate::pipeline::built::{Built, Opened};
use crate::pipeline::{Pipeline, Shared};

pub(super) struct Flow {
    /// The source node's name.
    pub name: String,
    pub source: Arc<dyn Source>,
    /// In topological order.
    pub nodes: Vec<Node>,
    pub store: Arc<dyn Store>,
    pub budget: Budget,
    pub workers: Arc<Workers>,
    pub started: Instant,
}

pub(super) struct Node {
    pub name: String,
    /// Where its state is saved: under its kind if no other node shares that, so that renaming it loses nothing.
    pub state_key: String,
    pub operator: Arc<dyn Operator<Lane = Opened>>,
    /// The nodes that come before it on any path, nearest first, by their place in [`Flow::nodes`].
    pub upstream: Vec<usize>,
}

impl Flow {
    pub(super) fn build(
        pipeline: &Pipeline,
        members: &[NodeIndex],
        shared: &Shared,
        budget: Budget,
        workers: Arc<Workers>,
    ) -> Result<Self> {
        let graph = pipeline.graph();
        let (mut source, mut store, mut nodes, mut indices) = (None, None, Vec::new(), Vec::new());
        for &index in members {
            match pipeline.build(index, Some(members[0]), shared)? {
                Built::Source(built) => source = Some(built),
                Built::Store(built) => store = Some(built),
                Built::Service(_) => unreachable!("a service has no inputs"),
                Built::Operator(operator) => {
                    let (name, kind) = (graph[index].name.clone(), &graph[index].kind);
                    let is_only = members.iter().filter(|&&other| graph[other].kind == *kind).count() == 1;
                    let state_key = if is_only { kind.to_string() } else { format!("{kind} {name}") };
                    let leads_here = |&place: &usize| has_path_connecting(graph, indices[place], index, None);
                    let upstream = (0..indices.len()).rev().filter(leads_here).collect();
                    nodes.push(Node { name, state_key, operator, upstream });
                    indices.push(index);
                }
            }
        }
        Ok(Self {
            name: graph[members[0]].name.clone(),
            source: source.expect("a flow starts at a source"),
            nodes,
            store: store.expect("the planner gives every source a store"),
            budget,
            workers,
            started: Instant::now(),
        })
    }
}
