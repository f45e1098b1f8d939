//! The `workers` key: how each process that runs the pipeline behaves.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::value::Value;
use super::{Finding, Period, invalid};

/// How each process that runs the pipeline behaves.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workers {
    /// Unique to each worker. A worker that restarts within `session_timeout` then keeps its partitions.
    #[serde(deserialize_with = "instance_id")]
    #[schemars(with = "Name", skip_serializing)]
    pub instance_id: Option<String>,
    /// How partitions are shared out. The default is `cooperative-sticky`.
    pub assignor: Assignor,
    /// How long a silent worker keeps its partitions. The default is `10s`.
    #[serde(deserialize_with = "session_timeout")]
    #[schemars(with = "Period", skip_serializing)]
    pub session_timeout: Duration,
    /// The budget for records in flight. The default is `64MiB`, and the least is `8MiB`.
    #[serde(deserialize_with = "memory")]
    #[schemars(with = "String", skip_serializing)]
    pub memory: usize,
    /// How many threads run operators. The default is the number of cores, up to 8.
    #[serde(deserialize_with = "threads")]
    #[schemars(range(min = 1, max = MAX_THREADS), skip_serializing)]
    pub threads: usize,
}

const MAX_THREADS: usize = 256;

impl Default for Workers {
    fn default() -> Self {
        Self {
            instance_id: None,
            assignor: Assignor::default(),
            session_timeout: Duration::from_secs(10),
            memory: 64 << 20,
            threads: thread::available_parallelism().map_or(1, NonZero::get).min(8),
        }
    }
}

impl Workers {
    pub(super) fn notice(written: &Value) -> Option<Finding> {
        written.get("assignor").filter(|assignor| assignor.text() == Some("sticky")).map(|assignor| Finding {
            at: Some(assignor.at),
            message: "`sticky` is taken as `cooperative-sticky`, which also spares the partitions that stay".into(),
            help: "write `cooperative-sticky`".into(),
        })
    }
}

/// How a consumer group shares partitions between workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Assignor {
    /// Neighbouring slots go together. Every partition pauses in a rebalance.
    Range,
    /// Slots are dealt out in turn. Every partition pauses in a rebalance.
    RoundRobin,
    /// As few slots move as can, and only those pause.
    #[default]
    #[serde(alias = "sticky")]
    CooperativeSticky,
    /// The broker assigns slots, by the group protocol of KIP-848. It needs Kafka 4.0 or later.
    Uniform,
}

/// Letters, digits, `.`, `_` and `-`.
#[derive(JsonSchema)]
pub(super) struct Name(pub String);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Kafka holds a static member's id to the rules for a topic's name, which suit a group's id as well.
        let name = String::deserialize(deserializer)?;
        let is_legal = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if is_legal && (1..=249).contains(&name.len()) && name != "." && name != ".." {
            return Ok(Self(name));
        }
        Err(invalid(format_args!("`{name}` is not a valid name"), "use 1 to 249 letters, digits, `.`, `_` and `-`"))
    }
}

fn instance_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Name::deserialize(deserializer).map(|Name(name)| Some(name))
}

fn session_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let Period(timeout) = Period::deserialize(deserializer)?;
    // The range of librdkafka's `session.timeout.ms`.
    if (1..=3_600_000).contains(&timeout.as_millis()) {
        return Ok(timeout);
    }
    Err(invalid("`session_timeout` must be from 1ms to 1h", "brokers accept 6s to 30m unless they are set otherwise"))
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let text = String::deserialize(deserializer)?;
    match text.parse::<ByteSize>().ok().and_then(|size| usize::try_from(size.as_u64()).ok()) {
        Some(bytes) if bytes < 8 << 20 => {
            Err(invalid(format_args!("`{text}` is too little memory"), "write `8MiB` or more"))
        }
        Some(bytes) if bytes <= usize::MAX >> 8 => Ok(bytes),
        _ => Err(invalid(format_args!("`{text}` is not a size"), "write a number and its unit, such as `64MiB`")),
    }
}

fn threads<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match usize::deserialize(deserializer)? {
        threads @ 1..=MAX_THREADS => Ok(threads),
        _ => Err(invalid(format_args!("`threads` must be from 1 to {MAX_THREADS}"), "leave it out to use the cores")),
    }
}
