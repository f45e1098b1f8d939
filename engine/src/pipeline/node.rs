//! One node of the graph, and the part that it plays.

use std::fmt;

use serde::Serialize;

use super::config::AnyConfig;
use super::problem::Position;
use super::value::{Entry, Value};

/// A named operator.
pub struct Node {
    /// Its key under `operators`, or the name that a shorthand gave it.
    pub name: String,
    /// The word under which its operator is registered.
    pub kind: String,
    /// The part that it plays.
    pub role: Role,
    pub(super) at: Position,
    pub(super) is_expanded: bool,
    /// A list of names.
    pub(super) inputs: Value,
    pub(super) settings: Entry,
    /// `None` only in a file with problems.
    pub(super) config: Option<Box<dyn AnyConfig>>,
}

impl Node {
    /// The names of the nodes that feed it.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.items().iter().filter_map(Value::text)
    }

    /// Its settings as written. Variables, which may hold secrets, are not put in.
    pub fn settings(&self) -> serde_json::Value {
        self.settings.value.as_written()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind, self.name)
    }
}

/// What a node takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Gives batches.
    Source,
    /// Takes batches and gives batches.
    Transform,
    /// Takes batches and gives receipts.
    Sink,
    /// Takes receipts and gives receipts.
    Tracker,
    /// Takes receipts.
    Store,
    /// Stands alone.
    Service,
}

/// What travels along an edge.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cargo {
    Batches,
    Receipts,
}

impl Role {
    pub(super) fn takes(self) -> Option<Cargo> {
        match self {
            Self::Transform | Self::Sink => Some(Cargo::Batches),
            Self::Tracker | Self::Store => Some(Cargo::Receipts),
            Self::Source | Self::Service => None,
        }
    }

    pub(super) fn gives(self) -> Option<Cargo> {
        match self {
            Self::Source | Self::Transform => Some(Cargo::Batches),
            Self::Sink | Self::Tracker => Some(Cargo::Receipts),
            Self::Store | Self::Service => None,
        }
    }
}
