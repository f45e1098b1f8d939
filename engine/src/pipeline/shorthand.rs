//! Top-level keys that stand for nodes. Settings keep the place where the user wrote them, and so do their problems.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::problem::Report;
use super::value::{Entry, Shape, Value};
use super::{Problem, repair};

/// A top-level key that expands into nodes which a user could also have written out.
pub trait Shorthand: DeserializeOwned + JsonSchema + 'static {
    /// Adds the nodes, or says why there can be none.
    fn expand(&self, expansion: &mut Expansion) -> Result<(), Problem>;
}

/// A value for a setting of an expanded node.
#[derive(Clone)]
pub struct Setting(Value);

impl Setting {
    /// Its text, which is empty for a list or a map.
    pub fn text(&self) -> &str {
        self.0.text().unwrap_or_default()
    }

    /// Its items, if it is a list.
    pub fn items(&self) -> Vec<Setting> {
        self.0.items().iter().filter(|item| !item.is_broken()).cloned().map(Setting).collect()
    }
}

/// What the user wrote under a shorthand's key, and the nodes that it has given so far.
pub struct Expansion<'a> {
    written: &'a Entry,
    nodes: Vec<Draft<'a>>,
}

impl<'a> Expansion<'a> {
    /// One of the shorthand's own settings.
    pub fn given(&self, key: &str) -> Setting {
        Setting(self.written.value.get(key).cloned().unwrap_or(Value { at: self.written.at, shape: Shape::Null }))
    }

    /// A value that the shorthand chooses.
    pub fn fixed(&self, text: &str) -> Setting {
        Setting(Value::of_text(self.written.at, text))
    }

    /// A list of values.
    pub fn list(&self, items: Vec<Setting>) -> Setting {
        Setting(Value { at: self.written.at, shape: Shape::List(items.into_iter().map(|item| item.0).collect()) })
    }

    /// Adds a node.
    pub fn node(&mut self, name: &str, kind: &'static str) -> &mut Draft<'a> {
        self.nodes.push_mut(Draft { written: self.written, name: name.into(), kind, inputs: vec![], settings: vec![] })
    }
}

/// A node that a shorthand is filling in.
pub struct Draft<'a> {
    written: &'a Entry,
    name: String,
    kind: &'static str,
    inputs: Vec<Value>,
    settings: Vec<Entry>,
}

impl Draft<'_> {
    /// Adds an input.
    pub fn input(&mut self, name: &str) -> &mut Self {
        self.inputs.push(Value::of_text(self.written.at, name));
        self
    }

    /// Adds settings.
    pub fn set<const N: usize>(&mut self, settings: [(&str, &Setting); N]) -> &mut Self {
        let at = self.written.at;
        self.settings.extend(settings.map(|(key, value)| Entry { key: key.into(), at, value: value.0.clone() }));
        self
    }

    /// Adds those of the shorthand's own settings that the user wrote.
    pub fn pass_on<const N: usize>(&mut self, keys: [&str; N]) -> &mut Self {
        let written = self.written.value.entries();
        self.settings.extend(keys.iter().filter_map(|key| written.iter().find(|entry| entry.key == *key)).cloned());
        self
    }

    /// The node as it would stand under `operators`.
    fn write_out(self) -> Entry {
        let at = self.written.at;
        let entry = |key: &str, shape| Entry { key: key.into(), at, value: Value { at, shape } };
        let parts = vec![entry("inputs", Shape::List(self.inputs.into())), entry(self.kind, Shape::Map(self.settings))];
        entry(&self.name, Shape::Map(parts))
    }
}

/// `None` only if something has been reported.
pub(super) fn expand<S: Shorthand>(written: &mut Entry, report: &mut Report) -> Option<Vec<Entry>> {
    let shorthand = repair::decode::<S>(written, report)?;
    let mut expansion = Expansion { written, nodes: Vec::new() };
    shorthand.expand(&mut expansion).map_err(|problem| written.value.report(problem, written.at, report)).ok()?;
    Some(expansion.nodes.into_iter().map(Draft::write_out).collect())
}
