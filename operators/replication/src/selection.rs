//! Which topics and groups a node covers.

use std::sync::LazyLock;

use regex::Regex;
use twinlog_engine::operator::Partition;
use twinlog_engine::pipeline::Patterns;
use twinlog_kafka::Metadata;

use crate::state::STATE_TOPIC;

/// Those of brokers, Schema Registry, Kafka Connect, MirrorMaker and twinlog, which make sense on their own cluster only.
static INTERNAL_TOPICS: LazyLock<Regex> = LazyLock::new(|| {
    whole(
        r"_.*|connect-(cluster-)?(configs|offsets|status)|mm2-.*\.internal|.*\.checkpoints\.internal|heartbeats|twinlog\..*",
    )
});
static INTERNAL_GROUPS: LazyLock<Regex> = LazyLock::new(|| whole(r"_.*|connect-.*|.*-mm2|twinlog\..*"));

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("the built-in patterns are valid")
}

#[derive(Clone)]
pub struct Selection {
    include: Patterns,
    exclude: Patterns,
    internal: &'static Regex,
}

impl Selection {
    pub fn of_topics(include: &Patterns, exclude: &Patterns) -> Self {
        Self { include: include.clone(), exclude: exclude.clone(), internal: &INTERNAL_TOPICS }
    }

    pub fn of_groups(include: &Patterns, exclude: &Patterns) -> Self {
        Self { include: include.clone(), exclude: exclude.clone(), internal: &INTERNAL_GROUPS }
    }

    /// The patterns that include, and those that exclude.
    pub fn texts(&self) -> (Vec<String>, Vec<String>) {
        (self.include.texts().to_vec(), self.exclude.texts().to_vec())
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_empty()
    }

    pub fn covers(&self, name: &str) -> bool {
        self.matches(name) && !self.is_internal(name)
    }

    /// The partitions of the topics that it covers.
    pub fn partitions(&self, metadata: &Metadata) -> Vec<Partition> {
        let topics = metadata.topics.keys().filter(|topic| self.covers(topic));
        topics.flat_map(|topic| metadata.partitions(topic)).collect()
    }

    /// Whether the patterns match a name that is left out all the same.
    pub fn passes_over(&self, name: &str) -> bool {
        self.matches(name) && self.is_internal(name)
    }

    fn matches(&self, name: &str) -> bool {
        self.include.matches(name) && !self.exclude.matches(name)
    }

    fn is_internal(&self, name: &str) -> bool {
        name == STATE_TOPIC || self.internal.is_match(name) && !self.include.names_literally(name)
    }
}
