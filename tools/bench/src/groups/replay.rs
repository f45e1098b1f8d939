//! One site writes, and groups trail the writer, each by its own lag. What would they read again on the other site?

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use twinlog_rig::{Process, Scratch};

use crate::apps::{App, Broker};
use crate::client::{Client, wait_for};
use crate::clusters::Clusters;
use crate::replicator::{Job, Replicator};
use crate::workload::TOPIC;

pub const RECORDS: i64 = 1_000_000;
pub const LAGS: [i64; 7] = [0, 1_000, 10_000, 100_000, 250_000, 500_000, 900_000];

/// A replicator, and for MirrorMaker 2 how many records may pass between its notes of where one landed.
/// It sends only some of those notes and keeps fewer, so the least spacing is not always the best.
pub const CONTENDERS: [(Replicator, &str); 3] = [
    (Replicator::Twinlog, ""),
    (Replicator::MirrorMaker, "offset.lag.max = 100"),
    (Replicator::MirrorMaker, "offset.lag.max = 0"),
];
/// Or MirrorMaker 2 would hold its last note back for up to a minute.
const PROMPT_NOTES: &str = "B.offset.flush.interval.ms = 1000\nA->B.producer.linger.ms = 0";

/// The writer is slow enough for MirrorMaker 2 to keep up, and to translate each group many times on its way.
const BATCH: i64 = 5_000;
const BATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Offsets that have stood this long are final. It is five of MirrorMaker 2's rounds.
const REST: Duration = Duration::from_secs(5);

/// The replay at each of `lags`.
pub fn measure(
    replicator: Replicator,
    spacing: &str,
    records: i64,
    lags: &[i64],
    clusters: &Clusters,
) -> Result<Vec<i64>> {
    let (source, target) = clusters.addresses();
    for cluster in [source, target] {
        Client::new(cluster, 1)?.reset()?;
    }
    let (mut active, mut standby, copy) = (Broker::open(source)?, Broker::open(target)?, Client::new(target, 1)?);
    let apps: Vec<_> =
        lags.iter().map(|lag| App { group: format!("lag-{lag}"), topic: TOPIC.into(), partitions: 1 }).collect();
    let positions = |written: i64| lags.iter().map(move |lag| (written - lag).max(0));

    // MirrorMaker 2 is most precise if it knows the groups, and is translating, before the records come.
    active.write(&apps[..1], 1)?;
    apps.iter().try_for_each(|app| active.commit(app, 0))?;
    let dir = Scratch::new_in(env::temp_dir())?;
    let tuning = &format!("{PROMPT_NOTES}\nA->B.{spacing}\n");
    let job = Job { name: "replay", source, target, codec: "none", ca: None, tuning };
    let mut process = Process::spawn(&replicator.command(&job, dir.path())?, &dir.path().join("output"))?;
    wait_for("the groups to be placed", || process.ensure_running().and_then(|()| standby.offsets(&apps)))?;

    for written in (1..records).step_by(BATCH as usize) {
        let (due, count) = (Instant::now() + BATCH_INTERVAL, BATCH.min(records - written));
        active.write(&apps[..1], count)?;
        apps.iter().zip(positions(written + count)).try_for_each(|(app, offset)| active.commit(app, offset))?;
        sleep(due.saturating_duration_since(Instant::now()));
    }

    wait_for("a copy with each record once", || Ok((copy.count()? == records as u64).then_some(())))?;
    let placed = wait_for("the offsets to rest", || {
        let before = standby.offsets(&apps)?;
        sleep(REST);
        Ok(standby.offsets(&apps)?.filter(|after| before.as_ref() == Some(after)))
    })?;
    process.stop().with_context(|| format!("cannot stop {replicator}"))?;

    // Both logs begin at 0 and hold the same records, so a record has one offset in both.
    let replays: Vec<_> = positions(records).zip(placed).map(|(left, placed)| left - placed).collect();
    ensure!(replays.iter().all(|&replay| replay >= 0), "a group would skip records: the replays are {replays:?}");
    Ok(replays)
}
