//! One map of a Kubernetes resource. Each field enters the account when it is asked for, or else as unknown.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

use super::account::{Fate, Input, Judgement, Setting};
use super::connector::Settings;
use super::vocabulary::{UNUSED, judge, unknown};

pub struct Fields<'a> {
    pub input: Input<'a>,
    path: String,
    value: &'a Value,
    /// Each with the key that it entered, if any.
    asked: BTreeMap<&'static str, Option<Setting>>,
    is_about_security: bool,
}

impl<'a> Fields<'a> {
    pub fn new(path: String, value: &'a Value, input: Input<'a>) -> Self {
        Self { input, path, value, asked: BTreeMap::new(), is_about_security: false }
    }

    /// Makes the fields that nobody asks for unsupported, since leaving one out could weaken a login.
    pub fn about_security(mut self) -> Self {
        self.is_about_security = true;
        self
    }

    /// The map itself, for one that means something by being there.
    pub fn whole(&self) -> Setting {
        self.input.enter(&self.path, None, "", (Fate::NotNeeded, UNUSED.into()))
    }

    pub fn has(&self, name: &str) -> bool {
        !self.value[name].is_null()
    }

    pub fn text(&mut self, name: &'static str) -> Option<Setting> {
        if let Some(entered) = self.asked.get(name) {
            return entered.clone();
        }
        let setting = self.ask(name).map(|value| self.enter(name, value, (Fate::NotNeeded, UNUSED.into())));
        self.asked.insert(name, setting.clone());
        setting
    }

    /// A field that Strimzi demands.
    pub fn required(&mut self, name: &'static str) -> Result<Setting> {
        self.text(name).with_context(|| self.lacks(name))
    }

    pub fn required_map(&mut self, name: &'static str) -> Result<Self> {
        self.map(name).with_context(|| self.lacks(name))
    }

    fn lacks(&self, name: &str) -> String {
        format!("`{}` lacks `{name}`", self.path)
    }

    pub fn map(&mut self, name: &'static str) -> Option<Self> {
        Some(Self::new(format!("{}.{name}", self.path), self.ask(name)?, self.input))
    }

    pub fn list(&mut self, name: &'static str) -> Vec<Self> {
        let items = self.ask(name).and_then(Value::as_array).into_iter().flatten().enumerate();
        items.map(|(index, item)| Self::new(format!("{}.{name}[{index}]", self.path), item, self.input)).collect()
    }

    /// The keys under `config`, which are Kafka's.
    pub fn config(&mut self) -> Settings {
        let keys = self.ask("config").and_then(Value::as_object).into_iter().flatten();
        keys.map(|(key, value)| (key.clone(), self.enter(&format!("config.{key}"), value, judge(key)))).collect()
    }

    pub fn dismiss(&mut self, names: &[&'static str], reason: &str) {
        names.iter().filter_map(|name| self.text(name)).for_each(|setting| setting.mark(Fate::NotNeeded, reason));
    }

    fn ask(&mut self, name: &'static str) -> Option<&'a Value> {
        self.asked.insert(name, None);
        self.value.get(name).filter(|value| !value.is_null())
    }

    fn enter(&self, name: &str, value: &Value, judgement: Judgement) -> Setting {
        self.input.enter(&format!("{}.{name}", self.path), None, &text_of(value), judgement)
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        let fields = self.value.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|(name, _)| !self.asked.contains_key(name.as_str())) {
            let (fate, advice) = unknown(name, self.asked.keys().copied());
            self.enter(name, value, (if self.is_about_security { Fate::Unsupported } else { fate }, advice));
        }
    }
}

/// A value as Kafka Connect would get it.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(","),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
