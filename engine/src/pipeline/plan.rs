//! Joins the nodes into a graph, and checks that every record has one way to a sink, and its receipt one to a store.

use std::collections::{BTreeMap, HashMap, HashSet};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

use super::declare::Unusable;
use super::node::Cargo::{Batches, Receipts};
use super::problem::{Position, Report, suggest};
use super::{Node, Role};

type Graph = DiGraph<Node, ()>;

pub(super) struct Plan {
    pub graph: Graph,
    pub flows: Vec<Vec<NodeIndex>>,
    /// Whether every node and edge that the user meant is in the graph. Only then is a gap in it worth reporting.
    pub is_whole: bool,
}

pub(super) fn draw(nodes: Vec<Node>, unusable: Unusable, report: &mut Report) -> Plan {
    let mut graph = Graph::new();
    let names = nodes.into_iter().map(|node| (node.name.clone(), graph.add_node(node))).collect();
    let mut is_whole = unusable.nodes.is_empty() && !unusable.unnamed;
    for node in graph.node_indices() {
        is_whole &= connect(&mut graph, node, &names, &unusable, report);
    }

    // Components come in reverse topological order, and unlike a plain sort they survive a cycle.
    let components = kosaraju_scc(&graph);
    components.iter().for_each(|component| check_cycle(&graph, component, report));
    let rank: HashMap<NodeIndex, usize> = components.into_iter().flatten().rev().zip(0..).collect();
    let sources = graph.node_indices().filter(|&node| graph[node].role == Role::Source);
    let flows: Vec<Vec<NodeIndex>> = sources
        .map(|source| {
            let mut reached: Vec<NodeIndex> = Dfs::new(&graph, source).iter(&graph).collect();
            reached.sort_unstable_by_key(|node| rank[node]);
            reached
        })
        .collect();

    for flow in &flows {
        check_one_way(&graph, flow, report);
        if is_whole {
            check_ends(&graph, flow, report);
        }
    }
    Plan { graph, flows, is_whole }
}

/// Adds the edges into a node, and tells whether it got all that it needs.
fn connect(
    graph: &mut Graph,
    to: NodeIndex,
    names: &BTreeMap<String, NodeIndex>,
    unusable: &Unusable,
    report: &mut Report,
) -> bool {
    let node = &graph[to];
    let mut is_whole = !node.inputs.is_damaged();
    let Some(cargo) = node.role.takes() else {
        if node.inputs().next().is_some() {
            report.add(node.inputs.at, format!("{node} takes no inputs"), "remove `inputs`");
        }
        return true;
    };
    if is_whole && node.inputs().next().is_none() {
        let giver = if cargo == Batches { "a source or a transform" } else { "a sink or a tracker" };
        report.add(node.at, format!("{node} has no inputs"), format!("add `inputs: [NAME]`, naming {giver}"));
        return false;
    }
    for input in node.inputs.clone().items() {
        let Some(name) = input.text() else { continue };
        match names.get(name) {
            Some(&from) if graph.contains_edge(from, to) => {
                report.add(input.at, format!("input `{name}` is listed twice"), "remove one");
            }
            Some(&from) => {
                check_edge(&graph[from], &graph[to], input.at, report);
                graph.add_edge(from, to, ());
            }
            None if unusable.unnamed || unusable.nodes.contains(name) => {}
            None => {
                let givers = names.iter().filter(|&(_, &from)| from != to && graph[from].role.gives() == Some(cargo));
                report.add(input.at, format!("unknown input `{name}`"), suggest(name, givers.map(|(name, _)| name)));
                is_whole = false;
            }
        }
    }
    is_whole
}

fn check_edge(from: &Node, to: &Node, at: Position, report: &mut Report) {
    let (message, help) = match (from.role.gives(), to.role.takes()) {
        (Some(Batches), Some(Receipts)) => (
            format!("{to} takes receipts, but {from} gives batches"),
            format!("name the sink that `{}` leads to instead", from.name),
        ),
        (Some(Receipts), Some(Batches)) => {
            (format!("{to} takes batches, but {from} gives receipts"), "name a source or a transform instead".into())
        }
        (None, _) => {
            (format!("nothing can follow {from}"), format!("remove `{}` from the inputs of `{}`", from.name, to.name))
        }
        _ => return,
    };
    report.add(at, message, help);
}

fn check_cycle(graph: &Graph, component: &[NodeIndex], report: &mut Report) {
    let Some(&first) = component.iter().min() else { return };
    let Some(last) = graph.neighbors_directed(first, Incoming).find(|node| component.contains(node)) else { return };
    let (_, path) = astar(graph, first, |node| node == last, |_| 1, |_| 0).expect("a component is connected");
    let path: Vec<&str> = path.iter().chain([&first]).map(|&node| graph[node].name.as_str()).collect();
    let message = format!("the operators form a cycle: {}", path.join(" -> "));
    report.add(graph[first].inputs.at, message, "remove one of these inputs");
}

/// A source's batches reach each node once, and its receipts one store.
fn check_one_way(graph: &Graph, flow: &[NodeIndex], report: &mut Report) {
    let source = &graph[flow[0]];
    let members: HashSet<&NodeIndex> = flow.iter().collect();
    for &index in flow.iter().filter(|&&node| graph[node].role.takes() == Some(Batches)) {
        let feeds = |&from: &NodeIndex| members.contains(&from) && graph[from].role.gives() == Some(Batches);
        let mut paths: Vec<NodeIndex> = graph.neighbors_directed(index, Incoming).filter(feeds).collect();
        paths.sort();
        // An input that closes a cycle has been reported as such.
        if paths.len() > 1 {
            paths.retain(|&from| !has_path_connecting(graph, index, from, None));
        }
        if let [one, other, ..] = paths[..] {
            let (node, one, other) = (&graph[index], &graph[one].name, &graph[other].name);
            let message = format!("{node} gets the records of `{}` twice, from `{one}` and `{other}`", source.name);
            report.add(node.inputs.at, message, "keep one of these inputs, or give each a node of its own");
        }
    }
    if let [one, other, ..] = stores(graph, flow)[..] {
        let message = format!("{source} reaches two checkpoints, `{}` and `{}`", one.name, other.name);
        report.add(other.at, message, "keep one, with every sink among its inputs");
    }
}

/// Every branch of a flow ends in its store.
fn check_ends(graph: &Graph, flow: &[NodeIndex], report: &mut Report) {
    let source = &graph[flow[0]];
    if flow.iter().all(|&node| graph[node].role != Role::Sink) {
        let last = flow.iter().map(|&node| &graph[node]).rfind(|node| node.role.gives() == Some(Batches));
        let help = format!("add a sink, such as `mirror`, with `inputs: [{}]`", last.unwrap_or(source).name);
        return report.add(source.at, format!("{source} reaches no sink"), help);
    }
    let store = stores(graph, flow).first().copied();
    let ends = flow.iter().filter(|&&node| graph.neighbors_directed(node, Outgoing).next().is_none());
    let mut unsaved = Vec::new();
    for end in ends.map(|&node| &graph[node]) {
        match (end.role, store) {
            (Role::Transform, _) => {
                let help = format!("add `{}` to the inputs of a sink, or remove it", end.name);
                report.add(end.at, format!("{end} leads nowhere"), help);
            }
            (Role::Sink | Role::Tracker, Some(store)) => report_unawaited(store, end, report),
            (Role::Sink | Role::Tracker, None) => unsaved.push(end.name.as_str()),
            _ => {}
        }
    }
    if !unsaved.is_empty() {
        unsaved.sort_unstable();
        let message = format!("{source} reaches no checkpoint, so it could not resume after a restart");
        report.add(source.at, message, format!("add a `checkpoint` with `inputs: [{}]`", unsaved.join(", ")));
    }
}

fn report_unawaited(store: &Node, end: &Node, report: &mut Report) {
    let (role, work) = if end.role == Role::Sink { ("sink", "records") } else { ("tracker", "receipts") };
    let message = format!("{store} does not wait for {role} `{}`, so a restart could skip its {work}", end.name);
    let help = format!("add `{}` to the inputs of `{}`", end.name, store.name);
    if store.is_expanded {
        report.add(end.at, message, format!("write out the operators that the shorthand stands for, and {help}"));
    } else {
        report.add(store.at, message, help);
    }
}

/// In the order of the file.
fn stores<'a>(graph: &'a Graph, flow: &[NodeIndex]) -> Vec<&'a Node> {
    let mut stores: Vec<&Node> = flow.iter().map(|&it| &graph[it]).filter(|node| node.role == Role::Store).collect();
    stores.sort_by_key(|store| store.at);
    stores
}
