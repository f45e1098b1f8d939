//! Waits for the copies of many topics, and checks them record by record.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use twinlog_engine::batch::Record;
use twinlog_rig::in_parallel;

use super::{A, APPS_PER_REQUEST, App, B, Broker, History};
use crate::client::wait_for;

/// Returns once each partition holds at least as many records as `count` gives for its app's place in `apps`.
/// It asks after a few at a time, which takes little from the replicator.
pub fn wait_for_records(broker: &mut Broker, apps: &[App], count: impl Fn(usize) -> i64) -> Result<()> {
    for (part, apps) in apps.chunks(APPS_PER_REQUEST).enumerate() {
        let goals = (part * APPS_PER_REQUEST..).zip(apps).flat_map(|(n, app)| vec![count(n); app.partitions as usize]);
        let goals: Vec<_> = goals.collect();
        let are_reached = |ends: &Vec<i64>| ends.iter().zip(&goals).all(|(end, goal)| end >= goal);
        wait_for("records to be copied", || Ok(broker.ends(apps)?.filter(are_reached)))?;
    }
    Ok(())
}

/// Checks that both clusters hold the same records, once and in order.
pub fn ensure_equal(addresses: [&str; 2], apps: &[App]) -> Result<()> {
    let sites = read(addresses, apps)?;
    let topics = apps.iter().flat_map(|app| (0..app.partitions).map(move |index| (&app.topic, index)));
    for ((source, copy), (topic, index)) in sites[0].iter().zip(&sites[1]).zip(topics) {
        ensure!(copy.len() == source.len(), "{topic}/{index} has {} records instead of {}", copy.len(), source.len());
        ensure!(copy == source, "{topic}/{index} has altered or reordered records");
    }
    Ok(())
}

/// Checks that topics of one partition hold each site's records on both, once and in that site's order.
pub fn ensure_mirrored(addresses: [&str; 2], apps: &[App], histories: &[History]) -> Result<()> {
    let sites = read(addresses, apps)?;
    for (place, (App { topic, .. }, history)) in apps.iter().zip(histories).enumerate() {
        let [on_a, on_b] = [A, B].map(|site| history.by_origin(site, &sites[site][place]));
        ensure!(on_a == on_b, "{topic} has missing, repeated, altered or reordered records");
    }
    Ok(())
}

/// For each cluster and each partition, a hash of each record.
fn read(addresses: [&str; 2], apps: &[App]) -> Result<Vec<Vec<Vec<u64>>>> {
    in_parallel(addresses, |address| {
        let mut broker = Broker::open(address)?;
        let parts = apps.chunks(APPS_PER_REQUEST).map(|apps| read_part(&mut broker, apps));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    })
}

fn read_part(broker: &mut Broker, apps: &[App]) -> Result<Vec<Vec<u64>>> {
    let ends = broker.ends(apps)?.context("a partition has no leader")?;
    let (mut positions, mut logs) = (vec![0; ends.len()], vec![Vec::new(); ends.len()]);
    while positions.iter().zip(&ends).any(|(position, end)| position < end) {
        for (log, records) in logs.iter_mut().zip(broker.read(apps, &mut positions, Duration::ZERO)?) {
            log.extend(records.iter().map(hash));
        }
    }
    Ok(logs)
}

fn hash(Record { key, value, timestamp, headers, .. }: &Record) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((key, value, timestamp, headers))
}
