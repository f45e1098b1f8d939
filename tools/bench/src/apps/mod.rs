//! Applications on many topics, for the workloads that run while a replicator does: their writes, commits and logs.

mod broker;
pub mod command;
mod history;
mod load;
pub mod logs;

use std::time::Duration;

use anyhow::{Context, Result};
use twinlog_rig::in_parallel;

pub use self::broker::{Broker, now_ms};
pub use self::history::{A, B, History};
pub use self::load::Load;
use crate::client::{Client, wait_for};
use crate::report::Spread;

/// What selects the topics and the groups of [`numbered`] apps.
pub const TOPICS: &str = "events-.*";
pub const GROUPS: &str = "app-.*";
/// The directions of a [`pipeline`].
pub const ONE_WAY: &str = "from: a, to: b";
pub const BOTH_WAYS: &str = "between: [a, b]";

/// Keeps one request far below the controller's limit of 10,000 records, and its answer quick.
pub const APPS_PER_REQUEST: usize = 100;
/// A connection carries one commit at a time, and the broker lingers some milliseconds over each.
const COMMITTERS: usize = 32;

/// A group, and the topic that it reads.
#[derive(Clone)]
pub struct App {
    pub group: String,
    pub topic: String,
    pub partitions: i32,
}

pub fn numbered(count: usize, partitions: i32) -> Vec<App> {
    (0..count).map(|n| App { group: format!("app-{n}"), topic: format!("events-{n}"), partitions }).collect()
}

/// Creates topics of equal size on both clusters, and returns once all have leaders.
pub fn create(addresses: [&str; 2], apps: &[App]) -> Result<()> {
    let create = |address| {
        let mut broker = Broker::open(address)?;
        apps.chunks(APPS_PER_REQUEST).try_for_each(|apps| {
            Client::new(address, apps[0].partitions)?.create(apps.iter().map(|app| app.topic.as_str()))?;
            wait_for("new topics", || broker.ends(apps)).map(drop)
        })
    };
    in_parallel(addresses, create).map(drop)
}

/// Puts every group at one offset.
pub fn commit_all(address: &str, apps: &[App], offset: i64) -> Result<()> {
    let commit = |apps: &[App]| {
        let mut broker = Broker::open(address)?;
        apps.iter().try_for_each(|app| broker.commit(app, offset))
    };
    in_parallel(apps.chunks(apps.len().div_ceil(COMMITTERS).max(1)), commit).map(drop)
}

/// A pipeline for numbered apps, with default settings.
pub fn pipeline([a, b]: [&str; 2], direction: &str) -> String {
    format!(
        "name: apps\n\
         clusters: {{ a: {{ bootstrap: '{a}' }}, b: {{ bootstrap: '{b}' }} }}\n\
         replicate: {{ {direction}, topics: ['{TOPICS}'], groups: ['{GROUPS}'], start: earliest }}\n"
    )
}

pub fn milliseconds(times: &[Duration]) -> Result<Spread> {
    Spread::of(times.iter().map(|time| time.as_secs_f64() * 1000.0).collect()).context("nothing was timed")
}

/// Of values that are sorted from least to most.
pub fn percentile<T: Copy>(sorted: &[T], percent: usize) -> Result<T> {
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().context("nothing was timed")
}
