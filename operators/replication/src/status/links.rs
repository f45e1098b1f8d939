//! How far each link is behind, and what holds it up.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};

use super::{Down, STALE_AGE, seconds_since};
use crate::clock::{self, age};
use crate::pulse::Pulses;
use crate::route::Route;
use crate::state::Pulse;

/// In each figure, `None` means unknown.
#[derive(Default, Serialize)]
pub struct LinkStatus {
    pub from: String,
    pub to: String,
    /// Why the whole link stands still.
    pub error: Option<String>,
    pub partitions: usize,
    /// Those that can be read, have a worker and are not held.
    pub flowing: usize,
    pub lag_records: Option<u64>,
    /// The oldest uncopied record reached the source at most this long ago.
    pub lag_seconds: Option<f64>,
    /// When a worker last heard from the source.
    pub last_contact: Option<String>,
    pub topics: Vec<TopicLag>,
    pub held: Vec<HeldPartition>,
    pub workers: Vec<Worker>,
}

#[derive(Serialize)]
pub struct TopicLag {
    pub topic: Arc<str>,
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct HeldPartition {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: Option<Offset>,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Worker {
    pub name: String,
    pub config: String,
    pub slots: u32,
}

impl LinkStatus {
    pub(super) async fn of(route: &Route, down: &Down<'_>) -> Self {
        let (from, to) = (route.link.from.name(), route.link.to.name());
        let mut status = Self { from: from.to_owned(), to: to.to_owned(), ..Self::default() };
        let error = match down.get(to) {
            Some(error) => Some(error.root_cause().to_string()),
            None => status.fill(route, down).await.err().map(|error| error.root_cause().to_string()),
        };
        Self { error, ..status }
    }

    /// Whatever the target knows comes first, since the source may be down.
    async fn fill(&mut self, route: &Route, down: &Down<'_>) -> Result<()> {
        let (link, pulses) = (&route.link, route.pulses()?);
        let workers = pulses.all().filter(|(_, pulse)| is_alive(pulse));
        self.workers = workers
            .map(|(key, pulse)| Worker {
                name: key.worker.clone(),
                config: pulse.config.clone(),
                slots: pulse.slots.count_ones(),
            })
            .collect();
        self.workers.sort_by(|a, b| a.name.cmp(&b.name));
        self.last_contact = pulses.current().map(|pulse| pulse.contact).min().map(clock::text);
        let held = route.held().await?.into_iter();
        self.held = held
            .map(|(key, held)| HeldPartition {
                topic: key.topic,
                partition: key.index,
                offset: held.offset,
                reason: held.reason,
            })
            .collect();
        if let Some(error) = down.get(link.from.name()) {
            anyhow::bail!("{}", error.root_cause());
        }
        link.check_ids().await?;

        let partitions = route.partitions().await?;
        let lags = join_all(partitions.iter().map(|partition| lag(route, partition, &pulses))).await;
        let mut topics = BTreeMap::new();
        for (partition, &lag) in partitions.iter().zip(&lags) {
            let total = topics.entry(partition.topic.clone()).or_insert(NO_LAG);
            *total = add(*total, lag);
        }
        (self.lag_records, self.lag_seconds) = topics.values().copied().fold(NO_LAG, add);
        self.held.retain(|held| topics.contains_key(&held.topic));
        self.topics = topics
            .into_iter()
            .map(|(topic, (lag_records, lag_seconds))| TopicLag { topic, lag_records, lag_seconds })
            .collect();
        self.partitions = partitions.len();
        link.check_not_lost().await?;
        let flows = |partition: &&Partition| {
            pulses.for_partition(partition).is_some_and(is_alive) && matches!(route.store.held(partition), Ok(None))
        };
        let readable = partitions.iter().zip(lags).filter(|(_, (records, _))| records.is_some());
        self.flowing = readable.map(|(partition, _)| partition).filter(flows).count();
        partitions.iter().try_for_each(|partition| route.store.held(partition).map(drop))
    }
}

fn is_alive(pulse: &Pulse) -> bool {
    age(pulse.at) < STALE_AGE
}

/// In records and in seconds.
type Lag = (Option<u64>, Option<f64>);

const NO_LAG: Lag = (Some(0), Some(0.0));

fn add(a: Lag, b: Lag) -> Lag {
    (a.0.zip(b.0).map(|(a, b)| a + b), a.1.zip(b.1).map(|(a, b)| a.max(b)))
}

async fn lag(route: &Route, partition: &Partition, pulses: &Pulses) -> Lag {
    let records = route.link.uncopied_span(partition).await.ok().map(|span| route.link.own_records_in(partition, span));
    let copied_until = pulses.for_partition(partition).and_then(|pulse| pulse.topics.of(&partition.topic));
    if records == Some(0) { NO_LAG } else { (records, copied_until.map(seconds_since)) }
}
