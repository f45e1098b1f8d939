//! What a node can see of the pipeline around it, while it is checked and built.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use petgraph::graph::NodeIndex;

use super::{Config, Pipeline, Workers};

/// One node, as reached from one source.
pub struct Place<'a> {
    pipeline: &'a Pipeline,
    node: NodeIndex,
    source: NodeIndex,
    shared: &'a Shared,
    has_seen_neighbours: Cell<bool>,
}

impl<'a> Place<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, node: NodeIndex, source: Option<NodeIndex>, shared: &'a Shared) -> Self {
        Self { pipeline, node, source: source.unwrap_or(node), shared, has_seen_neighbours: Cell::new(false) }
    }

    /// The pipeline's name.
    pub fn pipeline(&self) -> &'a str {
        self.pipeline.name()
    }

    /// See [`Pipeline::config_hash`].
    pub fn config_hash(&self) -> String {
        self.pipeline.config_hash()
    }

    /// The node's name.
    pub fn name(&self) -> &'a str {
        &self.pipeline.graph[self.node].name
    }

    /// The name of the source that the node works for. A service gets its own.
    pub fn source_name(&self) -> &'a str {
        &self.pipeline.graph[self.source].name
    }

    /// The `workers` key.
    pub fn workers(&self) -> &'a Workers {
        self.pipeline.workers()
    }

    /// The top-level key that is registered with this type, if the file has it.
    pub fn section<T: 'static>(&self) -> Option<&'a T> {
        self.pipeline.header.sections.iter().find_map(|section| section.downcast_ref())
    }

    /// The configs of this type among the source and the nodes that it reaches.
    pub fn flow<C: Config>(&self) -> impl Iterator<Item = &'a C> + use<'a, C> {
        let flows = &self.pipeline.flows;
        let flow = flows.binary_search_by_key(&self.source, |flow| flow[0]).map(|index| &flows[index]);
        self.configs(flow.into_iter().flatten().copied())
    }

    /// The configs of this type in the whole file.
    pub fn all<C: Config>(&self) -> impl Iterator<Item = &'a C> + use<'a, C> {
        self.configs(self.pipeline.graph.node_indices())
    }

    /// The place of each source in the file.
    pub fn sources(&self) -> impl Iterator<Item = Place<'a>> + use<'a> {
        self.has_seen_neighbours.set(true);
        let (pipeline, shared) = (self.pipeline, self.shared);
        pipeline.flows.iter().map(move |flow| Place::new(pipeline, flow[0], None, shared))
    }

    /// The one value of this type and key for the whole run, such as a cluster's client. `make` may ask for others.
    pub fn shared<T: Clone + Send + Sync + 'static>(&self, key: &str, make: impl FnOnce() -> T) -> T {
        let cell = self.shared.0.lock().entry((TypeId::of::<T>(), key.into())).or_default().clone();
        cell.get_or_init(|| Box::new(make())).downcast_ref::<T>().expect("the type is part of the key").clone()
    }

    pub(super) fn has_seen_neighbours(&self) -> bool {
        self.has_seen_neighbours.get()
    }

    fn configs<C: Config, I: Iterator<Item = NodeIndex>>(
        &self,
        nodes: I,
    ) -> impl Iterator<Item = &'a C> + use<'a, C, I> {
        self.has_seen_neighbours.set(true);
        let graph = &self.pipeline.graph;
        nodes.filter_map(|node| graph[node].config.as_ref()?.as_any().downcast_ref())
    }
}

type Slot = Arc<OnceLock<Box<dyn Any + Send + Sync>>>;

/// The values behind [`Place::shared`]. Clones see the same ones.
#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<HashMap<(TypeId, String), Slot>>>);

impl Shared {
    /// Sets a value before any node makes it, as a test does with a stand-in for a cluster.
    pub fn insert<T: Clone + Send + Sync + 'static>(&self, key: &str, value: T) {
        self.0.lock().insert((TypeId::of::<T>(), key.into()), Arc::new(OnceLock::from(Box::new(value) as Box<_>)));
    }
}
