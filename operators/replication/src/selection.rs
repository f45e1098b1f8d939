//! Which topics and groups a node covers.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use twinlog_engine::Result;
use twinlog_engine::operator::Partition;
use twinlog_engine::pipeline::{Patterns, Place};
use twinlog_kafka::Metadata;

use crate::rename::{cluster_names, prefixes_read_on};
use crate::state::STATE_TOPIC;

/// Those of brokers, Schema Registry, Kafka Connect, MirrorMaker and twinlog, which make sense on their own cluster only.
static INTERNAL_TOPICS: LazyLock<Regex> = LazyLock::new(|| {
    whole(
        r"_.*|(connect|connect-cluster|mirrormaker2-cluster)-(configs|offsets|status)|mm2-.*[._-]internal|(.*[._-])?checkpoints[._-]+internal|heartbeats|twinlog\..*",
    )
});
static INTERNAL_GROUPS: LazyLock<Regex> = LazyLock::new(|| whole(r"_.*|connect-.*|.*-mm2|twinlog\..*"));

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("the built-in patterns are valid")
}

#[derive(Clone)]
pub struct Selection {
    pub include: Patterns,
    pub exclude: Patterns,
    internal: &'static Regex,
    /// MirrorMaker prefixes its heartbeats even where it keeps other names.
    heartbeats: Vec<String>,
    /// Where topics are renamed, a name must begin with one of these, and the patterns are matched on the rest.
    pub prefixes: Option<Vec<String>>,
}

/// A selection of topics, as it can be saved. The default covers nothing.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct SavedSelection {
    include: Vec<String>,
    exclude: Vec<String>,
    prefixes: Option<Vec<String>>,
}

impl SavedSelection {
    pub fn load(&self) -> Result<Selection> {
        let topics = Selection::of_topics(&Patterns::from_texts(&self.include)?, &Patterns::from_texts(&self.exclude)?);
        Ok(Selection { prefixes: self.prefixes.clone(), ..topics })
    }
}

impl Selection {
    pub fn of_topics(include: &Patterns, exclude: &Patterns) -> Self {
        Self { internal: &INTERNAL_TOPICS, ..Self::of_groups(include, exclude) }
    }

    pub fn of_groups(include: &Patterns, exclude: &Patterns) -> Self {
        Self {
            include: include.clone(),
            exclude: exclude.clone(),
            internal: &INTERNAL_GROUPS,
            heartbeats: Vec::new(),
            prefixes: None,
        }
    }

    /// The same topics, under the names that a node sees which reads `from`, for a mirror to `to` if there is one.
    pub fn read_on(self, place: &Place, from: &str, to: Option<&str>) -> Self {
        let heartbeats = cluster_names(place).map(|cluster| format!("{cluster}.heartbeats")).collect();
        Self { prefixes: prefixes_read_on(place, from, to), heartbeats, ..self }
    }

    pub fn save(&self) -> SavedSelection {
        let (include, exclude) = (self.include.texts().to_vec(), self.exclude.texts().to_vec());
        SavedSelection { include, exclude, prefixes: self.prefixes.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_empty()
    }

    pub fn covers(&self, name: &str) -> bool {
        self.unprefixed(name).is_some_and(|name| self.matches(name) && !self.is_internal(name))
    }

    /// The partitions of the topics that it covers.
    pub fn partitions(&self, metadata: &Metadata) -> Vec<Partition> {
        let topics = metadata.topics.keys().filter(|topic| self.covers(topic));
        topics.flat_map(|topic| metadata.partitions(topic)).collect()
    }

    /// Whether the patterns match a name that is left out all the same.
    pub fn passes_over(&self, name: &str) -> bool {
        self.unprefixed(name).is_some_and(|name| self.matches(name) && self.is_internal(name))
    }

    /// Whether a name is left out that is not one of the internal ones.
    pub fn omits(&self, name: &str) -> bool {
        self.unprefixed(name).is_some_and(|name| !self.matches(name) && !self.is_internal(name))
    }

    pub fn unprefixed<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.prefixes.as_ref().map_or(Some(name), |all| all.iter().find_map(|prefix| name.strip_prefix(prefix)))
    }

    fn matches(&self, name: &str) -> bool {
        self.include.matches(name) && !self.exclude.matches(name)
    }

    fn is_internal(&self, name: &str) -> bool {
        let is_known = self.internal.is_match(name) || self.heartbeats.iter().any(|topic| topic == name);
        name == STATE_TOPIC || is_known && !self.include.names_literally(name)
    }
}
