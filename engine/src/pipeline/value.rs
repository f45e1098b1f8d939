//! A YAML value that knows where it was written, and which of its parts have been reported as wrong.

use std::sync::Arc;

use serde_json::Value as Json;

use super::problem::{Position, Problem, Report};

#[derive(Clone, Debug)]
pub(super) struct Value {
    pub at: Position,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Null,
    Scalar(Scalar),
    /// Shared, since a shorthand may pass thousands of names on to hundreds of nodes.
    List(Arc<[Value]>),
    Map(Vec<Entry>),
    /// Already reported. Decoding passes over it.
    Broken,
    /// Already reported, but required. It decodes as an empty value, so that the settings beside it get checked.
    StandIn,
}

#[derive(Clone, Debug)]
pub(super) struct Scalar {
    pub text: String,
    /// The text before variables, which may hold secrets, were put in.
    pub written: String,
    /// Neither quoted nor from a variable, so its spelling may make it a number or a boolean.
    pub is_plain: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Value,
}

impl Value {
    pub fn of_text(at: Position, text: &str) -> Self {
        Self { at, shape: Shape::Scalar(Scalar { text: text.into(), written: text.into(), is_plain: true }) }
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Scalar(scalar) = &self.shape { Some(&scalar.text) } else { None }
    }

    pub fn items(&self) -> &[Value] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub fn entries(&self) -> &[Entry] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The value that is reached by taking the n-th item or entry at each step.
    pub fn descend(&mut self, path: &[usize]) -> &mut Value {
        path.iter().fold(self, |value, &step| match &mut value.shape {
            Shape::List(items) => &mut Arc::make_mut(items)[step],
            Shape::Map(entries) => &mut entries[step].value,
            _ => unreachable!("a path leads through lists and maps"),
        })
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.shape, Shape::Broken)
    }

    /// Whether it, or any part of it, has been reported.
    pub fn is_damaged(&self) -> bool {
        matches!(self.shape, Shape::Broken | Shape::StandIn)
            || self.items().iter().any(Value::is_damaged)
            || self.entries().iter().any(|entry| entry.value.is_damaged())
    }

    /// The setting or list item of this map whose text a problem quotes.
    pub fn quoted_by(&self, problem: &Problem) -> Option<&Value> {
        let setting = self.get(&problem.key)?;
        let is_quoted = |value: &&Value| value.text().is_some_and(|it| problem.message.contains(&format!("`{it}`")));
        setting.items().iter().chain([setting]).find(is_quoted)
    }

    /// Reports a problem with a setting of this map, unless it may only follow from an earlier one.
    pub fn report(&self, problem: Problem, owner: Position, report: &mut Report) {
        let at = match (self.quoted_by(&problem), self.get(&problem.key)) {
            (None, Some(setting)) if setting.is_damaged() => return,
            (quoted, setting) => quoted.or(setting).map_or(owner, |value| value.at),
        };
        report.add(at, problem.message, problem.help);
    }

    /// What was found, for an error message. It leaves the text out, which may be a secret.
    pub fn describe(&self) -> &'static str {
        match self.shape {
            Shape::Scalar(_) => "a single value",
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
            Shape::Null | Shape::Broken | Shape::StandIn => "nothing",
        }
    }

    pub fn as_written(&self) -> Json {
        self.to_json(|scalar| &scalar.written)
    }

    /// With variables put in, so it may hold secrets.
    pub fn as_read(&self) -> Json {
        self.to_json(|scalar| &scalar.text)
    }

    fn to_json(&self, text: fn(&Scalar) -> &str) -> Json {
        match &self.shape {
            Shape::Scalar(scalar) => text(scalar).into(),
            Shape::List(items) => items.iter().map(|item| item.to_json(text)).collect(),
            Shape::Map(entries) => entries.iter().map(|entry| (&entry.key, entry.value.to_json(text))).collect(),
            Shape::Null | Shape::Broken | Shape::StandIn => Json::Null,
        }
    }
}
