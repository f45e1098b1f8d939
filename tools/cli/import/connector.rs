//! One of MirrorMaker 2's connectors, with its settings spelt as Kafka Connect spells them.

use std::collections::BTreeMap;

use super::account::{Fate, Input, Setting};
use super::vocabulary;

pub type Settings = BTreeMap<String, Setting>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Source,
    Checkpoint,
    Heartbeat,
}

pub struct Connector {
    pub kind: Kind,
    /// The names of its source and target, unless it sets aliases.
    pub ends: [String; 2],
    pub settings: Settings,
}

impl Connector {
    /// From a connector's own keys, each with its line. `None` if it is none of MirrorMaker's.
    pub fn of_class<'a>(
        class: &str,
        keys: impl IntoIterator<Item = (&'a str, Option<usize>, String)>,
        input: Input,
    ) -> Option<Self> {
        // Connect also takes a class by its simple name, with or without `Connector`.
        let kind = match simple_name(class.trim()).trim_end_matches("Connector") {
            "MirrorSource" => Kind::Source,
            "MirrorCheckpoint" => Kind::Checkpoint,
            "MirrorHeartbeat" => Kind::Heartbeat,
            _ => return None,
        };
        input.account.note(
            "To take over from Kafka Connect, `twinlog adopt mm2` needs `--offsets-topic` and `--status-topic`: the \
             workers' `offset.storage.topic` and `status.storage.topic`.",
        );
        let enter = |(key, line, value): (&str, _, String)| {
            (key.to_owned(), input.enter(key, line, &value, vocabulary::judge(key)))
        };
        Some(Self { kind, ends: ["source", "target"].map(Into::into), settings: keys.into_iter().map(enter).collect() })
    }

    /// Gives the value of a key, and marks it as mapped to `place`.
    pub fn take(&self, key: &str, place: &str) -> Option<&Setting> {
        let setting = self.settings.get(key)?;
        if setting.value.contains("${") {
            setting.mark(Fate::Unsupported, "its value decides the shape of the pipeline: write it out");
            return None;
        }
        setting.mark(Fate::Mapped, place);
        Some(setting)
    }

    pub fn flag(&self, key: &str, place: &str) -> Option<bool> {
        let setting = self.take(key, place)?;
        let flag = setting.value.to_lowercase().parse().ok();
        if flag.is_none() {
            setting.mark(Fate::Unsupported, "write `true` or `false`, and nothing after it");
        }
        flag
    }

    /// Refuses a plug-in, which is Java code, unless it is the one whose behaviour twinlog has.
    pub fn expect_class(&self, key: &str, class: &str) {
        match self.settings.get(key) {
            Some(it) if simple_name(&it.value) == class => it.mark(Fate::NotNeeded, "it is how twinlog works"),
            Some(it) => it.mark(Fate::Unsupported, format!("twinlog can stand in only for `{class}`")),
            None => {}
        }
    }
}

pub fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}
