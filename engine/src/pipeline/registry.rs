//! The operators and top-level keys that a pipeline file may use.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::built::{Built, Opened};
use super::config::{AnyConfig, Typed};
use super::declare::OWN_KEYS;
use super::problem::{Problem, Report};
use super::shorthand::{self, Shorthand};
use super::value::Entry;
use super::{Config, Role, repair};
use crate::operator::{Operator, Service, Sink, Source, Store, Tracker, Transform};

/// Maps the words of a pipeline file to types. A word that is registered twice means the later one.
#[derive(Default)]
pub struct Registry {
    pub(super) operators: BTreeMap<&'static str, Kind>,
    pub(super) keys: BTreeMap<&'static str, Reader<TopLevel>>,
}

type Kind = (Role, Reader<Box<dyn AnyConfig>>);
type Read<T> = dyn Fn(&mut Entry, &mut Report) -> Option<T> + Send + Sync;

/// Describes and reads the value under one word.
pub(super) struct Reader<T> {
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub read: Box<Read<T>>,
}

pub(super) enum TopLevel {
    Section(Box<dyn Any + Send + Sync>, Vec<Problem>),
    /// Entries like those under `operators`.
    Nodes(Option<Vec<Entry>>),
}

impl Registry {
    /// Adds a kind of node that reads partitions.
    pub fn source<C: Config<Node: Source>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Source, |node| Built::Source(Arc::new(node)))
    }

    /// Adds a kind of node that changes or drops records.
    pub fn transform<C: Config<Node: Operator<Lane: Transform>>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Transform, |node| Built::operator(node, |it| Opened::Transform(Box::new(it))))
    }

    /// Adds a kind of node that delivers records.
    pub fn sink<C: Config<Node: Operator<Lane: Sink>>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Sink, |node| Built::operator(node, |it| Opened::Sink(Box::new(it))))
    }

    /// Adds a kind of node that makes receipts durable.
    pub fn tracker<C: Config<Node: Operator<Lane: Tracker>>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Tracker, |node| Built::operator(node, |it| Opened::Tracker(Box::new(it))))
    }

    /// Adds a kind of node that keeps checkpoints.
    pub fn store<C: Config<Node: Store>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Store, |node| Built::Store(Arc::new(node)))
    }

    /// Adds a kind of node that has no inputs and no outputs.
    pub fn service<C: Config<Node: Service>>(self, kind: &'static str) -> Self {
        self.operator::<C>(kind, Role::Service, |node| Built::Service(Arc::new(node)))
    }

    /// Adds a top-level key, which nodes read with [`Place::section`](super::Place::section).
    pub fn section<T: DeserializeOwned + JsonSchema + Send + Sync + 'static>(self, key: &'static str) -> Self {
        self.section_with_notices::<T>(key, |_| Vec::new())
    }

    /// Adds a section that can say what is worth knowing about its keys, though not wrong.
    pub fn section_with_notices<T: DeserializeOwned + JsonSchema + Send + Sync + 'static>(
        self,
        key: &'static str,
        notices: fn(&T) -> Vec<Problem>,
    ) -> Self {
        self.key::<T>(key, move |entry, report| {
            let section = repair::decode::<T>(entry, report)?;
            let notices = notices(&section);
            Some(TopLevel::Section(Box::new(section), notices))
        })
    }

    /// Adds a top-level key that expands into nodes.
    pub fn shorthand<S: Shorthand>(self, key: &'static str) -> Self {
        self.key::<S>(key, |entry, report| Some(TopLevel::Nodes(shorthand::expand::<S>(entry, report))))
    }

    fn operator<C: Config>(mut self, kind: &'static str, role: Role, erase: fn(C::Node) -> Built) -> Self {
        assert_ne!(kind, "inputs", "no operator can be called `inputs`");
        let read = move |entry: &mut Entry, report: &mut Report| {
            repair::decode::<C>(entry, report).map(|config| Box::new(Typed { config, erase }) as Box<dyn AnyConfig>)
        };
        self.operators
            .insert(kind, (role, Reader { schema: SchemaGenerator::subschema_for::<C>, read: Box::new(read) }));
        self
    }

    fn key<T: JsonSchema>(
        mut self,
        key: &'static str,
        read: impl Fn(&mut Entry, &mut Report) -> Option<TopLevel> + Send + Sync + 'static,
    ) -> Self {
        assert!(!OWN_KEYS.contains(&key), "the key `{key}` is the engine's own");
        self.keys.insert(key, Reader { schema: SchemaGenerator::subschema_for::<T>, read: Box::new(read) });
        self
    }
}
