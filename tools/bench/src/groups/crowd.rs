//! One worker mirrors many topics both ways, and syncs a busy group on each. How fast are the sync and the commands?

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::commits;
use crate::apps::command::{start_worker, time_status, time_switch};
use crate::apps::{self, A, App, B, BOTH_WAYS, Broker, History, Load, now_ms};
use crate::client::{Client, wait_for};
use crate::clusters::Clusters;
use crate::measure::{cpu_time, peak_kib};

/// How many topics, and how many groups.
pub const SIZE: i64 = 1_000;
/// How often each site writes a record to a topic, and each group commits.
pub const INTERVAL: Duration = Duration::from_secs(1);
/// The commits of this long are timed.
pub const WINDOW: Duration = Duration::from_secs(30);
/// From when every group has been placed once until the window opens.
const WARM_UP: Duration = Duration::from_secs(10);

pub struct Outcome {
    pub size: usize,
    /// For each commit, the milliseconds until its translation was on the standby, from least to most.
    pub delays: Vec<i64>,
    pub statuses: Vec<Duration>,
    pub switches: Vec<Duration>,
    /// The worker's share of one core during the window.
    pub cores: f64,
    pub peak_mib: f64,
}

/// Where the groups were on each site after they had been switched to one of them.
struct Move {
    to: usize,
    offsets: [Vec<i64>; 2],
}

pub fn measure(size: usize, rounds: usize, clusters: &Clusters) -> Result<Outcome> {
    let addresses: [&str; 2] = clusters.addresses().into();
    let apps = apps::numbered(size, 1);
    addresses.into_iter().try_for_each(|address| Client::new(address, 1)?.reset())?;
    apps::create(addresses, &apps)?;
    let pipeline = apps::pipeline(addresses, BOTH_WAYS);
    let worker = start_worker(&pipeline, size)?;
    let mut brokers = [Broker::open(addresses[A])?, Broker::open(addresses[B])?];
    let load = Load::start(addresses, &apps, INTERVAL)?;
    wait_for("the groups to be placed", || brokers[B].offsets(&apps))?;
    sleep(WARM_UP);

    let (opened, cpu_before) = (now_ms()?, cpu_time(worker.id())?);
    sleep(WINDOW);
    let (closed, cpu) = (now_ms()?, cpu_time(worker.id())? - cpu_before);
    let statuses = (0..rounds).map(|_| time_status(&pipeline, size)).collect::<Result<_>>()?;

    load.stop_commits();
    let (mut switches, mut moves) = (Vec::new(), Vec::new());
    for to in [B, A].into_iter().cycle().take(rounds) {
        let mut offsets = |site: usize| brokers[site].offsets(&apps)?.context("a group has lost its offset");
        // Once they have moved, the sync back changes what they left.
        let mut both = [offsets(A)?, offsets(B)?];
        switches.push(time_switch(&pipeline, size, to)?);
        both[to] = offsets(to)?;
        moves.push(Move { to, offsets: both });
    }
    let peak_mib = peak_kib(worker.id())? / 1024.0;
    let histories = load.stop()?;
    worker.stop()?;

    moves.iter().try_for_each(|it| it.ensure_nothing_skipped(&histories))?;
    let [made, placed] = [commits::read(addresses[A])?, commits::read(addresses[B])?];
    let mut delays = Vec::new();
    for (App { group, .. }, history) in apps.iter().zip(&histories) {
        let timed = commits::delays(&made[group], &placed[group], opened..closed, |it| history.translate(it, B));
        delays.extend(timed.with_context(|| format!("group {group} was not synced rightly"))?);
    }
    delays.sort_unstable();
    let cores = cpu.as_millis() as f64 / (closed - opened) as f64;
    Ok(Outcome { size, delays, statuses, switches, cores, peak_mib })
}

impl Move {
    fn ensure_nothing_skipped(&self, histories: &[History]) -> Result<()> {
        for (app, history) in histories.iter().enumerate() {
            let (left, placed) = (self.offsets[1 - self.to][app], self.offsets[self.to][app]);
            ensure!(placed <= history.translate(left, self.to), "after `switch`, group {app} would skip records");
        }
        Ok(())
    }
}
